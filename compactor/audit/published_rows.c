#include "compactor/audit/published_rows.h"

#include <string.h>

static const char *newest_input_version(const struct task_record *task)
{
    const char *newest = "";
    for (size_t i = 0; i < task->input_count; i++) {
        if (segment_version_compare(task->inputs[i].version, newest) > 0)
            newest = task->inputs[i].version;
    }
    return newest;
}

/* An undo publishes old files with the state that they had, which may be none. */
static bool may_be_ours(const struct task_record *task, const struct segment_row *row)
{
    bool has_undone = task->mode == TASK_UNDO && task->outcome == OUTCOME_SUCCEEDED;
    return (row->data.state != NULL || has_undone) && interval_contains(task->interval, row->data.segment.interval);
}

static struct row_query query_all(const struct published_rows *published)
{
    return (struct row_query){published->task->datasource, published->task->interval, .with_unused = true,
                              .latest_end_ms = published->latest_end_ms};
}

/* One query serves all checks, unless a row can't be read: that must stop only the checks that need it. */
bool published_rows_select(const struct published_rows *published, struct db *db, const char *above_version,
                           int64_t created_since_ms, struct row_list *rows, struct error *err)
{
    if (published->unreadable != NULL) {
        struct instant_text since = instant_format(created_since_ms);
        struct row_query query = query_all(published);
        query.above_version = above_version;
        query.created_since = created_since_ms != 0 ? since.text : NULL;
        return rows_read(db, &query, rows, err);
    }
    for (size_t i = 0; i < published->all.count; i++) {
        const struct segment *segment = &published->all.items[i].data.segment;
        if ((above_version == NULL || segment_version_compare(segment->version, above_version) > 0) &&
            (created_since_ms == 0 || segment->created_ms >= created_since_ms))
            *LIST_PUSH(rows) = published->all.items[i];
    }
    return true;
}

bool published_rows_read(struct published_rows *published, struct db *db, struct error *err)
{
    const struct task_record *task = published->task;
    struct row_query query = query_all(published);
    if (!rows_read(db, &query, &published->all, err)) {
        if (err->kind != ERROR_CORRUPT)
            return false;
        published->all.count = 0;
        published->unreadable = arena_strdup(&published->all.arena, err->message);
    }
    if (!published_rows_select(published, db, newest_input_version(task), 0, &published->newer, err))
        return false;
    const struct segment *last = NULL;
    for (size_t i = 0; i < published->newer.count; i++) {
        const struct segment_row *row = &published->newer.items[i];
        if (may_be_ours(task, row) && (last == NULL || !in_same_chunk(last, &row->data.segment)))
            *LIST_PUSH(&published->chunks) = last = &row->data.segment;
    }
    return true;
}

void published_rows_free(struct published_rows *published)
{
    mem_free(published->chunks.items);
    row_list_free(&published->newer);
    row_list_free(&published->all);
}

const struct segment *published_rows_chunk_above(const struct published_rows *published, struct interval interval,
                                                 const char *version)
{
    const struct segment *lowest = NULL;
    for (size_t i = 0; i < published->chunks.count; i++) {
        const struct segment *chunk = published->chunks.items[i];
        if (interval_contains(chunk->interval, interval) && segment_version_compare(chunk->version, version) > 0 &&
            (lowest == NULL || segment_version_compare(chunk->version, lowest->version) < 0))
            lowest = chunk;
    }
    return lowest;
}

void published_rows_add_finding(const struct published_rows *published, const char *format, ...)
{
    struct task_record *task = published->task;
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    if (task->finding == NULL)
        task_record_set(task, &task->finding, buffer_text(&text));
    else if (strstr(task->finding, buffer_text(&text)) == NULL)
        task->finding = arena_printf(&task->arena, "%s; %s", task->finding, buffer_text(&text));
    buffer_free(&text);
}
