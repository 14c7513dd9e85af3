/* The queue grows in rounds. A round sorts the next rows of every run, with the sort that serves every kind of key. A
 * run's rows beyond the round come after its last row in it. So the round's order is final up to the first row that is
 * some run's last, and the rest is sorted again in the next round. Runs get shares of a round by how far they got in
 * the one before, so little is sorted twice, whether they interleave or follow each other. */
#include "compactor/merge/spill/queue.h"

#include "compactor/merge/piece.h"

#include <string.h>

#define ROUND_SHARE 0.5 /* of the room */
#define IS_LAST (UINT32_C(1) << 31)

enum {
    MIN_ROUND_ROWS = 2, /* of each run, so that a round places one at least */
};

struct run_cursor {
    size_t first_block; /* the first that is not released */
    size_t next_block;  /* the first with rows that are not queued */
    size_t end_block;
    double share;        /* that it asks of the next round */
    size_t round_rows;   /* that it has in this one */
    int64_t queued_rows; /* of those */
};

struct round {
    struct selection selection;
    struct {
        struct round_part *items; /* beside those of the selection */
        size_t count, capacity;
    } parts;
};

struct round_part {
    struct spill_block *block;
    struct run_cursor *cursor;
    bool is_last; /* of its run in this round, which has more rows */
};

struct row_queue row_queue_new(struct merger *merger, struct runs *runs)
{
    struct row_queue queue = {merger, runs, .cursors = mem_alloc(runs->count, sizeof *queue.cursors)};
    for (size_t i = 0, first = 0; i < runs->count; first = runs->ends[i++])
        queue.cursors[i] = (struct run_cursor){first, first, runs->ends[i], .share = 1 / (double)runs->count};
    return queue;
}

/* Adds the run's next rows, as far as its share of the bytes and of the rows goes. */
static bool select_from_run(struct row_queue *queue, struct run_cursor *cursor, double bytes, struct round *round,
                            struct error *err)
{
    double rows = cursor->share * (double)merger_piece_rows(queue->merger);
    cursor->round_rows = 0;
    for (size_t i = cursor->next_block; i < cursor->end_block; i++) {
        struct spill_block *block = &queue->runs->blocks.items[i];
        if (!block_open(queue->merger, block, err))
            return false;
        struct row_weight weight = block->segment.weight;
        queue->read_bytes = MAX_OF(queue->read_bytes, weight.read_bytes);
        size_t left = block->segment.row_count - block->queued_rows;
        double fitting = MIN_OF(bytes / weight.easy_bytes, rows - (double)cursor->round_rows);
        size_t count = (size_t)MIN_OF(MAX_OF(fitting, MIN_ROUND_ROWS), (double)left);
        selection_add_span(&round->selection, &block->segment, (struct row_span){block->queued_rows, count});
        cursor->round_rows += count;
        bytes -= (double)count * weight.easy_bytes + (double)block->segment.header_bytes;

        bool is_full =
            count < left || (cursor->round_rows >= MIN_ROUND_ROWS && (bytes <= 0 || fitting < (double)count + 1));
        bool has_more = count < left || i + 1 < cursor->end_block;
        *LIST_PUSH(&round->parts) = (struct round_part){block, cursor, is_full && has_more};
        if (is_full)
            break;
    }
    return true;
}

static bool select_round(struct row_queue *queue, struct round *round, struct error *err)
{
    double bytes = MAX_OF(merger_room_bytes(queue->merger), 0) * ROUND_SHARE, asked = 0;
    for (size_t i = 0; i < queue->runs->count; i++)
        asked += queue->cursors[i].next_block < queue->cursors[i].end_block ? queue->cursors[i].share : 0;
    for (size_t i = 0; i < queue->runs->count; i++) {
        struct run_cursor *cursor = &queue->cursors[i];
        cursor->share /= MAX_OF(asked, 1);
        if (!select_from_run(queue, cursor, bytes * cursor->share, round, err))
            return false;
    }
    return true;
}

/* The caller frees the result. */
static uint32_t *find_shards(const struct round *round)
{
    uint32_t *shards = mem_resize(NULL, round->selection.row_count, sizeof *shards), *next = shards;
    for (size_t p = 0; p < round->parts.count; p++) {
        struct row_span span = round->selection.items[p].span;
        const struct shard_end *shard = round->parts.items[p].block->shard_ends.items;
        for (size_t row = span.first; row < span.first + span.count; row++) {
            while (shard->end <= row)
                shard++;
            *next++ = shard->shard;
        }
    }
    return shards;
}

