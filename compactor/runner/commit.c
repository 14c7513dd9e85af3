/* commit.c: takes merged jobs through one publication, with the ledger a step ahead of it, and learns how a commit
 * went whose end nobody saw. */
#include "compactor/runner/job.h"

#include "common/log.h"

#include <string.h>

enum {
    MAX_TRIES = 4, /* each doubles the placeholder's time */
    RETRY_MS = 500,
    GATHER_MS = 2000, /* how long a merged job waits for others to share its placeholder */
    RESOLVE_PERIOD_MS = 500,
    WAIT_WORTH_LOGGING_MS = 10000,
};

static bool save_committing(struct publication *publication, struct job *const *jobs, struct error *err)
{
    struct task_record **tasks = mem_alloc(publication->entry_count, sizeof *tasks);
    struct task_move *moves = mem_alloc(publication->entry_count, sizeof *moves);
    size_t count = 0;
    for (size_t i = 0; i < publication->entry_count; i++) {
        const struct commit_entry *entry = &publication->entries[i];
        if (entry->fate != COMMIT_ENTRY_OPEN)
            continue;
        tasks[count] = jobs[i]->task;
        moves[count++] = (struct task_move){TASK_COMMITTING, .commit = publication_intent(publication, entry)};
    }
    bool ok = ledger_move_tasks(publication->context->ledger, tasks, moves, count, err);
    mem_free(moves);
    mem_free(tasks);
    return ok;
}

/* What a task whose commit was sent will have been, if its rows turn out not to be there. */
static enum task_outcome outcome_unless_inserted(const struct error *failure)
{
    if (failure->kind == ERROR_UNAVAILABLE)
        return OUTCOME_LOST;
    return failure->kind == ERROR_CONFLICT ? OUTCOME_PREEMPTED : OUTCOME_FAILED;
}

/* For a job whose own fate is still open. `failure` is what stopped the publication as a whole, or NULL. */
static void leave_open(struct job *job, bool was_sent, const struct error *failure)
{
    if (failure != NULL && was_sent) {
        /* A commit is never repeated, whatever the failure says: that can double rows. */
        job_blame(job, outcome_unless_inserted(failure), failure);
        job->phase = JOB_IN_DOUBT;
    } else if (failure != NULL && job->task->state == TASK_COMMITTING) {
        /* Nothing was sent, but the ledger names outputs of a version that is gone with its locks. */
        job_fail(job, OUTCOME_LOST, failure);
    } else if (failure != NULL && failure->kind != ERROR_UNAVAILABLE && ++job->failed_tries >= MAX_TRIES) {
        job_fail(job, OUTCOME_FAILED, failure);
    } else {
        job->next_try_at = clock_monotonic_ms() + RETRY_MS;
    }
}

static void take_fate(struct job *job, const struct commit_entry *entry)
{
    static const enum task_outcome outcomes[] = {
        [COMMIT_ENTRY_PREEMPTED] = OUTCOME_PREEMPTED,
        [COMMIT_ENTRY_DECLINED] = OUTCOME_DECLINED,
        [COMMIT_ENTRY_FAILED] = OUTCOME_FAILED,
    };
    if (entry->why_is_finding)
        task_record_set(job->task, &job->task->finding, entry->why.message);
    if (entry->fate == COMMIT_ENTRY_COMMITTED)
        job_end(job, OUTCOME_SUCCEEDED, NULL);
    else
        job_fail(job, outcomes[entry->fate], &entry->why);
}

/* A busy Overlord stays busy for a while, and a lock that runs out under the commit costs a whole merge. */
static int64_t choose_run_time_ms(const struct committer *committer, unsigned failed_tries)
{
    int64_t usual_ms = committer->placeholder_ms;
    return MIN_OF(MAX_OF(usual_ms << failed_tries, 2 * committer->last_commit_ms), usual_ms << (MAX_TRIES - 1));
}

static bool publish(struct publication *publication, struct job *const *jobs, struct error *err)
{
    if (!publication_prepare(publication, err))
        return false;
    if (!publication->ready)
        return true;
    /* Whoever finds a task `committing` can tell from its outputs' ids whether this went through. */
    if (!save_committing(publication, jobs, err))
        return false;
    return publication_commit(publication, err);
}

/* For the jobs that are still merged after a try. `failure` may be NULL. */
static void explain_wait(const struct publication *publication, struct job *const *jobs, const struct error *failure)
{
    char *what = failure != NULL ? mem_printf("another try at its commit, after this: %s", failure->message)
                                 : mem_strdup(publication->waits_for);
    for (size_t i = 0; i < publication->entry_count && *what != '\0'; i++) {
        if (jobs[i]->phase == JOB_MERGED)
            job_note_wait(jobs[i], what);
    }
    struct job *oldest = jobs[0];
    if (oldest->phase == JOB_MERGED && oldest->note != NULL && !oldest->has_logged_wait &&
        clock_now_ms() - oldest->merged_ms >= WAIT_WORTH_LOGGING_MS) {
        task_log(oldest->task, LOG_LEVEL_INFO, "commit_waits", "%s: %s", oldest->id, oldest->note);
        oldest->has_logged_wait = true;
    }
    mem_free(what);
}

