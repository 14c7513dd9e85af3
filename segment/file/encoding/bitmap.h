/* bitmap.h: a set of rows, stored as Roaring or as Concise. An empty set is no bytes at all. */
#pragma once

#include "common/buffer.h"
#include "segment/file/index_spec.h"
#include "segment/file/slice.h"

/* Collects those rows of a bitmap that lie in [first, end). */
struct row_window {
    uint32_t first;
    uint32_t end;
    uint32_t row_count; /* of the segment: a bitmap that marks a later row is damaged */
    uint32_t *rows;     /* has room for end - first */
    size_t count;

    uint64_t least_next; /* the rest is the decoder's */
    bool is_damaged;
};

/* Fills `rows` and `count`, ascending. */
bool bitmap_read(enum bitmap_type type, struct slice bitmap, struct row_window *window, struct error *err);
/* ERROR_CORRUPT unless it marks exactly these `count` rows, of a segment's `row_count`. */
bool bitmap_check(enum bitmap_type type, struct slice bitmap, const uint32_t *rows, size_t count, size_t row_count,
                  struct error *err);
/* Appends the bitmap of `rows`, which are strictly ascending. */
void bitmap_write(enum bitmap_type type, const uint32_t *rows, size_t count, struct buffer *out);
/* The same from the words of row_bits.h. */
void bitmap_write_bits(enum bitmap_type type, const uint64_t *words, size_t word_count, struct buffer *out);

/* Druid's JSON for the type, and back. NULL means Concise, which was once the only one. */
struct json *bitmap_type_to_json(enum bitmap_type type);
bool bitmap_type_from_json(const struct json *json, enum bitmap_type *type, struct error *err);

/* For the decoders: takes the bitmap's next row. False means stop, for the window is passed or the bitmap damaged. */
static inline bool row_window_add(struct row_window *window, uint64_t row)
{
    if (row < window->least_next || row >= window->end) {
        window->is_damaged = row < window->least_next || row >= window->row_count;
        return false;
    }
    window->least_next = row + 1;
    if (row >= window->first)
        window->rows[window->count++] = (uint32_t)row;
    return true;
}

/* In bitmap_roaring.c and bitmap_concise.c. No bitmap or list of rows is empty, and a reader reports through
 * `is_damaged`. */
void bitmap_read_roaring(struct slice bitmap, struct row_window *window);
/* How many rows it marks, if it is sound and those are all among the words of row_bits.h. Otherwise 0. */
size_t bitmap_count_roaring_within(struct slice bitmap, const uint64_t *words, size_t word_count);
void bitmap_write_roaring(const uint32_t *rows, size_t count, struct buffer *out);
void bitmap_write_roaring_bits(const uint64_t *words, size_t word_count, struct buffer *out);
void bitmap_read_concise(struct slice bitmap, struct row_window *window);
void bitmap_write_concise(const uint32_t *rows, size_t count, struct buffer *out);
