/* progress.c: a job's report. Its phases are the merge's stages, and then the wait for the commit. */
#include "compactor/runner/embedded/job.h"

#include "metadata/ledger/report.h"

enum {
    MILLISECOND_NS = 1000000
};

static void add_stage(struct report *report, const struct job *job, enum merge_stage stage)
{
    const struct child_message *latest = &job->latest;
    const struct stage_stats *stats = &latest->progress.stages[stage];
    struct report_phase *phase = report_add_phase(report, merge_stage_name(stage));
    if (stats->items == 0 && stage > latest->progress.stage && job->merged_ms == 0)
        return;
    /* Stages overlap, and a quick one may never be seen at work. It began no sooner than the one before it. */
    phase->start_ms = stage > 0 ? MAX_OF(phase[-1].start_ms, job->task->started_ms) : job->task->started_ms;
    phase->start_ms = MAX_OF(phase->start_ms, latest->stage_began_ms[stage]);
    phase->duration_ms = stats->wall_ns / MILLISECOND_NS;
    phase->cpu_ms = stats->cpu_ns / MILLISECOND_NS;
    phase->wait_ms = stats->wait_ns / MILLISECOND_NS;
    phase->succeeded = stats->items;
    phase->failed = 0;
    if (stats->bytes > 0) /* a stage that moves only row numbers counts none */
        spread_add(&phase->figures[stage <= MERGE_STAGE_MERGE ? FIGURE_BYTES_IN : FIGURE_BYTES_OUT], stats->bytes);
}

static void add_totals(struct report *report, const struct merge_progress *progress)
{
    report->totals[FIGURE_BYTES_IN] = progress->bytes_in;
    report->totals[FIGURE_BYTES_OUT] = progress->bytes_out;
    report->totals[FIGURE_ROWS_IN] = progress->rows_in;
    report->totals[FIGURE_ROWS_FILTERED] = progress->rows_filtered;
    report->totals[FIGURE_ROWS_UNPARSEABLE] = 0;
    report->totals[FIGURE_ROWS_OUT] = progress->rows_out;
    report->totals[FIGURE_SPILLS] = progress->spills;
    report->totals[FIGURE_FETCH_MS] = progress->stages[MERGE_STAGE_FETCH].wall_ns / MILLISECOND_NS;
    report->totals[FIGURE_SEGMENTS] = progress->segments_out;
}

void job_report(const struct job *job)
{
    const struct merge_progress *progress = &job->latest.progress;
    struct report report;
    report_init(&report);
    report.updated_ms = clock_now_ms();
    report.phase = merge_stage_name(progress->stage);
    report.progress = progress->fraction;
    for (int stage = 0; stage < MERGE_STAGE_COUNT; stage++)
        add_stage(&report, job, (enum merge_stage)stage);
    add_totals(&report, progress);
    int64_t merging_ms = (job->merged_ms != 0 ? job->merged_ms : report.updated_ms) - job->task->started_ms;
    if (merging_ms > 0)
        report.rows_per_second = (double)progress->rows_in * (double)SECOND_MS / (double)merging_ms;

    struct report_phase *publish = report_add_phase(&report, "publish");
    if (job->merged_ms != 0) {
        report.phase = publish->name;
        publish->start_ms = job->merged_ms;
        publish->duration_ms = MAX_OF(report.updated_ms - job->merged_ms, 0);
    }
    task_record_set_report(job->task, &report);
}
