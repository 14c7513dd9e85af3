/* druid_runner.c: sends `compact` tasks to Druid and follows them. Only the Overlord's status ends a task. */
#include "common/log.h"
#include "common/map.h"
#include "common/random.h"
#include "compactor/audit/drift.h"
#include "compactor/runner/druid/druid_failure.h"
#include "compactor/runner/druid/druid_watch.h"
#include "compactor/runner/druid/inspection.h"
#include "compactor/runner/embedded/options.h"
#include "compactor/runner/runner.h"

#include <string.h>

#define UNSAFE_DRIFT "a new segment reaches outside its interval, or can't be read"

enum {
    /* A task is asked about less often as it ages, so its end is noticed late by only a small share of its time. */
    STATUS_MIN_GAP_MS = 200,
    STATUS_MAX_GAP_MS = 3000,
    HEARTBEAT_MIN_GAP_MS = 1000,
    HEARTBEAT_MAX_GAP_MS = 10000,
    AGE_PER_GAP = 20,
    RESEND_FIRST_MS = 500,
    RESEND_MAX_MS = 30000,
    MAX_SEND_ERRORS = 3,
    POLL_BUDGET_MS = 1000, /* past it, heartbeats wait for the next poll */
    QUIET_MS = 15000,      /* reports of one kind are not asked for this long after one hung */
};

/* What is kept of an open task between calls. Times are monotonic. */
struct tracked_task {
    char *id;
    struct druid_watch *watch;
    int64_t since_ms;
    int64_t next_look_ms;
    int64_t next_heartbeat_ms;
    struct inspection *inspection; /* while its inputs are being looked at */
    bool is_inspected;             /* or needs not be */
    bool is_unsent;                /* this process planned it, and has not yet tried to send it */
    unsigned failed_sends;
    unsigned send_errors; /* those of the failed sends that the Overlord answered with an error of its own */
    bool edges_checked;   /* since Druid has locked its interval */
    bool locks_unknown;   /* the Overlord has refused to list them, which was logged */
};

struct druid_runner {
    struct runner base;
    const struct runner_context *context;
    struct map tracked;   /* by id */
    unsigned inspections; /* that are running */
    struct random random;
    int64_t heartbeats_until_ms;
    int64_t live_quiet_until_ms;
    int64_t final_quiet_until_ms;
};

static struct tracked_task *track(struct druid_runner *runner, const struct task_record *task)
{
    struct tracked_task *tracked = map_get(&runner->tracked, task->id, strlen(task->id));
    if (tracked != NULL)
        return tracked;
    tracked = mem_alloc(1, sizeof *tracked);
    tracked->id = mem_strdup(task->id);
    tracked->watch = druid_watch_new(task);
    tracked->since_ms = clock_monotonic_ms();
    map_put(&runner->tracked, tracked->id, strlen(tracked->id), tracked);
    return tracked;
}

static void end_inspection(struct druid_runner *runner, struct tracked_task *tracked)
{
    runner->inspections -= tracked->inspection != NULL;
    inspection_free(tracked->inspection);
    tracked->inspection = NULL;
    tracked->is_inspected = true;
}

static void keep_only(struct druid_runner *runner, struct task_record *const *tasks, size_t count)
{
    struct map kept = {0};
    for (size_t i = 0; i < count; i++) {
        struct tracked_task *tracked = map_remove(&runner->tracked, tasks[i]->id, strlen(tasks[i]->id));
        if (tracked != NULL)
            map_put(&kept, tracked->id, strlen(tracked->id), tracked);
    }
    size_t cursor = 0;
    for (struct tracked_task *gone; (gone = map_next(&runner->tracked, &cursor)) != NULL;) {
        end_inspection(runner, gone);
        druid_watch_free(gone->watch);
        mem_free(gone->id);
        mem_free(gone);
    }
    map_free(&runner->tracked);
    runner->tracked = kept;
}

static int64_t next_time_ms(const struct tracked_task *tracked, int64_t min_gap_ms, int64_t max_gap_ms)
{
    int64_t now_ms = clock_monotonic_ms();
    return now_ms + MIN_OF(MAX_OF((now_ms - tracked->since_ms) / AGE_PER_GAP, min_gap_ms), max_gap_ms);
}

