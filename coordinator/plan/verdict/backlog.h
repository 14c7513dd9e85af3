/* backlog.h: one datasource's verdicts, and the order in which its due intervals will start.
 * Holds no pointer into a plan's input, so plans hand it on for as long as it holds. Never changes once built. */
#pragma once

#include "coordinator/plan/verdict/judge.h"

struct due_interval {
    uint32_t task_interval;
    float score;    /* gain for cost */
    int32_t slots;  /* at its smallest */
    uint8_t runner; /* into `runner_table` */
};

/* What one runner has yet to do. */
struct runner_load {
    int64_t tasks;
    int64_t bytes;
    int64_t due_tasks;
};

struct backlog {
    struct refcount refs;
    struct buffer signature; /* of the context that it was judged in */
    struct valid_until valid_until;

    uint8_t *verdicts;   /* for each task interval: enum verdict */
    uint32_t *positions; /* for each due task interval: its place in `due`; NULL if none is due */
    struct due_interval *due;
    size_t due_count;
    struct tally by_verdict[VERDICT_COUNT];
    int64_t oldest_due_ms;
    int64_t finding_count;
    /* These two cover what runs, is due, or waits only for a pause, a retry, a lock or a window. */
    struct runner_load loads[RUNNER_COUNT];
    int64_t segments_saved;
};

/* `previous` is NULL, or was judged on the same layout and config; it is given again if it still holds.
 * The caller owns one reference. */
const struct backlog *backlog_build(const struct datasource_context *context, const struct backlog *previous);
/* Accepts NULL. */
void backlog_release(const struct backlog *shared);
