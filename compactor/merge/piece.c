#include "compactor/merge/piece.h"

#include "common/text.h"
#include "compactor/merge/column/kind.h"

#include <math.h>

enum {
    ROW_BYTES = 24,       /* held for each row all through a piece: its place, its hashes and its group */
    SORT_ROW_BYTES = 40,  /* more while the rows are sorted; no column is encoded then */
    SIZED_THREADS = 2,    /* pieces are cut so that this many columns fit at once, whatever the number of threads */
    SIZED_WINDOW = 24,    /* and so that a few more can wait, encoded, for their turn to be written */
    MIN_CUT_ROWS = 50000, /* memory may force segments below their size, but not below this */
    PLANNED_OUTPUTS = PIECE_MAX_OUTPUTS / 2,
};

struct column_cost {
    size_t number;
    double working_bytes; /* at the peak between decoding and encoding */
    double encoded_bytes;
    double read_bytes; /* of its largest input, whose dictionary is read whole however few rows are wanted */
};

/* While an input is read, the rows taken so far hold up to half of what they will at their peak. */
static double with_read(double bytes, double read_bytes)
{
    return MAX_OF(bytes, bytes / 2 + read_bytes);
}

/* The inverse: the highest peak that fits. */
static double room_beside_read(double limit_bytes, double read_bytes)
{
    return MIN_OF(limit_bytes, 2 * (limit_bytes - read_bytes));
}

static int compare_costs(const void *left, const void *right)
{
    const struct column_cost *a = left, *b = right;
    if (a->working_bytes != b->working_bytes)
        return a->working_bytes > b->working_bytes ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

/* At the peak, a column is there once as mapped pages and once encoded, beside its dictionary and three arrays of its
 * rows. Values that recur among the inputs make it smaller than this, but the headers don't tell of those. */
static void add_stored_cost(struct column_cost *cost, const struct column_info *stored, double share)
{
    if (stored == NULL)
        return;
    int64_t mapped_bytes = stored->stored_bytes - stored->unread_bytes;
    cost->working_bytes +=
        share * (double)(mapped_bytes + stored->stored_bytes + stored->dictionary_bytes + 3 * stored->values_bytes);
    cost->encoded_bytes += share * (double)stored->stored_bytes;
    cost->read_bytes =
        MAX_OF(cost->read_bytes, (double)(mapped_bytes + stored->dictionary_bytes + stored->values_bytes));
}

/* Adds what `row_count` rows of an input take, as their share of all its rows. */
static void add_costs(struct column_cost *costs, const struct output_schema *schema, const struct input *input,
                      size_t row_count)
{
    double share = (double)row_count / (double)input->row_count;
    for (size_t i = 0; i < output_schema_column_count(schema); i++) {
        const struct output_column *column = output_schema_column(schema, i);
        const struct column_info *stored = segment_reader_find(input->reader, column->schema.name);
        const char *field = column->aggregator.field;
        costs[i].number = i;
        add_stored_cost(&costs[i], stored, share);
        if (field != NULL && !text_equal(field, column->schema.name))
            add_stored_cost(&costs[i], segment_reader_find(input->reader, field), share);
        if (stored == NULL || stored->schema.type != column->schema.type)
            costs[i].working_bytes += (double)(row_count * vector_kind_of(column->schema.type)->made_row_bytes);
    }
}

/* The peak of a piece with `window` columns in flight, of which `threads` are at work. `costs` are sorted.
 * The pool takes in no further column while the heaviest fill all threads. So either those are at work alone, or one
 * of them has made way for the next, and waits with the rest to be written. */
static double peak_bytes(const struct column_cost *costs, size_t count, size_t row_count, size_t threads, size_t window)
{
    size_t in_flight = MIN_OF(count, window);
    double at_first = 0, later = 0;
    for (size_t i = 0; i < in_flight; i++) {
        at_first += i < threads ? costs[i].working_bytes : 0;
        later += i + 1 < threads || i == threads ? costs[i].working_bytes : costs[i].encoded_bytes;
    }
    double sorting = at_first / 2 + (double)row_count * SORT_ROW_BYTES;
    return (double)row_count * ROW_BYTES + MAX_OF(MAX_OF(at_first, later), sorting);
}

static double free_bytes(const struct merger *merger, const struct routing *routing)
{
    return (double)(merger->request->limits.memory_bytes - merger_fixed_bytes(merger, routing->routed_row_count));
}

struct column_schedule piece_schedule(const struct merger *merger, const struct routing *routing,
                                      const struct selection *selection)
{
    size_t count = output_schema_column_count(&merger->schema);
    struct column_cost *costs = mem_alloc(count, sizeof *costs);
    for (size_t p = 0; p < selection->count; p++)
        add_costs(costs, &merger->schema, selection->items[p].input, selection->items[p].row_count);
    for (size_t i = 0; i < count; i++)
        costs[i].working_bytes = with_read(costs[i].working_bytes, costs[i].read_bytes);
    mem_sort(costs, count, sizeof *costs, compare_costs);

    struct column_schedule schedule = {mem_alloc(count, sizeof *schedule.numbers), 1};
    for (size_t i = 0; i < count; i++)
        schedule.numbers[i] = costs[i].number;
    while (schedule.window < count && peak_bytes(costs, count, selection->row_count, pool_threads(merger->pool),
                                                 schedule.window + 1) <= free_bytes(merger, routing))
        schedule.window++;
    free(costs);
    return schedule;
}

/* The memory for some rows: with one column at a time, and with as many as pieces are cut for. */
struct weight {
    double least_bytes;
    double easy_bytes;
    double read_bytes; /* the most of any column; it does not grow with the rows */
};

static struct weight weigh_row(const struct output_schema *schema, const struct input *input)
{
    size_t count = output_schema_column_count(schema);
    struct column_cost *costs = mem_alloc(count, sizeof *costs);
    add_costs(costs, schema, input, 1);
    mem_sort(costs, count, sizeof *costs, compare_costs);
    struct weight weight = {
        .least_bytes = peak_bytes(costs, count, 1, 1, 1),
        .easy_bytes = peak_bytes(costs, count, 1, SIZED_THREADS, SIZED_WINDOW),
    };
    for (size_t i = 0; i < count; i++)
        weight.read_bytes = MAX_OF(weight.read_bytes, costs[i].read_bytes);
    free(costs);
    return weight;
}

static struct weight *weigh_shards(const struct merger *merger, const struct routing *routing)
{
    struct weight *weights = mem_alloc(routing->shard_count, sizeof *weights);
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct input *input = &merger->inputs[i];
        const struct routes *routes = &routing->routes[i];
        if (input->row_count == 0)
            continue;
        struct weight of_row = weigh_row(&merger->schema, input);
        size_t step = routes->by_row != NULL ? 1 : input->row_count;
        for (size_t row = 0; row < input->row_count; row += step) {
            uint32_t shard = routes_get(routes, row);
            if (shard != ROUTE_NOWHERE) {
                weights[shard].least_bytes += of_row.least_bytes * (double)step;
                weights[shard].easy_bytes += of_row.easy_bytes * (double)step;
                weights[shard].read_bytes = MAX_OF(weights[shard].read_bytes, of_row.read_bytes);
            }
        }
    }
    return weights;
}

