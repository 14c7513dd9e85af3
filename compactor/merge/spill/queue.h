/* queue.h: the rows of all runs in their merged order, by shard, key and arrival. As a block's rows come in their own
 * order, an entry needs to name only the block. */
#pragma once

#include "compactor/merge/spill/runs.h"

struct row_queue {
    struct merger *merger;
    struct runs *runs;
    struct run_cursor *cursors; /* for each run */
    uint32_t *entries;
    size_t count;
    bool next_is_tied; /* the first row that is not queued, with the last that was */
    double read_bytes; /* the most of any block so far */
};

static inline struct spill_block *row_queue_block(const struct row_queue *queue, size_t at)
{
    return &queue->runs->blocks.items[queue->entries[at] >> 1];
}

/* Whether the row is of the same shard and keys as the one before it, which may have been taken. */
static inline bool row_queue_is_tied(const struct row_queue *queue, size_t at)
{
    return (queue->entries[at] & 1) != 0;
}

struct row_queue row_queue_new(struct merger *merger, struct runs *runs);
/* Adds at least one row, whose block is then open. Some row must be left. */
bool row_queue_fill(struct row_queue *queue, struct error *err);
/* Moves the first `count` rows into an empty selection, and gives their order in it. */
struct row_order row_queue_take(struct row_queue *queue, size_t count, struct selection *selection);
/* Removes the blocks whose rows have all been taken. */
bool row_queue_release(struct row_queue *queue, struct error *err);
void row_queue_free(struct row_queue *queue);
