/* timeline.c: chunks that overlap in time form a cluster. Their ends cut the cluster into cells, and each chunk,
 * from the newest version down, claims those of its cells that are still free. */
#include "segment/timeline.h"

#include "common/search.h"

struct slice_list {
    struct timeline_slice *items;
    size_t count, capacity;
};

struct hazard_list {
    struct hazard *items;
    size_t count, capacity;
};

/* Lasts until the next cell starts. The last one only marks the end. */
struct time_cell {
    int64_t start_ms;
    size_t skip; /* its own index while it is free; else a later cell with no free one in between */
    struct chunk *owner;
};

struct overlapping_chunks {
    struct chunk *chunks;
    size_t count;
    struct time_cell *cells;
    size_t cell_count;
    struct hazard *hazards; /* one for each chunk; `chunk` is NULL where there is none */
};

static int cell_compare(const void *left, const void *right)
{
    const struct time_cell *a = left;
    const struct time_cell *b = right;
    return (a->start_ms > b->start_ms) - (a->start_ms < b->start_ms);
}

static void cut_cells(struct overlapping_chunks *cluster)
{
    struct time_cell *cells = mem_alloc(cluster->count, 2 * sizeof *cells);
    for (size_t i = 0; i < cluster->count; i++) {
        cells[2 * i].start_ms = cluster->chunks[i].interval.start_ms;
        cells[2 * i + 1].start_ms = cluster->chunks[i].interval.end_ms;
    }
    mem_sort(cells, 2 * cluster->count, sizeof *cells, cell_compare);
    size_t count = 1;
    for (size_t i = 1; i < 2 * cluster->count; i++) {
        if (cells[i].start_ms != cells[count - 1].start_ms) {
            cells[count] = (struct time_cell){.start_ms = cells[i].start_ms, .skip = count};
            count++;
        }
    }
    cluster->cells = cells;
    cluster->cell_count = count;
}

/* The first free cell from `index` on. Shortens the path as it goes. */
static size_t next_free(struct time_cell *cells, size_t index)
{
    while (cells[index].skip != index) {
        cells[index].skip = cells[cells[index].skip].skip;
        index = cells[index].skip;
    }
    return index;
}

static size_t first_free(struct overlapping_chunks *cluster, const struct chunk *chunk)
{
    const struct time_cell key = {.start_ms = chunk->interval.start_ms};
    const struct time_cell *cell = bsearch(&key, cluster->cells, cluster->cell_count, sizeof key, cell_compare);
    return next_free(cluster->cells, (size_t)(cell - cluster->cells));
}

static void flag(struct overlapping_chunks *cluster, enum hazard_kind kind, const struct chunk *chunk,
                 const struct chunk *other)
{
    cluster->hazards[chunk - cluster->chunks] = (struct hazard){kind, chunk, other};
}

/* `peers` share a version and are in the order of their intervals. */
static void find_hazards(struct overlapping_chunks *cluster, struct chunk *const *peers, size_t count)
{
    const struct chunk *furthest = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct chunk *chunk = peers[i];
        int64_t free_ms = cluster->cells[first_free(cluster, chunk)].start_ms;
        if (free_ms >= chunk->interval.end_ms)
            continue;
        if (!chunk->complete) {
            flag(cluster, HAZARD_INCOMPLETE, chunk, NULL);
            continue;
        }
        if (furthest != NULL && free_ms < furthest->interval.end_ms) {
            flag(cluster, HAZARD_OVERLAP, chunk, furthest);
            flag(cluster, HAZARD_OVERLAP, furthest, chunk);
        }
        if (furthest == NULL || chunk->interval.end_ms > furthest->interval.end_ms)
            furthest = chunk;
    }
}

static void claim_cells(struct overlapping_chunks *cluster, struct chunk *chunk)
{
    struct time_cell *cells = cluster->cells;
    for (size_t i = first_free(cluster, chunk); cells[i].start_ms < chunk->interval.end_ms; i = next_free(cells, i)) {
        cells[i].owner = chunk;
        cells[i].skip = i + 1;
        chunk->visible = true;
    }
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct chunk *a = *(struct chunk *const *)left;
    const struct chunk *b = *(struct chunk *const *)right;
    int order = segment_version_compare(b->version, a->version);
    return order != 0 ? order : interval_compare(a->interval, b->interval);
}