struct planner {
    const struct merger *merger;
    const struct routing *routing;
    struct piece_list *pieces;
    double read_bytes; /* the most of any shard */
    double free_bytes; /* the most that a piece may weigh, given that */
    /* The last piece, while further shards may join it. */
    bool is_open;
    double open_bytes;
    int64_t open_outputs;
    int64_t outputs; /* at least, in all pieces */
};

static int64_t divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static bool check_fits(const struct planner *planner, double bytes, const char *what, struct error *err)
{
    int64_t fixed_bytes = merger_fixed_bytes(planner->merger, planner->routing->routed_row_count);
    return merger_check_memory(planner->merger, fixed_bytes + (int64_t)ceil(with_read(bytes, planner->read_bytes)),
                               what, err);
}

static void add_whole_shard(struct planner *planner, uint32_t shard, double bytes, int64_t outputs)
{
    int64_t row_count = planner->routing->shards[shard].row_count;
    struct piece_list *pieces = planner->pieces;
    if (!planner->is_open || planner->open_bytes + bytes > planner->free_bytes ||
        planner->open_outputs + outputs > PLANNED_OUTPUTS ||
        pieces->items[pieces->count - 1].row_count + row_count > INT32_MAX) {
        LIST_PUSH(pieces)->first_shard = shard;
        planner->is_open = true;
        planner->open_bytes = 0;
        planner->open_outputs = 0;
    }
    pieces->items[pieces->count - 1].end_shard = shard + 1;
    pieces->items[pieces->count - 1].row_count += row_count;
    planner->open_bytes += bytes;
    planner->open_outputs += outputs;
}

static int64_t rows_that_fit(const struct planner *planner, double row_bytes)
{
    return (int64_t)MIN_OF(planner->free_bytes / row_bytes, INT32_MAX);
}

/* Into runs of full segments if one fits with ease. Otherwise into even parts of one segment each, and as few as will
 * fit at all: a column at a time is slower, but an extra segment stays. */
