#include "compactor/merge/batch.h"

#include "common/file.h"

enum {
    MAX_OUTPUTS = 512, /* each holds a file open */
};

/* Of the room, what the outputs' headers may take while they are verified. */
#define OUTPUT_HEADER_SHARE 0.05

void output_list_free(struct output_list *outputs)
{
    for (size_t i = 0; i < outputs->count; i++) {
        free(outputs->items[i].folder);
        json_free(outputs->items[i].load_spec);
    }
    free(outputs->items);
}

size_t batch_max_outputs(const struct merger *merger)
{
    double header_bytes = (double)merger_header_bytes(output_schema_column_count(&merger->schema));
    return (size_t)MAX_OF(MIN_OF(merger_room_bytes(merger) * OUTPUT_HEADER_SHARE / header_bytes, MAX_OUTPUTS), 1);
}

bool batch_begin(struct batch *batch, struct error *err)
{
    struct merger *merger = batch->merger;
    bool combines = merger->schema.rollup && batch->purpose != BATCH_RUN && !batch->reads_combined;
    batch->schedule = weigh_selection(merger, &batch->selection, combines);
    batch->totals = mem_alloc(output_schema_column_count(&merger->schema), sizeof *batch->totals);
    batch->combined_checksums =
        mem_alloc(output_schema_column_count(&merger->schema), sizeof *batch->combined_checksums);
    batch->row_count = batch->selection.row_count;
    if (!merger_check_memory(merger, batch->schedule.least_bytes, "writing a segment", err))
        return error_hint(err, "ask for smaller partitions");
    merger_lend_to_buffers(merger, batch->schedule.spare_bytes / 2);
    return true;
}

void batch_group(struct batch *batch)
{
    const struct row_order *order = &batch->order;
    batch->row_count = batch->merger->schema.rollup ? row_order_count_runs(order, 0, order->count) : order->count;
    if (batch->row_count == order->count)
        return;
    batch->merger->progress.rows_combined += (int64_t)(order->count - batch->row_count);
    batch->group_starts = mem_alloc(batch->row_count + 1, sizeof *batch->group_starts);
    batch->leaders = mem_alloc(batch->row_count, sizeof *batch->leaders);
    for (uint32_t at = 0, group = 0; at <= order->count; group += order->starts[at++])
        batch->group_starts[group] = at;
    for (size_t group = 0; group < batch->row_count; group++)
        batch->leaders[group] = order->rows[batch->group_starts[group]];
}

size_t batch_count_written(const struct batch *batch, size_t start, size_t end)
{
    return batch->group_starts != NULL ? row_order_count_runs(&batch->order, start, end) : end - start;
}

static char *name_folder(const struct batch *batch, size_t number)
{
    const struct merge_request *request = batch->merger->request;
    if (batch->purpose != BATCH_SEGMENTS)
        return mem_printf("%s/spill-%lld-%zu", request->scratch_folder, (long long)batch->merger->progress.spills,
                          number);
    if (request->output_folder != NULL)
        return mem_printf("%s/%zu", request->output_folder, number);
    return mem_printf("%s/out-%zu", request->scratch_folder, number);
}

bool batch_add_output(struct batch *batch, uint32_t shard, size_t row_count, struct error *err)
{
    struct output_list *outputs = &batch->outputs;
    if (batch->purpose == BATCH_SEGMENTS)
        batch->first_number = (size_t)batch->merger->progress.segments_out;
    size_t number = batch->first_number + outputs->count, first_row = 0;
    if (number == ROUTING_MAX_SHARDS)
        return error_set(err, ERROR_LIMIT, "the task would write more than %d segments", ROUTING_MAX_SHARDS);
    if (outputs->count > 0)
        first_row = outputs->items[outputs->count - 1].first_row + outputs->items[outputs->count - 1].row_count;
    *LIST_PUSH(outputs) = (struct output){shard, first_row, row_count, .folder = name_folder(batch, number)};
    return true;
}