static void claim_by_version(struct overlapping_chunks *cluster)
{
    struct chunk **order = mem_alloc(cluster->count, sizeof *order);
    for (size_t i = 0; i < cluster->count; i++)
        order[i] = &cluster->chunks[i];
    mem_sort(order, cluster->count, sizeof *order, compare_newest_first);
    for (size_t first = 0; first < cluster->count;) {
        size_t end = first + 1;
        while (end < cluster->count && segment_version_compare(order[end]->version, order[first]->version) == 0)
            end++;
        find_hazards(cluster, order + first, end - first);
        for (; first < end; first++) {
            if (order[first]->complete)
                claim_cells(cluster, order[first]);
        }
    }
    mem_free(order);
}

static void resolve_cluster(struct chunk *chunks, size_t count, struct slice_list *slices, struct hazard_list *hazards)
{
    if (count == 1 && chunks->complete && chunks->interval.start_ms < chunks->interval.end_ms) {
        chunks->visible = true;
        *LIST_PUSH(slices) = (struct timeline_slice){chunks->interval, chunks};
        return;
    }
    struct overlapping_chunks cluster = {
        .chunks = chunks, .count = count, .hazards = mem_alloc(count, sizeof(struct hazard))};
    cut_cells(&cluster);
    claim_by_version(&cluster);
    for (const struct time_cell *cell = cluster.cells; cell + 1 < cluster.cells + cluster.cell_count; cell++) {
        if (cell->owner == NULL)
            continue;
        if (slices->count > 0 && cell > cluster.cells && cell[-1].owner == cell->owner)
            slices->items[slices->count - 1].interval.end_ms = cell[1].start_ms;
        else
            *LIST_PUSH(slices) = (struct timeline_slice){{cell->start_ms, cell[1].start_ms}, cell->owner};
    }
    for (size_t i = 0; i < count; i++) {
        if (cluster.hazards[i].chunk != NULL)
            *LIST_PUSH(hazards) = cluster.hazards[i];
    }
    mem_free(cluster.hazards);
    mem_free(cluster.cells);
}

static size_t chunk_end(const struct segment *segments, size_t first, size_t count)
{
    size_t end = first + 1;
    while (end < count && interval_equal(segments[end].interval, segments[first].interval) &&
           segment_version_compare(segments[end].version, segments[first].version) == 0)
        end++;
    return end;
}

static struct chunk *build_chunks(struct arena *arena, const struct segment *segments, size_t count,
                                  size_t *chunk_count)
{
    *chunk_count = 0;
    for (size_t first = 0; first < count; first = chunk_end(segments, first, count))
        ++*chunk_count;
    struct chunk *chunks = arena_alloc(arena, *chunk_count, sizeof *chunks);
    for (size_t i = 0, first = 0; first < count; i++) {
        size_t end = chunk_end(segments, first, count);
        chunks[i] = chunk_build(arena, segments + first, end - first);
        first = end;
    }
    return chunks;
}

struct timeline timeline_build(struct arena *arena, const struct segment *segments, size_t count)
{
    size_t chunk_count;
    struct chunk *chunks = build_chunks(arena, segments, count, &chunk_count);
    struct slice_list slices = {0};
    struct hazard_list hazards = {0};
    for (size_t first = 0; first < chunk_count;) {
        int64_t reach_ms = chunks[first].interval.end_ms;
        size_t end = first + 1;
        for (; end < chunk_count && chunks[end].interval.start_ms < reach_ms; end++)
            reach_ms = MAX_OF(reach_ms, chunks[end].interval.end_ms);
        resolve_cluster(chunks + first, end - first, &slices, &hazards);
        first = end;
    }
    struct timeline timeline = {
        .chunks = chunks,
        .chunk_count = chunk_count,
        .slices = arena_copy(arena, slices.items, slices.count, sizeof *slices.items),
        .slice_count = slices.count,
        .hazards = arena_copy(arena, hazards.items, hazards.count, sizeof *hazards.items),
        .hazard_count = hazards.count,
    };
    mem_free(slices.items);
    mem_free(hazards.items);
    return timeline;
}

size_t timeline_seek(const struct timeline *timeline, int64_t instant_ms)
{
    return SEARCH_FIRST_ABOVE(timeline->slices, timeline->slice_count, interval.end_ms, instant_ms);
}
