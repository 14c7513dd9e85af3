#include "coordinator/daemon/leader.h"

#include "compactor/audit/audit.h"
#include "compactor/runner/runner.h"
#include "compactor/storage/queue.h"
#include "coordinator/daemon/leader_state.h"
#include "coordinator/plan/settle/settle.h"

#include <string.h>

enum {
    LIVE_REPORT_PERIOD_MS = 2000,
    PRUNE_PERIOD_MS = 60000,
};

/* The history and the open tasks */

struct history *leader_edit_history(struct leader *leader)
{
    leader->is_unstored = leader->has_changed = true;
    return leader->history;
}

bool leader_store_history(struct leader *leader, struct error *err)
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
    mem_free(task->audit);
}

/* The last open task takes its place. */
static void close_task(struct leader *leader, struct open_task *task)
{
    release_task(task);
    *task = leader->open.items[--leader->open.count];
}

struct task_record *leader_find_task(const struct leader *leader, const char *id)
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

struct leader *leader_open(struct ledger *ledger, struct storage_queue *chores, struct child *first_child,
                           struct error *err)
{
    struct history *history = ledger_read(ledger_db(ledger), ledger_schema(ledger), err);
    if (history == NULL)
        return NULL;
    struct leader *leader = mem_alloc(1, sizeof *leader);
    *leader = (struct leader){
        .context = {.ledger = ledger, .chores = chores, .first_child = first_child},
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

void leader_close(struct leader *leader)
{
    if (leader == NULL)
        return;
    leader_close_runners(leader);
    for (size_t i = 0; i < leader->open.count; i++)
        release_task(&leader->open.items[i]);
    mem_free(leader->open.items);
    history_release(leader->history);
    history_release(leader->stored);
    config_release(leader->config);
    length_cache_free(&leader->lengths);
    mem_free(leader);
}

/* Starting and following tasks */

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
        history_put_task(leader_edit_history(leader), task);
        open_task(leader, task);
        task_log(task, LOG_LEVEL_INFO, "task_started", "%s: %s%s of %s %s on the %s runner, %s segment%s, %s: %s",
                 task->id, task_mode_names[task->mode], task->mode == TASK_UNDO ? "" : " compaction", task->datasource,
                 interval_format(task->interval).text, task->runner, text_count(task->input_segments).text,
                 task->input_segments == 1 ? "" : "s", text_bytes(task->input_bytes).text,
                 task->reason != NULL ? task->reason : "due");
    }
    for (size_t i = leader->open.count - count; i < leader->open.count; i++) {
        struct task_record *task = leader->open.items[i].record;
        struct runner_entry *entry = leader_runner_of(leader, task);
        /* A task that is passed over stays an `intent`, which polling picks up. */
        if (entry == NULL || entry->is_outdated || !leader_may_call(leader, entry))
            continue;
        /* A runner looks at the rows again once it has its lock, so a bound from just now will do. */
        struct runner_context *context = &leader->context;
        length_cache_bound(&leader->lengths, ledger_db(context->ledger), plan, task, 0, &context->latest_end_ms);
        bool worked = entry->runner->type->start(entry->runner, task, err);
        context->latest_end_ms = 0;
        if (!leader_note_call(leader, &entry->retry, worked, err))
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
        if (!task_has_ended(task) && !is_for_successor && leader_runner_of(leader, task) == entry)
            tasks[count++] = task;
    }
    bool worked = entry->runner->type->poll(entry->runner, tasks, count, err);
    mem_free(tasks);
    return leader_note_call(leader, &entry->retry, worked, err);
}

/* The audit has made it final. After a crash, the next audit files it again. */
static void file_report(struct leader *leader, const struct task_record *task)
{
    char *report = leader->storage != NULL ? report_print(task->report) : NULL;
    if (report != NULL)
        storage_queue_put_report(leader->context.chores, leader->storage, task->datasource, task->id, report);
    mem_free(report);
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
    if (!leader_note_call(leader, task->audit, done, err))
        return false;
    if (done) {
        task->audited_ms = clock_now_ms();
        mem_free(task->audit);
        task->audit = NULL;
        file_report(leader, task->record);
    }
    return true;
}

