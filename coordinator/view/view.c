#include "common/spelling.h"
#include "common/time/period.h"
#include "coordinator/view/document.h"

#include <string.h>

enum {
    PIECE_BYTES = 32 * 1024
};

static const struct document *const documents[VIEW_KIND_COUNT] = {
    [VIEW_STATUS] = &status_document, [VIEW_CANDIDATES] = &candidates_document, [VIEW_EXPLAIN] = &explain_document,
    [VIEW_STATES] = &states_document, [VIEW_TASKS] = &tasks_document,           [VIEW_TASK] = &task_document,
    [VIEW_STRIPS] = &strips_document, [VIEW_REQUESTS] = &requests_document,     [VIEW_DRY_RUN] = &dry_run_document,
    [VIEW_GAINS] = &gains_document,
};

struct view_query view_query_of(enum view_kind kind)
{
    return (struct view_query){.kind = kind, .limit = VIEW_WHOLE, .segment_limit = VIEW_WHOLE};
}

bool view_needs_plan(enum view_kind kind)
{
    return kind != VIEW_TASKS && kind != VIEW_TASK && kind != VIEW_GAINS;
}

bool view_parse_interval(const char *text, struct interval *interval, struct error *err)
{
    if (strlen(text) == strlen("2026-05-01") && text[4] == '-' &&
        instant_parse(text, strlen(text), &interval->start_ms, err)) {
        interval->end_ms = interval->start_ms + DAY_MS;
        return true;
    }
    if (interval_parse(text, strlen(text), interval, err)) {
        if (interval->start_ms < interval->end_ms)
            return true;
        error_fill(err, ERROR_CONFIG, "the interval \"%s\" is empty", text);
    }
    err->kind = ERROR_CONFIG;
    return error_hint(err, "write START/END or START/PERIOD, such as 2026-05-01/2026-05-02 or 2026-05-01T10:00/PT1H");
}

bool view_parse_outcome(const char *text, enum task_outcome *outcome, struct error *err)
{
    int found = text_find(text, task_outcome_names, OUTCOME_COUNT);
    if (found >= 0) {
        *outcome = (enum task_outcome)found;
        return true;
    }
    struct buffer names = {0};
    for (size_t i = OUTCOME_NONE + 1; i < OUTCOME_COUNT; i++)
        buffer_printf(&names, "%s%s", names.size > 0 ? ", " : "", task_outcome_names[i]);
    error_fill(err, ERROR_CONFIG, "\"%s\" is not an outcome", text);
    error_add_hint(err, "the outcomes are %s", buffer_text(&names));
    buffer_free(&names);
    return false;
}

bool view_parse_since(const char *text, int64_t *since_ms, struct error *err)
{
    struct period period;
    if (period_parse(text, strlen(text), &period, err)) {
        *since_ms = clock_now_ms() - period_nominal_ms(&period);
        return true;
    }
    if (instant_parse(text, strlen(text), since_ms, err))
        return true;
    return error_set(err, ERROR_CONFIG, "\"%s\" is neither a time such as 2026-05-01T10:00 nor a period such as PT2H",
                     text);
}

static bool refuse_datasource(const struct plan *plan, const char *name, struct error *err)
{
    const char **names = mem_alloc(plan->datasource_count, sizeof *names);
    for (size_t i = 0; i < plan->datasource_count; i++)
        names[i] = plan->datasources[i]->name;
    const char *closest = spelling_closest(name, names, plan->datasource_count);
    mem_free(names);

    error_fill(err, ERROR_NOT_FOUND, "datasource \"%s\" has neither used segments nor a config", name);
    if (closest != NULL)
        return error_hint(err, "did you mean \"%s\"?", closest);
    return error_hint(err, "\"tampctl status\" lists the datasources");
}

static bool select_datasources(struct view *view, struct error *err)
{
    const struct plan *plan = view->source.plan;
    const char *name = view->query.datasource;
    view->datasources = plan->datasources;
    view->datasource_count = plan->datasource_count;
    if (name == NULL)
        return true;

    for (size_t i = 0; i < plan->datasource_count; i++) {
        if (strcmp(plan->datasources[i]->name, name) == 0) {
            view->datasources += i;
            view->datasource_count = 1;
            return true;
        }
    }
    return refuse_datasource(plan, name, err);
}

