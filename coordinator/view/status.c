/* status.c: totals and forecasts, for the cluster and for each datasource. */
#include "coordinator/view/document.h"

/* The list goes through the datasources twice, so that the unmanaged ones can be left for last. */
enum status_pass {
    PASS_FIRST,
    PASS_LAST,
};

static void write_tally(struct json_writer *json, struct tally tally)
{
    json_write_int64(json, "intervals", tally.intervals);
    json_write_int64(json, "segments", tally.segments);
    json_write_int64(json, "bytes", tally.bytes);
}

static void add_tally(struct tally *sum, struct tally tally)
{
    sum->intervals += tally.intervals;
    sum->segments += tally.segments;
    if (__builtin_add_overflow(sum->bytes, tally.bytes, &sum->bytes))
        sum->bytes = INT64_MAX;
}

static void write_counts(struct json_writer *json, struct tally total, const struct tally by_verdict[VERDICT_COUNT])
{
    write_tally(json, total);
    json_open_object(json, "verdicts");
    for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        json_open_object(json, verdict_names[verdict]);
        write_tally(json, by_verdict[verdict]);
        json_close_object(json);
    }
    json_close_object(json);
}

/* The parts of the bytes to rewrite that the forecast's time leaves out, and that it counts though they won't run. */
static void write_caveats(struct json_writer *json, const struct datasource_plan *const *datasources, size_t count)
{
    struct tally untimed = {0}, shadow = {0};
    for (size_t i = 0; i < count; i++) {
        const struct policy *policy = datasources[i]->policy;
        struct tally work = {.bytes = datasources[i]->forecast.rewrite_bytes};
        if (datasources[i]->forecast.duration_ms < 0)
            add_tally(&untimed, work);
        else if (policy != NULL && policy->problem == NULL && policy->shadow)
            add_tally(&shadow, work);
    }
    json_write_int64(json, "untimedBytes", untimed.bytes);
    json_write_int64(json, "shadowBytes", shadow.bytes);
}

/* The forecast is that of these datasources. */
static void write_forecast(struct json_writer *json, const struct forecast *forecast,
                           const struct datasource_plan *const *datasources, size_t count)
{
    json_open_object(json, "forecast");
    json_write_int64(json, "tasks", forecast->tasks);
    json_write_int64(json, "rewriteBytes", forecast->rewrite_bytes);
    json_write_int64(json, "segmentsAfter", forecast->segments_after);
    if (forecast->duration_ms < 0)
        json_write_null(json, "durationMs");
    else
        json_write_int64(json, "durationMs", forecast->duration_ms);
    write_caveats(json, datasources, count);
    json_write_bool(json, "fromHistory", forecast->from_history);
    view_write_strings(json, "dropsData", forecast->drops_data, forecast->drops_data_count);
    json_close_object(json);
}

static void write_daemon(struct json_writer *json, const struct health *health)
{
    if (health == NULL) {
        json_write_null(json, "daemon");
        return;
    }
    json_open_object(json, "daemon");
    health_write(json, health, true, true);
    json_write_string(json, "release", PACKAGE_VERSION);
    view_write_instant(json, "started", health->started_ms);
    json_write_string(json, "configHash", health->config_hash.hex);
    json_write_bool(json, "configChanged", health->files_differ);
    json_close_object(json);
}

