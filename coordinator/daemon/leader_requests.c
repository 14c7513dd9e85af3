/* leader_requests.c: how the leader serves operators' requests, and answers them in the ledger. */
#include "coordinator/daemon/leader_state.h"
#include "coordinator/daemon/undo_request.h"
#include "coordinator/plan/settle/settle.h"
#include "metadata/ledger/requests.h"

#include <inttypes.h>

bool leader_give_answer(struct leader *leader, struct answer answer, struct error *err)
{
    struct ledger *ledger = leader->context.ledger;
    log_info(answer.accepted ? "request_accepted" : "request_refused", "%s", answer.message);
    history_remove_request(leader_edit_history(leader), answer.request_id);
    return leader_store_history(leader, err) && request_answer(ledger_db(ledger), ledger_schema(ledger),
                                                               answer.request_id, answer.accepted, answer.message, err);
}

static bool serve_task_cancel(struct leader *leader, const struct request *request, struct arena *arena,
                              struct error *err)
{
    const char *id = request->task_id != NULL ? request->task_id : "";
    struct task_record *task = leader_find_task(leader, id);
    if (task != NULL && !leader_cancel_task(leader, task, OUTCOME_CANCELLED, "cancelled by an operator", err))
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
    return leader_give_answer(leader, answer, err);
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
        if (!leader_cancel_task(leader, task, OUTCOME_CANCELLED, reason, err))
            return false;
        stopped++;
    }
    /* A run is answered when its last task has started, so it may be under way without being in the history. */
    bool was_open = stopped > 0 || (target_id < id && history_find_request(leader->history, target_id) != NULL);
    if (target_id < id)
        settle_withdrawal(target_id, leader_edit_history(leader));
    if (!was_open) {
        const char *message = arena_printf(arena, "request %" PRId64 " has nothing left to stop", target_id);
        return leader_give_answer(leader, (struct answer){id, false, message}, err);
    }
    struct ledger *ledger = leader->context.ledger;
    if (!request_withdraw(ledger_db(ledger), ledger_schema(ledger), target_id, id,
                          arena_printf(arena, "cancelled by request %" PRId64, id), err))
        return false;
    const char *message = arena_printf(arena, "request %" PRId64 " starts no more tasks", target_id);
    if (stopped > 0)
        message = arena_printf(arena, "%s, and %zu %s being cancelled", message, stopped, stopped == 1 ? "is" : "are");
    return leader_give_answer(leader, (struct answer){id, true, message}, err);
}

static bool serve_request(struct leader *leader, const struct request *request, struct error *err)
{
    struct arena arena = {0};
    bool ok;
    if (request->kind != REQUEST_CANCEL)
        ok = leader_give_answer(leader, settle_request(request, leader_edit_history(leader), &arena), err);
    else if (request->target_id != 0)
        ok = serve_request_cancel(leader, request, &arena, err);
    else
        ok = serve_task_cancel(leader, request, &arena, err);
    arena_free(&arena);
    return ok;
}

bool leader_has_new_requests(struct leader *leader)
{
    if (db_take_notifications(ledger_db(leader->context.ledger)))
        leader->has_read_requests = false;
    return !leader->has_read_requests;
}

/* NULL if there is none. A `run` stays in the history for the scheduler, and an `undo` for leader_advance_undos(). */
static const struct request *next_request(const struct history *history)
{
    for (size_t i = 0; i < history->requests.count; i++) {
        if (history->requests.items[i].kind != REQUEST_RUN && history->requests.items[i].kind != REQUEST_UNDO)
            return &history->requests.items[i];
    }
    return NULL;
}

bool leader_serve_requests(struct leader *leader, struct error *err)
{
    if (!leader_has_new_requests(leader))
        return true;
    leader->has_read_requests = true;
    struct ledger *ledger = leader->context.ledger;
    if (!request_receive(ledger_db(ledger), ledger_schema(ledger), leader_edit_history(leader), err))
        return false;
    /* Answering removes the request from the list. */
    for (const struct request *request; (request = next_request(leader->history)) != NULL;) {
        if (!serve_request(leader, request, err))
            return false;
    }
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

bool leader_advance_undos(struct leader *leader, struct error *err)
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
