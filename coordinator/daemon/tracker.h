/* tracker.h: all of the daemon's talk with the ledger and the Overlord, done in steps on a background thread. It keeps
 * both connections, surveys the cluster, and stands by or leads. The main thread sets `input`, has the thread call
 * tracker_step(), and reads `output` once that has returned. So a decision is always made on the history that the step
 * before it left. */
#pragma once

#include "compactor/runner/embedded/child.h"
#include "coordinator/daemon/leader.h"

/* Borrowed for the step. */
struct tracker_input {
    const struct config *config;
    const struct plan *plan; /* NULL before the first */
    struct decision decision;
    bool work_waits; /* keep the view of the cluster fresh: a slot may come free */
};

/* Owned by the tracker, and valid until the next step. */
struct tracker_output {
    const struct config *config; /* that the runners and the cluster's locks go by */
    bool leads;
    struct leader_status status;        /* that of no task unless it leads */
    const struct history *history;      /* NULL until the ledger has been read; kept while only reports change */
    const struct history *live_history; /* the same, with the latest reports */
    const struct cluster *cluster;      /* NULL until an Overlord has answered */
    struct retry ledger;
    struct retry overlord;
    struct task_list settled; /* in this step */
    int64_t next_step_at;     /* on the monotonic clock */
};

struct tracker {
    struct tracker_input input;
    struct tracker_output output;
    atomic_int_fast64_t locked_ms; /* when it last won the leader's lock; may be read during a step */
    /* Private. */
    bool runs_once;
    struct child first_child;
    struct storage_queue *chores;
    struct ledger *ledger;
    struct overlord *overlord;
    struct leader *leader; /* NULL unless it leads */
    struct digest runners_hash;
    int64_t surveyed_at;
    int64_t ledger_read_at;
};

/* Borrows `chores`. */
void tracker_init(struct tracker *tracker, struct storage_queue *chores, bool runs_once);
/* `argument` is the tracker. */
void tracker_step(void *argument);
/* Gives up the lead. Druid's tasks go on, for the next leader to adopt. */
void tracker_close(struct tracker *tracker);