static void write_runners(struct json_writer *json, const struct plan *plan)
{
    json_open_array(json, "runners");
    for (size_t i = 0; i < plan->runner_count; i++) {
        json_open_object(json, NULL);
        json_write_string(json, "name", plan->runners[i].name);
        json_write_bool(json, "enabled", plan->runners[i].enabled);
        json_write_string(json, "reason", plan->runners[i].why_not);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_pause(struct view *view, const char *datasource)
{
    struct json_writer *json = &view->json;
    const struct plan_input *input = &view->source.plan->input;
    const struct pause *pause = history_find_pause(input->history, datasource, input->now_ms);
    json_write_bool(json, "paused", pause != NULL);
    if (pause == NULL) {
        json_write_null(json, "pause");
        return;
    }
    json_open_object(json, "pause");
    view_write_instant(json, "since", pause->since_ms);
    view_write_instant(json, "until", pause->until_ms);
    json_write_string(json, "by", pause->author);
    json_write_string(json, "reason", pause->reason);
    json_close_object(json);
}

static void write_totals(struct view *view)
{
    struct tally total = {0};
    struct tally by_verdict[VERDICT_COUNT] = {{0}};
    for (size_t i = 0; i < view->datasource_count; i++) {
        add_tally(&total, view->datasources[i]->total);
        for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
            add_tally(&by_verdict[verdict], view->datasources[i]->by_verdict[verdict]);
    }
    write_counts(&view->json, total, by_verdict);
    bool one = view->query.datasource != NULL;
    write_forecast(&view->json, one ? &view->datasources[0]->forecast : &view->source.plan->forecast, view->datasources,
                   view->datasource_count);
}

static void write_head(struct view *view)
{
    struct json_writer *json = &view->json;
    const struct plan *plan = view->source.plan;
    write_daemon(json, view->source.health);
    json_write_bool(json, "sandbox", plan->input.catalog->sandbox);
    json_write_string(json, "druidVersion", plan->input.cluster != NULL ? plan->input.cluster->version : NULL);
    write_runners(json, plan);
    json_open_object(json, "slots");
    json_write_int64(json, "total", plan->slots_total);
    json_write_int64(json, "used", plan->slots_used);
    json_close_object(json);
    write_pause(view, "");
    view_write_runs(view);
    view_write_total_gain(view, view->query.datasource);
    view_write_instant(json, "outageSince", view->source.history->outage.since_ms);
    write_totals(view);
}

static void write_datasource(struct view *view, const struct datasource_plan *datasource)
{
    struct json_writer *json = &view->json;
    const struct policy *policy = datasource->policy;
    const struct account *account = history_find_account(view->source.history, datasource->name);
    bool usable = policy != NULL && policy->problem == NULL;

    json_open_object(json, NULL);
    json_write_string(json, "dataSource", datasource->name);
    json_write_bool(json, "managed", policy != NULL);
    json_write_bool(json, "shadow", usable && policy->shadow);
    write_pause(view, datasource->name);
    json_write_bool(json, "complete",
                    usable && datasource->by_verdict[VERDICT_COMPACTED].intervals == datasource->total.intervals);
    json_write_string(json, "error", policy != NULL ? policy->problem : NULL);
    write_counts(json, datasource->total, datasource->by_verdict);
    view_write_instant(json, "oldestDue", datasource->oldest_due_ms);
    write_forecast(json, &datasource->forecast, &datasource, 1);
    view_write_losses(json, datasource->losses);
    json_write_int64(json, "bytesRewritten", account != NULL ? account->bytes_rewritten : 0);
    json_write_int64(json, "bytesIngested", account != NULL ? account->bytes_ingested : 0);
    json_write_int64(json, "rowsFiltered", account != NULL ? account->rows_filtered : 0);
    view_write_strings(json, "notes", datasource->notes, datasource->note_count);
    json_close_object(json);
}

static enum status_pass pass_of(const struct view *view, const struct datasource_plan *datasource)
{
    return view->query.managed_first && datasource->policy == NULL ? PASS_LAST : PASS_FIRST;
}

static bool advance(struct view *view)
{
    const struct datasource_plan *datasource = view_next_datasource(view);
    if (datasource == NULL)
        return view_next_pass(view, PASS_LAST);
    if (view->cursor.pass == pass_of(view, datasource) && view_takes_item(view))
        write_datasource(view, datasource);
    return true;
}

const struct document status_document = {.list_key = "dataSources", .write_head = write_head, .advance = advance};
