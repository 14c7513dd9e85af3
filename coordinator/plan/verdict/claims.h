/* claims.h: who else is at work where: open tasks and locks, indexed by datasource and interval. */
#pragma once

#include "coordinator/plan/plan.h"

/* A task or a lock. Borrows from the plan's input. */
struct claim {
    const char *datasource;
    struct interval interval;
    int64_t reach_ms; /* the latest end among this and the datasource's earlier claims */
    const char *task_id;
    const struct task_record *task; /* NULL unless the task is in our ledger */
    const struct lock *lock;        /* NULL for a task */
};

/* Sorted by datasource, then by interval. */
struct claim_list {
    const struct claim *items;
    size_t count;
};

/* Our tasks that are not yet settled, and the compaction tasks of others. */
struct claim_list claims_of_tasks(const struct plan_input *input, struct arena *arena);
/* The locks of others: the cluster's, else the catalog's. */
struct claim_list claims_of_locks(const struct plan_input *input, struct arena *arena);
/* Those of one datasource. */
struct claim_list claims_on(struct claim_list claims, const char *datasource);
/* Among one datasource's claims, the first after `after` (NULL: from the start) that overlaps the interval, or NULL. */
const struct claim *claims_next(struct claim_list claims, struct interval interval, const struct claim *after);

/* Whether one of the cluster's tasks is also in the ledger, which knows it better. */
bool claims_task_is_ours(const struct plan_input *input, const struct cluster_task *task);
