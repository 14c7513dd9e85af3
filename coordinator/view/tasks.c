/* tasks.c: the ledger's tasks. A task's payload stays out of it, since `taskContext` may hold secrets. */
#include "coordinator/view/document.h"

#include <string.h>

enum {
    TASKS_AT_A_TIME = 500
};

static void write_outputs(struct json_writer *json, const struct task_record *task)
{
    const struct report *report = task->report;
    bool has_published = report != NULL && report->concluded && report->published.segments > 0;
    const struct published_sums none = {.segments = REPORT_UNKNOWN, .bytes = REPORT_UNKNOWN, .rows = REPORT_UNKNOWN};
    const struct published_sums *sums = has_published ? &report->published : &none;
    const char *const keys[] = {"outputSegments", "outputBytes", "outputRows"};
    const int64_t values[] = {sums->segments, sums->bytes, sums->rows};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (values[i] == REPORT_UNKNOWN)
            json_write_null(json, keys[i]);
        else
            json_write_int64(json, keys[i], values[i]);
    }
}

void view_write_task(struct json_writer *json, const struct task_record *task)
{
    json_write_string(json, "id", task->id);
    json_write_string(json, "dataSource", task->datasource);
    view_write_interval(json, "interval", task->interval);
    json_write_string(json, "mode", task_mode_names[task->mode]);
    json_write_string(json, "runner", task->runner);
    if (task->worker_task != NULL)
        json_write_string(json, "workerTask", task->worker_task);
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
    write_outputs(json, task);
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

static bool is_older(const struct task_record *task, const struct task_record *than)
{
    return task->created_ms != than->created_ms ? task->created_ms < than->created_ms : strcmp(task->id, than->id) < 0;
}

/* While its ledger is away, the daemon goes on answering from the tasks that it remembers. Those always include the
 * open ones. */
static bool reads_ledger(const struct view *view)
{
    const struct health *health = view->source.health;
    return view->source.history->has_older_tasks && !view->query.only_open &&
           (health == NULL || health->links[LINK_LEDGER].state != LINK_DOWN);
}

static bool is_listed(const struct view *view, const struct task_filter *filter, const struct task_record *task)
{
    return task_filter_selects(filter, task) && !(view->query.only_open && task_has_ended(task));
}

bool view_find_tasks(const struct view *view, const struct task_filter *filter, struct task_page page,
                     struct task_list *tasks, struct error *err)
{
    const struct history *history = view->source.history;
    if (reads_ledger(view))
        return archive_list_tasks(view->source.archive, filter, page, tasks, err);
    int64_t position = 0;
    for (size_t i = history->tasks.count; i-- > 0 && position - page.offset < page.limit;) {
        const struct task_record *task = history->tasks.items[i];
        if (is_listed(view, filter, task) && (page.after == NULL || is_older(task, page.after)) &&
            position++ >= page.offset)
            *LIST_PUSH(tasks) = task_record_retain(task);
    }
    return true;
}

static struct task_filter filter_of(const struct view_query *query)
{
    return (struct task_filter){
        .datasource = query->datasource, .request_id = query->request_id, .outcome = query->outcome};
}

/* Replaces the tasks in hand by the next ones. `seen` counts those that have been written. */
static bool read_page(struct view *view, struct error *err)
{
    struct task_filter filter = filter_of(&view->query);
    struct task_page page = {.limit = MIN_OF(view->query.limit - view->seen, TASKS_AT_A_TIME)};
    if (view->tasks.count > 0)
        page.after = view->tasks.items[view->tasks.count - 1];
    else
        page.offset = view->query.offset;
    struct task_list next = {0};
    bool ok = view_find_tasks(view, &filter, page, &next, err);
    task_list_free(&view->tasks);
    view->tasks = next;
    view->cursor.index = 0;
    return ok;
}

static bool open_list(struct view *view, struct error *err)
{
    const struct history *history = view->source.history;
    struct task_filter filter = filter_of(&view->query);
    if (!reads_ledger(view)) {
        for (size_t i = 0; i < history->tasks.count; i++)
            view->task_total += is_listed(view, &filter, history->tasks.items[i]);
    } else if (!archive_count_tasks(view->source.archive, &filter, &view->task_total, err)) {
        return false;
    }
    return read_page(view, err);
}

static bool advance(struct view *view)
{
    if (view->cursor.index == TASKS_AT_A_TIME && !read_page(view, &view->failure))
        return false;
    if (view->cursor.index == view->tasks.count) {
        view->seen = MAX_OF(view->seen, view->task_total);
        return false;
    }
    const struct task_record *task = view->tasks.items[view->cursor.index++];
    /* The history has the latest report of a running task. */
    const struct task_record *live = task_has_ended(task) ? NULL : history_find_task(view->source.history, task->id);
    view->seen++;
    json_open_object(&view->json, NULL);
    view_write_task(&view->json, task);
    write_progress(&view->json, live != NULL ? live : task);
    json_close_object(&view->json);
    return true;
}

static bool open_one(struct view *view, struct error *err)
{
    const char *id = view->query.task_id;
    const struct task_record *task = history_find_task(view->source.history, id);
    if (task != NULL)
        *LIST_PUSH(&view->tasks) = task_record_retain(task);
    else if (!view_find_tasks(view, &(struct task_filter){.id = id},
                              (struct task_page){.limit = 1, .with_reports = true}, &view->tasks, err))
        return false;
    if (view->tasks.count > 0)
        return true;
    if (view->source.history->has_older_tasks && !reads_ledger(view))
        return error_set(err, ERROR_UNAVAILABLE, "task \"%s\" is not a recent one, and the ledger is out of reach", id);
    error_fill(err, ERROR_NOT_FOUND, "the ledger has no task \"%s\"", id);
    if (text_to_int64(id, &(int64_t){0}))
        return error_hint(err, "for a request, use \"tampctl requests\" and \"tampctl cancel --request %s\"", id);
    if (!text_starts_with(id, TASK_ID_PREFIX))
        return error_hint(err, "\"tampctl tasks\" lists those that it has, and --datasource those of one datasource");
    return error_hint(err, "\"tampctl tasks\" lists those that it has");
}

/* As in the list, and with the report. */
static void write_one(struct view *view)
{
    const struct task_record *task = view->tasks.items[0];
    view_write_task(&view->json, task);
    write_progress(&view->json, task);
    struct json *report = report_to_json(task->report);
    json_write_tree(&view->json, "report", report);
    json_free(report);
}

const struct document tasks_document = {.list_key = "tasks", .open = open_list, .advance = advance};
const struct document task_document = {.open = open_one, .write_head = write_one};
