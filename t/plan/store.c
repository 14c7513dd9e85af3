#include "t/plan/store.h"

#include "metadata/ledger/record.h"
#include "segment/timeline.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum {
    DEFAULT_ROWS_PER_SEGMENT = 5000000
};

struct segment_list {
    struct segment *items;
    size_t count, capacity;
};

void store_free(struct store *store)
{
    for (size_t i = 0; i < store->tables.count; i++) {
        struct table *table = store->tables.items[i];
        for (size_t k = 0; k < table->states.count; k++)
            state_release(table->states.items[k]);
        snapshot_release(table->snapshot);
        mem_free(table->segments.items);
        mem_free((void *)table->states.items);
        mem_free(table->bad_rows.items);
    }
    mem_free((void *)store->tables.items);
    if (store->pool != NULL)
        state_pool_release(store->pool);
    arena_free(&store->arena);
}

struct table *store_table(struct store *store, const char *datasource)
{
    size_t at = store->tables.count;
    while (at > 0 && strcmp(store->tables.items[at - 1]->datasource, datasource) > 0)
        at--;
    if (at > 0 && strcmp(store->tables.items[at - 1]->datasource, datasource) == 0)
        return store->tables.items[at - 1];
    struct table *table = arena_alloc(&store->arena, 1, sizeof *table);
    table->datasource = arena_strdup(&store->arena, datasource);
    *LIST_PUSH(&table->states) = NULL;
    (void)LIST_PUSH(&store->tables);
    struct table **tables = store->tables.items;
    memmove((void *)&tables[at + 1], (void *)&tables[at], (store->tables.count - 1 - at) * sizeof *tables);
    tables[at] = table;
    return table;
}

const char *store_new_version(struct store *store)
{
    return arena_printf(&store->arena, "v%08" PRId64, ++store->versions);
}

uint32_t store_intern(struct store *store, struct table *table, const struct json *json)
{
    if (store->pool == NULL)
        store->pool = state_pool_new();
    struct error err;
    const struct compaction_state *state = state_pool_intern(store->pool, json, NULL, &err);
    assert(state != NULL);
    for (uint32_t i = 1; i < table->states.count; i++) {
        if (table->states.items[i] == state) {
            state_release(state);
            return i;
        }
    }
    *LIST_PUSH(&table->states) = state;
    return (uint32_t)table->states.count - 1;
}

static void table_changed(struct table *table)
{
    snapshot_release(table->snapshot);
    table->snapshot = NULL;
}

void table_add(struct table *table, const struct segment *segments, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = table->segments.count;
        (void)LIST_PUSH(&table->segments);
        struct segment *items = table->segments.items;
        for (; at > 0 && segment_compare(&items[at - 1], &segments[i]) > 0; at--)
            items[at] = items[at - 1];
        items[at] = segments[i];
    }
    table_changed(table);
}

/* The timeline of the segments that overlap the interval, which is the whole table's within that interval. */
static struct timeline timeline_within(const struct table *table, struct interval interval, struct arena *arena)
{
    struct segment_list near = {0};
    for (size_t i = 0; i < table->segments.count; i++) {
        if (interval_overlaps(table->segments.items[i].interval, interval))
            *LIST_PUSH(&near) = table->segments.items[i];
    }
    const struct segment *segments = arena_copy(arena, near.items, near.count, sizeof *segments);
    mem_free(near.items);
    return timeline_build(arena, segments, near.count);
}

void table_allocate(struct store *store, struct table *table, struct segment *segment)
{
    struct arena arena = {0};
    struct timeline timeline = timeline_within(table, segment->interval, &arena);
    size_t at = timeline_seek(&timeline, segment->interval.start_ms);
    if (at < timeline.slice_count && interval_overlaps(timeline.slices[at].interval, segment->interval) &&
        !interval_reaches_eternity(timeline.slices[at].chunk->interval)) {
        const struct chunk *chunk = timeline.slices[at].chunk;
        const struct segment *last = &chunk->segments[chunk->segment_count - 1];
        segment->interval = chunk->interval;
        segment->version = chunk->version;
        segment->partition = last->partition + 1;
        segment->core_count = last->core_count;
    } else {
        segment->version = store_new_version(store);
    }
    arena_free(&arena);
}

