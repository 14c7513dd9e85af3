/* value_index.h: a column's bitmaps, one for each dictionary id, which mark the rows that hold that value. A row that
 * is an empty list counts as holding id 0. */
#pragma once

#include "segment/file/column/column.h"
#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/indexed.h"

enum {
    VALUE_INDEX_PAGED_PASSES = 8 /* over lists that lie in a file, each of which takes that share of them on the heap */
};

void value_index_write(const struct column_values *values, uint32_t cardinality, enum bitmap_type type,
                       struct buffer *out);
/* ERROR_CORRUPT unless the bitmaps say the same as `values`, whose ids are below the number of bitmaps. */
bool value_index_check(const struct indexed *bitmaps, enum bitmap_type type, const struct column_values *values,
                       struct error *err);
