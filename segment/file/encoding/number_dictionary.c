#include "segment/file/encoding/number_dictionary.h"

#include "segment/file/bytes.h"

enum {
    LAYOUT_VERSION = 0,
    FLAGS_SORTED_WITH_NULL = 3,
    VALUE_BYTES = 8,
};

static uint64_t stored_key(struct slice stored, enum column_type type, size_t id)
{
    return number_order_key(type, (union number){.bits = load_le(stored.data + (id - 1) * VALUE_BYTES, VALUE_BYTES)});
}

bool number_dictionary_parse(struct cursor *in, struct slice *stored, struct error *err)
{
    uint8_t flags;
    size_t count;
    if (!cursor_version(in, LAYOUT_VERSION, "a dictionary of numbers", err) || !cursor_u8(in, &flags, err))
        return false;
    if (flags != FLAGS_SORTED_WITH_NULL)
        return cursor_fail(in, err, "a dictionary of numbers has the flags %u", flags);
    return cursor_count_le(in, &count, err) && cursor_take(in, count * VALUE_BYTES, stored, err);
}

bool number_dictionary_check(struct slice stored, enum column_type type, const uint32_t *ids,
                             const struct column_values *values, struct error *err)
{
    for (size_t id = 2; id <= stored.size / VALUE_BYTES; id++) {
        if (stored_key(stored, type, id - 1) >= stored_key(stored, type, id))
            return error_set(err, ERROR_CORRUPT, "dictionary: value %zu is out of order", id);
    }
    for (size_t row = 0; row < values->row_count; row++) {
        bool is_null = values->nulls != NULL && values->nulls[row];
        if (is_null != (ids[row] == 0) ||
            (!is_null && stored_key(stored, type, ids[row]) != number_order_key(type, values->numbers[row])))
            return error_set(err, ERROR_CORRUPT, "the id of row %zu names another value than the row holds", row);
    }
    return true;
}

void number_dictionary_find(struct slice stored, enum column_type type, const struct column_values *values,
                            uint32_t *ids)
{
    for (size_t row = 0; row < values->row_count; row++) {
        uint64_t key = number_order_key(type, values->numbers[row]);
        size_t low = 1, high = stored.size / VALUE_BYTES;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (stored_key(stored, type, middle) < key)
                low = middle + 1;
            else
                high = middle;
        }
        ids[row] = values->nulls != NULL && values->nulls[row] ? 0 : (uint32_t)low;
    }
}

struct keyed_row {
    uint64_t key;
    uint32_t row;
};

/* A radix sort from the lowest byte up, which skips the bytes that all keys share. Returns `rows` or its successor. */
static struct keyed_row *sort_by_key(struct keyed_row *rows, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= rows[i].key ^ rows[0].key;
    struct keyed_row *spare = mem_resize(NULL, count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((differing >> shift & 0xFF) == 0)
            continue;
        size_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(rows[i].key >> shift & 0xFF) + 1]++;
        for (size_t byte = 1; byte < COUNT_OF(starts); byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[rows[i].key >> shift & 0xFF]++] = rows[i];
        struct keyed_row *sorted = spare;
        spare = rows;
        rows = sorted;
    }
    mem_free(spare);
    return rows;
}

uint32_t number_dictionary_write(enum column_type type, const struct column_values *values, uint32_t *ids,
                                 struct buffer *out)
{
    struct keyed_row *rows = mem_resize(NULL, values->row_count, sizeof *rows);
    size_t count = 0;
    for (uint32_t row = 0; row < values->row_count; row++) {
        ids[row] = 0;
        if (values->nulls == NULL || !values->nulls[row])
            rows[count++] = (struct keyed_row){number_order_key(type, values->numbers[row]), row};
    }
    rows = sort_by_key(rows, count);

    put_u8(out, LAYOUT_VERSION);
    put_u8(out, FLAGS_SORTED_WITH_NULL);
    size_t count_at = out->size;
    put_le(out, 0, 4);
    uint32_t id = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || rows[i].key != rows[i - 1].key) {
            put_le(out, values->numbers[rows[i].row].bits, VALUE_BYTES);
            id++;
        }
        ids[rows[i].row] = id;
    }
    store_le((uint8_t *)out->data + count_at, id, 4);
    mem_free(rows);
    return id + 1;
}
