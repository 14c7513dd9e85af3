#include "metadata/catalog/source.h"

struct placed_bad_row {
    struct bad_row row;
    struct row_version row_version;
};

/* Segments and their row versions are parallel arrays, so that the first can become the snapshot's without a copy. */
struct draft {
    struct {
        struct segment *items;
        size_t count, capacity;
    } segments;
    struct row_version_list row_versions;
    struct {
        const struct compaction_state **items; /* entry 0 is NULL; others may repeat */
        size_t count, capacity;
    } states;
    struct {
        struct placed_bad_row *items;
        size_t count, capacity;
    } bad_rows;
    struct arena arena;
};

static struct draft *draft_of(struct loaded_datasource *source)
{
    if (source->draft == NULL) {
        source->draft = mem_alloc(1, sizeof *source->draft);
        *LIST_PUSH(&source->draft->states) = NULL;
    }
    return source->draft;
}

static void drop_draft(struct loaded_datasource *source)
{
    struct draft *draft = source->draft;
    if (draft == NULL)
        return;
    mem_free(draft->segments.items);
    mem_free(draft->row_versions.items);
    mem_free(draft->states.items);
    mem_free(draft->bad_rows.items);
    arena_free(&draft->arena);
    mem_free(draft);
    source->draft = NULL;
}

static void set_state_index(struct segment *segment, size_t index)
{
    segment->state_index = index & ((1U << SEGMENT_STATE_BITS) - 1);
}

static void add_segment(struct draft *draft, const struct row *row)
{
    struct segment *segment = LIST_PUSH(&draft->segments);
    *segment = row->segment;
    bool repeats_version = segment > draft->segments.items && strcmp(segment[-1].version, segment->version) == 0;
    segment->version = repeats_version ? segment[-1].version : arena_strdup(&draft->arena, segment->version);
    if (shard_needs_detail(segment))
        segment->detail = shard_detail_copy(&draft->arena, segment->detail);
    if (row->state != NULL && row->state != draft->states.items[draft->states.count - 1])
        *LIST_PUSH(&draft->states) = row->state;
    set_state_index(segment, row->state != NULL ? draft->states.count - 1 : 0);
    *LIST_PUSH(&draft->row_versions) = row->row_version;
}

void source_add_row(struct map *sources, const struct row *row)
{
    size_t length = strlen(row->datasource);
    struct loaded_datasource *source = map_get(sources, row->datasource, length);
    if (source == NULL) {
        source = mem_alloc(1, sizeof *source);
        source->name = mem_strdup(row->datasource);
        map_put(sources, source->name, length, source);
    }
    struct draft *draft = draft_of(source);
    if (row->bad == NULL) {
        add_segment(draft, row);
        return;
    }
    *LIST_PUSH(&draft->bad_rows) = (struct placed_bad_row){
        {arena_strdup(&draft->arena, row->bad->id), row->bad->interval, arena_strdup(&draft->arena, row->bad->message)},
        row->row_version};
}

void source_forget_rows(struct loaded_datasource *source)
{
    mem_free(source->row_versions.items);
    source->row_versions = (struct row_version_list){0};
    source->has_gone_rows = true;
    drop_draft(source);
}

/* Two rows may claim one partition. Their row versions then decide, so that the order never depends on how they came.
 */
static int compare_placed(const struct segment *a, const struct row_version *a_row_version, const struct segment *b,
                          const struct row_version *b_row_version)
{
    int order = segment_compare(a, b);
    return order != 0 ? order : row_version_compare(a_row_version, b_row_version);
}

static int compare_positions(const void *left, const void *right, void *context)
{
    const struct draft *draft = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return compare_placed(&draft->segments.items[a], &draft->row_versions.items[a], &draft->segments.items[b],
                          &draft->row_versions.items[b]);
}

/* Sorts positions, and then moves each segment once, along the cycles of that permutation. */
static void sort_draft(struct draft *draft)
{
    struct segment *segments = draft->segments.items;
    struct row_version *row_versions = draft->row_versions.items;
    size_t count = draft->segments.count;
    uint32_t *from = mem_alloc(count, sizeof *from);
    for (uint32_t i = 0; i < count; i++)
        from[i] = i;
    qsort_r(from, count, sizeof *from, compare_positions, draft);
    for (uint32_t first = 0; first < count; first++) {
        struct segment segment = segments[first];
        struct row_version row_version = row_versions[first];
        uint32_t at = first;
        while (from[at] != first && from[at] != at) {
            uint32_t next = from[at];
            segments[at] = segments[next];
            row_versions[at] = row_versions[next];
            from[at] = at;
            at = next;
        }
        segments[at] = segment;
        row_versions[at] = row_version;
        from[at] = at;
    }
    mem_free(from);
}

static bool stays(const struct loaded_datasource *source, size_t row)
{
    return row < source->row_versions.count && source->row_versions.items[row].item != ROW_VERSION_GONE;
}

