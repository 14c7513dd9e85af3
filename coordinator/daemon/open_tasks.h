/* open_tasks.h: the leader's open tasks and its history, kept in step with the ledger. It lasts for one term of
 * leadership. A function that returns false has met a ledger that can't be written: the lead is over. */
#pragma once

#include "coordinator/daemon/retry.h"
#include "metadata/ledger/ledger.h"

struct open_task {
    struct task_record *record;      /* the working copy, which runners change */
    const struct task_record *shown; /* its last copy in the history */
    int64_t audited_ms;              /* 0 until it has been */
    struct retry audit;
};

struct open_tasks {
    struct ledger *ledger;
    struct history *history;
    const struct history *stored; /* as of the last open_tasks_store() */
    int64_t stored_at;            /* on the monotonic clock */
    bool unstored;                /* `history` differs from `stored` */
    bool unpublished;             /* `history` has changed since its reader last cleared this */
    struct {
        struct open_task *items;
        size_t count, capacity;
    } open;
};

/* Reads the ledger, and takes over the tasks that are not yet settled. */
bool open_tasks_load(struct open_tasks *open_tasks, struct ledger *ledger, struct error *err);
/* Accepts zeroed open tasks. */
void open_tasks_close(struct open_tasks *open_tasks);

/* The history, for a change. */
struct history *open_tasks_edit(struct open_tasks *open_tasks);
/* Stores new tasks as `intent`, all or none, and opens copies of them, which come last in `open`. One that overlaps
 * an open task is refused. */
bool open_tasks_add(struct open_tasks *open_tasks, struct task_record *const *tasks, size_t count, struct error *err);
/* NULL unless the task is open. */
struct open_task *open_tasks_find(struct open_tasks *open_tasks, const char *id);
/* Closes a task whose settled copy is in the history. The last open task takes its place. */
void open_tasks_remove(struct open_tasks *open_tasks, struct open_task *task);

/* Copies what runners have changed into the history, and logs the tasks that have ended. Records may move. */
void open_tasks_sync(struct open_tasks *open_tasks);
/* Writes the history's changes to the ledger. */
bool open_tasks_store(struct open_tasks *open_tasks, struct error *err);
