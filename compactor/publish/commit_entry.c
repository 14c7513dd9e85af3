#include "compactor/publish/commit_entry.h"

#include "common/search.h"

#include <string.h>

bool share_refuse(struct share *share, enum share_fate fate, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    share->fate = fate;
    error_set(&share->why, fate == SHARE_PREEMPTED ? ERROR_CONFLICT : ERROR_FAILED, "%s", buffer_text(&message));
    buffer_free(&message);
    return false;
}

static struct interval interval_of(const cJSON *payload)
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

bool share_open(struct share *share)
{
    for (const cJSON *output = share->outputs->child; output != NULL; output = output->next)
        LIST_PUSH(&share->targets)->interval = interval_of(output);
    mem_sort(share->targets.items, share->targets.count, sizeof *share->targets.items, compare_targets);
    struct target *targets = share->targets.items;
    size_t count = 0;
    for (size_t i = 0; i < share->targets.count; i++) {
        struct interval interval = targets[i].interval;
        if (count == 0 || !interval_equal(interval, targets[count - 1].interval)) {
            if (!interval_contains(share->task->interval, interval) ||
                (count > 0 && interval_overlaps(interval, targets[count - 1].interval)))
                return share_refuse(share, SHARE_FAILED, "its output %s overlaps another or lies outside the task",
                                    interval_format(interval).text);
            targets[count++].interval = interval;
        }
        targets[count - 1].own_count++;
    }
    share->targets.count = count;
    return count > 0 || share_refuse(share, SHARE_FAILED, "it wrote no segment");
}

void share_close(struct share *share)
{
    free(share->targets.items);
    free(share->kept.items);
}

struct target *share_target(const struct share *share, struct interval interval)
{
    size_t at = SEARCH_FIRST_ABOVE(share->targets.items, share->targets.count, interval.end_ms, interval.start_ms);
    bool found = at < share->targets.count && interval_overlaps(share->targets.items[at].interval, interval);
    return found ? &share->targets.items[at] : NULL;
}

static bool check_hazards(struct share *share, const struct timeline *timeline)
{
    for (const struct hazard *hazard = timeline->hazards; hazard < timeline->hazards + timeline->hazard_count;
         hazard++) {
        if (share_target(share, hazard->chunk->interval) == NULL)
            continue;
        if (hazard->kind == HAZARD_OVERLAP)
            return share_refuse(share, SHARE_PREEMPTED, "chunks of version %s now overlap", hazard->chunk->version);
        return share_refuse(share, SHARE_PREEMPTED, "version %s is incomplete", hazard->chunk->version);
    }
    return true;
}

static bool check_versions(struct share *share, const struct timeline *timeline)
{
    const struct target *end = share->targets.items + share->targets.count;
    for (const struct chunk *chunk = timeline->chunks; chunk < timeline->chunks + timeline->chunk_count; chunk++) {
        const struct target *target = share_target(share, chunk->interval);
        for (; target != NULL && target < end && interval_overlaps(target->interval, chunk->interval); target++) {
            if (share->repairs_version != NULL && segment_version_compare(chunk->version, share->repairs_version) > 0)
                return share_refuse(share, SHARE_PREEMPTED, "version %s was published meanwhile", chunk->version);
            if (segment_version_compare(target->version, chunk->version) <= 0)
                return share_refuse(share, SHARE_FAILED,
                                    "the new version %s would not hide version %s; check the Overlord's clock",
                                    target->version, chunk->version);
        }
    }
    return true;
}

static bool targets_cover(const struct share *share, struct interval rest)
{
    const struct target *target;
    while (rest.start_ms < rest.end_ms && (target = share_target(share, rest)) != NULL &&
           target->interval.start_ms <= rest.start_ms)
        rest.start_ms = target->interval.end_ms;
    return rest.start_ms >= rest.end_ms;
}

static bool has_file(const struct map *files, const struct segment_row *row)
{
    return map_get(files, row->file, strlen(row->file)) != NULL;
}

/* Sets `is_input` for each of the listing's segments that the task rewrote. */
static bool check_inputs(struct share *share, const struct listing *listing, const struct map *recorded, bool *is_input)
{
    const struct task_record *task = share->task;
    struct digest now;
    if (!listing_digest(listing, task, &now, &share->why)) {
        share->fate = SHARE_PREEMPTED;
        return false;
    }
    if (!digest_equal(now, share->basis))
        return share_refuse(share, SHARE_PREEMPTED, "a part of its inputs was replaced while it merged");
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        const struct shown *shown = input->rewritten ? listing_find(listing, input) : NULL;
        if (shown == NULL)
            continue;
        is_input[shown - listing->items] = true;
        if (shown_is_tombstone(shown))
            continue;
        if (has_file(recorded, shown->row))
            return share_refuse(share, SHARE_PREEMPTED, "Druid would carry over its input %s", shown->row->id);
        for (size_t i = 0; i < shown->slice_count; i++) {
            if (!targets_cover(share, shown->slices[i]))
                return share_refuse(share, SHARE_FAILED, "its output would not hide all of its input %s",
                                    shown->row->id);
        }
    }
    return true;
}

