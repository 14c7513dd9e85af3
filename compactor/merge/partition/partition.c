/* How many shards a chunk gets, and the ranges of keys. Both come from a sample: the rows whose hash is below a limit.
 * Where Druid counts distinct rows, that hash is of the time and the dimensions, so equal rows are sampled together and
 * count once. Otherwise it is of the row's place. Either way the sample is the same in every run.
 *
 * Without rollup, rows mostly differ in their lightest keys already. Where those alone call for as many hash buckets as
 * all the rows would, the heavy dictionaries need not be read for the sample. */
#include "compactor/merge/partition/partition.h"

#include "compactor/merge/checksum.h"
#include "compactor/merge/fetch.h"
#include "compactor/merge/java/murmur.h"
#include "compactor/merge/partition/range_keys.h"
#include "compactor/merge/transform.h"

#include <math.h>

enum {
    SAMPLES_IN_ALL = 1 << 16,
    SAMPLES_PER_SHARD = 256,
    SAMPLE_BYTES = 128,
};

/* A sample misjudges a shard's size by a few percent, which must not take it past maxRowsPerSegment. */
#define SAMPLING_MARGIN 0.9
#define LIGHT_KEYS_SHARE 0.25 /* of the bytes of all keys */

struct key_sample {
    uint32_t chunk;
    uint32_t row;
    uint64_t hash;
    const struct slice *key;
    size_t key_size; /* 0 under hashed partitioning */
};

struct sample_list {
    struct key_sample *items;
    size_t count;
    size_t capacity;
};

struct input_samples {
    struct sample_list list;
    struct arena keys;
};

struct sampling {
    struct routing *routing;
    struct merger *merger;
    double *rates;   /* for each chunk: the share of its rows to sample, or 0 if its shards are known */
    bool *skips_key; /* for each key */
    struct input_samples *by_input;
};

static int compare_samples(const void *left, const void *right)
{
    const struct key_sample *a = left, *b = right;
    if (a->chunk != b->chunk)
        return a->chunk < b->chunk ? -1 : 1;
    int order = range_key_compare(a->key, b->key, a->key_size);
    return order != 0 ? order : (a->hash > b->hash) - (a->hash < b->hash);
}

