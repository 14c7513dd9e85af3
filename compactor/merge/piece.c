#include "compactor/merge/piece.h"

#include "compactor/merge/fetch.h"

#include <math.h>

enum {
    MIN_PIECE_ROWS = 500,
    /* Beyond so many runs, their small files and the cache misses of so wide a merge cost more than merging twice. */
    MOST_LONE_INPUTS = 32,
};

double piece_bytes_to_open(const struct input *input)
{
    return input->reader == NULL ? (double)input->header_bytes : 0;
}

bool piece_allows_steps(const struct merger *merger)
{
    return !merger->fetches_again && !merger->request->limits.must_spill;
}

void step_load_add(struct step_load *load, const struct input *input, size_t row_count, bool is_whole)
{
    struct row_weight weight = is_whole ? input->weight : input->partial_weight;
    load->row_count += row_count;
    load->bytes += piece_bytes_to_open(input) + weight.least_bytes * (double)row_count;
    load->read_bytes = MAX_OF(load->read_bytes, weight.read_bytes);
    load->stored_bytes += (double)input->source->size_bytes * (double)row_count / (double)input->row_count;
}

bool step_load_fits(const struct merger *merger, struct step_load load)
{
    /* A spill makes room as it goes. Here the inputs stay, beside the outputs and their zips. */
    bool has_scratch = merger->request->output_folder != NULL ||
                       load.stored_bytes * (merger->hooks.take_zips ? 3 : 2) <= (double)merger_spare_scratch(merger);
    return has_scratch && load.row_count <= merger_piece_rows(merger) &&
           load.bytes + load.read_bytes <= merger_room_bytes(merger) * UTMOST_SHARE;
}

double piece_easy_rows(const struct merger *merger)
{
    double row_bytes = 1;
    for (size_t i = 0; i < merger->input_count; i++)
        row_bytes = MAX_OF(row_bytes, merger->inputs[i].partial_weight.easy_bytes);
    return MIN_OF(merger_room_bytes(merger) / row_bytes, (double)merger_piece_rows(merger)) * EASY_SHARE;
}

/* The inputs [first, end) as one piece. False if they don't fit into that share of the room at once, even with one
 * column at a time. */
static bool join_inputs(const struct merger *merger, const struct routing *routing, size_t first, size_t end,
                        double share, struct piece *piece)
{
    double bytes = 0, read_bytes = 0;
    size_t input_count = 0;
    *piece = (struct piece){.first_input = first};
    for (size_t i = first; i < end; i++) {
        size_t row_count = routing->routes[i].row_count;
        if (row_count == 0)
            continue;
        struct row_weight weight = weight_of_rows(&merger->inputs[i], row_count);
        bytes += piece_bytes_to_open(&merger->inputs[i]) + weight.least_bytes * (double)row_count;
        read_bytes = MAX_OF(read_bytes, weight.read_bytes);
        piece->row_count += row_count;
        piece->bytes += weight.easy_bytes * (double)row_count;
        input_count++;
    }
    return (double)piece->row_count / share <= (double)merger_piece_rows(merger) &&
           fetch_window(merger, input_count) == input_count &&
           bytes / share + read_bytes <= merger_room_bytes(merger) * UTMOST_SHARE;
}

bool piece_holds_all(const struct merger *merger, const struct routing *routing)
{
    struct piece all;
    return !merger->fetches_again &&
           join_inputs(merger, routing, 0, merger->fetched_count, merger->fetched_share, &all);
}

/* Of all the rows, as far as they can be foreseen. */
static struct piece foresee_all(const struct merger *merger, const struct routing *routing)
{
    struct piece all;
    join_inputs(merger, routing, 0, merger->fetched_count, 1, &all);
    return (struct piece){.row_count = (size_t)((double)all.row_count / merger->fetched_share),
                          .bytes = all.bytes / merger->fetched_share};
}

size_t piece_count_batches(const struct merger *merger, const struct routing *routing)
{
    struct piece all = foresee_all(merger, routing);
    double by_bytes = all.bytes / MAX_OF(merger_room_bytes(merger) * EASY_SHARE, 1);
    return (size_t)ceil(MAX_OF(by_bytes, (double)all.row_count / (double)merger_piece_rows(merger)));
}

