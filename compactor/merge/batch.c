#include "compactor/merge/batch.h"

#include "common/pager.h"

enum {
    MAX_OUTPUTS = 512, /* each holds a file open */
};

/* Of the room, what the outputs' headers may take while they are verified. */
#define OUTPUT_HEADER_SHARE 0.05

size_t batch_max_outputs(const struct merger *merger)
{
    double header_bytes = (double)merger_header_bytes(output_schema_column_count(&merger->schema));
    return (size_t)MAX_OF(MIN_OF(merger_room_bytes(merger) * OUTPUT_HEADER_SHARE / header_bytes, MAX_OUTPUTS), 1);
}

static bool check_memory(const struct batch *batch, double more_bytes, struct error *err)
{
    return merger_check_memory(batch->merger, batch->schedule.least_bytes + more_bytes, "writing a segment", err) ||
           error_hint(err, "ask for smaller partitions");
}

bool batch_check_loaded(const struct batch *batch, const struct vector *vector, struct error *err)
{
    if (batch->schedule.paged_bytes == 0 || vector->type != COLUMN_NESTED)
        return true;
    double bytes = weigh_merged_numbers(vector);
    merger_lend_to_buffers(batch->merger, MAX_OF(batch->schedule.spare_bytes - bytes, 0) / 2);
    return check_memory(batch, bytes, err);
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
    if (!check_memory(batch, 0, err))
        return false;
    merger_lend_to_buffers(merger, batch->schedule.spare_bytes / 2);
    pager_page_arrays(merger->pager, batch->schedule.paged_bytes > 0);
    return batch->schedule.paged_bytes == 0 || merger_await_scratch(merger, (int64_t)batch->schedule.paged_bytes, err);
}

void batch_group(struct batch *batch)
{
    const struct row_order *order = &batch->order;
    batch->row_count = batch->merger->schema.rollup ? row_order_count_runs(order, 0, order->count) : order->count;
    if (batch->row_count == order->count)
        return;
    batch->merger->progress.rows_combined += (int64_t)(order->count - batch->row_count);
    batch->group_starts = row_order_list_starts(order, batch->row_count);
    batch->parts = group_parts_find(order, &batch->selection);
    batch->leaders = mem_alloc(batch->row_count, sizeof *batch->leaders);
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
    size_t number = batch->first_number + outputs->count, first_row = 0;
    if (number == ROUTING_MAX_SHARDS)
        return error_set(err, ERROR_LIMIT, "the task would write more than %d segments", ROUTING_MAX_SHARDS);
    if (outputs->count > 0)
        first_row = outputs->items[outputs->count - 1].first_row + outputs->items[outputs->count - 1].row_count;
    *LIST_PUSH(outputs) = (struct output){shard, first_row, row_count, .folder = name_folder(batch, number)};
    return true;
}

bool batch_cut_segments(struct batch *batch, struct error *err)
{
    batch_group(batch);
    size_t start = 0;
    for (size_t i = 0; i < batch->shard_ends.count; start = batch->shard_ends.items[i++].end) {
        struct shard_end shard = batch->shard_ends.items[i];
        for (size_t left = batch_count_written(batch, start, shard.end), count; left > 0; left -= count) {
            count = (size_t)MIN_OF((int64_t)left, merger_segment_rows(batch->merger));
            if (!batch_add_output(batch, shard.shard, count, err))
                return false;
        }
    }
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
    const struct column_limits *columns = batch->schedule.columns;
    for (size_t start = 0, end = 0; start < count; start = end) {
        struct column_limits limits = columns[merger->column_order[start]];
        for (; end < count && columns[merger->column_order[end]].window == limits.window; end++)
            limits.lent_threads = MIN_OF(limits.lent_threads, columns[merger->column_order[end]].lent_threads);
        pipeline.window = limits.window;
        pipeline.lent_threads = limits.lent_threads;
        pipeline.item_count = (end - start) * items_per_column;
        *first_position = start;
        if (!merger_run(merger, stage, &pipeline, err))
            return false;
    }
    return true;
}

void batch_free(struct batch *batch)
{
    pager_page_arrays(batch->merger->pager, false);
    kept_keys_free(&batch->kept);
    selection_free(&batch->selection);
    row_order_free(&batch->order);
    output_list_free(&batch->outputs);
    mem_free(batch->shard_ends.items);
    mem_free(batch->schedule.columns);
    mem_free(batch->group_starts);
    mem_free(batch->leaders);
    group_parts_free(&batch->parts);
    mem_free(batch->totals);
    mem_free(batch->combined_checksums);
}
