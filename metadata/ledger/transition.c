/* transition.c: makes a task's move: in the ledger first, and then in memory and in the log. */
#include "metadata/ledger/ledger.h"

#include "common/log.h"

static void log_move(const struct task_record *task)
{
    const char *error = task->error != NULL ? task->error : "";
    if (task->state == TASK_CANCELLING)
        task_log(task, LOG_LEVEL_INFO, "task_cancelling", "%s: %s", task->id, error);
    else if (task->state == TASK_FINISHED)
        task_log(task, task->outcome == OUTCOME_FAILED ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "task_finished",
                 "%s: %s after %s%s%s", task->id, task_outcome_names[task->outcome],
                 text_duration(task->finished_ms - task->created_ms).text, task->error != NULL ? ": " : "", error);
    else
        task_log(task, LOG_LEVEL_DEBUG, "task_moved", "%s is %s", task->id, task_state_names[task->state]);
}

bool ledger_move_tasks(struct ledger *ledger, struct task_record *const *tasks, const struct task_move *moves,
                       size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!task_may_move(tasks[i], moves[i].to))
            return error_set(err, ERROR_FAILED, "task %s is %s, so it can't become %s", tasks[i]->id,
                             task_state_names[tasks[i]->state], task_state_names[moves[i].to]);
    }

    /* The rows are saved from drafts, so that a failure leaves nothing to roll back. A draft borrows all but what its
     * move sets. */
    struct task_record *drafts = mem_alloc(count, sizeof *drafts);
    struct task_record **rows = mem_alloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        drafts[i] = *tasks[i];
        drafts[i].arena = (struct arena){0};
        task_apply_move(&drafts[i], &moves[i]);
        rows[i] = &drafts[i];
    }
    bool saved = ledger_save_tasks(ledger, rows, count, err);
    for (size_t i = 0; i < count; i++)
        arena_free(&drafts[i].arena);
    mem_free(rows);
    mem_free(drafts);
    if (!saved)
        return false;

    for (size_t i = 0; i < count; i++) {
        task_apply_move(tasks[i], &moves[i]);
        log_move(tasks[i]);
    }
    return true;
}

bool ledger_move_task(struct ledger *ledger, struct task_record *task, struct task_move move, struct error *err)
{
    return ledger_move_tasks(ledger, &task, &move, 1, err);
}
