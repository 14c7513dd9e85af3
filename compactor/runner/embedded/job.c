#include "compactor/runner/embedded/job.h"

#include "common/log.h"
#include "compactor/publish/publication.h"
#include "compactor/storage/queue.h"

#include <string.h>
#include <sys/epoll.h>

enum {
    MILLISECOND_NS = 1000000,
    /* Starting a process costs more than a small merge. After a larger one, its exit gives the memory back. */
    MAX_BYTES_TO_KEEP_CHILD = 16 * 1000 * 1000,
    MAX_REMOVALS = 3, /* files that can never be removed must not keep their task open */
};

struct job *job_new(struct task_record *task)
{
    struct job *job = mem_alloc(1, sizeof *job);
    job->id = mem_strdup(task->id);
    job->datasource = mem_strdup(task->datasource);
    job->task = task;
    job->priority = publication_priority(task);
    if (task->state != TASK_INTENT) {
        job->phase = task->state == TASK_COMMITTING ? JOB_IN_DOUBT : JOB_ENDING;
        job->outcome = OUTCOME_LOST;
        job->error = mem_strdup("tampd stopped or lost the lead before the task was published");
    }
    return job;
}

static void unwatch(const struct embedded_context *shared, const struct job *job)
{
    epoll_ctl(shared->epoll_fd, EPOLL_CTL_DEL, job->child.socket_fd, NULL);
}

static void stop_child(const struct embedded_context *shared, struct job *job)
{
    if (job->child.pid != 0)
        unwatch(shared, job);
    child_kill(&job->child);
    scratch_remove(&job->scratch);
}

void job_free(const struct embedded_context *shared, struct job *job)
{
    stop_child(shared, job);
    if (job->owns_files || job->is_removing)
        storage_queue_abandon_task(shared->context->chores, shared->storage, job->datasource, job->id);
    data_segment_list_free(&job->outputs);
    free(job->note);
    free(job->error);
    free(job->datasource);
    free(job->id);
    free(job);
}

void job_end(const struct embedded_context *shared, struct job *job, enum task_outcome outcome, const char *error)
{
    stop_child(shared, job);
    char *copy = mem_strdup(error);
    free(job->error);
    job->error = copy;
    job->outcome = outcome;
    job->phase = JOB_ENDING;
}

void job_blame(struct job *job, enum task_outcome outcome, const struct error *why)
{
    free(job->error);
    job->error = mem_printf("%s%s%s", why->message, why->hint[0] != '\0' ? "; " : "", why->hint);
    job->task->hold = hold_of_error(why);
    job->outcome = job->task->hold != HOLD_NONE ? OUTCOME_HELD : outcome;
}

void job_fail(const struct embedded_context *shared, struct job *job, enum task_outcome outcome,
              const struct error *why)
{
    job_blame(job, outcome, why);
    job_end(shared, job, job->outcome, job->error);
}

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

/* Its phases are the merge's stages, and then the wait for the commit. */
static void job_report(const struct job *job)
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
    free(job->note);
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
        report = *job->task->report;
    else
        report_init(&report);
    report.note = note;
    task_record_set_report(job->task, &report);
}

static enum task_outcome outcome_of(const struct error *err)
{
    if (err->kind == ERROR_UNSUPPORTED || err->kind == ERROR_LIMIT)
        return OUTCOME_DECLINED;
    return err->kind == ERROR_CONFLICT ? OUTCOME_PREEMPTED : OUTCOME_FAILED;
}