static void sort_distinct(struct sample_list *list)
{
    size_t kept = 0;
    mem_sort(list->items, list->count, sizeof *list->items, compare_samples);
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || compare_samples(&list->items[kept - 1], &list->items[i]) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static bool hash_key(const struct merger *merger, const struct input *input, size_t number, struct row_hashes *hashes,
                     struct error *err)
{
    const struct output_column *key = &merger->schema.keys.items[number];
    const struct column_info *stored = segment_reader_find(input->reader, key->schema.name);
    size_t span_count = stored != NULL ? (size_t)(stored->values_bytes / merger_span_bytes(merger)) + 1 : 1;
    size_t span_rows = input->row_count / span_count + 1;
    bool ok = true;
    for (size_t first = 0; ok && first < input->row_count; first += span_rows) {
        struct vector vector;
        struct row_span span = {first, MIN_OF(input->row_count - first, span_rows)};
        ok = transform_column(&merger->schema, key, input, span, &vector, err);
        if (ok)
            row_hashes_add(hashes, first, number, &vector);
        vector_free(&vector);
        transform_release(key, input);
    }
    return ok;
}

/* From 0 up to 1. */
static double fraction_of(uint64_t hash)
{
    return (double)(hash >> 11) * 0x1p-53;
}

static bool pick_rows(const struct sampling *sampling, size_t number, struct sample_list *list, struct error *err)
{
    const struct output_schema *schema = &sampling->merger->schema;
    const struct input *input = &sampling->merger->inputs[number];
    bool by_value =
        schema->partitions.kind == PARTITIONING_HASHED || (schema->rollup && !schema->partitions.assumes_grouped);
    struct row_hashes *hashes = by_value ? row_hashes_new(input->row_count) : NULL;
    bool ok = true;
    for (size_t i = 0; by_value && ok && i < schema->keys.count; i++)
        ok = sampling->skips_key[i] || hash_key(sampling->merger, input, i, hashes, err);
    for (uint32_t row = 0; ok && row < input->row_count; row++) {
        uint32_t chunk = routes_get(&sampling->routing->routes[number], row);
        uint64_t hash = by_value ? row_hashes_get(hashes, row) : murmur_mix((uint64_t)number << 32 | row);
        if (chunk != ROUTE_NOWHERE && fraction_of(hash) < sampling->rates[chunk])
            *LIST_PUSH(list) = (struct key_sample){.chunk = chunk, .row = row, .hash = hash};
    }
    row_hashes_free(hashes);
    if (by_value)
        sort_distinct(list);
    return ok;
}

static void copy_key(struct arena *arena, const struct slice *key, size_t size, struct slice *copy)
{
    for (size_t i = 0; i < size; i++)
        copy[i] =
            (struct slice){key[i].data != NULL ? arena_copy(arena, key[i].data, key[i].size, 1) : NULL, key[i].size};
}

static bool sample_rows(const struct sampling *sampling, size_t number, struct error *err)
{
    const struct partition_rule *rule = &sampling->merger->schema.partitions;
    const struct input *input = &sampling->merger->inputs[number];
    struct input_samples *samples = &sampling->by_input[number];
    if (!pick_rows(sampling, number, &samples->list, err))
        return false;

    struct range_keys keys;
    bool ok = range_keys_read(&keys, rule, input, err);
    for (size_t i = 0; ok && i < samples->list.count; i++) {
        struct key_sample *sample = &samples->list.items[i];
        struct slice *key = arena_alloc(&samples->keys, keys.count, sizeof *key);
        ok = range_keys_get(&keys, sample->row, key, err);
        copy_key(&samples->keys, key, keys.count, key);
        sample->key = key;
        sample->key_size = keys.count;
    }
    range_keys_free(&keys);
    return ok;
}

static bool sample_input(void *context, struct pool_item *item, struct error *err)
{
    const struct sampling *sampling = context;
    struct input *input = &sampling->merger->inputs[item->index];
    const struct routes *routes = &sampling->routing->routes[item->index];
    if (routes->row_count == 0 || (routes->by_row == NULL && sampling->rates[routes->common] == 0))
        return true;
    return fetch_open_input(sampling->merger, input, err) && sample_rows(sampling, item->index, err) &&
           fetch_leave_input(sampling->merger, input, err);
}

/* Cuts between different keys: at even shares of the sample, or earlier where a shard would grow past `max_samples`. */
static void choose_boundaries(struct routing *routing, struct target_chunk *chunk, const struct key_sample *samples,
                              size_t count, double max_samples)
{
    size_t key_size = samples[0].key_size, shard_start = 0, cuts = 0;
    double shards_left = chunk->shard_count;
    struct slice *boundaries = mem_alloc(count * key_size, sizeof *boundaries);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && range_key_compare(samples[start].key, samples[end].key, key_size) == 0)
            end++;
        double share = (double)(count - shard_start) / shards_left;
        bool is_full = (double)(start + end) / 2 - (double)shard_start > share;
        if (start > shard_start && (is_full || (double)(end - shard_start) > max_samples)) {
            copy_key(&routing->arena, samples[start].key, key_size, &boundaries[cuts++ * key_size]);
            shard_start = start;
            shards_left = MAX_OF(shards_left - 1, 1);
        }
    }
    chunk->boundaries = arena_copy(&routing->arena, boundaries, cuts * key_size, sizeof *boundaries);
    chunk->shard_count = (uint32_t)cuts + 1;
    mem_free(boundaries);
}

static uint32_t count_shards(const struct partition_rule *rule, double row_count, double margin)
{
    double shards = row_count / ((double)rule->rows_per_segment * margin);
    return (uint32_t)MIN_OF(MAX_OF(rule->rounds_up ? ceil(shards) : round(shards), 1), ROUTING_MAX_SHARDS + 1);
}

static void plan_chunk(const struct sampling *sampling, const struct key_sample *samples, size_t count)
{
    const struct partition_rule *rule = &sampling->merger->schema.partitions;
    struct target_chunk *chunk = &sampling->routing->chunks.items[samples[0].chunk];
    double rate = sampling->rates[samples[0].chunk];
    double margin = rate < 1 && rule->kind == PARTITIONING_RANGE && rule->rounds_up ? SAMPLING_MARGIN : 1;
    chunk->shard_count = count_shards(rule, MIN_OF((double)count / rate, (double)chunk->row_count), margin);
    if (rule->kind == PARTITIONING_RANGE)
        choose_boundaries(sampling->routing, chunk, samples, count,
                          rule->rounds_up ? (double)rule->rows_per_segment * rate * margin : INFINITY);
}

static void plan_chunks(const struct sampling *sampling)
{
    struct sample_list all = {0};
    for (size_t i = 0; i < sampling->merger->input_count; i++)
        for (size_t s = 0; s < sampling->by_input[i].list.count; s++)
            *LIST_PUSH(&all) = sampling->by_input[i].list.items[s];
    sort_distinct(&all);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        while (end < all.count && all.items[end].chunk == all.items[start].chunk)
            end++;
        plan_chunk(sampling, &all.items[start], end - start);
    }
    mem_free(all.items);
}

