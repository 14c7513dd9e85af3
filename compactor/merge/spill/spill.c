/* Cuts the queue into batches. Mostly a batch is one or more whole segments. Under rollup, the rows of one segment may
 * be too many until they are combined: then each batch of them becomes a block, and the blocks become the segment. */
#include "compactor/merge/spill/spill.h"

#include "compactor/merge/fetch.h"
#include "compactor/merge/piece.h"
#include "compactor/merge/spill/queue.h"

/* A place in the merged order. */
struct place {
    size_t at; /* in the queue */
    uint32_t shard;
    int64_t shard_rows_left;
    int64_t segment_rows; /* that the segment has before it, once they are combined */
    double bytes;         /* that the queue's rows before it weigh */
    bool ends_segment;
};

struct spill_cutter {
    struct merger *merger;
    const struct routing *routing;
    struct pusher *pusher;
    struct row_queue queue;
    struct place start;     /* of the queue */
    uint64_t read_checksum; /* of the rows taken from it */

    struct block_list combined; /* the current segment so far */
    size_t combined_rows;
    struct {
        size_t *items; /* those of them that are a further part of the row before; see subtotal.h */
        size_t count, capacity;
    } continued;
};

static int64_t spilled_rows(const struct shard *shard)
{
    return shard->row_count - shard->combined_count;
}

/* From the end of a segment to the start of the next. False if there is none. */
static bool begin_segment(const struct routing *routing, struct place *place)
{
    while (place->shard_rows_left == 0 && place->shard + 1 < routing->shard_count)
        place->shard_rows_left = spilled_rows(&routing->shards[++place->shard]);
    place->segment_rows = 0;
    place->ends_segment = false;
    return place->shard_rows_left > 0;
}

/* How far a batch may go. */
enum reach {
    REACH_EASY,
    REACH_UTMOST, /* with paged arrays, unless rollup may shrink the rows first */
};

static double reach_bytes(const struct spill_cutter *cutter, enum reach reach)
{
    return merger_room_bytes(cutter->merger) * (reach == REACH_EASY ? EASY_SHARE : UTMOST_SHARE) -
           cutter->queue.read_bytes;
}

/* Moves on to the end of the segment, or else to where the batch is full and its rows may be parted. */
static bool advance(struct spill_cutter *cutter, struct place *place, enum reach reach, struct error *err)
{
    struct row_queue *queue = &cutter->queue;
    bool rollup = cutter->merger->schema.rollup;
    int64_t segment_rows = merger_segment_rows(cutter->merger);
    size_t most_rows = reach == REACH_EASY || rollup ? merger_piece_rows(cutter->merger) : INT32_MAX;
    double most_bytes = reach_bytes(cutter, reach);
    const struct input *before = NULL;
    for (size_t part_rows = 0; place->shard_rows_left > 0; place->at++, place->shard_rows_left--, part_rows++) {
        if (place->at == queue->count) {
            if (!row_queue_fill(queue, err))
                return false;
            most_bytes = reach_bytes(cutter, reach);
        }
        bool starts_row = !rollup || !row_queue_is_tied(queue, place->at);
        if (starts_row && place->segment_rows == segment_rows)
            break;
        const struct input *block = &row_queue_block(queue, place->at)->segment;
        if (starts_row || before == NULL || !subtotal_continues(before, block) || part_rows == SUBTOTAL_PART_ROWS)
            part_rows = 0;
        before = block;
        double utmost_bytes = rollup ? block->weight.least_bytes : block->weight.paged_bytes;
        double bytes = place->bytes + (reach == REACH_EASY ? block->weight.easy_bytes : utmost_bytes);
        if (place->at > 0 && (bytes > most_bytes || place->at >= most_rows) && part_rows == 0)
            return true;
        place->bytes = bytes;
        place->segment_rows += starts_row;
    }
    place->ends_segment = true;
    return true;
}

