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

bool published_rows_read(struct published_rows *published, struct db *db, struct error *err)
{
    const struct task_record *task = published->task;
    struct row_query filter = {task->datasource, task->interval, .with_unused = true,
                               .above_version = newest_input_version(task), .latest_end_ms = published->latest_end_ms};
    if (!rows_read(db, &filter, &published->newer, err))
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
    free(published->chunks.items);
    row_list_free(&published->newer);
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
