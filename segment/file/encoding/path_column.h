/* path_column.h: the values of one path of a json column. It has a dictionary of the global ids that the path takes, a
 * place in that for every row, and bitmaps; and if all its values are longs, or all doubles, the numbers once more. */
#pragma once

#include "segment/file/encoding/element_index.h"

/* What the paths of one column have in common. */
struct path_context {
    const struct global_dictionary *dictionary;
    size_t row_count;
    const struct auto_column_spec *format;
    enum bitmap_type bitmap_type;
    enum compression compression;    /* for writing */
    struct id_numbering numbering;   /* scratch space for writing and checking */
    struct parse_context of_entries; /* for reading and checking */
};

/* Sets `*ids`, which the caller frees after a success, to the global ids of some rows: 0 where one lacks the path. */
bool path_column_read(const struct path_context *context, struct slice entry, size_t first_row, size_t row_count,
                      uint32_t **ids, struct error *err);

/* Below, `values` are those of the rows that have the path, and `types` is the path's stored mask. */

/* ERROR_CORRUPT unless the mask, the numbers and the bitmaps agree with the values. */
bool path_column_check(struct path_context *context, struct slice entry, unsigned types, struct row_ids values,
                       struct error *err);
void path_column_write(struct path_context *context, unsigned types, struct row_ids values, struct buffer *out);
