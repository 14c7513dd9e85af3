#include "compactor/runner/runner.h"

bool runner_finish(const struct runner_context *context, struct task_record *task, enum task_outcome outcome,
                   const char *error, struct error *err)
{
    enum task_state state_before = task->state;
    enum task_outcome outcome_before = task->outcome;
    task->state = TASK_FINISHED;
    task->outcome = outcome;
    task->finished_ms = clock_now_ms();
    if (error != task->error)
        task_record_set(task, &task->error, error);
    if (ledger_save_task(context->ledger, task, err))
        return true;
    task->state = state_before;
    task->outcome = outcome_before;
    task->finished_ms = 0;
    return false;
}
