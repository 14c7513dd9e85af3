#include "compactor/merge/column/dictionary_merge.h"

#include "common/arena.h"
#include "common/pager.h"
#include "common/pool.h"
#include "common/search.h"
#include "compactor/merge/column/string_merge.h"
#include "compactor/merge/column/value_hash.h"

enum {
    /* A large merge is cut into ranges of values, which fit into the cache and which different threads may take. */
    RANGE_VALUES = 16384,
    RANGE_VALUES_OF_EACH = 16, /* dictionary, on average: a range costs a search in each */
    RANGE_SAMPLES = 16,
    THREAD_RANGES = 16, /* of one dictionary: worth waking a thread for */

    /* Inputs mostly repeat each other's values. A table finds the repeats sooner than a merge does, as long as it stays
     * in the cache. */
    MAX_TABLE_VALUES = 131072,
    LEAST_REPEATS = 4, /* of a value, on average */
    LEAST_VALUES_FOR_TABLE = 1024,
    PREFETCH_VALUES = 16,
};

struct value_range {
    struct slice least;
    uint32_t *firsts;     /* for each dictionary, its first id in the range */
    struct slice *values; /* room for all of them; then the distinct ones */
    uint32_t count;       /* of those */
    uint32_t first_id;    /* in the result */
};

struct merging {
    const struct dictionary *dictionaries;
    size_t count;
    uint32_t *const *new_ids;   /* at first from 0 in each range */
    struct value_range *ranges; /* one more tells where the last ends */
    size_t range_count;
    struct arena samples;
};

/* Sampling and searching look at few values, but bring in the pages around each. They would sweep through mapped
 * dictionaries far quicker than the pager's thread looks. */
static void note_jump(const uint8_t **at, const uint8_t *to)
{
    pager_note_jumps((int64_t)MIN_OF((uintptr_t)to - (uintptr_t)*at, PAGER_MOST_BYTES_OF_A_FAULT));
    *at = to;
}

/* The first range starts after null, and the others at even shares of a sample of all the values. */
static void choose_ranges(struct merging *merging, size_t total)
{
    size_t sample_count = merging->range_count > 1 ? merging->range_count * RANGE_SAMPLES : 0;
    struct slice *samples = mem_alloc(sample_count, sizeof *samples);
    const struct dictionary *dictionary = merging->dictionaries;
    const uint8_t *read_at = NULL;
    for (size_t i = 0, passed = 0; i < sample_count; i++) {
        /* Within its share each lies at a place of its own, or dictionaries of one size would all give the same. */
        size_t share = total / sample_count, at = i * share + murmur_mix(i + 1) % share;
        while (at >= passed + dictionary->count)
            passed += dictionary++->count;
        samples[i] = dictionary->values[at - passed];
        note_jump(&read_at, samples[i].data);
        if (samples[i].size > 0)
            samples[i].data = arena_copy(&merging->samples, samples[i].data, samples[i].size, 1);
    }
    mem_sort(samples, sample_count, sizeof *samples, slice_compare_items);
    for (size_t r = 0; r < merging->range_count; r++) {
        bool is_later = r > 0 && samples[r * RANGE_SAMPLES].data != NULL;
        merging->ranges[r].least = is_later ? samples[r * RANGE_SAMPLES] : slice_of_text("");
    }
    mem_free(samples);
}

static bool cut_dictionary(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct merging *merging = context;
    const struct dictionary *dictionary = &merging->dictionaries[index];
    const uint8_t *read_at = NULL;
    for (size_t r = 0, first = 0; r < merging->range_count && dictionary->count > 0; r++) {
        if (r > 0 && first < dictionary->count)
            note_jump(&read_at, dictionary->values[first].data);
        const struct slice *least = &merging->ranges[r].least;
        /* It is mostly near, so the search begins with twice the usual distance. */
        size_t count = dictionary->count / merging->range_count + 1;
        for (size_t below = count; below == count && count > 0; first += below) {
            count = MIN_OF(2 * count, dictionary->count - first);
            below = search_lower_bound(least, dictionary->values + first, count, sizeof *least, slice_compare_items);
        }
        merging->ranges[r].firsts[index] = (uint32_t)first;
    }
    merging->ranges[merging->range_count].firsts[index] = dictionary->count;
    return true;
}

