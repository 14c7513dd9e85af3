#include "coordinator/plan/intervals/closure.h"

/* Something that must lie within one task interval. */
struct item {
    struct interval interval;
    const struct chunk *chunk; /* NULL for a hazard or a bad row */
};

struct item_list {
    struct item *items;
    size_t count, capacity;
};

/* A closed interval in the making, with the run of slices that it has taken in. */
struct core {
    struct interval interval;
    size_t first_slice, end_slice;
};

struct cutter {
    const struct closure_input *input;
    struct item_list items; /* by start */
    struct {
        struct core *items;
        size_t count, capacity;
    } cores;
    struct interval_bounds_list bounds_list;
};

bool chunk_is_endless_tombstone(const struct chunk *chunk)
{
    if (!interval_reaches_eternity(chunk->interval))
        return false;
    for (uint32_t i = 0; i < chunk->segment_count; i++) {
        if (chunk->segments[i].shard_type != SHARD_TOMBSTONE)
            return false;
    }
    return true;
}

struct interval bad_row_span(const struct bad_row *row)
{
    return (struct interval){row->interval.start_ms, MAX_OF(row->interval.end_ms, row->interval.start_ms + 1)};
}

static int compare_items(const void *left, const void *right)
{
    return interval_compare(((const struct item *)left)->interval, ((const struct item *)right)->interval);
}

static int compare_bounds_list(const void *left, const void *right)
{
    return interval_compare(((const struct interval_bounds *)left)->interval,
                            ((const struct interval_bounds *)right)->interval);
}

static struct item_list list_items(const struct closure_input *input)
{
    const struct timeline *timeline = input->timeline;
    struct item_list list = {0};
    for (size_t i = 0; i < timeline->chunk_count; i++) {
        const struct chunk *chunk = &timeline->chunks[i];
        if (chunk->visible && !chunk_is_endless_tombstone(chunk))
            *LIST_PUSH(&list) = (struct item){chunk->interval, chunk};
    }
    size_t ordered_count = list.count;
    for (size_t i = 0; i < timeline->hazard_count; i++) {
        const struct hazard *hazard = &timeline->hazards[i];
        struct interval other = (hazard->other != NULL ? hazard->other : hazard->chunk)->interval;
        LIST_PUSH(&list)->interval = interval_umbrella(hazard->chunk->interval, other);
    }
    for (size_t i = 0; i < input->snapshot->bad_row_count; i++)
        LIST_PUSH(&list)->interval = bad_row_span(&input->snapshot->bad_rows[i]);
    if (list.count > ordered_count)
        mem_sort(list.items, list.count, sizeof *list.items, compare_items);
    return list;
}

/* The smallest run of the age rule's buckets that covers the interval. */
static struct interval widen(const struct cutter *cutter, size_t age_rule, struct interval interval)
{
    const struct policy *policy = cutter->input->policy;
    const struct granularity *target = policy != NULL ? policy->age_rules[age_rule].wanted->segment_granularity : NULL;
    return target != NULL ? granularity_widen(target, interval) : interval;
}

/* Takes the items from `*next` on that overlaps and shared buckets tie together, and gives the interval they fill. */
static struct interval take_group(const struct cutter *cutter, size_t age_rule, size_t *next)
{
    const struct item *items = cutter->items.items;
    struct interval group = widen(cutter, age_rule, items[(*next)++].interval);
    for (; *next < cutter->items.count && items[*next].interval.start_ms < group.end_ms; (*next)++) {
        if (items[*next].interval.end_ms > group.end_ms)
            group.end_ms = widen(cutter, age_rule, items[*next].interval).end_ms;
    }
    return group;
}

/* Whether the item's buckets under every younger age rule start at or after `edge_ms`. If one reached back across the
 * edge, its task would undo the older age rule's work, and the two would take turns for ever. */
static bool is_clean_edge(const struct cutter *cutter, size_t age_rule, size_t next, int64_t edge_ms)
{
    for (size_t younger = 0; younger < age_rule && next < cutter->items.count; younger++) {
        if (widen(cutter, younger, cutter->items.items[next].interval).start_ms < edge_ms)
            return false;
    }
    return true;
}

/* The end of the run of items, from `next` on, that is old enough for the age rule in whole groups. */
static size_t age_rule_end(const struct cutter *cutter, size_t age_rule, size_t next, struct valid_until *valid_until)
{
    if (age_rule == 0)
        return cutter->items.count;
    const struct period *age = &cutter->input->policy->age_rules[age_rule].older_than;
    size_t end = next;
    while (next < cutter->items.count) {
        struct interval group = take_group(cutter, age_rule, &next);
        if (!valid_until_reached(valid_until, period_add(age, 1, group.end_ms, NULL)))
            break;
        if (is_clean_edge(cutter, age_rule, next, group.end_ms))
            end = next;
    }
    return end;
}

static void core_take_slice(const struct cutter *cutter, size_t age_rule, struct core *core,
                            const struct timeline_slice *slice)
{
    if (!interval_contains(core->interval, slice->chunk->interval) && !chunk_is_endless_tombstone(slice->chunk))
        core->interval = interval_umbrella(core->interval, widen(cutter, age_rule, slice->chunk->interval));
}

