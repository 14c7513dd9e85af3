/* sample.h: a few of the intervals that a plan would compact, and their tasks, for a preview. Pure. */
#pragma once

#include "coordinator/plan/plan.h"

struct sample_query {
    const char *datasource;          /* NULL for all */
    const struct interval *interval; /* only task intervals that overlap it; may be NULL */
    size_t size;
};

struct plan_sample {
    struct plan_position *items; /* the caller frees them */
    size_t count, capacity;
    size_t candidate_count;     /* how many there were to choose from */
    size_t skipped_datasources; /* that have candidates, and none in the sample */
};

/* Chooses among the intervals that are due, or would be but for a hold. Those that are too recent count only if the
 * query names an interval, or their datasource has no others. The datasources take turns. Each gives its largest
 * interval, and then others that are spread evenly over time; the largest of all comes first. */
struct plan_sample plan_sample(const struct plan *plan, struct sample_query query);
/* The task that would run on an interval of a sample. The caller releases it. On failure: NULL. */
struct task_record *plan_sample_task(struct plan_position position, struct error *err);
