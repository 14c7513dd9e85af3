/* leader.h: what the leader does, from winning the lock to losing it: it keeps the open tasks and the history in step
 * with the ledger, hands tasks to their runners, and serves operators' requests. Its calls wait only for the ledger and
 * the Overlord, with deadlines. A runner that fails is left alone for a while. A function that returns false has met a
 * ledger that can't be written: the lead is over, and the leader must be closed. */
#pragma once

#include "compactor/publish/context.h"
#include "coordinator/daemon/retry.h"
#include "coordinator/plan/runners.h"
#include "coordinator/plan/schedule/schedule.h"
#include "metadata/ledger/archive.h"

struct child;
struct leader;

/* Reads the ledger, and takes over the tasks that are not yet settled. Borrows all three, as in context.h. On failure:
 * NULL. */
struct leader *leader_open(struct ledger *ledger, struct storage_queue *chores, struct child *first_child,
                           struct error *err);
/* Ends the merges on this machine. Druid's tasks go on, for the next leader to adopt. Accepts NULL. */
void leader_close(struct leader *leader);

/* Call it before the two below, in each step. `overlord` may be NULL, and is borrowed until the next call. Tasks
 * outlast a change of either, unless deep storage has moved from under them. */
bool leader_configure(struct leader *leader, const struct config *config, struct overlord *overlord,
                      bool overlord_is_down, struct error *err);
/* Carries out a decision that was made on this leader's latest history. `plan` may be NULL. */
bool leader_obey(struct leader *leader, const struct plan *plan, const struct decision *decision, struct error *err);
/* Serves new requests, polls the runners, and audits what has ended. Then judges the tasks whose result `plan` (may be
 * NULL) has seen, and adds each to `settled`. */
bool leader_work(struct leader *leader, const struct plan *plan, struct task_list *settled, struct error *err);

struct leader_status {
    size_t open_count;
    size_t unfinished_count;
    bool has_local_task;       /* one that is unfinished, and needs deep storage */
    bool has_freed_slots;      /* a task has ended since the last status */
    bool has_requests;         /* one has been announced, and not yet read */
    size_t audited_count;      /* of the tasks that wait only for a catalog begun after the next */
    int64_t catalog_wanted_ms; /* 0 if none does */
    bool catalog_is_urgent;    /* one of them may bear on what starts next, or someone may be waiting for it */
    int64_t retry_after_ms;    /* the Overlord has pushed back since the last status; -1 if it has not */
    const struct retry *stuck; /* a runner or an audit that has been failing for long, or NULL */
    int fds[RUNNER_COUNT + 2]; /* when one is readable, there is work; -1 where unused */
};

/* Valid until the next call on the leader. */
struct leader_status leader_take_status(struct leader *leader);
/* A copy, if the history has changed since the last call; else NULL. `*only_progress` says that nothing has changed but
 * the reports of running tasks, which planning does not read. */
const struct history *leader_take_history(struct leader *leader, bool *only_progress);
