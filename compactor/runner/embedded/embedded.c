/* embedded.c: the runner's table. Decides which job merges next, and closes those that have ended. */
#include "compactor/runner/embedded/embedded.h"

#include "compactor/runner/embedded/embedded_job.h"
#include "compactor/runner/rows_ahead.h"

#include <sys/epoll.h>
#include <unistd.h>

enum {
    QUEUED_WORTH_A_NOTE_MS = 2000 /* a backlog of small tasks passes through the queue sooner */
};

struct embedded {
    struct runner runner;
    struct embedded_context shared;
    char *scratch_directory;
    struct committer committer;
    struct job_list jobs;
    struct rows_ahead ahead;
};

static struct embedded_job *job_of(struct embedded *embedded, struct task_record *task)
{
    struct embedded_job *found = (struct embedded_job *)job_list_find(&embedded->jobs, task);
    if (found == NULL) {
        found = embedded_job_new(task);
        job_list_add(&embedded->jobs, &found->job);
    }
    found->job.task = task;
    if (task->state == TASK_CANCELLING) {
        embedded_job_stop(&embedded->shared, found);
        job_end(&found->job, task->outcome, task->error);
    }
    return found;
}

static void free_job(void *shared, struct job *job)
{
    embedded_job_free(shared, (struct embedded_job *)job);
}

static bool has_merge_slot(const struct embedded *embedded)
{
    unsigned merging = 0;
    for (size_t i = 0; i < embedded->jobs.count; i++)
        merging += embedded->jobs.items[i]->phase == JOB_MERGING;
    return merging < embedded->shared.options.max_tasks;
}

static bool start_queued(struct embedded *embedded, struct error *err)
{
    struct embedded_context *shared = &embedded->shared;
    bool ok = true;
    for (size_t i = 0; ok && i < embedded->jobs.count; i++) {
        struct job *job = embedded->jobs.items[i];
        if (job->phase != JOB_QUEUED)
            continue;
        if (!has_merge_slot(embedded))
            break;
        const struct row_list *known = rows_ahead_find(&embedded->ahead, ledger_db(shared->context->ledger),
                                                       embedded->jobs.items + i, embedded->jobs.count - i);
        ok = embedded_job_start(shared, (struct embedded_job *)job, known, err);
    }
    return ok;
}

/* One job that can't be closed must not hold up the others, unless it is the ledger that fails. */
static bool close_ended(struct embedded *embedded, struct error *err)
{
    const struct embedded_context *shared = &embedded->shared;
    bool ok = true;
    bool can_resolve = true;
    bool can_remove = true;
    struct job **done = mem_alloc(embedded->jobs.count, sizeof *done);
    size_t done_count = 0;
    for (size_t i = 0; i < embedded->jobs.count && db_is_alive(ledger_db(shared->context->ledger)); i++) {
        struct job *job = embedded->jobs.items[i];
        struct error failure = {0};
        if (job->phase == JOB_IN_DOUBT && can_resolve && !shared->context->overlord_is_down)
            can_resolve = job_resolve(shared->context, job, &failure);
        bool is_due = job->phase == JOB_ENDING && (can_remove || job->outcome == OUTCOME_SUCCEEDED);
        bool failed = is_due && !embedded_job_remove_files(shared, (struct embedded_job *)job, &failure);
        if (is_due && !failed && !((struct embedded_job *)job)->is_removing)
            done[done_count++] = job;
        can_remove = can_remove && !failed;
        if (ok && (failed || !can_resolve)) {
            *err = failure;
            ok = false;
        }
    }
    struct error later;
    ok = jobs_finish(shared->context, done, done_count, ok ? err : &later) && ok;
    mem_free(done);
    return ok;
}

/* A commit that is tried explains its own wait. */
static void explain_waits(const struct embedded *embedded)
{
    int64_t now_ms = clock_now_ms();
    for (size_t i = 0; i < embedded->jobs.count; i++) {
        struct job *job = embedded->jobs.items[i];
        if (job->phase == JOB_QUEUED && job->note == NULL && now_ms - job->task->created_ms >= QUEUED_WORTH_A_NOTE_MS)
            job_note_wait(job, "its turn to merge; see embedded.maxTasks");
        else if (embedded->shared.context->overlord_is_down && (job->phase == JOB_MERGED || job->phase == JOB_IN_DOUBT))
            job_note_wait(job, "the Overlord to answer");
    }
}

