/* dump.h: values as JSON text, the way that Druid's dump-segment prints them. */
#pragma once

#include "common/buffer.h"
#include "segment/file/column/nested.h"

/* Appends one row of a stored column, of any kind. `values` are as segment_read_rows() gives them, and `row` counts
 * within those; `dictionary` is that of a string column, and is not looked at for any other. Only a json document can
 * fail, and the caller adds which column and row it is. */
bool column_put_json(const struct column_schema *schema, const struct dictionary *dictionary,
                     const struct column_values *values, size_t row, struct buffer *out, struct error *err);
/* Appends a scalar or an array. */
void global_put_json(const struct global_dictionary *dictionary, uint32_t id, struct buffer *out);
/* Appends a string, or null. Bytes that are not UTF-8 become U+FFFD. */
void slice_put_json(struct slice text, struct buffer *out);