/* Begins a batch with the queue's rows up to `end`, which becomes the queue's start. Free the batch either way. */
static bool take_batch(struct spill_cutter *cutter, struct place end, enum batch_purpose purpose, struct batch *batch,
                       struct error *err)
{
    struct merger *merger = cutter->merger;
    *batch = (struct batch){merger, cutter->routing, purpose, .reads_runs = true};
    batch->share = (SHARE_OF_REWRITE - SHARE_OF_RUNS) * merger_share_of_rows(merger, end.at);
    batch->order = row_queue_take(&cutter->queue, end.at, &batch->selection);
    cutter->start = end;
    cutter->start.at = 0;
    cutter->start.bytes = 0;
    return batch_begin(batch, err);
}

static bool end_batch(struct spill_cutter *cutter, struct batch *batch, bool ok, struct error *err)
{
    cutter->read_checksum += batch->whole_checksum;
    batch_free(batch);
    return ok && row_queue_release(&cutter->queue, err);
}

/* Writing may bring back the inputs that lead the segments. */
static bool write_and_push(const struct spill_cutter *cutter, struct batch *batch, struct error *err)
{
    return batch_write(batch, err) && fetch_release_inputs(cutter->merger, err) && batch_verify(batch, err) &&
           pusher_add(cutter->pusher, &batch->outputs, true, err);
}

/* `ends` are those of segments. */
static bool write_segments(struct spill_cutter *cutter, const struct place *ends, size_t count, struct error *err)
{
    struct batch batch;
    bool ok = take_batch(cutter, ends[count - 1], BATCH_SEGMENTS, &batch, err);
    batch.first_number = cutter->pusher->outputs.count;
    if (ok)
        batch_group(&batch);
    for (size_t i = 0; ok && i < count; i++)
        ok = batch_add_output(&batch, ends[i].shard, (size_t)ends[i].segment_rows, err);
    return end_batch(cutter, &batch, ok && write_and_push(cutter, &batch, err), err);
}

/* As many whole segments as fit with ease, after the one that ends at `first`. */
static bool write_fitting_segments(struct spill_cutter *cutter, struct place first, struct error *err)
{
    size_t count = 0, most = fetch_window(cutter->merger, batch_max_outputs(cutter->merger));
    struct place *ends = mem_alloc(most, sizeof *ends), next = first;
    bool ok = true;
    while (ok && next.ends_segment) {
        ends[count++] = next;
        if (count == most || !begin_segment(cutter->routing, &next))
            break;
        ok = advance(cutter, &next, REACH_EASY, err);
    }
    ok = ok && write_segments(cutter, ends, count, err);
    mem_free(ends);
    return ok;
}

/* Makes each part a group of its own, and notes which are further parts. */
static void part_groups(struct spill_cutter *cutter, struct batch *batch, bool first_is_tied)
{
    struct row_order parts = subtotal_cut_groups(&batch->order, &batch->selection);
    for (size_t at = 0; at < parts.count; at++) {
        if (parts.starts[at] != 0 && (at == 0 ? first_is_tied : batch->order.starts[at] == 0))
            *LIST_PUSH(&cutter->continued) = cutter->combined_rows;
        cutter->combined_rows += parts.starts[at];
    }
    mem_free(batch->order.starts);
    batch->order = parts;
}

static bool write_combined_block(struct spill_cutter *cutter, struct place end, struct error *err)
{
    bool first_is_tied = row_queue_is_tied(&cutter->queue, 0);
    struct batch batch;
    bool ok = take_batch(cutter, end, BATCH_COMBINED, &batch, err);
    if (ok) {
        part_groups(cutter, &batch, first_is_tied);
        batch_group(&batch);
    }
    ok = ok && batch_add_output(&batch, end.shard, batch.row_count, err) && batch_write(&batch, err) &&
         batch_verify(&batch, err);
    if (ok)
        block_list_take(&cutter->combined, &batch);
    return end_batch(cutter, &batch, ok, err);
}

