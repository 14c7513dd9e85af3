#include "coordinator/daemon/open_tasks.h"

#include <string.h>

static void open_task(struct open_tasks *open_tasks, const struct task_record *shown)
{
    *LIST_PUSH(&open_tasks->open) = (struct open_task){
        .record = task_record_copy(shown),
        .shown = task_record_retain(shown),
        .audit = {.name = "the audit", .link.state = LINK_CONNECTING},
    };
}

bool open_tasks_load(struct open_tasks *open_tasks, struct ledger *ledger, struct error *err)
{
    struct history *history = ledger_read(ledger_db(ledger), ledger_schema(ledger), err);
    if (history == NULL)
        return false;
    *open_tasks =
        (struct open_tasks){.ledger = ledger, .history = history, .stored = history_copy(history), .unpublished = true};
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (task->state == TASK_SETTLED)
            continue;
        log_info("task_recovered", "%s was left in the state %s", task->id, task_state_names[task->state]);
        open_task(open_tasks, task);
    }
    return true;
}

void open_tasks_close(struct open_tasks *open_tasks)
{
    while (open_tasks->open.count > 0)
        open_tasks_remove(open_tasks, &open_tasks->open.items[0]);
    free(open_tasks->open.items);
    history_release(open_tasks->history);
    history_release(open_tasks->stored);
    *open_tasks = (struct open_tasks){0};
}

struct history *open_tasks_edit(struct open_tasks *open_tasks)
{
    open_tasks->unstored = open_tasks->unpublished = true;
    return open_tasks->history;
}

static bool tasks_collide(const struct task_record *a, const struct task_record *b)
{
    return interval_overlaps(a->interval, b->interval) && strcmp(a->datasource, b->datasource) == 0;
}

/* The scheduler never asks for this. It is checked again here because two tasks on one interval can duplicate rows. */
static bool refuse_overlaps(const struct open_tasks *open_tasks, struct task_record *const *tasks, size_t count,
                            struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < open_tasks->open.count + i; j++) {
            const struct task_record *other = j < i ? tasks[j] : open_tasks->open.items[j - i].record;
            if (tasks_collide(tasks[i], other))
                return error_set(err, ERROR_CONFLICT, "task %s would overlap task %s", tasks[i]->id, other->id);
        }
    }
    return true;
}

bool open_tasks_add(struct open_tasks *open_tasks, struct task_record *const *tasks, size_t count, struct error *err)
{
    if (!refuse_overlaps(open_tasks, tasks, count, err) || !ledger_add_tasks(open_tasks->ledger, tasks, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct task_record *task = tasks[i];
        history_put_task(open_tasks_edit(open_tasks), task);
        open_task(open_tasks, task);
        log_info("task_started", "%s: %s compaction of %s %s on the %s runner, %s segments, %s: %s", task->id,
                 task_mode_names[task->mode], task->datasource, interval_format(task->interval).text, task->runner,
                 text_count(task->input_segments).text, text_bytes(task->input_bytes).text,
                 task->reason != NULL ? task->reason : "due");
    }
    return true;
}

struct open_task *open_tasks_find(struct open_tasks *open_tasks, const char *id)
{
    for (size_t i = 0; i < open_tasks->open.count; i++)
        if (text_equal(open_tasks->open.items[i].record->id, id))
            return &open_tasks->open.items[i];
    return NULL;
}

void open_tasks_remove(struct open_tasks *open_tasks, struct open_task *task)
{
    task_record_release(task->record);
    task_record_release(task->shown);
    *task = open_tasks->open.items[--open_tasks->open.count];
}

static bool has_changed(const struct task_record *was, const struct task_record *is)
{
    return was->state != is->state || was->outcome != is->outcome || was->started_ms != is->started_ms ||
           was->finished_ms != is->finished_ms || !text_equal(was->error, is->error) ||
           !text_equal(was->finding, is->finding) || was->report != is->report;
}

static void log_change(const struct task_record *was, const struct task_record *is)
{
    if (is->finding != NULL && !text_equal(was->finding, is->finding))
        log_error("audit_finding", "%s: %s", is->id, is->finding);
}

void open_tasks_sync(struct open_tasks *open_tasks)
{
    for (size_t i = 0; i < open_tasks->open.count; i++) {
        struct open_task *task = &open_tasks->open.items[i];
        if (!has_changed(task->shown, task->record))
            continue;
        log_change(task->shown, task->record);
        task_record_release(task->shown);
        task->shown = task_record_copy(task->record);
        history_put_task(open_tasks_edit(open_tasks), task->shown);
    }
}

bool open_tasks_store(struct open_tasks *open_tasks, struct error *err)
{
    if (!open_tasks->unstored)
        return true;
    if (!ledger_save_changes(open_tasks->ledger, open_tasks->stored, open_tasks->history, err))
        return false;
    history_release(open_tasks->stored);
    open_tasks->stored = history_copy(open_tasks->history);
    open_tasks->stored_at = clock_monotonic_ms();
    open_tasks->unstored = false;
    return true;
}
