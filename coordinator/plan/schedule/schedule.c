#include "coordinator/plan/schedule/schedule.h"

#include "coordinator/plan/schedule/fair_queue.h"
#include "coordinator/plan/schedule/run_request.h"
#include "coordinator/plan/settle/outage.h"

/* Why a new config has made the task pointless, or an audit has stopped it; else NULL. A config that can't be read asks
 * for nothing new. */
static const char *why_pointless(const struct plan *plan, const struct task_record *task)
{
    if (task->mode == TASK_UNDO)
        return NULL;
    const struct planned_datasource *source = plan_source(plan_find(plan, task->datasource));
    if (source == NULL || source->summary.policy == NULL)
        return plan->input.config->has_nameless_file ? NULL : "its datasource no longer has a config";
    const struct policy *policy = source->context.policy;
    if (policy == NULL)
        return NULL;
    if (source->context.held_by != NULL && source->context.held_by->hold == HOLD_DROPPED_TOO_MANY)
        return "another task of the datasource dropped too many rows";
    if (policy_skips(policy, task->interval))
        return "its interval is now in skipIntervals";
    return datasource_context_wants(&source->context, &task->config_hash) ? NULL
                                                                          : "a new config asks for other segments";
}

/* A commit is never cancelled: it ends by itself, and breaking it off would leave its outcome in doubt. */
static void consider_cancelling(struct admission *admission, const struct task_record *task)
{
    if (!task_may_move(task, TASK_CANCELLING))
        return;
    const struct plan *plan = &admission->plan->summary;
    struct decision *decision = admission->decision;
    int64_t began_ms = task->started_ms != 0 ? task->started_ms : task->created_ms;
    began_ms = MAX_OF(began_ms, admission->pacing->timeouts_from_ms);
    int64_t deadline_ms = task->timeout_ms > 0 && began_ms < INSTANT_MAX ? began_ms + task->timeout_ms : INSTANT_MAX;
    struct cancellation cancellation = {.outcome = OUTCOME_CANCELLED, .reason = why_pointless(plan, task)};
    if (cancellation.reason == NULL && plan->input.now_ms >= deadline_ms) {
        cancellation.outcome = OUTCOME_FAILED;
        cancellation.reason = arena_printf(&decision->arena, "stopped at its timeout of %s; see tamp.timeout",
                                           text_duration(task->timeout_ms).text);
    }
    if (cancellation.reason == NULL) {
        admission_wake_at(admission, deadline_ms);
        return;
    }
    cancellation.task_id = arena_strdup(&decision->arena, task->id);
    *LIST_PUSH(&decision->cancellations) = cancellation;
}

static enum admit_result try_due(struct admission *admission, const struct planned_datasource *source,
                                 struct due_interval due)
{
    const struct task_interval *task_interval = &source->context.layout->task_intervals[due.task_interval];
    if (admission_has_started(admission, source, task_interval))
        return ADMIT_BARRED;
    struct valid_until valid_until = valid_until_at(source->context.input->now_ms);
    struct judgement judgement = judge_task_interval(&source->context, task_interval, &valid_until);
    return admission_try(admission, source, task_interval, &judgement, judgement.request_id);
}

static bool has_open_runner(const struct admission *admission, const struct planned_datasource *source)
{
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        if (source->backlog->loads[i].due_tasks > 0 && !admission->closed[i])
            return true;
    }
    return false;
}

/* `held` (may be NULL) names a datasource that gets no turn. */
static void start_in_turn(struct admission *admission, const char *held)
{
    struct fair_queue queue = fair_queue_begin(admission->plan, false);
    for (const struct fair_queue_entry *entry; (entry = fair_queue_peek(&queue)) != NULL;) {
        const struct planned_datasource *source = entry->source;
        enum admit_result result =
            text_equal(source->summary.name, held) ? ADMIT_CAPPED : try_due(admission, source, entry->cursor.due);
        size_t started = admission->decision->starts.count;
        if (result == ADMIT_STARTED)
            fair_queue_take(&queue, task_share(admission->decision->starts.items[started - 1]));
        else if (result != ADMIT_CAPPED && entry->cursor.position < started + MAX_PASSED &&
                 has_open_runner(admission, source))
            fair_queue_take(&queue, 0);
        else
            fair_queue_drop(&queue);
    }
    fair_queue_free(&queue);
}

/* Whether the outage covers the datasource; `only` is as from outage_only_datasource(). */
static bool is_in_outage(const struct planned_datasource *source, const char *only)
{
    return only == NULL || text_equal(source->summary.name, only);
}

/* Takes a datasource and an interval at random, so that no bad one can keep the outage going by itself. */
static void probe(struct admission *admission, const char *only)
{
    const struct plan *plan = &admission->plan->summary;
    const struct planned_datasource *chosen = NULL;
    uint64_t candidates = 0;
    bool task_is_open = false;
    for (size_t i = 0; i < plan->datasource_count; i++) {
        const struct planned_datasource *source = &admission->plan->sources[i];
        if (!is_in_outage(source, only))
            continue;
        for (size_t k = 0; k < source->context.tasks.count; k++)
            task_is_open = task_is_open || source->context.tasks.items[k].task != NULL;
        if (source_wants_slots(admission->plan, source) && random_below(admission->random, ++candidates) == 0)
            chosen = source;
    }
    const struct outage *outage = &plan->input.history->outage;
    if (chosen == NULL || task_is_open || admission->decision->starts.count > 0)
        return;
    if (admission->pacing->has_started && plan->input.now_ms < outage->next_probe_ms) {
        admission_wake_at(admission, outage->next_probe_ms);
        admission->decision->work_waits = admission->decision->work_waits || outage_is_young(outage);
        return;
    }
    struct due_cursor cursor = chosen->backlog->first;
    for (uint64_t steps = random_below(admission->random, chosen->backlog->due_count); steps > 0; steps--)
        backlog_advance(chosen->backlog, &cursor);
    if (try_due(admission, chosen, cursor.due) == ADMIT_BARRED)
        try_due(admission, chosen, chosen->backlog->first.due);
}

void schedule_decide(const struct plan *plan, struct pacing *pacing, struct random *random, struct decision *decision)
{
    const struct history *history = plan->input.history;
    *decision = (struct decision){.again_ms = plan->valid_until_ms};
    struct admission admission = admission_begin(plan, pacing, random, decision);
    for (size_t i = 0; i < history->tasks.count; i++) {
        consider_cancelling(&admission, history->tasks.items[i]);
        run_request_hand_over(&admission, history->tasks.items[i]);
    }
    for (size_t i = 0; i < history->requests.count; i++) {
        if (history->requests.items[i].kind == REQUEST_RUN)
            run_request_advance(&admission, &history->requests.items[i]);
    }
    if (history->outage.since_ms == 0) {
        start_in_turn(&admission, NULL);
    } else {
        const char *only = outage_only_datasource(history);
        probe(&admission, only);
        if (only != NULL)
            start_in_turn(&admission, only);
    }
    admission_end(&admission);
}

void decision_free(struct decision *decision)
{
    for (size_t i = 0; i < decision->starts.count; i++)
        task_record_release(decision->starts.items[i]);
    mem_free((void *)decision->starts.items);
    mem_free(decision->cancellations.items);
    mem_free(decision->answers.items);
    arena_free(&decision->arena);
}
