/* Concise: big-endian words over groups of 31 rows. A literal word holds one group. A fill word stands for several
 * groups that are all zeros or all ones, except that one bit of the first may be flipped. */
#include "segment/file/bytes.h"
#include "segment/file/encoding/bitmap.h"

#define LITERAL_FLAG UINT32_C(0x80000000)
#define ONES_FLAG UINT32_C(0x40000000)
#define ALL_ONES UINT32_C(0x7FFFFFFF)

enum {
    WORD_BYTES = 4,
    GROUP_ROWS = 31,
    FLIP_SHIFT = 25,
    FILL_MAX_GROUPS = 1 << FLIP_SHIFT,
};

static bool read_group(uint32_t bits, uint64_t group, struct row_window *window)
{
    for (; bits != 0; bits &= bits - 1) {
        if (!row_window_add(window, group * GROUP_ROWS + (unsigned)__builtin_ctz(bits)))
            return false;
    }
    return true;
}

static bool read_fill(uint32_t word, uint64_t *group, struct row_window *window)
{
    uint32_t fill = word & ONES_FLAG ? ALL_ONES : 0;
    uint32_t flip = word >> FLIP_SHIFT & 31;
    uint64_t first = *group;
    *group += word % FILL_MAX_GROUPS + 1;
    if (!read_group(fill ^ (UINT32_C(1) << flip >> 1), first, window))
        return false;
    for (uint64_t next = MAX_OF(first + 1, window->first / GROUP_ROWS); fill != 0 && next < *group; next++) {
        if (!read_group(fill, next, window))
            return false;
    }
    return true;
}

void bitmap_read_concise(struct slice bitmap, struct row_window *window)
{
    window->is_damaged = bitmap.size % WORD_BYTES != 0;
    bool more = !window->is_damaged;
    uint64_t group = 0;
    for (size_t at = 0; more && at < bitmap.size; at += WORD_BYTES) {
        uint32_t word = (uint32_t)load_be(bitmap.data + at, WORD_BYTES);
        more = word & LITERAL_FLAG ? read_group(word & ALL_ONES, group++, window) : read_fill(word, &group, window);
    }
}

/* Holds back the last word, since the next groups may extend it. */
struct word_writer {
    struct buffer *out;
    uint32_t first_bits; /* the word's first group */
    uint32_t fill;       /* every further one */
    uint32_t groups;     /* 0 before the first word */
};

static void flush_word(struct word_writer *writer)
{
    uint32_t flipped = writer->first_bits ^ writer->fill;
    if (writer->groups == 1) {
        put_be(writer->out, LITERAL_FLAG | writer->first_bits, WORD_BYTES);
    } else if (writer->groups > 1) {
        uint32_t flip = flipped == 0 ? 0 : (uint32_t)__builtin_ctz(flipped) + 1;
        put_be(writer->out, (writer->fill & ONES_FLAG) | flip << FLIP_SHIFT | (writer->groups - 1), WORD_BYTES);
    }
}

static bool can_extend(const struct word_writer *writer, uint32_t bits)
{
    if (writer->groups == 1)
        return (bits == 0 || bits == ALL_ONES) && __builtin_popcount(writer->first_bits ^ bits) <= 1;
    return writer->groups > 1 && writer->groups < FILL_MAX_GROUPS && bits == writer->fill;
}

static void add_groups(struct word_writer *writer, uint32_t bits, uint32_t count)
{
    while (count > 0) {
        if (can_extend(writer, bits)) {
            uint32_t step = MIN_OF(count, FILL_MAX_GROUPS - writer->groups);
            writer->fill = bits;
            writer->groups += step;
            count -= step;
        } else {
            flush_word(writer);
            writer->first_bits = bits;
            writer->groups = 1;
            count--;
        }
    }
}

void bitmap_write_concise(const uint32_t *rows, size_t count, struct buffer *out)
{
    struct word_writer writer = {.out = out};
    uint32_t next_group = 0;
    for (size_t i = 0; i < count;) {
        uint32_t group = rows[i] / GROUP_ROWS;
        uint32_t bits = 0;
        for (; i < count && rows[i] / GROUP_ROWS == group; i++)
            bits |= UINT32_C(1) << rows[i] % GROUP_ROWS;
        add_groups(&writer, 0, group - next_group);
        add_groups(&writer, bits, 1);
        next_group = group + 1;
    }
    flush_word(&writer);
}
