/* Roaring's portable format. Rows that share their high 16 bits, the key, form a container, which holds the low 16 bits
 * as an array, as a bitset or as runs, whichever is smallest:
 *     cookie, n, n x (key, count - 1), n x offset, and then the n containers.
 * A second header, which libraries write only for bitmaps with runs but read for any, is the one that is written here:
 *     half a cookie, n - 1 in 16 bits, a bit for each container that holds runs, and then as above.
 * With fewer than four containers it has no offsets, which shrinks a bitmap of one row from 18 bytes to 11.
 *
 * CRoaring would allocate several times for each of a large dictionary's bitmaps, so it is only the tests' oracle. */
#include "segment/file/bytes.h"
#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/row_bits.h"

enum {
    COOKIE_WITHOUT_RUNS = 12346,
    COOKIE_WITH_RUNS = 12347,
    COOKIE_BYTES = 4,
    LEAST_KEYS_WITH_OFFSETS = 4,
    KEY_BYTES = 4,
    OFFSET_BYTES = 4,
    ARRAY_MAX_ROWS = 4096,
    SHORT_BITMAP_ROWS = 255,
    ONE_ROW_BYTES = 11, /* as a unique value has: half a cookie, 0, no flag, its key, 0, and its low bits */
    MAX_KEYS = 65536,
    CONTAINER_ROWS = 65536,
    CONTAINER_WORDS = CONTAINER_ROWS / 64,
    BITSET_BYTES = CONTAINER_ROWS / 8,
    RUN_BYTES = 4,
    LEAST_FOLLOWERS_IN_RUNS = 3, /* rows that follow the one before; with fewer, an array is no larger */
};

enum container_kind {
    CONTAINER_ARRAY,
    CONTAINER_BITSET,
    CONTAINER_RUNS,
};

/* Where the parts of a header start. It has no offsets if those start where it ends. */
struct roaring_header {
    size_t count;
    bool has_run_flags;
    size_t keys_at;
    size_t offsets_at;
    size_t size;
};

static inline struct roaring_header lay_out_header(size_t count, bool has_run_flags)
{
    size_t keys_at = COOKIE_BYTES + (has_run_flags ? (count + 7) / 8 : 4), offsets_at = keys_at + count * KEY_BYTES;
    bool has_offsets = !has_run_flags || count >= LEAST_KEYS_WITH_OFFSETS;
    return (struct roaring_header){count, has_run_flags, keys_at, offsets_at,
                                   offsets_at + (has_offsets ? count * OFFSET_BYTES : 0)};
}

static size_t container_bytes(enum container_kind kind, size_t row_count, size_t run_count)
{
    if (kind == CONTAINER_RUNS)
        return 2 + run_count * RUN_BYTES;
    return kind == CONTAINER_ARRAY ? 2 * row_count : BITSET_BYTES;
}

/* Reading */

struct stored_container {
    enum container_kind kind;
    uint64_t first_row;
    size_t row_count;
    struct slice bytes;
};

static inline bool read_header(struct slice bitmap, struct roaring_header *header)
{
    uint64_t start = bitmap.size >= 8 ? load_le(bitmap.data, 8) : 0;
    bool has_run_flags = (uint16_t)start == COOKIE_WITH_RUNS;
    size_t count = has_run_flags ? (start >> 16 & UINT16_MAX) + 1 : start >> 32;
    *header = lay_out_header(count, has_run_flags);
    return (has_run_flags || (uint32_t)start == COOKIE_WITHOUT_RUNS) && count <= MAX_KEYS &&
           header->size <= bitmap.size;
}

/* The container that starts at `at`, which is within the bitmap. False if it does not fit, or its offset differs. */
static inline bool find_container(struct slice bitmap, const struct roaring_header *header, size_t number, size_t at,
                                  struct stored_container *container)
{
    uint64_t key = load_le(bitmap.data + header->keys_at + number * KEY_BYTES, KEY_BYTES);
    size_t row_count = (key >> 16) + 1, run_count = 0;
    enum container_kind kind = row_count <= ARRAY_MAX_ROWS ? CONTAINER_ARRAY : CONTAINER_BITSET;
    if (header->has_run_flags && (bitmap.data[COOKIE_BYTES + number / 8] >> number % 8 & 1) != 0) {
        kind = CONTAINER_RUNS;
        run_count = bitmap.size - at >= 2 ? load_le(bitmap.data + at, 2) : 0;
    }
    size_t size = container_bytes(kind, row_count, run_count);
    *container = (struct stored_container){kind, (key & UINT16_MAX) << 16, row_count, {bitmap.data + at, size}};
    return size <= bitmap.size - at &&
           (header->offsets_at == header->size ||
            load_le(bitmap.data + header->offsets_at + number * OFFSET_BYTES, OFFSET_BYTES) == at);
}