static bool join_combined_blocks(struct spill_cutter *cutter, struct error *err)
{
    struct merger *merger = cutter->merger;
    struct block_list *blocks = &cutter->combined;
    struct batch batch = {merger, cutter->routing, BATCH_SEGMENTS, .reads_combined = true,
                          .first_number = cutter->pusher->outputs.count};
    bool ok = cutter->combined_rows <= INT32_MAX ||
              error_set(err, ERROR_LIMIT, "a partition has more rows than a segment can hold");
    for (size_t i = 0; ok && i < blocks->count; i++) {
        ok = block_open(merger, &blocks->items[i], err);
        selection_add_span(&batch.selection, &blocks->items[i].segment, input_all_rows(&blocks->items[i].segment));
    }
    ok = ok && batch_begin(&batch, err);
    if (ok) {
        batch.order = row_order_new(cutter->combined_rows);
        for (uint32_t row = 0; row < batch.order.count; row++) {
            batch.order.rows[row] = row;
            batch.order.starts[row] = 1;
        }
        for (size_t i = 0; i < cutter->continued.count; i++)
            batch.order.starts[cutter->continued.items[i]] = 0;
        batch_group(&batch);
    }
    ok = ok && batch_add_output(&batch, cutter->start.shard, batch.row_count, err) &&
         write_and_push(cutter, &batch, err);
    batch_free(&batch);
    for (size_t i = 0; ok && i < blocks->count; i++)
        ok = merger_release_input(merger, &blocks->items[i].segment, err);
    block_list_free(merger, blocks);
    cutter->combined_rows = cutter->continued.count = 0;
    return ok;
}

static bool write_segment_in_parts(struct spill_cutter *cutter, struct error *err)
{
    while (!cutter->start.ends_segment) {
        struct place end = cutter->start;
        if (!advance(cutter, &end, REACH_EASY, err) || !write_combined_block(cutter, end, err))
            return false;
    }
    return join_combined_blocks(cutter, err);
}

/* The rows so far tell what the whole segment would weigh. */
static bool refuse_segment(const struct spill_cutter *cutter, struct place reached, struct error *err)
{
    int64_t row_count = MIN_OF(cutter->start.shard_rows_left, merger_segment_rows(cutter->merger));
    if (row_count > INT32_MAX)
        return error_set(err, ERROR_LIMIT, "a partition has more rows than a segment can hold");
    double bytes = reached.bytes / (double)reached.at * (double)row_count + cutter->queue.read_bytes;
    merger_lack_memory(cutter->merger, bytes / UTMOST_SHARE, "writing a segment", err);
    return error_hint(err, "ask for smaller partitions");
}

static bool write_next_batch(struct spill_cutter *cutter, struct error *err)
{
    struct place end = cutter->start;
    if (!advance(cutter, &end, REACH_EASY, err))
        return false;
    if (end.ends_segment)
        return write_fitting_segments(cutter, end, err);

    /* One column at a time is still quicker than writing the rows twice. */
    end = cutter->start;
    if (!advance(cutter, &end, REACH_UTMOST, err))
        return false;
    if (end.ends_segment)
        return write_segments(cutter, &end, 1, err);
    return cutter->merger->schema.rollup ? write_segment_in_parts(cutter, err) : refuse_segment(cutter, end, err);
}

bool spill_merge(struct merger *merger, struct routing *routing, struct runs *runs, struct pusher *pusher,
                 struct error *err)
{
    bool ok = runs_write(runs, merger, routing, merger->input_count, err);
    routing_drop_routes(routing);
    struct spill_cutter cutter = {merger, routing, pusher, row_queue_new(merger, runs),
                                  .start.shard_rows_left = spilled_rows(routing->shards)};
    while (ok && begin_segment(routing, &cutter.start))
        ok = write_next_batch(&cutter, err);
    /* Each segment was compared with the rows of the runs. This compares those with the inputs. */
    if (ok && cutter.read_checksum != runs->checksum)
        ok = error_set(err, ERROR_FAILED,
                       "verification failed: the checksum of the spilled rows differs from that of the rows read");
    block_list_free(merger, &cutter.combined);
    mem_free(cutter.continued.items);
    row_queue_free(&cutter.queue);
    return ok;
}
