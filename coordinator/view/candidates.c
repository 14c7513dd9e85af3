/* candidates.c: task intervals with their verdicts: the list of what needs work, and `explain`. */
#include "coordinator/view/document.h"

enum {
    MAX_ATTEMPTS_SHOWN = 20
};

/* The list goes through the plan three times, so that it comes out in the order in which work is done. */
enum candidates_pass {
    PASS_RUNNING,
    PASS_RANKED,
    PASS_REST,
};

static void write_amounts(struct json_writer *json, const char *key, int64_t total, int64_t stale)
{
    json_open_object(json, key);
    json_write_int64(json, "total", total);
    json_write_int64(json, "stale", stale);
    json_close_object(json);
}

static void write_reason(struct json_writer *json, const struct interval_description *description)
{
    json_open_object(json, "reason");
    json_write_string(json, "code", description->reason_code);
    json_write_string(json, "setting", description->reason_setting);
    json_write_string(json, "message", description->reason_message);
    json_close_object(json);
}

static void write_differences(struct json_writer *json, const struct interval_description *description)
{
    json_open_array(json, "differences");
    for (size_t i = 0; i < description->difference_count; i++) {
        json_open_object(json, NULL);
        view_write_difference(json, &description->differences[i].difference);
        json_write_int64(json, "segments", description->differences[i].segments);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_lock(struct json_writer *json, const struct lock *lock)
{
    if (lock == NULL) {
        json_write_null(json, "lock");
        return;
    }
    json_open_object(json, "lock");
    json_write_string(json, "type", lock_type_name(lock->type));
    json_write_string(json, "groupId", lock->group_id);
    view_write_interval(json, "interval", lock->interval);
    json_write_int64(json, "priority", lock->priority);
    json_close_object(json);
}

static void write_members(struct json_writer *json, const struct interval_description *description)
{
    json_write_string(json, "dataSource", description->datasource);
    view_write_interval(json, "interval", description->interval);
    json_write_string(json, "verdict", verdict_names[description->verdict]);
    json_write_bool(json, "shadow", description->shadow);
    if (description->rank > 0)
        json_write_int64(json, "rank", description->rank);
    else
        json_write_null(json, "rank");
    json_write_string(json, "mode", description->has_work ? task_mode_names[description->mode] : NULL);
    json_write_string(json, "runner", description->has_work ? description->runner : NULL);
    write_reason(json, description);
    write_amounts(json, "segments", description->total_segments, description->stale_segments);
    write_amounts(json, "bytes", description->total_bytes, description->stale_bytes);
    json_write_int64(json, "rewriteBytes", description->rewrite_bytes);
    write_differences(json, description);
    view_write_instant(json, "notBefore", description->not_before_ms);
    json_write_int64(json, "failures", description->failures);
    json_write_string(json, "taskId", description->task_id);
    write_lock(json, description->lock);
    json_write_string(json, "finding", description->finding);
}

static void write_attempts(struct view *view)
{
    struct task_filter filter = {.datasource = view->description.datasource,
                                 .overlapping = &view->description.interval};
    struct task_list tasks = {0};
    view_find_tasks(view, &filter, (struct task_page){.limit = MAX_ATTEMPTS_SHOWN}, &tasks, &view->failure);
    json_open_array(&view->json, "attempts");
    for (size_t i = 0; i < tasks.count; i++) {
        json_open_object(&view->json, NULL);
        view_write_task(&view->json, tasks.items[i]);
        json_close_object(&view->json);
    }
    json_close_array(&view->json);
    task_list_free(&tasks);
}

static void write_segment(struct json_writer *json, const char *datasource, const struct described_segment *listed)
{
    const struct segment *segment = listed->segment;
    struct buffer id = {0};
    segment_add_id(&id, datasource, segment->interval, segment->version, segment->partition);

    json_open_object(json, NULL);
    json_write_string(json, "id", buffer_text(&id));
    json_write_int64(json, "bytes", segment->size_bytes);
    if (segment->rows < 0)
        json_write_null(json, "rows");
    else
        json_write_int64(json, "rows", segment->rows);
    json_write_bool(json, "tombstone", segment->shard_type == SHARD_TOMBSTONE);
    json_write_string(json, "state", listed->state != NULL ? listed->state->fingerprint.hex : NULL);
    json_write_bool(json, "stale", listed->stale);
    json_write_bool(json, "rewritten", listed->rewritten);
    json_close_object(json);
    buffer_free(&id);
}

/* One interval may hold 100,000 segments, so they too come out one at a time. */
static void continue_segments(struct view *view)
{
    const struct interval_description *description = &view->description;
    if (view->segments_written < MIN_OF(description->total_segments, view->query.segment_limit)) {
        write_segment(&view->json, description->datasource, &description->segments[view->segments_written++]);
        return;
    }
    json_close_array(&view->json);
    json_close_object(&view->json);
    view->item_is_open = false;
}

static void offer(struct view *view, struct plan_position position)
{
    if (!view_takes_item(view))
        return;
    enum describe_depth depth = view->query.segments ? DESCRIBE_SEGMENTS : DESCRIBE_SUMMARY;
    view->description = plan_describe(view->source.plan, position, depth, &view->scratch);

    json_open_object(&view->json, NULL);
    write_members(&view->json, &view->description);
    if (view->query.kind == VIEW_EXPLAIN) {
        view_write_losses(&view->json, plan_losses(view->source.plan, position, &view->scratch));
        write_attempts(view);
    }
    if (view->query.segments) {
        json_open_array(&view->json, "segmentList");
        view->segments_written = 0;
        view->item_is_open = true;
    } else {
        json_close_object(&view->json);
    }
}

static bool pass_lists(const struct view *view, enum verdict verdict)
{
    if (view->cursor.pass == PASS_RUNNING)
        return verdict == VERDICT_RUNNING;
    if (verdict == VERDICT_COMPACTED || verdict == VERDICT_UNMANAGED)
        return view->query.all;
    return verdict != VERDICT_RUNNING && verdict != VERDICT_DUE;
}

static bool advance_in_time_order(struct view *view)
{
    for (; view->cursor.datasource < view->datasource_count; view->cursor.datasource++, view->cursor.index = 0) {
        const struct datasource_plan *datasource = view->datasources[view->cursor.datasource];
        while (view->cursor.index < datasource->interval_count) {
            size_t index = view->cursor.index++;
            if (pass_lists(view, plan_verdict(datasource, index))) {
                offer(view, (struct plan_position){datasource, index});
                return true;
            }
        }
    }
    return false;
}

static bool advance_by_rank(struct view *view)
{
    if (view->cursor.index == view->source.plan->due_count)
        return false;
    struct plan_position position = plan_ranked(view->source.plan, ++view->cursor.index);
    if (view->query.datasource == NULL || position.datasource == view->datasources[0])
        offer(view, position);
    return true;
}

static bool advance_candidates(struct view *view)
{
    bool advanced = view->cursor.pass == PASS_RANKED ? advance_by_rank(view) : advance_in_time_order(view);
    return advanced || view_next_pass(view, PASS_REST);
}

static void begin_explain(struct view *view)
{
    json_write_string(&view->json, "dataSource", view->query.datasource);
    view_write_interval(&view->json, "interval", view->query.interval);
    const struct policy *policy = view->datasources[0]->policy;
    json_write_string(&view->json, "file", policy != NULL ? policy->file : NULL);
    view->cursor.index = plan_seek(view->datasources[0], view->query.interval.start_ms);
}

static bool advance_explain(struct view *view)
{
    const struct datasource_plan *datasource = view->datasources[0];
    size_t index = view->cursor.index++;
    if (index >= datasource->interval_count || plan_interval(datasource, index).start_ms >= view->query.interval.end_ms)
        return false;
    offer(view, (struct plan_position){datasource, index});
    return true;
}

const struct document candidates_document = {
    .list_key = "candidates",
    .advance = advance_candidates,
    .continue_item = continue_segments,
};

const struct document explain_document = {
    .list_key = "candidates",
    .write_head = begin_explain,
    .advance = advance_explain,
    .continue_item = continue_segments,
};
