#include "compactor/runner/worker/worker_runner.h"

#include "compactor/runner/embedded/options.h"
#include "compactor/runner/worker/worker_task.h"

#include <limits.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    LOOKS_BUDGET_MS = 300, /* in one poll, as is the next; cancels and the other runners wait meanwhile */
    COMMITS_BUDGET_MS = 700,
    MILLISECOND_NS = 1000000,
};

struct worker_runner {
    struct runner runner;
    const struct runner_context *context;
    struct committer committer;
    struct job_list jobs;
    struct {
        struct worker_task **items;
        size_t count, capacity;
    } tasks;
    size_t next_task; /* where the last poll's looks stopped */
    int timer_fd;
};

static struct worker_task *merger_of(struct worker_runner *runner, const struct task_record *record)
{
    const char *id = record->worker_task != NULL ? record->worker_task : record->id;
    for (size_t i = runner->tasks.count; i-- > 0;) {
        if (strcmp(runner->tasks.items[i]->id, id) == 0)
            return runner->tasks.items[i];
    }
    return *LIST_PUSH(&runner->tasks) = worker_task_new(id);
}

/* Takes up a task that an earlier leader has sent, or may have. That one may also have taken locks in its name, and a
 * frozen one still might. So the task's results are used, but not its name. */
static void adopt(struct worker_job *job)
{
    job->merger->state = WORKER_TASK_AT_WORK;
    job->merger->holder.is_spent = true;
    job->may_have_files = true;
    if (job->job.task->state == TASK_RUNNING)
        job->job.phase = JOB_MERGING;
}

static struct worker_job *job_of(struct worker_runner *runner, struct task_record *record)
{
    struct worker_job *job = (struct worker_job *)job_list_find(&runner->jobs, record);
    if (job == NULL) {
        job = mem_alloc(1, sizeof *job);
        job_init(&job->job, record);
        job_list_add(&runner->jobs, &job->job);
        job->merger = merger_of(runner, record);
        job->job.holder = &job->merger->holder;
        *LIST_PUSH(&job->merger->jobs) = job;
        if (record->state != TASK_INTENT)
            adopt(job);
    }
    job->job.task = record;
    if (record->state == TASK_CANCELLING)
        job_end(&job->job, record->outcome, record->error);
    return job;
}

static void leave(struct worker_task *task, const struct worker_job *job)
{
    size_t kept = 0;
    for (size_t i = 0; task != NULL && i < task->jobs.count; i++) {
        if (task->jobs.items[i] != job)
            task->jobs.items[kept++] = task->jobs.items[i];
    }
    if (task != NULL)
        task->jobs.count = kept;
}

static void free_job(void *unused, struct job *base)
{
    (void)unused;
    struct worker_job *job = (struct worker_job *)base;
    leave(job->merger, job);
    leave(job->remover, job);
    json_free(job->merge);
    job_clear(base);
    mem_free(job);
}

static void drop_closed(struct worker_runner *runner)
{
    job_list_drop_closed(&runner->jobs, free_job, NULL);
    size_t kept = 0;
    for (size_t i = 0; i < runner->tasks.count; i++) {
        if (runner->tasks.items[i]->jobs.count > 0)
            runner->tasks.items[kept++] = runner->tasks.items[i];
        else
            worker_task_free(runner->tasks.items[i]);
    }
    runner->tasks.count = kept;
}

/* Each poll goes on where the last stopped, also after a failure, so that no task keeps the others waiting. */
static bool advance_tasks(struct worker_runner *runner, struct error *err)
{
    int64_t until = clock_monotonic_ms() + LOOKS_BUDGET_MS;
    for (size_t i = 0; i < runner->tasks.count && clock_monotonic_ms() < until; i++) {
        struct worker_task *task = runner->tasks.items[runner->next_task++ % runner->tasks.count];
        if (!(task->removes ? removal_advance : worker_task_advance)(runner->context, task, err))
            return error_wrap(err, "task %s", task->id);
    }
    return true;
}

static size_t count_merged(const struct worker_runner *runner)
{
    size_t count = 0;
    for (size_t i = 0; i < runner->jobs.count; i++)
        count += runner->jobs.items[i]->phase == JOB_MERGED;
    return count;
}

static bool dismiss_tasks(struct worker_runner *runner, struct error *err)
{
    for (size_t i = 0; i < runner->tasks.count; i++) {
        if (!runner->tasks.items[i]->removes && !worker_task_dismiss(runner->context, runner->tasks.items[i], err))
            return false;
    }
    return true;
}

/* A worker's slot is taken until its commit, so one poll makes as many as it has time for. */
static bool commit_merged(struct worker_runner *runner, struct error *err)
{
    runner->committer.placeholder_ms = runner->context->embedded->placeholder_ms;
    int64_t until = clock_monotonic_ms() + COMMITS_BUDGET_MS;
    for (size_t before = SIZE_MAX, left; (left = count_merged(runner)) < before && clock_monotonic_ms() < until;
         before = left) {
        if (!jobs_commit_next(&runner->committer, &runner->jobs, err))
            return false;
    }
    for (size_t i = 0; i < runner->jobs.count; i++) {
        struct job *job = runner->jobs.items[i];
        if (job->phase == JOB_IN_DOUBT && !job_resolve(runner->context, job, err))
            return false;
    }
    return true;
}

