#include "compactor/merge/partition/partition.h"

#include "compactor/merge/partition/range_keys.h"

static uint32_t shard_of_key(const struct target_chunk *chunk, const struct slice *key, size_t key_size)
{
    uint32_t low = 0, high = chunk->shard_count - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (range_key_compare(key, &chunk->boundaries[middle * key_size], key_size) < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return chunk->first_shard + low;
}

static bool has_no_lists(const struct range_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys->columns[i].values.offsets != NULL)
            return false;
    return true;
}

/* The shard of each value of the first dimension, or ROUTE_NOWHERE where a later dimension decides. Both the dictionary
 * and the boundaries ascend, so this is one pass. */
static uint32_t *route_first_values(const struct target_chunk *chunk, const struct range_keys *keys)
{
    const struct dictionary *dictionary = &keys->columns[0].dictionary;
    uint32_t *by_id = mem_resize(NULL, dictionary->count, sizeof *by_id), passed = 0;
    for (uint32_t id = 0; id < dictionary->count; id++) {
        int order = -1;
        while (passed + 1 < chunk->shard_count &&
               (order = slice_compare(dictionary->values[id], chunk->boundaries[passed * keys->count])) > 0)
            passed++;
        by_id[id] = order == 0 ? ROUTE_NOWHERE : chunk->first_shard + passed;
    }
    return by_id;
}

bool partition_by_range(const struct routing *routing, const struct output_schema *schema, const struct input *input,
                        uint32_t *routes, struct error *err)
{
    const struct partition_rule *rule = &schema->partitions;
    struct slice *key = mem_alloc(rule->dimension_count, sizeof *key);
    struct range_keys keys;
    bool ok = range_keys_read(&keys, rule, input, err);
    uint32_t *by_id = NULL, mapped_chunk = ROUTE_NOWHERE;
    const uint32_t *ids = ok && has_no_lists(&keys) ? keys.columns[0].values.ids : NULL;
    for (size_t row = 0; ok && row < input->row_count; row++) {
        if (routes[row] == ROUTE_NOWHERE)
            continue;
        const struct target_chunk *chunk = &routing->chunks.items[routes[row]];
        if (ids != NULL && by_id == NULL) {
            by_id = route_first_values(chunk, &keys);
            mapped_chunk = routes[row];
        }
        if (routes[row] == mapped_chunk && by_id[ids[row]] != ROUTE_NOWHERE)
            routes[row] = by_id[ids[row]];
        else if ((ok = range_keys_get(&keys, row, key, err)))
            routes[row] = shard_of_key(chunk, key, keys.count);
    }
    mem_free(by_id);
    range_keys_free(&keys);
    mem_free(key);
    return ok;
}

/* Goes by the start and the end that the shardSpec will have, and shares no search with the routing above. */
bool partition_check_range(const struct routing *routing, const struct merger *merger, uint32_t shard,
                           const struct input *segment, struct error *err)
{
    const struct partition_rule *rule = &merger->schema.partitions;
    const struct target_chunk *chunk = routing_chunk_of(routing, shard);
    size_t number = shard - chunk->first_shard, size = rule->dimension_count;
    if (chunk->shard_count == 1)
        return true;
    const struct slice *start = number > 0 ? &chunk->boundaries[(number - 1) * size] : NULL;
    const struct slice *end = number + 1 < chunk->shard_count ? &chunk->boundaries[number * size] : NULL;
    struct slice *key = mem_alloc(size, sizeof *key);
    struct range_keys keys;
    bool ok = range_keys_read(&keys, rule, segment, err);

    /* A row whose first value lies strictly between those of both ends needs no closer look. */
    const struct dictionary *values = &keys.columns[0].dictionary;
    const uint32_t *ids = ok && has_no_lists(&keys) ? keys.columns[0].values.ids : NULL;
    uint32_t first_inner = 0, end_inner = values->count;
    while (start != NULL && first_inner < end_inner && slice_compare(values->values[first_inner], *start) <= 0)
        first_inner++;
    while (end != NULL && first_inner < end_inner && slice_compare(values->values[end_inner - 1], *end) >= 0)
        end_inner--;

    for (size_t row = 0; ok && row < segment->row_count; row++) {
        if (ids != NULL && ids[row] >= first_inner && ids[row] < end_inner)
            continue;
        ok = range_keys_get(&keys, row, key, err);
        if (ok && ((start != NULL && range_key_compare(key, start, size) < 0) ||
                   (end != NULL && range_key_compare(key, end, size) >= 0)))
            ok = error_set(err, ERROR_FAILED, "segment %s: row %zu lies outside its shard's range", segment->id, row);
    }
    range_keys_free(&keys);
    mem_free(key);
    return ok;
}