static bool sort_round(struct row_queue *queue, const struct round *round, struct row_order *order, struct error *err)
{
    uint32_t *shards = find_shards(round);
    *order = row_order_of_shards(shards, round->selection.row_count);
    mem_free(shards);
    return row_order_sort_alone(order, queue->merger, &round->selection, "merging the spilled rows", err);
}

/* For each row of the round: the number of its part, and IS_LAST. The caller frees the result. */
static uint32_t *find_parts(const struct round *round)
{
    uint32_t *parts = mem_resize(NULL, round->selection.row_count, sizeof *parts), *next = parts;
    for (uint32_t p = 0; p < round->parts.count; p++) {
        for (size_t i = 0; i < round->selection.items[p].row_count; i++)
            *next++ = p;
        if (round->parts.items[p].is_last)
            next[-1] |= IS_LAST;
    }
    return parts;
}

static void queue_final_rows(struct row_queue *queue, const struct round *round, const struct row_order *order)
{
    uint32_t *parts = find_parts(round);
    queue->entries = mem_resize(queue->entries, queue->count + order->count, sizeof *queue->entries);
    for (size_t at = 0; at < order->count && (parts[order->rows[at]] & IS_LAST) == 0; at++) {
        const struct round_part *part = &round->parts.items[parts[order->rows[at]]];
        queue->entries[queue->count++] = (uint32_t)(part->block - queue->runs->blocks.items) << 1 | queue->next_is_tied;
        queue->next_is_tied = order->starts[at + 1] == 0;
        part->block->queued_rows++;
        part->cursor->queued_rows++;
    }
    mem_free(parts);
}

static void move_cursors(struct row_queue *queue)
{
    const struct spill_block *blocks = queue->runs->blocks.items;
    for (struct run_cursor *cursor = queue->cursors; cursor < queue->cursors + queue->runs->count; cursor++) {
        while (cursor->next_block < cursor->end_block &&
               blocks[cursor->next_block].queued_rows == blocks[cursor->next_block].segment.row_count)
            cursor->next_block++;
        double used = cursor->round_rows > 0 ? (double)cursor->queued_rows / (double)cursor->round_rows : 0;
        cursor->share = 2 * cursor->share * used + 1 / (16 * (double)queue->runs->count);
        cursor->queued_rows = 0;
    }
}

bool row_queue_fill(struct row_queue *queue, struct error *err)
{
    struct round round = {0};
    struct row_order order = {0};
    bool ok = select_round(queue, &round, err) &&
              (round.selection.row_count > 0 || error_set(err, ERROR_FAILED, "the spilled rows end too soon")) &&
              sort_round(queue, &round, &order, err);
    if (ok) {
        size_t count_before = queue->count;
        queue_final_rows(queue, &round, &order);
        move_cursors(queue);
        ok = queue->count > count_before || error_set(err, ERROR_FAILED, "the spilled rows are out of order");
    }
    row_order_free(&order);
    selection_free(&round.selection);
    mem_free(round.parts.items);
    return ok;
}

struct row_order row_queue_take(struct row_queue *queue, size_t count, struct selection *selection)
{
    const struct block_list *blocks = &queue->runs->blocks;
    uint32_t *places = mem_alloc(blocks->count, sizeof *places); /* first a count, and then its next row's number */
    for (size_t at = 0; at < count; at++)
        places[queue->entries[at] >> 1]++;
    for (size_t i = 0; i < blocks->count; i++) {
        struct spill_block *block = &blocks->items[i];
        struct row_span span = {block->taken_rows, places[i]};
        places[i] = (uint32_t)selection->row_count;
        selection_add_span(selection, &block->segment, span);
        block->taken_rows += span.count;
    }

    struct row_order order = row_order_new(count);
    for (size_t at = 0; at < count; at++) {
        order.rows[at] = places[queue->entries[at] >> 1]++;
        order.starts[at] = at == 0 || !row_queue_is_tied(queue, at);
    }
    mem_free(places);
    queue->count -= count;
    memmove(queue->entries, queue->entries + count, queue->count * sizeof *queue->entries);
    queue->entries = mem_resize(queue->entries, queue->count, sizeof *queue->entries);
    return order;
}

bool row_queue_release(struct row_queue *queue, struct error *err)
{
    for (struct run_cursor *cursor = queue->cursors; cursor < queue->cursors + queue->runs->count; cursor++) {
        for (; cursor->first_block < cursor->next_block; cursor->first_block++) {
            struct spill_block *block = &queue->runs->blocks.items[cursor->first_block];
            if (block->taken_rows < block->segment.row_count)
                break;
            if (!merger_release_input(queue->merger, &block->segment, err))
                return false;
        }
    }
    return true;
}

void row_queue_free(struct row_queue *queue)
{
    mem_free(queue->cursors);
    mem_free(queue->entries);
}
