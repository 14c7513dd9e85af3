#include "coordinator/daemon/leader.h"

#include "coordinator/plan/settle/settle.h"
#include "metadata/ledger/requests.h"

enum {
    LIVE_REPORT_PERIOD_MS = 2000,
    PRUNE_PERIOD_MS = 60000
};

bool leader_open(struct leader *leader, const struct config *config, struct ledger *ledger, struct overlord *overlord,
                 struct error *err)
{
    *leader = (struct leader){.random = random_from_system()};
    return open_tasks_load(&leader->open_tasks, ledger, err) &&
           runner_set_open(&leader->runners, config, ledger, overlord, err);
}

void leader_close(struct leader *leader)
{
    runner_set_close(&leader->runners);
    open_tasks_close(&leader->open_tasks);
}

bool leader_is_open(const struct leader *leader)
{
    return leader->open_tasks.ledger != NULL;
}

/* The effect is stored before the answer, so that a crash in between repeats the command rather than losing it. */
static bool give_answer(struct leader *leader, struct answer answer, struct error *err)
{
    struct ledger *ledger = leader->open_tasks.ledger;
    log_info(answer.accepted ? "request_accepted" : "request_refused", "%s", answer.message);
    history_remove_request(open_tasks_edit(&leader->open_tasks), answer.request_id);
    return open_tasks_store(&leader->open_tasks, err) &&
           request_answer(ledger_db(ledger), ledger_schema(ledger), answer.request_id, answer.accepted, answer.message,
                          err);
}

bool leader_obey(struct leader *leader, const struct decision *decision, struct error *err)
{
    for (size_t i = 0; i < decision->cancellations.count; i++) {
        const struct cancellation *order = &decision->cancellations.items[i];
        struct open_task *task = open_tasks_find(&leader->open_tasks, order->task_id);
        if (task != NULL && runner_set_can_cancel(task->record) &&
            !runner_set_cancel(&leader->runners, task->record, order->outcome, order->reason, err))
            return false;
    }
    if (!runner_set_start(&leader->runners, &leader->open_tasks, decision->starts.items, decision->starts.count, err))
        return false;
    for (size_t i = 0; i < decision->answers.count; i++)
        if (!give_answer(leader, decision->answers.items[i], err))
            return false;
    return true;
}

static bool serve_cancel(struct leader *leader, const struct request *request, struct arena *arena, struct error *err)
{
    const char *id = request->task_id != NULL ? request->task_id : "";
    struct open_task *task = open_tasks_find(&leader->open_tasks, id);
    struct answer answer = {.request_id = request->id};
    if (task != NULL && (runner_set_can_cancel(task->record) || task->record->state == TASK_CANCELLING)) {
        answer.accepted = true;
        answer.message = arena_printf(arena, "task %s is being cancelled", id);
        if (runner_set_can_cancel(task->record) &&
            !runner_set_cancel(&leader->runners, task->record, OUTCOME_CANCELLED, "cancelled by an operator", err))
            return false;
    } else if (task != NULL && task->record->state == TASK_COMMITTING) {
        answer.message = arena_printf(arena, "task %s is already committing its result", id);
    } else if (history_find_task(leader->open_tasks.history, id) != NULL) {
        answer.message = arena_printf(arena, "task %s has already ended", id);
    } else {
        answer.message = arena_printf(arena, "there is no task %s; \"tampctl tasks\" lists them", id);
    }
    return give_answer(leader, answer, err);
}

static bool serve_request(struct leader *leader, const struct request *request, struct error *err)
{
    struct arena arena = {0};
    bool ok = request->kind == REQUEST_CANCEL
                  ? serve_cancel(leader, request, &arena, err)
                  : give_answer(leader, settle_request(request, open_tasks_edit(&leader->open_tasks), &arena), err);
    arena_free(&arena);
    return ok;
}

bool leader_has_requests(struct leader *leader)
{
    leader->has_read_requests &= !db_take_notifications(ledger_db(leader->open_tasks.ledger));
    return !leader->has_read_requests;
}

bool leader_serve_requests(struct leader *leader, struct error *err)
{
    struct ledger *ledger = leader->open_tasks.ledger;
    if (!leader_has_requests(leader))
        return true;
    leader->has_read_requests = true;
    struct history *history = open_tasks_edit(&leader->open_tasks);
    if (!request_receive(ledger_db(ledger), ledger_schema(ledger), history, err))
        return false;
    /* Answering removes the request from the list. */
    for (size_t i = 0; i < history->requests.count;) {
        if (history->requests.items[i].kind == REQUEST_RUN)
            i++;
        else if (!serve_request(leader, &history->requests.items[i], err))
            return false;
    }
    return true;
}

bool leader_follow(struct leader *leader, struct error *err)
{
    bool ok = runner_set_poll(&leader->runners, &leader->open_tasks, err) &&
              runner_set_audit(&leader->runners, &leader->open_tasks, err);
    open_tasks_sync(&leader->open_tasks);
    return ok;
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
    if (count > 0 && (status->quarantined || status->hold != HOLD_NONE) && text_equal(status->task_id, task->id))
        log_error("quarantined", "%s %s: %s (\"tampctl retry\" or a new config lifts this)", task->datasource,
                  interval_format(task->interval).text,
                  status->cause != NULL ? status->cause : "a task changed nothing");
}

bool leader_settle(struct leader *leader, const struct plan *plan, struct task_list *settled, struct error *err)
{
    struct open_tasks *open_tasks = &leader->open_tasks;
    size_t first = settled->count;
    bool had_outage = open_tasks->history->outage.since_ms != 0;
    for (size_t i = 0; i < open_tasks->open.count;) {
        struct open_task *task = &open_tasks->open.items[i];
        if (!can_settle(plan, task)) {
            i++;
            continue;
        }
        settle_task(plan, task->record, &leader->random, open_tasks_edit(open_tasks));
        *LIST_PUSH(settled) = task_record_retain(history_find_task(open_tasks->history, task->record->id));
        log_settlement(open_tasks->history, task->record);
        open_tasks_remove(open_tasks, task);
    }
    if (!had_outage && open_tasks->history->outage.since_ms != 0)
        log_error("outage_began",
                  "unrelated tasks are failing: probing with one task at a time, and blaming no interval");
    if (had_outage && open_tasks->history->outage.since_ms == 0)
        log_info("outage_ended", "compaction resumes");
    if (settled->count > first && !open_tasks_store(open_tasks, err))
        return false;
    for (size_t i = first; i < settled->count; i++)
        runner_set_file_report(&leader->runners, settled->items[i]);
    return true;
}

static bool prune(struct leader *leader, const struct config *config, struct error *err)
{
    struct open_tasks *open_tasks = &leader->open_tasks;
    int64_t before_ms = clock_now_ms() - config->history_keep_ms;
    history_prune(open_tasks_edit(open_tasks), before_ms, (size_t)config->history_max_tasks);
    leader->prune_at = clock_monotonic_ms() + PRUNE_PERIOD_MS;
    return open_tasks_store(open_tasks, err) &&
           request_prune(ledger_db(open_tasks->ledger), ledger_schema(open_tasks->ledger), before_ms, err);
}

bool leader_keep_house(struct leader *leader, const struct config *config, struct error *err)
{
    int64_t now = clock_monotonic_ms();
    if (now >= leader->prune_at)
        return prune(leader, config, err);
    return now - leader->open_tasks.stored_at < LIVE_REPORT_PERIOD_MS || open_tasks_store(&leader->open_tasks, err);
}
