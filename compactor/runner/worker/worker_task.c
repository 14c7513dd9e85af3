#include "compactor/runner/worker/worker_task.h"

#include "common/log.h"
#include "compactor/runner/druid/druid_failure.h"

#include <string.h>

enum {
    MIN_GAP_MS = 40,
    MAX_GAP_MS = 5000,
    AGE_PER_GAP = 30,
    FASTEST_BYTES_PER_MS = 400000, /* of a merge */
    PROGRESS_GAP_MS = 1000,
    RESEND_MS = 1000,
    MAX_SEND_ERRORS = 3,
    QUEUED_WORTH_A_NOTE_MS = 2000,
};

struct worker_task *worker_task_new(const char *id)
{
    struct worker_task *task = mem_alloc(1, sizeof *task);
    task->holder.id = task->id = mem_strdup(id);
    task->since_at = clock_monotonic_ms();
    return task;
}

void worker_task_free(struct worker_task *task)
{
    json_free(task->payload);
    mem_free(task->jobs.items);
    mem_free(task->id);
    mem_free(task);
}

bool worker_task_take_turn(struct worker_task *task)
{
    int64_t now = clock_monotonic_ms();
    if (now < task->next_look_at)
        return false;
    task->next_look_at = now + MIN_OF(MAX_OF((now - task->since_at) / AGE_PER_GAP, MIN_GAP_MS), MAX_GAP_MS);
    return true;
}

/* Druid takes an id once, so a task whose arrival is in doubt is simply sent again. */
bool worker_task_send(const struct runner_context *context, struct worker_task *task, struct error *refusal,
                      struct error *err)
{
    *refusal = (struct error){0};
    if (overlord_is_busy(context->overlord))
        return true;
    if (!ledger_confirm_lead(context->ledger, err))
        return false;
    if (extension_submit(context->overlord, task->payload, err)) {
        task->state = WORKER_TASK_AT_WORK;
    } else if (err->kind == ERROR_HELD || (err->kind != ERROR_UNAVAILABLE && ++task->send_errors >= MAX_SEND_ERRORS)) {
        task->state = WORKER_TASK_ENDED;
        *refusal = *err;
    } else {
        task->next_look_at = clock_monotonic_ms() + RESEND_MS;
        return false;
    }
    json_free(task->payload);
    task->payload = NULL;
    return true;
}

bool worker_job_prepare(const struct runner_context *context, struct worker_job *job, struct error *err)
{
    if (job->job.phase != JOB_QUEUED || job->merge != NULL)
        return true;
    struct job_order order;
    bool ok = job_read_order(&job->job, context, context->embedded, NULL, &order, err);
    if (ok && job->job.phase == JOB_QUEUED) {
        struct merge_request request;
        if (embedded_merge_request(&order.merge, &order.rows.arena, &request, err))
            job->merge = extension_merge_new(job->job.id, job->job.basis, &request);
        else
            job_fail(&job->job, job_outcome_of(err), err);
    }
    job_order_free(&order);
    return ok;
}

/* Saves `running` for the jobs of that phase which have no time of start yet. */
static bool save_running(const struct runner_context *context, const struct worker_task *task, enum job_phase phase,
                         int64_t at_ms, struct error *err)
{
    struct task_record **records = mem_alloc(task->jobs.count, sizeof *records);
    struct task_move *moves = mem_alloc(task->jobs.count, sizeof *moves);
    size_t count = 0;
    for (size_t i = 0; i < task->jobs.count; i++) {
        const struct job *job = &task->jobs.items[i]->job;
        if (job->phase != phase || job->task->started_ms != 0)
            continue;
        records[count] = job->task;
        moves[count++] =
            (struct task_move){TASK_RUNNING, .at_ms = at_ms != 0 ? MAX_OF(at_ms, job->task->created_ms) : 0};
    }
    bool ok = count == 0 || ledger_move_tasks(context->ledger, records, moves, count, err);
    mem_free(moves);
    mem_free(records);
    return ok;
}

static bool assemble(const struct runner_context *context, struct worker_task *task, struct error *err)
{
    for (size_t i = 0; i < task->jobs.count; i++) {
        if (!worker_job_prepare(context, task->jobs.items[i], err))
            return false;
    }
    /* Whoever finds a task `running` after a crash asks Druid for its worker's task. */
    if (!save_running(context, task, JOB_QUEUED, 0, err))
        return false;
    for (size_t i = 0; i < task->jobs.count; i++) {
        struct worker_job *job = task->jobs.items[i];
        if (job->job.phase != JOB_QUEUED)
            continue;
        if (task->payload == NULL)
            task->payload = extension_task_new(task->id, job->job.datasource, job->job.task);
        extension_task_add_merge(task->payload, job->merge);
        job->merge = NULL;
        job->job.phase = JOB_MERGING;
        job->may_have_files = true;
    }
    task->state = task->payload != NULL ? WORKER_TASK_SENDING : WORKER_TASK_ENDED;
    return true;
}

