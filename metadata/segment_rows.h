/* segment_rows.h: whole rows of Druid's segment tables, for the one interval that a task works on. Only reads. */
#pragma once

#include "common/arena.h"
#include "common/json.h"
#include "metadata/db.h"
#include "segment/data_segment.h"

struct segment_row {
    struct data_segment data; /* first, so that rows sort by segment_compare() */
    const char *id;
    const char *ancestor;           /* upgraded_from_segment_id, or NULL */
    const char *schema_fingerprint; /* NULL unless Druid keeps centralized schemas, and has this one's */
    int64_t schema_rows;            /* the count of rows that goes with it */
    int64_t used_changed_ms;        /* when `used` was last set; 0 if the table does not say */
    bool used;
};

/* Rows whose text is equal share a file, and so hold the same data. */
static inline const char *row_file(const struct segment_row *row)
{
    return row->data.load_spec != NULL ? row->data.load_spec : "";
}

/* Starts zeroed. Functions add to it, and keep it in the order of segment_compare(). Strings live in `arena`. */
struct row_list {
    struct segment_row *items;
    size_t count, capacity;
    struct arena arena;
};

void row_list_free(struct row_list *rows);
/* Adds each payload of an array, such as the Overlord gives, as a used row. */
bool row_list_add_payloads(struct row_list *rows, const struct json *payloads, struct error *err);

/* Rows of a datasource that overlap an interval. */
struct row_query {
    const char *datasource;
    struct interval interval;
    bool with_unused;
    bool only_with_schema;
    const char *above_version; /* may be NULL, as may the next */
    const char *created_since; /* an instant as Druid writes it */
    /* 0, or an instant after which no such row ends, but for those that end in eternity. Without it, a query takes
     * time in proportion to the datasource's later rows. */
    int64_t latest_end_ms;
};

/* Of a datasource's rows, used or not, that don't end in eternity. */
struct row_lengths {
    int64_t row_count;
    int64_t longest_ms;     /* of those that don't start in eternity either */
    int64_t endless_end_ms; /* the last end of those that do; 0 if there is none */
};

/* Looks at every such row. Fails also if one has a start or an end that is no instant. */
bool rows_measure_lengths(struct db *db, const char *datasource, struct row_lengths *lengths, struct error *err);

/* A `latest_end_ms` for the interval, which holds for the rows that were measured. */
static inline int64_t row_lengths_latest_end_ms(struct row_lengths lengths, struct interval interval)
{
    return MAX_OF(interval.end_ms + lengths.longest_ms, lengths.endless_end_ms);
}

/* ERROR_CORRUPT names a used row that can't be read; unused ones are then left out. */
bool rows_read(struct db *db, const struct row_query *filter, struct row_list *rows, struct error *err);
/* The rows that Druid has recorded for carrying into the version of this task's locks. */
bool rows_read_marked_for_upgrade(struct db *db, const char *task_id, struct row_list *rows, struct error *err);

/* An upgrade row that a task did not ask for. */
struct misfiled_mark {
    const char *task_id; /* NULL if there is none */
    const char *segment_id;
};

/* After `task_id` has asked Druid to mark `segments`: finds one that went to another task instead, whose lock is newer
 * than `lock_version` and than the segment. That task would both read the segment and carry it over. */
bool rows_find_misfiled_mark(struct db *db, const char *task_id, const char *lock_version,
                             const struct data_segment_list *segments, struct arena *arena, struct misfiled_mark *found,
                             struct error *err);
/* Whether Druid has any upgrade row for the task. */
bool rows_have_marks(struct db *db, const char *task_id, bool *found, struct error *err);

/* Appends under way: ids that were allocated and not yet committed, as rows whose loadSpec is made up. */
bool rows_read_pending(struct db *db, const struct row_query *filter, struct row_list *rows, struct error *err);
/* Adds the intervals of all pending segments, committed or not. Druid refuses a new version that cuts one apart. */
bool rows_read_allocated(struct db *db, const struct row_query *filter, struct interval_list *intervals,
                         struct error *err);

/* The highest version among the rows, in `arena`; "" if there is none. */
bool rows_newest_version(struct db *db, const struct row_query *filter, struct arena *arena, const char **version,
                         struct error *err);
/* An array, which the caller owns, of the loadSpecs of the datasource's newest segments. It has those that tamp wrote
 * only if Druid has written none lately. On failure: NULL. */
struct json *rows_newest_load_specs(struct db *db, const char *datasource, struct error *err);
/* Whether any row's payload holds `text`. */
bool rows_mention(struct db *db, const struct row_query *filter, const char *text, bool *found, struct error *err);
/* Whether the table has the columns that Druid adds when centralized schemas are first turned on. */
bool rows_can_have_schemas(struct db *db, bool *found, struct error *err);
/* Whether there is a row with this id, used or not. */
bool rows_have_id(struct db *db, const char *id, bool *found, struct error *err);
