#include "compactor/merge/order.h"

#include "common/cpu.h"
#include "compactor/merge/column/kind.h"
#include "compactor/merge/partition/routing.h"

enum {
    ROUND_GROWTH = 4, /* rounds take 1, 4, 16, ... keys: few are read in vain, yet the threads have work */
    /* Dictionaries are large if they hold so many values together, and one for each so many rows. */
    COSTLY_VALUES = 65536,
    COSTLY_VALUE_ROWS = 8,
    SPANS = 4,
};

VECTORIZED(find_shard_range, (const uint32_t *shards, size_t row_count, struct shard_range *range),
           (shards, row_count, range))
{
    uint32_t least = UINT32_MAX, greatest = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest)
    for (size_t row = 0; row < row_count; row++) {
        least = MIN_OF(least, shards[row]);
        greatest = MAX_OF(greatest, shards[row]);
    }
    *range = (struct shard_range){MIN_OF(least, greatest), greatest + 1};
}

/* A count waits for the last one of its shard, and there are few shards. So several spans of the rows go side by side,
 * each with counts of its own. The last span also has the rows that are left over. */
static void sort_by_shard(struct row_order *order, const uint32_t *shards, struct shard_range range)
{
    uint32_t(*places)[SPANS] = mem_alloc(range.end - range.first, sizeof *places), *rows = order->rows;
    uint32_t span_rows = (uint32_t)(order->count / SPANS);
    for (uint32_t i = 0; i < span_rows; i++) {
#pragma GCC unroll 8
        for (uint32_t span = 0; span < SPANS; span++)
            places[shards[span * span_rows + i] - range.first][span]++;
    }
    for (uint32_t row = SPANS * span_rows; row < order->count; row++)
        places[shards[row] - range.first][SPANS - 1]++;
    for (uint32_t shard = 0, total = 0; shard < range.end - range.first; shard++) {
        order->starts[total] = 1;
        for (size_t span = 0; span < SPANS; span++) {
            total += places[shard][span];
            places[shard][span] = total - places[shard][span];
        }
    }
    for (uint32_t i = 0; i < span_rows; i++) {
#pragma GCC unroll 8
        for (uint32_t span = 0; span < SPANS; span++)
            rows[places[shards[span * span_rows + i] - range.first][span]++] = span * span_rows + i;
    }
    for (uint32_t row = SPANS * span_rows; row < order->count; row++)
        rows[places[shards[row] - range.first][SPANS - 1]++] = row;
    mem_free(places);
}

struct row_order row_order_of_shards(const uint32_t *shards, size_t row_count)
{
    struct row_order order = row_order_new(row_count);
    struct shard_range range;
    find_shard_range(shards, row_count, &range);
    if (range.end - range.first > 1) {
        sort_by_shard(&order, shards, range);
        return order;
    }
#pragma omp simd
    for (size_t row = 0; row < row_count; row++)
        order.rows[row] = (uint32_t)row;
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

struct kept_key {
    struct selected_column *column;
    uint8_t *short_ids; /* in place of its own, unless NULL */
};

/* Most keys have few values. Their ids then take a quarter of the memory, and the next key gets pages that are in use.
 */
static struct kept_key keep_key(struct selected_column *column)
{
    struct column_values *values = &column->vector.values;
    if (column->vector.type != COLUMN_STRING || column->vector.dictionary.count > UINT8_MAX + 1)
        return (struct kept_key){column, NULL};
    size_t count = column_values_id_count(values);
    const uint32_t *restrict ids = values->ids;
    uint8_t *restrict short_ids = mem_resize(NULL, count, sizeof *short_ids);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        short_ids[i] = (uint8_t)ids[i];
    mem_free(values->ids);
    values->ids = NULL;
    return (struct kept_key){column, short_ids};
}

struct selected_column *kept_keys_take(struct kept_keys *kept, size_t number)
{
    if (number >= kept->count)
        return NULL;
    struct kept_key key = kept->keys[number];
    kept->keys[number] = (struct kept_key){0};
    if (key.short_ids == NULL)
        return key.column;
    size_t count = column_values_id_count(&key.column->vector.values);
    uint32_t *restrict ids = key.column->vector.values.ids = mem_resize(NULL, count, sizeof *ids);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        ids[i] = key.short_ids[i];
    mem_free(key.short_ids);
    return key.column;
}

void kept_keys_free(struct kept_keys *kept)
{
    for (size_t i = 0; i < kept->count; i++) {
        selected_column_free(kept->keys[i].column);
        mem_free(kept->keys[i].short_ids);
    }
    mem_free(kept->keys);
    row_hashes_free(kept->hashes);
}

/* Some keys applied to some rows. */
struct sort_round {
    struct merger *merger;
    const struct selection *selection;
    struct row_order *order;
    const struct column_schedule *schedule;
    struct kept_keys *kept; /* NULL unless the rows are all of the selection */
    size_t first_key;
    size_t key_count;

