/* reason.h: a judgement in words that a person can act on. The words never depend on the clock, so that every reader of
 * the same rows and ledger sees the same. Results live in `arena`. */
#pragma once

#include "coordinator/plan/verdict/judge.h"

struct counted_differences {
    const struct counted_difference *items; /* by how many segments each affects, most first */
    size_t count;
};

struct counted_differences reason_differences(const struct datasource_context *context,
                                              const struct task_interval *task_interval, struct arena *arena);
const char *reason_message(const struct datasource_context *context, const struct task_interval *task_interval,
                           const struct judgement *judgement, struct counted_differences differences,
                           struct arena *arena);
