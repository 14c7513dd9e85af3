/* druid_limits.h: the tasks that Druid is sure to fail, or to carry out without ever reaching the wanted state. Pure.
 */
#pragma once

#include "segment/compact_task.h"
#include "segment/hold.h"

/* Zeroed, there is none. The texts are static. */
struct druid_limit {
    enum hold hold;
    const char *problem;
    const char *cure;
};

/* Whoever merges: what the release can't load or record. `release` is 0 if it is unknown, and then has no limits. */
struct druid_limit druid_limit_of_release(const struct wanted_state *wanted, int release);
/* What Druid's own `compact` task can't do under this config, on any interval. */
struct druid_limit druid_limit_of_task(const struct wanted_state *wanted, const struct task_options *options,
                                       int release);
/* What it can't do on this interval, which consists of whole buckets of the wanted granularity if there is one. */
struct druid_limit druid_limit_of_interval(const struct wanted_state *wanted, const struct task_options *options,
                                           struct interval interval);
