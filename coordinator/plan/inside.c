#include "coordinator/plan/inside.h"

#include <inttypes.h>

enum {
    MAX_NOTES = 4
};

int32_t source_slots_used(const struct source *source)
{
    int32_t used = 0;
    for (size_t i = 0; i < source->situation.tasks.count; i++) {
        const struct task_record *task = source->situation.tasks.items[i].task;
        if (task != NULL && task->state < TASK_FINISHED)
            used += task_share(task);
    }
    return used;
}

bool source_wants_slots(const struct whole_plan *plan, const struct source *source)
{
    if (source->backlog->due_count == 0 || source->situation.policy->shadow)
        return false;
    const struct due_unit *next = &source->backlog->due[0];
    int32_t cap = source->situation.policy->max_slots;
    return next->slots <= plan->slots.largest_task && (cap < 0 || source_slots_used(source) + next->slots <= cap) &&
           runner_is_ready(&plan->summary.input, &runner_table[next->runner]);
}

const char *source_why_stuck(const struct whole_plan *plan, const struct source *source,
                             const struct runner_traits *runner, int32_t slots, const char **setting,
                             struct arena *arena)
{
    int32_t cap = source->situation.policy->max_slots;
    int32_t allowed = cap;
    *setting = "tamp.maxSlots";
    if (cap < 0 || slots <= cap) {
        if (slots_fit(&plan->slots, runner, slots, 0) != FIT_NEVER)
            return NULL;
        allowed = plan->slots.largest_task;
        *setting = "maxSlots";
    }
    return arena_printf(
        arena, "a task needs %" PRId32 " %s, but %s allows %" PRId32, slots, slots == 1 ? "slot" : "slots",
        allowed == cap || allowed == plan->summary.input.config->max_slots ? *setting : "the workers' capacity",
        allowed);
}

static const char *note_on_starts(struct whole_plan *plan, const struct source *source)
{
    if (source->backlog->due_count == 0 || source->situation.policy == NULL || source->situation.policy->shadow)
        return NULL;
    const struct due_unit *next = &source->backlog->due[0];
    const struct runner_traits *runner = &runner_table[next->runner];
    const char *why_not = runner->why_not(&plan->summary.input);
    if (why_not != NULL)
        return arena_printf(&plan->arena, "nothing can start on the %s runner: %s", runner->name, why_not);
    const char *setting;
    const char *stuck = source_why_stuck(plan, source, runner, next->slots, &setting, &plan->arena);
    return stuck != NULL ? arena_printf(&plan->arena, "nothing can start: %s", stuck) : NULL;
}

void source_add_notes(struct whole_plan *plan, struct source *source)
{
    const struct plan_input *input = &plan->summary.input;
    const struct situation *situation = &source->situation;
    const struct layout *layout = situation->layout;
    const char *notes[MAX_NOTES];
    size_t count = 0;
    if (layout == NULL && situation->policy != NULL)
        notes[count++] = "it has a config but no used segment; check the spelling of dataSource";
    if (layout != NULL && layout->latest_ms < INSTANT_MAX && layout->latest_ms > input->now_ms &&
        layout->units[layout_seek(layout, layout->latest_ms - 1)].interval.start_ms > input->now_ms + DAY_MS)
        notes[count++] = arena_printf(&plan->arena, "it has data far in the future, up to %s; check its timestamps",
                                      instant_format(layout->latest_ms).text);
    if (source->backlog->finding_count > 0)
        notes[count++] = arena_printf(&plan->arena,
                                      "an audit found a fault in %" PRId64 " of its intervals; see "
                                      "`tampctl candidates --all`",
                                      source->backlog->finding_count);
    if ((notes[count] = note_on_starts(plan, source)) != NULL)
        count++;
    source->summary.notes = (const char **)arena_copy(&plan->arena, (void *)notes, count, sizeof *notes);
    source->summary.note_count = count;
}
