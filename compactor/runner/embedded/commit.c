/* commit.c: takes merged jobs through one publication, and keeps the ledger a step ahead of it. */
#include "compactor/runner/embedded/job.h"

#include "common/log.h"
#include "compactor/publish/publication.h"

enum {
    MAX_TRIES = 4, /* each doubles the placeholder's time */
    RETRY_MS = 500,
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
    free(moves);
    free(tasks);
    return ok;
}

static enum task_outcome outcome_unless_inserted(const struct error *failure)
{
    if (failure->kind == ERROR_UNAVAILABLE)
        return OUTCOME_LOST;
    return failure->kind == ERROR_CONFLICT ? OUTCOME_PREEMPTED : OUTCOME_FAILED;
}

/* `failure` is what stopped the publication as a whole, or NULL. */
static void leave_open(const struct embedded_context *shared, struct job *job, bool was_sent,
                       const struct error *failure)
{
    if (failure != NULL && job->task->state == TASK_COMMITTING) {
        job_blame(job, was_sent ? outcome_unless_inserted(failure) : OUTCOME_LOST, failure);
        job->phase = was_sent ? JOB_IN_DOUBT : JOB_ENDING;
    } else if (failure != NULL && failure->kind != ERROR_UNAVAILABLE && ++job->failed_tries >= MAX_TRIES) {
        job_fail(shared, job, OUTCOME_FAILED, failure);
    } else {
        job->next_try_at = clock_monotonic_ms() + RETRY_MS;
    }
}

static void take_fate(const struct embedded_context *shared, struct job *job, const struct commit_entry *entry)
{
    static const enum task_outcome outcomes[] = {
        [COMMIT_ENTRY_PREEMPTED] = OUTCOME_PREEMPTED,
        [COMMIT_ENTRY_DECLINED] = OUTCOME_DECLINED,
        [COMMIT_ENTRY_FAILED] = OUTCOME_FAILED,
    };
    if (entry->fate == COMMIT_ENTRY_COMMITTED)
        job_end(shared, job, OUTCOME_SUCCEEDED, NULL);
    else
        job_fail(shared, job, outcomes[entry->fate], &entry->why);
}

/* A busy Overlord stays busy for a while, and a lock that runs out under the commit costs a whole merge. */
static int64_t choose_run_time_ms(const struct embedded_context *shared, unsigned failed_tries)
{
    int64_t usual_ms = shared->options.placeholder_ms;
    return MIN_OF(MAX_OF(usual_ms << failed_tries, 2 * shared->last_commit_ms), usual_ms << (MAX_TRIES - 1));
}

bool jobs_commit(struct embedded_context *shared, struct job *const *jobs, size_t count, struct error *err)
{
    struct commit_entry *entries = mem_alloc(count, sizeof *entries);
    unsigned failed_tries = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i] = (struct commit_entry){.task = jobs[i]->task, .outputs = jobs[i]->outputs, .basis = jobs[i]->basis};
        failed_tries = MAX_OF(failed_tries, jobs[i]->failed_tries);
    }
    struct publication publication = {
        .context = shared->context,
        .entries = entries,
        .entry_count = count,
        .placeholder_ms = choose_run_time_ms(shared, failed_tries),
    };
    int64_t began_at = clock_monotonic_ms();
    bool ok =
        publication_prepare(&publication, err) &&
        (!publication.ready || (save_committing(&publication, jobs, err) && publication_commit(&publication, err)));
    if (publication.placeholder != NULL)
        shared->last_commit_ms = clock_monotonic_ms() - began_at;
    publication_close(&publication);
    for (size_t i = 0; i < count; i++) {
        if (jobs[i]->task->state == TASK_COMMITTING)
            jobs[i]->owns_files = false;
        if (entries[i].fate == COMMIT_ENTRY_OPEN)
            leave_open(shared, jobs[i], publication.sent, ok ? NULL : err);
        else
            take_fate(shared, jobs[i], &entries[i]);
    }
    if (!ok && err->kind != ERROR_UNAVAILABLE)
        log_failure(LOG_LEVEL_WARNING, "commit_failed", err);
    free(entries);
    return ok || err->kind != ERROR_UNAVAILABLE;
}
