#include "compactor/merge/aggregate/hyper_unique.h"

#include "compactor/merge/aggregate/operations.h"
#include "compactor/merge/java/murmur.h"
#include "segment/file/bytes.h"

/* The header is a version, and then these. Pairs of registers follow: all of them, or sparse entries of a position
 * and a pair. */
enum {
    OFFSET_AT = 1,
    FILLED_AT = 2,
    OVERFLOW_VALUE_AT = 4,
    OVERFLOW_REGISTER_AT = 5,
    HEADER_BYTES = 7,

    PAIR_COUNT = HYPER_UNIQUE_REGISTERS / 2, /* a stored byte holds two registers */
    DENSE_BYTES = HEADER_BYTES + PAIR_COUNT,
    DENSE_FROM_FILLED = 128,
    SPARSE_ENTRY_BYTES = 3,
    VERSION_0_DENSE_BYTES = 1027,
    MAX_REGISTER = 15,
};

static void raise_register(struct hyper_unique *sketch, size_t number, int value)
{
    if (value > sketch->registers[number]) {
        sketch->filled += sketch->registers[number] == 0;
        sketch->registers[number] = (uint8_t)value;
    }
}

static void raise_offset(struct hyper_unique *sketch, uint8_t offset)
{
    int step = offset - sketch->offset;
    sketch->offset = offset;
    sketch->filled = 0;
    for (size_t i = 0; i < HYPER_UNIQUE_REGISTERS; i++) {
        sketch->registers[i] = (uint8_t)MAX_OF(sketch->registers[i] - step, 0);
        sketch->filled += sketch->registers[i] != 0;
    }
}

static void raise_offset_if_full(struct hyper_unique *sketch)
{
    if (sketch->filled == HYPER_UNIQUE_REGISTERS)
        raise_offset(sketch, (uint8_t)(sketch->offset + 1));
}

static void observe_small(struct hyper_unique *sketch, uint16_t number, uint8_t value)
{
    raise_register(sketch, number, value - sketch->offset);
    raise_offset_if_full(sketch);
}

static void observe(struct hyper_unique *sketch, uint16_t number, uint8_t value)
{
    if (value <= sketch->offset + MAX_REGISTER) {
        observe_small(sketch, number, value);
    } else if (value > sketch->overflow.value) {
        if (sketch->overflow.value <= sketch->offset + MAX_REGISTER)
            observe_small(sketch, sketch->overflow.number, sketch->overflow.value);
        sketch->overflow = (struct hyper_unique_overflow){value, number};
    }
}

void hyper_unique_add(struct hyper_unique *sketch, struct slice text)
{
    struct murmur128 hash = murmur128_hash(text.data, text.size, 0);
    uint16_t number = (uint16_t)(__builtin_bswap64(hash.high) % HYPER_UNIQUE_REGISTERS);
    observe(sketch, number, (uint8_t)(hash.low == 0 ? 64 : __builtin_ctzll(hash.low) + 1));
}

static void raise_pair(struct hyper_unique *sketch, size_t pair, uint8_t both, int lower_by)
{
    raise_register(sketch, 2 * pair, (both >> 4) - lower_by);
    raise_register(sketch, 2 * pair + 1, (both & 0x0F) - lower_by);
}

static void fold_registers(struct hyper_unique *sketch, struct slice cell)
{
    int lower_by = sketch->offset - cell.data[OFFSET_AT];
    if (cell.size == DENSE_BYTES) {
        for (size_t pair = 0; pair < PAIR_COUNT; pair++)
            raise_pair(sketch, pair, cell.data[HEADER_BYTES + pair], lower_by);
        return;
    }
    for (size_t at = HEADER_BYTES; at < cell.size; at += SPARSE_ENTRY_BYTES)
        if (cell.data[at + 2] != 0)
            raise_pair(sketch, load_be(cell.data + at, 2) - HEADER_BYTES, cell.data[at + 2], lower_by);
}

bool hyper_unique_check(struct slice cell, struct error *err)
{
    if (cell.size == 0)
        return true;
    if (cell.size % SPARSE_ENTRY_BYTES == 0 || cell.size == VERSION_0_DENSE_BYTES)
        return error_set(err, ERROR_UNSUPPORTED, "it holds a hyperUnique of version 0");
    bool is_sparse = cell.size >= HEADER_BYTES && (cell.size - HEADER_BYTES) % SPARSE_ENTRY_BYTES == 0;
    bool ok = (is_sparse || cell.size == DENSE_BYTES) &&
              load_be(cell.data + OVERFLOW_REGISTER_AT, 2) < HYPER_UNIQUE_REGISTERS;
    for (size_t at = HEADER_BYTES; ok && is_sparse && at < cell.size; at += SPARSE_ENTRY_BYTES) {
        uint64_t position = load_be(cell.data + at, 2);
        ok = cell.data[at + 2] == 0 || (position >= HEADER_BYTES && position < DENSE_BYTES);
    }
    return ok || error_set(err, ERROR_CORRUPT, "a hyperUnique of %zu bytes is damaged", cell.size);
}

