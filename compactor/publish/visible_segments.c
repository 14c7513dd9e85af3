#include "compactor/publish/visible_segments.h"

/* A chunk's visible slices. */
struct visible_slices {
    struct interval *slices;
    size_t count;
};

static struct visible_slices *group_slices(const struct timeline *timeline, struct arena *arena)
{
    struct visible_slices *views = arena_alloc(arena, timeline->chunk_count, sizeof *views);
    for (size_t i = 0; i < timeline->slice_count; i++)
        views[timeline->slices[i].chunk - timeline->chunks].count++;
    for (size_t i = 0; i < timeline->chunk_count; i++)
        views[i] = (struct visible_slices){arena_alloc(arena, views[i].count, sizeof(struct interval)), 0};
    for (size_t i = 0; i < timeline->slice_count; i++) {
        struct visible_slices *view = &views[timeline->slices[i].chunk - timeline->chunks];
        view->slices[view->count++] = timeline->slices[i].interval;
    }
    return views;
}

struct visible_segments visible_segments_build(struct row_list *rows)
{
    struct segment *segments = arena_alloc(&rows->arena, rows->count, sizeof *segments);
    size_t used_count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].used)
            segments[used_count++] = rows->items[i].data.segment;
    }
    struct visible_segment *items = arena_alloc(&rows->arena, used_count, sizeof *items);
    struct visible_segments visible = {.items = items, .timeline = timeline_build(&rows->arena, segments, used_count)};
    const struct visible_slices *views = group_slices(&visible.timeline, &rows->arena);
    for (size_t i = 0; i < visible.timeline.chunk_count; i++) {
        const struct chunk *chunk = &visible.timeline.chunks[i];
        for (size_t k = 0; k < chunk->segment_count && chunk->visible; k++) {
            const struct segment_row *row =
                bsearch(&chunk->segments[k], rows->items, rows->count, sizeof *row, segment_compare);
            items[visible.count++] = (struct visible_segment){row, views[i].slices, views[i].count};
        }
    }
    return visible;
}

static int compare_with_visible(const void *segment, const void *item)
{
    return segment_compare(segment, ((const struct visible_segment *)item)->row);
}

const struct visible_segment *visible_segments_find(const struct visible_segments *visible,
                                                    const struct task_input *input)
{
    const struct segment key = {.interval = input->interval, .version = input->version, .partition = input->partition};
    return bsearch(&key, visible->items, visible->count, sizeof *visible->items, compare_with_visible);
}

bool visible_segments_digest(const struct visible_segments *visible, const struct task_record *task,
                             struct digest *digest, struct error *err)
{
    struct buffer text = {0};
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        if (!input->rewritten)
            continue;
        const struct visible_segment *segment = visible_segments_find(visible, input);
        if (segment == NULL) {
            buffer_set_size(&text, 0);
            segment_add_id(&text, task->datasource, input->interval, input->version, input->partition);
            error_set(err, ERROR_CONFLICT, "its input %s was replaced or marked unused", text.data);
            buffer_free(&text);
            return false;
        }
        buffer_add_text(&text, row_file(segment->row));
        buffer_add(&text, segment->slices, segment->slice_count * sizeof *segment->slices);
    }
    *digest = text_sha256(buffer_text(&text), text.size);
    buffer_free(&text);
    return true;
}

bool visible_segment_is_tombstone(const struct visible_segment *segment)
{
    return data_segment_is_tombstone(&segment->row->data);
}
