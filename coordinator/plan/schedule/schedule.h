/* schedule.h: what to start and stop now. Pure, like the plan that it reads. */
#pragma once

#include "common/random.h"
#include "coordinator/plan/plan.h"

/* How fast submissions may go. Kept in memory from one decision to the next; starts zeroed. */
struct pacing {
    int64_t next_submit_ms;
    int64_t gap_ms;   /* beyond the configured one; grows when the Overlord pushes back, and shrinks again */
    bool has_started; /* any task yet. A new process probes an outage at once: its fault may just have been mended */
    /* No task can end while the Overlord is away, so timeouts count from its return. INSTANT_MAX until then. */
    int64_t timeouts_from_ms;
};

/* The Overlord answered 429 or 503, and asked for this wait (0: it named none). */
void pacing_slow_down(struct pacing *pacing, int64_t retry_after_ms, int64_t now_ms);

struct cancellation {
    const char *task_id;
    enum task_outcome outcome; /* failed at its timeout; otherwise cancelled */
    const char *reason;
};

struct answer {
    int64_t request_id;
    bool accepted;
    const char *message;
};

/* Strings live in `arena`. */
struct decision {
    struct arena arena;
    struct {
        struct task_record **items; /* complete records in the state `intent`, in order */
        size_t count, capacity;
    } starts;
    struct {
        struct cancellation *items;
        size_t count, capacity;
    } cancellations;
    struct {
        struct answer *items; /* to `run` requests that are now carried out in full, or refused */
        size_t count, capacity;
    } answers;
    int64_t again_ms; /* when the clock alone may change the decision; INSTANT_MAX for never */
    bool work_waits;  /* something due waits only for our own tasks, the pacing, or an outage's first probes */
};

/* Decides at the plan's `now_ms`, and counts the starts against `pacing`. Overwrites `*decision`. */
void schedule_decide(const struct plan *plan, struct pacing *pacing, struct random *random, struct decision *decision);
/* Also releases the records in `starts`: retain those that are kept. */
void decision_free(struct decision *decision);