static void gather(struct druid_runner *runner, const struct task_record *task, const struct druid_task *status,
                   int64_t *quiet_until_ms)
{
    if (clock_monotonic_ms() >= *quiet_until_ms &&
        !druid_watch_gather(track(runner, task)->watch, runner->context->overlord, task, status))
        *quiet_until_ms = clock_monotonic_ms() + QUIET_MS;
}

static bool mark_running(struct druid_runner *runner, struct task_record *task, int64_t started_ms, struct error *err)
{
    return ledger_move_task(runner->context->ledger, task, (struct task_move){TASK_RUNNING, .at_ms = started_ms}, err);
}

static bool submit(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    if (!ledger_confirm_lead(runner->context->ledger, err))
        return false;
    if (overlord_submit(runner->context->overlord, task->payload, err))
        return mark_running(runner, task, 0, err);
    task_record_set(task, &task->error, err->message);
    if (err->kind == ERROR_CONFIG || err->kind == ERROR_DENIED)
        return runner_finish(runner->context, task, OUTCOME_FAILED, task->error, err);
    /* It may have arrived all the same, so the next step is to ask for its id. */
    struct tracked_task *tracked = track(runner, task);
    tracked->send_errors += err->kind != ERROR_UNAVAILABLE;
    tracked->next_look_ms = clock_monotonic_ms() +
                            random_backoff_ms(&runner->random, ++tracked->failed_sends, RESEND_FIRST_MS, RESEND_MAX_MS);
    return false;
}

/* Moves the look at the task's inputs on. */
static enum inspection_state inspect(struct druid_runner *runner, const struct task_record *task, struct error *why)
{
    struct tracked_task *tracked = track(runner, task);
    if (!tracked->is_inspected && tracked->inspection == NULL && inspection_is_worthwhile(runner->context, task)) {
        if (runner->inspections >= runner->context->embedded->max_tasks)
            return INSPECTION_RUNNING;
        tracked->inspection = inspection_start(runner->context, task);
        runner->inspections += tracked->inspection != NULL;
    }
    enum inspection_state state =
        tracked->inspection != NULL ? inspection_poll(tracked->inspection, why) : INSPECTION_PASSED;
    if (state != INSPECTION_RUNNING)
        end_inspection(runner, tracked);
    return state;
}

static bool hold(struct druid_runner *runner, struct task_record *task, const struct error *why, struct error *err)
{
    task->hold = hold_of_error(why);
    task->error = arena_printf(&task->arena, "%s; %s", why->message, why->hint);
    /* Should the ledger fail now, the next look must find the hold again. */
    track(runner, task)->is_inspected = false;
    return runner_finish(runner->context, task, OUTCOME_HELD, task->error, err);
}

/* The plan may be a poll period old. Appends since then do no harm, and under streaming there always are some. */
static bool send_first(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    track(runner, task)->is_unsent = false;
    enum drift drift;
    if (!drift_measure(runner->context, task, &drift, err))
        return false;
    if (drift == DRIFT_UNSAFE)
        return runner_finish(runner->context, task, OUTCOME_PREEMPTED, UNSAFE_DRIFT ", so it was not sent", err);
    return submit(runner, task, err);
}

static bool send_again(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    if (track(runner, task)->send_errors >= MAX_SEND_ERRORS)
        return runner_finish(runner->context, task, OUTCOME_FAILED, task->error, err);
    if (overlord_is_busy(runner->context->overlord))
        return true;
    enum drift drift;
    if (!drift_measure(runner->context, task, &drift, err))
        return false;
    if (drift != DRIFT_NONE)
        return runner_finish(runner->context, task, OUTCOME_LOST,
                             "it never reached Druid, and its inputs have changed since", err);
    return submit(runner, task, err);
}

/* For an `intent` that Druid does not know. */
static bool send_once_inspected(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    struct error why;
    enum inspection_state state = inspect(runner, task, &why);
    if (state == INSPECTION_RUNNING)
        return true;
    if (state == INSPECTION_HOLDS)
        return hold(runner, task, &why, err);
    return track(runner, task)->is_unsent ? send_first(runner, task, err) : send_again(runner, task, err);
}

