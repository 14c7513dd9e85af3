#include "compactor/publish/commit_entry.h"

#include "common/search.h"

#include <string.h>

bool commit_entry_refuse(struct commit_entry *entry, enum commit_entry_fate fate, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    entry->fate = fate;
    error_set(&entry->why, fate == COMMIT_ENTRY_PREEMPTED ? ERROR_CONFLICT : ERROR_FAILED, "%s", buffer_text(&message));
    buffer_free(&message);
    return false;
}

static int compare_targets(const void *left, const void *right)
{
    return interval_compare(((const struct target *)left)->interval, ((const struct target *)right)->interval);
}

bool commit_entry_open(struct commit_entry *entry)
{
    for (size_t i = 0; i < entry->outputs->count; i++)
        LIST_PUSH(&entry->targets)->interval = entry->outputs->items[i].segment.interval;
    mem_sort(entry->targets.items, entry->targets.count, sizeof *entry->targets.items, compare_targets);
    struct target *targets = entry->targets.items;
    size_t count = 0;
    for (size_t i = 0; i < entry->targets.count; i++) {
        struct interval interval = targets[i].interval;
        if (count == 0 || !interval_equal(interval, targets[count - 1].interval)) {
            if (!interval_contains(entry->task->interval, interval) ||
                (count > 0 && interval_overlaps(interval, targets[count - 1].interval)))
                return commit_entry_refuse(entry, COMMIT_ENTRY_FAILED,
                                           "its output %s overlaps another or lies outside the task",
                                           interval_format(interval).text);
            targets[count++].interval = interval;
        }
        targets[count - 1].own_count++;
    }
    entry->targets.count = count;
    return count > 0 || commit_entry_refuse(entry, COMMIT_ENTRY_FAILED, "it wrote no segment");
}

void commit_entry_close(struct commit_entry *entry)
{
    mem_free(entry->targets.items);
    mem_free(entry->upgraded.items);
}

struct target *commit_entry_target(const struct commit_entry *entry, struct interval interval)
{
    size_t at = SEARCH_FIRST_ABOVE(entry->targets.items, entry->targets.count, interval.end_ms, interval.start_ms);
    bool found = at < entry->targets.count && interval_overlaps(entry->targets.items[at].interval, interval);
    return found ? &entry->targets.items[at] : NULL;
}

static bool check_hazards(struct commit_entry *entry, const struct timeline *timeline)
{
    for (const struct hazard *hazard = timeline->hazards; hazard < timeline->hazards + timeline->hazard_count;
         hazard++) {
        if (commit_entry_target(entry, hazard->chunk->interval) == NULL)
            continue;
        if (hazard->kind == HAZARD_OVERLAP)
            return commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "chunks of version %s now overlap",
                                       hazard->chunk->version);
        return commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "version %s is incomplete", hazard->chunk->version);
    }
    return true;
}

static bool check_versions(struct commit_entry *entry, const struct timeline *timeline)
{
    const struct target *end = entry->targets.items + entry->targets.count;
    for (const struct chunk *chunk = timeline->chunks; chunk < timeline->chunks + timeline->chunk_count; chunk++) {
        const struct target *target = commit_entry_target(entry, chunk->interval);
        for (; target != NULL && target < end && interval_overlaps(target->interval, chunk->interval); target++) {
            if (entry->repairs_version != NULL && segment_version_compare(chunk->version, entry->repairs_version) > 0)
                return commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "version %s was published meanwhile",
                                           chunk->version);
            if (segment_version_compare(target->version, chunk->version) <= 0)
                return commit_entry_refuse(entry, COMMIT_ENTRY_FAILED,
                                           "the new version %s would not hide version %s; check the Overlord's clock",
                                           target->version, chunk->version);
        }
    }
    return true;
}

static bool targets_cover(const struct commit_entry *entry, struct interval rest)
{
    const struct target *target;
    while (rest.start_ms < rest.end_ms && (target = commit_entry_target(entry, rest)) != NULL &&
           target->interval.start_ms <= rest.start_ms)
        rest.start_ms = target->interval.end_ms;
    return rest.start_ms >= rest.end_ms;
}

static bool has_file(const struct map *files, const struct segment_row *row)
{
    return map_get(files, row_file(row), strlen(row_file(row))) != NULL;
}

