#include "coordinator/daemon/leader.h"

#include "compactor/audit/audit.h"
#include "compactor/runner/embedded/embedded.h"
#include "compactor/runner/undo/undo_runner.h"
#include "compactor/runner/worker/worker_runner.h"
#include "compactor/storage/queue.h"
#include "coordinator/daemon/length_cache.h"
#include "coordinator/daemon/undo_request.h"
#include "coordinator/plan/settle/settle.h"
#include "metadata/ledger/requests.h"

#include <inttypes.h>
#include <string.h>

enum {
    LIVE_REPORT_PERIOD_MS = 2000,
    PRUNE_PERIOD_MS = 60000,
    LONGEST_REST_MS = 10000, /* of a runner or an audit that has failed */
};

struct open_task {
    struct task_record *record;      /* the working copy, which runners change */
    const struct task_record *shown; /* its last copy in the history */
    int64_t audited_ms;              /* 0 until it has been */
    struct retry *audit;             /* NULL until the audit is first tried, and again once it is done */
};

enum runner_place {
    PLACE_DRUID,
    PLACE_EMBEDDED,
    PLACE_WORKER,
    PLACE_UNDO,
    PLACE_COUNT,
};

struct runner_entry {
    struct runner *runner; /* NULL while the config does not enable it */
    struct retry retry;
    bool needs_overlord; /* for all that it does */
    bool is_outdated;    /* by a reload: it finishes what it has begun, and then makes way for a new one */
};

struct leader {
    const struct config *config; /* NULL until the first leader_configure() */
    struct runner_context context;
    struct runner_entry runners[PLACE_COUNT];
    struct storage *storage; /* for the reports; NULL without deep storage */
    struct {
        struct open_task *items;
        size_t count, capacity;
    } open;

    struct history *history;
    const struct history *stored; /* as the ledger has it */
    bool is_unstored;
    bool has_changed, has_progressed; /* since leader_take_history() */
    int64_t stored_at, prune_at;      /* on the monotonic clock */

    struct length_cache lengths;
    struct random random;
    bool has_read_requests;
    bool has_freed_slots;
    int64_t retry_after_ms;
};

/* The history and the open tasks */

static struct history *edit_history(struct leader *leader)
{
    leader->is_unstored = leader->has_changed = true;
    return leader->history;
}

static bool store_history(struct leader *leader, struct error *err)
{
    if (!leader->is_unstored)
        return true;
    if (!ledger_save_changes(leader->context.ledger, leader->stored, leader->history, err))
        return false;
    if (history_forget(leader->history))
        leader->has_changed = true;
    history_release(leader->stored);
    leader->stored = history_copy(leader->history);
    leader->stored_at = clock_monotonic_ms();
    leader->is_unstored = false;
    return true;
}

static void open_task(struct leader *leader, const struct task_record *shown)
{
    *LIST_PUSH(&leader->open) =
        (struct open_task){.record = task_record_copy(shown), .shown = task_record_retain(shown)};
}

static void release_task(struct open_task *task)
{
    task_record_release(task->record);
    task_record_release(task->shown);
    free(task->audit);
}

/* The last open task takes its place. */
static void close_task(struct leader *leader, struct open_task *task)
{
    release_task(task);
    *task = leader->open.items[--leader->open.count];
}

/* NULL unless the task is open. */
static struct task_record *find_task(const struct leader *leader, const char *id)
{
    for (size_t i = 0; i < leader->open.count; i++) {
        if (text_equal(leader->open.items[i].record->id, id))
            return leader->open.items[i].record;
    }
    return NULL;
}

static bool has_moved(const struct task_record *was, const struct task_record *is)
{
    return was->state != is->state || was->outcome != is->outcome || was->started_ms != is->started_ms ||
           was->finished_ms != is->finished_ms || !text_equal(was->error, is->error) ||
           !text_equal(was->finding, is->finding);
}

/* Copies what runners have changed into the history. */
static void show_tasks(struct leader *leader)
{
    for (size_t i = 0; i < leader->open.count; i++) {
        struct open_task *task = &leader->open.items[i];
        bool moved = has_moved(task->shown, task->record);
        if (!moved && task->shown->report == task->record->report)
            continue;
        if (task->record->finding != NULL && !text_equal(task->shown->finding, task->record->finding))
            task_log(task->record, LOG_LEVEL_ERROR, "audit_finding", "%s: %s", task->record->id, task->record->finding);
        if (task_has_ended(task->record) && !task_has_ended(task->shown))
            leader->has_freed_slots = true;
        task_record_release(task->shown);
        task->shown = task_record_copy(task->record);
        history_put_task(leader->history, task->shown);
        leader->is_unstored = leader->has_progressed = true;
        leader->has_changed = leader->has_changed || moved;
    }
}

