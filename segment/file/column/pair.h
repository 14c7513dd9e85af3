/* pair.h: the cell of a first or last aggregator: a time and a value. Druid has several layouts for these on disk; in
 * a `struct column_values` they all have one, in which equal pairs have equal bytes. A null cell is no pair at all. */
#pragma once

#include "common/buffer.h"
#include "segment/file/column/column.h"

struct pair {
    int64_t time_ms;
    bool is_null;        /* the value is null */
    union number number; /* in a long, float or double pair */
    struct slice text;   /* in a string pair; borrowed */
};

static inline bool complex_type_is_pair(enum complex_type type)
{
    return type >= COMPLEX_PAIR_STRING;
}

/* `cell` is not null, and comes from the reader or from pair_pack(). */
struct pair pair_unpack(enum complex_type type, struct slice cell);
/* Appends the pair's cell. */
void pair_pack(enum complex_type type, const struct pair *pair, struct buffer *out);