static void forget_files(struct worker_task *task)
{
    for (size_t i = 0; i < task->jobs.count; i++)
        task->jobs.items[i]->may_have_files = false;
}

/* Ends a task that has given no results, and with it the jobs that await them. */
static void give_up(struct worker_task *task, enum task_outcome outcome, const struct error *why)
{
    task->state = WORKER_TASK_ENDED;
    if (hold_of_error(why) == HOLD_WORKER_NOT_READY)
        log_failure(LOG_LEVEL_ERROR, "worker_not_ready", why);
    for (size_t i = 0; i < task->jobs.count; i++) {
        if (task->jobs.items[i]->job.phase == JOB_MERGING)
            job_fail(&task->jobs.items[i]->job, outcome, why);
    }
}

static void explain_end(struct worker_task *task, const struct druid_task *status)
{
    struct error why;
    enum task_outcome outcome = OUTCOME_LOST;
    if (extension_was_not_ready(status->error, &why)) {
        forget_files(task);
    } else if (failure_is_false_start(status->error)) {
        forget_files(task);
        error_fill(&why, ERROR_FAILED, "the Overlord dropped it while queueing it, before it had run");
    } else if (status->status == DRUID_UNKNOWN) {
        error_fill(&why, ERROR_FAILED, "the Overlord does not know its task %s", task->id);
    } else if (failure_outcome(status->error) == OUTCOME_CANCELLED && task->holder.is_spent) {
        error_fill(&why, ERROR_FAILED, "tampd stopped or lost the lead before the task was published");
    } else if (failure_outcome(status->error) == OUTCOME_CANCELLED) {
        outcome = OUTCOME_CANCELLED;
        error_fill(&why, ERROR_FAILED, "someone shut its task %s down in Druid", task->id);
    } else {
        /* Unless it was seen to merge, nothing points to its intervals. */
        outcome = task->has_reported ? OUTCOME_FAILED : OUTCOME_LOST;
        error_fill(&why, ERROR_FAILED, "its task %s ended in Druid with no result: %s", task->id,
                   status->error[0] != '\0' ? status->error : "see that task's log");
    }
    give_up(task, outcome, &why);
}

static void take_result(const struct runner_context *context, struct worker_job *job, const struct json *merge)
{
    struct merge_result result;
    extension_read_result(merge, &result, &job->job.basis);
    job->known_outputs = (size_t)MAX_OF(json_get_int64(json_get(merge, "push"), "items", 0), 0);
    job->may_have_files = json_get(merge, "push") != NULL;
    if (job->job.phase == JOB_MERGING)
        job_take_result(&job->job, context, context->embedded->memory_bytes, &result);
    merge_result_free(&result);
}

/* Each look passes through two JVMs, which may share their cores with the merge. */
static void skip_looks_until_near_the_end(struct worker_task *task)
{
    double left_bytes = 0;
    for (size_t i = 0; i < task->jobs.count; i++) {
        const struct job *job = &task->jobs.items[i]->job;
        if (job->phase == JOB_MERGING)
            left_bytes += (1 - job->latest.progress.fraction) * (double)job->task->input_bytes;
    }
    int64_t gap_ms = (int64_t)MAX_OF(MIN_OF(left_bytes / FASTEST_BYTES_PER_MS, PROGRESS_GAP_MS), 0);
    task->next_look_at = MAX_OF(task->next_look_at, clock_monotonic_ms() + gap_ms);
}

static bool take_report(const struct runner_context *context, struct worker_task *task,
                        const struct extension_report *report, struct error *err)
{
    task->has_reported = true;
    if (!save_running(context, task, JOB_MERGING, MAX_OF(MIN_OF(report->began_ms, clock_now_ms()), 1), err))
        return false;
    for (size_t i = 0; i < task->jobs.count; i++) {
        struct worker_job *job = task->jobs.items[i];
        const struct json *merge = json_get(report->merges, job->job.id);
        bool was_merging = job->job.phase == JOB_MERGING;
        extension_read_progress(merge, &job->job.latest);
        if (report->state != EXTENSION_MERGING)
            take_result(context, job, merge);
        if (!was_merging)
            continue;
        bool is_idle = json_get(merge, "fetch") == NULL || json_get_bool(merge, "done", false);
        job_note_wait(&job->job,
                      job->job.phase == JOB_MERGING && is_idle ? "the other merges of its worker's task" : NULL);
        job_report(&job->job);
    }
    if (report->state == EXTENSION_MERGING)
        skip_looks_until_near_the_end(task);
    else
        task->state = report->state == EXTENSION_WAITING ? WORKER_TASK_WAITING : WORKER_TASK_ENDED;
    task->holder.is_spent = task->holder.is_spent || task->state == WORKER_TASK_ENDED;
    return true;
}

