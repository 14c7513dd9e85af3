/* lineage.h: which segments a task replaced, and by which. It outlives the task's inputs and payload in the ledger, and
 * is what an undo works from. Only an undo reads it, so it is no part of a task's record. */
#pragma once

#include "metadata/db.h"
#include "metadata/ledger/record.h"

/* Stands for a loadSpec. A later version may carry a segment over under a new id, but its file stays the same. */
struct file_key {
    char hex[24];
};

struct file_key file_key_of(const char *load_spec);

struct lineage_segment {
    struct interval interval;
    const char *version;
    int32_t partition;
    struct file_key file;
    bool tombstone;
    bool kept;    /* an input that the new version carries over as it is */
    bool partial; /* an input that was only partly visible, or only partly replaced */

    /* For the report, and not stored. */
    int64_t size_bytes;
    int32_t rows; /* -1 if unknown */
};

/* Druid's id for it, in `arena`. */
const char *lineage_segment_id(const struct lineage_segment *segment, const char *datasource, struct arena *arena);

struct lineage_segments {
    const struct lineage_segment *items; /* in the order of segment_compare() */
    size_t count;
};

struct lineage {
    struct lineage_segments inputs;  /* what was visible under the outputs */
    struct lineage_segments outputs; /* what the task wrote, tombstones included */
    const char *const *versions;     /* that the task and its repairs published */
    size_t version_count;
    const char *unknown; /* why the inputs could not be found out, or NULL */
};

/* What an undo needs to know of a task. */
struct past_task {
    const char *id;
    struct interval interval;
    int64_t finished_ms;
    int64_t request_id;
    struct digest config_hash;
    bool is_undo;
    bool is_open; /* not yet settled, so its audit may still be to come */
    enum task_outcome outcome;
    const char *error;
    const char *undone_by;         /* the undo's task id, or NULL */
    const struct lineage *lineage; /* NULL if it was not read, or if a tamp that kept none ran the task */
};

/* Starts zeroed. In the order in which the tasks finished. Strings and lineages live in `arena`. */
struct past_tasks {
    struct past_task *items;
    size_t count, capacity;
    struct arena arena;
};

void past_tasks_free(struct past_tasks *tasks);

/* The datasource's tasks that overlap the interval, and finished at or after the instant. */
struct past_query {
    const char *datasource;
    struct interval interval;
    int64_t since_ms;
    bool with_lineage;
};

/* Adds those that succeeded, and all undos. A read-only role will do, and a ledger of any version. */
bool past_tasks_read(struct db *db, const char *schema, const struct past_query *query, struct past_tasks *tasks,
                     struct error *err);

/* Sets the datasource, in `arena`, and the time of a task that has published. Fails with ERROR_NOT_FOUND if there is no
 * such task, and with ERROR_CONFLICT and the reason if it is no compaction or has published nothing. */
bool past_task_locate(struct db *db, const char *schema, const char *task_id, struct arena *arena,
                      struct past_query *query, struct error *err);

/* Stores a task's lineage, unless it has one: rows may have been killed since that was found. In the same statement,
 * marks the tasks in `undone` as undone by it. */
bool lineage_save(struct db *db, const char *schema, const char *task_id, const struct lineage *lineage,
                  const char *const *undone, size_t undone_count, struct error *err);

/* The stored form, which the caller frees, and back. */
char *lineage_print(const struct lineage *lineage);
bool lineage_parse(const char *text, struct arena *arena, struct lineage *lineage, struct error *err);
