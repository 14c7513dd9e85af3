#include "compactor/merge/sketch/levels.h"

#include <inttypes.h>

enum {
    THIN_EVERY = 1 << 16 /* samples; which bounds the pool, and keeps it in the cache */
};

#define SIGN_BIT (UINT64_C(1) << 63)

/* As number_order_key(), for a value that is no NaN, and with no branch. */
static uint64_t key_of_value(double value)
{
    uint64_t bits = bits_of_double(value);
    return bits ^ (-(bits >> 63) | SIGN_BIT);
}

static double value_of_key(uint64_t key)
{
    return double_of_bits(key ^ (((key >> 63) - 1) | SIGN_BIT));
}

bool samples_check(const struct samples *samples, struct error *err)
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

uint32_t samples_least_k(const struct sketch_settings *settings, struct image_list images, samples_reader *read)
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

static void exact_part_add(struct exact_part *part, const struct samples *samples, bool is_exact)
{
    if (samples->n == 0)
        return;
    part->n += samples->n;
    part->min = MIN_OF(part->min, samples->min);
    part->max = MAX_OF(part->max, samples->max);
    for (size_t i = 0; is_exact && i < samples->counts[0]; i++)
        part->checksum += murmur_mix(bits_of_double(sample_load(samples->values + i * samples->width, samples->width)));
}

bool samples_are_union(const struct sketch_union *work, struct image_list images, struct slice result,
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
static struct key_list *reach_level(struct level_pool *pool, size_t level)
{
    for (; pool->level_count <= level; pool->level_count++)
        pool->work->levels[pool->level_count].count = 0;
    return &pool->work->levels[level];
}

/* Returns how many samples that were. */
static size_t add_samples(struct level_pool *pool, const struct samples *samples)
{
    const uint8_t *at = samples->values;
    size_t total = 0;
    for (size_t level = 0; level < samples->level_count; level++) {
        size_t count = samples->counts[level];
        if (count == 0)
            continue;
        struct key_list *list = reach_level(pool, level);
        uint64_t *keys = key_list_reserve(list, count);
        for (size_t i = 0; i < count; i++, at += samples->width)
            keys[i] = key_of_value(sample_load(at, samples->width));
        list->count += count;
        total += count;
    }
    return total;
}

bool level_pool_fill(struct level_pool *pool, struct image_list images, samples_reader *read,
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
        min_key = MIN_OF(min_key, key_of_value(samples.min));
        max_key = MAX_OF(max_key, key_of_value(samples.max));
        added += add_samples(pool, &samples);
        if (added >= THIN_EVERY) {
            thin(pool);
            added = 0;
        }
    }
    pool->min = value_of_key(min_key);
    pool->max = value_of_key(max_key);
    thin(pool);
    return true;
}

/* Whether the first or the second of each pair moves up must be a fair coin, or ranks would drift with every
 * compaction. It is tossed by hashing the data, so that the same input gives the same bytes. */
void level_pool_halve(struct level_pool *pool, size_t level, size_t kept)
{
    struct key_list *list = &pool->work->levels[level], *next = reach_level(pool, level + 1);
    key_list_sort(list, &pool->work->spare);
    uint64_t coin = murmur_mix(murmur_mix(pool->n * SKETCH_MAX_LEVELS + level) ^ list->items[list->count / 2]) % 2;
    size_t count = (list->count - kept) / 2;
    uint64_t *keys = key_list_reserve(next, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = list->items[kept + 2 * i + coin];
    next->count += count;
    list->count = kept;
}

size_t level_pool_count(const struct level_pool *pool)
{
    size_t count = 0;
    for (size_t level = 0; level < pool->level_count; level++)
        count += pool->work->levels[level].count;
    return count;
}

void level_pool_store(struct level_pool *pool, size_t width, uint8_t *at)
{
    sample_store(at, pool->min, width);
    sample_store(at + width, pool->max, width);
    at += 2 * width;
    for (size_t level = 0; level < pool->level_count; level++) {
        struct key_list *list = &pool->work->levels[level];
        key_list_sort(list, &pool->work->spare);
        for (size_t i = 0; i < list->count; i++, at += width)
            sample_store(at, value_of_key(list->items[i]), width);
    }
}
