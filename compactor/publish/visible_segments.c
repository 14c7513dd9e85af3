#include "compactor/publish/visible_segments.h"

/* A chunk's visible slices. */
struct view {
    struct interval *slices;
    size_t count;
};

static struct view *group_slices(const struct timeline *timeline, struct arena *arena)
{
    struct view *views = arena_alloc(arena, timeline->chunk_count, sizeof *views);
    for (size_t i = 0; i < timeline->slice_count; i++)
        views[timeline->slices[i].chunk - timeline->chunks].count++;
    for (size_t i = 0; i < timeline->chunk_count; i++)
        views[i] = (struct view){arena_alloc(arena, views[i].count, sizeof(struct interval)), 0};
    for (size_t i = 0; i < timeline->slice_count; i++) {
        struct view *view = &views[timeline->slices[i].chunk - timeline->chunks];
        view->slices[view->count++] = timeline->slices[i].interval;
    }
    return views;
}

struct listing listing_build(struct row_list *rows)
{
    struct segment *segments = arena_alloc(&rows->arena, rows->count, sizeof *segments);
    size_t used_count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->items[i].used)
            segments[used_count++] = rows->items[i].segment;
    }
    struct shown *items = arena_alloc(&rows->arena, used_count, sizeof *items);
    struct listing listing = {.items = items, .timeline = timeline_build(&rows->arena, segments, used_count)};
    const struct view *views = group_slices(&listing.timeline, &rows->arena);
    for (size_t i = 0; i < listing.timeline.chunk_count; i++) {
        const struct chunk *chunk = &listing.timeline.chunks[i];
        for (size_t k = 0; k < chunk->segment_count && chunk->visible; k++) {
            const struct segment_row *row =
                bsearch(&chunk->segments[k], rows->items, rows->count, sizeof *row, segment_compare);
            items[listing.count++] = (struct shown){row, views[i].slices, views[i].count};
        }
    }
    return listing;
}

static int compare_with_shown(const void *segment, const void *shown)
{
    return segment_compare(segment, ((const struct shown *)shown)->row);
}

const struct shown *listing_find(const struct listing *listing, const struct task_input *input)
{
    const struct segment key = {.interval = input->interval, .version = input->version, .partition = input->partition};
    return bsearch(&key, listing->items, listing->count, sizeof *listing->items, compare_with_shown);
}

bool listing_digest(const struct listing *listing, const struct task_record *task, struct digest *digest,
                    struct error *err)
{
    struct buffer text = {0};
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        if (!input->rewritten)
            continue;
        const struct shown *shown = listing_find(listing, input);
        if (shown == NULL) {
            buffer_set_size(&text, 0);
            segment_add_id(&text, task->datasource, input->interval, input->version, input->partition);
            error_set(err, ERROR_CONFLICT, "its input %s was replaced or marked unused", text.data);
            buffer_free(&text);
            return false;
        }
        buffer_add_text(&text, shown->row->file);
        buffer_add(&text, shown->slices, shown->slice_count * sizeof *shown->slices);
    }
    *digest = text_sha256(buffer_text(&text), text.size);
    buffer_free(&text);
    return true;
}

bool shown_is_tombstone(const struct shown *shown)
{
    return shown->row->segment.shard_type == SHARD_TOMBSTONE;
}
