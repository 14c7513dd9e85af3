/* hold_check.h: the holds that planning finds before any task starts. An operator's `run` overrides none of them. */
#pragma once

#include "coordinator/plan/verdict/work.h"
#include "segment/hold.h"

/* The task that an interval would get. */
struct intended_task {
    const struct datasource_context *context;
    const struct task_interval *task_interval;
    const struct work *work;
};

struct hold_check {
    /* VERDICT_UNSAFE if the task would harm the data, VERDICT_EXCLUDED if no config could make it succeed. */
    enum verdict verdict;
    /* HOLD_NONE lets the task pass. This runs for every interval that has work, with `why` NULL, so it must be cheap;
     * given a `why`, it adds what is wrong and what lifts the hold. Whatever it reads beside the layout and the config
     * must be in datasource_context_add_signature(). */
    enum hold (*find)(const struct intended_task *task, struct buffer *why);
};

/* The first check that holds the task, or NULL. Sets `*hold`. */
const struct hold_check *hold_check_first(const struct intended_task *task, enum hold *hold);
