/* slots.h: the room that there is for tasks, and what takes it up. A plain value.
 * Tasks on Druid take its slots. Local tasks have limits of their own, but while any is open they hold one slot
 * together, for the placeholders of their commits. In a sandbox the local limit is all there is. */
#pragma once

#include "coordinator/plan/runners.h"

enum {
    /* The most that tasks which share a slot may read together. So much merges in less time than a peon takes to start.
     */
    SHARED_SLOT_BYTES = 500 * 1000 * 1000,
    SHARED_SLOT_SEGMENTS = 5000,
};

struct slots {
    bool sandbox;
    int32_t total;
    int32_t largest_task; /* may exceed `total` where that is only a default: such a task runs alone */
    int32_t ours;         /* taken by our tasks on Druid */
    int32_t foreign;      /* by the compaction tasks of others */
    int32_t placeholders;
    int32_t max_sharers; /* tasks in one slot, on a runner that shares them */

    int32_t local_limit; /* of open local tasks that are not small */
    int32_t local_extra; /* small ones may be open beyond that, so that one commit publishes many */
    int32_t local_open;
    int32_t local_large;
};

enum fit {
    FIT_NOW,
    FIT_AFTER_OURS,   /* once tasks of ours end; taking other work meanwhile could put it off for ever */
    FIT_AFTER_OTHERS, /* not before others free slots, so smaller tasks may as well pass */
    FIT_NEVER,
};

/* The limits, with the open tasks of the ledger and of the cluster counted against them. */
struct slots slots_count(const struct plan_input *input);
int32_t slots_used(const struct slots *slots);
/* For a task of that many slots and bytes. */
enum fit slots_fit(const struct slots *slots, const struct runner_traits *runner, int32_t needed, int64_t bytes);
/* Counts a task that has not yet ended. */
void slots_take(struct slots *slots, const struct task_record *task);
/* How many tasks of this mean size the runner puts into one slot. */
int32_t slots_sharers(const struct slots *slots, const struct runner_traits *runner, int64_t mean_bytes);
/* How many tasks of this mean size the runner can have open at once, at one slot each. */
int32_t slots_width(const struct slots *slots, const struct runner_traits *runner, int64_t mean_bytes);

/* What a task counts for in fair sharing and against its datasource's `maxSlots`. */
static inline int32_t task_share(const struct task_record *task)
{
    return task->worker_task != NULL ? task->slots : MAX_OF(task->slots, 1);
}

/* The time of a task that has ended, from its submission on: a slot is as much taken while the task is queued. */
static inline double task_elapsed_ms(const struct task_record *task)
{
    return (double)MAX_OF(task->finished_ms - task->created_ms, 1);
}

static inline double task_slot_ms(const struct task_record *task)
{
    return task_elapsed_ms(task) * task_share(task);
}
