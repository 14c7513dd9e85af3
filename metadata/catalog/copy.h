/* copy.h: reads query results as binary COPY, from one or all of a session's links. */
#pragma once

#include "common/json_scan.h"
#include "metadata/catalog/session.h"

enum {
    RANGE_BLOCKS = 32 /* the segments table is read and watched in ranges of this many blocks */
};

/* Of the whole table; 0 if the server can't read by ranges. */
size_t range_count(const struct schema *schema);

/* Ranges by number, ascending. */
struct range_list {
    uint32_t *items;
    size_t count, capacity;
};

/* One version of one row: its ctid and xmin. While the table is not rewritten, equal row versions mean equal rows. */
struct row_version {
    uint32_t block;
    uint32_t xmin;
    uint16_t item; /* from 1; ROW_VERSION_GONE once the row is known to have left */
};

enum {
    ROW_VERSION_GONE = 0
};

struct row_version_list {
    struct row_version *items;
    size_t count, capacity;
};

int row_version_compare(const void *left, const void *right);

/* Start with `session` set. Once started, it must be read to its end, or else the session closed. */
struct copy {
    struct session *session;
    struct db *open[SESSION_MAX_LINKS];
    size_t open_count, turn;
};

/* Each of these selects `columns` from used rows of the segments table: all, those in `ranges`, or those at
 * `row_versions`. Rows come in no order. */
bool copy_start_all(struct copy *copy, const char *columns, struct error *err);
bool copy_start_ranges(struct copy *copy, const char *columns, const struct range_list *ranges, struct error *err);
bool copy_start_row_versions(struct copy *copy, const char *columns, const struct row_version_list *row_versions,
                             struct error *err);
/* One row for each of the table's ranges: its number, and a 64-bit hash of `column` in its rows, used or not. */
bool copy_start_hashes(struct copy *copy, const char *column, struct error *err);
/* Any query, on the main link. */
PRINTF_LIKE(3) bool copy_start_query(struct copy *copy, struct error *err, const char *format, ...);

/* Replaces the contents of `batch` with some whole rows. It is left empty at the end. */
bool copy_read(struct copy *copy, struct buffer *batch, struct error *err);

enum {
    COPY_MAX_COLUMNS = 10
};

/* A column's `start` is NULL for SQL's null. The bytes last only for the call. */
typedef void copy_visitor(void *context, const struct span *columns);

bool copy_visit_batch(const struct buffer *batch, copy_visitor *visit, void *context, struct error *err);
/* Reads and visits all that is left. */
bool copy_visit(struct copy *copy, copy_visitor *visit, void *context, struct error *err);

/* A boolean or an integer of any width, as unsigned; 0 for null. */
uint64_t copy_number(struct span column);
struct row_version copy_row_version(struct span ctid, struct span xmin);
