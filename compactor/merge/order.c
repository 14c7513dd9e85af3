#include "compactor/merge/order.h"

enum {
    INSERTION_SORT_MAX = 48,
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    ROUND_GROWTH = 4, /* rounds take 1, 4, 16, ... keys: few are read in vain, yet the threads have work */
};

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

static void refine_by_keys(struct row_order *order, const uint32_t *keys)
{
    uint64_t *scratch = mem_resize(NULL, 2 * order->count, sizeof *scratch);
    for (size_t start = 0, end; (end = next_run(order, &start)) != 0; start = end) {
        uint32_t *rows = order->rows + start, varying = 0;
        uint64_t *entries = scratch;
        size_t count = end - start;
        for (size_t i = 0; i < count; i++) {
            entries[i] = (uint64_t)keys[rows[i]] << 32 | rows[i];
            varying |= (uint32_t)((entries[i] ^ entries[0]) >> 32);
        }
        if (varying == 0)
            continue;
        if (count <= INSERTION_SORT_MAX)
            insertion_sort(entries, count);
        else
            entries = radix_sort(entries, scratch + count, count, varying);
        for (size_t i = 0; i < count; i++) {
            rows[i] = (uint32_t)entries[i];
            order->starts[start + i] = i == 0 || (entries[i] ^ entries[i - 1]) >> 32 != 0;
        }
    }
    free(scratch);
}

/* By being null, then by each half of the distance from the least value. Mostly only the last of these varies. */
static void refine_by_numbers(struct row_order *order, const struct vector *vector)
{
    const struct column_values *values = &vector->values;
    uint32_t *keys = mem_resize(NULL, values->row_count, sizeof *keys);
    if (values->nulls != NULL) {
        for (size_t row = 0; row < values->row_count; row++)
            keys[row] = values->nulls[row] == 0;
        refine_by_keys(order, keys);
    }
    uint64_t least = UINT64_MAX, greatest = 0;
    for (size_t row = 0; row < values->row_count; row++) {
        uint64_t key = number_order_key(vector->type, values->numbers[row]);
        least = MIN_OF(least, key);
        greatest = MAX_OF(greatest, key);
    }
    for (int shift = greatest - least > UINT32_MAX ? 32 : 0; shift >= 0; shift -= 32) {
        for (size_t row = 0; row < values->row_count; row++)
            keys[row] = (uint32_t)((number_order_key(vector->type, values->numbers[row]) - least) >> shift);
        refine_by_keys(order, keys);
    }
    free(keys);
}

static int compare_lists(const struct vector *vector, uint32_t left, uint32_t right)
{
    struct id_list a = vector_list(vector, left), b = vector_list(vector, right);
    for (size_t i = 0; i < a.count && i < b.count; i++)
        if (a.ids[i] != b.ids[i])
            return a.ids[i] < b.ids[i] ? -1 : 1;
    return (a.count > b.count) - (a.count < b.count);
}

static int compare_list_rows(const void *left, const void *right, void *vector)
{
    int order = compare_lists(vector, *(const uint32_t *)left, *(const uint32_t *)right);
    return order != 0 ? order : id_compare(left, right);
}

static void refine_by_lists(struct row_order *order, struct vector *vector)
{
    for (size_t start = 0, end; (end = next_run(order, &start)) != 0; start = end) {
        qsort_r(order->rows + start, end - start, sizeof *order->rows, compare_list_rows, vector);
        for (size_t at = start + 1; at < end; at++)
            order->starts[at] = compare_lists(vector, order->rows[at - 1], order->rows[at]) != 0;
    }
}

/* Some keys applied to some rows. */
struct sort_round {
    struct merger *merger;
    const struct selection *selection;
    struct row_order *order;
    size_t first_key;
    size_t key_count;
    size_t window;
};

static bool load_key(void *context, struct pool_item *item, struct error *err)
{
    const struct sort_round *round = context;
    item->value = selection_load(round->selection, &round->merger->schema, round->first_key + item->index, NULL, err);
    return item->value != NULL;
}

static void discard_key(void *context, void *value)
{
    (void)context;
    selected_column_free(value);
}