/* Small blocks repeat each other's values, which lists and json have many of in a row. */
static bool do_small_blocks_fit(const struct merger *merger, const struct routing *routing)
{
    double segment_rows = 0, row_bytes = 0;
    for (size_t i = 0; i < routing->shard_count; i++)
        segment_rows = MAX_OF(segment_rows, (double)routing->shards[i].row_count / merger->fetched_share);
    for (size_t i = 0; i < merger->fetched_count; i++)
        row_bytes = MAX_OF(row_bytes, merger->inputs[i].weight.unique_bytes);
    return MIN_OF(segment_rows, (double)merger_segment_rows(merger)) * row_bytes <=
           merger_room_bytes(merger) * EASY_SHARE;
}

/* What an input must weigh to be a piece of its own, whose dictionaries are then merged only once, for the segments.
 * Lighter ones would make too many runs, or blocks that are mostly headers. */
static double bytes_to_stand_alone(const struct merger *merger, const struct routing *routing)
{
    double header_bytes = (double)merger_header_bytes(output_schema_column_count(&merger->schema));
    double block_count = BLOCKS_FOR_EACH_BATCH * (double)piece_count_batches(merger, routing);
    return MAX_OF(foresee_all(merger, routing).bytes / MOST_LONE_INPUTS,
                  block_count * MIN_ROWS_TO_HEADERS * header_bytes);
}

/* An input that is too large for one piece. Each part of it reads its dictionaries again. */
static bool split_input(const struct merger *merger, size_t number, size_t row_count, struct piece_list *pieces,
                        struct error *err)
{
    const struct input *input = &merger->inputs[number];
    struct row_weight weight = input->partial_weight;
    double fixed_bytes = piece_bytes_to_open(input) + EASY_COLUMNS * weight.read_bytes;
    size_t fewest_rows = MIN_OF(MIN_PIECE_ROWS, row_count);
    if (!merger_check_memory(merger, fixed_bytes + weight.easy_bytes * (double)fewest_rows, "sorting it", err))
        return error_wrap(err, "segment %s", input->id);
    double fitting_rows = (merger_room_bytes(merger) - fixed_bytes) * EASY_SHARE / weight.easy_bytes;
    size_t most_rows = (size_t)MIN_OF(MAX_OF(fitting_rows, (double)fewest_rows), (double)merger_piece_rows(merger));
    size_t count = (row_count + most_rows - 1) / most_rows;
    for (size_t i = 0; i < count; i++) {
        size_t start = row_count * i / count, end = row_count * (i + 1) / count;
        *LIST_PUSH(pieces) =
            (struct piece){number, start, end - start, .bytes = weight.easy_bytes * (double)(end - start)};
    }
    return true;
}

static bool cut_inputs(const struct merger *merger, const struct routing *routing, size_t first, size_t end,
                       double alone_bytes, struct piece_list *pieces, struct error *err)
{
    double room_bytes = merger_room_bytes(merger) * EASY_SHARE, left_bytes = 0; /* in the last piece */
    size_t most_inputs = fetch_window(merger, merger->input_count), left_inputs = 0;
    for (size_t i = first; i < end; i++) {
        size_t row_count = routing->routes[i].row_count;
        if (row_count == 0)
            continue;
        double row_bytes = weight_of_rows(&merger->inputs[i], row_count).easy_bytes * (double)row_count;
        double read_bytes = merger->inputs[i].weight.read_bytes,
               bytes = piece_bytes_to_open(&merger->inputs[i]) + row_bytes;
        if (bytes + read_bytes > room_bytes || row_count > merger_piece_rows(merger)) {
            if (!split_input(merger, i, row_count, pieces, err))
                return false;
            left_bytes = 0;
            continue;
        }
        bool stands_alone = row_bytes >= alone_bytes;
        if (stands_alone || bytes + read_bytes > left_bytes || left_inputs == 0 ||
            pieces->items[pieces->count - 1].row_count + row_count > merger_piece_rows(merger)) {
            LIST_PUSH(pieces)->first_input = i;
            left_bytes = room_bytes;
            left_inputs = stands_alone ? 1 : most_inputs;
        }
        pieces->items[pieces->count - 1].row_count += row_count;
        pieces->items[pieces->count - 1].bytes += row_bytes;
        left_bytes -= bytes;
        left_inputs--;
    }
    return true;
}

