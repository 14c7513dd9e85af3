#include "compactor/merge/sketch/kind.h"

#include "compactor/merge/column/key_ranks.h"

enum {
    HASHES_PER_WORD = 4, /* so few bits are set that a lost hash is seen 15 times in 16 */
    FEW_KEYS = 8,        /* fit into registers */
};

void *key_list_lend(struct key_list *list, size_t size)
{
    list->count = 0;
    return memset(key_list_reserve(list, size / sizeof *list->items + 1), 0, size);
}

/* The end of the ascending run at `start`. One of fewer than KEY_RANKS_MAX is made so long, by sorting what follows
 * into it. */
static size_t take_run(uint64_t *keys, size_t start, size_t count)
{
    size_t end = start + 1, short_count = MIN_OF(count - start, KEY_RANKS_MAX);
    while (end < count && keys[end - 1] <= keys[end])
        end++;
    if (end - start >= short_count)
        return end;
    uint64_t sorted[KEY_RANKS_MAX];
    uint8_t ranks[KEY_RANKS_MAX];
    key_ranks_find(keys + start, short_count, ranks);
    for (size_t i = 0; i < short_count; i++)
        sorted[ranks[i]] = keys[start + i];
    memcpy(keys + start, sorted, short_count * sizeof *keys);
    return start + short_count;
}

/* Which run comes next is as good as random, so the choice is arithmetic and not a branch. Each step waits
 * for the one before, so the least and the greatest key are taken side by side, until one run has ended. */
static void merge_runs(const uint64_t *keys, size_t start, size_t middle, size_t end, uint64_t *restrict out)
{
    size_t left = start, left_end = middle, right = middle, at = start;
    for (size_t steps, last = end; (steps = MIN_OF(left_end - left, end - right)) > 0;) {
        for (; steps > 0; steps--) {
            uint64_t a = keys[left], b = keys[right], last_a = keys[left_end - 1], last_b = keys[end - 1];
            out[at++] = MIN_OF(a, b);
            out[--last] = MAX_OF(last_a, last_b);
            left += a <= b;
            right += a > b;
            left_end -= last_a > last_b;
            end -= last_a <= last_b;
        }
    }
    memcpy(out + at, keys + left, (left_end - left) * sizeof *out);
    memcpy(out + at + (left_end - left), keys + right, (end - right) * sizeof *out);
}

/* Exchanges neighbours in as many rounds as there are keys, with no branch. Most unions are this small. */
static void sort_few(struct key_list *list)
{
    memset(key_list_reserve(list, FEW_KEYS), 0xFF, FEW_KEYS * sizeof *list->items);
    uint64_t *keys = list->items;
#pragma GCC unroll 8
    for (size_t round = 0; round < FEW_KEYS; round++) {
#pragma GCC unroll 4
        for (size_t i = round % 2; i + 1 < FEW_KEYS; i += 2) {
            uint64_t a = keys[i], b = keys[i + 1];
            keys[i] = MIN_OF(a, b);
            keys[i + 1] = MAX_OF(a, b);
        }
    }
}

static void sort_many(struct key_list *list, struct key_list *spare)
{
    size_t count = list->count, first_end = take_run(list->items, 0, count), run_count = 1;
    if (first_end == count)
        return;
    size_t *ends = mem_resize(NULL, count / KEY_RANKS_MAX + 1, sizeof *ends);
    for (ends[0] = first_end; ends[run_count - 1] < count; run_count++)
        ends[run_count] = take_run(list->items, ends[run_count - 1], count);
    for (; run_count > 1; run_count = (run_count + 1) / 2) {
        uint64_t *out = key_list_reserve(spare, count);
        for (size_t run = 0, start = 0; run < run_count; run += 2) {
            size_t end = ends[MIN_OF(run + 1, run_count - 1)];
            merge_runs(list->items, start, ends[run], end, out);
            start = ends[run / 2] = end;
        }
        struct key_list merged = {out, count, spare->capacity};
        *spare = (struct key_list){list->items, 0, list->capacity};
        *list = merged;
    }
    mem_free(ends);
}

void key_list_sort(struct key_list *list, struct key_list *spare)
{
    if (list->count > FEW_KEYS)
        sort_many(list, spare);
    else if (list->count > 1)
        sort_few(list);
}

struct hash_marks hash_marks_new(struct sketch_union *work, size_t count)
{
    size_t word_count = 1;
    while (word_count * HASHES_PER_WORD < count)
        word_count *= 2;
    uint64_t *words = key_list_lend(&work->spare, 2 * word_count * sizeof *words);
    return (struct hash_marks){words, words + word_count, word_count};
}