static bool embedded_poll(struct runner *runner, struct task_record *const *tasks, size_t count, struct error *err)
{
    struct embedded *embedded = (struct embedded *)runner;
    job_list_forget_tasks(&embedded->jobs);
    for (size_t i = 0; i < count; i++)
        job_of(embedded, tasks[i]);
    job_list_drop_closed(&embedded->jobs, free_job, &embedded->shared);
    for (size_t i = 0; i < embedded->jobs.count; i++) {
        if (embedded->jobs.items[i]->phase == JOB_MERGING)
            embedded_job_listen(&embedded->shared, (struct embedded_job *)embedded->jobs.items[i]);
    }
    bool ok = start_queued(embedded, err);
    /* One commit in a call, so that children and cancels are not kept waiting. */
    if (ok && !embedded->shared.context->overlord_is_down)
        ok = jobs_commit_next(&embedded->committer, &embedded->jobs, err);
    explain_waits(embedded);
    struct error later;
    ok = close_ended(embedded, ok ? err : &later) && ok;
    child_list_dismiss(&embedded->shared.idle_children);
    child_list_dismiss(&embedded->shared.exiting_children);
    return ok;
}

static bool embedded_start(struct runner *runner, struct task_record *task, struct error *err)
{
    struct embedded *embedded = (struct embedded *)runner;
    bool has_queue = false;
    for (size_t i = 0; i < embedded->jobs.count; i++)
        has_queue = has_queue || embedded->jobs.items[i]->phase == JOB_QUEUED;
    struct embedded_job *started = job_of(embedded, task);
    if (has_queue || started->job.phase != JOB_QUEUED || !has_merge_slot(embedded))
        return true;
    return embedded_job_start(&embedded->shared, started, NULL, err);
}

static bool embedded_cancel(struct runner *runner, struct task_record *task, struct error *err)
{
    struct embedded *embedded = (struct embedded *)runner;
    struct embedded_job *cancelled = job_of(embedded, task);
    return embedded_job_remove_files(&embedded->shared, cancelled, err) &&
           (cancelled->is_removing || jobs_finish(embedded->shared.context, &(struct job *){&cancelled->job}, 1, err));
}

static int embedded_wake_fd(const struct runner *runner)
{
    return ((const struct embedded *)runner)->shared.epoll_fd;
}

static void embedded_free(struct runner *runner)
{
    struct embedded *embedded = (struct embedded *)runner;
    job_list_forget_tasks(&embedded->jobs);
    job_list_drop_closed(&embedded->jobs, free_job, &embedded->shared);
    if (embedded->shared.storage != NULL)
        storage_close(embedded->shared.storage);
    if (embedded->shared.epoll_fd >= 0)
        close(embedded->shared.epoll_fd);
    job_list_free(&embedded->jobs);
    rows_ahead_free(&embedded->ahead);
    placeholder_list_free(&embedded->committer.running);
    child_list_dismiss(&embedded->shared.idle_children);
    mem_free(embedded->scratch_directory);
    mem_free(embedded);
}

static const struct runner_type embedded_type = {
    .name = "embedded",
    .start = embedded_start,
    .poll = embedded_poll,
    .cancel = embedded_cancel,
    .wake_fd = embedded_wake_fd,
    .free = embedded_free,
};

struct runner *embedded_runner_new(const struct runner_context *context, const struct embedded_options *options,
                                   const struct storage_options *storage, struct error *err)
{
    struct embedded *embedded = mem_alloc(1, sizeof *embedded);
    embedded->runner.type = &embedded_type;
    embedded->scratch_directory = mem_strdup(options->scratch_directory);
    embedded->committer = (struct committer){context, options->placeholder_ms, .max_tasks = options->max_commit_tasks};
    struct embedded_context *shared = &embedded->shared;
    *shared = (struct embedded_context){context, *options, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    shared->options.scratch_directory = embedded->scratch_directory;
    if (shared->epoll_fd < 0)
        error_errno(err, "can't make an epoll instance");
    else
        shared->storage = storage_open(storage, err);
    if (shared->storage == NULL) {
        embedded_free(&embedded->runner);
        return NULL;
    }
    scratch_sweep(options->scratch_directory);
    return &embedded->runner;
}
