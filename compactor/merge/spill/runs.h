/* runs.h: sorted rows in the scratch folder. */
#pragma once

#include "compactor/merge/batch.h"

/* Of the whole merge, for progress. */
#define SHARE_OF_RUNS 0.3

struct spill_block {
    struct input segment; /* open only while its rows are merged */
    struct shard_end_list shard_ends;
    size_t queued_rows; /* its first rows, whose place in the merged order is known */
    size_t taken_rows;  /* of those, how many a batch has taken */
};

/* Starts zeroed. Nothing is added to it once a block has been opened. */
struct block_list {
    struct spill_block *items;
    size_t count, capacity;
};

/* Moves the outputs that a batch has written to the end of the list, and counts a spill. */
void block_list_take(struct block_list *blocks, struct batch *batch);
/* Opens and weighs it, unless it is open. */
bool block_open(struct merger *merger, struct spill_block *block, struct error *err);
/* Leaves the files. */
void block_list_free(struct merger *merger, struct block_list *blocks);

struct runs {
    struct block_list blocks; /* run after run, in their order of arrival */
    size_t *ends;             /* of each run, among the blocks */
    size_t count;
    size_t input_count; /* the first, whose rows they hold */
    uint64_t checksum;  /* of all their rows, as they were read from the inputs, or read back once combined */
};

/* Adds the rows of the further inputs up to `end`, and sets each shard's `combined_count`. An input is released once
 * its rows are written, unless it is the leading one or its header is still needed. Free the runs, which start zeroed,
 * either way. */
bool runs_write(struct runs *runs, struct merger *merger, struct routing *routing, size_t end, struct error *err);
/* Removes their files, and zeroes them. */
bool runs_discard(struct merger *merger, struct runs *runs, struct error *err);
void runs_free(struct merger *merger, struct runs *runs);