static bool apply_key(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    const struct sort_round *round = context;
    struct selected_column *key = item->value;
    if (key->vector.type != COLUMN_STRING)
        refine_by_numbers(round->order, &key->vector);
    else if (key->vector.values.offsets != NULL)
        refine_by_lists(round->order, &key->vector);
    else
        refine_by_keys(round->order, key->vector.values.ids);
    selected_column_free(key);
    return true;
}

static bool run_round(struct sort_round round, struct error *err)
{
    struct stage_stats *stats = round.merger->stats;
    const struct pool_stage stages[] = {{.run = load_key, .stats = &stats[MERGE_STAGE_DECODE]},
                                        {.run = apply_key, .ordered = true, .stats = &stats[MERGE_STAGE_MERGE]}};
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = &round,
        .item_count = round.key_count,
        .window = round.window,
        .discard = discard_key,
    };
    return merger_run(round.merger, MERGE_STAGE_MERGE, &pipeline, err);
}

static bool is_tied(const struct row_order *order, size_t at)
{
    return order->starts[at] == 0 || order->starts[at + 1] == 0;
}

/* The tied rows alone, renumbered as a selection of their own. */
struct ties {
    struct selection selection;
    struct row_order order;
    uint32_t *old_rows; /* by new row: its number in the whole selection */
    uint32_t *places;   /* by position: that in the whole order */
};

static struct ties ties_extract(const struct row_order *order, const struct selection *selection, size_t tied_count)
{
    uint8_t *chosen = mem_alloc(order->count, sizeof *chosen);
    for (size_t at = 0; at < order->count; at++)
        if (is_tied(order, at))
            chosen[order->rows[at]] = 1;
    struct ties ties = {
        .selection = selection_narrow(selection, chosen),
        .order = row_order_new(tied_count),
        .old_rows = mem_alloc(tied_count, sizeof *ties.old_rows),
        .places = mem_alloc(tied_count, sizeof *ties.places),
    };
    for (uint32_t row = 0, count = 0; row < order->count; row++)
        if (chosen[row] != 0)
            ties.old_rows[count++] = row;
    free(chosen);

    for (uint32_t at = 0, count = 0; at < order->count; at++) {
        if (!is_tied(order, at))
            continue;
        const uint32_t *found = bsearch(&order->rows[at], ties.old_rows, tied_count, sizeof *found, id_compare);
        ties.places[count] = at;
        ties.order.starts[count] = order->starts[at];
        ties.order.rows[count++] = (uint32_t)(found - ties.old_rows);
    }
    return ties;
}

/* Frees the ties. */
static void ties_put_back(struct ties *ties, struct row_order *order)
{
    for (size_t i = 0; i < ties->order.count; i++) {
        order->rows[ties->places[i]] = ties->old_rows[ties->order.rows[i]];
        order->starts[ties->places[i]] = ties->order.starts[i];
    }
    selection_free(&ties->selection);
    row_order_free(&ties->order);
    free(ties->old_rows);
    free(ties->places);
}

static bool run_round_on_ties(struct sort_round round, size_t tied_count, struct error *err)
{
    struct row_order *whole = round.order;
    struct ties ties = ties_extract(whole, round.selection, tied_count);
    round.selection = &ties.selection;
    round.order = &ties.order;
    bool ok = run_round(round, err);
    ties_put_back(&ties, whole);
    return ok;
}

bool row_order_sort(struct row_order *order, struct merger *merger, const struct selection *selection, size_t window,
                    struct error *err)
{
    /* A loaded key is far larger than an encoded column, so none may wait beyond those that threads are at. */
    struct sort_round round = {
        .merger = merger,
        .selection = selection,
        .order = order,
        .window = MIN_OF(window, pool_threads(merger->pool)),
    };
    size_t key_count = merger->schema.keys.count;
    for (size_t size = 1; round.first_key < key_count; round.first_key += size, size *= ROUND_GROWTH) {
        size_t tied_count = 0;
        for (size_t at = 0; at < order->count; at++)
            tied_count += is_tied(order, at);
        if (tied_count == 0)
            break;
        round.key_count = MIN_OF(size, key_count - round.first_key);
        if (!(tied_count > order->count / 4 ? run_round(round, err) : run_round_on_ties(round, tied_count, err)))
            return false;
    }
    return true;
}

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
