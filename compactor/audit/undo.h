/* undo.h: reads what an undo needs from the ledger and from Druid's tables, and plans it. It changes nothing, so
 * `tampctl undo --dry-run` and the leader share it. docs/undo.md explains the whole. */
#pragma once

#include "compactor/audit/undo_plan.h"

#define UNDO_RUNNER "undo"

struct undo_source {
    struct db *db;
    const char *schema; /* the ledger's */
    bool is_live;       /* false in a sandbox, which has no pending segments */
};

/* What an operator has asked to undo. */
struct undo_selection {
    const char *datasource;
    struct past_tasks tasks; /* of the datasource since the first that was asked for, without lineages */
    struct undo_groups groups;
    const struct past_task *named; /* the task that was asked for by its id, or NULL */
};

/* Selects the task `task_id`, or if that is NULL, those of the datasource that finished at or after `since_ms`.
 * Fails as past_task_locate() does. Free the selection in either case. */
bool undo_select(const struct undo_source *source, const char *task_id, const char *datasource, int64_t since_ms,
                 struct undo_selection *selection, struct error *err);
void undo_selection_free(struct undo_selection *selection);
/* Says why a selection has no group. */
void undo_explain_empty(const struct undo_selection *selection, int64_t since_ms, struct error *err);

/* One group's undo, as the tables stood at one moment. */
struct undo {
    struct undo_group group; /* with the interval of undo_reach() */
    struct past_tasks tasks;
    struct row_list rows;
    struct visible_segments visible;
    struct undo_plan plan;
    struct error refusal; /* why there is no plan; else its kind is ERROR_NONE */
};

/* False only if the database failed. The result borrows `datasource` and the ids. Free it in either case. */
bool undo_read(const struct undo_source *source, const char *datasource, const struct undo_group *group,
               struct undo *undo, struct error *err);
void undo_free(struct undo *undo);

/* For a task that has just ended. `rows` are all in its interval, used or not. It does not look for the files. */
bool undo_would_work(const struct task_record *task, const struct lineage *lineage, struct row_list *rows);

/* The loadSpecs of the files that come back, in a new array. */
struct json *undo_load_specs(const struct undo *undo);
/* Turns the reason for which the file at that position was not found into the undo's refusal. */
void undo_explain_missing_file(const struct undo *undo, size_t position, struct error *err);

/* What an undo's task holds in place of Druid's payload. */
struct undo_order {
    struct undo_group group;
    bool checks_files;
};

/* The ids live in `arena`. A damaged payload names no task. */
struct undo_order undo_order_of(const struct task_record *task, struct arena *arena);

/* Fills in the record of a new task, which has its id and datasource, from the undo as it stands now. */
void undo_task_describe(struct task_record *task, const struct undo *undo, bool checks_files);
