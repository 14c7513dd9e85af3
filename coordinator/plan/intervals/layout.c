#include "coordinator/plan/intervals/layout.h"

#include "common/map.h"
#include "common/search.h"
#include "coordinator/plan/intervals/closure.h"
#include "coordinator/plan/intervals/layout_losses.h"
#include "coordinator/plan/intervals/unsafe_reason.h"

#include <string.h>

struct builder {
    struct layout *layout;
    const struct policy *policy;
    const struct layout *previous;
    struct map previous_states; /* from a state's address to its place in the previous snapshot's list */
    struct arena scratch;
    struct timeline timeline;
    size_t *last_task_interval; /* for each chunk: one more than the index of the last task interval that took it */
    size_t next_slice;
    struct {
        const struct timeline_slice **items; /* one for each chunk of the task interval in hand */
        size_t count, capacity;
    } slices;
    struct {
        struct part *items;
        size_t count, capacity;
    } parts;
};

static void index_previous_states(struct builder *builder, const struct layout *previous)
{
    if (previous == NULL || !digest_equal(previous->policy_hash, builder->layout->policy_hash))
        return;
    builder->previous = previous;
    for (size_t i = 1; builder->policy != NULL && i < previous->snapshot->state_count; i++) {
        const struct compaction_state *const *entry = &previous->snapshot->states[i];
        map_put(&builder->previous_states, (const void *)entry, sizeof *entry, (void *)entry);
    }
}

/* Parsing a state costs far more than all else about a segment, so an earlier layout's answer is worth looking for. */
static struct difference_list find_differences(struct builder *builder, size_t age_rule,
                                               const struct compaction_state *state, struct arena *arena)
{
    const struct compaction_state *const *entry = map_get(&builder->previous_states, &state, sizeof state);
    if (entry != NULL) {
        const struct snapshot *snapshot = builder->previous->snapshot;
        const struct comparison *known =
            &builder->previous->comparisons[age_rule * snapshot->state_count + (size_t)(entry - snapshot->states)];
        if (known->known)
            return known->differences;
    }
    return wanted_state_compare(builder->policy->age_rules[age_rule].wanted, state, arena);
}

static struct difference_list keep_differences(struct layout *layout, struct difference_list list)
{
    if (list.count == 0)
        return (struct difference_list){0};
    struct difference *items = arena_copy(&layout->arena, list.items, list.count, sizeof *items);
    for (size_t i = 0; i < list.count; i++) {
        items[i].field = arena_strdup(&layout->arena, items[i].field);
        items[i].actual = arena_strdup(&layout->arena, items[i].actual);
        items[i].wanted = arena_strdup(&layout->arena, items[i].wanted);
    }
    return (struct difference_list){items, list.count};
}

static bool state_matches(struct builder *builder, size_t age_rule, size_t state_index)
{
    struct layout *layout = builder->layout;
    struct comparison *comparison = &layout->comparisons[age_rule * layout->snapshot->state_count + state_index];
    if (state_index > 0 && !comparison->known) {
        struct arena arena = {0};
        struct difference_list found =
            find_differences(builder, age_rule, layout->snapshot->states[state_index], &arena);
        *comparison = (struct comparison){keep_differences(layout, found), true};
        arena_free(&arena);
    }
    return state_index > 0 && comparison->differences.count == 0;
}

static bool is_misfit(const struct builder *builder, size_t age_rule, const struct chunk *chunk)
{
    const struct granularity *target = builder->policy->age_rules[age_rule].wanted->segment_granularity;
    return target != NULL && !granularity_is_bucket(target, chunk->interval);
}

static bool wants_task(void *context, const struct chunk *chunk, size_t age_rule)
{
    struct builder *builder = context;
    if (builder->policy == NULL)
        return false;
    for (uint32_t i = 0; i < chunk->segment_count; i++) {
        if (chunk->segments[i].upgraded || !state_matches(builder, age_rule, chunk->segments[i].state_index))
            return true;
    }
    return is_misfit(builder, age_rule, chunk);
}

static int compare_slices_by_chunk(const void *left, const void *right)
{
    const struct chunk *a = (*(const struct timeline_slice *const *)left)->chunk;
    const struct chunk *b = (*(const struct timeline_slice *const *)right)->chunk;
    return (a > b) - (a < b);
}

