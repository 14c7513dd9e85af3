/* Theta sketches, in the compact form of serial version 3. */
#include "compactor/merge/sketch/theta.h"

/* The header is one word for a single hash, two for an exact sketch, and three with a theta. The hashes follow. */
enum {
    HEADER_WORDS_AT = 0,
    VERSION_AT = 1,
    FAMILY_AT = 2,
    FLAGS_AT = 5,
    SEED_HASH_AT = 6,
    COUNT_AT = 8,
    SAMPLING_AT = 12,
    THETA_AT = 16,

    HEADER_WORDS_MASK = 0x3F,
    SERIAL_VERSION = 3,
    LAST_VERSION = 4,
    FAMILY_COMPACT = 3,
    LAST_FAMILY = 4, /* the others up to here are hash tables */

    FLAG_READ_ONLY = 0x02,
    FLAG_EMPTY = 0x04,
    FLAG_COMPACT = 0x08,
    FLAG_ORDERED = 0x10,
    FLAG_SINGLE = 0x20,

    MIN_POOL = 4096, /* so many hashes gather before they are trimmed, however small the sketch */
};

static size_t header_bytes_of(struct slice image)
{
    return 8 * (size_t)(image.data[HEADER_WORDS_AT] & HEADER_WORDS_MASK);
}

static inline struct hash_list read_hashes(struct slice image)
{
    if (image.size == 0 || (image.data[FLAGS_AT] & FLAG_EMPTY) != 0)
        return (struct hash_list){.theta = THETA_EXACT};
    size_t header_bytes = header_bytes_of(image);
    return (struct hash_list){
        .theta = header_bytes > THETA_AT ? load_le(image.data + THETA_AT, 8) : THETA_EXACT,
        .count = (image.size - header_bytes) / 8,
        .hashes = image.data + header_bytes,
    };
}

bool hash_list_check(struct hash_list list, bool is_ordered, struct error *err)
{
    if (list.theta == 0 || list.theta > THETA_EXACT)
        return sketch_damaged(err, "its theta is out of range");
    uint64_t floor = 0;
    for (size_t i = 0; i < list.count; i++) {
        uint64_t hash = hash_list_at(list, i);
        if (hash <= floor || hash >= list.theta)
            return sketch_damaged(err, "hash %zu is out of order or range", i);
        floor = is_ordered ? hash : 0;
    }
    return true;
}

bool theta_check_seed(struct slice image, struct error *err)
{
    return load_le(image.data + SEED_HASH_AT, 2) == SKETCH_SEED_HASH ||
           error_set(err, ERROR_UNSUPPORTED, "it was hashed with another seed than Druid's");
}

/* Flattened, as are the union and its check: most images hold a hash or two, and cost less to read than to pass on. */
__attribute__((flatten)) static bool check_theta(const struct sketch_settings *settings __attribute__((unused)),
                                                 struct slice image, struct error *err)
{
    uint8_t version = image.data[VERSION_AT], family = image.data[FAMILY_AT], flags = image.data[FLAGS_AT];
    if (version == 0 || version > LAST_VERSION || family == 0 || family > LAST_FAMILY)
        return sketch_damaged(err, "it has version %u and family %u", version, family);
    if (version != SERIAL_VERSION || family != FAMILY_COMPACT)
        return sketch_never_stored(err, "any but the compact form of serial version 3");
    size_t header_bytes = header_bytes_of(image);
    if (header_bytes == 0 || header_bytes > THETA_AT + 8 || header_bytes > image.size)
        return sketch_damaged(err, "it claims a header of %zu bytes", header_bytes);
    size_t count = header_bytes > COUNT_AT ? load_le(image.data + COUNT_AT, 4) : image.size > header_bytes;
    if (image.size != header_bytes + 8 * count || ((flags & FLAG_EMPTY) != 0 && count > 0))
        return sketch_damaged(err, "it claims %s%zu hashes", (flags & FLAG_EMPTY) != 0 ? "to be empty, with " : "",
                              count);
    if ((flags & FLAG_EMPTY) != 0 || image.size == SKETCH_HEADER_BYTES)
        return true;
    return hash_list_check(read_hashes(image), (flags & FLAG_ORDERED) != 0, err) && theta_check_seed(image, err);
}

static bool theta_fits(const struct sketch_settings *settings, struct slice image)
{
    struct hash_list list = read_hashes(image);
    if (list.count == 0 && list.theta == THETA_EXACT)
        return image.size == 0;
    return list.count <= settings->precision && (image.data[FLAGS_AT] & FLAG_ORDERED) != 0;
}

