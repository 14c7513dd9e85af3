#include "coordinator/plan/schedule/admission.h"

#include "common/log.h"
#include "coordinator/plan/schedule/order.h"

#include <string.h>

#define FIRST_SLOWDOWN_MS SECOND_MS
#define LONGEST_SLOWDOWN_MS MINUTE_MS
#define LONGEST_RETRY_AFTER_MS HOUR_MS

enum {
    LEAST_PARALLEL_SLOTS = 3 /* a supervisor and two subtasks */
};

void pacing_slow_down(struct pacing *pacing, int64_t retry_after_ms, int64_t now_ms)
{
    pacing->gap_ms = MIN_OF(MAX_OF(2 * pacing->gap_ms, FIRST_SLOWDOWN_MS), LONGEST_SLOWDOWN_MS);
    int64_t wait_ms = MAX_OF(pacing->gap_ms, MIN_OF(retry_after_ms, LONGEST_RETRY_AFTER_MS));
    pacing->next_submit_ms = MAX_OF(pacing->next_submit_ms, now_ms + wait_ms);
}

static void pacing_count_submission(struct pacing *pacing, const struct plan_input *input)
{
    pacing->next_submit_ms = input->now_ms + input->config->submit_gap_ms + pacing->gap_ms;
    pacing->gap_ms = pacing->gap_ms * 3 / 4;
}

struct admission admission_begin(const struct plan *plan, struct pacing *pacing, struct random *random,
                                 struct decision *decision)
{
    const struct whole_plan *whole = plan_whole(plan);
    struct admission admission = {
        .plan = whole, .pacing = pacing, .random = random, .decision = decision, .slots = whole->slots};
    admission.source_slots = mem_alloc(plan->datasource_count, sizeof *admission.source_slots);
    admission.shared_slots = mem_alloc(plan->datasource_count, sizeof *admission.shared_slots);
    for (size_t i = 0; i < plan->datasource_count; i++) {
        const struct planned_datasource *source = &whole->sources[i];
        const struct policy *policy = source->context.policy;
        admission.source_slots[i] = source_slots_used(source);
        if (policy != NULL && !policy->shadow && (source->backlog->due_count > 0 || admission.source_slots[i] > 0))
            admission.busy_weight += policy->weight;
    }
    for (size_t i = 0; i < RUNNER_COUNT; i++)
        admission.closed[i] = !runner_is_ready(&plan->input, &runner_table[i]);
    const struct history *history = plan->input.history;
    if (history->tasks.count > 0)
        admission.last_created_ms = history->tasks.items[history->tasks.count - 1]->created_ms;
    return admission;
}

void admission_end(struct admission *admission)
{
    mem_free(admission->shared_slots);
    mem_free(admission->source_slots);
}

void admission_wake_at(struct admission *admission, int64_t instant_ms)
{
    admission->decision->again_ms = MIN_OF(admission->decision->again_ms, instant_ms);
}

bool admission_has_started(const struct admission *admission, const struct planned_datasource *source,
                           const struct task_interval *task_interval)
{
    for (size_t i = 0; i < admission->decision->starts.count; i++) {
        const struct task_record *task = admission->decision->starts.items[i];
        if (interval_equal(task->interval, task_interval->interval) &&
            strcmp(task->datasource, source->summary.name) == 0)
            return true;
    }
    return false;
}

/* Whether another task must show first what the config drops: one that is open, or one that this decision starts. */
static bool must_await_first_result(const struct admission *admission, const struct planned_datasource *source,
                                    const struct task_interval *task_interval)
{
    if (!source_is_on_trial(source, task_interval))
        return false;
    const struct layout *layout = source->context.layout;
    for (size_t i = 0; i < admission->decision->starts.count; i++) {
        const struct task_record *task = admission->decision->starts.items[i];
        if (task->mode != TASK_UNDO && strcmp(task->datasource, source->summary.name) == 0 &&
            layout->task_intervals[layout_seek(layout, task->interval.start_ms)].age_rule == task_interval->age_rule)
            return true;
    }
    return source_awaits_first_result(source, task_interval);
}

/* The slots that one task of the datasource may grow to: its fair share, but enough to be parallel at all. */
static int32_t room_to_grow(const struct admission *admission, const struct policy *policy)
{
    int32_t ours = MAX_OF(admission->slots.total - admission->slots.foreign, 1);
    double share = ours * policy->weight / MAX_OF(admission->busy_weight, policy->weight);
    int32_t room = MIN_OF(MAX_OF((int32_t)share, LEAST_PARALLEL_SLOTS), ours);
    return policy->max_slots >= 0 ? MIN_OF(room, policy->max_slots) : room;
}

/* Keeps freed slots for a task that waits for them. Local tasks and Druid's compete only for the one slot that the
 * local ones hold together, so the other kind goes on unless that slot is at stake. */
