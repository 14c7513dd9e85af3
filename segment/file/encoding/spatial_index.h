/* spatial_index.h: the R-tree of a spatial dimension, whose values are points such as "52.5,13.4". Each leaf of the
 * tree holds points, each with the bitmap of its rows, and each node has a box around all that is below it. */
#pragma once

#include "segment/file/column/column.h"
#include "segment/file/encoding/bitmap.h"

/* ERROR_UNSUPPORTED unless each row is null or one point of two finite numbers. */
bool spatial_index_accepts(const struct dictionary *dictionary, const struct column_values *values, struct error *err);
/* Appends the tree of an accepted column; nothing if it has no point. */
void spatial_index_write(const struct dictionary *dictionary, const struct column_values *values, enum bitmap_type type,
                         struct buffer *out);
/* ERROR_CORRUPT unless a search of the tree finds each row at its own point, and nowhere else. */
bool spatial_index_check(struct slice tree, enum bitmap_type type, const struct dictionary *dictionary,
                         const struct column_values *values, struct error *err);
