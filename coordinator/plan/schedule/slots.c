#include "coordinator/plan/schedule/slots.h"

#include "coordinator/plan/verdict/claims.h"

enum {
    SMALL_TASK_BYTES = 32 * 1000 * 1000,
};

static void set_limits(struct slots *slots, const struct plan_input *input)
{
    const struct config *config = input->config;
    int32_t capacity = input->cluster != NULL && input->cluster->capacity > 0 ? input->cluster->capacity : 0;
    int32_t ceiling = capacity > 0 ? capacity : INT32_MAX;
    slots->local_limit = (int32_t)MIN_OF(config->embedded.max_tasks, INT16_MAX);
    if (slots->sandbox) {
        if (config->max_slots >= 0)
            slots->local_limit = MIN_OF(slots->local_limit, config->max_slots);
        slots->total = slots->largest_task = slots->local_limit;
        return;
    }
    slots->local_extra = slots->max_sharers = (int32_t)MIN_OF(config->embedded.max_commit_tasks, INT16_MAX);
    slots->total = cluster_compaction_slots(input->cluster, config->max_slots);
    slots->largest_task = config->max_slots >= 0 ? slots->total : ceiling;
}

struct slots slots_count(const struct plan_input *input)
{
    struct slots slots = {.sandbox = runner_in_sandbox(input)};
    set_limits(&slots, input);
    for (size_t i = 0; i < input->history->tasks.count; i++) {
        if (!task_has_ended(input->history->tasks.items[i]))
            slots_take(&slots, input->history->tasks.items[i]);
    }
    for (size_t i = 0; input->cluster != NULL && i < input->cluster->tasks.count; i++) {
        const struct cluster_task *task = &input->cluster->tasks.items[i];
        if (task->placeholder)
            slots.placeholders += task->slots;
        else if (!claims_task_is_ours(input, task))
            slots.foreign = (int32_t)MIN_OF((int64_t)slots.foreign + task->slots, INT32_MAX / 2);
    }
    return slots;
}

static int32_t held_by_local(const struct slots *slots)
{
    return slots->sandbox ? slots->local_open : MAX_OF(slots->placeholders, slots->local_open > 0);
}

int32_t slots_used(const struct slots *slots)
{
    return slots->ours + slots->foreign + held_by_local(slots);
}

static enum fit fit_on_cluster(const struct slots *slots, int32_t needed)
{
    if (needed > slots->largest_task)
        return FIT_NEVER;
    int32_t room = MAX_OF(slots->total, needed) - needed;
    if (slots_used(slots) <= room)
        return FIT_NOW;
    return slots->foreign <= room ? FIT_AFTER_OURS : FIT_AFTER_OTHERS;
}

enum fit slots_fit(const struct slots *slots, const struct runner_traits *runner, int32_t needed, int64_t bytes)
{
    if (!runner->is_local)
        return fit_on_cluster(slots, needed);
    if (slots->total == 0)
        return FIT_NEVER;
    if (slots->local_open >= slots->local_limit + slots->local_extra ||
        (bytes > SMALL_TASK_BYTES && slots->local_large >= slots->local_limit))
        return FIT_AFTER_OURS;
    return slots->sandbox || held_by_local(slots) > 0 ? FIT_NOW : fit_on_cluster(slots, 1);
}

void slots_take(struct slots *slots, const struct task_record *task)
{
    const struct runner_traits *runner = runner_find(task->runner);
    if (runner != NULL && runner->is_local) {
        slots->local_open++;
        slots->local_large += task->input_bytes > SMALL_TASK_BYTES;
    } else {
        slots->ours += task->slots;
    }
}

int32_t slots_sharers(const struct slots *slots, const struct runner_traits *runner, int64_t mean_bytes)
{
    int64_t fitting = runner->shares_slots ? SHARED_SLOT_BYTES / MAX_OF(mean_bytes, 1) : 1;
    return (int32_t)MAX_OF(MIN_OF(fitting, slots->max_sharers), 1);
}

int32_t slots_width(const struct slots *slots, const struct runner_traits *runner, int64_t mean_bytes)
{
    if (!runner->is_local || slots->total == 0)
        return (int32_t)MIN_OF((int64_t)slots->total * slots_sharers(slots, runner, mean_bytes), INT32_MAX);
    return slots->local_limit + (mean_bytes <= SMALL_TASK_BYTES ? slots->local_extra : 0);
}