bool piece_plan(const struct merger *merger, const struct routing *routing, size_t first, size_t last_end,
                struct piece_list *pieces, struct error *err)
{
    double alone_bytes = do_small_blocks_fit(merger, routing) ? bytes_to_stand_alone(merger, routing) : INFINITY;
    for (size_t end = first; first < last_end; first = end) {
        while (end < last_end && merger->inputs[end].subtotal == merger->inputs[first].subtotal)
            end++;
        struct piece whole;
        if (merger->schema.rollup && join_inputs(merger, routing, first, end, 1, &whole) && whole.row_count > 0) {
            whole.is_subtotal = true;
            *LIST_PUSH(pieces) = whole;
        } else if (!cut_inputs(merger, routing, first, end, alone_bytes, pieces, err)) {
            return false;
        }
    }
    return true;
}

/* Adds a span of the input's routed rows, and writes their shards to `shards`. */
static void select_rows(struct selection *selection, const struct input *input, const struct routes *routes,
                        const struct shard_range *only, struct row_span routed, uint32_t *shards)
{
    if ((only != NULL ? routed.count : routes->row_count) == input->row_count) {
        selection_add_span(selection, input, routed);
        for (size_t i = 0; i < routed.count; i++)
            shards[i] = routes_get(routes, routed.first + i);
        return;
    }
    struct shard_range wanted = only != NULL ? *only : (struct shard_range){0, ROUTE_NOWHERE};
    uint32_t *rows = mem_resize(NULL, routed.count, sizeof *rows);
    for (uint32_t row = 0, seen = 0, count = 0; count < routed.count; row++) {
        if (shard_range_has(wanted, routes->by_row[row]) && seen++ >= routed.first) {
            shards[count] = routes->by_row[row];
            rows[count++] = row;
        }
    }
    selection_add(selection, input, rows, routed.count);
    mem_free(rows);
}

struct piece_opening {
    struct merger *merger;
    struct input *inputs;
    const struct row_span *spans;
};

static bool open_input(void *context, struct pool_item *item, struct error *err)
{
    const struct piece_opening *opening = context;
    return opening->spans[item->index].count == 0 ||
           fetch_open_input(opening->merger, &opening->inputs[item->index], err);
}

bool piece_select(struct merger *merger, const struct routing *routing, struct input_spans spans,
                  struct selection *selection, uint32_t **shards, struct error *err)
{
    size_t row_count = 0;
    for (size_t i = 0; i < spans.count; i++)
        row_count += spans.items[i].count;
    *shards = mem_resize(NULL, row_count, sizeof **shards);
    const struct pool_stage stage = {.run = open_input};
    struct piece_opening opening = {merger, merger->inputs + spans.first_input, spans.items};
    if (!pool_run(merger->pool, &(struct pipeline){&stage, 1, &opening, .item_count = spans.count}, err))
        return false;
    for (size_t i = 0; i < spans.count; i++)
        if (spans.items[i].count > 0)
            select_rows(selection, &opening.inputs[i], &routing->routes[spans.first_input + i], spans.shards,
                        spans.items[i], *shards + selection->row_count);
    return true;
}

/* The caller frees the items. */
static struct input_spans spans_of_piece(const struct routing *routing, const struct piece *piece)
{
    struct input_spans spans = {.first_input = piece->first_input};
    for (size_t left = piece->row_count, skipped = piece->skipped_rows; left > 0; skipped = 0) {
        size_t count = MIN_OF(routing->routes[piece->first_input + spans.count].row_count - skipped, left);
        *LIST_PUSH(&spans) = (struct row_span){skipped, count};
        left -= count;
    }
    return spans;
}

bool piece_sort_spans(struct batch *batch, struct merger *merger, const struct routing *routing,
                      enum batch_purpose purpose, struct input_spans spans, struct error *err)
{
    *batch = (struct batch){.merger = merger, .routing = routing, .purpose = purpose};
    uint32_t *shards;
    bool ok = piece_select(merger, routing, spans, &batch->selection, &shards, err) && batch_begin(batch, err);
    if (ok) {
        batch->order = row_order_of_shards(shards, batch->selection.row_count);
        batch->shard_ends = shard_ends_of(&batch->order, shards);
    }
    mem_free(shards);
    return ok && row_order_sort(&batch->order, merger, &batch->selection, &batch->schedule, &batch->kept, err);
}

bool piece_sort(struct batch *batch, struct merger *merger, const struct routing *routing, enum batch_purpose purpose,
                const struct piece *piece, struct error *err)
{
    struct input_spans spans = spans_of_piece(routing, piece);
    bool ok = piece_sort_spans(batch, merger, routing, purpose, spans, err);
    mem_free(spans.items);
    return ok;
}