static bool assign(struct embedded_context *shared, struct job *job, const struct visible_segments *visible,
                   const struct location_query *location, struct error *err)
{
    const struct task_record *task = job->task;
    struct arena arena = {0};
    struct json *payload = json_parse(task->payload, strlen(task->payload), err);
    struct embedded_merge merge = embedded_merge_of_task(task, visible, &arena);
    merge.task = payload;
    struct embedded_options options = shared->options;
    if (task->follows_kill)
        options.memory_bytes /= 2;
    merge.options = &options;
    merge.location = location;
    merge.scratch_folder = job->scratch.path;
    if (shared->idle_children.count > 0)
        job->child = shared->idle_children.items[--shared->idle_children.count];
    bool ok = payload != NULL && child_assign(&job->child, &merge, shared->storage, err) &&
              (epoll_ctl(shared->epoll_fd, EPOLL_CTL_ADD, job->child.socket_fd,
                         &(struct epoll_event){.events = EPOLLIN}) == 0 ||
               error_errno(err, "can't watch the merge process"));
    json_free(payload);
    arena_free(&arena);
    return ok;
}

static bool save_running(const struct embedded_context *shared, struct task_record *task, struct error *err)
{
    struct task_move move = {TASK_RUNNING, .at_ms = clock_now_ms()};
    return ledger_move_task(shared->context->ledger, task, move, err);
}

/* Whether the result would lie where Druid's own segments do. The rows of the interval nearly always settle that. If
 * not, Druid may have moved since it wrote them, so the newest are added, and the child decides: it can follow links.
 */
static bool gather_locations(const struct embedded_context *shared, const struct row_list *rows,
                             struct location_query *query, struct json **doubtful, struct error *err)
{
    struct json *load_specs = json_new_array();
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].data.load_spec != NULL)
            json_append(load_specs, json_parse_or_null(rows->items[i].data.load_spec));
    }
    query->load_specs = load_specs;
    if (storage_check_location(query, err)) {
        json_free(load_specs);
        return true;
    }

    query->load_specs = *doubtful = rows_newest_load_specs(ledger_db(shared->context->ledger), query->datasource, err);
    while (*doubtful != NULL && json_first(load_specs) != NULL)
        json_append(*doubtful, json_detach(load_specs, json_first(load_specs)));
    json_free(load_specs);
    return *doubtful != NULL;
}

/* False ends the job, and says why. */
static bool begin_merge(struct embedded_context *shared, struct job *job, struct row_list *rows,
                        const struct location_query *location, struct error *err)
{
    struct visible_segments visible = visible_segments_build(rows);
    if (!visible_segments_digest(&visible, job->task, &job->basis, err))
        return false;
    if (!scratch_make(shared->options.scratch_directory, &job->scratch, err))
        return false;
    return assign(shared, job, &visible, location, err);
}

bool job_start(struct embedded_context *shared, struct job *job, struct error *err)
{
    bool ok = false;
    struct row_list rows = {0};
    struct json *doubtful = NULL;
    struct location_query location = {storage_options_of(shared->storage), job->datasource,
                                      .any_folder = shared->context->overlord == NULL};

    /* A row that can't be read is the task's failure, and not the server's. */
    struct row_query filter = {job->datasource, job->task->interval, .latest_end_ms = shared->context->latest_end_ms};
    bool was_read = rows_read(ledger_db(shared->context->ledger), &filter, &rows, err);
    if (!was_read && err->kind != ERROR_CORRUPT)
        goto out;
    if (was_read && !gather_locations(shared, &rows, &location, &doubtful, err))
        goto out;

    /* Whoever finds the task `running` after a crash removes its files. */
    if (!save_running(shared, job->task, err))
        goto out;
    ok = true;
    job->phase = JOB_MERGING;
    job_note_wait(job, NULL);
    job->owns_files = true;
    if (was_read && begin_merge(shared, job, &rows, doubtful != NULL ? &location : NULL, err))
        job_report(job);
    else
        job_fail(shared, job, outcome_of(err), err);
out:
    json_free(doubtful);
    row_list_free(&rows);
    return ok;
}

