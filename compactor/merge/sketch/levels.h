/* levels.h: what quantiles and KLL sketches share. Both keep samples in levels, and a sample of level i stands for 2^i
 * values. A union pools the samples level by level, and halves each level that has too many into the next. */
#pragma once

#include "compactor/merge/sketch/kind.h"

/* An image, read. Of an empty one, only `n` and `level_count` are set, to 0. */
struct samples {
    uint64_t n; /* the values that it has seen */
    double min, max;
    uint32_t k;
    uint32_t min_k; /* the least k that has thinned them, if there is more than one level */
    size_t width;   /* of a sample: a float's or a double's */
    bool is_first_level_sorted;
    const uint8_t *values; /* level after level */
    size_t level_count;
    uint32_t counts[SKETCH_MAX_LEVELS];
};

typedef void samples_reader(const struct sketch_settings *settings, struct slice image, struct samples *samples);

/* The samples themselves are in the union's `levels`, as keys that order as their values do. */
struct level_pool {
    struct sketch_union *work;
    uint32_t k;
    uint64_t n;
    double min, max;
    size_t level_count;
};

static inline double sample_load(const uint8_t *at, size_t width)
{
    return width == 8 ? load_double(at) : float_from_bits(load_le(at, 4));
}

static inline void sample_store(uint8_t *at, double value, size_t width)
{
    if (width == 8)
        store_double(at, value);
    else
        store_le(at, float_to_bits(value), 4);
}

/* Checks that the weights add up to n, and that the samples are in order and between the minimum and the maximum. */
bool samples_check(const struct samples *samples, struct error *err);
/* The aggregator's k, or the least `min_k` of the images that are not exact. */
uint32_t samples_least_k(const struct sketch_settings *settings, struct image_list images, samples_reader *read);
bool samples_are_union(const struct sketch_union *work, struct image_list images, struct slice result,
                       samples_reader *read);

/* Pools the images in a pool that has only `work` and `k` set. Calls `thin` now and then, and at the end, to halve the
 * levels that are too full. False past SKETCH_MAX_SEEN. */
bool level_pool_fill(struct level_pool *pool, struct image_list images, samples_reader *read,
                     void (*thin)(struct level_pool *pool));
/* Leaves `kept` samples in the level, and moves every other one of the rest, an even number, to the next. */
void level_pool_halve(struct level_pool *pool, size_t level, size_t kept);
size_t level_pool_count(const struct level_pool *pool);
/* Stores the minimum, the maximum and then each level, sorted. */
void level_pool_store(struct level_pool *pool, size_t width, uint8_t *at);
