#include "compactor/merge/order.h"

#include "compactor/merge/column/kind.h"

enum {
    ROUND_GROWTH = 4, /* rounds take 1, 4, 16, ... keys: few are read in vain, yet the threads have work */
};

struct row_order row_order_of_shards(const uint32_t *shards, size_t row_count)
{
    uint32_t least = UINT32_MAX, greatest = 0;
    for (size_t row = 0; row < row_count; row++) {
        least = MIN_OF(least, shards[row]);
        greatest = MAX_OF(greatest, shards[row]);
    }
    struct row_order order = row_order_new(row_count);
    if (least >= greatest) {
        for (uint32_t row = 0; row < row_count; row++)
            order.rows[row] = row;
        return order;
    }
    size_t count = (size_t)(greatest - least) + 1;
    uint32_t *places = mem_alloc(count + 1, sizeof *places);
    for (size_t row = 0; row < row_count; row++)
        places[shards[row] - least + 1]++;
    for (size_t i = 1; i < count; i++) {
        places[i] += places[i - 1];
        order.starts[places[i]] = 1;
    }
    for (uint32_t row = 0; row < row_count; row++)
        order.rows[places[shards[row] - least]++] = row;
    free(places);
    return order;
}

struct shard_end_list shard_ends_of(const struct row_order *order, const uint32_t *shards)
{
    struct shard_end_list ends = {0};
    for (size_t start = 0, end; start < order->count; start = end) {
        end = (size_t)((const uint8_t *)memchr(order->starts + start + 1, 1, order->count - start) - order->starts);
        *LIST_PUSH(&ends) = (struct shard_end){shards[order->rows[start]], end};
    }
    return ends;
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
    vector_kind_of(key->vector.type)->break_ties(&key->vector, round->order);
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

/* A key that is costly to load starts a round, so that it is loaded only for the ties that the others leave. */
static size_t round_key_count(const struct output_schema *schema, size_t first_key, size_t most)
{
    size_t count = 1;
    while (count < most && first_key + count < schema->keys.count &&
           !vector_kind_of(schema->keys.items[first_key + count].schema.type)->is_costly)
        count++;
    return count;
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
    for (size_t size = 1; round.first_key < key_count; round.first_key += round.key_count) {
        size_t tied_count = 0;
        for (size_t at = 0; at < order->count; at++)
            tied_count += is_tied(order, at);
        if (tied_count == 0)
            break;
        round.key_count = round_key_count(&merger->schema, round.first_key, size);
        size = MIN_OF(size * ROUND_GROWTH, key_count);
        if (!(tied_count > order->count / 4 ? run_round(round, err) : run_round_on_ties(round, tied_count, err)))
            return false;
    }
    return true;
}
