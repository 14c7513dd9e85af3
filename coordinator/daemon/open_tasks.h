/* open_tasks.h: the leader's open tasks and its history, kept in step with the ledger. It lasts for one term of
 * leadership. A function that returns false has met a ledger that can't be written: the term is over. */
#pragma once

#include "coordinator/daemon/retry.h"
#include "metadata/ledger/ledger.h"

struct open_task {
    struct task_record *record;      /* the working copy, which runners change */
    const struct task_record *shown; /* its last copy in the history */
    int64_t audited_ms;              /* 0 until it has been */
    struct retry audit;
};

struct docket {
    struct ledger *ledger;
    struct history *history;
    const struct history *stored; /* as of the last docket_store() */
    int64_t stored_at;            /* on the monotonic clock */
    bool unstored;                /* `history` differs from `stored` */
    bool unpublished;             /* `history` has changed since its reader last cleared this */
    struct {
        struct open_task *items;
        size_t count, capacity;
    } open;
};

/* Reads the ledger, and takes over the tasks that are not yet settled. */
bool docket_open(struct docket *docket, struct ledger *ledger, struct error *err);
/* Accepts a zeroed docket. */
void docket_close(struct docket *docket);

/* The history, for a change. */
struct history *docket_edit(struct docket *docket);
/* Stores new tasks as `intent`, all or none, and opens copies of them, which come last in `open`. One that overlaps
 * an open task is refused. */
bool docket_add(struct docket *docket, struct task_record *const *tasks, size_t count, struct error *err);
/* NULL unless the task is open. */
struct open_task *docket_find(struct docket *docket, const char *id);
/* Closes a task whose settled copy is in the history. The last open task takes its place. */
void docket_remove(struct docket *docket, struct open_task *task);

/* Copies what runners have changed into the history, and logs the tasks that have ended. Records may move. */
void docket_sync(struct docket *docket);
/* Writes the history's changes to the ledger. */
bool docket_store(struct docket *docket, struct error *err);