static bool check_dropped_rows(const struct task_record *task, const struct merge_progress *totals, struct error *err)
{
    char *excess = task_describe_excess(task, totals->rows_in, totals->rows_filtered);
    if (excess == NULL)
        return true;
    error_hold(err, HOLD_TOO_MANY_DROPPED, "the filter would drop %s", excess);
    free(excess);
    return error_hint(err, "correct transformSpec.filter, or raise that limit");
}

/* A merge that the kernel kills is tried once more, with half the memory. If that is killed too, this machine is too
 * small for it, so it is declined. */
static void fail_merge(const struct embedded_context *shared, struct job *job, struct error *why)
{
    bool was_killed = text_starts_with(why->message, TASK_ERROR_KILLED);
    if (job->task->follows_kill && (was_killed || why->kind == ERROR_LIMIT)) {
        int64_t memory_bytes = shared->options.memory_bytes;
        error_add_prefix(why, "after a merge was killed, it was tried again with %s, half of embedded.memory",
                         text_bytes_like(memory_bytes / 2, memory_bytes).text);
        why->kind = ERROR_LIMIT;
    }
    /* This hold keeps a task that the merge declines from going to Druid, and a sandbox has no Druid. */
    if (shared->context->overlord == NULL && hold_of_error(why) == HOLD_CONFLICTING_TYPES)
        why->kind = ERROR_UNSUPPORTED;
    job_fail(shared, job, outcome_of(why), why);
}

static void collect(struct embedded_context *shared, struct job *job)
{
    struct merge_result result;
    unwatch(shared, job);
    bool merged = child_collect(&job->child, &job->latest, shared->storage, &result);
    job->outputs = result.segments;
    result.segments = (struct data_segment_list){0};
    if (merged && job->latest.progress.bytes_in <= MAX_BYTES_TO_KEEP_CHILD) {
        *LIST_PUSH(&shared->idle_children) = job->child;
        job->child = (struct child){0};
    }
    child_dismiss(&job->child);
    scratch_remove(&job->scratch);
    job->phase = JOB_MERGED;
    if (merged && check_dropped_rows(job->task, &result.totals, &result.error))
        job->merged_ms = clock_now_ms();
    else
        fail_merge(shared, job, &result.error);
    merge_result_free(&result);
}

void job_listen(struct embedded_context *shared, struct job *job)
{
    enum child_state state = child_listen(&job->child, &job->latest);
    if (state == CHILD_DONE)
        collect(shared, job);
    if (state != CHILD_SILENT)
        job_report(job);
}

/* The files' paths hold the task's id. The look at the rows guards against a ledger that was restored from a backup. */
static bool remove_files(const struct embedded_context *shared, struct job *job, struct error *err)
{
    struct row_query filter = {job->datasource, job->task->interval, .with_unused = true};
    bool is_named = false;
    if (!job->is_removing && !rows_mention(ledger_db(shared->context->ledger), &filter, job->id, &is_named, err))
        return false;
    if (is_named) {
        log_warning("files_kept", "%s: segment rows name its files, so they stay", job->id);
    } else {
        enum removal_state state =
            storage_queue_remove_task(shared->context->chores, shared->storage, job->datasource, job->id, err);
        job->is_removing = state == REMOVAL_PENDING;
        if (state == REMOVAL_FAILED && ++job->failed_removals < MAX_REMOVALS)
            return false;
        if (state == REMOVAL_FAILED)
            log_failure(LOG_LEVEL_WARNING, "files_left", err);
    }
    job->owns_files = false;
    return true;
}

bool job_finish(const struct embedded_context *shared, struct job *job, struct error *err)
{
    bool may_have_files = job->outcome != OUTCOME_SUCCEEDED && job->task->started_ms != 0;
    if (may_have_files && !remove_files(shared, job, err))
        return false;
    job_note_wait(job, job->is_removing ? "deep storage to remove its files" : NULL);
    if (job->is_removing)
        return true;
    if (job->merged_ms != 0)
        job_report(job);
    return runner_finish(shared->context, job->task, job->outcome, job->error, err);
}
