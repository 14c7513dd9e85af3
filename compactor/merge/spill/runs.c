#include "compactor/merge/spill/runs.h"

#include "common/file.h"
#include "compactor/merge/fetch.h"
#include "compactor/merge/piece.h"

#define MAX_COMBINED_SHARE 0.75 /* of the rows */
#define MAX_BLOCK_SHARE 0.125   /* of a run, to end with its shard: reading a block takes room from the batch */

enum {
    MAX_BLOCKS = 256 /* of a run; each holds a file open while it is written */
};

/* Of the shards that end in the batch's order, those that reach into the output, counted from its first row. */
static struct shard_end_list shard_ends_within(const struct shard_end_list *all, const struct output *output)
{
    struct shard_end_list within = {0};
    size_t end = output->first_row + output->row_count;
    for (size_t i = 0; i < all->count && (i == 0 || all->items[i - 1].end < end); i++)
        if (all->items[i].end > output->first_row)
            *LIST_PUSH(&within) =
                (struct shard_end){all->items[i].shard, MIN_OF(all->items[i].end, end) - output->first_row};
    return within;
}

void block_list_take(struct block_list *blocks, struct batch *batch)
{
    for (size_t i = 0; i < batch->outputs.count; i++) {
        const struct output *output = &batch->outputs.items[i];
        const char *folder = arena_strdup(&batch->merger->arena, output->folder);
        *LIST_PUSH(blocks) = (struct spill_block){
            .segment = {.id = folder,
                        .folder = folder,
                        .row_count = output->row_count,
                        .is_spilled = true,
                        .is_combined = batch->purpose == BATCH_COMBINED,
                        .subtotal = batch->selection.items[0].input->subtotal,
                        .scratch_bytes = output->scratch_bytes},
            .shard_ends = shard_ends_within(&batch->shard_ends, output),
        };
    }
    batch->merger->progress.spills++;
}

bool block_open(struct merger *merger, struct spill_block *block, struct error *err)
{
    if (block->segment.reader != NULL)
        return true;
    if (!merger_open_input(merger, &block->segment, err))
        return false;
    weigh_input(merger, &block->segment);
    return true;
}

void block_list_free(struct merger *merger, struct block_list *blocks)
{
    for (size_t i = 0; i < blocks->count; i++) {
        merger_close_input(merger, &blocks->items[i].segment);
        mem_free(blocks->items[i].shard_ends.items);
    }
    mem_free(blocks->items);
    *blocks = (struct block_list){0};
}

static size_t count_blocks(const struct batch *batch, const struct piece *piece, size_t batch_count)
{
    const struct merger *merger = batch->merger;
    double header_bytes = (double)merger_header_bytes(output_schema_column_count(&merger->schema));
    double bytes = piece->bytes * (double)batch->row_count / (double)piece->row_count;
    size_t worthwhile = (size_t)(bytes / header_bytes / MIN_ROWS_TO_HEADERS);
    if (merger->request->limits.piece_rows > 0)
        worthwhile = MAX_OF(worthwhile, 2);
    size_t wanted = MIN_OF(BLOCKS_FOR_EACH_BATCH * batch_count, MAX_BLOCKS);
    return MAX_OF(MIN_OF(MIN_OF(wanted, worthwhile), batch->row_count), 1);
}

/* Into so many at most. Where each shard is one segment of all its rows, a batch takes whole shards, and so a block
 * ends where one does: it is then read once, and repeats no value of its neighbour. */
static bool cut_blocks(struct batch *batch, size_t count, struct error *err)
{
    const struct output_schema *schema = &batch->merger->schema;
    bool takes_whole_shards = schema->partitions.kind != PARTITIONING_DYNAMIC && !schema->rollup;
    const struct shard_end *shard = batch->shard_ends.items;
    for (size_t i = 1, start = 0; start < batch->row_count; i++) {
        size_t end = batch->row_count * i / count;
        if (end <= start)
            continue;
        while (shard->end < end)
            shard++;
        if (takes_whole_shards && (double)(shard->end - start) <= MAX_BLOCK_SHARE * (double)batch->row_count)
            end = shard->end;
        if (!batch_add_output(batch, 0, end - start, err))
            return false;
        start = end;
    }
    return true;
}