/* Merges from the back, into the draft's own arrays. */
static void merge_old_segments(struct draft *draft, const struct loaded_datasource *source, const struct snapshot *old)
{
    size_t added = draft->segments.count;
    size_t total = added;
    for (size_t i = 0; i < old->segment_count; i++)
        total += stays(source, i);
    struct segment *segments = draft->segments.items = mem_resize(draft->segments.items, total, sizeof *segments);
    struct row_version *row_versions = draft->row_versions.items =
        mem_resize(draft->row_versions.items, total, sizeof *row_versions);
    draft->segments.count = draft->segments.capacity = draft->row_versions.count = draft->row_versions.capacity = total;

    size_t first_old_state = draft->states.count;
    for (size_t i = 0; i < old->state_count; i++)
        *LIST_PUSH(&draft->states) = old->states[i];
    for (size_t i = old->segment_count; i-- > 0;) {
        if (!stays(source, i))
            continue;
        const struct row_version *row_version = &source->row_versions.items[i];
        while (added > 0 &&
               compare_placed(&segments[added - 1], &row_versions[added - 1], &old->segments[i], row_version) > 0) {
            segments[--total] = segments[--added];
            row_versions[total] = row_versions[added];
        }
        segments[--total] = old->segments[i];
        row_versions[total] = *row_version;
        set_state_index(&segments[total], first_old_state + old->segments[i].state_index);
    }
}

/* Leaves the states that are in use, each once, in the order of their first segments. */
static void number_states(struct draft *draft, const struct state_cache *cache)
{
    const struct compaction_state **states = mem_alloc(draft->states.count, sizeof *states);
    size_t *numbers = mem_alloc(draft->states.count, sizeof *numbers);
    size_t count = 1;
    struct map seen = {0};
    for (size_t i = 0; i < draft->segments.count; i++) {
        struct segment *segment = &draft->segments.items[i];
        size_t *number = &numbers[segment->state_index];
        if (*number == 0 && draft->states.items[segment->state_index] != NULL) {
            const struct compaction_state *state =
                state_cache_current(cache, draft->states.items[segment->state_index]);
            const struct compaction_state **slot = map_get(&seen, &state, sizeof state);
            if (slot == NULL) {
                slot = &states[count++];
                *slot = state;
                map_put(&seen, slot, sizeof *slot, slot);
            }
            *number = (size_t)(slot - states);
        }
        set_state_index(segment, *number);
    }
    mem_free(draft->states.items);
    draft->states.items = states;
    draft->states.count = count;
    map_free(&seen);
    mem_free(numbers);
}

static int compare_bad_rows(const void *left, const void *right)
{
    const struct placed_bad_row *a = left;
    const struct placed_bad_row *b = right;
    return strcmp(a->row.id, b->row.id);
}

/* All the bad rows by id, with their row versions put after those of the segments. */
static const struct bad_row *merge_bad_rows(struct draft *draft, const struct loaded_datasource *source,
                                            const struct snapshot *old)
{
    for (size_t i = 0; i < old->bad_row_count; i++)
        if (stays(source, old->segment_count + i))
            *LIST_PUSH(&draft->bad_rows) =
                (struct placed_bad_row){old->bad_rows[i], source->row_versions.items[old->segment_count + i]};
    mem_sort(draft->bad_rows.items, draft->bad_rows.count, sizeof *draft->bad_rows.items, compare_bad_rows);
    struct bad_row *rows = arena_alloc(&draft->arena, draft->bad_rows.count, sizeof *rows);
    for (size_t i = 0; i < draft->bad_rows.count; i++) {
        rows[i] = draft->bad_rows.items[i].row;
        *LIST_PUSH(&draft->row_versions) = draft->bad_rows.items[i].row_version;
    }
    return rows;
}

bool source_has_changed(const struct loaded_datasource *source, const struct state_cache *states)
{
    if (source->draft != NULL || source->has_gone_rows)
        return true;
    for (size_t i = 1; i < source->snapshot->state_count; i++)
        if (state_cache_current(states, source->snapshot->states[i]) != source->snapshot->states[i])
            return true;
    return false;
}

void source_update(struct loaded_datasource *source, const struct state_cache *states)
{
    static const struct snapshot empty;
    const struct snapshot *old = source->snapshot != NULL ? source->snapshot : &empty;
    struct draft *draft = draft_of(source);
    sort_draft(draft);
    merge_old_segments(draft, source, old);
    number_states(draft, states);
    const struct bad_row *bad_rows = merge_bad_rows(draft, source, old);
    struct snapshot contents = {
        .datasource = source->name,
        .segments = draft->segments.items,
        .segment_count = draft->segments.count,
        .states = draft->states.items,
        .state_count = draft->states.count,
        .bad_rows = bad_rows,
        .bad_row_count = draft->bad_rows.count,
    };
    if (old == &empty || !snapshot_equal(old, &contents)) {
        const struct snapshot *next = NULL;
        if (draft->row_versions.count > 0) {
            next = snapshot_adopt(&contents, draft->segments.items);
            draft->segments.items = NULL;
        }
        snapshot_release(source->snapshot);
        source->snapshot = next;
    }
    mem_free(source->row_versions.items);
    source->row_versions = draft->row_versions;
    source->has_gone_rows = false;
    draft->row_versions.items = NULL;
    drop_draft(source);
}

void source_free(struct loaded_datasource *source)
{
    source_forget_rows(source);
    snapshot_release(source->snapshot);
    mem_free(source->name);
    mem_free(source);
}
