/* Array-of-doubles sketches: theta sketches in which each hash carries some doubles, which a union adds up. */
#include "compactor/merge/sketch/theta.h"

/* After the header come the hashes, in any order, and then the doubles of each. */
enum {
    HEADER_WORDS_AT = 0,
    VERSION_AT = 1,
    FAMILY_AT = 2,
    FORM_AT = 3,
    FLAGS_AT = 4,
    VALUE_COUNT_AT = 5,
    SEED_HASH_AT = 6,
    THETA_AT = 8,
    COUNT_AT = 16, /* without FLAG_HAS_ENTRIES, the image ends here */
    HASHES_AT = 24,

    SERIAL_VERSION = 1,
    FAMILY = 9,
    FORM_COMPACT = 3,
    FLAG_EMPTY = 0x04,
    FLAG_HAS_ENTRIES = 0x08,
};

/* Sums in another order differ by less than this share of what was added. */
#define SUM_TOLERANCE 1e-6

static struct hash_list read_hashes(struct slice image)
{
    if (image.size == 0 || (image.data[FLAGS_AT] & FLAG_EMPTY) != 0)
        return (struct hash_list){.theta = THETA_EXACT};
    struct hash_list list = {.theta = load_le(image.data + THETA_AT, 8)};
    if (image.size > COUNT_AT) {
        list.count = load_le(image.data + COUNT_AT, 4);
        list.hashes = image.data + HASHES_AT;
    }
    return list;
}

static double value_at(struct hash_list list, size_t index)
{
    return load_double(list.hashes + 8 * (list.count + index));
}

static bool check_tuple(const struct sketch_settings *settings, struct slice image, struct error *err)
{
    if (image.data[VERSION_AT] != SERIAL_VERSION || image.data[FAMILY_AT] != FAMILY)
        return sketch_damaged(err, "it has version %u and family %u", image.data[VERSION_AT], image.data[FAMILY_AT]);
    if (image.data[FORM_AT] != FORM_COMPACT)
        return sketch_never_stored(err, "any but the compact form");
    uint8_t flags = image.data[FLAGS_AT];
    bool has_entries = (flags & FLAG_HAS_ENTRIES) != 0;
    size_t value_count = image.data[VALUE_COUNT_AT];
    size_t count = has_entries && image.size >= HASHES_AT ? load_le(image.data + COUNT_AT, 4) : 0;
    if (image.size != (has_entries ? HASHES_AT + 8 * count * (1 + value_count) : COUNT_AT) || value_count == 0)
        return sketch_damaged(err, "it claims %zu entries of %zu values", count, value_count);
    if ((flags & FLAG_EMPTY) != 0)
        return count == 0 || sketch_damaged(err, "it claims to be empty, with %zu entries", count);
    if (!hash_list_check(read_hashes(image), false, err) || !theta_check_seed(image, err))
        return false;
    if (settings->value_count != 0 && value_count != settings->value_count)
        return error_set(err, ERROR_UNSUPPORTED, "it has %zu values for each key, but the numberOfValues is %zu",
                         value_count, settings->value_count);
    return true;
}

/* Druid can't read a cell of no bytes. */
static bool tuple_fits(const struct sketch_settings *settings, struct slice image)
{
    return image.size > 0 && image.data[VALUE_COUNT_AT] == settings->value_count &&
           read_hashes(image).count <= settings->precision;
}

