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

bool partition_by_range(const struct routing *routing, const struct output_schema *schema, const struct input *input,
                        uint32_t *routes, struct error *err)
{
    const struct partition_rule *rule = &schema->partitions;
    struct slice *key = mem_alloc(rule->dimension_count, sizeof *key);
    struct range_keys keys;
    bool ok = range_keys_read(&keys, rule, input, err);
    for (size_t row = 0; ok && row < input->row_count; row++) {
        if (routes[row] != ROUTE_NOWHERE && (ok = range_keys_get(&keys, row, key, err)))
            routes[row] = shard_of_key(&routing->chunks.items[routes[row]], key, keys.count);
    }
    range_keys_free(&keys);
    free(key);
    return ok;
}