static bool start_task(struct runner *base, struct task_record *task, struct error *err)
{
    struct druid_runner *runner = (struct druid_runner *)base;
    track(runner, task)->is_unsent = true;
    return send_once_inspected(runner, task, err);
}

static enum task_outcome explain_failure(struct task_record *task, const char *message, const char *cause)
{
    if (message[0] == '\0')
        message = "Druid gave no reason; see the task's log";
    enum task_outcome outcome = failure_outcome(message);
    if (outcome == OUTCOME_FAILED && cause != NULL)
        outcome = failure_outcome(cause);
    if (outcome == OUTCOME_CANCELLED)
        task->error = "someone shut it down in Druid";
    else if (outcome == OUTCOME_PREEMPTED)
        task->error = arena_printf(&task->arena, "it lost its lock to another task: %s", cause ? cause : message);
    else
        task_record_set(task, &task->error, cause != NULL ? cause : message);
    return outcome;
}

static bool conclude(struct druid_runner *runner, struct task_record *task, const struct druid_task *status,
                     struct error *err)
{
    struct druid_watch *watch = track(runner, task)->watch;
    if (task->started_ms == 0 && status->duration_ms > 0)
        task->started_ms = MAX_OF(clock_now_ms() - status->duration_ms, task->created_ms);
    gather(runner, task, status, &runner->final_quiet_until_ms);
    enum task_outcome outcome = OUTCOME_LOST;
    if (status->status == DRUID_SUCCESS) {
        outcome = OUTCOME_SUCCEEDED;
        task->error = NULL;
    } else if (task->state == TASK_CANCELLING) {
        outcome = task->outcome;
    } else if (status->status == DRUID_FAILED && failure_is_false_start(status->error)) {
        task->error = "the Overlord dropped it while queueing it, before it had run";
    } else if (status->status == DRUID_FAILED) {
        outcome = explain_failure(task, status->error, druid_watch_cause(watch));
    } else {
        task->error = "the Overlord no longer knows the task";
    }
    druid_watch_report(watch, task, status);
    return runner_finish(runner->context, task, outcome, task->error, err);
}

static bool cancel_task(struct runner *base, struct task_record *task, struct error *err)
{
    struct druid_runner *runner = (struct druid_runner *)base;
    track(runner, task)->since_ms = clock_monotonic_ms();
    track(runner, task)->next_look_ms = 0;
    return overlord_shutdown(runner->context->overlord, task->id, err);
}

static bool preempt(struct druid_runner *runner, struct task_record *task, const char *reason, struct error *err)
{
    struct task_move move = {TASK_CANCELLING, .outcome = OUTCOME_PREEMPTED, .error = reason};
    return ledger_move_task(runner->context->ledger, task, move, err) && cancel_task(&runner->base, task, err);
}

/* A segment may have crossed the task's edge while it waited in Druid. None can once it holds its lock. */
static bool check_edges(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    enum drift drift;
    if (!drift_measure(runner->context, task, &drift, err))
        return false;
    return drift != DRIFT_UNSAFE || preempt(runner, task, UNSAFE_DRIFT ", so it was shut down", err);
}

/* Without the list of locks, as behind a gateway that blocks task actions, no look is known to be the last that is
 * needed. So there is one at every heartbeat. `err` says why there is no list. */
static bool check_edges_blindly(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    struct tracked_task *tracked = track(runner, task);
    if (!tracked->locks_unknown)
        task_log(task, LOG_LEVEL_WARNING, "locks_unknown",
                 "%s: its locks can't be listed, so a revoked one is noticed only at its end: %s", task->id,
                 err->message);
    tracked->locks_unknown = true;
    return tracked->edges_checked || check_edges(runner, task, err);
}