/* Returns where the doubles go. */
static uint8_t *put_image(uint64_t theta, const uint64_t *hashes, size_t count, size_t value_count, struct buffer *out)
{
    uint8_t *image = put_space(out, count > 0 ? HASHES_AT + 8 * count * (1 + value_count) : COUNT_AT);
    image[HEADER_WORDS_AT] = 1;
    image[VERSION_AT] = SERIAL_VERSION;
    image[FAMILY_AT] = FAMILY;
    image[FORM_AT] = FORM_COMPACT;
    image[FLAGS_AT] = count > 0 ? FLAG_HAS_ENTRIES : theta == THETA_EXACT ? FLAG_EMPTY : 0;
    image[VALUE_COUNT_AT] = (uint8_t)value_count;
    store_le(image + SEED_HASH_AT, SKETCH_SEED_HASH, 2);
    store_le(image + THETA_AT, theta, 8);
    if (count == 0)
        return image + COUNT_AT;
    store_le(image + COUNT_AT, count, 8);
    for (size_t i = 0; i < count; i++)
        store_le(image + HASHES_AT + 8 * i, hashes[i], 8);
    return image + HASHES_AT + 8 * count;
}

static void put_tuple_value(const struct sketch_settings *settings, union sketch_value value, const double *numbers,
                            struct buffer *out)
{
    uint64_t hash = theta_hash_of(value);
    size_t count = hash != 0 && hash != THETA_EXACT;
    uint8_t *values = put_image(THETA_EXACT, &hash, count, settings->value_count, out);
    for (size_t i = 0; i < count * settings->value_count; i++)
        store_double(values + 8 * i, numbers[i]);
}

/* The hash is among the keys. */
static size_t position_of(const struct key_list *keys, uint64_t hash)
{
    size_t first = 0;
    for (size_t count = keys->count; count > 1; count -= count / 2)
        first += keys->items[first + count / 2] <= hash ? count / 2 : 0;
    return first;
}

/* First the hashes are settled, and then the values of those that stayed are added in their order of arrival. */
static bool unite_tuples(struct sketch_union *work, struct image_list images, struct buffer *out)
{
    size_t value_count = work->settings.value_count;
    uint64_t theta = theta_unite_hashes(work, images, read_hashes);
    uint8_t *sums = put_image(theta, work->keys.items, work->keys.count, value_count, out);
    for (size_t i = 0; i < work->keys.count * value_count; i++)
        store_double(sums + 8 * i, -0.0); /* the one number that changes no other when added */
    for (size_t i = 0; i < images.count; i++) {
        struct hash_list list = read_hashes(images.items[i]);
        for (size_t h = 0; h < list.count; h++) {
            if (hash_list_at(list, h) >= theta)
                continue;
            uint8_t *sum = sums + 8 * value_count * position_of(&work->keys, hash_list_at(list, h));
            for (size_t v = 0; v < value_count; v++, sum += 8)
                store_double(sum, load_double(sum) + value_at(list, h * value_count + v));
        }
    }
    return true;
}

struct weighed_sum {
    double sum;
    double magnitude;
};

/* Each value is weighed by its hash and its place, so that one which moves changes the sum. */
static void add_weighed(struct weighed_sum *total, struct hash_list list, uint64_t theta, size_t value_count)
{
    for (size_t h = 0; h < list.count; h++) {
        uint64_t hash = hash_list_at(list, h);
        for (size_t v = 0; hash < theta && v < value_count; v++) {
            double weighed = value_at(list, h * value_count + v) * (double)(hash % 256 + v + 1);
            total->sum += weighed;
            total->magnitude += fabs(weighed);
        }
    }
}

static bool is_tuple_union(struct sketch_union *work, struct image_list images, struct slice result)
{
    if (!tuple_fits(&work->settings, result) || !theta_is_union(work, images, result, read_hashes))
        return false;
    struct hash_list united = read_hashes(result);
    struct weighed_sum read = {0}, written = {0};
    add_weighed(&written, united, united.theta, work->settings.value_count);
    for (size_t i = 0; i < images.count; i++)
        add_weighed(&read, read_hashes(images.items[i]), united.theta, work->settings.value_count);
    return !isfinite(2 * read.magnitude) || fabs(read.sum - written.sum) <= SUM_TOLERANCE * read.magnitude;
}

const struct sketch_kind tuple_kind = {
    "an array-of-doubles sketch", check_tuple, tuple_fits, put_tuple_value, unite_tuples, is_tuple_union, NULL,
};
