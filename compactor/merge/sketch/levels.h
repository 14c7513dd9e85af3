/* levels.h: what quantiles and KLL sketches share. Both keep samples in levels, and a sample of level i stands for 2^i
 * values. A union pools the samples level by level, and halves each level that has too many into the next.
 * What reads images is inline: most hold a value or two, and cost less to read than to pass on. */
#pragma once

#include "compactor/merge/sketch/kind.h"

#include <inttypes.h>

enum {
    LEVEL_POOL_THIN_EVERY = 1 << 16 /* samples; which bounds the pool, and keeps it in the cache */
};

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

#define SAMPLE_SIGN_BIT (UINT64_C(1) << 63)

/* As number_order_key(), for a value that is no NaN, and with no branch. */
static inline uint64_t sample_to_key(double value)
{
    uint64_t bits = bits_of_double(value);
    return bits ^ (-(bits >> 63) | SAMPLE_SIGN_BIT);
}

static inline double sample_from_key(uint64_t key)
{
    return double_of_bits(key ^ (((key >> 63) - 1) | SAMPLE_SIGN_BIT));
}

/* Checks that the weights add up to n, and that the samples are in order and between the minimum and the maximum. */
static inline bool samples_check(const struct samples *samples, struct error *err)
{
    const uint8_t *at = samples->values;
    uint64_t weight_left = samples->n;
    for (size_t level = 0; level < samples->level_count; level++) {
        if (samples->counts[level] > weight_left >> level)
            return sketch_damaged(err, "its samples stand for more than its %" PRIu64 " values", samples->n);
        weight_left -= (uint64_t)samples->counts[level] << level;
        bool is_sorted = level > 0 || samples->is_first_level_sorted;
        double floor = samples->min;
        for (size_t i = 0; i < samples->counts[level]; i++, at += samples->width) {
            double value = sample_load(at, samples->width);
            if (!(value >= floor && value <= samples->max))
                return sketch_damaged(err, "sample %zu of level %zu is out of order or range", i, level);
            floor = is_sorted ? value : floor;
        }
    }
    return weight_left == 0 ||
           sketch_damaged(err, "its samples stand for fewer than its %" PRIu64 " values", samples->n);
}

/* The aggregator's k, or the least `min_k` of the images that are not exact. */
static inline uint32_t samples_least_k(const struct sketch_settings *settings, struct image_list images,
                                       samples_reader *read)
{
    uint32_t k = settings->precision;
    for (size_t i = 0; i < images.count; i++) {
        struct samples samples;
        read(settings, images.items[i], &samples);
        if (samples.level_count > 1)
            k = MIN_OF(k, samples.min_k);
    }
    return k;
}

/* What a union keeps exactly. */
struct exact_part {
    uint64_t n;
    double min, max;
    uint64_t checksum; /* of the values, as long as none was thinned away */
};

static inline void exact_part_add(struct exact_part *part, const struct samples *samples, bool is_exact)
{
    if (samples->n == 0)
        return;
    part->n += samples->n;
    part->min = MIN_OF(part->min, samples->min);
    part->max = MAX_OF(part->max, samples->max);
    for (size_t i = 0; is_exact && i < samples->counts[0]; i++)
        part->checksum += murmur_mix(bits_of_double(sample_load(samples->values + i * samples->width, samples->width)));
}

static inline bool samples_are_union(const struct sketch_union *work, struct image_list images, struct slice result,
                                     samples_reader *read)
{
    struct exact_part parts = {.min = INFINITY, .max = -INFINITY}, whole = parts;
    struct samples samples;
    read(&work->settings, result, &samples);
    bool is_exact = samples.level_count <= 1;
    exact_part_add(&whole, &samples, is_exact);
    for (size_t i = 0; i < images.count; i++) {
        read(&work->settings, images.items[i], &samples);
        exact_part_add(&parts, &samples, is_exact);
    }
    return whole.n == parts.n && whole.min == parts.min && whole.max == parts.max && whole.checksum == parts.checksum;
}

/* The union's levels still hold the last pool's samples, until this pool reaches them. */
static inline struct key_list *level_pool_reach(struct level_pool *pool, size_t level)
{
    for (; pool->level_count <= level; pool->level_count++)
        pool->work->levels[pool->level_count].count = 0;
    return &pool->work->levels[level];
}

/* Returns how many samples that were. */
static inline size_t level_pool_add(struct level_pool *pool, const struct samples *samples)
{
    const uint8_t *at = samples->values;
    size_t total = 0;
    for (size_t level = 0; level < samples->level_count; level++) {
        size_t count = samples->counts[level];
        if (count == 0)
            continue;
        struct key_list *list = level_pool_reach(pool, level);
        uint64_t *keys = key_list_reserve(list, count);
        for (size_t i = 0; i < count; i++, at += samples->width)
            keys[i] = sample_to_key(sample_load(at, samples->width));
        list->count += count;
        total += count;
    }
    return total;
}

/* Pools the images in a pool that has only `work` and `k` set. Calls `thin` now and then, and at the end, to halve the
 * levels that are too full. False past SKETCH_MAX_SEEN. */
static inline bool level_pool_fill(struct level_pool *pool, struct image_list images, samples_reader *read,
                                   void (*thin)(struct level_pool *pool))
{
    uint64_t min_key = UINT64_MAX, max_key = 0;
    size_t added = 0;
    for (size_t i = 0; i < images.count; i++) {
        struct samples samples;
        read(&pool->work->settings, images.items[i], &samples);
        if (samples.n == 0)
            continue;
        pool->n += samples.n;
        if (pool->n > SKETCH_MAX_SEEN)
            return false;
        min_key = MIN_OF(min_key, sample_to_key(samples.min));
        max_key = MAX_OF(max_key, sample_to_key(samples.max));
        added += level_pool_add(pool, &samples);
        if (added >= LEVEL_POOL_THIN_EVERY) {
            thin(pool);
            added = 0;
        }
    }
    pool->min = sample_from_key(min_key);
    pool->max = sample_from_key(max_key);
    thin(pool);
    return true;
}

/* Leaves `kept` samples in the level, and moves every other one of the rest, an even number, to the next. */
void level_pool_halve(struct level_pool *pool, size_t level, size_t kept);
size_t level_pool_count(const struct level_pool *pool);
/* Stores the minimum, the maximum and then each level, sorted. */
void level_pool_store(struct level_pool *pool, size_t width, uint8_t *at);