static bool is_hidden(const struct timeline *timeline, const struct segment *segment)
{
    for (size_t i = 0; i < timeline->chunk_count; i++) {
        const struct chunk *chunk = &timeline->chunks[i];
        if (interval_equal(chunk->interval, segment->interval) && strcmp(chunk->version, segment->version) == 0)
            return chunk->complete && !chunk->visible;
    }
    return false;
}

void table_tidy(struct table *table, struct interval interval)
{
    struct arena arena = {0};
    struct timeline timeline = timeline_within(table, interval, &arena);
    size_t kept = 0;
    for (size_t i = 0; i < table->segments.count; i++) {
        const struct segment *segment = &table->segments.items[i];
        if (!interval_contains(interval, segment->interval) || !is_hidden(&timeline, segment))
            table->segments.items[kept++] = *segment;
    }
    if (kept < table->segments.count)
        table_changed(table);
    table->segments.count = kept;
    arena_free(&arena);
}

/* The part of `amount`, spread evenly over `whole`, that lies before the instant. */
static int64_t amount_before(int64_t amount, struct interval whole, int64_t instant_ms)
{
    if (instant_ms <= whole.start_ms || instant_ms >= whole.end_ms)
        return instant_ms <= whole.start_ms ? 0 : amount;
    return (int64_t)((double)amount * (double)(instant_ms - whole.start_ms) / (double)(whole.end_ms - whole.start_ms));
}

static int64_t amount_within(int64_t amount, struct interval whole, struct interval a, struct interval b)
{
    if (!interval_overlaps(a, b))
        return 0;
    return amount_before(amount, whole, MIN_OF(a.end_ms, b.end_ms)) -
           amount_before(amount, whole, MAX_OF(a.start_ms, b.start_ms));
}

int64_t table_visible_rows(const struct table *table, struct interval interval)
{
    struct arena arena = {0};
    struct timeline timeline = timeline_within(table, interval, &arena);
    int64_t rows = 0;
    for (size_t i = 0; i < timeline.slice_count; i++) {
        const struct chunk *chunk = timeline.slices[i].chunk;
        for (uint32_t k = 0; k < chunk->segment_count; k++)
            rows += amount_within(chunk->segments[k].rows, chunk->interval, timeline.slices[i].interval, interval);
    }
    arena_free(&arena);
    return rows;
}

/* One task's commit in the making. */
struct commit {
    const struct task_record *task;
    const struct json *payload;
    struct timeline timeline;
    struct segment model; /* of every new segment */
    struct segment_list rows;
};

static void add_outputs(struct commit *commit, struct segment sum)
{
    const struct json *partitions = json_get(json_get(commit->payload, "tuningConfig"), "partitionsSpec");
    int64_t limit = json_get_int64(partitions, "targetRowsPerSegment",
                                   json_get_int64(partitions, "maxRowsPerSegment", DEFAULT_ROWS_PER_SEGMENT));
    int32_t count = (int32_t)json_get_int64(partitions, "numShards", (sum.rows + limit - 1) / limit);
    for (int32_t i = 0; sum.rows > 0 && i < count; i++) {
        struct segment *segment = LIST_PUSH(&commit->rows);
        *segment = sum;
        segment->rows = sum.rows / count + (i < sum.rows % count);
        segment->size_bytes = sum.size_bytes / count;
    }
    if (sum.rows == 0 && json_get_bool(json_get(commit->payload, "ioConfig"), "dropExisting", false)) {
        sum.shard_type = SHARD_TOMBSTONE;
        sum.size_bytes = 1;
        *LIST_PUSH(&commit->rows) = sum;
    }
}