/* Sets `is_input` for each visible segment that the task rewrote. */
static bool check_inputs(struct commit_entry *entry, const struct visible_segments *visible, const struct map *marked,
                         bool *is_input)
{
    const struct task_record *task = entry->task;
    struct digest now;
    if (!visible_segments_digest(visible, task, &now, &entry->why)) {
        entry->fate = COMMIT_ENTRY_PREEMPTED;
        return false;
    }
    if (!digest_equal(now, entry->basis))
        return commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "a part of its inputs was replaced while it merged");
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        const struct visible_segment *segment = input->rewritten ? visible_segments_find(visible, input) : NULL;
        if (segment == NULL)
            continue;
        is_input[segment - visible->items] = true;
        if (visible_segment_is_tombstone(segment))
            continue;
        if (has_file(marked, segment->row))
            return commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED, "Druid would carry over its input %s",
                                       segment->row->id);
        for (size_t i = 0; i < segment->slice_count; i++) {
            if (!targets_cover(entry, segment->slices[i]))
                return commit_entry_refuse(entry, COMMIT_ENTRY_FAILED, "its output would not hide all of its input %s",
                                           segment->row->id);
        }
    }
    return true;
}

static bool is_hidden_by(const struct commit_entry *entry, const struct visible_segment *segment)
{
    for (size_t i = 0; i < segment->slice_count; i++) {
        if (commit_entry_target(entry, segment->slices[i]) != NULL)
            return true;
    }
    return false;
}

static bool upgrade(struct commit_entry *entry, const struct visible_segment *segment, const struct map *marked,
                    bool can_mark)
{
    const struct segment_row *row = segment->row;
    struct target *target = commit_entry_target(entry, row->data.segment.interval);
    /* A partly hidden one would bring its hidden rows back. */
    if (!interval_contains(target->interval, row->data.segment.interval) ||
        !interval_equal(segment->slices[0], row->data.segment.interval))
        return commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED,
                                   "the new segment %s does not fit into one of its chunks", row->id);
    /* By file, not by id: an append can be committed under two versions, of which Druid records only the older. */
    if (has_file(marked, row))
        return true;
    bool in_commit = !can_mark || !shard_can_upgrade((enum shard_type)row->data.segment.shard_type);
    *LIST_PUSH(&entry->upgraded) = (struct upgraded_segment){row, target, in_commit};
    target->in_commit_count += in_commit;
    return true;
}

bool commit_entry_check(struct commit_entry *entry, const struct visible_segments *visible, const struct map *marked,
                        bool can_mark)
{
    bool *is_input = mem_alloc(visible->count, sizeof *is_input);
    bool ok = entry->repairs_version != NULL || check_inputs(entry, visible, marked, is_input);
    if (ok)
        ok = check_hazards(entry, &visible->timeline);
    if (ok)
        ok = check_versions(entry, &visible->timeline);
    for (size_t i = 0; ok && i < visible->count; i++) {
        const struct visible_segment *segment = &visible->items[i];
        if (!is_input[i] && !visible_segment_is_tombstone(segment) && is_hidden_by(entry, segment))
            ok = upgrade(entry, segment, marked, can_mark);
    }
    mem_free(is_input);
    return ok;
}

/* Adds the segment as it is published in the target. */
static void add_segment(struct data_segment_list *list, const struct commit_entry *entry, struct data_segment segment,
                        const struct target *target)
{
    segment.datasource = entry->task->datasource;
    segment.segment.interval = target->interval;
    segment.segment.version = target->version;
    /* Upgraded segments join the core set, so that queries switch to the new version only once they are served too. */
    if (target->in_commit_count > 0 && !data_segment_is_tombstone(&segment))
        segment.segment.core_count = target->own_count + target->in_commit_count;
    *LIST_PUSH(list) = segment;
}

void commit_entry_add_outputs(const struct commit_entry *entry, struct data_segment_list *list)
{
    for (size_t i = 0; i < entry->outputs->count; i++) {
        struct data_segment output = entry->outputs->items[i];
        const struct target *target = commit_entry_target(entry, output.segment.interval);
        if (entry->repairs_version != NULL)
            data_segment_renumber(&output, (int32_t)i, target->own_count);
        add_segment(list, entry, output, target);
    }
}

void commit_entry_add_upgraded(const struct commit_entry *entry, struct data_segment_list *list)
{
    int32_t *numbered = mem_alloc(entry->targets.count, sizeof *numbered);
    for (size_t i = 0; i < entry->upgraded.count; i++) {
        const struct upgraded_segment *upgraded = &entry->upgraded.items[i];
        if (!upgraded->in_commit)
            continue;
        const struct target *target = upgraded->target;
        struct data_segment segment = upgraded->row->data;
        data_segment_renumber(&segment, target->own_count + numbered[target - entry->targets.items]++, 0);
        add_segment(list, entry, segment, target);
    }
    mem_free(numbered);
}
