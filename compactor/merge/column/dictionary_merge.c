#include "compactor/merge/column/dictionary_merge.h"

#include "common/map.h"
#include "common/memory.h"
#include "common/pool.h"
#include "compactor/merge/column/loser_tree.h"

enum {
    /* A large merge is cut into ranges of values, which different threads may take. */
    MAX_RANGES = 8,
    RANGE_VALUES = 65536,
    RANGE_VALUES_OF_EACH = 64, /* dictionary, on average: a range costs a search in each */

    /* Inputs mostly repeat each other's values. A table finds the repeats several times as fast as the tree does, as
     * long as it stays in the cache. */
    MAX_TABLE_VALUES = 131072,
    LEAST_REPEATS = 4, /* of a value, on average */
    LEAST_VALUES_FOR_TABLE = 1024,
    PREFETCH_VALUES = 16,
};

struct value_range {
    uint32_t *firsts;     /* for each dictionary, its first id in the range */
    struct slice *values; /* room for all of them; then the distinct ones */
    uint32_t count;       /* of those */
};

struct merging {
    const struct dictionary *dictionaries;
    size_t count;
    uint32_t *const *new_ids;                  /* at first from 0 in each range */
    struct value_range ranges[MAX_RANGES + 1]; /* one more tells where the last ends */
};

static bool merge_range(void *context, size_t index, struct error *err)
{
    (void)err;
    struct merging *merging = context;
    struct value_range *range = &merging->ranges[index];
    struct dictionary_cursor *streams = mem_alloc(merging->count, sizeof *streams);
    for (size_t i = 0; i < merging->count; i++) {
        const struct slice *values = merging->dictionaries[i].values;
        streams[i] = (struct dictionary_cursor){values + range->firsts[i], values + range[1].firsts[i],
                                                merging->new_ids[i] + range->firsts[i]};
    }
    range->count = loser_tree_merge(streams, merging->count, range->values);
    free(streams);
    return true;
}

