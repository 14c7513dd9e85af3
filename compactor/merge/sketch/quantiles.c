/* The classic quantiles sketch, in its compact form. n and k fix its shape: level 0 has n mod 2k samples, and level b+1
 * has k if bit b of n / 2k is set. */
#include "compactor/merge/sketch/levels.h"

#include <inttypes.h>

enum {
    HEADER_WORDS_AT = 0,
    VERSION_AT = 1,
    FAMILY_AT = 2,
    FLAGS_AT = 3,
    K_AT = 4,
    N_AT = 8,
    MIN_AT = 16,
    MAX_AT = 24,
    VALUES_AT = 32,

    HEADER_WORDS = 2,
    SERIAL_VERSION = 3,
    FAMILY = 8,
    FLAG_READ_ONLY = 0x02,
    FLAG_EMPTY = 0x04,
    FLAG_COMPACT = 0x08,
    FLAG_ORDERED = 0x10,
};

static inline void read_samples(const struct sketch_settings *settings __attribute__((unused)), struct slice image,
                                struct samples *samples)
{
    samples->n = samples->level_count = 0;
    if (image.size == 0 || (image.data[FLAGS_AT] & FLAG_EMPTY) != 0)
        return;
    uint32_t k = samples->k = samples->min_k = (uint32_t)load_le(image.data + K_AT, 2);
    samples->n = load_le(image.data + N_AT, 8);
    samples->min = load_double(image.data + MIN_AT);
    samples->max = load_double(image.data + MAX_AT);
    samples->width = sizeof(double);
    samples->is_first_level_sorted = (image.data[FLAGS_AT] & FLAG_ORDERED) != 0;
    samples->values = image.data + VALUES_AT;
    samples->counts[samples->level_count++] = (uint32_t)(samples->n & (2 * k - 1));
    for (uint64_t bits = samples->n >> __builtin_ctz(2 * k); bits != 0; bits /= 2)
        samples->counts[samples->level_count++] = bits % 2 != 0 ? k : 0;
}

__attribute__((flatten)) static bool check_quantiles(const struct sketch_settings *settings, struct slice image,
                                                     struct error *err)
{
    uint8_t version = image.data[VERSION_AT], family = image.data[FAMILY_AT], flags = image.data[FLAGS_AT];
    if (version == 0 || version > SERIAL_VERSION || family != FAMILY)
        return sketch_damaged(err, "it has version %u and family %u", version, family);
    if ((flags & FLAG_EMPTY) != 0)
        return image.size == SKETCH_HEADER_BYTES || sketch_damaged(err, "it claims to be empty");
    if (version != SERIAL_VERSION || (flags & FLAG_COMPACT) == 0)
        return sketch_never_stored(err, "any but the compact form of serial version 3");
    uint64_t k = load_le(image.data + K_AT, 2), n = image.size >= VALUES_AT ? load_le(image.data + N_AT, 8) : 0;
    if (k < 2 || (k & (k - 1)) != 0 || n == 0 || n > SKETCH_MAX_SEEN)
        return sketch_damaged(err, "it claims %" PRIu64 " values at a k of %" PRIu64, n, k);
    struct samples samples;
    read_samples(settings, image, &samples);
    size_t size = VALUES_AT;
    for (size_t level = 0; level < samples.level_count; level++)
        size += sizeof(double) * samples.counts[level];
    if (image.size != size)
        return sketch_damaged(err, "its %" PRIu64 " values at a k of %" PRIu64 " take %zu", n, k, size);
    return samples_check(&samples, err);
}

/* What a smaller k has thinned away, no union brings back. */
__attribute__((flatten)) static bool quantiles_fit(const struct sketch_settings *settings, struct slice image)
{
    struct samples samples;
    read_samples(settings, image, &samples);
    if (samples.n == 0)
        return image.size == 0;
    return samples.is_first_level_sorted &&
           (samples.level_count > 1 ? samples.k <= settings->precision : samples.k == settings->precision);
}

/* Returns where the minimum, the maximum and the samples go. */
static uint8_t *put_header(uint32_t k, uint64_t n, size_t sample_count, struct buffer *out)
{
    uint8_t *image = put_space(out, VALUES_AT + sizeof(double) * sample_count);
    image[HEADER_WORDS_AT] = HEADER_WORDS;
    image[VERSION_AT] = SERIAL_VERSION;
    image[FAMILY_AT] = FAMILY;
    image[FLAGS_AT] = FLAG_READ_ONLY | FLAG_COMPACT | FLAG_ORDERED;
    store_le(image + K_AT, k, 4);
    store_le(image + N_AT, n, 8);
    return image + MIN_AT;
}

static void put_quantiles_value(const struct sketch_settings *settings, union sketch_value value,
                                const double *numbers __attribute__((unused)), struct buffer *out)
{
    if (isnan(value.number))
        return;
    uint8_t *at = put_header(settings->precision, 1, 1, out);
    for (size_t i = 0; i < 3; i++)
        store_double(at + i * sizeof(double), value.number);
}

/* Every k that thinned an input is a multiple of the pool's, so each level above the first is left with k or none. */
static void thin(struct level_pool *pool)
{
    size_t full = 2 * (size_t)pool->k;
    for (size_t level = 0; level < pool->level_count; level++)
        if (pool->work->levels[level].count >= full)
            level_pool_halve(pool, level, pool->work->levels[level].count % full);
}

__attribute__((flatten)) static bool unite_quantiles(struct sketch_union *work, struct image_list images,
                                                     struct buffer *out)
{
    struct level_pool pool = {.work = work, .k = samples_least_k(&work->settings, images, read_samples)};
    if (!level_pool_fill(&pool, images, read_samples, thin))
        return false;
    if (pool.n > 0)
        level_pool_store(&pool, sizeof(double), put_header(pool.k, pool.n, level_pool_count(&pool), out));
    return true;
}

__attribute__((flatten)) static bool is_quantiles_union(struct sketch_union *work, struct image_list images,
                                                        struct slice result)
{
    return samples_are_union(work, images, result, read_samples);
}

__attribute__((flatten)) static size_t count_fitting_quantiles(const struct sketch_settings *settings,
                                                               struct image_list images)
{
    return images_count_fitting(settings, images, check_quantiles, quantiles_fit);
}

const struct sketch_kind quantiles_kind = {
    "a quantiles sketch", check_quantiles,    quantiles_fit,           put_quantiles_value,
    unite_quantiles,      is_quantiles_union, count_fitting_quantiles,
};
