#include "compactor/merge/column/row_order.h"

#include "common/cpu.h"
#include "common/pool.h"
#include "compactor/merge/column/gather.h"
#include "segment/file/bytes.h"

#include <string.h>

enum {
    INSERTION_SORT_MAX = 48,
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    KEY_DIGITS = 32 / DIGIT_BITS,
    STRETCH_ROWS = 65536, /* that one thread sorts at a time; their entries fit into its cache */
    PREFETCH_ROWS = 64,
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
    mem_free(order->rows);
    mem_free(order->starts);
    *order = (struct row_order){0};
}

/* How many of the places start a run, as does the one `distance` further on. One multiplication adds up eight. */
static size_t count_starts(const uint8_t *starts, size_t count, size_t distance)
{
    size_t found = 0, at = 0;
    for (; at + 8 <= count; at += 8)
        found += (load_le(starts + at, 8) & load_le(starts + at + distance, 8)) * (UINT64_MAX / 0xFF) >> 56;
    for (; at < count; at++)
        found += starts[at] & starts[at + distance];
    return found;
}

size_t row_order_count_runs(const struct row_order *order, size_t start, size_t end)
{
    return count_starts(order->starts + start, end - start, 0);
}

uint32_t *row_order_list_starts(const struct row_order *order, size_t run_count)
{
    uint32_t *starts = mem_resize(NULL, run_count + 1, sizeof *starts);
    for (uint32_t at = 0, run = 0; at <= order->count; run += order->starts[at++])
        starts[run] = at;
    return starts;
}

size_t row_order_count_tied(const struct row_order *order)
{
    return order->count - count_starts(order->starts, order->count, 1);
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
    /* Each count of a common digit waits for the one before, so those of all passes take hardly longer than one. */
    uint32_t counts[KEY_DIGITS][DIGIT_VALUES] = {0};
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 4
        for (unsigned pass = 0; pass < KEY_DIGITS; pass++)
            counts[pass][(entries[i] >> (32 + pass * DIGIT_BITS)) % DIGIT_VALUES]++;
    }
    for (unsigned pass = 0, shift = 32; varying != 0; pass++, shift += DIGIT_BITS, varying >>= DIGIT_BITS) {
        if (varying % DIGIT_VALUES == 0)
            continue;
        uint32_t places[DIGIT_VALUES];
        for (uint32_t digit = 0, total = 0; digit < DIGIT_VALUES; total += counts[pass][digit++])
            places[digit] = total;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            spare[places[(entries[i] >> shift) % DIGIT_VALUES]++] = entries[i];
        uint64_t *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}

static size_t find_start(const struct row_order *order, size_t from)
{
    return (size_t)((const uint8_t *)memchr(order->starts + from, 1, order->count + 1 - from) - order->starts);
}

size_t row_order_next_ties(const struct row_order *order, size_t *start)
{
    const uint8_t *tie = memchr(order->starts + *start, 0, order->count - *start);
    if (tie == NULL)
        return 0;
    *start = (size_t)(tie - order->starts) - 1;
    return find_start(order, *start + 1);
}

struct key_spread {
    uint32_t least, greatest;
    bool is_sorted;
};

VECTORIZED(find_spread, (const uint32_t *keys, size_t count, struct key_spread *spread), (keys, count, spread))
{
    uint32_t least = keys[0], greatest = keys[0], falls = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest) reduction(| : falls)
    for (size_t i = 1; i < count; i++) {
        least = MIN_OF(least, keys[i]);
        greatest = MAX_OF(greatest, keys[i]);
        falls |= keys[i] < keys[i - 1];
    }
    *spread = (struct key_spread){least, greatest, falls == 0};
}

/* `keys` are in the run's order. */
static void split_by_digit(struct row_order run, const uint32_t *keys, struct key_spread spread)
{
    int shift = MAX_OF(32 - __builtin_clz(spread.greatest - spread.least) - DIGIT_BITS, 0);
    uint32_t places[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < run.count; i++)
        places[((keys[i] - spread.least) >> shift) + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++) {
        places[digit] += places[digit - 1];
        if (places[digit] < run.count) /* the end is another thread's */
            run.starts[places[digit]] = 1;
    }
    if (spread.is_sorted)
        return;
    uint32_t *unsorted = mem_copy(run.rows, run.count, sizeof *unsorted);
    for (size_t i = 0; i < run.count; i++)
        run.rows[places[(keys[i] - spread.least) >> shift]++] = unsorted[i];
    mem_free(unsorted);
}