/* Lists one slice for each chunk that is visible in the task interval. */
static void gather_slices(struct builder *builder, struct task_interval *task_interval)
{
    const struct timeline *timeline = &builder->timeline;
    size_t stamp = (size_t)(task_interval - builder->layout->task_intervals) + 1;
    builder->slices.count = 0;
    while (builder->next_slice < timeline->slice_count &&
           timeline->slices[builder->next_slice].interval.end_ms <= task_interval->interval.start_ms)
        builder->next_slice++;
    for (size_t i = builder->next_slice;
         i < timeline->slice_count && timeline->slices[i].interval.start_ms < task_interval->interval.end_ms; i++) {
        const struct timeline_slice *slice = &timeline->slices[i];
        size_t *last_task_interval = &builder->last_task_interval[slice->chunk - timeline->chunks];
        if (*last_task_interval == stamp || (task_interval->closed && chunk_is_endless_tombstone(slice->chunk)))
            continue;
        task_interval->repeats = *last_task_interval != 0;
        *last_task_interval = stamp;
        *LIST_PUSH(&builder->slices) = slice;
    }
    if (builder->slices.count > 1)
        mem_sort((void *)builder->slices.items, builder->slices.count, sizeof *builder->slices.items,
                 compare_slices_by_chunk);
}

/* A chunk with overwritten partitions lies in the timeline's memory, which the layout outlives. */
static const struct segment *keep_segments(struct layout *layout, const struct chunk *chunk)
{
    uintptr_t offset = (uintptr_t)chunk->segments - (uintptr_t)layout->snapshot->segments;
    if (offset < layout->snapshot->segment_count * sizeof(struct segment))
        return chunk->segments;
    return arena_copy(&layout->arena, chunk->segments, chunk->segment_count, sizeof(struct segment));
}

static void add_part(struct builder *builder, struct task_interval *task_interval, const struct timeline_slice *slice)
{
    struct layout *layout = builder->layout;
    const struct chunk *chunk = slice->chunk;
    struct part *part = LIST_PUSH(&builder->parts);
    part->segments = keep_segments(layout, chunk);
    part->segment_count = chunk->segment_count;
    part->clipped = !interval_equal(slice->interval, chunk->interval);
    part->misfit =
        builder->policy != NULL && task_interval->closed && is_misfit(builder, task_interval->age_rule, chunk);
    if (!chunk_is_endless_tombstone(chunk))
        layout->latest_ms = MAX_OF(layout->latest_ms, chunk->interval.end_ms);

    task_interval->total_segments += chunk->segment_count;
    for (uint32_t i = 0; i < chunk->segment_count; i++) {
        const struct segment *segment = &chunk->segments[i];
        task_interval->total_bytes = bytes_sum(task_interval->total_bytes, segment->size_bytes);
        layout->newest_created_ms = MAX_OF(layout->newest_created_ms, segment->created_ms);
        if (builder->policy == NULL || !task_interval->closed)
            continue;
        if (state_matches(builder, task_interval->age_rule, segment->state_index) && !part->misfit) {
            task_interval->minor_touched = task_interval->minor_touched || segment->upgraded;
            task_interval->has_result = true;
        } else {
            task_interval->stale_segments++;
            task_interval->stale_bytes = bytes_sum(task_interval->stale_bytes, segment->size_bytes);
        }
    }
}

static void fill_task_interval(struct builder *builder, struct task_interval *task_interval,
                               const struct interval_bounds *extent)
{
    task_interval->interval = extent->interval;
    task_interval->age_rule = extent->age_rule;
    task_interval->closed = extent->closed;
    task_interval->first_part = (uint32_t)builder->parts.count;
    gather_slices(builder, task_interval);
    for (size_t i = 0; i < builder->slices.count; i++)
        add_part(builder, task_interval, builder->slices.items[i]);

    bool one_tombstone = task_interval->total_segments == 1 &&
                         builder->slices.items[0]->chunk->segments[0].shard_type == SHARD_TOMBSTONE;
    task_interval->empty = one_tombstone || task_interval->total_bytes == 0;
    if (task_interval->empty) {
        task_interval->stale_segments = 0;
        task_interval->stale_bytes = 0;
    }
}