struct leader *leader_open(struct ledger *ledger, struct storage_queue *chores, struct error *err)
{
    struct history *history = ledger_read(ledger_db(ledger), ledger_schema(ledger), err);
    if (history == NULL)
        return NULL;
    struct leader *leader = mem_alloc(1, sizeof *leader);
    *leader = (struct leader){
        .context = {.ledger = ledger, .chores = chores},
        .history = history,
        .stored = history_copy(history),
        .has_changed = true,
        .random = random_from_system(),
        .retry_after_ms = -1,
    };
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (task->state == TASK_SETTLED)
            continue;
        task_log(task, LOG_LEVEL_INFO, "task_recovered", "%s was left in the state %s", task->id,
                 task_state_names[task->state]);
        open_task(leader, task);
    }
    return leader;
}

static void close_runner(struct runner_entry *entry)
{
    if (entry->runner != NULL)
        entry->runner->type->free(entry->runner);
    *entry = (struct runner_entry){0};
}

void leader_close(struct leader *leader)
{
    if (leader == NULL)
        return;
    for (size_t i = 0; i < PLACE_COUNT; i++)
        close_runner(&leader->runners[i]);
    storage_close(leader->storage);
    for (size_t i = 0; i < leader->open.count; i++)
        release_task(&leader->open.items[i]);
    free(leader->open.items);
    history_release(leader->history);
    history_release(leader->stored);
    config_release(leader->config);
    length_cache_free(&leader->lengths);
    free(leader);
}

/* The runners */

/* NULL if the config does not enable the task's runner. */
static struct runner_entry *runner_of(struct leader *leader, const struct task_record *task)
{
    for (struct runner_entry *entry = leader->runners; entry < leader->runners + PLACE_COUNT; entry++) {
        if (entry->runner != NULL && strcmp(entry->runner->type->name, task->runner) == 0)
            return entry;
    }
    return NULL;
}

static bool may_call(const struct leader *leader, const struct runner_entry *entry)
{
    return entry->runner != NULL && retry_is_due(&entry->retry) &&
           !(entry->needs_overlord && leader->context.overlord_is_down);
}

/* Takes note of how a call went. A failure may be the ledger's, so it is followed by a look at the lock. */
static bool note_call(struct leader *leader, struct retry *retry, bool worked, struct error *err)
{
    if (worked)
        retry_succeeded(retry);
    else if (ledger_confirm_lead(leader->context.ledger, &(struct error){0}))
        retry_failed(retry, err, LONGEST_REST_MS);
    else
        return false;
    int64_t asked_ms = leader->context.overlord != NULL ? overlord_take_retry_after_ms(leader->context.overlord) : -1;
    leader->retry_after_ms = MAX_OF(leader->retry_after_ms, asked_ms);
    if (!worked)
        retry->not_before = MAX_OF(retry->not_before, clock_monotonic_ms() + asked_ms);
    return true;
}

/* Records the wish to stop the task, and then stops it. Does nothing to one that is past that point. */
static bool cancel_task(struct leader *leader, struct task_record *task, enum task_outcome outcome, const char *reason,
                        struct error *err)
{
    if (!task_may_move(task, TASK_CANCELLING))
        return true;
    struct task_move move = {TASK_CANCELLING, .outcome = outcome, .error = reason};
    if (!ledger_move_task(leader->context.ledger, task, move, err))
        return false;
    struct runner_entry *entry = runner_of(leader, task);
    return entry == NULL ||
           note_call(leader, &entry->retry, entry->runner->type->cancel(entry->runner, task, err), err);
}

static bool has_begun(struct leader *leader, const struct runner_entry *entry, const struct task_record *task)
{
    return task->state != TASK_INTENT && !task_has_ended(task) && runner_of(leader, task) == entry;
}