static void hold_slots_for(struct admission *admission, const struct runner_traits *runner, int32_t needed,
                           int64_t bytes)
{
    bool only_large_ones_wait = runner->is_local && slots_fit(&admission->slots, runner, 1, 0) == FIT_NOW;
    if (only_large_ones_wait)
        return;
    struct slots without_druid_tasks = admission->slots;
    without_druid_tasks.ours = 0;
    bool druid_tasks_are_the_cause = slots_fit(&without_druid_tasks, runner, needed, bytes) == FIT_NOW;
    bool other_kind_is_the_cause = runner->is_local ? druid_tasks_are_the_cause : !druid_tasks_are_the_cause;
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        if (other_kind_is_the_cause || runner_table[i].is_local == runner->is_local)
            admission->closed[i] = true;
    }
}

static enum admit_result check_room(struct admission *admission, const struct planned_datasource *source,
                                    const struct work *work, int32_t needed)
{
    const struct plan_input *input = &admission->plan->summary.input;
    int32_t cap = source->context.policy->max_slots;
    enum fit fit = slots_fit(&admission->slots, work->runner, needed, work->rewrite_bytes);
    if (fit == FIT_NEVER || fit == FIT_AFTER_OTHERS || (cap >= 0 && needed > cap) ||
        !runner_is_ready(input, work->runner))
        return ADMIT_BARRED;
    if (cap >= 0 && admission->source_slots[source - admission->plan->sources] + needed > cap)
        return ADMIT_CAPPED;
    if (admission->closed[work->runner - runner_table])
        return ADMIT_WAITS;
    if (fit == FIT_AFTER_OURS) {
        hold_slots_for(admission, work->runner, needed, work->rewrite_bytes);
        return ADMIT_WAITS;
    }
    if (!work->runner->is_local && input->now_ms < admission->pacing->next_submit_ms) {
        admission->closed[work->runner - runner_table] = true;
        admission_wake_at(admission, admission->pacing->next_submit_ms);
        return ADMIT_WAITS;
    }
    return ADMIT_STARTED;
}

static bool can_join(const struct admission *admission, const struct shared_slot *slot, const struct work *work,
                     int32_t priority)
{
    return work->runner->shares_slots && slot->worker_task != NULL && slot->priority == priority &&
           slot->tasks < admission->slots.max_sharers && work->rewrite_bytes <= SHARED_SLOT_BYTES - slot->bytes &&
           work->rewrite_segments <= SHARED_SLOT_SEGMENTS - slot->segments;
}

/* Puts the task into the slot, or else makes it the first of a new one. */
static void share_slot(struct shared_slot *slot, struct task_record *task, int32_t priority, bool joins)
{
    if (joins) {
        task_record_set(task, &task->worker_task, slot->worker_task);
        task->slots = 0;
    } else {
        task->worker_task = arena_printf(&task->arena, WORKER_TASK_PREFIX "%s", task->id + strlen(TASK_ID_PREFIX));
        *slot = (struct shared_slot){task->worker_task, .priority = priority};
    }
    slot->tasks++;
    slot->bytes = bytes_sum(slot->bytes, task->input_bytes);
    slot->segments += task->input_segments;
}

enum admit_result admission_try(struct admission *admission, const struct planned_datasource *source,
                                const struct task_interval *task_interval, const struct judgement *judgement,
                                int64_t request_id)
{
    const struct datasource_context *context = &source->context;
    const struct work *work = &judgement->work;
    if (history_awaits_undo(context->input->history, source->summary.name))
        return ADMIT_CAPPED; /* its result would have to be undone too */
    int32_t sub_tasks = order_sub_tasks(work, room_to_grow(admission, context->policy));
    struct shared_slot *slot = &admission->shared_slots[source - admission->plan->sources];
    int32_t priority = task_interval_age_rule(context, task_interval)->task.priority;
    bool joins = can_join(admission, slot, work, priority);
    enum admit_result result = ADMIT_STARTED;
    if (must_await_first_result(admission, source, task_interval))
        result = ADMIT_WAITS;
    else if (!joins)
        result = check_room(admission, source, work, work_slots(context, task_interval, work, sub_tasks));
    if (result == ADMIT_WAITS || result == ADMIT_CAPPED)
        admission->decision->work_waits = true;
    if (result != ADMIT_STARTED)
        return result;

    struct error err;
    struct task_record *task = order_task(context, task_interval, judgement, sub_tasks, admission->random, &err);
    if (task == NULL) {
        log_failure(LOG_LEVEL_ERROR, "task_refused", &err);
        return ADMIT_BARRED;
    }
    /* No two tasks share a millisecond, so that the ledger keeps the order in which they were started. */
    int64_t now_ms = context->input->now_ms;
    bool is_crowded = admission->last_created_ms >= now_ms && admission->last_created_ms < now_ms + SECOND_MS;
    task->created_ms = admission->last_created_ms = is_crowded ? admission->last_created_ms + 1 : now_ms;
    task->request_id = request_id;
    if (work->runner->shares_slots)
        share_slot(slot, task, priority, joins);
    *LIST_PUSH(&admission->decision->starts) = task;
    slots_take(&admission->slots, task);
    admission->pacing->has_started = true;
    admission->source_slots[source - admission->plan->sources] += task_share(task);
    if (!work->runner->is_local && !joins)
        pacing_count_submission(admission->pacing, context->input);
    if (task->timeout_ms > 0)
        admission_wake_at(admission, task->created_ms + task->timeout_ms);
    return ADMIT_STARTED;
}
