#include "compactor/runner/job.h"

#include "common/log.h"

#include <string.h>

enum {
    MILLISECOND_NS = 1000000
};

void job_init(struct job *job, struct task_record *task)
{
    *job =
        (struct job){mem_strdup(task->id), mem_strdup(task->datasource), task, .priority = publication_priority(task)};
    if (task->state == TASK_INTENT)
        return;
    job->phase = task->state == TASK_COMMITTING ? JOB_IN_DOUBT : JOB_ENDING;
    job->outcome = OUTCOME_LOST;
    job->error = mem_strdup("tampd stopped or lost the lead before the task was published");
}

void job_clear(struct job *job)
{
    data_segment_list_free(&job->outputs);
    mem_free(job->note);
    mem_free(job->error);
    mem_free(job->datasource);
    mem_free(job->id);
}

static bool make_order(struct job *job, struct job_order *order, struct error *err)
{
    struct visible_segments visible = visible_segments_build(&order->rows);
    if (!visible_segments_digest(&visible, job->task, &job->basis, err))
        return false;
    order->merge = embedded_merge_of_task(job->task, &visible, &order->rows.arena);
    order->merge.task = order->task = json_parse(job->task->payload, strlen(job->task->payload), err);
    order->merge.options = &order->options;
    return order->task != NULL;
}

bool job_read_order(struct job *job, const struct runner_context *context, const struct embedded_options *options,
                    const struct row_list *known, struct job_order *order, struct error *err)
{
    *order = (struct job_order){.options = *options};
    order->options.memory_bytes /= job->task->follows_kill ? 2 : 1;
    struct row_query filter = {job->datasource, job->task->interval, .latest_end_ms = context->latest_end_ms};
    for (size_t i = 0; known != NULL && i < known->count; i++) {
        if (interval_overlaps(known->items[i].data.segment.interval, filter.interval))
            *LIST_PUSH(&order->rows) = known->items[i];
    }
    bool was_read = known != NULL || rows_read(ledger_db(context->ledger), &filter, &order->rows, err);
    /* A row that can't be read is the task's failure, and not the server's. */
    if (!was_read && err->kind != ERROR_CORRUPT)
        return false;
    if (!was_read || !make_order(job, order, err))
        job_fail(job, job_outcome_of(err), err);
    return true;
}

void job_order_free(struct job_order *order)
{
    json_free(order->task);
    row_list_free(&order->rows);
}