/* These three return false to stop, as row_window_add() does. Queries trust a container's count, so it is checked. */
static inline bool read_array(struct stored_container container, struct row_window *window)
{
    for (size_t at = 0; at < container.bytes.size; at += 2)
        if (!row_window_add(window, container.first_row + load_le(container.bytes.data + at, 2)))
            return false;
    return true;
}

static inline bool read_bitset(struct stored_container container, struct row_window *window)
{
    size_t count = 0;
    for (size_t at = 0; at < BITSET_BYTES; at += 8)
        for (uint64_t word = load_le(container.bytes.data + at, 8); word != 0; word &= word - 1, count++)
            if (!row_window_add(window, container.first_row + 8 * at + (unsigned)__builtin_ctzll(word)))
                return false;
    window->is_damaged = count != container.row_count;
    return !window->is_damaged;
}

static inline bool read_runs(struct stored_container container, struct row_window *window)
{
    size_t count = 0;
    for (const uint8_t *run = container.bytes.data + 2; run < container.bytes.data + container.bytes.size;
         run += RUN_BYTES) {
        uint64_t low = load_le(run, 2), end = low + load_le(run + 2, 2) + 1;
        if (end > CONTAINER_ROWS) {
            window->is_damaged = true;
            return false;
        }
        count += end - low;
        for (; low < end; low++)
            if (!row_window_add(window, container.first_row + low))
                return false;
    }
    window->is_damaged = count != container.row_count;
    return !window->is_damaged;
}

static inline bool read_container(struct stored_container container, struct row_window *window)
{
    if (container.first_row + CONTAINER_ROWS <= window->first)
        return true;
    if (container.kind == CONTAINER_ARRAY)
        return read_array(container, window);
    return container.kind == CONTAINER_BITSET ? read_bitset(container, window) : read_runs(container, window);
}

/* The usual bitmap: short arrays, all of whose rows the window wants. It is read with no branch on where a container
 * ends, which could not be predicted. False for any other, and for a damaged one. */
static inline bool read_short_arrays(struct slice bitmap, const struct roaring_header *header,
                                     struct row_window *window)
{
    size_t count = (bitmap.size - header->size) / 2;
    if (count == 0 || count > MIN_OF(SHORT_BITMAP_ROWS, window->end - window->first))
        return false;
    uint16_t keys[SHORT_BITMAP_ROWS + 1]; /* by row: that of the container which starts there */
    uint64_t starts[SHORT_BITMAP_ROWS / 64 + 1] = {0}, faults = 0;
    size_t at = 0;
    for (size_t number = 0, least_key = 0; number < header->count; number++) {
        size_t key = load_le(bitmap.data + header->keys_at + number * KEY_BYTES, KEY_BYTES), place = MIN_OF(at, count);
        faults |= (key & UINT16_MAX) < least_key;
        if (header->has_run_flags)
            faults |= (uint64_t)bitmap.data[COOKIE_BYTES + number / 8] >> number % 8 & 1;
        if (header->offsets_at < header->size)
            faults |= load_le(bitmap.data + header->offsets_at + number * OFFSET_BYTES, OFFSET_BYTES) ^
                      (header->size + 2 * at);
        keys[place] = (uint16_t)key;
        starts[place / 64] |= UINT64_C(1) << place % 64;
        least_key = (key & UINT16_MAX) + 1;
        at += (key >> 16) + 1;
    }
    if (faults != 0 || header->size + 2 * at != bitmap.size)
        return false;
    uint64_t least_row = window->first;
    for (size_t i = 0, first = 0; i < count; i++) {
        first += (i - first) & -(starts[i / 64] >> i % 64 & 1);
        uint64_t row = (uint64_t)keys[first] << 16 | load_le(bitmap.data + header->size + 2 * i, 2);
        faults |= row < least_row;
        window->rows[i] = (uint32_t)row;
        least_row = row + 1;
    }
    window->count = faults == 0 && least_row <= window->end ? count : 0;
    return window->count > 0;
}

