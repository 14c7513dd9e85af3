/* removal.c: has a worker remove the files that were pushed and never published, since tampd may have no way to them.
 */
#include "compactor/runner/worker/worker_task.h"

#include "common/log.h"
#include "common/random.h"

#include <string.h>

/* Files that can never be removed must not keep their tasks open. */
#define PATIENCE_MS (30 * MINUTE_MS)

enum {
    MAX_REMOVALS = 3
};

static struct worker_task *new_remover(const struct job *like)
{
    char id[sizeof WORKER_TASK_PREFIX "removal_" + 24] = WORKER_TASK_PREFIX "removal_";
    random_hex(id + strlen(id), sizeof id - strlen(id));
    struct worker_task *remover = worker_task_new(id);
    remover->removes = true;
    remover->state = WORKER_TASK_SENDING;
    remover->payload = extension_task_new(id, like->datasource, like->task);
    return remover;
}

bool removal_begin(const struct runner_context *context, const struct worker_task *merger, struct worker_task **remover,
                   struct error *err)
{
    *remover = NULL;
    for (size_t i = 0; i < merger->jobs.count; i++) {
        struct worker_job *job = merger->jobs.items[i];
        if (job->job.phase != JOB_ENDING || !job->may_have_files || job->remover != NULL)
            continue;
        bool must_stay = job->job.outcome == OUTCOME_SUCCEEDED;
        if (!must_stay && !job_files_are_named(&job->job, context, &must_stay, err))
            return false;
        if (must_stay) {
            job->may_have_files = false;
            continue;
        }
        if (*remover == NULL)
            *remover = new_remover(&job->job);
        extension_task_add_removal((*remover)->payload, job->job.task, job->known_outputs);
        *LIST_PUSH(&(*remover)->jobs) = job;
        job->remover = *remover;
    }
    return true;
}

/* `failure` is NULL after a success. */
static void end_removal(struct worker_task *remover, const char *failure, bool is_final)
{
    for (size_t i = 0; i < remover->jobs.count; i++) {
        struct worker_job *job = remover->jobs.items[i];
        job->remover = NULL;
        job->may_have_files = failure != NULL && !is_final && ++job->failed_removals < MAX_REMOVALS;
        if (failure != NULL && !job->may_have_files)
            task_log(job->job.task, LOG_LEVEL_WARNING, "files_left",
                     "%s: its files may remain in deep storage, in a folder of that name: %s", job->job.id, failure);
    }
    remover->jobs.count = 0;
    remover->state = WORKER_TASK_ENDED;
}

bool removal_advance(const struct runner_context *context, struct worker_task *remover, struct error *err)
{
    if (!worker_task_take_turn(remover))
        return true;
    if (remover->state == WORKER_TASK_SENDING) {
        struct error refusal;
        if (!worker_task_send(context, remover, &refusal, err))
            return false;
        if (refusal.kind != ERROR_NONE)
            end_removal(remover, refusal.message, true);
        return true;
    }
    struct druid_task status;
    if (!overlord_status(context->overlord, remover->id, &status, err))
        return false;
    if (status.status != DRUID_QUEUED && status.status != DRUID_RUNNING)
        end_removal(remover, status.status == DRUID_SUCCESS ? NULL : status.error, false);
    else if (clock_monotonic_ms() - remover->since_at >= PATIENCE_MS)
        end_removal(remover, "the task that removes them has not ended yet", true);
    return true;
}
