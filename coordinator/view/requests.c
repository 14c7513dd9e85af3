/* requests.c: operators' commands and how far each has got, and what a `run` would do. */
#include "coordinator/view/document.h"

#include <inttypes.h>

struct run_totals {
    const char *obstacle; /* NULL unless the whole run is refused */
    int64_t by_action[RUN_REFUSED + 1];
    int64_t held; /* of those that wait: by a later pause */
    int64_t rewrite_bytes;
};

static struct run_totals add_up_run(struct view *view, const struct request *run)
{
    struct run_walk walk;
    struct run_totals totals = {.obstacle = run_walk_begin(&walk, view->source.plan, run, &view->scratch)};
    while (run_walk_next(&walk)) {
        totals.by_action[walk.action]++;
        totals.held += walk.judgement.verdict == VERDICT_PAUSED;
        if (walk.action == RUN_STARTS || walk.judgement.verdict == VERDICT_PAUSED)
            totals.rewrite_bytes = bytes_sum(totals.rewrite_bytes, walk.judgement.work.rewrite_bytes);
    }
    return totals;
}

static void write_id(struct json_writer *json, const char *key, int64_t id)
{
    if (id != 0)
        json_write_int64(json, key, id);
    else
        json_write_null(json, key);
}

static void write_command(struct json_writer *json, const struct request *request)
{
    json_write_int64(json, "id", request->id);
    json_write_string(json, "kind", request_kind_names[request->kind]);
    json_write_string(json, "dataSource", request->datasource[0] != '\0' ? request->datasource : NULL);
    if (interval_equal(request->interval, INTERVAL_ETERNITY))
        json_write_null(json, "interval");
    else
        view_write_interval(json, "interval", request->interval);
    json_write_string(json, "mode", request_mode_names[request->mode]);
    view_write_instant(json, "created", request->created_ms);
    json_write_string(json, "by", request->author);
    json_write_string(json, "role", request->sender);
}

void view_write_runs(struct view *view)
{
    struct json_writer *json = &view->json;
    const struct history *history = view->source.plan->input.history;
    json_open_array(json, "runs");
    for (size_t i = 0; i < history->requests.count; i++) {
        const struct request *run = &history->requests.items[i];
        if (run->kind != REQUEST_RUN ||
            (view->query.datasource != NULL && !text_equal(run->datasource, view->query.datasource)))
            continue;
        struct run_totals totals = add_up_run(view, run);
        json_open_object(json, NULL);
        write_command(json, run);
        json_write_int64(json, "waiting", totals.by_action[RUN_STARTS] + totals.by_action[RUN_WAITS]);
        json_write_bool(json, "held", totals.held > 0);
        json_close_object(json);
    }
    json_close_array(json);
}

static bool open_requests(struct view *view, struct error *err)
{
    const struct view_query *query = &view->query;
    if (!archive_list_requests(view->source.archive, query->request_id, query->offset, query->limit, &view->requests,
                               err))
        return false;
    if (query->request_id == 0 || view->requests.total > 0)
        return true;
    error_fill(err, ERROR_NOT_FOUND, "the ledger has no request %" PRId64, query->request_id);
    return error_hint(err, "\"tampctl requests\" lists those that it has");
}

static const char *state_of(const struct listed_request *listed, const struct run_totals *totals)
{
    const struct request *request = &listed->request;
    if (request->cancelled_by != 0)
        return "cancelled";
    if (request->answer != NULL)
        return !request->accepted ? "refused" : listed->open_tasks > 0 ? "running" : "done";
    if (totals->held > 0)
        return "paused";
    return listed->open_tasks + request->settled_tasks > 0 ? "running" : "queued";
}

