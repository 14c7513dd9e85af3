#include "compactor/runner/embedded/job.h"

#include "common/log.h"
#include "compactor/publish/publication.h"

#include <string.h>
#include <sys/epoll.h>

enum {
    RESOLVE_PERIOD_MS = 500,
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
    struct error err;
    if (job->owns_files && !storage_remove_task(shared->storage, job->datasource, job->id, &err))
        log_failure(LOG_LEVEL_WARNING, "files_left", &err);
    json_free(job->outputs);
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

static enum task_outcome outcome_of(const struct error *err)
{
    if (err->kind == ERROR_UNSUPPORTED || err->kind == ERROR_LIMIT)
        return OUTCOME_DECLINED;
    return err->kind == ERROR_CONFLICT ? OUTCOME_PREEMPTED : OUTCOME_FAILED;
}

static bool assign(struct embedded_context *shared, struct job *job, const struct visible_segments *visible,
                   struct error *err)
{
    const struct task_record *task = job->task;
    struct json *trees = json_new_array();
    struct merge_input *inputs = mem_alloc(task->input_count, sizeof *inputs);
    struct json *payload = json_parse(task->payload, strlen(task->payload), err);
    struct merge_job merge = {
        .task_id = task->id,
        .datasource = task->datasource,
        .interval = task->interval,
        .task = payload,
        .inputs = inputs,
        .limits = {shared->options.threads, shared->options.memory_bytes, shared->options.scratch_bytes},
        .scratch_folder = job->scratch.path,
    };
    for (size_t i = 0; i < task->input_count; i++) {
        if (!task->inputs[i].rewritten)
            continue;
        const struct visible_segment *segment = visible_segments_find(visible, &task->inputs[i]);
        struct json *tree = row_payload(segment->row);
        json_append(trees, tree);
        inputs[merge.input_count++] = (struct merge_input){tree, segment->slices, segment->slice_count};
    }
    if (shared->idle_children.count > 0)
        job->child = shared->idle_children.items[--shared->idle_children.count];
    bool ok = payload != NULL && child_assign(&job->child, &merge, &shared->storage_options, err) &&
              (epoll_ctl(shared->epoll_fd, EPOLL_CTL_ADD, job->child.socket_fd,
                         &(struct epoll_event){.events = EPOLLIN}) == 0 ||
               error_errno(err, "can't watch the merge process"));
    json_free(payload);
    json_free(trees);
    free(inputs);
    return ok;
}

static bool save_running(const struct embedded_context *shared, struct task_record *task, struct error *err)
{
    struct task_move move = {TASK_RUNNING, .at_ms = clock_now_ms()};
    return ledger_move_task(shared->context->ledger, task, move, err);
}

bool job_start(struct embedded_context *shared, struct job *job, struct error *err)
{
    struct row_list rows = {0};
    struct row_query filter = {job->datasource, .interval = job->task->interval};
    bool was_read = rows_read(ledger_db(shared->context->ledger), &filter, &rows, err);
    if ((!was_read && err->kind != ERROR_CORRUPT) || !save_running(shared, job->task, err)) {
        row_list_free(&rows);
        return false;
    }
    struct visible_segments visible = visible_segments_build(&rows);
    job->phase = JOB_MERGING;
    job->owns_files = true;
    if (was_read && visible_segments_digest(&visible, job->task, &job->basis, err) &&
        scratch_make(shared->options.scratch_directory, &job->scratch, err) && assign(shared, job, &visible, err))
        job_report(job);
    else
        job_fail(shared, job, outcome_of(err), err);
    row_list_free(&rows);
    return true;
}

static void collect(struct embedded_context *shared, struct job *job)
{
    struct error err;
    unwatch(shared, job);
    job->outputs = child_collect(&job->child, &job->latest, &err);
    if (job->outputs != NULL && job->latest.progress.bytes_in <= MAX_BYTES_TO_KEEP_CHILD) {
        *LIST_PUSH(&shared->idle_children) = job->child;
        job->child = (struct child){0};
    }
    child_dismiss(&job->child);
    scratch_remove(&job->scratch);
    job->phase = JOB_MERGED;
    if (job->outputs != NULL)
        job->merged_ms = clock_now_ms();
    else
        job_fail(shared, job, outcome_of(&err), &err);
}

void job_listen(struct embedded_context *shared, struct job *job)
{
    enum child_state state = child_listen(&job->child, &job->latest);
    if (state == CHILD_DONE)
        collect(shared, job);
    if (state != CHILD_SILENT)
        job_report(job);
}

bool job_resolve(const struct embedded_context *shared, struct job *job, struct error *err)
{
    if (clock_monotonic_ms() < job->next_try_at)
        return true;
    job->next_try_at = clock_monotonic_ms() + RESOLVE_PERIOD_MS;
    enum commit_result result;
    if (!publication_resolve(shared->context, job->datasource, &job->task->commit, &result, err))
        return false;
    if (result == COMMIT_WENT_THROUGH)
        job_end(shared, job, OUTCOME_SUCCEEDED, NULL);
    else if (result == COMMIT_NEVER_WILL)
        job->phase = JOB_ENDING;
    return true;
}

/* The files' paths hold the task's id. The look at the rows guards against a ledger that was restored from a backup. */
static bool remove_files(const struct embedded_context *shared, struct job *job, struct error *err)
{
    struct row_query filter = {job->datasource, job->task->interval, .with_unused = true};
    bool is_named;
    if (!rows_mention(ledger_db(shared->context->ledger), &filter, job->id, &is_named, err))
        return false;
    if (is_named) {
        log_warning("files_kept", "%s: segment rows name its files, so they stay", job->id);
    } else if (!storage_remove_task(shared->storage, job->datasource, job->id, err)) {
        if (err->kind == ERROR_UNAVAILABLE || ++job->failed_removals < MAX_REMOVALS)
            return false;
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
    if (job->merged_ms != 0)
        job_report(job);
    return runner_finish(shared->context, job->task, job->outcome, job->error, err);
}
