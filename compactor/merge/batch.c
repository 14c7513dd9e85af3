#include "compactor/merge/batch.h"

#include "common/file.h"

void output_list_free(struct output_list *outputs)
{
    for (size_t i = 0; i < outputs->count; i++) {
        free(outputs->items[i].folder);
        json_free(outputs->items[i].load_spec);
    }
    free(outputs->items);
}

/* Where each of the piece's shards starts among its rows, and then the end. The caller frees the result. */
static uint32_t *find_shard_starts(const struct routing *routing, const struct piece *piece)
{
    uint32_t count = piece->end_shard - piece->first_shard;
    uint32_t *starts = mem_alloc((size_t)count + 1, sizeof *starts);
    for (uint32_t i = 1; i < count; i++)
        starts[i] = starts[i - 1] + (uint32_t)routing->shards[piece->first_shard + i - 1].row_count;
    starts[count] = (uint32_t)piece->row_count;
    return starts;
}

/* Orders the rows by shard, which leaves each shard as one run of ties. */
static void order_by_shard(struct batch *batch, const struct piece *piece, const uint32_t *shard_starts)
{
    size_t shard_count = piece->end_shard - piece->first_shard;
    struct row_order *order = &batch->order;
    *order = row_order_new(batch->selection.row_count);
    for (size_t i = 0; i < shard_count; i++)
        order->starts[shard_starts[i]] = 1;

    uint32_t *places = mem_copy(shard_starts, shard_count, sizeof *places), number = 0;
    for (size_t p = 0; p < batch->selection.count; p++) {
        const struct selection_part *part = &batch->selection.items[p];
        const struct routes *routes = &batch->routing->routes[part->input - batch->merger->inputs];
        for (size_t i = 0; i < part->row_count; i++)
            order->rows[places[routes_get(routes, selection_part_row(part, i)) - piece->first_shard]++] = number++;
    }
    free(places);
}

static size_t count_groups(const struct row_order *order, size_t start, size_t end)
{
    size_t count = 0;
    for (size_t at = start; at < end; at++)
        count += order->starts[at];
    return count;
}

static void group_rows(struct batch *batch)
{
    const struct row_order *order = &batch->order;
    batch->row_count = batch->merger->schema.rollup ? count_groups(order, 0, order->count) : order->count;
    if (batch->row_count == order->count)
        return;
    batch->group_starts = mem_alloc(batch->row_count + 1, sizeof *batch->group_starts);
    batch->leaders = mem_alloc(batch->row_count, sizeof *batch->leaders);
    for (uint32_t at = 0, group = 0; at <= order->count; at++)
        if (order->starts[at] != 0)
            batch->group_starts[group++] = at;
    for (size_t group = 0; group < batch->row_count; group++)
        batch->leaders[group] = order->rows[batch->group_starts[group]];
}

/* How many rows the positions [start, end) of the order become. */
static size_t count_written(const struct batch *batch, size_t start, size_t end)
{
    return batch->group_starts != NULL ? count_groups(&batch->order, start, end) : end - start;
}

static bool cut_outputs(struct batch *batch, const struct piece *piece, const uint32_t *shard_starts,
                        struct output_list *outputs, struct error *err)
{
    const struct partition_rule *rule = &batch->merger->schema.partitions;
    size_t max_rows = rule->kind == PARTITIONING_DYNAMIC ? (size_t)rule->rows_per_segment : SIZE_MAX;
    size_t at = 0;
    batch->first_output = outputs->count;
    for (uint32_t shard = piece->first_shard; shard < piece->end_shard; shard++, shard_starts++) {
        size_t end = at + count_written(batch, shard_starts[0], shard_starts[1]);
        while (at < end) {
            if (batch->output_count++ == PIECE_MAX_OUTPUTS)
                return error_set(err, ERROR_LIMIT, "rollup would write more than %d segments for one time chunk",
                                 PIECE_MAX_OUTPUTS);
            const struct merge_request *request = batch->merger->request;
            char *folder = request->output_folder != NULL
                               ? mem_printf("%s/%zu", request->output_folder, outputs->count)
                               : mem_printf("%s/out-%zu", request->scratch_folder, outputs->count);
            struct output *output = LIST_PUSH(outputs);
            *output = (struct output){
                .shard = shard, .first_row = at, .row_count = MIN_OF(end - at, max_rows), .folder = folder};
            at += output->row_count;
        }
    }
    batch->outputs = outputs->items + batch->first_output;
    return true;
}

