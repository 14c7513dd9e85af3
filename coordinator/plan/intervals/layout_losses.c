#include "coordinator/plan/intervals/layout_losses.h"

#include <string.h>

static const struct compaction_state *state_of(const struct snapshot *snapshot, const struct segment *segment)
{
    return segment->state_index > 0 ? snapshot->states[segment->state_index] : NULL;
}

/* Where columns are discovered, every segment may have its own. So they count only if the config names some. */
static bool names_columns(const struct compaction_spec *spec)
{
    return spec->dimensions_spec != NULL || spec->metrics_spec != NULL ||
           json_get(spec->transform_spec, "virtualColumns") != NULL;
}

bool loss_tally_add(struct loss_tally *tally, const struct age_rule *age_rule, const struct segment *segment)
{
    if (segment->shard_type == SHARD_TOMBSTONE)
        return false;
    const struct segment_columns *columns = names_columns(&age_rule->wanted->spec) ? segment_columns(segment) : NULL;
    struct loss_key key = {age_rule, state_of(tally->snapshot, segment), columns != NULL ? columns->dimensions : NULL,
                           columns != NULL ? columns->metrics : NULL};
    const bool *known = map_get(&tally->by_key, &key, sizeof key);
    if (known != NULL)
        return *known;

    struct arena scratch = {0};
    struct input_schema input = input_schema_of_row(columns, key.state, &scratch);
    size_t count_before = tally->losses.count;
    loss_find(age_rule->wanted, &age_rule->task, &input, &tally->losses, &tally->arena);
    arena_free(&scratch);
    bool loses = tally->losses.count > count_before;
    map_put(&tally->by_key, arena_copy(&tally->arena, &key, 1, sizeof key), sizeof key,
            arena_copy(&tally->arena, &loses, 1, sizeof loses));
    return loses;
}

struct loss_summary loss_tally_finish(struct loss_tally *tally, struct arena *arena)
{
    struct loss_summary summary = loss_summarize(&tally->losses, arena);
    mem_free(tally->losses.items);
    map_free(&tally->by_key);
    arena_free(&tally->arena);
    return summary;
}

const struct input_schema *layout_state_schema(const struct layout *layout, const struct segment *segment,
                                               struct arena *arena)
{
    if (layout->state_schemas[segment->state_index] != NULL)
        return layout->state_schemas[segment->state_index];
    struct input_schema schema = input_schema_of_row(NULL, state_of(layout->snapshot, segment), arena);
    return arena_copy(arena, &schema, 1, sizeof schema);
}

static void examine_stale_interval(struct layout *layout, const struct age_rule *age_rule, bool may_lose,
                                   const struct task_interval *task_interval, struct loss_tally *tally)
{
    struct rule_losses *rule = &layout->rule_losses[task_interval->age_rule];
    const struct segment *last = NULL;
    for (struct member member = layout_members(layout, task_interval); member_next(&member);) {
        const struct segment *segment = member.segment;
        if (last != NULL && last->state_index == segment->state_index && last->detail == segment->detail &&
            last->shard_type == segment->shard_type)
            continue;
        last = segment;
        layout->state_schemas[segment->state_index] = layout_state_schema(layout, segment, &layout->arena);
        if (may_lose && loss_tally_add(tally, age_rule, segment))
            rule->loses_data = true;
    }
}

static void list_columns(struct layout *layout)
{
    struct map seen = {0};
    const struct segment_columns *last = NULL;
    for (size_t i = 0; i < layout->snapshot->segment_count; i++) {
        const struct segment *segment = &layout->snapshot->segments[i];
        const struct segment_columns *columns = segment_columns(segment);
        if (columns == NULL && segment->shard_type != SHARD_TOMBSTONE)
            layout->has_unnamed_columns = true;
        if (columns == NULL || columns == last)
            continue;
        last = columns;
        const char *const *lists[] = {&columns->dimensions, &columns->metrics};
        for (size_t k = 0; k < COUNT_OF(lists); k++) {
            if (map_get(&seen, (const void *)lists[k], sizeof *lists[k]) != NULL)
                continue;
            map_put(&seen, (const void *)lists[k], sizeof *lists[k], layout);
            column_names_add_new(&layout->columns, *lists[k], &layout->arena);
        }
    }
    map_free(&seen);
}

void layout_find_losses(struct layout *layout, const struct policy *policy)
{
    layout->state_schemas = (const struct input_schema **)arena_alloc(
        &layout->arena, MAX_OF(layout->snapshot->state_count, 1), sizeof *layout->state_schemas);
    bool *may_lose = mem_alloc(policy->age_rule_count, sizeof *may_lose);
    bool reads_columns = false;
    for (size_t i = 0; i < policy->age_rule_count; i++) {
        const struct wanted_state *wanted = policy->age_rules[i].wanted;
        may_lose[i] = loss_is_possible(wanted, &policy->age_rules[i].task);
        reads_columns = reads_columns || wanted->has_filter || wanted->spec.partitions.dimension_count > 0;
    }
    if (reads_columns)
        list_columns(layout);

    layout->rule_losses = arena_alloc(&layout->arena, policy->age_rule_count, sizeof *layout->rule_losses);
    struct loss_tally tally = {.snapshot = layout->snapshot};
    for (size_t i = 0; i < layout->task_interval_count; i++) {
        const struct task_interval *task_interval = &layout->task_intervals[i];
        size_t rule = task_interval->age_rule;
        layout->rule_losses[rule].intervals_with_result += task_interval->has_result;
        if (task_interval->stale_segments > 0 && !policy_skips(policy, task_interval->interval))
            examine_stale_interval(layout, &policy->age_rules[rule], may_lose[rule], task_interval, &tally);
    }
    mem_free(may_lose);
    layout->losses = loss_tally_finish(&tally, &layout->arena);
    for (size_t i = 0; i < layout->losses.count; i++)
        *LIST_PUSH(&layout->lossy_fields) = layout->losses.items[i].field;
    column_names_sort(&layout->lossy_fields);
}
