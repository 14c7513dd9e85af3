/* KLL sketches, in their compact form. Only the column's type tells whether they hold floats or doubles. */
#include "compactor/merge/sketch/levels.h"

#include <assert.h>
#include <inttypes.h>

/* A single value follows the first 8 bytes. Otherwise the header ends with where each level starts in an array of the
 * sketch's whole capacity, which is filled from its end. The minimum, the maximum and the samples follow. */
enum {
    HEADER_INTS_AT = 0,
    VERSION_AT = 1,
    FAMILY_AT = 2,
    FLAGS_AT = 3,
    K_AT = 4,
    MIN_CAPACITY_AT = 6,
    SINGLE_AT = 8,
    N_AT = 8,
    MIN_K_AT = 16,
    LEVEL_COUNT_AT = 18,
    STARTS_AT = 20,

    VERSION_FULL = 1,
    VERSION_SINGLE = 2,
    VERSION_UPDATABLE = 3,
    FAMILY = 15,
    FLAG_EMPTY = 0x01,
    FLAG_FIRST_LEVEL_SORTED = 0x02,
    FLAG_SINGLE = 0x04,

    MIN_CAPACITY = 8,        /* of a level, and the least k */
    MIN_CAPACITY_DEPTH = 23, /* from here down, every level has it at any k */
};

static size_t width_of(const struct sketch_settings *settings)
{
    return settings->type == COMPLEX_KLL_FLOATS_SKETCH ? sizeof(float) : sizeof(double);
}

/* k at the top, and two thirds of that for each level further down, rounded to the nearest. */
static uint32_t level_capacity(uint32_t k, size_t depth)
{
    if (depth >= MIN_CAPACITY_DEPTH)
        return MIN_CAPACITY;
    uint64_t divisor = 1;
    for (size_t i = 0; i < depth; i++)
        divisor *= 3;
    uint32_t capacity = (uint32_t)(((uint64_t)k << (depth + 1)) / divisor + 1) / 2;
    return MAX_OF(capacity, (uint32_t)MIN_CAPACITY);
}

static uint32_t total_capacity(uint32_t k, size_t level_count)
{
    uint32_t capacity = k;
    for (size_t depth = 1; depth < level_count; depth++)
        capacity += level_capacity(k, depth);
    return capacity;
}

/* Starts that don't ascend give counts that wrap, and so don't fit the image's size. */
static void read_levels(struct slice image, struct samples *samples)
{
    samples->n = load_le(image.data + N_AT, 8);
    samples->min_k = (uint32_t)load_le(image.data + MIN_K_AT, 2);
    samples->level_count = image.data[LEVEL_COUNT_AT];
    assert(samples->level_count > 0); /* by check_header() */
    uint32_t end = total_capacity(samples->k, samples->level_count);
    for (size_t level = samples->level_count; level-- > 0;) {
        uint32_t start = (uint32_t)load_le(image.data + STARTS_AT + 4 * level, 4);
        samples->counts[level] = end - start;
        end = start;
    }
    const uint8_t *at = image.data + STARTS_AT + 4 * samples->level_count;
    samples->min = sample_load(at, samples->width);
    samples->max = sample_load(at + samples->width, samples->width);
    samples->values = at + 2 * samples->width;
}

static void read_samples(const struct sketch_settings *settings, struct slice image, struct samples *samples)
{
    samples->n = samples->level_count = 0;
    if (image.size == 0 || (image.data[FLAGS_AT] & FLAG_EMPTY) != 0)
        return;
    samples->k = (uint32_t)load_le(image.data + K_AT, 2);
    samples->width = width_of(settings);
    samples->is_first_level_sorted = (image.data[FLAGS_AT] & FLAG_FIRST_LEVEL_SORTED) != 0;
    if (image.data[VERSION_AT] == VERSION_FULL) {
        read_levels(image, samples);
        return;
    }
    samples->n = samples->level_count = samples->counts[0] = 1;
    samples->min_k = samples->k;
    samples->values = image.data + SINGLE_AT;
    samples->min = samples->max = sample_load(samples->values, samples->width);
}

static bool check_header(struct slice image, size_t width, struct error *err)
{
    if (load_le(image.data + K_AT, 2) < MIN_CAPACITY)
        return sketch_damaged(err, "its k is below %d", MIN_CAPACITY);
    if (image.data[MIN_CAPACITY_AT] != MIN_CAPACITY)
        return sketch_never_stored(err, "an m other than 8");
    if (image.data[VERSION_AT] == VERSION_SINGLE)
        return image.size == SINGLE_AT + width || sketch_damaged(err, "it claims one value of %zu bytes", width);
    size_t level_count = image.size > STARTS_AT ? image.data[LEVEL_COUNT_AT] : 0;
    if (level_count == 0 || level_count > SKETCH_MAX_LEVELS || image.size < STARTS_AT + 4 * level_count + 2 * width)
        return sketch_damaged(err, "it claims %zu levels", level_count);
    return true;
}