struct view *view_open(const struct view_source *source, const struct view_query *query, struct error *err)
{
    struct view *view = mem_alloc(1, sizeof *view);
    *view = (struct view){.source = *source, .query = *query};
    const struct document *document = documents[query->kind];
    if ((!view_needs_plan(query->kind) || select_datasources(view, err)) &&
        (document->open == NULL || document->open(view, err)))
        return view;
    view_close(view);
    return NULL;
}

void view_close(struct view *view)
{
    if (view == NULL)
        return;
    arena_free(&view->scratch);
    mem_free(view->state_uses);
    task_list_free(&view->tasks);
    arena_free(&view->requests.arena);
    arena_free(&view->gains.arena);
    mem_free(view);
}

static void begin(struct view *view, const struct document *document)
{
    struct json_writer *json = &view->json;
    json_open_object(json, NULL);
    json_write_int64(json, "version", VIEW_FORMAT_VERSION);
    json_write_string(json, "source", view->source.health != NULL ? "daemon" : "local");
    if (view_needs_plan(view->query.kind))
        view_write_instant(json, "snapshotTime", view->source.plan->input.catalog->began_ms);
    if (document->write_head != NULL)
        document->write_head(view);
    if (document->list_key != NULL)
        json_open_array(json, document->list_key);
    view->begun = true;
}

static void end(struct view *view, const struct document *document)
{
    struct json_writer *json = &view->json;
    if (document->list_key != NULL) {
        json_close_array(json);
        json_write_int64(json, "total", view->seen);
    }
    if (view_needs_plan(view->query.kind))
        view_write_problems(view);
    json_close_object(json);
    buffer_add_char(json->out, '\n');
    view->ended = true;
}

bool view_read(struct view *view, struct buffer *out)
{
    if (view->ended)
        return false;
    const struct document *document = documents[view->query.kind];
    size_t full_size = out->size + PIECE_BYTES;
    view->json.out = out;
    if (!view->begun)
        begin(view, document);

    while (!view->ended && out->size < full_size) {
        if (view->item_is_open) {
            document->continue_item(view);
            continue;
        }
        arena_free(&view->scratch);
        bool goes_on = document->list_key != NULL && document->advance(view);
        if (view->failure.kind != ERROR_NONE) {
            view->ended = true;
            return false;
        }
        if (!goes_on)
            end(view, document);
    }
    return true;
}

bool view_has_failed(const struct view *view, struct error *err)
{
    if (view->failure.kind != ERROR_NONE)
        *err = view->failure;
    return view->failure.kind != ERROR_NONE;
}

bool view_takes_item(struct view *view)
{
    int64_t position = view->seen++;
    return position >= view->query.offset && position - view->query.offset < view->query.limit;
}

const struct datasource_plan *view_next_datasource(struct view *view)
{
    return view->cursor.datasource < view->datasource_count ? view->datasources[view->cursor.datasource++] : NULL;
}

bool view_next_pass(struct view *view, unsigned last_pass)
{
    view->cursor.datasource = 0;
    view->cursor.index = 0;
    return view->cursor.pass++ < last_pass;
}

void view_write_instant(struct json_writer *json, const char *key, int64_t instant_ms)
{
    if (instant_ms == 0)
        json_write_null(json, key);
    else
        json_write_string(json, key, instant_format(instant_ms).text);
}

void view_write_interval(struct json_writer *json, const char *key, struct interval interval)
{
    json_write_string(json, key, interval_format(interval).text);
}

void view_write_strings(struct json_writer *json, const char *key, const char *const *strings, size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_write_string(json, NULL, strings[i]);
    json_close_array(json);
}

void view_write_losses(struct json_writer *json, struct loss_summary losses)
{
    json_open_array(json, "losses");
    for (size_t i = 0; i < losses.count; i++) {
        const struct announced_loss *loss = &losses.items[i];
        json_open_object(json, NULL);
        json_write_string(json, "kind", loss->kind);
        json_write_string(json, "field", loss->field);
        json_write_bool(json, "certain", loss->is_certain);
        view_write_strings(json, "columns", loss->columns, loss->column_count);
        json_write_string(json, "message", loss->message);
        json_close_object(json);
    }
    json_close_array(json);
}

void view_write_difference(struct json_writer *json, const struct difference *difference)
{
    json_write_string(json, "field", difference->field);
    json_write_raw(json, "actual", difference->actual);
    json_write_raw(json, "wanted", difference->wanted);
}
