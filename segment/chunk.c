#include "segment/chunk.h"

#include "common/text.h"

static bool has_boundaries(const struct segment *segment)
{
    return segment->core_count < 0 && (segment->shard_type == SHARD_RANGE || segment->shard_type == SHARD_SINGLE);
}

static bool is_numbered(const struct segment *segment)
{
    return shard_can_upgrade((enum shard_type)segment->shard_type) && !has_boundaries(segment);
}

static bool starts_core(const struct segment *segment)
{
    if (has_boundaries(segment))
        return segment->detail->start == NULL;
    return !is_numbered(segment) || segment->core_count == 0 || segment->partition == 0;
}

static bool ends_core(const struct segment *segment)
{
    if (has_boundaries(segment))
        return segment->detail->end == NULL;
    return !is_numbered(segment) || segment->core_count == 0 || segment->partition == segment->core_count - 1;
}

static bool abuts(const struct segment *segment, const struct segment *next)
{
    if (has_boundaries(segment))
        return has_boundaries(next) && next->detail->start != NULL &&
               text_equal(next->detail->start, segment->detail->end);
    return is_numbered(next) && (next->partition >= next->core_count || next->partition - 1 == segment->partition);
}

/* Whatever follows the core's end was appended, and may have gaps. */
static bool core_is_whole(const struct segment *segments, size_t count)
{
    if (count == 0 || !starts_core(&segments[0]))
        return false;
    for (size_t i = 0; !ends_core(&segments[i]); i++) {
        if (i + 1 == count || !abuts(&segments[i], &segments[i + 1]))
            return false;
    }
    return true;
}

/* Segments that together replace the root partitions [start, end). An ordinary segment is a group by itself. */
struct group {
    int64_t start;
    int64_t end;
    int32_t minor_version;
    bool full;
    bool hidden;
    const struct segment *members;
    size_t member_count;
};

static struct group group_of(const struct segment *segment)
{
    if (segment->shard_type != SHARD_NUMBERED_OVERWRITE)
        return (struct group){.start = segment->partition, .end = segment->partition + INT64_C(1), .members = segment};
    const struct segment_detail *detail = segment->detail;
    return (struct group){detail->root_start, detail->root_end, detail->minor_version, .members = segment};
}

/* Puts each group before those that it could hide. */
static int group_compare(struct group a, struct group b)
{
    if (a.start != b.start)
        return a.start < b.start ? -1 : 1;
    if (a.end != b.end)
        return a.end > b.end ? -1 : 1;
    return (a.minor_version < b.minor_version) - (a.minor_version > b.minor_version);
}

static int compare_by_group(const void *left, const void *right)
{
    int order = group_compare(group_of(left), group_of(right));
    return order != 0 ? order : segment_compare(left, right);
}

static size_t find_groups(const struct segment *sorted, size_t count, struct group *groups)
{
    size_t group_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct group own = group_of(&sorted[i]);
        if (group_count == 0 || group_compare(groups[group_count - 1], own) != 0)
            groups[group_count++] = own;
        struct group *group = &groups[group_count - 1];
        group->member_count++;
        group->full = sorted[i].shard_type != SHARD_NUMBERED_OVERWRITE ||
                      (int64_t)group->member_count >= sorted[i].detail->group_size;
    }
    return group_count;
}

/* Root ranges nest, so a stack of the full groups around the current one is enough. */
static void hide_replaced(struct group *groups, size_t count)
{
    const struct group **around = mem_alloc(count, sizeof *around);
    size_t depth = 0;
    for (struct group *group = groups; group < groups + count; group++) {
        while (depth > 0 && around[depth - 1]->end < group->end)
            depth--;
        group->hidden = depth > 0 && around[depth - 1]->minor_version > group->minor_version;
        if (group->full && !group->hidden)
            around[depth++] = group;
    }
    mem_free(around);
}

/* A place where a visible full group starts or ends. Edges of one `stretch` have no gap between them. */
struct edge {
    int64_t root;
    size_t stretch;
};

static int edge_compare(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;
    return (a->root > b->root) - (a->root < b->root);
}

/* A group that lacks members waits unseen while full ones tile its range. False if one can't, and so shows. */
static bool hide_waiting(struct group *groups, size_t count)
{
    struct edge *edges = mem_alloc(count, 2 * sizeof *edges);
    size_t edge_count = 0;
    size_t stretch = 0;
    for (const struct group *group = groups; group < groups + count; group++) {
        if (!group->full || group->hidden || (edge_count > 0 && group->start < edges[edge_count - 1].root))
            continue;
        if (edge_count == 0 || group->start > edges[edge_count - 1].root)
            edges[edge_count++] = (struct edge){group->start, ++stretch};
        edges[edge_count++] = (struct edge){group->end, stretch};
    }
    bool all_wait = true;
    for (struct group *group = groups; group < groups + count; group++) {
        if (group->full || group->hidden)
            continue;
        const struct edge *start =
            bsearch(&(struct edge){group->start, 0}, edges, edge_count, sizeof *edges, edge_compare);
        const struct edge *end = bsearch(&(struct edge){group->end, 0}, edges, edge_count, sizeof *edges, edge_compare);
        group->hidden = start != NULL && end != NULL && start->stretch == end->stretch;
        all_wait = all_wait && group->hidden;
    }
    mem_free(edges);
    return all_wait;
}

static void resolve_overwrites(struct arena *arena, struct chunk *chunk)
{
    struct segment *sorted = mem_copy(chunk->segments, chunk->segment_count, sizeof *sorted);
    mem_sort(sorted, chunk->segment_count, sizeof *sorted, compare_by_group);
    struct group *groups = mem_alloc(chunk->segment_count, sizeof *groups);
    size_t group_count = find_groups(sorted, chunk->segment_count, groups);
    hide_replaced(groups, group_count);
    bool all_full = hide_waiting(groups, group_count);

    struct segment *shown = arena_alloc(arena, chunk->segment_count, sizeof *shown);
    uint32_t count = 0;
    for (const struct group *group = groups; group < groups + group_count; group++) {
        for (size_t i = 0; i < group->member_count && !group->hidden; i++)
            shown[count++] = group->members[i];
    }
    chunk->complete = all_full && core_is_whole(shown, count);
    mem_sort(shown, count, sizeof *shown, segment_compare);
    chunk->segments = shown;
    chunk->segment_count = count;
    mem_free(groups);
    mem_free(sorted);
}

struct chunk chunk_build(struct arena *arena, const struct segment *segments, size_t count)
{
    struct chunk chunk = {
        .interval = segments->interval,
        .version = segments->version,
        .segments = segments,
        .segment_count = (uint32_t)count,
    };
    for (size_t i = 0; i < count; i++) {
        if (segments[i].shard_type == SHARD_NUMBERED_OVERWRITE) {
            resolve_overwrites(arena, &chunk);
            return chunk;
        }
    }
    chunk.complete = core_is_whole(segments, count);
    return chunk;
}
