/* reader.h: reads a segment from the folder that holds its files.
 * Opening maps the files and reads headers alone; no descriptor stays open, and at most a few pages resident.
 * An open reader never changes, so any number of threads may decode from it at once. What is decoded may point into
 * the mapping, and is valid until the reader is closed.
 * Damage is ERROR_CORRUPT, and names the column and the place; the caller adds which segment it is. */
#pragma once

#include "common/json.h"
#include "segment/file/column/column.h"
#include "segment/file/container/archive.h"

enum {
    SEGMENT_MAX_PROJECTIONS = 256
};

struct column_info {
    struct column_schema schema;
    /* NULL, or why the column can't be read, as in "it has several parts". Of the rest, only the name, `is_dimension`
     * and `stored_bytes` then mean anything. */
    const char *unsupported;
    const char *query_type; /* as Druid writes it, such as "ARRAY<LONG>"; NULL if the column has no descriptor */
    bool is_null_only;      /* stored as no more than a name; it reads as a string column of nulls */
    bool is_multi_value;    /* its rows are decoded with `offsets` */
    uint32_t cardinality;   /* the size of a string or nested column's dictionary */
    int64_t stored_bytes;
    int64_t unread_bytes;     /* of those, about how many reading all rows leaves out of memory: the value index */
    int64_t dictionary_bytes; /* about how much heap the decoded dictionary takes */
    int64_t values_bytes;     /* the same for all rows */
    /* Of these two, what may be in paged arrays (pager.h). Only nested columns count any. */
    int64_t pageable_dictionary_bytes;
    int64_t pageable_bytes;
};

/* A projection is a rolled-up table beside the segment's base table. */
struct listed_projection {
    const char *name;
    size_t row_count;
    const struct json *schema; /* Druid's: its filter, virtualColumns, groupingColumns, aggregators and ordering */
};

struct segment_info {
    const struct container_format *format;
    size_t row_count; /* at most INT32_MAX; 0 is possible */
    int64_t start_ms;
    int64_t end_ms;
    const struct column_info *columns; /* __time, then the dimensions in their order, then the metrics */
    size_t column_count;
    const struct json *metadata;  /* metadata.drd: aggregators, ordering, rollup, queryGranularity; NULL if absent */
    int64_t size_bytes;           /* of the files */
    const struct slice *mappings; /* of the files */
    size_t mapping_count;
    const struct listed_projection *projections;
    size_t projection_count;
};

struct segment_reader;

/* No single read allocates more than `max_read_bytes`; it fails with ERROR_LIMIT instead.
 * ERROR_UNSUPPORTED for a format, a loader or a key of the metadata that is not known, and for a clustered table. An
 * unsupported column does not fail this call. */
struct segment_reader *segment_reader_open(const char *folder, int64_t max_read_bytes, struct error *err);
/* The same for files in memory, which it borrows. With NULL it is the call above. */
struct segment_reader *segment_reader_open_unzipped(const struct unzipped_files *files, const char *folder,
                                                    int64_t max_read_bytes, struct error *err);
/* A reader of one of the segment's own projections, to be closed before the segment's. Its columns are the grouping
 * columns, as dimensions, and then the aggregators; it has no metadata. The caller adds which projection failed. */
struct segment_reader *segment_reader_open_projection(const struct segment_reader *base,
                                                      const struct listed_projection *projection, struct error *err);
/* Accepts NULL. */
void segment_reader_close(struct segment_reader *reader);

const struct segment_info *segment_reader_info(const struct segment_reader *reader);
/* NULL if there is no such column. */
const struct column_info *segment_reader_find(const struct segment_reader *reader, const char *name);

/* Below, `column` is one of this reader's own. The caller frees results; after a failure they are empty. */

/* A string column's dictionary, checked to be strictly ascending. It may hold values that no row uses. */
bool segment_read_dictionary(const struct segment_reader *reader, const struct column_info *column,
                             struct dictionary *dictionary, struct error *err);
/* Only its values with these ids, which ascend. For a column that is supported and not `is_null_only`. */
bool segment_read_values(const struct segment_reader *reader, const struct column_info *column, const uint32_t *ids,
                         uint32_t count, struct dictionary *dictionary, struct error *err);
/* The rows [first_row, first_row + row_count), which must exist. Only the blocks that hold them are inflated. Every id
 * is checked to be below the column's `cardinality`. */
bool segment_read_rows(const struct segment_reader *reader, const struct column_info *column, size_t first_row,
                       size_t row_count, struct column_values *values, struct error *err);
/* Checks what queries use and the calls above do not read: that each bitmap of the value index marks exactly the rows
 * that hold its value. `values` are all the rows of the column, as read. True at once if it has no index. */
bool segment_check_index(const struct segment_reader *reader, const struct column_info *column,
                         const struct column_values *values, struct error *err);
/* Takes the column's mapped pages out of the process's resident memory. Slices into them stay valid. */
void segment_release_pages(const struct segment_reader *reader, const struct column_info *column);
/* The same for all of its files, of which opening it has touched each column. */
void segment_release_all_pages(const struct segment_reader *reader);
