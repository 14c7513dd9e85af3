#include "segment/file/encoding/long_packing.h"

#include "common/cpu.h"
#include "segment/file/bytes.h"

enum {
    FORMAT_DELTA = 0,
    FORMAT_TABLE = 1,
    FORMAT_VERSION = 1,
};

static const uint8_t widths_bits[] = {1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64};

static size_t bits_for(uint64_t largest)
{
    size_t i = 0;
    while (widths_bits[i] < 64 && largest >> widths_bits[i] != 0)
        i++;
    return widths_bits[i];
}

static bool parse_table(struct cursor *in, struct long_packing *packing, struct error *err)
{
    size_t count;
    if (!cursor_count_be(in, &count, err))
        return false;
    if (count > LONG_TABLE_MAX_VALUES)
        return cursor_fail(in, err, "a table of longs has %zu values", count);
    packing->bits = bits_for(count == 0 ? 0 : count - 1);
    return cursor_take(in, 8 * count, &packing->table, err);
}

static bool parse_delta(struct cursor *in, struct long_packing *packing, struct error *err)
{
    if (!cursor_be(in, 8, &packing->base, err) || !cursor_count_be(in, &packing->bits, err))
        return false;
    if (packing->bits > 64 || memchr(widths_bits, (int)packing->bits, sizeof widths_bits) == NULL)
        return cursor_fail(in, err, "longs can't be packed into %zu bits", packing->bits);
    return true;
}

bool long_packing_parse(struct cursor *in, struct long_packing *packing, struct error *err)
{
    *packing = (struct long_packing){0};
    uint8_t format;
    if (!cursor_u8(in, &format, err) || !cursor_version(in, FORMAT_VERSION, "a long encoding", err))
        return false;
    if (format == FORMAT_TABLE)
        return parse_table(in, packing, err);
    if (format == FORMAT_DELTA)
        return parse_delta(in, packing, err);
    return cursor_fail(in, err, "unknown long encoding %u", format);
}

/* No width makes a value touch more than 8 bytes. */
static uint64_t unpack_one(const uint8_t *block, size_t index, size_t bits)
{
    size_t end_bit = (index + 1) * bits;
    uint64_t window = 0;
    for (size_t at = index * bits / 8; 8 * at < end_bit; at++)
        window = window << 8 | block[at];
    return window >> (8 - end_bit % 8) % 8 & UINT64_MAX >> (64 - bits);
}

bool long_packing_unpack(const struct long_packing *packing, const uint8_t *block, size_t first, size_t count,
                         union number *numbers)
{
    /* All but the last few are followed by enough of the others to load a whole word. */
    size_t bits = packing->bits, quick_count = count - MIN_OF(count, 64 / bits);
    for (size_t i = 0, bit = first * bits; i < count; i++, bit += bits) {
        uint64_t packed = i < quick_count ? load_be(block + bit / 8, 8) << bit % 8 >> (64 - bits)
                                          : unpack_one(block, first + i, bits);
        if (packing->table.data == NULL)
            numbers[i].bits = packing->base + packed;
        else if (packed < packing->table.size / 8)
            numbers[i].bits = load_be(packing->table.data + 8 * packed, 8);
        else
            return false;
    }
    return true;
}

/* Where the value is in the table, or belongs. */
static size_t table_position(const struct long_packer *packer, int64_t value)
{
    /* No branch depends on the value, as none could be predicted. */
    size_t low = 0;
    for (size_t count = packer->table_count; count > 1; count -= count / 2)
        low += packer->table[low + count / 2 - 1] < value ? count / 2 : 0;
    return low + (packer->table_count > 0 && packer->table[low] < value);
}

/* False if there are too many distinct values. */
static bool fill_table(struct long_packer *packer, const union number *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = table_position(packer, numbers[i].as_long);
        if (at < packer->table_count && packer->table[at] == numbers[i].as_long)
            continue;
        if (packer->table_count == LONG_TABLE_MAX_VALUES)
            return false;
        memmove(packer->table + at + 1, packer->table + at, (packer->table_count++ - at) * sizeof *packer->table);
        packer->table[at] = numbers[i].as_long;
    }
    return true;
}

/* The same for values that all lie within LONG_NEAR_VALUES of the base, which need no search. */
static bool fill_table_of_near(struct long_packer *packer, const union number *numbers, size_t count, size_t spread)
{
    uint8_t *places = packer->near_places;
    uint64_t base = (uint64_t)packer->base;
    for (size_t i = 0; i < count; i++)
        places[numbers[i].bits - base] = 1;
    for (size_t offset = 0; offset <= spread; offset++) {
        if (places[offset] == 0)
            continue;
        if (packer->table_count == LONG_TABLE_MAX_VALUES)
            return false;
        places[offset] = (uint8_t)packer->table_count;
        packer->table[packer->table_count++] = packer->base + (int64_t)offset;
    }
    return true;
}

VECTORIZED(find_bounds, (const union number *numbers, size_t count, int64_t *bounds), (numbers, count, bounds))
{
    const int64_t *values = &numbers->as_long; /* gcc makes no vectors of unions */
    int64_t least = INT64_MAX, greatest = INT64_MIN;
#pragma omp simd reduction(min : least) reduction(max : greatest)
    for (size_t i = 0; i < count; i++) {
        least = MIN_OF(least, values[i]);
        greatest = MAX_OF(greatest, values[i]);
    }
    bounds[0] = least;
    bounds[1] = greatest;
}

bool long_packer_plan(struct long_packer *packer, const union number *numbers, size_t count)
{
    if (count == 0)
        return false;
    int64_t bounds[2];
    find_bounds(numbers, count, bounds);
    uint64_t spread = (uint64_t)bounds[1] - (uint64_t)bounds[0];
    *packer = (struct long_packer){.base = bounds[0], .are_near = spread < LONG_NEAR_VALUES};
    if (packer->are_near ? fill_table_of_near(packer, numbers, count, spread) : fill_table(packer, numbers, count)) {
        packer->bits = bits_for(packer->table_count - 1);
        return true;
    }
    packer->table_count = 0;
    packer->bits = bits_for(spread);
    return spread < INT64_MAX;
}

void long_packer_write_header(const struct long_packer *packer, struct buffer *out)
{
    put_u8(out, packer->table_count > 0 ? FORMAT_TABLE : FORMAT_DELTA);
    put_u8(out, FORMAT_VERSION);
    if (packer->table_count == 0) {
        put_be(out, (uint64_t)packer->base, 8);
        put_be(out, packer->bits, 4);
        return;
    }
    put_be(out, packer->table_count, 4);
    for (size_t i = 0; i < packer->table_count; i++)
        put_be(out, (uint64_t)packer->table[i], 8);
}

void long_packer_pack(const struct long_packer *packer, const union number *numbers, size_t count, uint8_t *block)
{
    const size_t bits = packer->bits;
    const uint64_t base = (uint64_t)packer->base;
    const bool has_table = packer->table_count > 0, are_near = packer->are_near;
    uint64_t pending = 0; /* from its top bit down */
    for (size_t i = 0, pending_bits = 0; i < count; i++) {
        uint64_t packed = numbers[i].bits - base;
        if (has_table)
            packed = are_near ? packer->near_places[packed] : table_position(packer, numbers[i].as_long);
        pending |= packed << (64 - bits - pending_bits);
        store_be(block, pending, 8);
        size_t full_bytes = (pending_bits + bits) / 8;
        pending_bits = (pending_bits + bits) % 8;
        pending = pending_bits > 0 ? pending << 8 * full_bytes : 0;
        block += full_bytes;
    }
}
