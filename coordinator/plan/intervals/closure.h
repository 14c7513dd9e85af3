/* closure.h: cuts a timeline into task intervals. An interval is closed when no target bucket crosses its edge, nor any
 * chunk that is visible inside it; a task on any other could hide rows that it did not read.
 * Takes O(n log n), however many buckets a chunk spans. */
#pragma once

#include "coordinator/config/policy.h"
#include "coordinator/plan/intervals/valid_until.h"
#include "segment/snapshot.h"
#include "segment/timeline.h"

struct interval_bounds {
    struct interval interval;
    uint16_t age_rule; /* into the policy's age rules */
    bool closed;       /* false: a piece of a chunk that needs no task, left over beside intervals that do */
};

struct interval_bounds_list {
    struct interval_bounds *items;
    size_t count, capacity;
};

struct closure_input {
    const struct snapshot *snapshot;
    const struct timeline *timeline;
    const struct policy *policy; /* NULL: there is no target granularity */
    /* Whether a task may be wanted for this visible chunk. Such chunks get the smallest closed intervals. */
    bool (*wants_task)(void *context, const struct chunk *chunk, size_t age_rule);
    void *context;
};

/* Ascending, disjoint task intervals that cover every slice, hazard and bad row. The caller frees `items`. */
struct interval_bounds_list closure_cut(const struct closure_input *input, struct valid_until *valid_until);

/* Tombstones that reach eternity hold no row, and would tie all of time into one interval. So they widen no task
 * interval. */
bool chunk_is_endless_tombstone(const struct chunk *chunk);
/* Where a bad row counts as lying: never nowhere. */
struct interval bad_row_span(const struct bad_row *row);
