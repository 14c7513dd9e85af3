/* runners.h: all that planning knows about runners: when each may be used, what it can do, and which one gets a task.
 * The rest of planning asks for these traits, and knows no runner by name. */
#pragma once

#include "coordinator/plan/plan.h"
#include "segment/druid_limits.h"

enum {
    RUNNER_COUNT = 3
};

struct runner_traits {
    const char *name;
    bool is_local;        /* it works on this machine: its tasks take none of Druid's slots, and are not submitted */
    bool is_druids;       /* its tasks are Druid's `compact`, with the limits of the release; otherwise tamp's merge */
    bool shares_slots;    /* small tasks of one datasource go to Druid as one, in one slot */
    bool needs_extension; /* of Druid's; whether a worker lacks it shows only when a task is sent */
    int32_t max_priority; /* of its locks, whatever `taskPriority` says */
    /* What a task is taken to cost until there is history: deliberately slow. */
    double assumed_fixed_ms;
    double assumed_bytes_per_ms;
    /* Why the runner is off, or NULL. */
    const char *(*why_not)(const struct plan_input *input);
    /* Why it is sure to decline a task that rewrites at least so much, or NULL. NULL if it declines nothing. */
    const char *(*why_declines)(const struct plan_input *input, const struct age_rule *age_rule, int64_t segments,
                                int64_t bytes);
};

extern const struct runner_traits runner_table[RUNNER_COUNT];

/* NULL if unknown. */
const struct runner_traits *runner_find(const char *name);
/* Whether tamp publishes by itself: no Druid has run in the database, and no Overlord is configured. */
bool runner_in_sandbox(const struct plan_input *input);
/* The runner for the policy's tasks. It may be off; verdicts then read as if it were not. */
const struct runner_traits *runner_choose(const struct plan_input *input, const struct policy *policy);
/* The runner that takes over what this one declines, or NULL. */
const struct runner_traits *runner_fallback(const struct plan_input *input, const struct runner_traits *runner);
bool runner_can_minor(const struct plan_input *input, const struct runner_traits *runner);
/* Whether this Druid can't load what a local runner would write: plain files in S3. */
bool runner_output_is_unloadable(const struct plan_input *input);
/* What keeps every task of this age rule from succeeding on the runner, with the Druid that is there. */
struct druid_limit runner_find_limit(const struct plan_input *input, const struct runner_traits *runner,
                                     const struct age_rule *age_rule);
/* The first datasource whose config asks for the runner, or NULL. */
const char *runner_find_datasource(const struct config *config, const char *runner_name);
/* Whether people are told that it is on or off. That an Overlord has the extension shows only once a config asks for
 * it. */
bool runner_is_listed(const struct plan_input *input, const struct runner_traits *runner);
/* It is on, and the Overlord has answered if there is one. */
bool runner_is_ready(const struct plan_input *input, const struct runner_traits *runner);
