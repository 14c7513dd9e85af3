/* promises.h: what must hold of every plan and every start, checked the slow and obvious way.
 * Each gives NULL if it holds, and else what is wrong, in `arena`. */
#pragma once

#include "t/plan/world.h"

/* For a task that is about to join the world's jobs: it fits the slots, and overlaps no task or conflicting lock. */
const char *promise_start_is_sound(const struct world *world, const struct task_record *task, struct arena *arena);
/* The two have the same intervals, verdicts, ranks and forecasts. */
const char *promise_plans_agree(const struct plan *a, const struct plan *b, struct arena *arena);
