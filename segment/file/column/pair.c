/* A cell is the time, a byte that is 1 for a null value, and then any other value: 8 bytes of a number, or the text. */
#include "segment/file/column/pair.h"

#include "segment/file/bytes.h"

enum {
    TIME_BYTES = 8,
    VALUE_AT = TIME_BYTES + 1,
};

struct pair pair_unpack(enum complex_type type, struct slice cell)
{
    struct pair pair = {.time_ms = (int64_t)load_le(cell.data, TIME_BYTES), .is_null = cell.data[TIME_BYTES]};
    if (!pair.is_null && type == COMPLEX_PAIR_STRING)
        pair.text = (struct slice){cell.data + VALUE_AT, cell.size - VALUE_AT};
    else if (!pair.is_null)
        pair.number.bits = load_le(cell.data + VALUE_AT, 8);
    return pair;
}

void pair_pack(enum complex_type type, const struct pair *pair, struct buffer *out)
{
    put_le(out, (uint64_t)pair->time_ms, TIME_BYTES);
    put_u8(out, pair->is_null);
    if (!pair->is_null && type == COMPLEX_PAIR_STRING)
        put_slice(out, pair->text);
    else if (!pair->is_null)
        put_le(out, pair->number.bits, 8);
}
