#include "compactor/merge/column/row_order.h"

#include "common/memory.h"

#include <string.h>

enum {
    INSERTION_SORT_MAX = 48,
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
};

struct row_order row_order_new(size_t count)
{
    struct row_order order = {
        .rows = mem_resize(NULL, count, sizeof *order.rows),
        .starts = mem_alloc(count + 1, sizeof *order.starts),
        .count = count,
    };
    order.starts[0] = order.starts[count] = 1;
    return order;
}

void row_order_free(struct row_order *order)
{
    free(order->rows);
    free(order->starts);
    *order = (struct row_order){0};
}

size_t row_order_count_runs(const struct row_order *order)
{
    size_t count = 0;
    for (size_t at = 0; at < order->count; at++)
        count += order->starts[at];
    return count;
}

/* Below, an entry is a 32-bit key above a row's number. Rows come ascending, so sorting entries is a stable sort. */
static void insertion_sort(uint64_t *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t entry = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1] > entry; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/* Passes over the digits that have a bit in `varying`. Returns whichever of the two arrays holds the result. */
static uint64_t *radix_sort(uint64_t *entries, uint64_t *spare, size_t count, uint32_t varying)
{
    for (unsigned shift = 32; varying != 0; shift += DIGIT_BITS, varying >>= DIGIT_BITS) {
        if (varying % DIGIT_VALUES == 0)
            continue;
        uint32_t places[DIGIT_VALUES + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(entries[i] >> shift) % DIGIT_VALUES + 1]++;
        for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[(entries[i] >> shift) % DIGIT_VALUES]++] = entries[i];
        uint64_t *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}

/* Finds the next run of two or more tied rows at or after `*start`, and returns its end; or 0 if there is none. */
static size_t next_run(const struct row_order *order, size_t *start)
{
    const uint8_t *tie = memchr(order->starts + *start, 0, order->count - *start);
    if (tie == NULL)
        return 0;
    *start = (size_t)(tie - order->starts) - 1;
    return (size_t)((const uint8_t *)memchr(tie, 1, order->count - *start) - order->starts);
}

void row_order_refine(struct row_order *order, const uint32_t *keys)
{
    uint64_t *scratch = mem_resize(NULL, 2 * order->count, sizeof *scratch);
    for (size_t start = 0, end; (end = next_run(order, &start)) != 0; start = end) {
        uint32_t *rows = order->rows + start, varying = 0;
        uint64_t *entries = scratch;
        size_t count = end - start;
        bool is_sorted = true;
        for (size_t i = 0; i < count; i++) {
            entries[i] = (uint64_t)keys[rows[i]] << 32 | rows[i];
            varying |= (uint32_t)((entries[i] ^ entries[0]) >> 32);
            is_sorted &= i == 0 || entries[i - 1] < entries[i];
        }
        if (varying == 0)
            continue;
        if (!is_sorted && count <= INSERTION_SORT_MAX)
            insertion_sort(entries, count);
        else if (!is_sorted)
            entries = radix_sort(entries, scratch + count, count, varying);
        for (size_t i = 0; i < count; i++) {
            rows[i] = (uint32_t)entries[i];
            order->starts[start + i] = i == 0 || (entries[i] ^ entries[i - 1]) >> 32 != 0;
        }
    }
    free(scratch);
}

struct row_comparison {
    int (*compare)(void *context, uint32_t left, uint32_t right);
    void *context;
};

static int compare_stably(const void *left, const void *right, void *context)
{
    const struct row_comparison *comparison = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = comparison->compare(comparison->context, a, b);
    return order != 0 ? order : (a > b) - (a < b);
}

void row_order_refine_by(struct row_order *order, int (*compare)(void *context, uint32_t left, uint32_t right),
                         void *context)
{
    struct row_comparison comparison = {compare, context};
    for (size_t start = 0, end; (end = next_run(order, &start)) != 0; start = end) {
        qsort_r(order->rows + start, end - start, sizeof *order->rows, compare_stably, &comparison);
        for (size_t at = start + 1; at < end; at++)
            order->starts[at] = compare(context, order->rows[at - 1], order->rows[at]) != 0;
    }
}
