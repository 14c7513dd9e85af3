/* sketch.h: the sketches of Apache DataSketches as Druid stores them, and variances, which are handled alike.
 * An image is one stored sketch. One that is null or has no bytes is empty. Nothing here estimates: images are checked,
 * made from single values, and united. A union depends on its settings, its images and their order, and on nothing
 * else; but uniting in two steps need not give the bytes that one step gives. */
#pragma once

#include "common/buffer.h"
#include "compactor/merge/java/murmur.h"
#include "segment/file/column/column.h"
#include "segment/spec/aggregator.h"

/* The most values that one quantiles or KLL sketch, or one variance, may have seen. */
#define SKETCH_MAX_SEEN (UINT64_C(1) << 60)

/* What an aggregator asks of its sketches. The last three are as in `struct aggregator`, and within its ranges. */
struct sketch_settings {
    enum complex_type type;
    uint32_t precision;
    enum hll_width hll_width;
    size_t value_count;
};

struct image_list {
    const struct slice *items;
    size_t count;
};

bool complex_type_is_sketch(enum complex_type type);

/* Reads all of an image. ERROR_CORRUPT for damage, and ERROR_UNSUPPORTED for a form that Apache's library knows and
 * Druid never stores. A cell of a type that is no sketch passes. */
bool sketch_check(enum complex_type type, struct slice image, struct error *err);
/* The same, and ERROR_UNSUPPORTED if it can't be united under these settings. The functions below take only images that
 * have passed. */
bool sketch_accept(const struct sketch_settings *settings, struct slice image, struct error *err);
/* Whether a union of this image alone would hold the same, so that a copy will do. */
bool sketch_fits(const struct sketch_settings *settings, struct slice image);
/* How many of the first images have bytes, are accepted and fit. Mostly all do. */
size_t sketch_count_fitting(const struct sketch_settings *settings, struct image_list images);

/* A raw value: its hash for theta, HLL and tuple sketches, and otherwise the number. */
union sketch_value {
    struct murmur128 hash;
    double number;
};

/* The hash that Druid's sketches take of these bytes. */
struct murmur128 sketch_hash(const void *bytes, size_t size);
/* Appends the image of one value. `numbers` are a tuple's, and else unused. */
void sketch_put_value(const struct sketch_settings *settings, union sketch_value value, const double *numbers,
                      struct buffer *out);

/* Working memory for one union after another, on one thread. It grows with the precision and the largest image, and not
 * with the number of images. */
struct sketch_union;

NEVER_NULL struct sketch_union *sketch_union_new(struct sketch_settings settings);
void sketch_union_free(struct sketch_union *work);
/* Appends the union, as Druid would store it, once it has passed sketch_verify_union(). An empty one has no bytes,
 * unless it is a tuple sketch or a variance. No image may lie in `out`. ERROR_LIMIT past SKETCH_MAX_SEEN. */
bool sketch_unite(struct sketch_union *work, struct image_list images, struct buffer *out, struct error *err);
/* ERROR_FAILED unless `result` is well formed and accounts for the images. */
bool sketch_verify_union(struct sketch_union *work, struct image_list images, struct slice result, struct error *err);
