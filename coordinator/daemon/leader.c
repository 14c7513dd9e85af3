#include "coordinator/daemon/leader.h"

#include "coordinator/plan/settle/settle.h"
#include "metadata/ledger/requests.h"

enum {
    LIVE_REPORT_PERIOD_MS = 2000,
    PRUNE_PERIOD_MS = 60000
};

bool term_open(struct term *term, const struct config *config, struct ledger *ledger, struct overlord *overlord,
               struct error *err)
{
    *term = (struct term){.random = random_from_system()};
    return docket_open(&term->docket, ledger, err) && crew_open(&term->crew, config, ledger, overlord, err);
}

void term_close(struct term *term)
{
    crew_close(&term->crew);
    docket_close(&term->docket);
}

bool term_is_open(const struct term *term)
{
    return term->docket.ledger != NULL;
}

/* The effect is stored before the answer, so that a crash in between repeats the command rather than losing it. */
static bool give_answer(struct term *term, struct answer answer, struct error *err)
{
    struct ledger *ledger = term->docket.ledger;
    log_info(answer.accepted ? "request_accepted" : "request_refused", "%s", answer.message);
    history_remove_request(docket_edit(&term->docket), answer.request_id);
    return docket_store(&term->docket, err) && request_answer(ledger_db(ledger), ledger_schema(ledger),
                                                              answer.request_id, answer.accepted, answer.message, err);
}

bool term_obey(struct term *term, const struct decision *decision, struct error *err)
{
    for (size_t i = 0; i < decision->cancellations.count; i++) {
        const struct cancellation *order = &decision->cancellations.items[i];
        struct open_task *task = docket_find(&term->docket, order->task_id);
        if (task != NULL && crew_can_cancel(task->record) &&
            !crew_cancel(&term->crew, task->record, order->outcome, order->reason, err))
            return false;
    }
    if (!crew_start(&term->crew, &term->docket, decision->starts.items, decision->starts.count, err))
        return false;
    for (size_t i = 0; i < decision->answers.count; i++)
        if (!give_answer(term, decision->answers.items[i], err))
            return false;
    return true;
}

static bool serve_cancel(struct term *term, const struct request *request, struct arena *arena, struct error *err)
{
    const char *id = request->task_id != NULL ? request->task_id : "";
    struct open_task *task = docket_find(&term->docket, id);
    struct answer answer = {.request_id = request->id};
    if (task != NULL && (crew_can_cancel(task->record) || task->record->state == TASK_CANCELLING)) {
        answer.accepted = true;
        answer.message = arena_printf(arena, "task %s is being cancelled", id);
        if (crew_can_cancel(task->record) &&
            !crew_cancel(&term->crew, task->record, OUTCOME_CANCELLED, "cancelled by an operator", err))
            return false;
    } else if (task != NULL && task->record->state == TASK_COMMITTING) {
        answer.message = arena_printf(arena, "task %s is already committing its result", id);
    } else if (history_find_task(term->docket.history, id) != NULL) {
        answer.message = arena_printf(arena, "task %s has already ended", id);
    } else {
        answer.message = arena_printf(arena, "there is no task %s; \"tampctl tasks\" lists them", id);
    }
    return give_answer(term, answer, err);
}

static bool serve_request(struct term *term, const struct request *request, struct error *err)
{
    struct arena arena = {0};
    bool ok = request->kind == REQUEST_CANCEL
                  ? serve_cancel(term, request, &arena, err)
                  : give_answer(term, settle_request(request, docket_edit(&term->docket), &arena), err);
    arena_free(&arena);
    return ok;
}

bool term_has_requests(struct term *term)
{
    term->has_read_requests &= !db_take_notifications(ledger_db(term->docket.ledger));
    return !term->has_read_requests;
}

bool term_serve_requests(struct term *term, struct error *err)
{
    struct ledger *ledger = term->docket.ledger;
    if (!term_has_requests(term))
        return true;
    term->has_read_requests = true;
    struct history *history = docket_edit(&term->docket);
    if (!request_receive(ledger_db(ledger), ledger_schema(ledger), history, err))
        return false;
    /* Answering removes the request from the list. */
    for (size_t i = 0; i < history->requests.count;) {
        if (history->requests.items[i].kind == REQUEST_RUN)
            i++;
        else if (!serve_request(term, &history->requests.items[i], err))
            return false;
    }
    return true;
}

bool term_follow(struct term *term, struct error *err)
{
    bool ok = crew_poll(&term->crew, &term->docket, err) && crew_audit(&term->crew, &term->docket, err);
    docket_sync(&term->docket);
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
    const struct mark *mark = history_find_marks(history, task->datasource, task->interval, &count);
    if (count > 0 && mark->quarantined && text_equal(mark->task_id, task->id))
        log_error("quarantined", "%s %s: %s (\"tampctl retry\" or a new config lifts this)", task->datasource,
                  interval_format(task->interval).text, mark->cause != NULL ? mark->cause : "a task changed nothing");
}

bool term_settle(struct term *term, const struct plan *plan, struct task_list *settled, struct error *err)
{
    struct docket *docket = &term->docket;
    size_t first = settled->count;
    bool had_outage = docket->history->outage.since_ms != 0;
    for (size_t i = 0; i < docket->open.count;) {
        struct open_task *task = &docket->open.items[i];
        if (!can_settle(plan, task)) {
            i++;
            continue;
        }
        settle_task(plan, task->record, &term->random, docket_edit(docket));
        *LIST_PUSH(settled) = task_record_retain(history_find_task(docket->history, task->record->id));
        log_settlement(docket->history, task->record);
        docket_remove(docket, task);
    }
    if (!had_outage && docket->history->outage.since_ms != 0)
        log_error("outage_began",
                  "unrelated tasks are failing: probing with one task at a time, and blaming no interval");
    if (had_outage && docket->history->outage.since_ms == 0)
        log_info("outage_ended", "compaction resumes");
    if (settled->count > first && !docket_store(docket, err))
        return false;
    for (size_t i = first; i < settled->count; i++)
        crew_file_report(&term->crew, settled->items[i]);
    return true;
}

static bool prune(struct term *term, const struct config *config, struct error *err)
{
    struct docket *docket = &term->docket;
    int64_t before_ms = clock_now_ms() - config->history_keep_ms;
    history_prune(docket_edit(docket), before_ms, (size_t)config->history_max_tasks);
    term->prune_at = clock_monotonic_ms() + PRUNE_PERIOD_MS;
    return docket_store(docket, err) &&
           request_prune(ledger_db(docket->ledger), ledger_schema(docket->ledger), before_ms, err);
}

bool term_keep_house(struct term *term, const struct config *config, struct error *err)
{
    int64_t now = clock_monotonic_ms();
    if (now >= term->prune_at)
        return prune(term, config, err);
    return now - term->docket.stored_at < LIVE_REPORT_PERIOD_MS || docket_store(&term->docket, err);
}
