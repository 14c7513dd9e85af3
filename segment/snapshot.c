#include "segment/snapshot.h"

#include "common/arena.h"

#include <string.h>

struct owned_snapshot {
    struct snapshot snapshot;
    struct segment *segments;
    struct arena arena; /* all the rest */
};

static const struct shard_detail *copy_detail(struct arena *arena, const struct shard_detail *detail)
{
    struct shard_detail *copy = arena_copy(arena, detail, 1, sizeof *detail);
    copy->start = arena_strdup(arena, detail->start);
    copy->end = arena_strdup(arena, detail->end);
    return copy;
}

/* Neighbours with one version share its text. */
static void own_segment_parts(struct arena *arena, struct segment *segments, size_t count)
{
    const char *version = NULL;
    for (size_t i = 0; i < count; i++) {
        if (version == NULL || strcmp(version, segments[i].version) != 0)
            version = arena_strdup(arena, segments[i].version);
        segments[i].version = version;
        if (segments[i].detail != NULL)
            segments[i].detail = copy_detail(arena, segments[i].detail);
    }
}

const struct snapshot *snapshot_adopt(const struct snapshot *contents, struct segment *segments)
{
    struct owned_snapshot *owned = mem_alloc(1, sizeof *owned);
    struct arena *arena = &owned->arena;
    owned->segments = segments;
    own_segment_parts(arena, segments, contents->segment_count);

    size_t state_count = MAX_OF(contents->state_count, 1);
    const struct compaction_state **states = arena_alloc(arena, state_count, sizeof *states);
    for (size_t i = 1; i < state_count; i++)
        states[i] = state_retain(contents->states[i]);

    struct bad_row *bad_rows = arena_alloc(arena, contents->bad_row_count, sizeof *bad_rows);
    for (size_t i = 0; i < contents->bad_row_count; i++) {
        const struct bad_row *row = &contents->bad_rows[i];
        bad_rows[i] = (struct bad_row){arena_strdup(arena, row->id), row->interval, arena_strdup(arena, row->message)};
    }

    owned->snapshot = (struct snapshot){
        .datasource = arena_strdup(arena, contents->datasource),
        .segments = segments,
        .segment_count = contents->segment_count,
        .states = states,
        .state_count = state_count,
        .bad_rows = bad_rows,
        .bad_row_count = contents->bad_row_count,
    };
    return &owned->snapshot;
}

const struct snapshot *snapshot_new(const struct snapshot *contents)
{
    struct segment *segments = mem_copy(contents->segments, contents->segment_count, sizeof *segments);
    mem_sort(segments, contents->segment_count, sizeof *segments, segment_compare);
    return snapshot_adopt(contents, segments);
}

const struct snapshot *snapshot_retain(const struct snapshot *snapshot)
{
    refcount_retain(&snapshot->refs);
    return snapshot;
}

void snapshot_release(const struct snapshot *snapshot)
{
    if (snapshot == NULL || !refcount_release(&snapshot->refs))
        return;
    struct owned_snapshot *owned = (struct owned_snapshot *)snapshot;
    for (size_t i = 0; i < snapshot->state_count; i++)
        state_release(snapshot->states[i]);
    free(owned->segments);
    arena_free(&owned->arena);
    free(owned);
}
