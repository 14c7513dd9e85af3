#include "compactor/audit/dropped_rows.h"

/* What the outputs' rows in the segments table say. */
struct written_rows {
    int64_t count; /* -1 if unknown */
    bool may_be_combined;
};

static struct written_rows count_written(const struct segment_row *const *outputs, size_t count)
{
    struct json *state = json_parse_or_null(outputs[0]->data.state);
    struct written_rows written = {
        .may_be_combined = json_get_bool(json_get(state, "granularitySpec"), "rollup", true),
    };
    json_free(state);
    for (size_t i = 0; i < count && written.count >= 0; i++) {
        const struct segment *segment = &outputs[i]->data.segment;
        if (segment->shard_type != SHARD_TOMBSTONE)
            written.count = segment->rows < 0 ? -1 : written.count + segment->rows;
    }
    return written;
}

static bool has_filter(const struct task_record *task)
{
    struct json *payload = json_parse_or_null(task->payload);
    bool has = json_get(json_get(payload, "transformSpec"), "filter") != NULL;
    json_free(payload);
    return has;
}

static bool reads_data(const struct task_record *task)
{
    for (size_t i = 0; i < task->input_count; i++) {
        if (task->inputs[i].rewritten && !task->inputs[i].tombstone)
            return true;
    }
    return false;
}

static void stop_datasource(const struct published_rows *published, const char *excess)
{
    published_rows_add_finding(published, "its filter dropped %s", excess);
    published->task->hold = HOLD_DROPPED_TOO_MANY;
}

void dropped_rows_check(const struct published_rows *published, const struct segment_row *const *outputs, size_t count,
                        bool read_as_planned)
{
    struct task_record *task = published->task;
    if (count == 0 || !has_filter(task))
        return;
    struct report report;
    report_init(&report);
    if (task->report != NULL)
        refcount_copy_object(&report, task->report, sizeof report);
    int64_t *read = &report.totals[FIGURE_ROWS_IN], *filtered = &report.totals[FIGURE_ROWS_FILTERED];
    if (*read < 0 && read_as_planned)
        *read = task_input_rows(task);

    /* MSQ counts no filtered rows, and any task's report may be gone. Unless rows combine, the difference tells. */
    struct written_rows written = count_written(outputs, count);
    if (*filtered < 0 && *read >= 0 && written.count >= 0 && (!written.may_be_combined || written.count == 0))
        *filtered = MAX_OF(*read - written.count, 0);

    char *excess = task_describe_excess(task, *read, *filtered);
    if (excess != NULL)
        stop_datasource(published, excess);
    else if (*read < 0 && written.count == 0 && reads_data(task) && task->max_dropped_percent < 100)
        stop_datasource(published, "every row, which is more than tamp.maxDroppedPercent allows");
    mem_free(excess);
    task_record_set_report(task, &report);
}