__attribute__((noinline)) static void read_containers(struct slice bitmap, struct row_window *window)
{
    struct roaring_header header;
    bool is_whole = read_header(bitmap, &header), reads_on = true;
    if (is_whole && read_short_arrays(bitmap, &header, window))
        return;
    struct row_window own = *window; /* which can stay in registers while rows are stored */
    size_t at = header.size;
    uint64_t least_row = 0;
    for (size_t number = 0; is_whole && number < header.count; number++) {
        struct stored_container container;
        is_whole = find_container(bitmap, &header, number, at, &container) && container.first_row >= least_row;
        reads_on = is_whole && reads_on && read_container(container, &own);
        at += container.bytes.size;
        least_row = container.first_row + CONTAINER_ROWS;
    }
    window->count = own.count;
    window->is_damaged = own.is_damaged || !is_whole || at != bitmap.size;
}

void bitmap_read_roaring(struct slice bitmap, struct row_window *window)
{
    const uint8_t *at = bitmap.data;
    if (bitmap.size == ONE_ROW_BYTES && load_le(at, 4) == COOKIE_WITH_RUNS && at[4] == 0 && load_le(at + 7, 2) == 0)
        row_window_add(window, load_le(at + 5, 2) << 16 | load_le(at + 9, 2));
    else
        read_containers(bitmap, window);
}

/* `words` start at the container's first row. */
static bool is_bitset_within(struct stored_container container, const uint64_t *words, size_t word_count)
{
    uint64_t own[CONTAINER_WORDS], others = 0;
    for (size_t w = 0; w < CONTAINER_WORDS; w++) {
        own[w] = load_le(container.bytes.data + 8 * w, 8);
        others |= own[w] & ~(w < word_count ? words[w] : 0);
    }
    return others == 0 && row_bits_count(own, CONTAINER_WORDS) == container.row_count;
}

/* A row of an array counts as a run of one. */
static bool are_runs_within(struct stored_container container, const uint64_t *words, size_t word_count)
{
    bool has_lengths = container.kind == CONTAINER_RUNS;
    size_t count = 0, end = 0, limit = MIN_OF(64 * word_count, CONTAINER_ROWS);
    for (size_t at = has_lengths ? 2 : 0; at < container.bytes.size; at += has_lengths ? RUN_BYTES : 2) {
        size_t first = load_le(container.bytes.data + at, 2);
        size_t length = (has_lengths ? load_le(container.bytes.data + at + 2, 2) : 0) + 1;
        if (first < end || first + length > limit || !row_bits_hold(words, first, first + length))
            return false;
        end = first + length;
        count += length;
    }
    return count == container.row_count;
}

size_t bitmap_count_roaring_within(struct slice bitmap, const uint64_t *words, size_t word_count)
{
    struct roaring_header header;
    if (!read_header(bitmap, &header))
        return 0;
    size_t at = header.size, count = 0;
    for (size_t number = 0, least_row = 0; number < header.count; number++) {
        struct stored_container container;
        if (!find_container(bitmap, &header, number, at, &container) || container.first_row < least_row ||
            container.first_row >= 64 * word_count)
            return 0;
        size_t first_word = container.first_row / 64;
        if (!(container.kind == CONTAINER_BITSET ? is_bitset_within : are_runs_within)(container, words + first_word,
                                                                                       word_count - first_word))
            return 0;
        at += container.bytes.size;
        least_row = container.first_row + CONTAINER_ROWS;
        count += container.row_count;
    }
    return at == bitmap.size ? count : 0;
}

/* Writing */

/* It writes past the end of the buffer, into room that is reserved once. */
struct roaring_writer {
    uint8_t *start;
    size_t size;
    struct roaring_header header;
    size_t next;
};

static inline struct roaring_writer begin_bitmap(struct buffer *out, size_t container_count, size_t row_count)
{
    struct roaring_header header = lay_out_header(container_count, true);
    size_t room = header.size + MIN_OF(container_bytes(CONTAINER_ARRAY, row_count, 0), container_count * BITSET_BYTES);
    struct roaring_writer writer = {(uint8_t *)buffer_reserve(out, room), header.size, header, 0};
    store_le(writer.start, COOKIE_WITH_RUNS | (container_count - 1) << 16, COOKIE_BYTES);
    return writer;
}

