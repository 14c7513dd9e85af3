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

static struct interval interval_of(const struct json *payload)
{
    const char *text = json_get_string(payload, "interval", "");
    struct interval interval;
    struct error ignored;
    return interval_parse(text, strlen(text), &interval, &ignored) ? interval : INTERVAL_ETERNITY;
}

static int compare_targets(const void *left, const void *right)
{
    return interval_compare(((const struct target *)left)->interval, ((const struct target *)right)->interval);
}

bool commit_entry_open(struct commit_entry *entry)
{
    JSON_EACH(output, entry->outputs)
        LIST_PUSH(&entry->targets)->interval = interval_of(output);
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
    free(entry->targets.items);
    free(entry->upgraded.items);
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
    return map_get(files, row->file, strlen(row->file)) != NULL;
}

/* Sets `is_input` for each of the listing's segments that the task rewrote. */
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
    struct target *target = commit_entry_target(entry, row->segment.interval);
    /* A partly hidden one would bring its hidden rows back. */
    if (!interval_contains(target->interval, row->segment.interval) ||
        !interval_equal(segment->slices[0], row->segment.interval))
        return commit_entry_refuse(entry, COMMIT_ENTRY_PREEMPTED,
                                   "the new segment %s does not fit into one of its chunks", row->id);
    /* By file, not by id: an append can be committed under two versions, of which Druid records only the older. */
    if (has_file(marked, row))
        return true;
    bool in_commit = !can_mark || !shard_can_upgrade((enum shard_type)row->segment.shard_type);
    *LIST_PUSH(&entry->upgraded) = (struct upgraded_segment){row, target, in_commit};
    target->in_commit_count += in_commit;
    return true;
}

bool commit_entry_check(struct commit_entry *entry, const struct visible_segments *visible, const struct map *marked,
                        bool can_mark)
{
    bool *is_input = mem_alloc(visible->count, sizeof *is_input);
    bool ok = (entry->repairs_version != NULL || check_inputs(entry, visible, marked, is_input)) &&
              check_hazards(entry, &visible->timeline) && check_versions(entry, &visible->timeline);
    for (size_t i = 0; ok && i < visible->count; i++) {
        const struct visible_segment *segment = &visible->items[i];
        if (!is_input[i] && !visible_segment_is_tombstone(segment) && is_hidden_by(entry, segment))
            ok = upgrade(entry, segment, marked, can_mark);
    }
    free(is_input);
    return ok;
}

static struct json *stamp(struct json *payload, const char *datasource, const struct target *target, int32_t partition)
{
    struct buffer id = {0};
    segment_add_id(&id, datasource, target->interval, target->version, partition);
    json_set_string(payload, "interval", interval_format(target->interval).text);
    json_set_string(payload, "version", target->version);
    json_set_string(payload, "identifier", id.data);
    buffer_free(&id);

    /* Echoes join the core set, so that queries switch to the new version only once they are served too. */
    struct json *shard = json_member(payload, "shardSpec");
    const char *core_key = json_get(shard, "numCorePartitions") != NULL ? "numCorePartitions" : "partitions";
    if (target->in_commit_count > 0 && !text_equal(json_get_string(shard, "type", NULL), "tombstone"))
        json_set_int64(shard, core_key, target->own_count + target->in_commit_count);
    return payload;
}

static void renumber(struct json *payload, int32_t partition, int32_t core_count)
{
    struct json *shard = json_set(payload, "shardSpec", json_new_object());
    json_set_string(shard, "type", "numbered");
    json_set_int64(shard, "partitionNum", partition);
    json_set_int64(shard, "partitions", core_count);
}

struct json *commit_entry_own_segments(const struct commit_entry *entry)
{
    struct json *segments = json_new_array();
    int32_t position = 0;
    JSON_EACH(output, entry->outputs) {
        const struct target *target = commit_entry_target(entry, interval_of(output));
        struct json *payload = json_copy(output);
        if (entry->repairs_version != NULL)
            renumber(payload, position++, target->own_count);
        int32_t partition = (int32_t)json_get_int64(json_get(payload, "shardSpec"), "partitionNum", 0);
        json_append(segments, stamp(payload, entry->task->datasource, target, partition));
    }
    return segments;
}

struct json *commit_entry_upgraded_segments(const struct commit_entry *entry)
{
    struct json *segments = json_new_array();
    int32_t *numbered = mem_alloc(entry->targets.count, sizeof *numbered);
    for (const struct upgraded_segment *upgraded = entry->upgraded.items;
         upgraded < entry->upgraded.items + entry->upgraded.count; upgraded++) {
        if (!upgraded->in_commit)
            continue;
        int32_t partition = upgraded->target->own_count + numbered[upgraded->target - entry->targets.items]++;
        struct json *payload = row_payload(upgraded->row);
        renumber(payload, partition, 0);
        json_append(segments, stamp(payload, entry->task->datasource, upgraded->target, partition));
    }
    free(numbered);
    return segments;
}
