#include "compactor/audit/drift.h"

#include "compactor/publish/visible_segments.h"
#include "metadata/ledger/record.h"

static bool shows_in(const struct visible_segment *segment, struct interval interval)
{
    for (size_t i = 0; i < segment->slice_count; i++) {
        if (interval_overlaps(segment->slices[i], interval))
            return true;
    }
    return false;
}

static enum drift compare_with_inputs(const struct visible_segments *visible, const struct task_record *task)
{
    size_t visible_count = 0;
    size_t inputs = 0;
    for (const struct visible_segment *segment = visible->items; segment < visible->items + visible->count; segment++) {
        if (!shows_in(segment, task->interval))
            continue;
        if (!interval_contains(task->interval, segment->row->data.segment.interval))
            return DRIFT_UNSAFE;
        visible_count++;
        inputs += task_find_input(task, &segment->row->data.segment) != NULL;
    }
    return inputs == visible_count && inputs == task->input_count ? DRIFT_NONE : DRIFT_INSIDE;
}

bool drift_measure(const struct runner_context *context, const struct task_record *task, enum drift *drift,
                   struct error *err)
{
    struct row_list rows = {0};
    struct row_query query = {task->datasource, task->interval, .latest_end_ms = context->latest_end_ms};
    bool readable = rows_read(ledger_db(context->ledger), &query, &rows, err);
    *drift = DRIFT_UNSAFE;
    if (readable) {
        struct visible_segments visible = visible_segments_build(&rows);
        *drift = compare_with_inputs(&visible, task);
    }
    row_list_free(&rows);
    return readable || err->kind == ERROR_CORRUPT;
}