/* Whether files that were pushed under one could be published under the other. */
static bool is_same_storage(const struct storage_options *a, const struct storage_options *b)
{
    return a->type == b->type && text_equal(a->directory, b->directory) && text_equal(a->bucket, b->bucket) &&
           text_equal(a->base_key, b->base_key) && text_equal(a->endpoint, b->endpoint) &&
           text_equal(a->region, b->region) && text_equal(a->sse, b->sse) &&
           text_equal(a->sse_kms_key_id, b->sse_kms_key_id) &&
           text_equal(a->sse_customer_key_file, b->sse_customer_key_file);
}

/* The old storage may be the very reason for the reload, so nothing waits for it: closing the runner queues the removal
 * of its files, and the next one records how its tasks ended. */
static bool leave_storage(struct leader *leader, struct error *err)
{
    struct runner_entry *embedded = &leader->runners[PLACE_EMBEDDED];
    struct task_move move = {TASK_CANCELLING, .outcome = OUTCOME_CANCELLED,
                             .error = "a new config names another deep storage"};
    for (size_t i = 0; i < leader->open.count; i++) {
        struct task_record *task = leader->open.items[i].record;
        if (has_begun(leader, embedded, task) && task_may_move(task, TASK_CANCELLING) &&
            !ledger_move_task(leader->context.ledger, task, move, err))
            return false;
    }
    close_runner(embedded);
    return true;
}

static bool follow_runner_settings(struct leader *leader, const struct config *config, struct error *err)
{
    if (leader->config != NULL && digest_equal(leader->config->runners_hash, config->runners_hash))
        return true;
    if (leader->config != NULL && !is_same_storage(&leader->config->deep_storage, &config->deep_storage) &&
        !leave_storage(leader, err))
        return false;
    leader->runners[PLACE_EMBEDDED].is_outdated = true;
    close_runner(&leader->runners[PLACE_UNDO]); /* the next one takes its tasks up from their first step */
    storage_close(leader->storage);
    leader->storage = NULL;
    if (config->deep_storage.type == STORAGE_NONE)
        return true;
    leader->storage = storage_open(&config->deep_storage, err);
    return leader->storage != NULL;
}

static struct runner_entry entry_of(struct runner *runner, const char *name, bool needs_overlord)
{
    return (struct runner_entry){
        runner, {.name = name, .link.state = LINK_CONNECTING}, .needs_overlord = needs_overlord};
}

static bool renew_runners(struct leader *leader, struct error *err)
{
    struct runner_entry *druid = &leader->runners[PLACE_DRUID];
    if (leader->context.overlord == NULL)
        close_runner(druid);
    else if (druid->runner == NULL)
        *druid = entry_of(druid_runner_new(&leader->context), "the Druid runner", true);

    struct runner_entry *worker = &leader->runners[PLACE_WORKER];
    if (leader->context.overlord == NULL) {
        close_runner(worker);
    } else if (worker->runner == NULL) {
        *worker = entry_of(worker_runner_new(&leader->context, err), "the worker runner", true);
        if (worker->runner == NULL)
            return false;
    }

    const struct config *config = leader->config;
    struct runner_entry *undo = &leader->runners[PLACE_UNDO];
    if (undo->runner == NULL)
        *undo = entry_of(undo_runner_new(&leader->context, &config->deep_storage, config->embedded.placeholder_ms, err),
                         "the undo runner", true);
    if (undo->runner == NULL)
        return false;

    struct runner_entry *embedded = &leader->runners[PLACE_EMBEDDED];
    if (!embedded->is_outdated)
        return true;
    for (size_t i = 0; i < leader->open.count; i++) {
        if (has_begun(leader, embedded, leader->open.items[i].record))
            return true;
    }
    close_runner(embedded);
    if (config->deep_storage.type == STORAGE_NONE)
        return true;
    *embedded = entry_of(embedded_runner_new(&leader->context, &config->embedded, &config->deep_storage, err),
                         "the embedded runner", false);
    return embedded->runner != NULL;
}

bool leader_configure(struct leader *leader, const struct config *config, struct overlord *overlord,
                      bool overlord_is_down, struct error *err)
{
    leader->context.overlord = overlord;
    leader->context.overlord_is_down = overlord_is_down;
    leader->context.max_slots = config->max_slots;
    leader->context.placeholder_context = config->embedded.placeholder_context;
    leader->context.allow_untested_druid = config->embedded.allow_untested_druid;
    if (!follow_runner_settings(leader, config, err))
        return false;
    config_retain(config);
    config_release(leader->config);
    leader->config = config;
    leader->context.deep_storage = &config->deep_storage;
    leader->context.embedded = &config->embedded;
    return renew_runners(leader, err);
}