/* Cuts a run into shorter ones by the highest bits in which its keys differ. */
static void split_run(struct row_order run, const uint32_t *keys)
{
    /* Rows ascend within a run, so those without a gap have their keys side by side already. */
    bool has_gaps = run.rows[run.count - 1] - run.rows[0] >= run.count;
    uint32_t *gathered = has_gaps ? gather_items(keys, sizeof *keys, run.rows, run.count) : NULL;
    const uint32_t *own = has_gaps ? gathered : keys + run.rows[0];
    struct key_spread spread;
    find_spread(own, run.count, &spread);
    if (spread.least != spread.greatest)
        split_by_digit(run, own, spread);
    mem_free(gathered);
}

/* The positions [start, end) as an order of their own. Runs start at both. */
static struct row_order stretch_of(const struct row_order *order, size_t start, size_t end)
{
    return (struct row_order){.rows = order->rows + start, .starts = order->starts + start, .count = end - start};
}

struct refining {
    const struct row_order *order;
    const uint32_t *keys;
    size_t *stretch_starts;
};

static bool refine_stretch(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct refining *refining = context;
    const uint32_t *keys = refining->keys;
    struct row_order order =
        stretch_of(refining->order, refining->stretch_starts[index], refining->stretch_starts[index + 1]);
    uint64_t *scratch = mem_resize(NULL, 2 * order.count, sizeof *scratch);
    for (size_t start = 0, end; (end = row_order_next_ties(&order, &start)) != 0; start = end) {
        uint32_t *rows = order.rows + start, varying = 0;
        uint64_t *entries = scratch;
        size_t count = end - start;
        bool is_sorted = true;
        for (size_t i = 0; i < count; i++) {
            if (start + i + PREFETCH_ROWS < order.count)
                __builtin_prefetch(&keys[rows[i + PREFETCH_ROWS]]);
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
        rows[0] = (uint32_t)entries[0];
        for (size_t i = 1; i < count; i++) {
            rows[i] = (uint32_t)entries[i];
            order.starts[start + i] = (entries[i] ^ entries[i - 1]) >> 32 != 0;
        }
    }
    mem_free(scratch);
    return true;
}

/* Where the first run starts from each multiple of STRETCH_ROWS on, and then the end. */
static void find_stretches(const struct row_order *order, size_t count, size_t *starts)
{
    for (size_t i = 1; i <= count; i++)
        starts[i] = find_start(order, MAX_OF(MIN_OF(i * STRETCH_ROWS, order->count), starts[i - 1]));
}

static bool split_stretch(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct refining *refining = context;
    const struct row_order *order = refining->order;
    size_t start = refining->stretch_starts[index], end = refining->stretch_starts[index + 1];
    /* Only the last run of a stretch can be long. */
    const uint8_t *last =
        end - start > 2 * (size_t)STRETCH_ROWS ? memrchr(order->starts + start, 1, end - start) : NULL;
    if (last != NULL)
        split_run(stretch_of(order, (size_t)(last - order->starts), end), refining->keys);
    return true;
}

void row_order_refine(struct row_order *order, const uint32_t *keys)
{
    size_t count = order->count / STRETCH_ROWS + 1, *starts = mem_alloc(count + 1, sizeof *starts);
    find_stretches(order, count, starts);
    struct refining refining = {order, keys, starts};
    struct error never;
    pool_for_each(count, split_stretch, &refining, &never);
    find_stretches(order, count, starts);
    pool_for_each(count, refine_stretch, &refining, &never);
    mem_free(starts);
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
    for (size_t start = 0, end; (end = row_order_next_ties(order, &start)) != 0; start = end) {
        qsort_r(order->rows + start, end - start, sizeof *order->rows, compare_stably, &comparison);
        for (size_t at = start + 1; at < end; at++)
            order->starts[at] = compare(context, order->rows[at - 1], order->rows[at]) != 0;
    }
}
