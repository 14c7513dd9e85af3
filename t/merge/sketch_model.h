/* sketch_model.h: a naive model of sketches, which shares only the hash with the merge's. It reads an image into a
 * plain list of entries, and unites by joining such lists and sorting them. Free a model with model_free(). */
#pragma once

#include "compactor/merge/sketch/sketch.h"
#include "t/support/test.h"

enum {
    MODEL_MAX_VALUES = 2
};

struct model_entry {
    uint64_t key;                    /* a hash, a coupon, or the weight of a sample */
    double values[MODEL_MAX_VALUES]; /* a tuple's; or the sample */
};

struct sketch_model {
    enum complex_type type;
    struct model_entry *items;
    size_t count;
    size_t capacity;

    uint64_t theta;     /* theta and tuple sketches */
    size_t value_count; /* tuples */
    uint32_t lg_k;      /* HLL: 0 for coupons. Otherwise each entry is a register above 0, as a coupon */
    double estimate;    /* HLL registers: the header's, or else a rough one from its sums */
    uint64_t n;         /* quantiles, KLL and variances */
    double min, max;
    uint32_t k; /* the least that has thinned the samples; 0 while they are exact */
    double sum, squares;
};

struct sketch_model model_new(enum complex_type type);
struct sketch_model model_of_image(enum complex_type type, struct slice image);
/* `base64` is a cell as test_segment_rows() gives it, or NULL. */
struct sketch_model model_of_cell(enum complex_type type, const char *base64);
/* Of one raw value. `numbers` are the two of a tuple. */
struct sketch_model model_of_bytes(enum complex_type type, const void *bytes, size_t size, const double *numbers);
struct sketch_model model_of_number(enum complex_type type, double number, const double *numbers);
void model_free(struct sketch_model *model);

/* The caller frees these two. The second is the merge's own sketch of so many whole doubles; a tuple's numbers are the
 * double and 1. */
struct buffer cell_bytes(const char *base64);
struct buffer sketch_of_range(struct sketch_settings settings, uint64_t first, uint64_t count);

/* Joins the lists, and frees `other`. No sample is thinned away. */
void model_add(struct sketch_model *model, struct sketch_model other);
/* Applies the rule of the union to the joined lists. */
void model_settle(struct sketch_model *model, uint32_t precision);
/* Fails the test unless both hold the same, but for ranks that are off by up to `slack` times their 99% error. */
void assert_models_agree(const struct sketch_model *found, const struct sketch_model *expected, double slack,
                         const char *what);

/* Compares the sketches of rows whose other columns are equal, and then makes them Druid's, so that the rows compare as
 * a whole. The segment tells the columns' types. */
void assert_sketches_agree(struct json *rows, const struct json *druids, const char *segment_folder);
