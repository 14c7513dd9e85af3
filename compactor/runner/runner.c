#include "compactor/runner/runner.h"

struct task_move runner_finishing_move(enum task_outcome outcome, const char *error)
{
    return (struct task_move){TASK_FINISHED, .at_ms = clock_now_ms(), .outcome = outcome, .error = error};
}

bool runner_finish(const struct runner_context *context, struct task_record *task, enum task_outcome outcome,
                   const char *error, struct error *err)
{
    return ledger_move_task(context->ledger, task, runner_finishing_move(outcome, error), err);
}