/* The space for a container's array, its bitset, or its runs after their count. */
struct container_space {
    enum container_kind kind;
    uint8_t *bytes;
};

static inline __attribute__((always_inline)) struct container_space
add_container(struct roaring_writer *writer, size_t key, size_t row_count, size_t run_count)
{
    enum container_kind kind = row_count <= ARRAY_MAX_ROWS ? CONTAINER_ARRAY : CONTAINER_BITSET;
    if (run_count * RUN_BYTES < container_bytes(kind, row_count, 0) - 2)
        kind = CONTAINER_RUNS;
    size_t number = writer->next++, offset = writer->size;
    uint8_t *header = writer->start, *bytes = header + offset;
    writer->size += container_bytes(kind, row_count, run_count);
    uint8_t *flags = &header[COOKIE_BYTES + number / 8];
    *flags = (uint8_t)((number % 8 == 0 ? 0 : *flags) | (kind == CONTAINER_RUNS) << number % 8);
    store_le(header + writer->header.keys_at + number * KEY_BYTES, key | (row_count - 1) << 16, KEY_BYTES);
    if (writer->header.offsets_at < writer->header.size)
        store_le(header + writer->header.offsets_at + number * OFFSET_BYTES, offset, OFFSET_BYTES);
    if (kind != CONTAINER_RUNS)
        return (struct container_space){kind, bytes};
    store_le(bytes, run_count, 2);
    return (struct container_space){kind, bytes + 2};
}

static uint8_t *store_run(uint8_t *at, size_t first, size_t end)
{
    store_le(at, (first & UINT16_MAX) | (end - first - 1) << 16, RUN_BYTES);
    return at + RUN_BYTES;
}

static void fill_from_rows(struct container_space space, const uint32_t *rows, size_t count)
{
    if (space.kind == CONTAINER_ARRAY) {
        for (size_t i = 0; i < count; i++)
            store_le(space.bytes + 2 * i, rows[i], 2);
    } else if (space.kind == CONTAINER_BITSET) {
        memset(space.bytes, 0, BITSET_BYTES);
        for (size_t i = 0; i < count; i++)
            space.bytes[rows[i] % CONTAINER_ROWS / 8] |= (uint8_t)(1U << rows[i] % 8);
    } else {
        for (size_t first = 0, end = 1; first < count; first = end++) {
            while (end < count && rows[end] == rows[end - 1] + 1)
                end++;
            space.bytes = store_run(space.bytes, rows[first], rows[first] + (end - first));
        }
    }
}

/* Most bitmaps have a few rows in each container, so no branch could tell where one ends. Here each row writes its
 * container's key and offset again. */
static void add_arrays(struct roaring_writer *writer, const uint32_t *rows, size_t count)
{
    struct roaring_header header = writer->header;
    uint8_t unused[LEAST_KEYS_WITH_OFFSETS * OFFSET_BYTES], *start = writer->start;
    uint8_t *offsets = header.offsets_at < header.size ? start + header.offsets_at : unused;
    store_le(start + COOKIE_BYTES, 0, 4); /* the flags of the usual few; what is too much is overwritten */
    if (header.keys_at > COOKIE_BYTES + 4)
        memset(start + COOKIE_BYTES, 0, header.keys_at - COOKIE_BYTES);
    for (size_t i = 0, number = 0, first = 0, before = rows[0]; i < count; before = rows[i++]) {
        size_t is_first = (rows[i] ^ before) >= CONTAINER_ROWS;
        number += is_first;
        first += (i - first) & -is_first;
        store_le(start + header.keys_at + number * KEY_BYTES, rows[i] / CONTAINER_ROWS | (i - first) << 16, KEY_BYTES);
        store_le(offsets + number * OFFSET_BYTES, header.size + 2 * first, OFFSET_BYTES);
        store_le(start + header.size + 2 * i, rows[i], 2);
    }
    writer->size += 2 * count;
}

static void add_containers(struct roaring_writer *writer, const uint32_t *rows, size_t count)
{
    for (size_t first = 0, end = 1; first < count; first = end++) {
        size_t run_count = 1;
        for (; end < count && (rows[end] ^ rows[first]) < CONTAINER_ROWS; end++)
            run_count += rows[end] != rows[end - 1] + 1;
        fill_from_rows(add_container(writer, rows[first] / CONTAINER_ROWS, end - first, run_count), rows + first,
                       end - first);
    }
}

