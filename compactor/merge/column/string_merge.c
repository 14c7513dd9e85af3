/* Strings are merged as integers. A key is seven bytes of a string, from where the strings of its group first differ.
 * Strings with equal keys form a new group, which starts further on. Unlike a comparison of strings, one of keys needs
 * no branch, and each list's keys ascend as its strings do. */
#include "compactor/merge/column/string_merge.h"

#include "common/memory.h"
#include "compactor/merge/column/key_ranks.h"
#include "compactor/merge/java/murmur.h"
#include "segment/file/bytes.h"

enum {
    KEY_BYTES = 7, /* the eighth counts them, which tells the end of a string from a byte of 0 */
    PREFETCH_VALUES = 16,

    /* Where keys repeat each other, counting them is quicker than the passes of a merge. */
    LEAST_RUNS_TO_COUNT = 16,
    LEAST_ENTRIES_TO_COUNT = 1024,
    LEAST_KEY_REPEATS = 8, /* on average */
};

struct string_entry {
    uint64_t key;
    uint32_t number; /* among the values of all lists */
    uint32_t list;
};

/* Entries in the order of their numbers, whose strings share `depth` bytes. */
struct string_group {
    uint32_t first;
    uint32_t count;
    size_t depth;
};

struct string_merging {
    struct slice *values;
    struct string_entry *entries;
    struct string_entry *spare;
    uint32_t *run_ends;
    bool *repeats; /* by position: it equals the string before */
    struct {
        struct string_group *items;
        size_t count, capacity;
    } unsorted;
};

static struct slice slice_from(struct slice slice, size_t offset)
{
    return (struct slice){slice.data + offset, slice.size - offset};
}

/* How many bytes all the strings share; SIZE_MAX if they are equal. The first and last of each list tell. */
static size_t find_shared_bytes(const struct slice *values, const struct string_entry *entries, size_t count,
                                size_t depth)
{
    struct slice shared = slice_from(values[entries[0].number], depth);
    size_t longest = shared.size;
    for (size_t i = 1; i < count && (shared.size > 0 || longest == 0); i++) {
        if (i + 1 < count && entries[i - 1].list == entries[i + 1].list)
            continue;
        struct slice rest = slice_from(values[entries[i].number], depth);
        shared.size = slice_common_prefix(shared, rest);
        longest = MAX_OF(longest, rest.size);
    }
    return shared.size == longest ? SIZE_MAX : depth + shared.size;
}

static uint64_t key_of(struct slice value, size_t depth)
{
    size_t count = MIN_OF(value.size - depth, (size_t)KEY_BYTES);
    if (value.size >= sizeof(uint64_t)) {
        size_t at = MIN_OF(depth, value.size - sizeof(uint64_t));
        uint64_t word = count > 0 ? load_be(value.data + at, 8) << 8 * (depth - at) : 0;
        /* A byte below 0xE0 is its own rank. */
        if ((word & word << 1 & word << 2 & UINT64_C(0x8080808080808080)) == 0)
            return (word & ~UINT64_C(0xFF)) | count;
    }
    uint64_t key = count;
    for (size_t i = 0; i < count; i++)
        key |= (uint64_t)slice_byte_rank(value.data[depth + i]) << 8 * (KEY_BYTES - i);
    return key;
}

/* gcc would make a branch of `?:`, which can't be predicted. */
static inline struct string_entry choose_entry(bool takes_second, const struct string_entry *first,
                                               const struct string_entry *second)
{
    return first[(second - first) & -(ptrdiff_t)takes_second];
}

