/* json_paths.h: the paths of a json column: their list and types in its own entry, and an entry for each. */
#pragma once

#include "segment/file/column/part_nested.h"

/* After the column's documents and its dictionary. */
bool json_paths_parse(struct part_input *part, struct slice base, struct error *err);
/* Fills in all of the nested values but their documents. */
bool json_paths_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                     struct column_values *values, struct error *err);
/* ERROR_CORRUPT unless each path's types, numbers and bitmaps agree with the values, which are of all rows. */
bool json_paths_check(const struct stored_column *column, const struct column_values *values, struct error *err);

struct path_writing;

/* Sorts the values by path. It leaves the column alone, so another thread may add entries meanwhile. */
struct path_writing *json_paths_sort(const struct part_output *part);
/* Adds the column's last entries, and hands `paths` to the maker that fills them. */
void json_paths_write(const struct part_output *part, struct path_writing *paths);
