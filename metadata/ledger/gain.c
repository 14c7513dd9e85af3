#include "metadata/ledger/gain.h"

int64_t gain_hour_of(int64_t instant_ms)
{
    return instant_ms > 0 ? instant_ms - instant_ms % HOUR_MS : 0;
}

int64_t task_fresh_bytes(const struct task_record *task)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < task->input_count; i++) {
        if (task->inputs[i].fresh && task->inputs[i].rewritten)
            bytes = report_sum(bytes, task->inputs[i].size_bytes);
    }
    return bytes;
}

struct gain gain_of_task(const struct task_record *task)
{
    const struct report *report = task->report;
    if (report == NULL || report->inputs.ids == NULL)
        return (struct gain){0};
    const struct published_sums *before = &report->inputs.sums, *after = &report->published;
    struct gain gain = {gain_hour_of(task->finished_ms),
                        {
                            [GAIN_TASKS] = 1,
                            [GAIN_SEGMENTS_BEFORE] = before->segments,
                            [GAIN_SEGMENTS_AFTER] = after->segments,
                            [GAIN_BYTES_BEFORE] = before->bytes,
                            [GAIN_BYTES_AFTER] = after->bytes,
                        }};
    /* What the task counted goes first: of a partly overshadowed input, it has read only a part. */
    int64_t rows_in = report->totals[FIGURE_ROWS_IN] >= 0 ? report->totals[FIGURE_ROWS_IN] : before->rows;
    if (rows_in >= 0 && report->totals[FIGURE_ROWS_OUT] >= 0) {
        gain.figures[GAIN_TASKS_WITH_ROWS] = 1;
        gain.figures[GAIN_ROWS_BEFORE] = rows_in;
        gain.figures[GAIN_ROWS_AFTER] = report->totals[FIGURE_ROWS_OUT];
    }
    if (task->mode != TASK_UNDO) {
        gain.figures[GAIN_BYTES_REWRITTEN] = task->input_bytes;
        gain.figures[GAIN_BYTES_INGESTED] = task_fresh_bytes(task);
    }
    return gain;
}

void gain_add(struct gain *sum, const struct gain *gain)
{
    sum->hour_ms = MAX_OF(sum->hour_ms, gain->hour_ms);
    for (size_t i = 0; i < GAIN_FIGURE_COUNT; i++)
        sum->figures[i] = report_sum(sum->figures[i], gain->figures[i]);
}

struct gain gain_since(const struct gain *total, const struct gain *earlier)
{
    struct gain gain = *total;
    for (size_t i = 0; i < GAIN_FIGURE_COUNT; i++)
        gain.figures[i] -= earlier->figures[i];
    return gain;
}