static bool follow_tasks(struct leader *leader, const struct plan *plan, struct error *err)
{
    for (struct runner_entry *entry = leader->runners; entry < leader->runners + PLACE_COUNT; entry++) {
        if (leader_may_call(leader, entry) && !poll_runner(leader, entry, err))
            return false;
    }
    /* An audit may have to repair, which goes through the Overlord. */
    for (size_t i = 0; i < leader->open.count && !leader->context.overlord_is_down; i++) {
        struct open_task *task = &leader->open.items[i];
        if (!task_has_ended(task->record) && leader_runner_of(leader, task->record) == NULL &&
            !runner_finish(&leader->context, task->record, OUTCOME_LOST, "the config no longer enables its runner",
                           err))
            return false;
        if (task->record->state == TASK_FINISHED && task->audited_ms == 0 && !audit(leader, plan, task, err))
            return false;
    }
    show_tasks(leader);
    return true;
}

/* The steps */

bool leader_obey(struct leader *leader, const struct plan *plan, const struct decision *decision, struct error *err)
{
    for (size_t i = 0; i < decision->cancellations.count; i++) {
        const struct cancellation *order = &decision->cancellations.items[i];
        struct task_record *task = leader_find_task(leader, order->task_id);
        if (task != NULL && !leader_cancel_task(leader, task, order->outcome, order->reason, err))
            return false;
    }
    if (!start_tasks(leader, plan, decision->starts.items, decision->starts.count, err))
        return false;
    for (size_t i = 0; i < decision->answers.count; i++) {
        if (!leader_give_answer(leader, decision->answers.items[i], err))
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
        task_log(task, hold_traits[status->hold].is_asked_for ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR, "quarantined",
                 "%s %s: %s (\"tampctl retry\" or a new config lifts this)", task->datasource,
                 interval_format(task->interval).text,
                 status->cause != NULL ? status->cause : "a task changed nothing");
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
        settle_task(plan, task->record, &leader->random, leader_edit_history(leader));
        *LIST_PUSH(settled) = task_record_retain(history_find_task(leader->history, task->record->id));
        log_settlement(leader->history, task->record);
        close_task(leader, task);
    }
    if (!had_outage && leader->history->outage.since_ms != 0)
        log_error("outage_began",
                  "unrelated tasks are failing: probing with one task at a time, and blaming no interval");
    if (had_outage && leader->history->outage.since_ms == 0)
        log_info("outage_ended", "compaction resumes");
    return settled->count == first || leader_store_history(leader, err);
}

static bool prune(struct leader *leader, struct error *err)
{
    int64_t before_ms = clock_now_ms() - leader->config->history_keep_ms;
    int64_t keep_count = leader->config->history_max_tasks;
    leader->prune_at = clock_monotonic_ms() + PRUNE_PERIOD_MS;
    history_prune(leader_edit_history(leader), before_ms, (size_t)keep_count);
    return leader_store_history(leader, err) && ledger_prune(leader->context.ledger, before_ms, keep_count, err);
}

bool leader_work(struct leader *leader, const struct plan *plan, struct task_list *settled, struct error *err)
{
    show_tasks(leader);
    if (!leader_serve_requests(leader, err) || !follow_tasks(leader, plan, err))
        return false;
    if (plan != NULL && !settle_tasks(leader, plan, settled, err))
        return false;
    if (!leader_advance_undos(leader, err))
        return false;
    /* An undo adds tasks, which must not push out those that it has yet to take back. */
    int64_t now = clock_monotonic_ms();
    if (now >= leader->prune_at && !history_awaits_undo(leader->history, NULL))
        return prune(leader, err);
    return now - leader->stored_at < LIVE_REPORT_PERIOD_MS || leader_store_history(leader, err);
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
        .has_requests = leader_has_new_requests(leader),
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
            status.has_local_task |= leader_runner_of(leader, task->record) == &leader->runners[PLACE_EMBEDDED];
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
        if (leader_may_call(leader, entry) && entry->runner->type->wake_fd != NULL)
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
