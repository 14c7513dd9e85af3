/* CRoaring reads and writes Roaring's portable format. But most bitmaps of a large dictionary mark a row or two, and
 * the library allocates several times for each. So the simplest form, arrays alone, is read and written in place:
 *     cookie, n, n x (high 16 bits, count - 1), n x offset, and then the low 16 bits of every row.
 * The format has a second header, which libraries write only for bitmaps with runs, but read for any:
 *     half a cookie, n - 1 in 16 bits, a bit for each container that is a run, and then as above.
 * With fewer than four containers it has no offsets, which shrinks a bitmap of one row from 18 bytes to 11. */
#include "segment/file/bytes.h"
#include "segment/file/encoding/bitmap.h"

#include <roaring/roaring.h>

enum {
    COOKIE_WITHOUT_RUNS = 12346,
    COOKIE_WITH_RUNS = 12347,
    HEADER_BYTES = 8,
    SHORT_HEADER_BYTES = 5,
    SHORT_MAX_KEYS = 3,
    KEY_BYTES = 4,
    OFFSET_BYTES = 4,
    ARRAY_MAX_ROWS = 4096,
    MAX_KEYS = 65536,
};

/* Where the parts of a bitmap of arrays start. It has offsets if there is room for them between these two. */
struct array_layout {
    size_t count;
    size_t keys_at;
    size_t rows_at;
};

static struct array_layout lay_out_arrays(size_t count, bool is_short)
{
    if (is_short)
        return (struct array_layout){count, SHORT_HEADER_BYTES, SHORT_HEADER_BYTES + count * KEY_BYTES};
    return (struct array_layout){count, HEADER_BYTES, HEADER_BYTES + count * (KEY_BYTES + OFFSET_BYTES)};
}

static size_t container_rows(const uint8_t *keys, size_t container)
{
    return load_le(keys + container * KEY_BYTES + 2, 2) + 1;
}

/* Whether the bitmap is exactly those arrays, each where its offset says. */
static bool holds_only_arrays(struct slice bitmap, struct array_layout layout)
{
    size_t at = layout.rows_at;
    if (at > bitmap.size)
        return false;
    const uint8_t *keys = bitmap.data + layout.keys_at, *offsets = keys + layout.count * KEY_BYTES;
    bool has_offsets = offsets < bitmap.data + layout.rows_at;
    for (size_t i = 0; i < layout.count; i++) {
        if (container_rows(keys, i) > ARRAY_MAX_ROWS ||
            (has_offsets && load_le(offsets + i * OFFSET_BYTES, OFFSET_BYTES) != at))
            return false;
        at += 2 * container_rows(keys, i);
    }
    return at == bitmap.size;
}

static void read_arrays(struct slice bitmap, struct array_layout layout, struct row_window *window)
{
    const uint8_t *keys = bitmap.data + layout.keys_at, *low = bitmap.data + layout.rows_at;
    for (size_t i = 0; i < layout.count; i++) {
        uint64_t high = load_le(keys + i * KEY_BYTES, 2) << 16;
        for (const uint8_t *end = low + 2 * container_rows(keys, i); low < end; low += 2) {
            if (!row_window_add(window, high | load_le(low, 2)))
                return;
        }
    }
}

static bool add_row(uint32_t row, void *window)
{
    return row_window_add(window, row);
}

/* The library checks sizes but not contents, and only iterating is safe on a bitmap whose contents are wrong. The size
 * is asked for first because that call, unlike the next, refuses without printing. */
static void read_with_library(struct slice bitmap, struct row_window *window)
{
    const char *bytes = (const char *)bitmap.data;
    roaring_bitmap_t *set = NULL;
    if (roaring_bitmap_portable_deserialize_size(bytes, bitmap.size) == bitmap.size)
        set = roaring_bitmap_portable_deserialize_safe(bytes, bitmap.size);
    if (set == NULL) {
        window->is_damaged = true;
        return;
    }
    roaring_iterate(set, add_row, window);
    roaring_bitmap_free(set);
}

void bitmap_read_roaring(struct slice bitmap, struct row_window *window)
{
    uint64_t header = bitmap.size >= HEADER_BYTES ? load_le(bitmap.data, HEADER_BYTES) : 0;
    bool is_long = (uint32_t)header == COOKIE_WITHOUT_RUNS;
    size_t count = is_long ? header >> 32 : (header >> 16 & UINT16_MAX) + 1;
    bool is_short = (uint16_t)header == COOKIE_WITH_RUNS && count <= SHORT_MAX_KEYS && (uint8_t)(header >> 32) == 0;
    if (count > MAX_KEYS)
        window->is_damaged = true;
    else if ((is_long || is_short) && holds_only_arrays(bitmap, lay_out_arrays(count, is_short)))
        read_arrays(bitmap, lay_out_arrays(count, is_short), window);
    else
        read_with_library(bitmap, window);
}

/* The number of arrays that hold the rows, or 0 if bitsets or runs would be smaller. */
static size_t count_arrays(const uint32_t *rows, size_t count)
{
    size_t arrays = 1;
    size_t runs = 1;
    for (size_t i = 1, array_start = 0; i < count; i++) {
        if (rows[i] >> 16 != rows[i - 1] >> 16) {
            arrays++;
            array_start = i;
        }
        if (i - array_start >= ARRAY_MAX_ROWS)
            return 0;
        runs += rows[i] != rows[i - 1] + 1;
    }
    return 2 * runs >= count ? arrays : 0;
}

static void write_arrays(const uint32_t *rows, size_t count, size_t arrays, struct buffer *out)
{
    bool is_short = arrays <= SHORT_MAX_KEYS;
    struct array_layout layout = lay_out_arrays(arrays, is_short);
    size_t rows_at = layout.rows_at;
    uint8_t *bitmap = put_space(out, rows_at + 2 * count);
    uint8_t *keys = bitmap + layout.keys_at;
    uint8_t *offsets = keys + arrays * KEY_BYTES;
    if (is_short)
        store_le(bitmap, COOKIE_WITH_RUNS | (arrays - 1) << 16, SHORT_HEADER_BYTES);
    else
        store_le(bitmap, COOKIE_WITHOUT_RUNS | (uint64_t)arrays << 32, HEADER_BYTES);
    for (size_t array = 0, i = 0; array < arrays; array++) {
        size_t start = i;
        uint32_t high = rows[start] >> 16;
        for (; i < count && rows[i] >> 16 == high; i++)
            store_le(bitmap + rows_at + 2 * i, rows[i], 2);
        store_le(keys + array * KEY_BYTES, high | (i - start - 1) << 16, KEY_BYTES);
        if (!is_short)
            store_le(offsets + array * OFFSET_BYTES, rows_at + 2 * start, OFFSET_BYTES);
    }
}

static void write_with_library(const uint32_t *rows, size_t count, struct buffer *out)
{
    roaring_bitmap_t *set = roaring_bitmap_of_ptr(count, rows);
    roaring_bitmap_run_optimize(set);
    roaring_bitmap_portable_serialize(set, (char *)put_space(out, roaring_bitmap_portable_size_in_bytes(set)));
    roaring_bitmap_free(set);
}

void bitmap_write_roaring(const uint32_t *rows, size_t count, struct buffer *out)
{
    size_t arrays = count_arrays(rows, count);
    if (arrays > 0)
        write_arrays(rows, count, arrays, out);
    else
        write_with_library(rows, count, out);
}