bool batch_arrange(struct batch *batch, struct merger *merger, const struct routing *routing, const struct piece *piece,
                   struct output_list *outputs, struct error *err)
{
    *batch = (struct batch){.merger = merger, .routing = routing, .selection = piece_select(merger, routing, piece)};
    batch->schedule = piece_schedule(merger, routing, &batch->selection);
    batch->share = (double)piece->row_count / (double)(merger->progress.rows_in - merger->progress.rows_filtered);
    batch->totals = mem_alloc(output_schema_column_count(&merger->schema), sizeof *batch->totals);

    uint32_t *shard_starts = find_shard_starts(routing, piece);
    order_by_shard(batch, piece, shard_starts);
    bool ok = row_order_sort(&batch->order, merger, &batch->selection, batch->schedule.window, err);
    if (ok) {
        group_rows(batch);
        merger->progress.rows_combined += (int64_t)(batch->order.count - batch->row_count);
        ok = cut_outputs(batch, piece, shard_starts, outputs, err);
    }
    free(shard_starts);
    return ok;
}

static bool push_output(void *context, struct pool_item *item, struct error *err)
{
    const struct batch *batch = context;
    const struct merge_hooks *hooks = &batch->merger->hooks;
    struct output *output = &batch->outputs[item->index];
    unsigned number = (unsigned)(batch->first_output + item->index);
    item->bytes = output->size_bytes;
    if (hooks->take == NULL) {
        output->load_spec = json_new_object();
        json_set_string(output->load_spec, "type", "local");
        json_set_string(output->load_spec, "path", output->folder);
        return true;
    }
    output->load_spec = hooks->take(hooks->context, number, output->folder, err);
    return output->load_spec != NULL && file_remove_tree(output->folder, err);
}

/* How many outputs may be taken at once, so that their zips fit beside them. A zip is about as large at worst. */
static bool choose_push_window(const struct batch *batch, size_t *window, struct error *err)
{
    struct merger *merger = batch->merger;
    int64_t zip_bytes = 0;
    for (size_t i = 0; merger->hooks.take_zips && i < batch->output_count; i++)
        zip_bytes = MAX_OF(zip_bytes, batch->outputs[i].size_bytes);
    if (!merger_use_scratch(merger, zip_bytes, err))
        return false;
    int64_t spare_bytes = merger->request->limits.scratch_bytes - merger->scratch_used_bytes;
    *window = (size_t)MIN_OF(1 + spare_bytes / MAX_OF(zip_bytes, 1), pool_threads(merger->pool));
    return merger_use_scratch(merger, -zip_bytes, err);
}

bool batch_push(struct batch *batch, struct error *err)
{
    struct merger *merger = batch->merger;
    const struct pool_stage stage = {.run = push_output, .stats = &merger->stats[MERGE_STAGE_PUSH]};
    struct pipeline pipeline = {
        .stages = &stage,
        .stage_count = 1,
        .context = batch,
        .item_count = batch->output_count,
    };
    if (!choose_push_window(batch, &pipeline.window, err) || !merger_run(merger, MERGE_STAGE_PUSH, &pipeline, err))
        return false;
    for (size_t i = 0; i < batch->output_count; i++) {
        merger->progress.bytes_out += batch->outputs[i].size_bytes;
        merger->progress.rows_out += (int64_t)batch->outputs[i].row_count;
        merger->progress.segments_out++;
    }
    return true;
}

void batch_free(struct batch *batch)
{
    selection_free(&batch->selection);
    row_order_free(&batch->order);
    free(batch->schedule.numbers);
    free(batch->group_starts);
    free(batch->leaders);
    free(batch->totals);
}
