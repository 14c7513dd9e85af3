/* Roaring bitmaps and the value index, with CRoaring and the plain code as oracles. */
#include "common/cpu.h"
#include "common/random.h"
#include "segment/file/encoding/row_bits.h"
#include "segment/file/encoding/value_index.h"
#include "t/support/test.h"

/* The library's header has a function of the same name as tamp's. */
#define container_add roaring_container_add
#include <roaring/roaring.h>

enum {
    MAX_ROWS = 400000
};

/* Stretches of ids 0 to 3, in which id 1 is absent, rare, common, in runs or everywhere. */
static uint32_t *make_ids(struct random *random, size_t row_count)
{
    static const uint64_t shares[] = {0, 1, 62, 63, 500, 990, 1000}, stays[] = {0, 0, 900, 999};
    uint32_t *ids = mem_alloc(row_count, sizeof *ids);
    for (size_t row = 0; row < row_count;) {
        uint64_t share = shares[random_below(random, COUNT_OF(shares))],
                 stay = stays[random_below(random, COUNT_OF(stays))];
        size_t end = (row / 65536 + 1) * 65536 + (random_below(random, 2) == 0 ? 0 : random_below(random, 9999));
        for (; row < MIN_OF(end, row_count); row++) {
            ids[row] = random_below(random, 1000) < share ? 1 : (uint32_t)(2 + random_below(random, 3)) % 4;
            if (row > 0 && random_below(random, 1000) < stay)
                ids[row] = ids[row - 1];
        }
    }
    return ids;
}

static bool reads_as(struct slice bitmap, const uint32_t *rows, size_t count, size_t row_count)
{
    struct error err;
    return bitmap_check(BITMAP_ROARING, bitmap, rows, count, row_count, &err);
}

static void assert_window_is_read(struct slice bitmap, const uint32_t *ids, struct row_window window)
{
    struct error err;
    window.rows = mem_alloc(window.end - window.first, sizeof *window.rows);
    ck_assert_ok(bitmap_read(BITMAP_ROARING, bitmap, &window, &err));
    size_t count = 0;
    bool are_same = true;
    for (uint32_t row = window.first; row < window.end; row++)
        are_same &= ids[row] != 1 || window.rows[count++] == row;
    ck_assert(are_same && count == window.count);
    mem_free(window.rows);
}

TEST_EACH(roaring_bitmaps_pass_both_ways_between_tamp_and_the_library, 24)
{
    struct random random = {(uint64_t)_i};
    uint32_t row_count = _i % 4 == 0 ? 65536 * (uint32_t)(1 + _i / 4) : 1 + (uint32_t)random_below(&random, MAX_ROWS);
    uint32_t *ids = make_ids(&random, row_count);
    ids[random_below(&random, row_count)] = 1;
    size_t word_count = row_bits_word_count(row_count), count;
    uint64_t *words = mem_alloc(word_count, sizeof *words), *plain = mem_alloc(word_count, sizeof *plain);
    row_bits_find(ids, row_count, 1, words);
    cpu_allow(CPU_PLAIN);
    row_bits_find(ids, row_count, 1, plain);
    cpu_allow(CPU_AVX512);
    ck_assert(memcmp(words, plain, word_count * sizeof *words) == 0);
    uint32_t *rows = row_bits_list(words, word_count, &count);

    struct buffer of_rows = {0}, of_bits = {0};
    bitmap_write(BITMAP_ROARING, rows, count, &of_rows);
    bitmap_write_bits(BITMAP_ROARING, words, word_count, &of_bits);
    ck_assert(slice_equal(slice_of_buffer(&of_rows), slice_of_buffer(&of_bits)));
    roaring_bitmap_t *read = roaring_bitmap_portable_deserialize_safe(of_rows.data, of_rows.size);
    roaring_bitmap_t *expected = roaring_bitmap_of_ptr(count, rows);
    ck_assert(read != NULL && roaring_bitmap_equals(read, expected));
    ck_assert(reads_as(slice_of_buffer(&of_rows), rows, count, row_count));
    uint32_t first = (uint32_t)random_below(&random, row_count);
    assert_window_is_read(slice_of_buffer(&of_rows), ids,
                          (struct row_window){first, first + (row_count - first) / 2, .row_count = row_count});

    for (int has_runs = 0; has_runs < 2; has_runs++, roaring_bitmap_run_optimize(expected)) {
        size_t size = roaring_bitmap_portable_size_in_bytes(expected);
        char *bytes = mem_alloc(size, 1);
        roaring_bitmap_portable_serialize(expected, bytes);
        ck_assert(reads_as((struct slice){(uint8_t *)bytes, size}, rows, count, row_count));
        ck_assert_uint_eq(bitmap_count_roaring_within((struct slice){(uint8_t *)bytes, size}, words, word_count),
                          count);
        ck_assert_uint_le(of_rows.size, size);
        mem_free(bytes);
    }
    for (int trial = 0; trial < 20; trial++) {
        uint32_t row = rows[trial == 0 ? count - 1 : random_below(&random, count)];
        words[row / 64] ^= UINT64_C(1) << row % 64;
        ck_assert_uint_eq(bitmap_count_roaring_within(slice_of_buffer(&of_rows), words, word_count), 0);
        words[row / 64] = plain[row / 64];
    }
    roaring_bitmap_free(read);
    roaring_bitmap_free(expected);
    buffer_free(&of_rows);
    buffer_free(&of_bits);
    mem_free(rows);
    mem_free(words);
    mem_free(plain);
    mem_free(ids);
}