static bool split_shard(struct planner *planner, uint32_t shard, struct weight weight, struct error *err)
{
    int64_t row_count = planner->routing->shards[shard].row_count;
    int64_t segment_rows = planner->merger->schema.partitions.rows_per_segment;
    int64_t fewest_rows = MIN_OF(MIN_OF(segment_rows, MIN_CUT_ROWS), row_count);
    double least_row_bytes = weight.least_bytes / (double)row_count;
    if (!check_fits(planner, least_row_bytes * (double)fewest_rows, "merging", err))
        return false;

    int64_t easy_segments = rows_that_fit(planner, weight.easy_bytes / (double)row_count) / segment_rows;
    int64_t most_rows = MIN_OF(MAX_OF(rows_that_fit(planner, least_row_bytes), fewest_rows), segment_rows);
    int64_t piece_rows = easy_segments > 0 ? MIN_OF(easy_segments, PLANNED_OUTPUTS) * segment_rows
                                           : divide_up(row_count, divide_up(row_count, most_rows));
    for (int64_t skipped = 0; skipped < row_count; skipped += piece_rows)
        *LIST_PUSH(planner->pieces) =
            (struct piece){shard, shard + 1, skipped, MIN_OF(piece_rows, row_count - skipped)};
    planner->is_open = false;
    return true;
}

/* A shard stays whole where a cut would cost something: it would give more segments, or keep equal rows apart. */
static bool plan_shard(struct planner *planner, uint32_t shard, struct weight weight, struct error *err)
{
    const struct output_schema *schema = &planner->merger->schema;
    int64_t row_count = planner->routing->shards[shard].row_count, outputs = 1;
    if (schema->partitions.kind == PARTITIONING_DYNAMIC) {
        outputs = divide_up(row_count, schema->partitions.rows_per_segment);
        planner->outputs += schema->rollup ? 1 : outputs;
        if (planner->outputs > ROUTING_MAX_SHARDS)
            return error_set(err, ERROR_LIMIT, "the task would write more than %d segments", ROUTING_MAX_SHARDS);
        bool stays_whole = outputs == 1 || schema->rollup
                               ? weight.least_bytes <= planner->free_bytes
                               : weight.easy_bytes <= planner->free_bytes && outputs <= PLANNED_OUTPUTS;
        if (!stays_whole || row_count > INT32_MAX)
            return split_shard(planner, shard, weight, err);
    }
    if (row_count > INT32_MAX)
        return error_set(err, ERROR_LIMIT, "a partition has more rows than a segment can hold");
    if (!check_fits(planner, weight.least_bytes, "merging a partition", err))
        return error_hint(err, "ask for smaller partitions");
    add_whole_shard(planner, shard, weight.easy_bytes, outputs);
    return true;
}

bool piece_plan(const struct merger *merger, const struct routing *routing, struct piece_list *pieces,
                struct error *err)
{
    struct planner planner = {.merger = merger, .routing = routing, .pieces = pieces};
    struct weight *weights = weigh_shards(merger, routing);
    for (size_t shard = 0; shard < routing->shard_count; shard++)
        planner.read_bytes = MAX_OF(planner.read_bytes, weights[shard].read_bytes);
    planner.free_bytes = room_beside_read(free_bytes(merger, routing), planner.read_bytes);
    bool ok = true;
    for (uint32_t shard = 0; ok && shard < routing->shard_count; shard++)
        ok = routing->shards[shard].row_count == 0 || plan_shard(&planner, shard, weights[shard], err);
    free(weights);
    return ok;
}

static bool holds_shard(const struct piece *piece, uint32_t shard)
{
    return shard >= piece->first_shard && shard < piece->end_shard;
}

struct selection piece_select(const struct merger *merger, const struct routing *routing, const struct piece *piece)
{
    struct selection selection = {0};
    size_t to_skip = (size_t)piece->skipped_rows;
    for (size_t i = 0; i < merger->input_count && selection.row_count < (size_t)piece->row_count; i++) {
        const struct input *input = &merger->inputs[i];
        const struct routes *routes = &routing->routes[i];
        if (routes->by_row == NULL && !holds_shard(piece, routes->common))
            continue;
        uint32_t *rows = mem_resize(NULL, input->row_count, sizeof *rows);
        size_t count = 0;
        for (uint32_t row = 0; row < input->row_count; row++)
            if (holds_shard(piece, routes_get(routes, row)))
                rows[count++] = row;
        size_t skipped = MIN_OF(to_skip, count);
        to_skip -= skipped;
        selection_add(&selection, input, rows + skipped,
                      MIN_OF(count - skipped, (size_t)piece->row_count - selection.row_count));
        free(rows);
    }
    return selection;
}
