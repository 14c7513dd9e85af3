/* writer.h: writes a segment: encode the columns, on any threads, and then append them one at a time. */
#pragma once

#include "segment/file/column/column.h"
#include "segment/file/index_spec.h"

struct encoded_column;

/* Pure and deterministic; the result borrows nothing. `dictionary` is for string columns, else NULL; it is not empty,
 * and should hold only values that are used. If a list is empty, its value 0 is null.
 * A string column is stored as multi-value if `values` has offsets; an auto column has none. A classic string column
 * whose dictionary is null alone, without offsets, is stored as a null-only column.
 * ERROR_LIMIT if an entry would pass the format's 2 GiB: cut smaller segments. */
struct encoded_column *column_encode(const struct column_schema *schema, const struct dictionary *dictionary,
                                     const struct column_values *values, const struct index_spec *spec,
                                     struct error *err);
int64_t encoded_column_bytes(const struct encoded_column *column);
/* Accepts NULL. */
void encoded_column_free(struct encoded_column *column);

struct segment_writer;

/* Creates `folder`, if need be. Nothing is synced: that is for whoever stores the files. One thread at a time. */
struct segment_writer *segment_writer_new(const char *folder, const struct index_spec *spec, struct error *err);
/* Writes the column out; the caller still frees it. Columns may come in any order. All have the same number of rows,
 * and one is __time. */
bool segment_writer_add(struct segment_writer *writer, const struct encoded_column *column, struct error *err);
/* Completes the segment. `dimensions` names all that were added, without __time, in their order. The interval covers
 * every row; `metadata` becomes metadata.drd. `size_bytes` receives the sum of the files' sizes, which is the `size` of
 * the segment's payload. */
bool segment_writer_finish(struct segment_writer *writer, const char *const *dimensions, size_t dimension_count,
                           int64_t start_ms, int64_t end_ms, const struct json *metadata, int64_t *size_bytes,
                           struct error *err);
/* Accepts NULL. Leaves the files, finished or not. */
void segment_writer_free(struct segment_writer *writer);