/* Makes each part of a subtotal's groups one row, unless too few would go for that to be worth verifying them. */
static void combine_if_it_pays(struct batch *batch, struct routing *routing)
{
    struct row_order parts = subtotal_cut_groups(&batch->order, &batch->selection);
    if ((double)row_order_count_runs(&parts, 0, parts.count) > MAX_COMBINED_SHARE * (double)parts.count) {
        mem_free(parts.starts);
        batch->purpose = BATCH_RUN;
        return;
    }
    mem_free(batch->order.starts);
    batch->order = parts;
    batch_group(batch);
    size_t start = 0, written = 0;
    for (struct shard_end *shard = batch->shard_ends.items; start < parts.count; shard++) {
        size_t count = batch_count_written(batch, start, shard->end);
        routing->shards[shard->shard].combined_count += (int64_t)(shard->end - start - count);
        start = shard->end;
        shard->end = written += count;
    }
}

/* The merge may go on after a failure; see early.h. */
static void remove_outputs(const struct batch *batch)
{
    for (size_t i = 0; i < batch->outputs.count; i++) {
        struct error ignored;
        if (file_remove_tree(batch->outputs.items[i].folder, &ignored))
            batch->merger->scratch_used_bytes -= batch->outputs.items[i].scratch_bytes;
    }
}

static bool write_run(struct runs *runs, struct merger *merger, struct routing *routing, const struct piece *piece,
                      size_t batch_count, struct error *err)
{
    struct batch batch;
    bool ok = piece_sort(&batch, merger, routing, piece->is_subtotal ? BATCH_COMBINED : BATCH_RUN, piece, err);
    if (ok && piece->is_subtotal)
        combine_if_it_pays(&batch, routing);
    /* The rows that it combines away will take no later batch any time. */
    batch.share = SHARE_OF_REWRITE * merger_share_of_rows(merger, piece->row_count) -
                  (SHARE_OF_REWRITE - SHARE_OF_RUNS) * merger_share_of_rows(merger, batch.row_count);
    ok = ok && cut_blocks(&batch, count_blocks(&batch, piece, batch_count), err) && batch_write(&batch, err) &&
         (batch.purpose == BATCH_RUN || batch_verify(&batch, err));
    if (ok) {
        block_list_take(&runs->blocks, &batch);
        runs->ends[runs->count++] = runs->blocks.count;
        runs->checksum += batch.purpose == BATCH_RUN ? batch.whole_checksum : batch.written_checksum;
    } else {
        remove_outputs(&batch);
    }
    batch_free(&batch);
    return ok;
}

static bool release_inputs(struct merger *merger, size_t first, size_t end, struct error *err)
{
    for (struct input *input = merger->inputs + first; input < merger->inputs + end; input++) {
        bool is_needed = merger->spills_early && input->stays_open;
        if (!(is_needed ? fetch_leave_input : merger_release_input)(merger, input, err))
            return false;
    }
    return true;
}

bool runs_write(struct runs *runs, struct merger *merger, struct routing *routing, size_t end, struct error *err)
{
    struct piece_list pieces = {0};
    bool ok = piece_plan(merger, routing, runs->input_count, end, &pieces, err);
    size_t batch_count = piece_count_batches(merger, routing), released = 0;
    runs->ends = mem_resize(runs->ends, runs->count + pieces.count, sizeof *runs->ends);
    for (size_t i = 0; ok && i < pieces.count; released = pieces.items[i++].first_input)
        ok = release_inputs(merger, released, pieces.items[i].first_input, err) &&
             write_run(runs, merger, routing, &pieces.items[i], batch_count, err);
    runs->input_count = end;
    mem_free(pieces.items);
    return ok && release_inputs(merger, released, end, err);
}

bool runs_discard(struct merger *merger, struct runs *runs, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < runs->blocks.count; i++)
        ok = merger_release_input(merger, &runs->blocks.items[i].segment, err);
    runs_free(merger, runs);
    *runs = (struct runs){0};
    return ok;
}

void runs_free(struct merger *merger, struct runs *runs)
{
    block_list_free(merger, &runs->blocks);
    mem_free(runs->ends);
}
