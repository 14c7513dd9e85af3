/* slice.h: a view of bytes that something else owns, and the order of Druid's strings. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* `data` is NULL for a null value, and only for that: the empty string has a pointer. No NUL ends the bytes. */
struct slice {
    const uint8_t *data;
    size_t size;
};

/* Null for NULL. */
static inline struct slice slice_of_text(const char *text)
{
    return (struct slice){(const uint8_t *)text, text == NULL ? 0 : strlen(text)};
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    if (a.data == NULL || b.data == NULL)
        return a.data == b.data;
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

enum {
    SLICE_FIRST_RANKED_BYTE = 0xEE /* those below are their own rank */
};

/* Where a byte of UTF-8 sorts in Java's order, which is that of UTF-16: U+E000 to U+FFFF follow all other planes. */
static inline uint8_t slice_byte_rank(uint8_t byte)
{
    if (byte < SLICE_FIRST_RANKED_BYTE)
        return byte;
    return (uint8_t)(byte <= 0xEF ? byte + 0x10 : byte - 2);
}

/* The bits in which the eight bytes at `at` differ, with the first byte lowest. */
static inline uint64_t slice_word_difference(struct slice a, struct slice b, size_t at)
{
    uint64_t left, right;
    memcpy(&left, a.data + at, sizeof left);
    memcpy(&right, b.data + at, sizeof right);
    return le64toh(left ^ right);
}

/* The length of the prefix that both share. */
static inline size_t slice_common_prefix(struct slice a, struct slice b)
{
    size_t limit = a.size < b.size ? a.size : b.size;
    size_t at = 0;
    if (limit < 8) {
        while (at < limit && a.data[at] == b.data[at])
            at++;
        return at;
    }
    /* The last word overlaps the one before it, which spares a loop over bytes whose end can't be predicted. */
    uint64_t difference;
    while ((difference = slice_word_difference(a, b, at)) == 0 && at + 8 < limit)
        at = at + 16 < limit ? at + 8 : limit - 8;
    return difference == 0 ? limit : at + (size_t)__builtin_ctzll(difference) / 8;
}

/* Negative, zero or positive, in the order of Druid's dictionaries: null first, then as Java compares strings. */
static inline int slice_compare(struct slice a, struct slice b)
{
    if (a.data == NULL || b.data == NULL)
        return (a.data != NULL) - (b.data != NULL);
    size_t at = slice_common_prefix(a, b);
    if (at == a.size || at == b.size)
        return (a.size > b.size) - (a.size < b.size);
    return slice_byte_rank(a.data[at]) - slice_byte_rank(b.data[at]);
}

/* The same for qsort() and bsearch(). */
static inline int slice_compare_items(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}