static void add_stage(struct report *report, const struct job *job, enum merge_stage stage)
{
    const struct merge_message *latest = &job->latest;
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

/* Its phases are the merge's stages, and then the wait for the commit. */
void job_report(const struct job *job)
{
    const struct merge_progress *progress = &job->latest.progress;
    struct report report;
    report_init(&report);
    report.updated_ms = clock_now_ms();
    report.phase = merge_stage_name(progress->stage);
    report.progress = progress->fraction;
    report.note = job->note;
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

void job_note_wait(struct job *job, const char *what)
{
    char *note = what != NULL ? mem_printf("it waits for %s", what) : NULL;
    bool is_news = !text_equal(note, job->note);
    mem_free(job->note);
    job->note = note;
    if (!is_news)
        return;
    if (job->merged_ms != 0) {
        job_report(job);
        return;
    }
    /* It has yet to merge, or an earlier leader's report is all that is known of its merge. */
    struct report report;
    if (job->task->report != NULL)
        refcount_copy_object(&report, job->task->report, sizeof report);
    else
        report_init(&report);
    report.note = note;
    task_record_set_report(job->task, &report);
}

void job_end(struct job *job, enum task_outcome outcome, const char *error)
{
    char *copy = mem_strdup(error);
    mem_free(job->error);
    job->error = copy;
    job->outcome = outcome;
    job->phase = JOB_ENDING;
}

void job_blame(struct job *job, enum task_outcome outcome, const struct error *why)
{
    mem_free(job->error);
    job->error = mem_printf("%s%s%s", why->message, why->hint[0] != '\0' ? "; " : "", why->hint);
    job->task->hold = hold_of_error(why);
    job->outcome = job->task->hold != HOLD_NONE ? OUTCOME_HELD : outcome;
}

void job_fail(struct job *job, enum task_outcome outcome, const struct error *why)
{
    job_blame(job, outcome, why);
    job->phase = JOB_ENDING;
}

enum task_outcome job_outcome_of(const struct error *why)
{
    if (why->kind == ERROR_UNSUPPORTED || why->kind == ERROR_LIMIT)
        return OUTCOME_DECLINED;
    return why->kind == ERROR_CONFLICT ? OUTCOME_PREEMPTED : OUTCOME_FAILED;
}

static bool check_dropped_rows(const struct task_record *task, const struct merge_progress *totals, struct error *err)
{
    char *excess = task_describe_excess(task, totals->rows_in, totals->rows_filtered);
    if (excess == NULL)
        return true;
    error_hold(err, HOLD_TOO_MANY_DROPPED, "the filter would drop %s", excess);
    mem_free(excess);
    return error_hint(err, "correct transformSpec.filter, or raise that limit");
}

/* A merge that the kernel kills is tried once more, with half the memory. If that is killed too, this machine is too
 * small for it, so it is declined. */
static void fail_merge(struct job *job, const struct runner_context *context, int64_t memory_bytes, struct error *why)
{
    bool was_killed = text_starts_with(why->message, TASK_ERROR_KILLED);
    if (job->task->follows_kill && (was_killed || why->kind == ERROR_LIMIT)) {
        error_add_prefix(why, "after a merge was killed, it was tried again with %s, half of embedded.memory",
                         text_bytes_like(memory_bytes / 2, memory_bytes).text);
        why->kind = ERROR_LIMIT;
    }
    /* This hold keeps a task that the merge declines from going to Druid, and a sandbox has no Druid. */
    if (context->overlord == NULL && hold_of_error(why) == HOLD_CONFLICTING_TYPES)
        why->kind = ERROR_UNSUPPORTED;
    job_fail(job, job_outcome_of(why), why);
}

void job_take_result(struct job *job, const struct runner_context *context, int64_t memory_bytes,
                     struct merge_result *result)
{
    job->outputs = result->segments;
    result->segments = (struct data_segment_list){0};
    job->phase = JOB_MERGED;
    if (result->error.kind == ERROR_NONE && check_dropped_rows(job->task, &result->totals, &result->error))
        job->merged_ms = clock_now_ms();
    else
        fail_merge(job, context, memory_bytes, &result->error);
}

bool jobs_finish(const struct runner_context *context, struct job *const *jobs, size_t count, struct error *err)
{
    struct task_record **tasks = mem_alloc(count, sizeof *tasks);
    struct task_move *moves = mem_alloc(count, sizeof *moves);
    for (size_t i = 0; i < count; i++) {
        struct job *job = jobs[i];
        job_note_wait(job, NULL);
        if (job->merged_ms != 0)
            job_report(job);
        tasks[i] = job->task;
        moves[i] = runner_finishing_move(job->outcome, job->error);
    }
    bool ok = count == 0 || ledger_move_tasks(context->ledger, tasks, moves, count, err);
    mem_free(moves);
    mem_free(tasks);
    return ok;
}

bool job_files_are_named(const struct job *job, const struct runner_context *context, bool *named, struct error *err)
{
    struct row_query filter = {job->datasource, job->task->interval, .with_unused = true};
    if (!rows_mention(ledger_db(context->ledger), &filter, job->id, named, err))
        return false;
    if (*named)
        task_log(job->task, LOG_LEVEL_WARNING, "files_kept", "%s: segment rows name its files, so they stay", job->id);
    return true;
}

struct job *job_list_find(const struct job_list *jobs, const struct task_record *task)
{
    return map_get(&jobs->by_id, task->id, strlen(task->id));
}

void job_list_add(struct job_list *jobs, struct job *job)
{
    *LIST_PUSH(jobs) = job;
    map_put(&jobs->by_id, job->id, strlen(job->id), job);
}

void job_list_forget_tasks(struct job_list *jobs)
{
    for (size_t i = 0; i < jobs->count; i++)
        jobs->items[i]->task = NULL;
}

void job_list_drop_closed(struct job_list *jobs, void (*free_job)(void *context, struct job *job), void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = jobs->items[i];
        if (job->task != NULL && !task_has_ended(job->task)) {
            jobs->items[kept++] = job;
        } else {
            map_remove(&jobs->by_id, job->id, strlen(job->id));
            free_job(context, job);
        }
    }
    jobs->count = kept;
}

void job_list_free(struct job_list *jobs)
{
    map_free(&jobs->by_id);
    mem_free(jobs->items);
}
