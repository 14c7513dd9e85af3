#include "coordinator/daemon/open_tasks.h"

#include <string.h>

static void open_task(struct docket *docket, const struct task_record *shown)
{
    *LIST_PUSH(&docket->open) = (struct open_task){
        .record = task_record_copy(shown),
        .shown = task_record_retain(shown),
        .audit = {.name = "the audit", .link.state = LINK_CONNECTING},
    };
}

bool docket_open(struct docket *docket, struct ledger *ledger, struct error *err)
{
    struct history *history = ledger_read(ledger_db(ledger), ledger_schema(ledger), err);
    if (history == NULL)
        return false;
    *docket =
        (struct docket){.ledger = ledger, .history = history, .stored = history_copy(history), .unpublished = true};
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (task->state == TASK_SETTLED)
            continue;
        log_info("task_recovered", "%s was left in the state %s", task->id, task_state_names[task->state]);
        open_task(docket, task);
    }
    return true;
}

void docket_close(struct docket *docket)
{
    while (docket->open.count > 0)
        docket_remove(docket, &docket->open.items[0]);
    free(docket->open.items);
    history_release(docket->history);
    history_release(docket->stored);
    *docket = (struct docket){0};
}

struct history *docket_edit(struct docket *docket)
{
    docket->unstored = docket->unpublished = true;
    return docket->history;
}

static bool tasks_collide(const struct task_record *a, const struct task_record *b)
{
    return interval_overlaps(a->interval, b->interval) && strcmp(a->datasource, b->datasource) == 0;
}

/* The scheduler never asks for this. It is checked again here because two tasks on one interval can duplicate rows. */
static bool refuse_overlaps(const struct docket *docket, struct task_record *const *tasks, size_t count,
                            struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < docket->open.count + i; j++) {
            const struct task_record *other = j < i ? tasks[j] : docket->open.items[j - i].record;
            if (tasks_collide(tasks[i], other))
                return error_set(err, ERROR_CONFLICT, "task %s would overlap task %s", tasks[i]->id, other->id);
        }
    }
    return true;
}

bool docket_add(struct docket *docket, struct task_record *const *tasks, size_t count, struct error *err)
{
    if (!refuse_overlaps(docket, tasks, count, err) || !ledger_add_tasks(docket->ledger, tasks, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct task_record *task = tasks[i];
        history_put_task(docket_edit(docket), task);
        open_task(docket, task);
        log_info("task_started", "%s: %s compaction of %s %s on the %s runner, %s segments, %s: %s", task->id,
                 task_mode_names[task->mode], task->datasource, interval_format(task->interval).text, task->runner,
                 text_count(task->input_segments).text, text_bytes(task->input_bytes).text,
                 task->reason != NULL ? task->reason : "due");
    }
    return true;
}

struct open_task *docket_find(struct docket *docket, const char *id)
{
    for (size_t i = 0; i < docket->open.count; i++)
        if (text_equal(docket->open.items[i].record->id, id))
            return &docket->open.items[i];
    return NULL;
}

void docket_remove(struct docket *docket, struct open_task *task)
{
    task_record_release(task->record);
    task_record_release(task->shown);
    *task = docket->open.items[--docket->open.count];
}

static bool has_changed(const struct task_record *was, const struct task_record *is)
{
    return was->state != is->state || was->outcome != is->outcome || was->started_ms != is->started_ms ||
           was->finished_ms != is->finished_ms || !text_equal(was->error, is->error) ||
           !text_equal(was->finding, is->finding) || !text_equal(was->runner_note, is->runner_note) ||
           !text_equal(was->report, is->report);
}

static void log_change(const struct task_record *was, const struct task_record *is)
{
    if (was->state < TASK_FINISHED && is->state >= TASK_FINISHED)
        log_event(is->outcome == OUTCOME_FAILED ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "task_finished",
                  "%s: %s after %s%s%s", is->id, task_outcome_names[is->outcome],
                  text_duration(is->finished_ms - is->created_ms).text, is->error != NULL ? ": " : "",
                  is->error != NULL ? is->error : "");
    if (is->finding != NULL && !text_equal(was->finding, is->finding))
        log_error("audit_finding", "%s: %s", is->id, is->finding);
}

void docket_sync(struct docket *docket)
{
    for (size_t i = 0; i < docket->open.count; i++) {
        struct open_task *task = &docket->open.items[i];
        if (!has_changed(task->shown, task->record))
            continue;
        log_change(task->shown, task->record);
        task_record_release(task->shown);
        task->shown = task_record_copy(task->record);
        history_put_task(docket_edit(docket), task->shown);
        /* A fresh copy leaves behind the old reports that have piled up in the record's arena. */
        task_record_release(task->record);
        task->record = task_record_copy(task->shown);
    }
}

bool docket_store(struct docket *docket, struct error *err)
{
    if (!docket->unstored)
        return true;
    if (!ledger_save_changes(docket->ledger, docket->stored, docket->history, err))
        return false;
    history_release(docket->stored);
    docket->stored = history_copy(docket->history);
    docket->stored_at = clock_monotonic_ms();
    docket->unstored = false;
    return true;
}