/* The scheduler never asks for this. It is checked again here because two tasks on one interval can duplicate rows. */
static bool refuse_overlaps(const struct leader *leader, struct task_record *const *tasks, size_t count,
                            struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < leader->open.count + i; j++) {
            const struct task_record *other = j < i ? tasks[j] : leader->open.items[j - i].record;
            if (interval_overlaps(tasks[i]->interval, other->interval) &&
                strcmp(tasks[i]->datasource, other->datasource) == 0)
                return error_set(err, ERROR_CONFLICT, "task %s would overlap task %s", tasks[i]->id, other->id);
        }
    }
    return true;
}

/* Stores the tasks as `intent`, all or none, and then starts copies of them. */
static bool start_tasks(struct leader *leader, const struct plan *plan, struct task_record *const *tasks, size_t count,
                        struct error *err)
{
    if (!refuse_overlaps(leader, tasks, count, err) || !ledger_add_tasks(leader->context.ledger, tasks, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct task_record *task = tasks[i];
        history_put_task(edit_history(leader), task);
        open_task(leader, task);
        task_log(task, LOG_LEVEL_INFO, "task_started",
                 "%s: %s compaction of %s %s on the %s runner, %s segment%s, %s: %s", task->id,
                 task_mode_names[task->mode], task->datasource, interval_format(task->interval).text, task->runner,
                 text_count(task->input_segments).text, task->input_segments == 1 ? "" : "s",
                 text_bytes(task->input_bytes).text, task->reason != NULL ? task->reason : "due");
    }
    for (size_t i = leader->open.count - count; i < leader->open.count; i++) {
        struct task_record *task = leader->open.items[i].record;
        struct runner_entry *entry = runner_of(leader, task);
        /* A task that is passed over stays an `intent`, which polling picks up. */
        if (entry == NULL || entry->is_outdated || !may_call(leader, entry))
            continue;
        /* A runner looks at the rows again once it has its lock, so a bound from just now will do. */
        struct runner_context *context = &leader->context;
        length_cache_bound(&leader->lengths, ledger_db(context->ledger), plan, task, 0, &context->latest_end_ms);
        bool worked = entry->runner->type->start(entry->runner, task, err);
        context->latest_end_ms = 0;
        if (!note_call(leader, &entry->retry, worked, err))
            return false;
    }
    return true;
}

static bool poll_runner(struct leader *leader, struct runner_entry *entry, struct error *err)
{
    struct task_record **tasks = mem_alloc(leader->open.count, sizeof *tasks);
    size_t count = 0;
    for (size_t i = 0; i < leader->open.count; i++) {
        struct task_record *task = leader->open.items[i].record;
        bool is_for_successor = entry->is_outdated && task->state == TASK_INTENT;
        if (!task_has_ended(task) && !is_for_successor && runner_of(leader, task) == entry)
            tasks[count++] = task;
    }
    bool worked = entry->runner->type->poll(entry->runner, tasks, count, err);
    free(tasks);
    return note_call(leader, &entry->retry, worked, err);
}

static bool audit(struct leader *leader, const struct plan *plan, struct open_task *task, struct error *err)
{
    if (task->audit == NULL)
        task->audit = mem_copy(&(struct retry){"the audit", .link.state = LINK_CONNECTING}, 1, sizeof *task->audit);
    if (!retry_is_due(task->audit))
        return true;
    struct runner_context *context = &leader->context;
    if (!length_cache_bound(&leader->lengths, ledger_db(context->ledger), plan, task->record, task->record->finished_ms,
                            &context->latest_end_ms))
        return true;
    bool done = audit_task(context, task->record, err);
    context->latest_end_ms = 0;
    if (!note_call(leader, task->audit, done, err))
        return false;
    if (done) {
        task->audited_ms = clock_now_ms();
        free(task->audit);
        task->audit = NULL;
    }
    return true;
}

static bool follow_tasks(struct leader *leader, const struct plan *plan, struct error *err)
{
    for (struct runner_entry *entry = leader->runners; entry < leader->runners + PLACE_COUNT; entry++) {
        if (may_call(leader, entry) && !poll_runner(leader, entry, err))
            return false;
    }
    /* An audit may have to repair, which goes through the Overlord. */
    for (size_t i = 0; i < leader->open.count && !leader->context.overlord_is_down; i++) {
        struct open_task *task = &leader->open.items[i];
        if (!task_has_ended(task->record) && runner_of(leader, task->record) == NULL &&
            !runner_finish(&leader->context, task->record, OUTCOME_LOST, "the config no longer enables its runner",
                           err))
            return false;
        if (task->record->state == TASK_FINISHED && task->audited_ms == 0 && !audit(leader, plan, task, err))
            return false;
    }
    show_tasks(leader);
    return true;
}

/* Operators' requests */

/* The effect is stored before the answer, so that a crash in between repeats the command rather than losing it. */
static bool give_answer(struct leader *leader, struct answer answer, struct error *err)
{
    struct ledger *ledger = leader->context.ledger;
    log_info(answer.accepted ? "request_accepted" : "request_refused", "%s", answer.message);
    history_remove_request(edit_history(leader), answer.request_id);
    return store_history(leader, err) && request_answer(ledger_db(ledger), ledger_schema(ledger), answer.request_id,
                                                        answer.accepted, answer.message, err);
}

static bool serve_task_cancel(struct leader *leader, const struct request *request, struct arena *arena,
                              struct error *err)
{
    const char *id = request->task_id != NULL ? request->task_id : "";
    struct task_record *task = find_task(leader, id);
    if (task != NULL && !cancel_task(leader, task, OUTCOME_CANCELLED, "cancelled by an operator", err))
        return false;
    const struct task_record *was = history_find_task(leader->history, id);
    struct answer answer = {.request_id = request->id};
    if (task != NULL && task->state == TASK_COMMITTING) {
        answer.message = arena_printf(arena, "task %s is already committing its result", id);
    } else if (task != NULL && !task_has_ended(was)) {
        answer.accepted = true;
        answer.message = arena_printf(arena, "task %s is being cancelled", id);
    } else if (was != NULL) {
        answer.message = arena_printf(arena, "task %s has already ended", id);
    } else {
        answer.message = arena_printf(arena, "there is no task %s that is open; \"tampctl tasks\" lists them", id);
    }
    return give_answer(leader, answer, err);
}

static bool serve_request_cancel(struct leader *leader, const struct request *request, struct arena *arena,
                                 struct error *err)
{
    int64_t id = request->id, target_id = request->target_id;
    const char *reason = arena_printf(arena, "request %" PRId64 " was cancelled by an operator", target_id);
    size_t stopped = 0;
    for (size_t i = 0; i < leader->open.count; i++) {
        struct task_record *task = leader->open.items[i].record;
        if (task->request_id != target_id || task_has_ended(task) || task->state == TASK_COMMITTING)
            continue;
        if (!cancel_task(leader, task, OUTCOME_CANCELLED, reason, err))
            return false;
        stopped++;
    }
    /* A run is answered when its last task has started, so it may be under way without being in the history. */
    bool was_open = stopped > 0 || (target_id < id && history_find_request(leader->history, target_id) != NULL);
    if (target_id < id)
        settle_withdrawal(target_id, edit_history(leader));
    if (!was_open) {
        const char *message = arena_printf(arena, "request %" PRId64 " has nothing left to stop", target_id);
        return give_answer(leader, (struct answer){id, false, message}, err);
    }
    struct ledger *ledger = leader->context.ledger;
    if (!request_withdraw(ledger_db(ledger), ledger_schema(ledger), target_id, id,
                          arena_printf(arena, "cancelled by request %" PRId64, id), err))
        return false;
    const char *message = arena_printf(arena, "request %" PRId64 " starts no more tasks", target_id);
    if (stopped > 0)
        message = arena_printf(arena, "%s, and %zu %s being cancelled", message, stopped, stopped == 1 ? "is" : "are");
    return give_answer(leader, (struct answer){id, true, message}, err);
}

static bool serve_request(struct leader *leader, const struct request *request, struct error *err)
{
    struct arena arena = {0};
    bool ok;
    if (request->kind != REQUEST_CANCEL)
        ok = give_answer(leader, settle_request(request, edit_history(leader), &arena), err);
    else if (request->target_id != 0)
        ok = serve_request_cancel(leader, request, &arena, err);
    else
        ok = serve_task_cancel(leader, request, &arena, err);
    arena_free(&arena);
    return ok;
}

static bool has_new_requests(struct leader *leader)
{
    if (db_take_notifications(ledger_db(leader->context.ledger)))
        leader->has_read_requests = false;
    return !leader->has_read_requests;
}

/* NULL if there is none. A `run` stays in the history for the scheduler, and an `undo` for advance_undos(). */
static const struct request *next_request(const struct history *history)
{
    for (size_t i = 0; i < history->requests.count; i++) {
        if (history->requests.items[i].kind != REQUEST_RUN && history->requests.items[i].kind != REQUEST_UNDO)
            return &history->requests.items[i];
    }
    return NULL;
}

static bool serve_requests(struct leader *leader, struct error *err)
{
    if (!has_new_requests(leader))
        return true;
    leader->has_read_requests = true;
    struct ledger *ledger = leader->context.ledger;
    if (!request_receive(ledger_db(ledger), ledger_schema(ledger), edit_history(leader), err))
        return false;
    /* Answering removes the request from the list. */
    for (const struct request *request; (request = next_request(leader->history)) != NULL;) {
        if (!serve_request(leader, request, err))
            return false;
    }
    return true;
}

/* The steps */

bool leader_obey(struct leader *leader, const struct plan *plan, const struct decision *decision, struct error *err)
{
    for (size_t i = 0; i < decision->cancellations.count; i++) {
        const struct cancellation *order = &decision->cancellations.items[i];
        struct task_record *task = find_task(leader, order->task_id);
        if (task != NULL && !cancel_task(leader, task, order->outcome, order->reason, err))
            return false;
    }
    if (!start_tasks(leader, plan, decision->starts.items, decision->starts.count, err))
        return false;
    for (size_t i = 0; i < decision->answers.count; i++) {
        if (!give_answer(leader, decision->answers.items[i], err))
            return false;
    }
    return true;
}

/* The audit may have repaired the interval, so the catalog must be younger than that too. */
static bool can_settle(const struct plan *plan, const struct open_task *task)
{
    return task->audited_ms != 0 && plan->input.catalog->began_ms > task->audited_ms &&
           settle_is_ready(plan, task->record);
}

static void log_settlement(const struct history *history, const struct task_record *task)
{
    size_t count;
    const struct interval_status *status =
        history_find_interval_statuses(history, task->datasource, task->interval, &count);
    if (hold_traits[task->hold].scope == HOLD_THE_RUNNER)
        return; /* its runner has said so once for all of its tasks, and nobody has to lift it */
    if (count > 0 && (status->quarantined || status->hold != HOLD_NONE) && text_equal(status->task_id, task->id))
        task_log(task, LOG_LEVEL_ERROR, "quarantined", "%s %s: %s (\"tampctl retry\" or a new config lifts this)",
                 task->datasource, interval_format(task->interval).text,
                 status->cause != NULL ? status->cause : "a task changed nothing");
}

static void file_report(struct leader *leader, const struct task_record *task)
{
    char *report = leader->storage != NULL ? report_print(task->report) : NULL;
    if (report != NULL)
        storage_queue_put_report(leader->context.chores, leader->storage, task->datasource, task->id, report);
    free(report);
}

static bool settle_tasks(struct leader *leader, const struct plan *plan, struct task_list *settled, struct error *err)
{
    size_t first = settled->count;
    bool had_outage = leader->history->outage.since_ms != 0;
    for (size_t i = 0; i < leader->open.count;) {
        struct open_task *task = &leader->open.items[i];
        if (!can_settle(plan, task)) {
            i++;
            continue;
        }
        settle_task(plan, task->record, &leader->random, edit_history(leader));
        *LIST_PUSH(settled) = task_record_retain(history_find_task(leader->history, task->record->id));
        log_settlement(leader->history, task->record);
        close_task(leader, task);
    }
    if (!had_outage && leader->history->outage.since_ms != 0)
        log_error("outage_began",
                  "unrelated tasks are failing: probing with one task at a time, and blaming no interval");
    if (had_outage && leader->history->outage.since_ms == 0)
        log_info("outage_ended", "compaction resumes");
    if (settled->count > first && !store_history(leader, err))
        return false;
    for (size_t i = first; i < settled->count; i++)
        file_report(leader, settled->items[i]);
    return true;
}

static bool advance_undo(struct leader *leader, const struct request *request, struct error *err)
{
    struct ledger *ledger = leader->context.ledger;
    struct undo_source source = {ledger_db(ledger), ledger_schema(ledger), leader->config->overlord.url_count > 0};
    struct undo_request_input input = {source, leader->config, leader->history, request};
    struct decision decision = {0};
    bool ok =
        undo_request_advance(&input, &leader->random, &decision, err) && leader_obey(leader, NULL, &decision, err);
    decision_free(&decision);
    return ok;
}

static bool advance_undos(struct leader *leader, struct error *err)
{
    for (size_t i = 0; i < leader->history->requests.count;) {
        const struct request *request = &leader->history->requests.items[i];
        size_t count = leader->history->requests.count;
        if (request->kind == REQUEST_UNDO && !advance_undo(leader, request, err))
            return false;
        i += leader->history->requests.count == count; /* answering removes the request from the list */
    }
    return true;
}

static bool prune(struct leader *leader, struct error *err)
{
    int64_t before_ms = clock_now_ms() - leader->config->history_keep_ms;
    int64_t keep_count = leader->config->history_max_tasks;
    leader->prune_at = clock_monotonic_ms() + PRUNE_PERIOD_MS;
    history_prune(edit_history(leader), before_ms, (size_t)keep_count);
    return store_history(leader, err) && ledger_prune(leader->context.ledger, before_ms, keep_count, err);
}

bool leader_work(struct leader *leader, const struct plan *plan, struct task_list *settled, struct error *err)
{
    show_tasks(leader);
    if (!serve_requests(leader, err) || !follow_tasks(leader, plan, err))
        return false;
    if (plan != NULL && !settle_tasks(leader, plan, settled, err))
        return false;
    if (!advance_undos(leader, err))
        return false;
    /* An undo adds tasks, which must not push out those that it has yet to take back. */
    int64_t now = clock_monotonic_ms();
    if (now >= leader->prune_at && !history_awaits_undo(leader->history, NULL))
        return prune(leader, err);
    return now - leader->stored_at < LIVE_REPORT_PERIOD_MS || store_history(leader, err);
}

/* Settling it may start a back-off, an outage or a hold, or end the wait of `tampctl run --wait`. */
static bool is_urgent(const struct leader *leader, const struct task_record *task)
{
    if (task->outcome == OUTCOME_FAILED || task->hold != HOLD_NONE || task->finding != NULL)
        return true;
    return task->request_id != 0 && history_find_request(leader->history, task->request_id) == NULL;
}

struct leader_status leader_take_status(struct leader *leader)
{
    _Static_assert((int)PLACE_COUNT <= (int)RUNNER_COUNT + 1, "each runner needs a place in `fds`");
    struct leader_status status = {
        .open_count = leader->open.count,
        .has_freed_slots = leader->has_freed_slots,
        .has_requests = has_new_requests(leader),
        .catalog_is_urgent = leader->history->outage.since_ms != 0 || history_awaits_undo(leader->history, NULL),
        .retry_after_ms = leader->retry_after_ms,
        .fds = {db_socket(ledger_db(leader->context.ledger))},
    };
    leader->has_freed_slots = false;
    leader->retry_after_ms = -1;

