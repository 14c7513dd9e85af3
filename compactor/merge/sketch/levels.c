#include "compactor/merge/sketch/levels.h"

/* Whether the first or the second of each pair moves up must be a fair coin, or ranks would drift with every
 * compaction. It is tossed by hashing the data, so that the same input gives the same bytes. */
void level_pool_halve(struct level_pool *pool, size_t level, size_t kept)
{
    struct key_list *list = &pool->work->levels[level], *next = level_pool_reach(pool, level + 1);
    key_list_sort(list, &pool->work->spare);
    uint64_t coin = murmur_mix(murmur_mix(pool->n * SKETCH_MAX_LEVELS + level) ^ list->items[list->count / 2]) % 2;
    size_t count = (list->count - kept) / 2;
    uint64_t *keys = key_list_reserve(next, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = list->items[kept + 2 * i + coin];
    next->count += count;
    list->count = kept;
}

size_t level_pool_count(const struct level_pool *pool)
{
    size_t count = 0;
    for (size_t level = 0; level < pool->level_count; level++)
        count += pool->work->levels[level].count;
    return count;
}

void level_pool_store(struct level_pool *pool, size_t width, uint8_t *at)
{
    sample_store(at, pool->min, width);
    sample_store(at + width, pool->max, width);
    at += 2 * width;
    for (size_t level = 0; level < pool->level_count; level++) {
        struct key_list *list = &pool->work->levels[level];
        key_list_sort(list, &pool->work->spare);
        for (size_t i = 0; i < list->count; i++, at += width)
            sample_store(at, sample_from_key(list->items[i]), width);
    }
}
