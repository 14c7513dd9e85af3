/* order.h: turns a judgement into the record of a task. */
#pragma once

#include "common/random.h"
#include "coordinator/plan/verdict/judge.h"

/* The `maxNumConcurrentSubTasks` that suits the size of the work, as far as `slots` allow. At least 1. */
int32_t order_sub_tasks(const struct work *work, int32_t slots);

/* A complete record in the state `intent`, but for `created_ms` and `request_id`. On failure: NULL. */
struct task_record *order_task(const struct datasource_context *context, const struct task_interval *task_interval,
                               const struct judgement *judgement, int32_t sub_tasks, struct random *random,
                               struct error *err);