static bool check_kll(const struct sketch_settings *settings, struct slice image, struct error *err)
{
    uint8_t version = image.data[VERSION_AT], family = image.data[FAMILY_AT];
    if (version == 0 || version > VERSION_UPDATABLE || family != FAMILY)
        return sketch_damaged(err, "it has version %u and family %u", version, family);
    if (version == VERSION_UPDATABLE)
        return sketch_never_stored(err, "the updatable form");
    if ((image.data[FLAGS_AT] & FLAG_EMPTY) != 0)
        return image.size == SKETCH_HEADER_BYTES || sketch_damaged(err, "it claims to be empty");
    if (!check_header(image, width_of(settings), err))
        return false;
    struct samples samples;
    read_samples(settings, image, &samples);
    if (samples.n == 0 || samples.n > SKETCH_MAX_SEEN || samples.min_k < MIN_CAPACITY || samples.min_k > samples.k)
        return sketch_damaged(err, "it claims %" PRIu64 " values at a minK of %u", samples.n, samples.min_k);
    size_t count = 0;
    for (size_t level = 0; level < samples.level_count; level++)
        count += samples.counts[level];
    if (count > total_capacity(samples.k, samples.level_count) ||
        count * samples.width != (size_t)(image.data + image.size - samples.values))
        return sketch_damaged(err, "it claims %zu samples of %zu bytes", count, samples.width);
    return samples_check(&samples, err);
}

static bool kll_fits(const struct sketch_settings *settings, struct slice image)
{
    return image.size == 0 ||
           ((image.data[FLAGS_AT] & FLAG_EMPTY) == 0 && load_le(image.data + K_AT, 2) == settings->precision);
}

static uint8_t *put_header(uint32_t k, bool is_single, size_t size, struct buffer *out)
{
    uint8_t *image = put_space(out, size);
    image[HEADER_INTS_AT] = is_single ? SINGLE_AT / 4 : STARTS_AT / 4;
    image[VERSION_AT] = is_single ? VERSION_SINGLE : VERSION_FULL;
    image[FAMILY_AT] = FAMILY;
    image[FLAGS_AT] = is_single ? FLAG_SINGLE : 0;
    store_le(image + K_AT, k, 2);
    store_le(image + MIN_CAPACITY_AT, MIN_CAPACITY, 2);
    return image;
}

static void put_kll_value(const struct sketch_settings *settings, union sketch_value value,
                          const double *numbers __attribute__((unused)), struct buffer *out)
{
    size_t width = width_of(settings);
    if (!isnan(value.number))
        sample_store(put_header(settings->precision, true, SINGLE_AT + width, out) + SINGLE_AT, value.number, width);
}

static void put_levels(struct level_pool *pool, uint32_t min_k, struct buffer *out)
{
    size_t width = width_of(&pool->work->settings), count = level_pool_count(pool);
    size_t header_bytes = STARTS_AT + 4 * pool->level_count;
    uint8_t *image = put_header(pool->k, false, header_bytes + (2 + count) * width, out);
    store_le(image + N_AT, pool->n, 8);
    store_le(image + MIN_K_AT, min_k, 2);
    store_le(image + LEVEL_COUNT_AT, pool->level_count, 2);
    size_t start = total_capacity(pool->k, pool->level_count) - count;
    for (size_t level = 0; level < pool->level_count; start += pool->work->levels[level++].count)
        store_le(image + STARTS_AT + 4 * level, start, 4);
    level_pool_store(pool, width, image + header_bytes);
}

/* A level may pass its own capacity, as long as all together don't pass theirs. A new top level changes them all. */
static void thin(struct level_pool *pool)
{
    const struct key_list *levels = pool->work->levels;
    while (level_pool_count(pool) > total_capacity(pool->k, pool->level_count)) {
        size_t level = 0;
        while (levels[level].count < level_capacity(pool->k, pool->level_count - 1 - level))
            level++;
        level_pool_halve(pool, level, levels[level].count % 2);
    }
}

static bool unite_kll(struct sketch_union *work, struct image_list images, struct buffer *out)
{
    struct level_pool pool = {.work = work, .k = work->settings.precision};
    if (!level_pool_fill(&pool, images, read_samples, thin))
        return false;
    if (pool.n == 1)
        put_kll_value(&work->settings, (union sketch_value){.number = pool.min}, NULL, out);
    else if (pool.n > 1)
        put_levels(&pool, samples_least_k(&work->settings, images, read_samples), out);
    return true;
}

static bool is_kll_union(struct sketch_union *work, struct image_list images, struct slice result)
{
    return samples_are_union(work, images, result, read_samples);
}

const struct sketch_kind kll_kind = {
    "a KLL sketch", check_kll, kll_fits, put_kll_value, unite_kll, is_kll_union, NULL,
};