    /* The ids of string keys that have yet to be applied, as the digits of one number: a sort by several keys costs
     * about as much as a sort by one. */
    uint32_t *packed;
    uint64_t packed_cardinality; /* 1 if there are none */
};

static bool is_kept(const struct sort_round *round, size_t number)
{
    return round->kept != NULL && number < round->kept->count;
}

static bool load_key(void *context, struct pool_item *item, struct error *err)
{
    const struct sort_round *round = context;
    size_t number = round->first_key + item->index;
    item->value = selection_load(round->selection, &round->merger->schema, number,
                                 is_kept(round, number) ? round->kept->hashes : NULL, err);
    return item->value != NULL;
}

static void discard_key(void *context, void *value)
{
    (void)context;
    selected_column_free(value);
}

static void apply_packed(struct sort_round *round)
{
    if (round->packed_cardinality > 1)
        row_order_refine(round->order, round->packed);
    mem_free(round->packed);
    round->packed = NULL;
    round->packed_cardinality = 1;
}

VECTORIZED(append_digits, (const struct vector *key, uint32_t *packed), (key, packed))
{
    const uint32_t *ids = key->values.ids;
    uint32_t base = key->dictionary.count;
#pragma omp simd
    for (size_t row = 0; row < key->values.row_count; row++)
        packed[row] = packed[row] * base + ids[row];
}

static void pack_key(struct sort_round *round, const struct vector *key)
{
    uint32_t cardinality = key->dictionary.count;
    if (round->packed_cardinality * cardinality > UINT32_MAX)
        apply_packed(round);
    if (round->packed == NULL)
        round->packed = mem_alloc(key->values.row_count, sizeof *round->packed);
    append_digits(key, round->packed);
    round->packed_cardinality *= cardinality;
}

static bool apply_key(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    struct sort_round *round = context;
    struct selected_column *key = item->value;
    if (key->vector.type == COLUMN_STRING && key->vector.values.offsets == NULL) {
        pack_key(round, &key->vector);
    } else {
        apply_packed(round);
        vector_kind_of(key->vector.type)->break_ties(&key->vector, round->order);
    }
    if (is_kept(round, round->first_key + item->index))
        round->kept->keys[round->first_key + item->index] = keep_key(key);
    else
        selected_column_free(key);
    if (item->index + 1 == round->key_count)
        apply_packed(round);
    return true;
}

static bool run_round(struct sort_round round, struct error *err)
{
    struct stage_stats *stats = round.merger->stats;
    const struct pool_stage stages[] = {{.run = load_key, .stats = &stats[MERGE_STAGE_DECODE]},
                                        {.run = apply_key, .ordered = true, .stats = &stats[MERGE_STAGE_MERGE]}};
    /* A loaded key is far larger than an encoded column, so none may wait beyond those that threads are at. */
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = &round,
        .item_count = round.key_count,
        .window = MIN_OF(round.schedule->keys.window, pool_threads(round.merger->pool)),
        .lent_threads = round.schedule->keys.lent_threads,
        .discard = discard_key,
    };
    bool ok = merger_run(round.merger, MERGE_STAGE_MERGE, &pipeline, err);
    mem_free(round.packed);
    return ok;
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
    struct ties ties = {
        .order = row_order_new(tied_count),
        .old_rows = mem_resize(NULL, tied_count, sizeof *ties.old_rows),
        .places = mem_resize(NULL, tied_count, sizeof *ties.places),
    };
    for (size_t at = 0, i = 0, end; (end = row_order_next_ties(order, &at)) != 0;) {
        for (; at < end; at++, i++) {
            ties.order.rows[i] = order->rows[at];
            ties.order.starts[i] = order->starts[at];
            ties.places[i] = (uint32_t)at;
        }
    }
    ties.selection = selection_narrow(selection, ties.order.rows, tied_count);
    for (size_t i = 0; i < tied_count; i++)
        ties.old_rows[ties.order.rows[i]] = order->rows[ties.places[i]];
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
    mem_free(ties->old_rows);
    mem_free(ties->places);
}

