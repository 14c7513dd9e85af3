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
    mem_free(embedded);
}

static bool assign(struct embedded_context *shared, struct embedded_job *embedded, struct embedded_merge merge,
                   struct error *err)
{
    if (!scratch_make(shared->options.scratch_directory, &embedded->scratch, err))
        return false;
    merge.scratch_folder = embedded->scratch.path;
    if (shared->idle_children.count > 0)
        embedded->child = shared->idle_children.items[--shared->idle_children.count];
    return child_assign(&embedded->child, &merge, shared->storage, err) &&
           (epoll_ctl(shared->epoll_fd, EPOLL_CTL_ADD, embedded->child.socket_fd,
                      &(struct epoll_event){.events = EPOLLIN}) == 0 ||
            error_errno(err, "can't watch the merge process"));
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

static bool begin_merge(struct embedded_context *shared, struct embedded_job *embedded, const struct job_order *order,
                        struct error *err)
{
    struct job *job = &embedded->job;
    struct json *doubtful = NULL;
    struct location_query location = {storage_options_of(shared->storage), job->datasource,
                                      .any_folder = shared->context->overlord == NULL};
    /* Whoever finds the task `running` after a crash removes its files. */
    bool ok = gather_locations(shared, &order->rows, &location, &doubtful, err) && save_running(shared, job->task, err);
    if (ok) {
        job->phase = JOB_MERGING;
        job_note_wait(job, NULL);
        job->owns_files = true;
        struct embedded_merge merge = order->merge;
        merge.location = doubtful != NULL ? &location : NULL;
        if (assign(shared, embedded, merge, err)) {
            job_report(job);
        } else {
            embedded_job_stop(shared, embedded);
            job_fail(job, job_outcome_of(err), err);
        }
    }
    json_free(doubtful);
    return ok;
}

/* It loads its libraries while the rows are read. If it can't start, the assignment tries again and tells why. */
static void add_idle_child(struct embedded_context *shared)
{
    struct child child = {0}, *first = shared->context->first_child;
    if (first != NULL) {
        child = *first;
        first->pid = 0;
    }
    if (child.pid != 0 || child_start(&child, &(struct error){0}))
        *LIST_PUSH(&shared->idle_children) = child;
}

bool embedded_job_start(struct embedded_context *shared, struct embedded_job *embedded, const struct row_list *known,
                        struct error *err)
{
    child_list_dismiss(&shared->exiting_children);
    if (shared->idle_children.count == 0)
        add_idle_child(shared);
    struct job_order order;
    bool ok = job_read_order(&embedded->job, shared->context, &shared->options, known, &order, err) &&
              (embedded->job.phase == JOB_ENDING || begin_merge(shared, embedded, &order, err));
    job_order_free(&order);
    return ok;
}

static void collect(struct embedded_context *shared, struct embedded_job *embedded)
{
    struct job *job = &embedded->job;
    struct merge_result result;
    unwatch(shared, embedded);
    bool merged = child_collect(&embedded->child, &job->latest, shared->storage, &result);
    if (merged && job->latest.progress.bytes_in <= MAX_BYTES_TO_KEEP_CHILD)
        *LIST_PUSH(&shared->idle_children) = embedded->child;
    else if (child_ask_to_exit(&embedded->child))
        *LIST_PUSH(&shared->exiting_children) = embedded->child;
    else
        child_kill(&embedded->child);
    embedded->child = (struct child){0};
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

bool embedded_job_remove_files(const struct embedded_context *shared, struct embedded_job *embedded, struct error *err)
{
    struct job *job = &embedded->job;
    bool may_have_files = job->outcome != OUTCOME_SUCCEEDED && job->task->started_ms != 0;
    if (may_have_files && !remove_files(shared, embedded, err))
        return false;
    if (embedded->is_removing)
        job_note_wait(job, "deep storage to remove its files");
    return true;
}