/* Runs are compared with the inputs as a whole, so all batches that write or read them must hash alike. */
struct row_hashes *batch_adopt_hashes(const struct batch *batch, struct row_hashes *hashes)
{
    bool has_runs = batch->purpose == BATCH_RUN || batch->reads_runs;
    row_hashes_ignore_key_order(hashes, has_runs ? batch->merger->schema.rollup : batch->group_starts != NULL);
    return hashes;
}

bool batch_run_columns(const struct batch *batch, enum merge_stage stage, struct pipeline pipeline,
                       size_t items_per_column, size_t *first_position, struct error *err)
{
    struct merger *merger = batch->merger;
    size_t count = output_schema_column_count(&merger->schema);
    pipeline.lends_threads = batch->schedule.lends_threads;
    for (size_t start = 0, end = 0; start < count; start = end) {
        pipeline.window = batch->schedule.windows[merger->column_order[start]];
        while (end < count && batch->schedule.windows[merger->column_order[end]] == pipeline.window)
            end++;
        pipeline.item_count = (end - start) * items_per_column;
        *first_position = start;
        if (!merger_run(merger, stage, &pipeline, err))
            return false;
    }
    return true;
}

static bool push_output(void *context, struct pool_item *item, struct error *err)
{
    const struct batch *batch = context;
    const struct merge_hooks *hooks = &batch->merger->hooks;
    struct output *output = &batch->outputs.items[item->index];
    item->bytes = output->size_bytes;
    if (hooks->take == NULL) {
        output->load_spec = json_new_object();
        json_set_string(output->load_spec, "type", "local");
        json_set_string(output->load_spec, "path", output->folder);
        return true;
    }
    output->load_spec = hooks->take(hooks->context, (unsigned)(batch->first_number + item->index), output->folder, err);
    return output->load_spec != NULL && file_remove_tree(output->folder, err);
}

/* How many outputs may be taken at once, so that their zips fit beside them. A zip is about as large at worst. */
static bool choose_push_window(const struct batch *batch, size_t *window, struct error *err)
{
    struct merger *merger = batch->merger;
    int64_t zip_bytes = 0;
    for (size_t i = 0; merger->hooks.take_zips && i < batch->outputs.count; i++)
        zip_bytes = MAX_OF(zip_bytes, batch->outputs.items[i].size_bytes);
    if (!merger_use_scratch(merger, zip_bytes, err))
        return false;
    int64_t spare_bytes = merger->request->limits.scratch_bytes - merger->scratch_used_bytes;
    *window = (size_t)MIN_OF(1 + spare_bytes / MAX_OF(zip_bytes, 1), pool_threads(merger->pool));
    merger->scratch_used_bytes -= zip_bytes;
    return true;
}

static bool push_outputs(struct batch *batch, struct error *err)
{
    const struct pool_stage stage = {.run = push_output, .stats = &batch->merger->stats[MERGE_STAGE_PUSH]};
    struct pipeline pipeline = {
        .stages = &stage,
        .stage_count = 1,
        .context = batch,
        .item_count = batch->outputs.count,
    };
    return choose_push_window(batch, &pipeline.window, err) &&
           merger_run(batch->merger, MERGE_STAGE_PUSH, &pipeline, err);
}

bool batch_finish(struct batch *batch, struct output_list *outputs, struct error *err)
{
    if (!batch_verify(batch, err) || !push_outputs(batch, err))
        return false;
    struct merger *merger = batch->merger;
    for (size_t i = 0; i < batch->outputs.count; i++) {
        const struct output *output = &batch->outputs.items[i];
        merger->scratch_used_bytes -= output->scratch_bytes;
        merger->progress.bytes_out += output->size_bytes;
        merger->progress.rows_out += (int64_t)output->row_count;
        merger->progress.segments_out++;
        *LIST_PUSH(outputs) = *output;
    }
    batch->outputs.count = 0;
    return true;
}

void batch_free(struct batch *batch)
{
    kept_keys_free(&batch->kept);
    selection_free(&batch->selection);
    row_order_free(&batch->order);
    output_list_free(&batch->outputs);
    free(batch->shard_ends.items);
    free(batch->schedule.windows);
    free(batch->group_starts);
    free(batch->leaders);
    free(batch->totals);
    free(batch->combined_checksums);
}