void hyper_unique_fold(struct hyper_unique *sketch, struct slice cell)
{
    if (cell.size == 0)
        return;
    /* The side with the larger offset keeps its overflow slot, and the other's is observed afresh. */
    struct hyper_unique_overflow other = {cell.data[OVERFLOW_VALUE_AT],
                                          (uint16_t)load_be(cell.data + OVERFLOW_REGISTER_AT, 2)};
    if (cell.data[OFFSET_AT] > sketch->offset) {
        struct hyper_unique_overflow kept = other;
        other = sketch->overflow;
        sketch->overflow = kept;
        raise_offset(sketch, cell.data[OFFSET_AT]);
    }
    fold_registers(sketch, cell);
    raise_offset_if_full(sketch);
    observe(sketch, other.number, other.value);
}

void hyper_unique_pack(const struct hyper_unique *sketch, struct buffer *out)
{
    bool is_dense = sketch->filled >= DENSE_FROM_FILLED;
    uint8_t bytes[DENSE_BYTES] = {1, [OFFSET_AT] = sketch->offset, [OVERFLOW_VALUE_AT] = sketch->overflow.value};
    store_be(bytes + FILLED_AT, sketch->filled, 2);
    store_be(bytes + OVERFLOW_REGISTER_AT, sketch->overflow.number, 2);
    uint8_t *at = bytes + HEADER_BYTES;
    for (size_t pair = 0; pair < PAIR_COUNT; pair++) {
        uint8_t both = (uint8_t)(sketch->registers[2 * pair] << 4 | sketch->registers[2 * pair + 1]);
        if (!is_dense && both != 0) {
            store_be(at, HEADER_BYTES + pair, 2);
            at += 2;
        }
        if (is_dense || both != 0)
            *at++ = both;
    }
    /* Druid sizes the sparse form by registers rather than by pairs, and leaves the rest zero. */
    buffer_add(out, bytes, is_dense ? DENSE_BYTES : HEADER_BYTES + SPARSE_ENTRY_BYTES * (size_t)sketch->filled);
}

static bool lift_row(const struct aggregator *aggregator, const struct vector *source, size_t row, struct buffer *out,
                     struct error *err)
{
    if (source != NULL && source->type == COLUMN_COMPLEX) {
        /* Checked here, where an error can still name the segment. */
        put_slice(out, source->values.cells[row]);
        return hyper_unique_check(source->values.cells[row], err);
    }
    struct hyper_unique sketch = {0};
    struct id_list list = source != NULL ? vector_list(source, row) : (struct id_list){0};
    for (size_t i = 0; i < list.count; i++) {
        struct slice text = source->dictionary.values[list.ids[i]];
        if (text.data == NULL || !aggregator->takes_raw_values)
            return error_set(err, ERROR_UNSUPPORTED,
                             "a hyperUnique of a null in a list, or parsed from text, is not supported");
        hyper_unique_add(&sketch, text);
    }
    hyper_unique_pack(&sketch, out);
    return true;
}

static bool lift_rows(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                      struct error *err)
{
    if (!metric_sources_convert(aggregator, sources, err))
        return false;
    struct cell_builder builder = cells_start(aggregator, sources->own.values.row_count, lifted);
    bool ok = true;
    for (size_t row = 0; ok && row < lifted->values.row_count; row++) {
        ok = lift_row(aggregator, metric_source_of_row(sources, row), row, &builder.bytes, err);
        cells_end_one(&builder);
    }
    cells_finish(&builder);
    return ok;
}

static bool combine_rows(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                         struct vector *combined, struct error *err __attribute__((unused)))
{
    struct cell_builder builder = cells_start(aggregator, groups.count, combined);
    for (size_t group = 0; group < groups.count; group++) {
        if (groups.starts[group + 1] - groups.starts[group] == 1) {
            cells_borrow_one(&builder, lifted->values.cells[groups.rows[groups.starts[group]]]);
            continue;
        }
        struct hyper_unique sketch = {0};
        for (uint32_t at = groups.starts[group]; at < groups.starts[group + 1]; at++)
            hyper_unique_fold(&sketch, lifted->values.cells[groups.rows[at]]);
        hyper_unique_pack(&sketch, &builder.bytes);
        cells_end_one(&builder);
    }
    cells_finish(&builder);
    return true;
}

const struct metric_operations hyper_unique_operations = {.lift = lift_rows, .combine = combine_rows};
