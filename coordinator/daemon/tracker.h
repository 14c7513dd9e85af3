/* tracker.h: all of the daemon's talk with the ledger and the Overlord, done in steps on a background thread.
 * The main thread sets `orders`, has the thread call tracker_step(), and reads `news` once that has returned. So a
 * decision is always made on the history that the step before it left. */
#pragma once

#include "coordinator/daemon/leader.h"

enum {
    TRACKER_MAX_FDS = 1 + RUNNER_COUNT
};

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
    bool leader;
    const struct history *history; /* NULL until the ledger has been read; the pointer changes when the contents do */
    const struct cluster *cluster; /* NULL until an Overlord has answered */
    struct retry ledger;
    struct retry overlord;
    const struct retry *stuck; /* a runner or an audit that has been failing for long, or NULL */
    struct task_list settled;  /* in this step */
    size_t open_count;
    int64_t catalog_wanted_ms; /* a task waits for a catalog begun after this; 0 if none does */
    int64_t retry_after_ms;    /* the Overlord pushed back in this step; -1 if it did not */
    int64_t next_step_at;      /* on the monotonic clock */
    int fds[TRACKER_MAX_FDS];  /* when one is readable, step sooner; -1 where unused */
};

struct tracker {
    struct tracker_input orders;
    struct tracker_output news;
    /* Private. */
    struct ledger *ledger;
    struct overlord *overlord;
    struct leader leader;
    struct digest runners_hash;
    int64_t surveyed_at;
    int64_t ledger_read_at;
};

void tracker_init(struct tracker *tracker);
/* `argument` is the tracker. */
void tracker_step(void *argument);
/* Gives up the lead. Druid's tasks go on, for the next leader to adopt. */
void tracker_close(struct tracker *tracker);