static void put_image(uint64_t theta, const uint64_t *hashes, size_t count, struct buffer *out)
{
    if (count == 0 && theta == THETA_EXACT)
        return;
    size_t header_words = theta != THETA_EXACT ? 3 : count > 1 ? 2 : 1;
    uint8_t *image = put_space(out, 8 * (header_words + count));
    memset(image, 0, SKETCH_HEADER_BYTES);
    image[HEADER_WORDS_AT] = (uint8_t)header_words;
    image[VERSION_AT] = SERIAL_VERSION;
    image[FAMILY_AT] = FAMILY_COMPACT;
    image[FLAGS_AT] = FLAG_READ_ONLY | FLAG_COMPACT | FLAG_ORDERED | (header_words == 1 ? FLAG_SINGLE : 0);
    store_le(image + SEED_HASH_AT, SKETCH_SEED_HASH, 2);
    if (header_words > 1) {
        store_le(image + COUNT_AT, count, 4);
        store_le(image + SAMPLING_AT, float_to_bits(1), 4);
    }
    if (header_words > 2)
        store_le(image + THETA_AT, theta, 8);
    for (size_t i = 0; i < count; i++)
        store_le(image + 8 * (header_words + i), hashes[i], 8);
}

static void put_theta_value(const struct sketch_settings *settings __attribute__((unused)), union sketch_value value,
                            const double *numbers __attribute__((unused)), struct buffer *out)
{
    uint64_t hash = theta_hash_of(value);
    put_image(THETA_EXACT, &hash, hash != 0 && hash != THETA_EXACT, out);
}

/* Keeps the least distinct hashes below theta. If one is left over, it is the new theta. */
static uint64_t trim(struct sketch_union *work, uint64_t theta)
{
    struct key_list *pool = &work->keys;
    key_list_sort(pool, &work->spare);
    size_t size = work->settings.precision, count = 0;
    uint64_t last = 0;
    for (size_t i = 0; i < pool->count && count <= size && pool->items[i] < theta; i++) {
        uint64_t hash = pool->items[i];
        pool->items[count] = hash;
        count += hash != last;
        last = hash;
    }
    pool->count = MIN_OF(count, size);
    return count > size ? last : theta;
}

uint64_t theta_unite_hashes(struct sketch_union *work, struct image_list images, hash_list_reader *read)
{
    struct key_list *pool = &work->keys;
    uint64_t theta = THETA_EXACT;
    pool->count = 0;
    for (size_t i = 0; i < images.count; i++) {
        struct hash_list list = read(images.items[i]);
        theta = MIN_OF(theta, list.theta);
        uint64_t *hashes = key_list_reserve(pool, list.count);
        size_t count = 0;
        for (size_t h = 0; h < list.count; h++) {
            uint64_t hash = hashes[count] = hash_list_at(list, h);
            count += hash < theta;
        }
        pool->count += count;
        if (pool->count > 2 * (size_t)work->settings.precision + MIN_POOL)
            theta = trim(work, theta);
    }
    return trim(work, theta);
}

__attribute__((flatten)) static bool unite_theta(struct sketch_union *work, struct image_list images,
                                                 struct buffer *out)
{
    uint64_t theta = theta_unite_hashes(work, images, read_hashes);
    put_image(theta, work->keys.items, work->keys.count, out);
    return true;
}

bool theta_is_union(struct sketch_union *work, struct image_list images, struct slice result, hash_list_reader *read)
{
    struct hash_list united = read(result);
    struct hash_marks marks = hash_marks_new(work, united.count);
    for (size_t h = 0; h < united.count; h++)
        hash_marks_set(&marks, marks.written, hash_list_at(united, h));
    uint64_t least_theta = THETA_EXACT, least_left_out = THETA_EXACT;
    for (size_t i = 0; i < images.count; i++) {
        struct hash_list list = read(images.items[i]);
        least_theta = MIN_OF(least_theta, list.theta);
        for (size_t h = 0; h < list.count; h++) {
            uint64_t hash = hash_list_at(list, h);
            if (hash < united.theta)
                hash_marks_set(&marks, marks.read, hash);
            else
                least_left_out = MIN_OF(least_left_out, hash);
        }
    }
    size_t size = work->settings.precision;
    return hash_marks_agree(&marks) && united.theta == MIN_OF(least_theta, least_left_out) &&
           (united.theta == least_theta ? united.count <= size : united.count == size);
}

__attribute__((flatten)) static bool is_theta_union(struct sketch_union *work, struct image_list images,
                                                    struct slice result)
{
    return theta_is_union(work, images, result, read_hashes);
}

__attribute__((flatten)) static size_t count_fitting_theta(const struct sketch_settings *settings,
                                                           struct image_list images)
{
    return images_count_fitting(settings, images, check_theta, theta_fits);
}

const struct sketch_kind theta_kind = {
    "a theta sketch", check_theta, theta_fits, put_theta_value, unite_theta, is_theta_union, count_fitting_theta,
};