/* Of equal keys, those of `a` come first. */
static void merge_two(const struct string_entry *a, const struct string_entry *b, const struct string_entry *end,
                      struct string_entry *out)
{
    const struct string_entry *last_a = b - 1, *last_b = end - 1;
    struct string_entry *last_out = out + (end - a) - 1;
    /* Each step waits for the one before, so two at once, from both ends, take no longer. */
    for (ptrdiff_t steps; (steps = MIN_OF(last_a - a, last_b - b) + 1) > 0;) {
        for (; steps > 0; steps--) {
            bool b_is_first = b->key < a->key, a_is_last = last_b->key < last_a->key;
            *out++ = choose_entry(b_is_first, a, b);
            *last_out-- = choose_entry(a_is_last, last_b, last_a);
            a += !b_is_first;
            b += b_is_first;
            last_a -= a_is_last;
            last_b -= !a_is_last;
        }
    }
    while (a <= last_a)
        *out++ = *a++;
    while (b <= last_b)
        *out++ = *b++;
}

/* Merges neighbouring runs until one is left. */
static void merge_runs(const struct string_merging *merging, struct string_entry *entries, size_t run_count)
{
    struct string_entry *from = entries, *to = merging->spare;
    uint32_t *ends = merging->run_ends;
    for (; run_count > 1; run_count = (run_count + 1) / 2) {
        for (size_t run = 0, start = 0; run < run_count; start = ends[run / 2], run += 2) {
            uint32_t end = ends[MIN_OF(run + 1, run_count - 1)];
            merge_two(from + start, from + ends[run], from + end, to + start);
            ends[run / 2] = end;
        }
        struct string_entry *merged = to;
        to = from;
        from = merged;
    }
    if (from != entries)
        memcpy(entries, from, ends[0] * sizeof *entries);
}

/* Gives each entry the place of its key among the distinct ones, in the order in which those first come. Those have the
 * place as their `number`, and how many entries have them as their `list`. 0 if there are more than `most`. */
static uint32_t find_distinct_keys(const struct string_entry *entries, size_t count, struct string_entry *keys,
                                   size_t most, uint32_t *places)
{
    size_t mask = UINT64_MAX >> __builtin_clzll(4 * most);
    uint32_t *slots = mem_alloc(mask + 1, sizeof *slots), key_count = 0; /* a place + 1, or 0 */
    for (size_t i = 0; i < count && key_count < most; i++) {
        uint64_t key = entries[i].key;
        size_t at = murmur_mix(key) & mask;
        while (slots[at] != 0 && keys[slots[at] - 1].key != key)
            at = (at + 1) & mask;
        if (slots[at] == 0) {
            keys[key_count] = (struct string_entry){key, key_count, 0};
            slots[at] = ++key_count;
        }
        places[i] = slots[at] - 1;
        keys[places[i]].list++;
    }
    mem_free(slots);
    return key_count < most ? key_count : 0;
}

/* Returns how many there are. */
static size_t find_runs(const struct string_entry *entries, size_t count, uint32_t *ends)
{
    size_t run_count = 0;
    for (uint32_t i = 1; i < count; i++) {
        ends[run_count] = i;
        run_count += entries[i].key < entries[i - 1].key;
    }
    ends[run_count] = (uint32_t)count;
    return run_count + 1;
}

/* Merges only the distinct keys, and then moves each entry once. False, with nothing changed, if they are too many. */
static bool sort_by_counting(const struct string_merging *merging, struct string_entry *entries, size_t count)
{
    size_t most = count / LEAST_KEY_REPEATS;
    struct string_entry *keys = mem_resize(NULL, most, sizeof *keys);
    uint32_t *places = mem_resize(NULL, count + most, sizeof *places), *starts = places + count;
    uint32_t key_count = find_distinct_keys(entries, count, keys, most, places);
    if (key_count > 0) {
        merge_runs(merging, keys, find_runs(keys, key_count, merging->run_ends));
        for (uint32_t i = 0, start = 0; i < key_count; start += keys[i++].list)
            starts[keys[i].number] = start;
        for (size_t i = 0; i < count; i++)
            merging->spare[starts[places[i]]++] = entries[i];
        memcpy(entries, merging->spare, count * sizeof *entries);
    }
    mem_free(keys);
    mem_free(places);
    return key_count > 0;
}