static void fill_layout(struct builder *builder)
{
    struct layout *layout = builder->layout;
    const struct snapshot *snapshot = layout->snapshot;
    builder->timeline = timeline_build(&builder->scratch, snapshot->segments, snapshot->segment_count);
    builder->last_task_interval =
        arena_alloc(&builder->scratch, builder->timeline.chunk_count, sizeof *builder->last_task_interval);

    struct closure_input input = {snapshot, &builder->timeline, builder->policy, wants_task, builder};
    struct interval_bounds_list bounds_list = closure_cut(&input, &layout->valid_until);
    layout->task_interval_count = bounds_list.count;
    layout->task_intervals = mem_alloc(bounds_list.count + 1, sizeof *layout->task_intervals);
    for (size_t i = 0; i < bounds_list.count; i++)
        fill_task_interval(builder, &layout->task_intervals[i], &bounds_list.items[i]);
    layout->task_intervals[bounds_list.count].first_part = (uint32_t)builder->parts.count;
    layout->parts = mem_resize(builder->parts.items, builder->parts.count + 1, sizeof *layout->parts);
    mem_free(bounds_list.items);

    unsafe_reasons_find(layout, &builder->timeline);
    if (builder->policy != NULL)
        layout_find_losses(layout, builder->policy);
}

const struct layout *layout_build(const struct snapshot *snapshot, const struct policy *policy, int64_t now_ms,
                                  const struct layout *previous)
{
    struct digest policy_hash = policy != NULL ? policy->hash : (struct digest){""};
    if (previous != NULL && previous->snapshot == snapshot && digest_equal(previous->policy_hash, policy_hash) &&
        valid_until_holds(&previous->valid_until, now_ms)) {
        refcount_retain(&previous->refs);
        return previous;
    }
    struct layout *layout = mem_alloc(1, sizeof *layout);
    layout->snapshot = snapshot_retain(snapshot);
    layout->policy_hash = policy_hash;
    layout->valid_until = valid_until_at(now_ms);
    layout->latest_ms = INSTANT_MIN;
    size_t age_rule_count = policy != NULL ? policy->age_rule_count : 1;
    layout->comparisons = mem_alloc(age_rule_count * MAX_OF(snapshot->state_count, 1), sizeof *layout->comparisons);

    struct builder builder = {.layout = layout, .policy = policy};
    index_previous_states(&builder, previous);
    fill_layout(&builder);
    map_free(&builder.previous_states);
    arena_free(&builder.scratch);
    mem_free((void *)builder.slices.items);
    return layout;
}

void layout_release(const struct layout *shared)
{
    if (shared == NULL || !refcount_release(&shared->refs))
        return;
    struct layout *layout = (struct layout *)shared;
    snapshot_release(layout->snapshot);
    arena_free(&layout->arena);
    mem_free(layout->task_intervals);
    mem_free(layout->parts);
    mem_free((void *)layout->unsafe_messages.items);
    mem_free(layout->comparisons);
    mem_free((void *)layout->lossy_fields.items);
    mem_free((void *)layout->columns.items);
    mem_free(layout);
}

size_t layout_seek(const struct layout *layout, int64_t instant_ms)
{
    return SEARCH_FIRST_ABOVE(layout->task_intervals, layout->task_interval_count, interval.end_ms, instant_ms);
}

struct digest layout_inputs_hash(const struct layout *layout, const struct task_interval *task_interval)
{
    struct buffer text = {0};
    for (struct member member = layout_members(layout, task_interval); member_next(&member);) {
        const struct segment *segment = member.segment;
        segment_add_id(&text, "", segment->interval, segment->version, segment->partition);
        buffer_printf(&text, " %lld\n", (long long)segment->size_bytes);
    }
    struct digest hash = text_sha256(buffer_text(&text), text.size);
    buffer_free(&text);
    return hash;
}

struct member layout_members(const struct layout *layout, const struct task_interval *task_interval)
{
    return (struct member){
        .part = &layout->parts[task_interval->first_part],
        .parts_end = &layout->parts[task_interval[1].first_part],
        .comparisons = &layout->comparisons[task_interval->age_rule * layout->snapshot->state_count],
        .judged = task_interval->stale_segments > 0,
    };
}

bool member_next(struct member *member)
{
    while (member->part < member->parts_end && member->next == member->part->segment_count) {
        member->part++;
        member->next = 0;
    }
    if (member->part == member->parts_end)
        return false;
    member->segment = &member->part->segments[member->next++];
    size_t state_index = member->segment->state_index;
    member->differences = &member->comparisons[state_index].differences;
    member->stale = member->judged && (state_index == 0 || member->part->misfit || member->differences->count > 0);
    return true;
}