/* Rewrites the bucket's inputs, and carries its other segments over. False if one of those is wider than the bucket. */
static bool commit_bucket(struct commit *commit, struct interval bucket)
{
    struct segment sum = commit->model;
    sum.interval = bucket;
    struct segment_list kept = {0};
    bool ok = true;
    for (size_t i = timeline_seek(&commit->timeline, bucket.start_ms);
         i < commit->timeline.slice_count && commit->timeline.slices[i].interval.start_ms < bucket.end_ms; i++) {
        const struct timeline_slice *slice = &commit->timeline.slices[i];
        for (uint32_t k = 0; k < slice->chunk->segment_count; k++) {
            const struct segment *segment = &slice->chunk->segments[k];
            const struct task_input *input = task_find_input(commit->task, segment);
            if (input != NULL && input->rewritten) {
                sum.rows += (int32_t)amount_within(segment->rows, segment->interval, slice->interval, bucket);
                sum.size_bytes += amount_within(segment->size_bytes, segment->interval, slice->interval, bucket);
                continue;
            }
            ok = ok && interval_contains(bucket, segment->interval) &&
                 interval_equal(slice->interval, segment->interval);
            *LIST_PUSH(&kept) = *segment;
        }
    }
    size_t first = commit->rows.count;
    if (sum.rows > 0 || kept.count == 0)
        add_outputs(commit, sum);
    for (size_t i = 0; i < kept.count; i++) {
        kept.items[i].upgraded = true;
        *LIST_PUSH(&commit->rows) = kept.items[i];
    }
    for (size_t i = first; i < commit->rows.count; i++) {
        struct segment *segment = &commit->rows.items[i];
        segment->interval = bucket;
        segment->version = sum.version;
        segment->created_ms = sum.created_ms;
        segment->partition = (int32_t)(i - first);
        segment->core_count = segment->shard_type == SHARD_TOMBSTONE ? 0 : (int32_t)(commit->rows.count - first);
    }
    mem_free(kept.items);
    return ok;
}

static struct json *state_of_payload(const struct json *payload, enum output_kind kind)
{
    static const char *const copied[] = {"granularitySpec", "dimensionsSpec", "metricsSpec", "transformSpec"};
    const struct json *tuning = json_get(payload, "tuningConfig");
    struct json *state = json_new_object();
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_set(state, copied[i], json_copy(json_get(payload, copied[i])));
    if (json_get(tuning, "partitionsSpec") != NULL)
        json_set(state, "partitionsSpec", json_copy(json_get(tuning, "partitionsSpec")));
    else
        json_set_string(json_set(state, "partitionsSpec", json_new_object()), "type", "dynamic");
    if (kind != OUTPUT_WRONG_STATE)
        json_set(state, "indexSpec", json_copy(json_get(tuning, "indexSpec")));
    return state;
}

bool store_publish(struct store *store, const struct task_record *task, enum output_kind kind, int64_t now_ms)
{
    if (kind == OUTPUT_NOTHING)
        return true;
    struct error err;
    struct arena arena = {0};
    struct table *table = store_table(store, task->datasource);
    struct json *payload = json_parse(task->payload, strlen(task->payload), &err);
    struct json *state = state_of_payload(payload, kind);
    struct commit commit = {
        .task = task, .payload = payload, .timeline = timeline_within(table, task->interval, &arena)};
    commit.model = (struct segment){.version = store_new_version(store), .created_ms = now_ms};
    if (kind != OUTPUT_NO_STATE)
        commit.model.state_index = store_intern(store, table, state) & 0xFFFFFF;

    struct granularity target;
    bool ok = granularity_parse(json_get(json_get(payload, "granularitySpec"), "segmentGranularity"), &target, &err);
    for (int64_t at_ms = task->interval.start_ms; ok && at_ms < task->interval.end_ms;) {
        struct interval bucket = granularity_bucket(&target, at_ms);
        ok = commit_bucket(&commit, bucket);
        at_ms = bucket.end_ms;
    }
    if (ok)
        table_add(table, commit.rows.items, commit.rows.count);
    mem_free(commit.rows.items);
    json_free(state);
    json_free(payload);
    arena_free(&arena);
    return ok;
}

const struct catalog *store_catalog(struct store *store, struct catalog contents)
{
    const struct snapshot **snapshots = (const struct snapshot **)mem_alloc(store->tables.count, sizeof *snapshots);
    contents.snapshots = snapshots;
    for (size_t i = 0; i < store->tables.count; i++) {
        struct table *table = store->tables.items[i];
        if (table->segments.count + table->bad_rows.count == 0)
            continue;
        struct snapshot rows = {.datasource = table->datasource,
                                .segment_count = table->segments.count,
                                .states = table->states.items,
                                .state_count = table->states.count,
                                .bad_rows = table->bad_rows.items,
                                .bad_row_count = table->bad_rows.count};
        if (table->snapshot == NULL)
            table->snapshot =
                snapshot_adopt(&rows, mem_copy(table->segments.items, rows.segment_count, sizeof(struct segment)));
        snapshots[contents.snapshot_count++] = table->snapshot;
    }
    const struct catalog *catalog = catalog_new(&contents);
    mem_free((void *)snapshots);
    return catalog;
}
