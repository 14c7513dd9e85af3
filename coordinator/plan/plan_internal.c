#include "coordinator/plan/plan_internal.h"

#include "coordinator/plan/verdict/loss_holds.h"

#include <inttypes.h>

enum {
    MAX_NOTES = 5
};

int32_t source_slots_used(const struct planned_datasource *source)
{
    int32_t used = 0;
    for (size_t i = 0; i < source->context.tasks.count; i++) {
        const struct task_record *task = source->context.tasks.items[i].task;
        if (task != NULL && !task_has_ended(task))
            used += task_share(task);
    }
    return used;
}

/* Of the task intervals under one age rule, those on which a task of ours is not yet settled. */
struct open_intervals {
    size_t count;
    size_t with_result;
};

static struct open_intervals count_open_intervals(const struct datasource_context *context, size_t age_rule)
{
    const struct layout *layout = context->layout;
    struct open_intervals open = {0};
    for (size_t i = 0; i < context->tasks.count; i++) {
        const struct claim *claim = &context->tasks.items[i];
        for (size_t k = layout_seek(layout, claim->interval.start_ms);
             claim->task != NULL && k < layout->task_interval_count &&
             layout->task_intervals[k].interval.start_ms < claim->interval.end_ms;
             k++) {
            if (layout->task_intervals[k].age_rule != age_rule)
                continue;
            open.count++;
            open.with_result += layout->task_intervals[k].has_result;
        }
    }
    return open;
}

/* The segments themselves remember the trial, so it outlasts the ledger, and what Druid has compacted counts too. A
 * result counts only once its task is settled, as the audit comes before that. */
bool source_is_on_trial(const struct planned_datasource *source, const struct task_interval *task_interval)
{
    const struct rule_losses *rule = &source->context.layout->rule_losses[task_interval->age_rule];
    return rule->loses_data &&
           rule->intervals_with_result <= count_open_intervals(&source->context, task_interval->age_rule).with_result;
}

bool source_awaits_first_result(const struct planned_datasource *source, const struct task_interval *task_interval)
{
    return source_is_on_trial(source, task_interval) &&
           count_open_intervals(&source->context, task_interval->age_rule).count > 0;
}

bool source_wants_slots(const struct whole_plan *plan, const struct planned_datasource *source)
{
    if (source->backlog->due_count == 0 || source->context.policy->shadow)
        return false;
    const struct due_interval *next = &source->backlog->first.due;
    int32_t cap = source->context.policy->max_slots;
    return next->slots <= plan->slots.largest_task && (cap < 0 || source_slots_used(source) + next->slots <= cap) &&
           runner_is_ready(&plan->summary.input, &runner_table[next->runner]);
}

static const char *too_few_slots(int32_t needed, const char *limit, int32_t allowed, struct arena *arena)
{
    return arena_printf(arena, "a task needs %" PRId32 " %s, but %s allows %" PRId32, needed,
                        needed == 1 ? "slot" : "slots", limit, allowed);
}

const char *source_why_stuck(const struct whole_plan *plan, const struct planned_datasource *source,
                             const struct runner_traits *runner, int32_t slots, const char **setting,
                             struct arena *arena)
{
    int32_t cap = source->context.policy->max_slots;
    if (cap >= 0 && slots > cap) {
        *setting = "tamp.maxSlots";
        return too_few_slots(slots, *setting, cap, arena);
    }
    if (slots_fit(&plan->slots, runner, slots, 0) != FIT_NEVER)
        return NULL;
    *setting = "maxSlots";
    int32_t allowed = plan->slots.largest_task;
    bool is_configured = allowed == plan->summary.input.config->max_slots;
    return too_few_slots(slots, is_configured ? *setting : "the workers' capacity", allowed, arena);
}

static const char *note_on_starts(struct whole_plan *plan, const struct planned_datasource *source)
{
    if (source->backlog->due_count == 0 || source->context.policy == NULL || source->context.policy->shadow)
        return NULL;
    const struct due_interval *next = &source->backlog->first.due;
    const struct runner_traits *runner = &runner_table[next->runner];
    const char *why_not = runner->why_not(&plan->summary.input);
    if (why_not != NULL)
        return arena_printf(&plan->arena, "nothing can start on the %s runner: %s", runner->name, why_not);
    const char *setting;
    const char *stuck = source_why_stuck(plan, source, runner, next->slots, &setting, &plan->arena);
    return stuck != NULL ? arena_printf(&plan->arena, "nothing can start: %s", stuck) : NULL;
}

/* A long bucket that holds today also ends far ahead, so it is the start of the last one that counts. */
static bool has_future_data(const struct layout *layout, int64_t now_ms)
{
    return layout->latest_ms < INSTANT_MAX && layout->latest_ms > now_ms &&
           layout->task_intervals[layout_seek(layout, layout->latest_ms - 1)].interval.start_ms > now_ms + DAY_MS;
}

void source_add_notes(struct whole_plan *plan, struct planned_datasource *source)
{
    const struct datasource_context *context = &source->context;
    const struct layout *layout = context->layout;
    const char *notes[MAX_NOTES];
    size_t count = 0;
    if (layout == NULL && context->policy != NULL)
        notes[count++] = "it has a config but no used segment; check the spelling of dataSource";
    if (layout != NULL && has_future_data(layout, plan->summary.input.now_ms))
        notes[count++] = arena_printf(&plan->arena, "it has data far in the future, up to %s; check its timestamps",
                                      instant_format(layout->latest_ms).text);
    if (source->backlog->finding_count > 0)
        notes[count++] = arena_printf(&plan->arena,
                                      "an audit found a fault in %" PRId64 " of its intervals; see "
                                      "`tampctl candidates --all`",
                                      source->backlog->finding_count);
    source->summary.filter_note = note_on_filter_columns(context, &plan->arena);
    if (source->summary.filter_note != NULL)
        notes[count++] = source->summary.filter_note;
    const char *on_starts = note_on_starts(plan, source);
    if (on_starts != NULL)
        notes[count++] = on_starts;
    source->summary.notes = (const char **)arena_copy(&plan->arena, (void *)notes, count, sizeof *notes);
    source->summary.note_count = count;
}