static bool run_round_on_ties(struct sort_round round, size_t tied_count, struct error *err)
{
    struct row_order *whole = round.order;
    struct ties ties = ties_extract(whole, round.selection, tied_count);
    round.selection = &ties.selection;
    round.order = &ties.order;
    round.kept = NULL;
    bool ok = run_round(round, err);
    ties_put_back(&ties, whole);
    return ok;
}

/* A string key is costly if its dictionaries are large, unless it is kept and so is loaded anyway. */
static bool is_costly(const struct sort_round *round, size_t number)
{
    const struct column_schema *key = &round->merger->schema.keys.items[number].schema;
    const struct selection *selection = round->selection;
    if (key->type != COLUMN_STRING || is_kept(round, number))
        return vector_kind_of(key->type)->is_costly;
    size_t value_count = 0;
    for (const struct selection_part *part = selection->items; part < selection->items + selection->count; part++) {
        const struct column_info *stored = segment_reader_find(part->input->reader, key->name);
        value_count += stored != NULL ? stored->cardinality : 0;
    }
    return value_count > MAX_OF(selection->row_count / COSTLY_VALUE_ROWS, COSTLY_VALUES);
}

/* A key that is costly to load starts a round, so that it is loaded only for the ties that the others leave. */
static size_t round_key_count(const struct sort_round *round, size_t most)
{
    size_t count = 1;
    while (count < most && round->first_key + count < round->merger->schema.keys.count &&
           !is_costly(round, round->first_key + count))
        count++;
    return count;
}

bool row_order_sort(struct row_order *order, struct merger *merger, const struct selection *selection,
                    const struct column_schedule *schedule, struct kept_keys *kept, struct error *err)
{
    if (kept != NULL && schedule->kept_keys > 0)
        *kept = (struct kept_keys){mem_alloc(schedule->kept_keys, sizeof *kept->keys), schedule->kept_keys,
                                   row_hashes_new(selection->row_count)};
    struct sort_round round = {merger, selection, order, schedule, kept, .packed_cardinality = 1};
    size_t key_count = merger->schema.keys.count;
    for (size_t size = 1; round.first_key < key_count; round.first_key += round.key_count) {
        size_t tied_count = row_order_count_tied(order);
        if (tied_count == 0)
            break;
        round.key_count = round_key_count(&round, size);
        size = MIN_OF(size * ROUND_GROWTH, key_count);
        if (!(tied_count > order->count / 4 ? run_round(round, err) : run_round_on_ties(round, tied_count, err)))
            return false;
    }
    return true;
}

bool row_order_sort_alone(struct row_order *order, struct merger *merger, const struct selection *selection,
                          const char *what, struct error *err)
{
    struct column_schedule schedule = weigh_selection(merger, selection, false);
    mem_free(schedule.columns);
    return merger_check_memory(merger, schedule.least_bytes + schedule.paged_bytes, what, err) &&
           row_order_sort(order, merger, selection, &schedule, NULL, err);
}