static bool merge_range(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct merging *merging = context;
    struct value_range *range = &merging->ranges[index];
    struct string_list *lists = mem_alloc(merging->count, sizeof *lists);
    for (size_t i = 0; i < merging->count; i++) {
        uint32_t first = range->firsts[i], end = range[1].firsts[i];
        if (first < end)
            lists[i] =
                (struct string_list){merging->dictionaries[i].values + first, merging->new_ids[i] + first, end - first};
    }
    range->count = string_merge(lists, merging->count, range->values);
    mem_free(lists);
    return true;
}

/* Makes a dictionary's new ids count from the start of the result. */
static bool shift_ids(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct merging *merging = context;
    uint32_t *new_ids = merging->new_ids[index];
    if (merging->ranges[0].firsts[index] > 0)
        new_ids[0] = 0; /* of null */
    for (const struct value_range *range = merging->ranges; range < merging->ranges + merging->range_count; range++)
        for (uint32_t id = range->firsts[index], end = range[1].firsts[index], shift = range->first_id; id < end; id++)
            new_ids[id] += shift;
    return true;
}

static void for_each_dictionary(struct merging *merging, bool (*run)(void *context, size_t index, struct error *err))
{
    struct error never;
    if (merging->range_count >= THREAD_RANGES)
        pool_for_each(merging->count, run, merging, &never);
    else
        for (size_t i = 0; i < merging->count; i++)
            run(merging, i, &never);
}

static struct dictionary merge_in_ranges(const struct dictionary *dictionaries, size_t count, size_t total,
                                         uint32_t *const *new_ids)
{
    size_t range_count = total / (RANGE_VALUES + count * RANGE_VALUES_OF_EACH) + 1;
    struct merging merging = {dictionaries, count, new_ids, mem_alloc(range_count + 1, sizeof *merging.ranges),
                              .range_count = range_count};
    uint32_t *firsts = mem_alloc((range_count + 1) * count, sizeof *firsts);
    for (size_t r = 0; r <= range_count; r++)
        merging.ranges[r].firsts = firsts + r * count;
    choose_ranges(&merging, total);
    for_each_dictionary(&merging, cut_dictionary);

    struct dictionary merged = {.values = mem_resize(NULL, total + 1, sizeof *merged.values)};
    merged.values[0] = (struct slice){NULL, 0};
    for (size_t r = 0; r < range_count; r++) {
        merging.ranges[r].values = merged.values;
        for (size_t i = 0; i < count; i++)
            merging.ranges[r].values += merging.ranges[r].firsts[i];
    }
    bool has_null = merging.ranges[0].values > merged.values;
    struct error never;
    pool_for_each(range_count, merge_range, &merging, &never);

    merged.count = has_null ? 1 : 0;
    for (struct value_range *range = merging.ranges; range < merging.ranges + range_count; range++) {
        range->first_id = merged.count;
        if (range->values != merged.values + merged.count)
            memmove(merged.values + merged.count, range->values, range->count * sizeof *range->values);
        merged.count += range->count;
    }
    for_each_dictionary(&merging, shift_ids);
    mem_free(firsts);
    mem_free(merging.ranges);
    arena_free(&merging.samples);
    return merged;
}

/* Values in the order in which they were first seen. A slot holds 32 bits of a hash above a place + 1, or else 0. */
struct value_table {
    struct slice *values;
    uint32_t count;
    uint32_t capacity;
    uint64_t *slots;
    size_t slot_mask;
    uint64_t *hashes; /* of the dictionary at hand, so that a value's slot can be fetched ahead */
};

/* Sets the place of each value, and adds those that are new. False if there is no room for one. */
static bool find_places(struct value_table *table, const struct dictionary *dictionary, uint32_t *places)
{
    hash_slices(dictionary->values, dictionary->count, 0, table->hashes);
    for (size_t id = 0; id < dictionary->count; id++) {
        if (id + PREFETCH_VALUES < dictionary->count)
            __builtin_prefetch(&table->slots[table->hashes[id + PREFETCH_VALUES] & table->slot_mask]);
        uint64_t hash = (uint32_t)table->hashes[id], *slot = &table->slots[hash & table->slot_mask];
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
    table.hashes = mem_resize(NULL, table.capacity, sizeof *table.hashes);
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
    mem_free(ids_of_news);
    mem_free(news);
    mem_free(by_place);
    mem_free(table.values);
    mem_free(table.slots);
    mem_free(table.hashes);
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