TEST_EACH(sparse_bitmaps_take_the_shorter_header_and_the_library_reads_them, 5)
{
    static const uint32_t rows[] = {7, 70000, 140000, 210000, 280000};
    static const size_t sizes[] = {11, 17, 23, 45, 55};
    size_t count = (size_t)_i + 1;
    struct buffer bytes = {0};
    bitmap_write(BITMAP_ROARING, rows, count, &bytes);
    ck_assert_uint_eq(bytes.size, sizes[_i]);
    roaring_bitmap_t *read = roaring_bitmap_portable_deserialize_safe(bytes.data, bytes.size);
    roaring_bitmap_t *expected = roaring_bitmap_of_ptr(count, rows);
    ck_assert(read != NULL && roaring_bitmap_equals(read, expected));
    roaring_bitmap_free(read);
    roaring_bitmap_free(expected);
    buffer_free(&bytes);
}

/* Druid answers from a container's count and offset without a look at its rows. */
TEST(no_changed_bit_of_a_header_and_no_cut_goes_unnoticed)
{
    enum {
        HEADER_BYTES = 4 + 1 + 4 * 8,
        ROW_COUNT = 5 * 65536
    };
    uint32_t *rows = mem_alloc(ROW_COUNT, sizeof *rows), count = 0;
    uint64_t words[ROW_COUNT / 64] = {0};
    for (uint32_t row = 0; row < 4 * 65536; row++) {
        const bool is_marked[] = {row % 9000 == 5, row % 3 == 0, row % 20000 < 9, row % 30000 == 1};
        if (is_marked[row / 65536])
            rows[count++] = row;
        words[row / 64] |= (uint64_t)is_marked[row / 65536] << row % 64;
    }
    struct buffer bytes = {0};
    bitmap_write(BITMAP_ROARING, rows, count, &bytes);
    for (size_t bit = 0; bit < (size_t)8 * HEADER_BYTES; bit++) {
        uint8_t *changed = mem_copy(bytes.data, bytes.size, 1);
        changed[bit / 8] ^= (uint8_t)(1 << bit % 8);
        bool is_unused_flag = bit >= 36 && bit < 40;
        ck_assert_msg(reads_as((struct slice){changed, bytes.size}, rows, count, ROW_COUNT) == is_unused_flag,
                      "bit %zu", bit);
        ck_assert_uint_eq(bitmap_count_roaring_within((struct slice){changed, bytes.size}, words, COUNT_OF(words)),
                          is_unused_flag ? count : 0);
        mem_free(changed);
    }
    for (size_t size = 1; size < bytes.size; size += size < 64 || size + 128 > bytes.size ? 1 : 61) {
        uint8_t *cut = mem_copy(bytes.data, size, 1);
        ck_assert_msg(!reads_as((struct slice){cut, size}, rows, count, ROW_COUNT), "size %zu", size);
        ck_assert_uint_eq(bitmap_count_roaring_within((struct slice){cut, size}, words, COUNT_OF(words)), 0);
        mem_free(cut);
    }
    buffer_free(&bytes);
    mem_free(rows);
}

