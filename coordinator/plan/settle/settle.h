/* settle.h: what ended tasks and operators' commands do to the history. Pure; the caller stores the changes. */
#pragma once

#include "coordinator/plan/schedule/schedule.h"

/* Whether the plan is fit to judge this `finished` task: its catalog was begun after the task ended, on the
 * primary. */
bool settle_is_ready(const struct plan *plan, const struct task_record *task);

/* Judges an audited task by such a plan. Puts a settled copy of it into `history`, as `no_progress` if its success
 * changed nothing, and updates the interval statuses, the speed, the account and the outage. */
void settle_task(const struct plan *plan, const struct task_record *task, struct random *random,
                 struct history *history);

/* Carries out a `retry`, `pause` or `resume`. The answer's message lives in `arena`. */
struct answer settle_request(const struct request *request, struct history *history, struct arena *arena);
/* Sees to it that no more tasks start for a `run`. Those that are open are for the caller to stop. */
void settle_withdrawal(int64_t request_id, struct history *history);