__attribute__((noinline)) static void write_containers(const uint32_t *rows, size_t count, struct buffer *out)
{
    size_t container_count = 1, follower_count = 0;
    for (size_t i = 1; i < count; i++) {
        container_count += (rows[i] ^ rows[i - 1]) >= CONTAINER_ROWS;
        follower_count += rows[i] == rows[i - 1] + 1;
    }
    struct roaring_writer writer = begin_bitmap(out, container_count, count);
    if (count <= ARRAY_MAX_ROWS && follower_count < LEAST_FOLLOWERS_IN_RUNS)
        add_arrays(&writer, rows, count);
    else
        add_containers(&writer, rows, count);
    buffer_set_size(out, out->size + writer.size);
}

void bitmap_write_roaring(const uint32_t *rows, size_t count, struct buffer *out)
{
    if (count > 1) {
        write_containers(rows, count, out);
        return;
    }
    uint8_t *at = put_space(out, ONE_ROW_BYTES);
    store_le(at, COOKIE_WITH_RUNS | (uint64_t)(rows[0] / CONTAINER_ROWS) << 40, 8);
    store_le(at + 7, rows[0] << 16, 4);
}

/* The rows of a word that differ from the row before: each starts a run or follows one. */
static uint64_t edges_of(const uint64_t *words, size_t w)
{
    return words[w] ^ (words[w] << 1 | (w > 0 ? words[w - 1] >> 63 : 0));
}

static void fill_runs_from_bits(uint8_t *bytes, const uint64_t *words, size_t word_count)
{
    size_t first = 0;
    bool is_in_run = false;
    for (size_t w = 0; w < word_count; w++) {
        for (uint64_t edges = edges_of(words, w); edges != 0; edges &= edges - 1, is_in_run = !is_in_run) {
            size_t row = 64 * w + (size_t)__builtin_ctzll(edges);
            if (is_in_run)
                bytes = store_run(bytes, first, row);
            first = row;
        }
    }
    if (is_in_run)
        store_run(bytes, first, 64 * word_count);
}

static void fill_from_bits(struct container_space space, const uint64_t *words, size_t word_count)
{
    if (space.kind == CONTAINER_ARRAY) {
        for (size_t w = 0; w < word_count; w++)
            for (uint64_t word = words[w]; word != 0; word &= word - 1, space.bytes += 2)
                store_le(space.bytes, 64 * w + (size_t)__builtin_ctzll(word), 2);
    } else if (space.kind == CONTAINER_BITSET) {
        for (size_t w = 0; w < CONTAINER_WORDS; w++)
            store_le(space.bytes + 8 * w, w < word_count ? words[w] : 0, 8);
    } else {
        fill_runs_from_bits(space.bytes, words, word_count);
    }
}

void bitmap_write_roaring_bits(const uint64_t *words, size_t word_count, struct buffer *out)
{
    size_t key_count = (word_count + CONTAINER_WORDS - 1) / CONTAINER_WORDS, container_count = 0, total = 0;
    size_t *row_counts = mem_alloc(key_count, sizeof *row_counts);
    for (size_t key = 0; key < key_count; key++) {
        size_t first = key * CONTAINER_WORDS;
        row_counts[key] = row_bits_count(words + first, MIN_OF(word_count - first, CONTAINER_WORDS));
        container_count += row_counts[key] > 0;
        total += row_counts[key];
    }
    struct roaring_writer writer =
        container_count > 0 ? begin_bitmap(out, container_count, total) : (struct roaring_writer){0};
    for (size_t key = 0; writer.next < container_count; key++) {
        const uint64_t *own = words + key * CONTAINER_WORDS;
        size_t count = MIN_OF(word_count - key * CONTAINER_WORDS, CONTAINER_WORDS), run_count = 0;
        for (size_t w = 0; w < count; w++)
            run_count += row_bits_in_word(edges_of(own, w) & own[w]);
        if (row_counts[key] > 0)
            fill_from_bits(add_container(&writer, key, row_counts[key], run_count), own, count);
    }
    buffer_set_size(out, out->size + writer.size);
    mem_free(row_counts);
}
