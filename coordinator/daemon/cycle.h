/* cycle.h: the main thread's work: take in what the background threads found, plan, decide, and hand the decision back.
 * Nothing here blocks on the network. */
#pragma once

#include "coordinator/daemon/api/api.h"
#include "coordinator/daemon/catalog_poller.h"
#include "coordinator/daemon/tracker.h"

/* Must stay in place while it is open. */
struct cycle {
    const struct config *config;
    struct api *api; /* borrowed; may be NULL */
    struct health health;
    struct catalog_poller poller;
    struct tracker tracker;
    struct background_thread *tracker_thread;
    struct storage_queue *chores;
    struct retry storage;  /* how the chores find deep storage */
    int64_t step_began_at; /* on the monotonic clock */
    int64_t failed_tasks;
    bool is_quiet;     /* it leads, nothing runs, and nothing can start */
    bool is_reloading; /* the owner sets it while a new config is being read: no task starts under the old one */
    bool is_in_effect; /* the config is: tasks have had a chance to start under it */

    /* Private. What the tracker last reported is kept here, because its own copy is out of reach during a step. */
    const struct history *history, *live_history;
    const struct cluster *cluster;
    int64_t catalog_wanted_ms;
    int64_t started_at; /* the last task, on the monotonic clock */
    const struct plan *plan;
    bool plan_is_decided;
    int64_t decide_again_ms;
    int64_t stepped_polls; /* the poller's count at the last step */
    int64_t heeded_request_id;
    int64_t heeded_locked_ms;
    int64_t starts_after_ms; /* nothing starts on a catalog that was not begun after this */
    int64_t next_progress_ms;
    struct pacing pacing;
    struct random random;
};

/* Takes over the reference to `config`. Close the cycle also after a failure. */
bool cycle_open(struct cycle *cycle, const struct config *config, bool runs_once, struct error *err);
/* False if a thread is still stuck in a call after `wait_ms`: then nothing is freed, and the process must end. */
bool cycle_close(struct cycle *cycle, int wait_ms);

/* Takes over the reference to a new config. */
void cycle_reconfigure(struct cycle *cycle, const struct config *config);
/* Takes in the results of background threads that have ended. */
void cycle_collect(struct cycle *cycle);
/* Does what is due; `woken` says that one of the tracker's descriptors is readable. Returns when to call again at the
 * latest, on the monotonic clock. */
int64_t cycle_advance(struct cycle *cycle, bool woken);
