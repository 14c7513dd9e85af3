/* runner.h: carries tasks from `intent` to `finished`. All calls come from the thread that owns the ledger, and block
 * only for calls that have deadlines.
 *
 * A runner changes a record in place, and makes each move with ledger_move_task() before the side effect that it
 * announces. `report`, `started_ms` and `error` may change without a save. A function returns false when a server or
 * the ledger failed: the tasks stay open, and the caller tries again later. A task's own failure is an outcome. */
#pragma once

#include "compactor/publish/context.h"

/* Each runner's own struct starts with this. */
struct runner {
    const struct runner_type *type;
};

struct runner_type {
    const char *name;
    /* Starts a task that this process has just planned and saved as `intent`. */
    bool (*start)(struct runner *runner, struct task_record *task, struct error *err);
    /* Moves all of the runner's unfinished tasks on. That includes an `intent` whose start failed, and tasks that an
     * earlier process left, by the ledger's recovery table. */
    bool (*poll)(struct runner *runner, struct task_record *const *tasks, size_t count, struct error *err);
    /* Stops a task that was saved as `cancelling`, with its outcome and error. Polling repeats this until it ends. */
    bool (*cancel)(struct runner *runner, struct task_record *task, struct error *err);
    /* Readable when a poll would find news, or -1. May be NULL. */
    int (*wake_fd)(const struct runner *runner);
    /* Ends child processes, and leaves the ledger as it is: the next leader recovers from there. */
    void (*free)(struct runner *runner);
};

/* To `finished`, now. `error` may be NULL. */
struct task_move runner_finishing_move(enum task_outcome outcome, const char *error);
/* Makes that move. */
bool runner_finish(const struct runner_context *context, struct task_record *task, enum task_outcome outcome,
                   const char *error, struct error *err);

/* Sends `compact` tasks to Druid's cluster. Needs an Overlord. */
struct runner *druid_runner_new(const struct runner_context *context);
