#include "segment/snapshot.h"

#include "common/map.h"

#include <string.h>

struct owned_snapshot {
    struct snapshot snapshot;
    struct segment *segments;
    struct arena arena; /* all the rest */
};

const struct segment_detail *shard_detail_copy(struct arena *arena, const struct segment_detail *detail)
{
    if (detail == NULL)
        return NULL;
    struct segment_detail *copy = arena_copy(arena, detail, 1, sizeof *detail);
    copy->start = arena_strdup(arena, detail->start);
    copy->end = arena_strdup(arena, detail->end);
    return copy;
}

/* Copies of the details, of which those that hold only columns are made once. */
struct detail_copies {
    struct arena *arena;
    struct arena scratch;
    struct map by_columns;
    struct map by_address; /* of an original */
};

static struct segment_detail *copy_columns(struct detail_copies *copies, const struct segment_columns *columns)
{
    const char *key = segment_columns_key(columns, &copies->scratch);
    struct segment_detail *copy = map_get(&copies->by_columns, key, strlen(key));
    if (copy == NULL) {
        copy = arena_alloc(copies->arena, 1, sizeof *copy);
        copy->columns = segment_columns_copy(columns, copies->arena);
        map_put(&copies->by_columns, key, strlen(key), copy);
    }
    return copy;
}

static const struct segment_detail *copy_detail(struct detail_copies *copies, const struct segment *segment)
{
    const struct segment_columns *columns = segment_columns(segment);
    if (segment->detail != NULL && shard_needs_detail(segment)) {
        struct segment_detail detail = *segment->detail;
        if (columns != NULL)
            detail.columns = copy_columns(copies, columns)->columns;
        return shard_detail_copy(copies->arena, &detail);
    }
    if (columns == NULL)
        return NULL;
    uintptr_t address = (uintptr_t)columns;
    struct segment_detail *copy = map_get(&copies->by_address, &address, sizeof address);
    if (copy == NULL) {
        copy = copy_columns(copies, columns);
        map_put(&copies->by_address, arena_copy(&copies->scratch, &address, 1, sizeof address), sizeof address, copy);
    }
    return copy;
}

/* Neighbours with one version share its text. */
static void own_segment_parts(struct arena *arena, struct segment *segments, size_t count)
{
    struct detail_copies copies = {.arena = arena};
    const char *version = NULL;
    for (size_t i = 0; i < count; i++) {
        if (version == NULL || strcmp(version, segments[i].version) != 0)
            version = arena_strdup(arena, segments[i].version);
        segments[i].version = version;
        segments[i].detail = copy_detail(&copies, &segments[i]);
    }
    map_free(&copies.by_columns);
    map_free(&copies.by_address);
    arena_free(&copies.scratch);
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
    mem_free(owned->segments);
    arena_free(&owned->arena);
    mem_free(owned);
}

static bool details_equal(const struct segment_detail *a, const struct segment_detail *b)
{
    if (a == NULL || b == NULL || a == b)
        return a == b;
    return text_equal(a->start, b->start) && text_equal(a->end, b->end) && a->root_start == b->root_start &&
           a->root_end == b->root_end && a->minor_version == b->minor_version && a->group_size == b->group_size &&
           text_equal(a->columns.dimensions, b->columns.dimensions) &&
           text_equal(a->columns.metrics, b->columns.metrics) && a->columns.is_clustered == b->columns.is_clustered;
}

static bool segments_equal(const struct segment *a, const struct segment *b)
{
    return segment_compare(a, b) == 0 && a->size_bytes == b->size_bytes && a->created_ms == b->created_ms &&
           a->rows == b->rows && a->core_count == b->core_count && a->shard_type == b->shard_type &&
           a->upgraded == b->upgraded && details_equal(a->detail, b->detail);
}

static bool bad_rows_equal(const struct bad_row *a, const struct bad_row *b)
{
    return text_equal(a->id, b->id) && interval_equal(a->interval, b->interval) && text_equal(a->message, b->message);
}

bool snapshot_equal(const struct snapshot *a, const struct snapshot *b)
{
    if (a->segment_count != b->segment_count || a->bad_row_count != b->bad_row_count)
        return false;
    for (size_t i = 0; i < a->segment_count; i++)
        if (!segments_equal(&a->segments[i], &b->segments[i]) ||
            a->states[a->segments[i].state_index] != b->states[b->segments[i].state_index])
            return false;
    for (size_t i = 0; i < a->bad_row_count; i++)
        if (!bad_rows_equal(&a->bad_rows[i], &b->bad_rows[i]))
            return false;
    return true;
}