/* Adds the smallest closed interval around the seed, joined with the earlier cores that it reaches. Seeds ascend. */
static void add_core(struct cutter *cutter, size_t age_rule, struct interval seed)
{
    const struct timeline *timeline = cutter->input->timeline;
    struct core core = {.interval = widen(cutter, age_rule, seed)};
    core.first_slice = core.end_slice = timeline_seek(timeline, core.interval.start_ms);
    for (;;) {
        const struct core *last = cutter->cores.count > 0 ? &cutter->cores.items[cutter->cores.count - 1] : NULL;
        if (last != NULL && last->interval.end_ms > core.interval.start_ms && core.first_slice <= last->end_slice) {
            core.interval = interval_umbrella(core.interval, last->interval);
            core.first_slice = MIN_OF(core.first_slice, last->first_slice);
            core.end_slice = MAX_OF(core.end_slice, last->end_slice);
            cutter->cores.count--;
        } else if (core.first_slice > 0 &&
                   timeline->slices[core.first_slice - 1].interval.end_ms > core.interval.start_ms) {
            core_take_slice(cutter, age_rule, &core, &timeline->slices[--core.first_slice]);
        } else if (core.end_slice < timeline->slice_count &&
                   timeline->slices[core.end_slice].interval.start_ms < core.interval.end_ms) {
            core_take_slice(cutter, age_rule, &core, &timeline->slices[core.end_slice++]);
        } else {
            break;
        }
    }
    *LIST_PUSH(&cutter->cores) = core;
}

/* Gives each slice that lies between two cores the bounds of its own. */
static void add_leftovers(struct cutter *cutter, size_t age_rule, struct interval between)
{
    const struct timeline *timeline = cutter->input->timeline;
    for (size_t i = timeline_seek(timeline, between.start_ms);
         i < timeline->slice_count && timeline->slices[i].interval.start_ms < between.end_ms; i++) {
        const struct timeline_slice *slice = &timeline->slices[i];
        bool whole = interval_equal(slice->interval, slice->chunk->interval);
        if (!chunk_is_endless_tombstone(slice->chunk))
            *LIST_PUSH(&cutter->bounds_list) = (struct interval_bounds){slice->interval, (uint16_t)age_rule, whole};
    }
}

/* A group is closed, but its stale chunks may need less: a stale day on top of a compacted month needs only the day. */
static void cut_group(struct cutter *cutter, size_t age_rule, struct interval group, const struct item *items,
                      size_t count)
{
    const struct closure_input *input = cutter->input;
    cutter->cores.count = 0;
    for (size_t i = 0; count > 1 && i < count; i++) {
        if (items[i].chunk == NULL || input->wants_task(input->context, items[i].chunk, age_rule))
            add_core(cutter, age_rule, items[i].interval);
    }
    if (cutter->cores.count == 0) {
        *LIST_PUSH(&cutter->bounds_list) = (struct interval_bounds){group, (uint16_t)age_rule, true};
        return;
    }
    int64_t done_ms = group.start_ms;
    for (size_t i = 0; i < cutter->cores.count; i++) {
        struct interval core = cutter->cores.items[i].interval;
        add_leftovers(cutter, age_rule, (struct interval){done_ms, core.start_ms});
        *LIST_PUSH(&cutter->bounds_list) = (struct interval_bounds){core, (uint16_t)age_rule, true};
        done_ms = core.end_ms;
    }
    add_leftovers(cutter, age_rule, (struct interval){done_ms, group.end_ms});
}

/* Adds the pieces of endless tombstones that no task interval covers. */
static void add_endless_tombstones(const struct timeline *timeline, struct interval_bounds_list *bounds_list)
{
    size_t ordered_count = bounds_list->count;
    size_t next = 0;
    for (size_t i = 0; i < timeline->slice_count; i++) {
        if (!chunk_is_endless_tombstone(timeline->slices[i].chunk))
            continue;
        struct interval rest = timeline->slices[i].interval;
        while (rest.start_ms < rest.end_ms) {
            while (next < ordered_count && bounds_list->items[next].interval.end_ms <= rest.start_ms)
                next++;
            struct interval taken = {rest.end_ms, rest.end_ms};
            if (next < ordered_count && bounds_list->items[next].interval.start_ms < rest.end_ms)
                taken = bounds_list->items[next].interval;
            if (rest.start_ms < taken.start_ms)
                LIST_PUSH(bounds_list)->interval = (struct interval){rest.start_ms, taken.start_ms};
            rest.start_ms = taken.end_ms;
        }
    }
    if (bounds_list->count > ordered_count)
        mem_sort(bounds_list->items, bounds_list->count, sizeof *bounds_list->items, compare_bounds_list);
}

struct interval_bounds_list closure_cut(const struct closure_input *input, struct valid_until *valid_until)
{
    struct cutter cutter = {.input = input, .items = list_items(input)};
    size_t next = 0;
    for (size_t age_rule = input->policy != NULL ? input->policy->age_rule_count : 1; age_rule-- > 0;) {
        size_t end = age_rule_end(&cutter, age_rule, next, valid_until);
        while (next < end) {
            size_t first = next;
            struct interval group = take_group(&cutter, age_rule, &next);
            cut_group(&cutter, age_rule, group, &cutter.items.items[first], next - first);
        }
    }
    add_endless_tombstones(input->timeline, &cutter.bounds_list);
    mem_free(cutter.items.items);
    mem_free(cutter.cores.items);
    return cutter.bounds_list;
}
