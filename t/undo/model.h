/* model.h: one datasource's segments table, files and tasks in memory, beside an account of which data rows a query
 * should see. The account knows nothing of segments. Commits, lineages and undos are worked out by the real code.
 * Time is counted in slots of six hours, and a chunk is 1, 4 or 8 slots wide. */
#pragma once

#include "common/random.h"
#include "compactor/audit/undo.h"

enum {
    MODEL_SLOTS = 16,
    MODEL_MAX_DATA_ROWS = 512,
};

struct data_row {
    int slot;
    bool is_replaced;       /* by an ingestion or a drop, and so gone for good */
    const char *dropped_by; /* the task whose filter took it, until that is undone */
};

struct model_file {
    bool holds[MODEL_MAX_DATA_ROWS];
    bool is_deleted;
};

/* Start with a seed in `random`, and all else zeroed. */
struct model {
    struct random random;
    int64_t ticks;
    struct row_list rows;
    struct past_tasks tasks;
    struct interval_list allocated;
    struct data_row data[MODEL_MAX_DATA_ROWS];
    size_t data_count;
    struct {
        struct model_file *items;
        size_t count, capacity;
    } files;
};

void model_free(struct model *model);
/* The chunk of that width around the slot. */
struct interval model_chunk(int slot, int width);
bool model_chance(struct model *model, int percent);

/* Replaces the chunk. */
void model_ingest(struct model *model, struct interval chunk, int segments);
/* Adds a segment to the chunk that is visible at the slot, or else to a new one. */
void model_append(struct model *model, int slot, int width);
/* Marks all that overlaps the chunk unused, as an operator would. */
void model_drop(struct model *model, struct interval chunk);
/* Marks what is overshadowed unused, as the Coordinator would. */
void model_retire(struct model *model);
/* Deletes that share of the unused rows, and their files unless a used row names them. */
void model_kill(struct model *model, int percent);

struct model_task {
    int slot;
    int width;        /* of its outputs; its interval grows to hold its inputs */
    int drop_percent; /* of the rows, by its filter */
    int late_appends; /* that come after it is planned */
    bool is_minor;
    bool is_druids; /* it reads some of the late appends, and does not name its outputs */
};

/* The task's id, or NULL if there was nothing to do or its commit was refused. */
const char *model_compact(struct model *model, struct model_task order);

/* `task_id` is as for undo_groups_find(). Undoes each group, and stops at the first that is refused. */
bool model_undo(struct model *model, const char *task_id, int64_t since_ms, struct error *err);

/* NULL if queries see each row once that they should, and no other. Otherwise what is wrong. */
const char *model_find_fault(struct model *model);
/* The visible chunks as "0+4:2 4+1:t", which gives each one's first slot, width, and its segments or a tombstone. */
const char *model_describe(struct model *model);