    for (size_t i = 0; i < leader->open.count; i++) {
        const struct open_task *task = &leader->open.items[i];
        if (!task_has_ended(task->record)) {
            status.unfinished_count++;
            status.has_local_task |= runner_of(leader, task->record) == &leader->runners[PLACE_EMBEDDED];
        } else if (task->audited_ms != 0) {
            status.audited_count++;
            status.catalog_wanted_ms =
                MAX_OF(status.catalog_wanted_ms, MAX_OF(task->audited_ms, task->record->finished_ms));
            status.catalog_is_urgent |= is_urgent(leader, task->record);
        } else if (task->audit != NULL && retry_is_hopeless(task->audit)) {
            status.stuck = task->audit;
        }
    }
    for (size_t i = 1; i < COUNT_OF(status.fds); i++)
        status.fds[i] = -1;
    for (size_t i = 0; i < PLACE_COUNT; i++) {
        const struct runner_entry *entry = &leader->runners[i];
        if (may_call(leader, entry) && entry->runner->type->wake_fd != NULL)
            status.fds[1 + i] = entry->runner->type->wake_fd(entry->runner);
        if (retry_is_hopeless(&entry->retry))
            status.stuck = &entry->retry;
    }
    return status;
}

const struct history *leader_take_history(struct leader *leader, bool *only_progress)
{
    if (!leader->has_changed && !leader->has_progressed)
        return NULL;
    *only_progress = !leader->has_changed;
    leader->has_changed = leader->has_progressed = false;
    return history_copy(leader->history);
}
