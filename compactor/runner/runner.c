#include "compactor/runner/runner.h"

bool runner_finish(const struct runner_context *context, struct task_record *task, enum task_outcome outcome,
                   const char *error, struct error *err)
{
    struct task_move move = {TASK_FINISHED, .at_ms = clock_now_ms(), .outcome = outcome, .error = error};
    return ledger_move_task(context->ledger, task, move, err);
}