static bool check_locks(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    struct json *locks = overlord_task_locks(runner->context->overlord, task->id, task->datasource, err);
    if (locks == NULL)
        return err->kind != ERROR_UNAVAILABLE && check_edges_blindly(runner, task, err);
    bool has_lock = json_first(locks) != NULL, revoked = false;
    JSON_EACH(lock, locks)
        revoked = revoked || json_get_bool(lock, "revoked", false);
    json_free(locks);
    /* Druid lets such a task work on to its end, where it can only fail. */
    if (revoked)
        return preempt(runner, task, "it lost its lock to another task, of higher priority", err);
    if (!has_lock || track(runner, task)->edges_checked)
        return true;
    if (!check_edges(runner, task, err))
        return false;
    track(runner, task)->edges_checked = true;
    return true;
}

static bool follow(struct druid_runner *runner, struct task_record *task, const struct druid_task *status,
                   struct error *err)
{
    struct tracked_task *tracked = track(runner, task);
    bool begins = status->status == DRUID_RUNNING && task->started_ms == 0;
    int64_t started_ms = begins ? clock_now_ms() : task->started_ms;
    if ((begins || task->state == TASK_INTENT) && !mark_running(runner, task, started_ms, err))
        return false;
    int64_t now_ms = clock_monotonic_ms();
    /* A small task that has waited long for its lock could publish between two heartbeats, its edges unchecked. */
    if (!begins && (now_ms < tracked->next_heartbeat_ms || now_ms > runner->heartbeats_until_ms))
        return true;
    gather(runner, task, status, &runner->live_quiet_until_ms);
    druid_watch_report(tracked->watch, task, status);
    tracked->next_heartbeat_ms = next_time_ms(tracked, HEARTBEAT_MIN_GAP_MS, HEARTBEAT_MAX_GAP_MS);
    return check_locks(runner, task, err);
}

static bool look_at(struct druid_runner *runner, struct task_record *task, struct error *err)
{
    struct tracked_task *tracked = track(runner, task);
    if (tracked->is_unsent && task->state == TASK_INTENT)
        return overlord_is_busy(runner->context->overlord) || send_once_inspected(runner, task, err);
    if (clock_monotonic_ms() < tracked->next_look_ms)
        return true;
    tracked->next_look_ms = next_time_ms(tracked, STATUS_MIN_GAP_MS, STATUS_MAX_GAP_MS);
    struct druid_task status;
    if (!overlord_status(runner->context->overlord, task->id, &status, err))
        return false;
    if (status.status == DRUID_UNKNOWN && task->state == TASK_INTENT)
        return send_once_inspected(runner, task, err);
    if (status.status != DRUID_QUEUED && status.status != DRUID_RUNNING)
        return conclude(runner, task, &status, err);
    if (task->state == TASK_CANCELLING)
        return overlord_shutdown(runner->context->overlord, task->id, err);
    return follow(runner, task, &status, err);
}

/* An Overlord that doesn't answer ends the poll, so that it costs one deadline. Any other failure is one task's. */
static bool poll_tasks(struct runner *base, struct task_record *const *tasks, size_t count, struct error *err)
{
    struct druid_runner *runner = (struct druid_runner *)base;
    keep_only(runner, tasks, count);
    runner->heartbeats_until_ms = clock_monotonic_ms() + POLL_BUDGET_MS;
    size_t first = count > 0 ? random_below(&runner->random, count) : 0; /* so that no task always comes too late */
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        struct task_record *task = tasks[(first + i) % count];
        struct error failure;
        if (task_has_ended(task) || look_at(runner, task, &failure))
            continue;
        *err = failure;
        ok = error_wrap(err, "task %s", task->id);
        if (failure.kind == ERROR_UNAVAILABLE || !db_is_alive(ledger_db(runner->context->ledger)))
            break;
    }
    return ok;
}

static void free_runner(struct runner *base)
{
    struct druid_runner *runner = (struct druid_runner *)base;
    keep_only(runner, NULL, 0);
    mem_free(runner);
}

struct runner *druid_runner_new(const struct runner_context *context)
{
    static const struct runner_type type = {
        .name = "druid", .start = start_task, .poll = poll_tasks, .cancel = cancel_task, .free = free_runner};
    struct druid_runner *runner = mem_alloc(1, sizeof *runner);
    runner->base.type = &type;
    runner->context = context;
    runner->random = random_from_system();
    return &runner->base;
}
