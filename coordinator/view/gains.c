/* gains.c: what compaction has gained, for each datasource and, for a single one, for each day. */
#include "coordinator/view/document.h"

static void write_change(struct json_writer *json, const char *key, int64_t before, int64_t after)
{
    json_open_object(json, key);
    json_write_int64(json, "before", before);
    json_write_int64(json, "after", after);
    json_close_object(json);
}

void view_write_gain(struct json_writer *json, const struct gain *gain)
{
    const int64_t *figures = gain->figures;
    json_write_int64(json, "tasks", figures[GAIN_TASKS]);
    write_change(json, "segments", figures[GAIN_SEGMENTS_BEFORE], figures[GAIN_SEGMENTS_AFTER]);
    write_change(json, "bytes", figures[GAIN_BYTES_BEFORE], figures[GAIN_BYTES_AFTER]);
    json_write_int64(json, "tasksWithRows", figures[GAIN_TASKS_WITH_ROWS]);
    if (figures[GAIN_TASKS_WITH_ROWS] > 0)
        write_change(json, "rows", figures[GAIN_ROWS_BEFORE], figures[GAIN_ROWS_AFTER]);
    else
        json_write_null(json, "rows");
    json_write_int64(json, "bytesRewritten", figures[GAIN_BYTES_REWRITTEN]);
    json_write_int64(json, "bytesIngested", figures[GAIN_BYTES_INGESTED]);
    if (figures[GAIN_BYTES_INGESTED] > 0)
        json_write_double(json, "rewrittenPerIngested",
                          (double)figures[GAIN_BYTES_REWRITTEN] / (double)figures[GAIN_BYTES_INGESTED]);
    else
        json_write_null(json, "rewrittenPerIngested");
}

void view_write_total_gain(struct view *view, const char *datasource)
{
    const struct history *history = view->source.history;
    struct gain sum = datasource != NULL ? history_account(history, datasource).gain : (struct gain){0};
    for (size_t i = 0; datasource == NULL && i < history->accounts.count; i++)
        gain_add(&sum, &history->accounts.items[i].gain);
    json_open_object(&view->json, "gains");
    view_write_gain(&view->json, &sum);
    json_close_object(&view->json);
}

static bool open_gains(struct view *view, struct error *err)
{
    return archive_list_gains(view->source.archive, view->query.datasource, view->query.since_ms, &view->gains, err);
}

static void write_head(struct view *view)
{
    struct gain sum = {0};
    for (size_t i = 0; i < view->gains.count; i++)
        gain_add(&sum, &view->gains.items[i].gain);
    view_write_instant(&view->json, "since", gain_hour_of(view->query.since_ms));
    json_open_object(&view->json, "sum");
    view_write_gain(&view->json, &sum);
    json_close_object(&view->json);
}

static void write_days(struct json_writer *json, const struct listed_gain *days, size_t count)
{
    json_open_array(json, "days");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        int64_t start_ms = days[i].gain.hour_ms - days[i].gain.hour_ms % DAY_MS;
        view_write_interval(json, "interval", (struct interval){start_ms, start_ms + DAY_MS});
        view_write_gain(json, &days[i].gain);
        json_close_object(json);
    }
    json_close_array(json);
}

static bool advance(struct view *view)
{
    if (view->cursor.index == view->gains.count)
        return false;
    const struct listed_gain *first = &view->gains.items[view->cursor.index];
    struct gain sum = {0};
    size_t count = 0;
    while (view->cursor.index + count < view->gains.count && text_equal(first[count].datasource, first->datasource))
        gain_add(&sum, &first[count++].gain);
    view->cursor.index += count;
    if (!view_takes_item(view))
        return true;

    struct json_writer *json = &view->json;
    json_open_object(json, NULL);
    json_write_string(json, "dataSource", first->datasource);
    view_write_gain(json, &sum);
    if (view->query.datasource != NULL)
        write_days(json, first, count);
    json_close_object(json);
    return true;
}

const struct document gains_document = {
    .list_key = "gains", .open = open_gains, .write_head = write_head, .advance = advance};
