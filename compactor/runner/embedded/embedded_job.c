#include "compactor/runner/embedded/embedded_job.h"

#include "common/log.h"
#include "compactor/storage/queue.h"

#include <string.h>
#include <sys/epoll.h>

enum {
    /* Starting a process costs more than a small merge. After a larger one, its exit gives the memory back. */
    MAX_BYTES_TO_KEEP_CHILD = 16 * 1000 * 1000,
    MAX_REMOVALS = 3, /* files that can never be removed must not keep their task open */
};

struct embedded_job *embedded_job_new(struct task_record *task)
{
    struct embedded_job *embedded = mem_alloc(1, sizeof *embedded);
    job_init(&embedded->job, task);
    return embedded;
}

static void unwatch(const struct embedded_context *shared, const struct embedded_job *embedded)
{
    epoll_ctl(shared->epoll_fd, EPOLL_CTL_DEL, embedded->child.socket_fd, NULL);
}

void embedded_job_stop(const struct embedded_context *shared, struct embedded_job *embedded)
{
    if (embedded->child.pid != 0)
        unwatch(shared, embedded);
    child_kill(&embedded->child);
    scratch_remove(&embedded->scratch);
}

void embedded_job_free(const struct embedded_context *shared, struct embedded_job *embedded)
{
    struct job *job = &embedded->job;
    embedded_job_stop(shared, embedded);
    if (job->owns_files || embedded->is_removing)
        storage_queue_abandon_task(shared->context->chores, shared->storage, job->datasource, job->id);
    job_clear(job);
    free(embedded);
}

static bool assign(struct embedded_context *shared, struct embedded_job *embedded,
                   const struct visible_segments *visible, const struct location_query *location, struct error *err)
{
    const struct task_record *task = embedded->job.task;
    struct arena arena = {0};
    struct json *payload = json_parse(task->payload, strlen(task->payload), err);
    struct embedded_merge merge = embedded_merge_of_task(task, visible, &arena);
    merge.task = payload;
    struct embedded_options options = shared->options;
    if (task->follows_kill)
        options.memory_bytes /= 2;
    merge.options = &options;
    merge.location = location;
    merge.scratch_folder = embedded->scratch.path;
    if (shared->idle_children.count > 0)
        embedded->child = shared->idle_children.items[--shared->idle_children.count];
    bool ok = payload != NULL && child_assign(&embedded->child, &merge, shared->storage, err) &&
              (epoll_ctl(shared->epoll_fd, EPOLL_CTL_ADD, embedded->child.socket_fd,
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
static bool begin_merge(struct embedded_context *shared, struct embedded_job *embedded, struct row_list *rows,
                        const struct location_query *location, struct error *err)
{
    struct visible_segments visible = visible_segments_build(rows);
    if (!visible_segments_digest(&visible, embedded->job.task, &embedded->job.basis, err))
        return false;
    if (!scratch_make(shared->options.scratch_directory, &embedded->scratch, err))
        return false;
    return assign(shared, embedded, &visible, location, err);
}

bool embedded_job_start(struct embedded_context *shared, struct embedded_job *embedded, struct error *err)
{
    struct job *job = &embedded->job;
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
    if (was_read && begin_merge(shared, embedded, &rows, doubtful != NULL ? &location : NULL, err)) {
        job_report(job);
    } else {
        embedded_job_stop(shared, embedded);
        job_fail(job, job_outcome_of(err), err);
    }
out:
    json_free(doubtful);
    row_list_free(&rows);
    return ok;
}

static void collect(struct embedded_context *shared, struct embedded_job *embedded)
{
    struct job *job = &embedded->job;
    struct merge_result result;
    unwatch(shared, embedded);
    bool merged = child_collect(&embedded->child, &job->latest, shared->storage, &result);
    if (merged && job->latest.progress.bytes_in <= MAX_BYTES_TO_KEEP_CHILD) {
        *LIST_PUSH(&shared->idle_children) = embedded->child;
        embedded->child = (struct child){0};
    }
    child_dismiss(&embedded->child);
    scratch_remove(&embedded->scratch);
    job_take_result(job, shared->context, shared->options.memory_bytes, &result);
    merge_result_free(&result);
}

void embedded_job_listen(struct embedded_context *shared, struct embedded_job *embedded)
{
    enum child_state state = child_listen(&embedded->child, &embedded->job.latest);
    if (state == CHILD_DONE)
        collect(shared, embedded);
    if (state != CHILD_SILENT)
        job_report(&embedded->job);
}

static bool remove_files(const struct embedded_context *shared, struct embedded_job *embedded, struct error *err)
{
    struct job *job = &embedded->job;
    bool is_named = false;
    if (!embedded->is_removing && !job_files_are_named(job, shared->context, &is_named, err))
        return false;
    if (!is_named) {
        enum removal_state state =
            storage_queue_remove_task(shared->context->chores, shared->storage, job->datasource, job->id, err);
        embedded->is_removing = state == REMOVAL_PENDING;
        if (state == REMOVAL_FAILED && ++embedded->failed_removals < MAX_REMOVALS)
            return false;
        if (state == REMOVAL_FAILED)
            log_failure(LOG_LEVEL_WARNING, "files_left", err);
    }
    job->owns_files = false;
    return true;
}

bool embedded_job_finish(const struct embedded_context *shared, struct embedded_job *embedded, struct error *err)
{
    struct job *job = &embedded->job;
    bool may_have_files = job->outcome != OUTCOME_SUCCEEDED && job->task->started_ms != 0;
    if (may_have_files && !remove_files(shared, embedded, err))
        return false;
    job_note_wait(job, embedded->is_removing ? "deep storage to remove its files" : NULL);
    if (embedded->is_removing)
        return true;
    if (job->merged_ms != 0)
        job_report(job);
    return runner_finish(shared->context, job->task, job->outcome, job->error, err);
}