/* Returns how many samples to expect. */
static int64_t choose_rates(const struct sampling *sampling)
{
    const struct routing *routing = sampling->routing;
    double rows_per_segment = (double)sampling->merger->schema.partitions.rows_per_segment, expected = 0;
    for (size_t i = 0; i < routing->chunks.count; i++) {
        double row_count = (double)routing->chunks.items[i].row_count;
        double wanted =
            MAX_OF(SAMPLES_IN_ALL / (double)routing->chunks.count, SAMPLES_PER_SHARD * row_count / rows_per_segment);
        sampling->rates[i] = row_count > rows_per_segment ? MIN_OF(wanted / row_count, 1) : 0;
        expected += sampling->rates[i] * row_count;
    }
    return (int64_t)ceil(expected);
}

static bool has_chunk_to_sample(const struct sampling *sampling)
{
    for (size_t i = 0; i < sampling->routing->chunks.count; i++)
        if (sampling->rates[i] > 0)
            return true;
    return false;
}

static bool sample_and_plan(struct sampling *sampling, struct error *err)
{
    struct merger *merger = sampling->merger;
    if (!has_chunk_to_sample(sampling))
        return true;
    sampling->by_input = mem_alloc(merger->input_count, sizeof *sampling->by_input);
    const struct pool_stage stage = {.run = sample_input, .stats = &merger->stats[MERGE_STAGE_DECODE]};
    struct pipeline pipeline = {&stage, 1, sampling, merger->input_count, .window = sampling->routing->survey_window};
    bool ok = merger_run(merger, MERGE_STAGE_DECODE, &pipeline, err);
    if (ok)
        plan_chunks(sampling);
    for (size_t i = 0; i < merger->input_count; i++) {
        mem_free(sampling->by_input[i].list.items);
        arena_free(&sampling->by_input[i].keys);
    }
    mem_free(sampling->by_input);
    return ok;
}

/* False if no key is left. */
static bool skip_heavy_keys(const struct sampling *sampling)
{
    const struct output_schema *schema = &sampling->merger->schema;
    double left_bytes = 0;
    for (size_t key = 0; key < schema->keys.count; key++)
        left_bytes += LIGHT_KEYS_SHARE * (double)sampling->routing->column_bytes[key];
    bool has_key = false;
    for (size_t i = output_schema_column_count(schema); i-- > 0;) {
        size_t number = sampling->merger->column_order[i];
        if (number >= schema->keys.count)
            continue;
        left_bytes -= (double)sampling->routing->column_bytes[number];
        sampling->skips_key[number] = left_bytes < 0;
        has_key |= left_bytes >= 0;
    }
    return has_key;
}

/* Leaves a rate only to the chunks that those don't settle. */
static bool plan_by_light_keys(struct sampling *sampling, struct error *err)
{
    const struct output_schema *schema = &sampling->merger->schema;
    const struct routing *routing = sampling->routing;
    if (schema->partitions.kind != PARTITIONING_HASHED || schema->rollup)
        return true;
    if (skip_heavy_keys(sampling) && !sample_and_plan(sampling, err))
        return false;
    memset(sampling->skips_key, false, schema->keys.count);
    for (size_t i = 0; i < routing->chunks.count; i++) {
        struct target_chunk *chunk = &routing->chunks.items[i];
        if (chunk->shard_count == count_shards(&schema->partitions, (double)chunk->row_count, 1))
            sampling->rates[i] = 0;
        else
            chunk->shard_count = 1;
    }
    return true;
}

bool partition_plan(struct routing *routing, struct merger *merger, struct error *err)
{
    int64_t bucket_count = MIN_OF(merger->schema.partitions.bucket_count, ROUTING_MAX_SHARDS + 1);
    if (bucket_count > 0) {
        for (size_t i = 0; i < routing->chunks.count; i++)
            routing->chunks.items[i].shard_count = routing->chunks.items[i].row_count > 0 ? (uint32_t)bucket_count : 1;
        return true;
    }
    struct sampling sampling = {routing, merger, mem_alloc(routing->chunks.count, sizeof *sampling.rates),
                                .skips_key = mem_alloc(merger->schema.keys.count, sizeof(bool))};
    int64_t expected = choose_rates(&sampling);
    bool ok = merger_check_memory(merger, (double)expected * SAMPLE_BYTES, "sampling the partition keys", err) &&
              plan_by_light_keys(&sampling, err) && sample_and_plan(&sampling, err);
    mem_free(sampling.skips_key);
    mem_free(sampling.rates);
    return ok;
}