static uint32_t count_below(const struct dictionary *dictionary, struct slice value)
{
    uint32_t low = 0;
    for (uint32_t high = dictionary->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (slice_compare(dictionary->values[middle], value) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first starts after null, and the others at values of the largest dictionary. Returns whether any has null. */
static bool cut_ranges(struct merging *merging, size_t range_count, struct slice *room)
{
    const struct dictionary *largest = merging->dictionaries;
    for (size_t i = 0; i < merging->count; i++)
        largest = merging->dictionaries[i].count > largest->count ? &merging->dictionaries[i] : largest;
    for (size_t r = 0; r <= range_count; r++) {
        struct value_range *range = &merging->ranges[r];
        *range = (struct value_range){mem_alloc(merging->count, sizeof *range->firsts), room, 0};
        for (size_t i = 0; i < merging->count; i++) {
            const struct dictionary *dictionary = &merging->dictionaries[i];
            if (r == range_count)
                range->firsts[i] = dictionary->count;
            else
                range->firsts[i] = count_below(dictionary, r == 0 ? slice_of_text("")
                                                                  : largest->values[largest->count * r / range_count]);
            range->values += range->firsts[i];
        }
    }
    return merging->ranges[0].values > room;
}

/* Appends the range's values to the merged ones, and makes its new ids count from there. */
static void join_range(const struct merging *merging, const struct value_range *range, struct dictionary *merged)
{
    uint32_t first_id = merged->count;
    if (range->values != merged->values + first_id)
        memmove(merged->values + first_id, range->values, range->count * sizeof *range->values);
    merged->count += range->count;
    for (size_t i = 0; first_id > 0 && i < merging->count; i++) {
        uint32_t *new_ids = merging->new_ids[i];
        for (size_t id = range->firsts[i], end = range[1].firsts[i]; id < end; id++)
            new_ids[id] += first_id;
    }
}

static struct dictionary merge_in_ranges(const struct dictionary *dictionaries, size_t count, size_t total,
                                         uint32_t *const *new_ids)
{
    for (size_t i = 0; i < count; i++)
        if (dictionaries[i].count > 0)
            new_ids[i][0] = 0; /* which stays if it is null */
    struct dictionary merged = {.values = mem_resize(NULL, total + 1, sizeof *merged.values)};
    merged.values[0] = (struct slice){NULL, 0};
    struct merging merging = {.dictionaries = dictionaries, .count = count, .new_ids = new_ids};
    size_t range_count = MIN_OF(total / (RANGE_VALUES + count * RANGE_VALUES_OF_EACH) + 1, MAX_RANGES);
    merged.count = cut_ranges(&merging, range_count, merged.values);
    struct error never;
    pool_for_each(range_count, merge_range, &merging, &never);
    for (size_t r = 0; r < range_count; r++)
        join_range(&merging, &merging.ranges[r], &merged);
    for (size_t r = 0; r <= range_count; r++)
        free(merging.ranges[r].firsts);
    return merged;
}

/* Values in the order in which they were first seen. A slot holds 32 bits of a hash above a place + 1, or else 0. */
struct value_table {
    struct slice *values;
    uint32_t count;
    uint32_t capacity;
    uint64_t *slots;
    size_t slot_mask;
};

/* Sets the place of each value, and adds those that are new. False if there is no room for one. */
static bool find_places(struct value_table *table, const struct dictionary *dictionary, uint32_t *places)
{
    /* The hashes wait among the places, so that a value's slot can be fetched ahead. */
    for (size_t id = 0; id < dictionary->count; id++)
        places[id] = (uint32_t)hash_bytes(dictionary->values[id].data, dictionary->values[id].size, 0);
    for (size_t id = 0; id < dictionary->count; id++) {
        if (id + PREFETCH_VALUES < dictionary->count)
            __builtin_prefetch(&table->slots[places[id + PREFETCH_VALUES] & table->slot_mask]);
        uint64_t hash = places[id], *slot = &table->slots[hash & table->slot_mask];
        while (*slot != 0 &&
               (*slot >> 32 != hash || !slice_equal(table->values[(uint32_t)*slot - 1], dictionary->values[id])))
            slot = &table->slots[(size_t)(slot - table->slots + 1) & table->slot_mask];
        if (*slot == 0 && table->count == table->capacity)
            return false;
        if (*slot == 0) {
            table->values[table->count++] = dictionary->values[id];
            *slot = hash << 32 | table->count;
        }
        places[id] = (uint32_t)*slot - 1;
    }
    return true;
}

/* Merges only the values that no earlier dictionary has. False if those are too many for that to pay. */
static bool merge_without_repeats(const struct dictionary *dictionaries, size_t count, size_t total,
                                  uint32_t *const *new_ids, struct dictionary *merged)
{
    struct value_table table = {.capacity = (uint32_t)MIN_OF(total / LEAST_REPEATS, MAX_TABLE_VALUES)};
    for (size_t i = 0; i < count; i++)
        if (dictionaries[i].count > table.capacity)
            return false;
    table.slot_mask = UINT64_MAX >> __builtin_clzll(2 * (uint64_t)table.capacity - 1);
    table.slots = mem_alloc(table.slot_mask + 1, sizeof *table.slots);
    table.values = mem_resize(NULL, table.capacity, sizeof *table.values);
    uint32_t *by_place = mem_resize(NULL, table.capacity, sizeof *by_place);
    struct dictionary *news = mem_alloc(count, sizeof *news);
    uint32_t **ids_of_news = mem_alloc(count, sizeof *ids_of_news);
    bool pays = true;
    for (size_t i = 0; pays && i < count; i++) {
        uint32_t first = table.count;
        pays = find_places(&table, &dictionaries[i], new_ids[i]);
        news[i] = (struct dictionary){.values = table.values + first, .count = table.count - first};
        ids_of_news[i] = by_place + first;
    }
    if (pays)
        *merged = merge_in_ranges(news, count, table.count, ids_of_news);
    for (size_t i = 0; pays && i < count; i++)
        for (uint32_t *id = new_ids[i], *end = id + dictionaries[i].count; id < end; id++)
            *id = by_place[*id];
    free(ids_of_news);
    free(news);
    free(by_place);
    free(table.values);
    free(table.slots);
    return pays;
}

struct dictionary dictionary_merge(const struct dictionary *dictionaries, size_t count, uint32_t *const *new_ids)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += dictionaries[i].count;
    struct dictionary merged;
    if (total >= LEAST_VALUES_FOR_TABLE && merge_without_repeats(dictionaries, count, total, new_ids, &merged))
        return merged;
    return merge_in_ranges(dictionaries, count, total, new_ids);
}