TEST_EACH(an_index_with_common_and_rare_values_marks_each_row_and_a_changed_row_is_found, 8)
{
    struct random random = {(uint64_t)_i};
    enum bitmap_type type = _i % 2 == 0 ? BITMAP_ROARING : BITMAP_CONCISE;
    struct column_values values = {.row_count = 5000 + random_below(&random, MAX_ROWS / 2)};
    values.ids = make_ids(&random, values.row_count);
    for (uint32_t id = 4; id < 1000; id++)
        values.ids[random_below(&random, values.row_count)] = id;
    struct buffer bytes = {0};
    value_index_write(&values, 1000, type, &bytes);
    struct error err;
    struct cursor in = cursor_over(slice_of_buffer(&bytes));
    struct indexed bitmaps;
    ck_assert_ok(indexed_parse(&in, NULL, &bitmaps, &err) && value_index_check(&bitmaps, type, &values, &err));
    values.ids[random_below(&random, values.row_count)] ^= 1;
    ck_assert(!value_index_check(&bitmaps, type, &values, &err));
    column_values_free(&values);
    buffer_free(&bytes);
}

/* Bitmaps of one row, and of short arrays, are written and read by code of their own. */
TEST_EACH(short_bitmaps_are_as_from_bits_and_no_changed_bit_gives_the_same_rows, 40)
{
    enum {
        ROW_COUNT = 40 * 65536,
        WORD_COUNT = ROW_COUNT / 64
    };
    struct random random = {(uint64_t)_i};
    uint64_t *words = mem_alloc(WORD_COUNT, sizeof *words);
    for (uint64_t left = _i < 8 ? 1 + (uint64_t)_i / 3 : 1 + random_below(&random, 300), row = 0; left > 0; left--) {
        row = _i % 2 == 0 && left % 50 < 3 ? (row + 1) % ROW_COUNT : random_below(&random, ROW_COUNT >> _i % 7);
        words[row / 64] |= UINT64_C(1) << row % 64;
    }
    size_t count;
    uint32_t *rows = row_bits_list(words, WORD_COUNT, &count);
    struct buffer of_rows = {0}, of_bits = {0};
    bitmap_write(BITMAP_ROARING, rows, count, &of_rows);
    bitmap_write_bits(BITMAP_ROARING, words, WORD_COUNT, &of_bits);
    struct slice bitmap = slice_of_buffer(&of_rows);
    ck_assert(slice_equal(bitmap, slice_of_buffer(&of_bits)));
    ck_assert(reads_as(bitmap, rows, count, rows[count - 1] + 1) && !reads_as(bitmap, rows, count, rows[count - 1]));

    size_t key_count = (size_t)bitmap.data[2] + 1, first_unused_flag = 32 + key_count;
    uint8_t *changed = mem_copy(bitmap.data, bitmap.size, 1);
    uint32_t *read = mem_alloc(ROW_COUNT, sizeof *read);
    for (size_t bit = 0; bit < 8 * bitmap.size; bit++) {
        struct error err;
        struct row_window window = {.end = ROW_COUNT, .row_count = ROW_COUNT, .rows = read};
        changed[bit / 8] ^= (uint8_t)(1 << bit % 8);
        bool is_same = bitmap_read(BITMAP_ROARING, (struct slice){changed, bitmap.size}, &window, &err) &&
                       window.count == count && memcmp(read, rows, count * sizeof *rows) == 0;
        if (is_same != (bit >= first_unused_flag && bit < (first_unused_flag + 7) / 8 * 8))
            ck_abort_msg("bit %zu", bit);
        changed[bit / 8] = bitmap.data[bit / 8];
    }
    buffer_free(&of_rows);
    buffer_free(&of_bits);
    mem_free(read);
    mem_free(changed);
    mem_free(rows);
    mem_free(words);
}
