#include "coordinator/plan/intervals/unsafe_reason.h"

#include "coordinator/plan/intervals/closure.h"

/* The task interval that holds the start of the interval, unless it is unsafe already. */
static struct task_interval *sound_task_interval_at(struct layout *layout, struct interval interval)
{
    struct task_interval *task_interval = &layout->task_intervals[layout_seek(layout, interval.start_ms)];
    return task_interval->unsafe_reason == UNSAFE_NONE ? task_interval : NULL;
}

static void set_unsafe_reason(struct layout *layout, struct task_interval *task_interval,
                              enum unsafe_reason unsafe_reason, const char *message)
{
    task_interval->unsafe_reason = (uint8_t)unsafe_reason;
    task_interval->unsafe_message = (uint32_t)layout->unsafe_messages.count;
    *LIST_PUSH(&layout->unsafe_messages) = message;
}

static void mark_bad_rows(struct layout *layout)
{
    for (size_t i = 0; i < layout->snapshot->bad_row_count; i++) {
        const struct bad_row *row = &layout->snapshot->bad_rows[i];
        struct task_interval *task_interval = sound_task_interval_at(layout, bad_row_span(row));
        if (task_interval != NULL)
            set_unsafe_reason(layout, task_interval, UNSAFE_BAD_ROW,
                              arena_printf(&layout->arena,
                                           "segment %s can't be read: %s; repair the row or mark it unused", row->id,
                                           row->message));
    }
}

static void mark_eternity(struct layout *layout, struct task_interval *task_interval)
{
    if (!task_interval->closed || task_interval->unsafe_reason != UNSAFE_NONE ||
        !interval_reaches_eternity(task_interval->interval))
        return;
    for (struct member member = layout_members(layout, task_interval); member_next(&member);) {
        if (interval_reaches_eternity(member.segment->interval)) {
            set_unsafe_reason(
                layout, task_interval, UNSAFE_ETERNITY,
                arena_printf(&layout->arena,
                             "a data segment of version %s reaches eternity, so no task can tell which buckets to "
                             "write; ingest it again with a finite segmentGranularity",
                             member.segment->version));
            return;
        }
    }
    if (task_interval->stale_segments > 0)
        set_unsafe_reason(layout, task_interval, UNSAFE_ETERNITY,
                          "the target bucket reaches eternity, and would hide all later data; choose a finite "
                          "segmentGranularity");
}

static void mark_hazard(struct layout *layout, const struct hazard *hazard)
{
    const struct chunk *chunk = hazard->chunk;
    struct task_interval *task_interval = sound_task_interval_at(layout, chunk->interval);
    if (task_interval == NULL)
        return;
    if (hazard->kind == HAZARD_INCOMPLETE)
        set_unsafe_reason(
            layout, task_interval, UNSAFE_INCOMPLETE,
            arena_printf(&layout->arena,
                         "version %s of %s is incomplete, and a task would hide it for good; mark its missing "
                         "partitions used, or the rest unused",
                         chunk->version, interval_format(chunk->interval).text));
    else
        set_unsafe_reason(
            layout, task_interval, UNSAFE_OVERLAP,
            arena_printf(&layout->arena,
                         "the chunks %s and %s overlap and share the version %s, so neither hides the other; "
                         "mark one of them unused, or ingest the interval again",
                         interval_format(chunk->interval).text, interval_format(hazard->other->interval).text,
                         chunk->version));
}

/* Druid's task would take all that the tombstone spans for its own, and replace rows there that it has not read. */
static void mark_endless_tombstone(struct layout *layout, const struct timeline_slice *slice)
{
    for (size_t i = layout_seek(layout, slice->interval.start_ms);
         i < layout->task_interval_count && layout->task_intervals[i].interval.start_ms < slice->interval.end_ms; i++) {
        struct task_interval *task_interval = &layout->task_intervals[i];
        if (task_interval->unsafe_reason == UNSAFE_NONE && task_interval->stale_segments > 0)
            set_unsafe_reason(
                layout, task_interval, UNSAFE_ENDLESS_TOMBSTONE,
                arena_printf(&layout->arena,
                             "the tombstone %s reaches from eternity into this bucket; Druid's Coordinator "
                             "marks it unused once it hides nothing, or do so yourself",
                             interval_format(slice->chunk->interval).text));
    }
}

void unsafe_reasons_find(struct layout *layout, const struct timeline *timeline)
{
    mark_bad_rows(layout);
    if (layout->task_interval_count > 0) {
        mark_eternity(layout, &layout->task_intervals[0]);
        mark_eternity(layout, &layout->task_intervals[layout->task_interval_count - 1]);
    }
    for (size_t i = 0; i < timeline->hazard_count; i++)
        mark_hazard(layout, &timeline->hazards[i]);
    for (size_t i = 0; i < timeline->slice_count; i++) {
        if (chunk_is_endless_tombstone(timeline->slices[i].chunk))
            mark_endless_tombstone(layout, &timeline->slices[i]);
    }
}
