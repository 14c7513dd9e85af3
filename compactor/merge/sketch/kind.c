#include "compactor/merge/sketch/kind.h"

#include "compactor/merge/column/key_ranks.h"

enum {
    HASHES_PER_WORD = 4 /* so few bits are set that a lost hash is seen 15 times in 16 */
};

void *key_list_lend(struct key_list *list, size_t size)
{
    list->count = 0;
    return memset(key_list_reserve(list, size / sizeof *list->items + 1), 0, size);
}

/* The end of the ascending run at `start`. A short run is first made longer, by sorting what follows into it. */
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

void key_list_sort(struct key_list *list, struct key_list *spare)
{
    size_t count = list->count;
    if (count < 2)
        return;
    for (size_t middle = take_run(list->items, 0, count); middle < count;) {
        uint64_t *out = key_list_reserve(spare, count);
        size_t first_end = take_run(list->items, middle, count);
        merge_runs(list->items, 0, middle, first_end, out);
        for (size_t start = first_end, end; start < count; start = end) {
            middle = take_run(list->items, start, count);
            end = middle < count ? take_run(list->items, middle, count) : count;
            merge_runs(list->items, start, middle, end, out);
        }
        struct key_list merged = {out, count, spare->capacity};
        *spare = (struct key_list){list->items, 0, list->capacity};
        *list = merged;
        middle = first_end;
    }
}

struct hash_marks hash_marks_new(struct sketch_union *work, size_t count)
{
    size_t word_count = 1;
    while (word_count * HASHES_PER_WORD < count)
        word_count *= 2;
    uint64_t *words = key_list_lend(&work->spare, 2 * word_count * sizeof *words);
    return (struct hash_marks){words, words + word_count, word_count};
}
