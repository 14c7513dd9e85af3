/* backlog.h: one datasource's verdicts, and the order in which its due intervals will start. Never changes once built.
 * Every interval is judged as if no task were open, and plans hand that on for as long as it holds. The intervals that
 * have a task are laid over it, so a task's start or end costs no pass over the others. */
#pragma once

#include "coordinator/plan/verdict/judge.h"

struct due_interval {
    uint32_t task_interval;
    float score;    /* gain for cost */
    int32_t slots;  /* at its smallest */
    uint8_t runner; /* into `runner_table` */
};

/* A place in the order of the due intervals. A plain value: copy the backlog's `first`, and move the copy. */
struct due_cursor {
    size_t position;
    struct due_interval due; /* the one at that position */
    size_t best, oldest;     /* for backlog_advance() alone */
};

/* What one runner has yet to do. */
struct runner_load {
    int64_t tasks;
    int64_t bytes;
    int64_t due_tasks;
};

struct backlog {
    struct valid_until valid_until;
    size_t due_count;
    struct due_cursor first; /* if any is due */
    struct tally by_verdict[VERDICT_COUNT];
    int64_t oldest_due_ms;
    int64_t finding_count;
    /* These two cover what runs, is due, or waits only for a pause, a retry, a lock or a window. */
    struct runner_load loads[RUNNER_COUNT];
    int64_t segments_saved;

    /* Private. */
    const struct idle_backlog *idle;
    struct {
        uint32_t *items; /* the task intervals that have a task, ascending */
        size_t count, capacity;
    } running;
    int64_t tasks_begun;
};

/* `previous` is NULL, or was judged on the same layout and config; it lends its verdicts if they still hold. */
const struct backlog *backlog_build(const struct datasource_context *context, const struct backlog *previous);
/* Accepts NULL. */
void backlog_release(const struct backlog *backlog);

enum verdict backlog_verdict(const struct backlog *backlog, size_t task_interval);
/* Moves on to the next due interval. False after the last. */
bool backlog_advance(const struct backlog *backlog, struct due_cursor *cursor);
