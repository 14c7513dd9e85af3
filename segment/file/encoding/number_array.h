/* number_array.h: an array of longs, floats or doubles. It knows nothing of nulls. */
#pragma once

#include "segment/file/column/column.h"
#include "segment/file/encoding/blocks.h"
#include "segment/file/encoding/long_packing.h"

struct number_array {
    enum column_type type;
    bool is_packed;
    struct long_packing packing;
    struct blocks blocks;
};

bool number_array_parse(struct cursor *in, const struct parse_context *context, enum column_type type,
                        struct number_array *array, struct error *err);
bool number_array_read(const struct number_array *array, size_t first, size_t count, union number *numbers,
                       struct error *err);
void number_array_write(enum column_type type, const union number *numbers, size_t count, struct packing packing,
                        bool pack_longs, struct buffer *out);