static bool is_hidden_by(const struct share *share, const struct shown *shown)
{
    for (size_t i = 0; i < shown->slice_count; i++) {
        if (share_target(share, shown->slices[i]) != NULL)
            return true;
    }
    return false;
}

static bool keep(struct share *share, const struct shown *shown, const struct map *recorded, bool can_mark)
{
    const struct segment_row *row = shown->row;
    struct target *target = share_target(share, row->segment.interval);
    /* A partly hidden one would bring its hidden rows back. */
    if (!interval_contains(target->interval, row->segment.interval) ||
        !interval_equal(shown->slices[0], row->segment.interval))
        return share_refuse(share, SHARE_PREEMPTED, "the new segment %s does not fit into one of its chunks", row->id);
    /* By file, not by id: an append can be committed under two versions, of which Druid records only the older. */
    if (has_file(recorded, row))
        return true;
    bool echoed = !can_mark || !shard_can_upgrade((enum shard_type)row->segment.shard_type);
    *LIST_PUSH(&share->kept) = (struct kept){row, target, echoed};
    target->echo_count += echoed;
    return true;
}

bool share_check(struct share *share, const struct listing *listing, const struct map *recorded, bool can_mark)
{
    bool *is_input = mem_alloc(listing->count, sizeof *is_input);
    bool ok = (share->repairs_version != NULL || check_inputs(share, listing, recorded, is_input)) &&
              check_hazards(share, &listing->timeline) && check_versions(share, &listing->timeline);
    for (size_t i = 0; ok && i < listing->count; i++) {
        const struct shown *shown = &listing->items[i];
        if (!is_input[i] && !shown_is_tombstone(shown) && is_hidden_by(share, shown))
            ok = keep(share, shown, recorded, can_mark);
    }
    free(is_input);
    return ok;
}

static cJSON *stamp(cJSON *payload, const char *datasource, const struct target *target, int32_t partition)
{
    struct buffer id = {0};
    segment_add_id(&id, datasource, target->interval, target->version, partition);
    json_set_string(payload, "interval", interval_format(target->interval).text);
    json_set_string(payload, "version", target->version);
    json_set_string(payload, "identifier", id.data);
    buffer_free(&id);

    /* Echoes join the core set, so that queries switch to the new version only once they are served too. */
    cJSON *shard = cJSON_GetObjectItemCaseSensitive(payload, "shardSpec");
    const char *core_key = json_get(shard, "numCorePartitions") != NULL ? "numCorePartitions" : "partitions";
    if (target->echo_count > 0 && !text_equal(json_get_string(shard, "type", NULL), "tombstone"))
        json_set_int64(shard, core_key, target->own_count + target->echo_count);
    return payload;
}

static void renumber(cJSON *payload, int32_t partition, int32_t core_count)
{
    cJSON *shard = json_set(payload, "shardSpec", cJSON_CreateObject());
    json_set_string(shard, "type", "numbered");
    json_set_int64(shard, "partitionNum", partition);
    json_set_int64(shard, "partitions", core_count);
}

cJSON *share_own_segments(const struct share *share)
{
    cJSON *segments = cJSON_CreateArray();
    int32_t position = 0;
    for (const cJSON *output = share->outputs->child; output != NULL; output = output->next) {
        const struct target *target = share_target(share, interval_of(output));
        cJSON *payload = json_copy(output);
        if (share->repairs_version != NULL)
            renumber(payload, position++, target->own_count);
        int32_t partition = (int32_t)json_get_int64(json_get(payload, "shardSpec"), "partitionNum", 0);
        cJSON_AddItemToArray(segments, stamp(payload, share->task->datasource, target, partition));
    }
    return segments;
}

cJSON *share_echoed_segments(const struct share *share)
{
    cJSON *segments = cJSON_CreateArray();
    int32_t *numbered = mem_alloc(share->targets.count, sizeof *numbered);
    for (const struct kept *kept = share->kept.items; kept < share->kept.items + share->kept.count; kept++) {
        if (!kept->echoed)
            continue;
        int32_t partition = kept->target->own_count + numbered[kept->target - share->targets.items]++;
        cJSON *payload = row_payload(kept->row);
        renumber(payload, partition, 0);
        cJSON_AddItemToArray(segments, stamp(payload, share->task->datasource, kept->target, partition));
    }
    free(numbered);
    return segments;
}