/* NULL if the job needs a placeholder. */
static struct lock_holder *holder_of(const struct job *job)
{
    return job->holder != NULL && !job->holder->is_spent ? job->holder : NULL;
}

static bool commit_batch(struct committer *committer, struct job *const *jobs, size_t count, struct error *err)
{
    struct commit_entry *entries = mem_alloc(count, sizeof *entries);
    unsigned failed_tries = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i] =
            (struct commit_entry){.task = jobs[i]->task, .outputs = &jobs[i]->outputs, .basis = jobs[i]->basis};
        failed_tries = MAX_OF(failed_tries, jobs[i]->failed_tries);
    }
    struct lock_holder *holder = holder_of(jobs[0]);
    struct publication publication = {
        .context = committer->context,
        .entries = entries,
        .entry_count = count,
        .placeholder_ms = choose_run_time_ms(committer, failed_tries),
        .holder_id = holder != NULL ? holder->id : NULL,
        .running = &committer->running,
    };
    int64_t began_at = clock_monotonic_ms();
    bool ok = publish(&publication, jobs, err);
    if (publication.placeholder != NULL)
        committer->last_commit_ms = clock_monotonic_ms() - began_at;
    if (publication.placeholder != NULL && holder != NULL)
        holder->is_spent = true;
    publication_close(&publication);
    for (size_t i = 0; i < count; i++) {
        /* From now on only the rows can tell whether its files may be removed. */
        if (jobs[i]->task->state == TASK_COMMITTING)
            jobs[i]->owns_files = false;
        if (entries[i].fate == COMMIT_ENTRY_OPEN)
            leave_open(jobs[i], publication.sent, ok ? NULL : err);
        else
            take_fate(jobs[i], &entries[i]);
    }
    explain_wait(&publication, jobs, ok ? NULL : err);
    if (!ok && err->kind != ERROR_UNAVAILABLE)
        log_failure(LOG_LEVEL_WARNING, "commit_failed", err);
    mem_free(entries);
    return ok || err->kind != ERROR_UNAVAILABLE;
}

/* A placeholder has one datasource and one priority. Under another job's priority, a job would revoke a lock that it
 * should yield to, or lose one that it should keep. */
static bool may_share_placeholder(const struct job *a, const struct job *b)
{
    return holder_of(a) == holder_of(b) && a->priority == b->priority && strcmp(a->datasource, b->datasource) == 0;
}

/* Fills `batch` with the merged jobs that may go with `first`, and returns how many of them should go now. */
static size_t gather(const struct committer *committer, struct job *const *jobs, size_t job_count,
                     const struct job *first, struct job **batch)
{
    size_t count = 0;
    bool more_to_come = false;
    bool has_waited = false;
    for (size_t i = 0; i < job_count && count < committer->max_tasks; i++) {
        struct job *job = jobs[i];
        if (!may_share_placeholder(job, first))
            continue;
        more_to_come = more_to_come || job->phase == JOB_QUEUED || job->phase == JOB_MERGING;
        if (job->phase == JOB_MERGED) {
            batch[count++] = job;
            has_waited = has_waited || llabs(clock_now_ms() - job->merged_ms) >= GATHER_MS;
        }
    }
    return !more_to_come || has_waited || count == committer->max_tasks ? count : 0;
}

bool jobs_commit_next(struct committer *committer, const struct job_list *list, struct error *err)
{
    struct job *const *jobs = list->items;
    size_t count = list->count;
    struct job **batch = mem_alloc(count, sizeof *batch);
    struct job **firsts =
        mem_alloc(count, sizeof *firsts); /* the oldest merged job of each batch, which sets its time */
    size_t batch_count = 0, first_count = 0;
    for (size_t i = 0; i < count && batch_count == 0; i++) {
        bool is_first = jobs[i]->phase == JOB_MERGED;
        for (size_t k = 0; k < first_count && is_first; k++)
            is_first = !may_share_placeholder(jobs[i], firsts[k]);
        if (!is_first)
            continue;
        firsts[first_count++] = jobs[i];
        if (clock_monotonic_ms() >= jobs[i]->next_try_at)
            batch_count = gather(committer, jobs, count, jobs[i], batch);
    }
    bool ok = batch_count == 0 || commit_batch(committer, batch, batch_count, err);
    if (batch_count == 0)
        placeholder_list_release_overdue(committer->context, &committer->running);
    mem_free(firsts);
    mem_free(batch);
    return ok;
}

bool job_resolve(const struct runner_context *context, struct job *job, struct error *err)
{
    if (clock_monotonic_ms() < job->next_try_at)
        return true;
    job->next_try_at = clock_monotonic_ms() + RESOLVE_PERIOD_MS;
    enum commit_result result;
    if (!publication_resolve(context, job->datasource, &job->task->commit, &result, err))
        return false;
    if (result == COMMIT_WENT_THROUGH)
        job_end(job, OUTCOME_SUCCEEDED, NULL);
    else if (result == COMMIT_NEVER_WILL)
        job->phase = JOB_ENDING;
    else
        job_note_wait(job, "the end of its placeholder, since its commit may still arrive");
    return true;
}
