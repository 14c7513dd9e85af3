/* work.h: what a task on one interval would be: major or minor, what it would rewrite, and what that would gain. */
#pragma once

#include "coordinator/plan/verdict/datasource_context.h"

enum {
    WORK_MAX_BUCKETS = 100000 /* that one task interval may be cut into */
};

struct work {
    const struct runner_traits *runner;
    enum task_mode mode;
    int64_t absorb_bytes; /* a minor also rewrites the earlier results of up to this size; -1 for none */
    int64_t rewrite_segments;
    int64_t rewrite_bytes;
    int64_t output_segments;  /* an estimate */
    int64_t waiting_since_ms; /* when the oldest stale segment came; with none, the newest segment */
};

/* Why no minor task can run on the task interval, whatever its stale share; NULL if one can. */
const char *work_why_not_minor(const struct datasource_context *context, const struct task_interval *task_interval,
                               const struct runner_traits *runner);
/* Whether the stale share of the bytes is below `minorBelowPercent`. */
bool work_is_small_share(const struct datasource_context *context, const struct task_interval *task_interval);

/* `minor_touched`: minors have run on the task interval, so that it may hold their results. */
struct work work_plan(const struct datasource_context *context, const struct task_interval *task_interval,
                      const struct runner_traits *runner, enum task_mode mode, bool minor_touched);
/* False for a segment that a minor carries over as it is. */
bool work_rewrites(const struct datasource_context *context, const struct task_interval *task_interval,
                   const struct work *work, const struct member *member);

/* About how many target buckets the task interval spans. */
int64_t work_bucket_count(const struct datasource_context *context, const struct task_interval *task_interval);
/* The slots that the task takes with so many subtasks, where the config leaves their number open; 1 if it is local. */
int32_t work_slots(const struct datasource_context *context, const struct task_interval *task_interval,
                   const struct work *work, int32_t sub_tasks);