static bool pushes_no_more(const struct worker_task *merger)
{
    return merger->state == WORKER_TASK_WAITING || merger->state == WORKER_TASK_ENDED;
}

static bool begin_removals(struct worker_runner *runner, struct error *err)
{
    for (size_t i = 0; i < runner->tasks.count; i++) {
        const struct worker_task *merger = runner->tasks.items[i];
        struct worker_task *remover = NULL;
        bool ok = merger->removes || !pushes_no_more(merger) || removal_begin(runner->context, merger, &remover, err);
        if (remover != NULL)
            *LIST_PUSH(&runner->tasks) = remover;
        if (!ok)
            return false;
    }
    return true;
}

/* What an ending job waits for, or NULL. */
static const char *find_wait(const struct worker_job *job)
{
    if (!pushes_no_more(job->merger))
        return job->merger->is_dismissed ? "its worker to stop" : "the other merges of its worker's task";
    return job->may_have_files ? "a worker to remove its files" : NULL;
}

static bool finish_ended(const struct worker_runner *runner, struct error *err)
{
    struct job **done = mem_alloc(runner->jobs.count, sizeof *done);
    size_t count = 0;
    for (size_t i = 0; i < runner->jobs.count; i++) {
        struct job *job = runner->jobs.items[i];
        if (job->phase != JOB_ENDING)
            continue;
        const char *wait = find_wait((struct worker_job *)job);
        if (wait != NULL)
            job_note_wait(job, wait);
        else
            done[count++] = job;
    }
    bool ok = jobs_finish(runner->context, done, count, err);
    mem_free(done);
    return ok;
}

/* The daemon's own period would add more to a small task than its merge takes. */
static void set_timer(const struct worker_runner *runner)
{
    int64_t next_at = INT64_MAX;
    for (size_t i = 0; i < runner->tasks.count; i++) {
        const struct worker_task *task = runner->tasks.items[i];
        if (task->state == WORKER_TASK_SENDING || task->state == WORKER_TASK_AT_WORK)
            next_at = MIN_OF(next_at, task->next_look_at);
    }
    int64_t wait_ms = next_at != INT64_MAX ? MAX_OF(next_at - clock_monotonic_ms(), 10) : 0;
    struct itimerspec timer = {.it_value = {wait_ms / SECOND_MS, wait_ms % SECOND_MS * MILLISECOND_NS}};
    timerfd_settime(runner->timer_fd, 0, &timer, NULL);
}

static bool take_steps(struct worker_runner *runner, struct error *err)
{
    if (!advance_tasks(runner, err))
        return false;
    /* Before the commits too: the locks of a task whose name is spent would be in a placeholder's way. */
    if (!dismiss_tasks(runner, err) || !commit_merged(runner, err) || !dismiss_tasks(runner, err))
        return false;
    return begin_removals(runner, err) && finish_ended(runner, err);
}

static bool worker_poll(struct runner *base, struct task_record *const *tasks, size_t count, struct error *err)
{
    struct worker_runner *runner = (struct worker_runner *)base;
    job_list_forget_tasks(&runner->jobs);
    for (size_t i = 0; i < count; i++)
        job_of(runner, tasks[i]);
    drop_closed(runner);
    bool ok = take_steps(runner, err);
    set_timer(runner);
    return ok;
}

/* The next poll sends it, once all that share its worker's task are known. */
static bool worker_start(struct runner *base, struct task_record *task, struct error *err)
{
    struct worker_runner *runner = (struct worker_runner *)base;
    return worker_job_prepare(runner->context, job_of(runner, task), err);
}

/* Only a poll knows whether the other jobs of its worker's task still need that. */
static bool worker_cancel(struct runner *base, struct task_record *task, struct error *err)
{
    (void)err;
    job_of((struct worker_runner *)base, task);
    return true;
}

static int worker_wake_fd(const struct runner *base)
{
    return ((const struct worker_runner *)base)->timer_fd;
}

static void worker_free(struct runner *base)
{
    struct worker_runner *runner = (struct worker_runner *)base;
    job_list_forget_tasks(&runner->jobs);
    drop_closed(runner);
    job_list_free(&runner->jobs);
    placeholder_list_free(&runner->committer.running);
    mem_free(runner->tasks.items);
    close(runner->timer_fd);
    mem_free(runner);
}

struct runner *worker_runner_new(const struct runner_context *context, struct error *err)
{
    static const struct runner_type type = {"worker",      worker_start,   worker_poll,
                                            worker_cancel, worker_wake_fd, worker_free};
    int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timer_fd < 0) {
        error_fill_errno(err, "can't make a timer");
        return NULL;
    }
    struct worker_runner *runner = mem_alloc(1, sizeof *runner);
    /* The scheduler has limited the tasks that share a worker's task, and they must go in one commit. */
    *runner = (struct worker_runner){{&type}, context, {context, .max_tasks = UINT_MAX}, .timer_fd = timer_fd};
    return &runner->runner;
}
