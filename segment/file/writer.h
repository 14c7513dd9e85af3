/* writer.h: writes a segment: encode the columns, on any threads, and then append them one at a time. */
#pragma once

#include "segment/file/column/column.h"
#include "segment/file/index_spec.h"
#include "segment/file/reader.h"

struct encoded_column;

/* Pure and deterministic. `dictionary` is for string columns, else NULL; it is not empty, and should hold only values
 * that are used. If a list is empty, its value 0 is null.
 * The result borrows nothing, unless the spec `streams_columns`. Then the plain dictionary of a classic string or
 * nested column, uncompressed cells and a json column's paths are encoded only as they are written, to the same bytes;
 * the result borrows the dictionary's values, the cells or the nested values.
 * If the spec has an `earlier` segment, blocks with which its column of that name begins too are copied from there.
 * A string column is stored as multi-value if `values` has offsets; an auto column has none. A classic string column
 * whose dictionary is null alone, without offsets, is stored as a null-only column.
 * A nested column takes the plainest layout that holds its values, unless it is cast; its dictionary and paths hold
 * only what is used, and each object has its document unless the format lacks those. ERROR_UNSUPPORTED if a spatial
 * column holds anything but points. ERROR_LIMIT if an entry would pass the format's 2 GiB: cut smaller segments. */
struct encoded_column *column_encode(const struct column_schema *schema, const struct dictionary *dictionary,
                                     const struct column_values *values, const struct index_spec *spec,
                                     struct error *err);
/* The same for a column of a projection of `base`. A grouping column (`is_dimension`) that the base table has too comes
 * with the schema and the whole dictionary that it has there. */
struct encoded_column *projection_column_encode(const struct segment_reader *base, const char *projection,
                                                const struct column_schema *schema, const struct dictionary *dictionary,
                                                const struct column_values *values, const struct index_spec *spec,
                                                struct error *err);
/* Of what is encoded and not yet written. */
int64_t encoded_column_bytes(const struct encoded_column *column);
/* Accepts NULL. */
void encoded_column_free(struct encoded_column *column);

struct segment_writer;

/* Creates `folder`, if need be. Nothing is synced: that is for whoever stores the files. One thread at a time. */
struct segment_writer *segment_writer_new(const char *folder, const struct index_spec *spec, struct error *err);

/* Is asked before each write of a column's bytes, and may refuse it. */
struct write_permit {
    bool (*ask)(void *context, int64_t bytes, struct error *err);
    void *context;
};

void segment_writer_require(struct segment_writer *writer, struct write_permit permit);
/* Writes the column out and empties it; the caller still frees it. Columns may come in any order. Those of the base
 * table have the same number of rows, and one is __time; those of projections follow them. */
bool segment_writer_add(struct segment_writer *writer, struct encoded_column *column, struct error *err);
/* A reader of the base table, once all its columns are added. It has no interval and no metadata, and its columns are
 * in no order. Close it before the writer finishes. */
struct segment_reader *segment_writer_read_back(const struct segment_writer *writer, int64_t max_read_bytes,
                                                struct error *err);
/* Completes the segment. `dimensions` names all that were added, without __time, in their order. The interval covers
 * every row; `metadata`, in the form of metadata.drd, also lists the projections. `size_bytes` receives the sum of the
 * files' sizes, which is the `size` of the segment's payload. */
bool segment_writer_finish(struct segment_writer *writer, const char *const *dimensions, size_t dimension_count,
                           int64_t start_ms, int64_t end_ms, const struct json *metadata, int64_t *size_bytes,
                           struct error *err);
/* Accepts NULL. Leaves the files, finished or not. */
void segment_writer_free(struct segment_writer *writer);