static void sort_few(struct string_entry *entries, size_t count)
{
    struct string_entry unsorted[KEY_RANKS_MAX];
    uint64_t keys[KEY_RANKS_MAX] = {0};
    uint8_t ranks[KEY_RANKS_MAX];
    for (size_t i = 0; i < count; i++) {
        unsorted[i] = entries[i];
        keys[i] = entries[i].key;
    }
    key_ranks_find(keys, count, ranks);
    for (size_t i = 0; i < count; i++)
        entries[ranks[i]] = unsorted[i];
}

static void sort_group(struct string_merging *merging, struct string_group group)
{
    struct string_entry *entries = merging->entries + group.first;
    const struct slice *values = merging->values;
    size_t depth = find_shared_bytes(values, entries, group.count, group.depth), run_count = 0;
    if (depth == SIZE_MAX) {
        memset(merging->repeats + group.first + 1, true, group.count - 1);
        return;
    }
    uint64_t before = 0;
    for (uint32_t i = 0; i < group.count; before = entries[i++].key) {
        if (i + PREFETCH_VALUES < group.count)
            __builtin_prefetch(values[entries[i + PREFETCH_VALUES].number].data + depth);
        entries[i].key = key_of(values[entries[i].number], depth);
        merging->run_ends[run_count] = i;
        run_count += entries[i].key < before;
    }
    merging->run_ends[run_count++] = group.count;
    if (run_count > 1 && group.count <= KEY_RANKS_MAX)
        sort_few(entries, group.count);
    else if (run_count < LEAST_RUNS_TO_COUNT || group.count < LEAST_ENTRIES_TO_COUNT ||
             !sort_by_counting(merging, entries, group.count))
        merge_runs(merging, entries, run_count);

    for (uint32_t first = 0, end = 1; first < group.count; first = end++) {
        while (end < group.count && entries[end].key == entries[first].key)
            end++;
        if (entries[first].list == entries[end - 1].list)
            continue;
        if ((uint8_t)entries[first].key < KEY_BYTES)
            memset(merging->repeats + group.first + first + 1, true, end - first - 1);
        else
            *LIST_PUSH(&merging->unsorted) = (struct string_group){group.first + first, end - first, depth + KEY_BYTES};
    }
}

uint32_t string_merge(const struct string_list *lists, size_t count, struct slice *distinct)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += lists[i].count;
    struct string_merging merging = {
        .values = mem_resize(NULL, total, sizeof *merging.values),
        .entries = mem_resize(NULL, 2 * total, sizeof *merging.entries),
        .run_ends = mem_resize(NULL, total, sizeof *merging.run_ends),
        .repeats = mem_alloc(total, sizeof *merging.repeats),
    };
    merging.spare = merging.entries + total;
    for (uint32_t list = 0, number = 0; list < count; list++) {
        for (size_t i = 0; i < lists[list].count; i++, number++) {
            merging.values[number] = lists[list].values[i];
            merging.entries[number] = (struct string_entry){0, number, list};
        }
    }
    if (total > 0 && merging.entries[0].list != merging.entries[total - 1].list)
        sort_group(&merging, (struct string_group){.count = (uint32_t)total});
    while (merging.unsorted.count > 0)
        sort_group(&merging, merging.unsorted.items[--merging.unsorted.count]);

    uint32_t distinct_count = 0, *new_ids = merging.run_ends;
    for (size_t at = 0; at < total; at++) {
        distinct_count += !merging.repeats[at];
        distinct[distinct_count - 1] = merging.values[merging.entries[at].number];
        new_ids[merging.entries[at].number] = distinct_count - 1;
    }
    for (size_t i = 0; i < count; new_ids += lists[i++].count)
        if (lists[i].count > 0)
            memcpy(lists[i].new_ids, new_ids, lists[i].count * sizeof *new_ids);
    mem_free(merging.values);
    mem_free(merging.entries);
    mem_free(merging.run_ends);
    mem_free(merging.repeats);
    mem_free(merging.unsorted.items);
    return distinct_count;
}