static void explain_silence(struct worker_task *task, const struct druid_task *status)
{
    if (clock_monotonic_ms() - task->since_at < QUEUED_WORTH_A_NOTE_MS)
        return;
    const char *what = task->has_reported ? "its worker to report again" : "its task to start on a worker";
    for (size_t i = 0; i < task->jobs.count; i++) {
        if (task->jobs.items[i]->job.phase == JOB_MERGING)
            job_note_wait(&task->jobs.items[i]->job,
                          status->status == DRUID_QUEUED ? "a worker to take its task" : what);
    }
}

/* A report shows that the task lives, which spares the call for its status. */
static bool look(const struct runner_context *context, struct worker_task *task, struct error *err)
{
    struct extension_report report = {0};
    if (!task->is_dismissed && !extension_report_fetch(context->overlord, task->id, &report, err))
        return false;
    bool ok = report.state == EXTENSION_SILENT || take_report(context, task, &report, err);
    json_free(report.json);
    if (report.state != EXTENSION_SILENT)
        return ok;

    struct druid_task status;
    if (!overlord_status(context->overlord, task->id, &status, err))
        return false;
    if (status.status == DRUID_QUEUED || status.status == DRUID_RUNNING)
        explain_silence(task, &status);
    else
        explain_end(task, &status);
    return true;
}

bool worker_task_advance(const struct runner_context *context, struct worker_task *task, struct error *err)
{
    if (task->state == WORKER_TASK_NEW && !assemble(context, task, err))
        return false;
    if (task->state == WORKER_TASK_AT_WORK)
        return !worker_task_take_turn(task) || look(context, task, err);
    if (task->state != WORKER_TASK_SENDING || !worker_task_take_turn(task))
        return true;
    struct error refusal;
    if (!worker_task_send(context, task, &refusal, err))
        return false;
    if (refusal.kind == ERROR_HELD)
        forget_files(task);
    if (refusal.kind != ERROR_NONE)
        give_up(task, OUTCOME_FAILED, &refusal);
    else if (task->state == WORKER_TASK_AT_WORK)
        skip_looks_until_near_the_end(task);
    return true;
}

bool worker_task_dismiss(const struct runner_context *context, struct worker_task *task, struct error *err)
{
    if (task->is_dismissed || task->state == WORKER_TASK_NEW || task->state == WORKER_TASK_ENDED)
        return true;
    bool is_needed = false;
    for (size_t i = 0; i < task->jobs.count; i++) {
        const struct job *job = &task->jobs.items[i]->job;
        is_needed = is_needed || job->phase == JOB_MERGING || (job->phase == JOB_MERGED && !task->holder.is_spent);
        /* A commit in doubt has most likely gone through, so the rows get one look first. */
        is_needed = is_needed || (job->phase == JOB_IN_DOUBT && job->next_try_at == 0);
        /* The task finds a commit in its name by itself, and ends as a success. */
        if (job->outcome == OUTCOME_SUCCEEDED && text_equal(job->task->commit.placeholder_id, task->id))
            task->is_dismissed = true;
    }
    if (task->is_dismissed) {
        task->state = WORKER_TASK_WAITING;
        return true;
    }
    if (is_needed)
        return true;

    struct druid_task status = {.status = DRUID_RUNNING};
    if (task->state != WORKER_TASK_WAITING && !overlord_status(context->overlord, task->id, &status, err))
        return false;
    if (!overlord_shutdown(context->overlord, task->id, err))
        return false;
    /* Should it start in this very moment, it removes by itself the files that it has told nobody of. */
    if (status.status == DRUID_QUEUED)
        forget_files(task);
    if (task->state == WORKER_TASK_SENDING)
        task->state = WORKER_TASK_AT_WORK;
    task->is_dismissed = task->holder.is_spent = true;
    task->since_at = task->next_look_at = clock_monotonic_ms();
    return true;
}
