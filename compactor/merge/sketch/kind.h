/* kind.h: what each kind of sketch gives to sketch.c, whose table has a row for each type, and what the kinds share. */
#pragma once

#include "compactor/merge/sketch/sketch.h"
#include "segment/file/bytes.h"

enum {
    SKETCH_HEADER_BYTES = 8,   /* no image is shorter */
    SKETCH_SEED_HASH = 0x93CC, /* by which an image says that its hashes have the usual seed */
    SKETCH_MAX_LEVELS = 61,    /* a value of the last stands for SKETCH_MAX_SEEN */
    SKETCH_PREFETCH_IMAGES = 16,
};

struct key_list {
    uint64_t *items;
    size_t count;
    size_t capacity;
};

struct sketch_union {
    struct sketch_settings settings;
    const struct sketch_kind *kind;
    struct key_list keys;
    struct key_list spare; /* holds nothing from one call to the next */
    struct key_list levels[SKETCH_MAX_LEVELS];
};

/* The image has SKETCH_HEADER_BYTES at least. A `value_count` of 0 accepts any. */
typedef bool image_check(const struct sketch_settings *settings, struct slice image, struct error *err);
typedef bool image_test(const struct sketch_settings *settings, struct slice image);

/* Each has the contract of the function of sketch.h that calls it. */
struct sketch_kind {
    const char *name;
    image_check *check;
    image_test *fits;
    void (*put_value)(const struct sketch_settings *settings, union sketch_value value, const double *numbers,
                      struct buffer *out);
    /* False only past SKETCH_MAX_SEEN. */
    bool (*unite)(struct sketch_union *work, struct image_list images, struct buffer *out);
    /* Compares what a union must keep, by other means than `unite` takes. The result has passed `check`. */
    bool (*is_union)(struct sketch_union *work, struct image_list images, struct slice result);
    /* May be NULL. A flattened images_count_fitting(), which takes a fifth less time on small images. */
    size_t (*count_fitting)(const struct sketch_settings *settings, struct image_list images);
};

extern const struct sketch_kind theta_kind, tuple_kind, hll_kind, quantiles_kind, kll_kind, variance_kind;

#define sketch_damaged(err, ...) error_set(err, ERROR_CORRUPT, __VA_ARGS__)
#define sketch_never_stored(err, form) error_set(err, ERROR_UNSUPPORTED, "%s is not supported", form)

static inline size_t images_count_fitting(const struct sketch_settings *settings, struct image_list images,
                                          image_check *check, image_test *fits)
{
    size_t count = 0;
    for (struct error ignored; count < images.count; count++) {
        struct slice image = images.items[count];
        __builtin_prefetch(images.items[MIN_OF(count + SKETCH_PREFETCH_IMAGES, images.count - 1)].data);
        if (image.size < SKETCH_HEADER_BYTES || !check(settings, image, &ignored) || !fits(settings, image))
            break;
    }
    return count;
}

static inline double double_of_bits(uint64_t bits)
{
    return (union number){.bits = bits}.as_double;
}

static inline uint64_t bits_of_double(double value)
{
    return (union number){.as_double = value}.bits;
}

static inline double load_double(const uint8_t *at)
{
    return double_of_bits(load_le(at, 8));
}

static inline void store_double(uint8_t *at, double value)
{
    store_le(at, bits_of_double(value), 8);
}

/* Makes room for `count` more keys and returns where they go; the count stays. */
static inline uint64_t *key_list_reserve(struct key_list *list, size_t count)
{
    if (list->items == NULL || count > list->capacity - list->count) {
        list->capacity = MAX_OF(2 * list->capacity, list->count + count + 1);
        list->items = mem_resize(list->items, list->capacity, sizeof *list->items);
    }
    return list->items + list->count;
}

/* Empties the list, and lends its memory as so many zeroed bytes. */
void *key_list_lend(struct key_list *list, size_t size);
/* Ascending. Quickest on a few runs that ascend already. May trade memory with `spare`, which is empty. */
void key_list_sort(struct key_list *list, struct key_list *spare);

/* Compares two sets of hashes by their low bits, with no order and no search. */
struct hash_marks {
    uint64_t *read;
    uint64_t *written;
    size_t word_count;
};

/* For sets of about `count`. Lives in the union's `spare`. */
struct hash_marks hash_marks_new(struct sketch_union *work, size_t count);

static inline void hash_marks_set(const struct hash_marks *marks, uint64_t *side, uint64_t hash)
{
    side[(hash / 64) & (marks->word_count - 1)] |= UINT64_C(1) << (hash % 64);
}

static inline bool hash_marks_agree(const struct hash_marks *marks)
{
    return memcmp(marks->read, marks->written, marks->word_count * sizeof *marks->read) == 0;
}
