/* tasks.c: the ledger's tasks. A task's payload stays out of it, since `taskContext` may hold secrets. */
#include "coordinator/view/document.h"

void view_write_task(struct json_writer *json, const struct task_record *task)
{
    json_write_string(json, "id", task->id);
    json_write_string(json, "dataSource", task->datasource);
    view_write_interval(json, "interval", task->interval);
    json_write_string(json, "mode", task_mode_names[task->mode]);
    json_write_string(json, "runner", task->runner);
    json_write_string(json, "state", task_state_names[task->state]);
    /* While it is being cancelled, the record already holds an outcome that may not come true. */
    json_write_string(json, "outcome", task_has_ended(task) ? task_outcome_names[task->outcome] : NULL);
    json_write_string(json, "error", task->error);
    json_write_string(json, "hold", hold_codes[task->hold]);
    json_write_string(json, "finding", task->finding);
    json_write_string(json, "reason", task->reason);
    json_write_int64(json, "slots", task->slots);
    json_write_int64(json, "inputSegments", task->input_segments);
    json_write_int64(json, "inputBytes", task->input_bytes);
    view_write_instant(json, "created", task->created_ms);
    view_write_instant(json, "started", task->started_ms);
    view_write_instant(json, "finished", task->finished_ms);
    if (task->request_id != 0)
        json_write_int64(json, "request", task->request_id);
    else
        json_write_null(json, "request");
}

/* What a list shows of a live report. */
static void write_progress(struct json_writer *json, const struct task_record *task)
{
    const struct report *report = task_has_ended(task) ? NULL : task->report;
    json_write_string(json, "phase", report != NULL && !report->complete ? report->phase : NULL);
    if (report != NULL && report->progress >= 0)
        json_write_double(json, "progress", report->progress);
    else
        json_write_null(json, "progress");
}

static bool advance(struct view *view)
{
    const struct history *history = view->source.history;
    if (view->cursor.index == history->tasks.count)
        return false;
    const struct task_record *task = history->tasks.items[history->tasks.count - ++view->cursor.index];
    bool selected = (view->query.datasource == NULL || text_equal(task->datasource, view->query.datasource)) &&
                    (view->query.request_id == 0 || task->request_id == view->query.request_id);
    if (selected && view_takes_item(view)) {
        json_open_object(&view->json, NULL);
        view_write_task(&view->json, task);
        write_progress(&view->json, task);
        json_close_object(&view->json);
    }
    return true;
}

/* As in the list, and with the report. */
static void write_one(struct view *view)
{
    const struct task_record *task = history_find_task(view->source.history, view->query.task_id);
    view_write_task(&view->json, task);
    write_progress(&view->json, task);
    struct json *report = report_to_json(task->report);
    json_write_tree(&view->json, "report", report);
    json_free(report);
}

const struct document tasks_document = {.list_key = "tasks", .advance = advance};
const struct document task_document = {.write_head = write_one};