static void write_request(struct view *view, const struct listed_request *listed)
{
    struct json_writer *json = &view->json;
    const struct request *request = &listed->request;
    /* The plan may be a moment behind the ledger. Its own copy of the request agrees with its open tasks. */
    const struct request *planned = history_find_request(view->source.plan->input.history, request->id);
    struct run_totals totals = {0};
    if (request->kind == REQUEST_RUN && request->answer == NULL)
        totals = add_up_run(view, planned != NULL ? planned : request);

    json_open_object(json, NULL);
    write_command(json, request);
    json_write_string(json, "taskId", request->task_id);
    write_id(json, "target", request->target_id);
    view_write_instant(json, "since", request->since_ms);
    view_write_instant(json, "until", request->until_ms);
    json_write_string(json, "reason", request->reason);
    json_write_string(json, "state", state_of(listed, &totals));
    json_write_string(json, "message", request->answer);
    write_id(json, "cancelledBy", request->cancelled_by);
    json_write_int64(json, "waiting", totals.by_action[RUN_STARTS] + totals.by_action[RUN_WAITS]);
    json_write_int64(json, "openTasks", listed->open_tasks);
    int64_t settled = 0;
    json_open_object(json, "outcomes");
    for (size_t i = OUTCOME_NONE + 1; i < OUTCOME_COUNT; i++) {
        settled += listed->tasks_by_outcome[i];
        if (listed->tasks_by_outcome[i] > 0)
            json_write_int64(json, task_outcome_names[i], listed->tasks_by_outcome[i]);
    }
    json_close_object(json);
    json_write_int64(json, "settledTasks", MAX_OF(settled, request->settled_tasks));
    json_close_object(json);
}

static bool advance_requests(struct view *view)
{
    view->seen = view->requests.total;
    if (view->cursor.index == view->requests.count)
        return false;
    write_request(view, &view->requests.items[view->cursor.index++]);
    return true;
}

static void begin_dry_run(struct view *view)
{
    struct json_writer *json = &view->json;
    const struct view_query *query = &view->query;
    /* It would be the newest request, so no pause holds it. */
    view->run = (struct request){
        .id = INT64_MAX, .datasource = query->datasource, .interval = query->interval, .mode = query->mode};
    struct run_totals totals = add_up_run(view, &view->run);
    json_write_string(json, "dataSource", query->datasource);
    view_write_interval(json, "interval", query->interval);
    json_write_string(json, "refusal", totals.obstacle);
    json_write_int64(json, "tasks", totals.by_action[RUN_STARTS]);
    json_write_int64(json, "rewriteBytes", totals.rewrite_bytes);
    json_write_int64(json, "waiting", totals.by_action[RUN_WAITS]);
    json_write_int64(json, "leftOut", totals.by_action[RUN_REFUSED]);
    run_walk_begin(&view->walk, view->source.plan, &view->run, &view->scratch);
}

static bool advance_dry_run(struct view *view)
{
    static const char *const actions[] = {
        [RUN_STARTS] = "start", [RUN_WAITS] = "wait", [RUN_NEEDLESS] = "nothing", [RUN_REFUSED] = "leave_out"};
    struct json_writer *json = &view->json;
    struct run_walk *walk = &view->walk;
    if (!run_walk_next(walk))
        return false;
    if (!view_takes_item(view))
        return true;
    const struct work *work = walk->action == RUN_STARTS ? &walk->judgement.work : NULL;
    json_open_object(json, NULL);
    view_write_interval(json, "interval", walk->task_interval->interval);
    json_write_string(json, "action", actions[walk->action]);
    json_write_string(json, "mode", work != NULL ? task_mode_names[work->mode] : NULL);
    json_write_string(json, "runner", work != NULL ? work->runner->name : NULL);
    json_write_int64(json, "rewriteSegments", work != NULL ? work->rewrite_segments : 0);
    json_write_int64(json, "rewriteBytes", work != NULL ? work->rewrite_bytes : 0);
    json_write_string(json, "message", run_walk_reason(walk, &view->scratch));
    json_close_object(json);
    return true;
}

const struct document requests_document = {.list_key = "requests", .open = open_requests, .advance = advance_requests};
const struct document dry_run_document = {
    .list_key = "intervals", .write_head = begin_dry_run, .advance = advance_dry_run};
