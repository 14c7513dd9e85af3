/* batch.h: rows that fit into memory, on their way from some segments into others. The steps below are taken in their
 * order. Its maker sets the first group of members, and after batch_begin() the `order`. */
#pragma once

#include "compactor/merge/order.h"
#include "compactor/merge/partition/routing.h"
#include "compactor/merge/push.h"
#include "compactor/merge/subtotal.h"
#include "compactor/merge/weight.h"

/* Of a batch's progress. */
#define BATCH_SHARE_OF_VERIFY 0.25

/* What a batch writes. The last two go to the scratch folder, plainly encoded and without indexes. */
enum batch_purpose {
    BATCH_SEGMENTS,
    BATCH_RUN,      /* the blocks of a sorted run, in which no rows are combined */
    BATCH_COMBINED, /* blocks of combined parts: a subtotal's run, or some of a segment that does not fit before */
};

struct batch {
    struct merger *merger;
    const struct routing *routing;
    enum batch_purpose purpose;
    struct selection selection;
    bool reads_runs;
    bool reads_combined;
    double share; /* of the whole merge, for progress */

    struct column_schedule schedule;
    struct row_order order;
    struct kept_keys kept;
    struct shard_end_list shard_ends; /* in the order; only if it was sorted from the inputs */
    size_t row_count;                 /* to write */
    uint32_t *group_starts; /* NULL unless rows combine; else where in `order` each written row starts, and the end */
    uint32_t *leaders;      /* likewise: the first of its rows, which stands for its keys */
    struct group_parts parts;
    struct output_list outputs;
    size_t first_number; /* of its outputs among the merge's segments; its maker's to set, for BATCH_SEGMENTS */

    /* What its segments held, taken as they were read, in their own order. */
    uint64_t checksum;
    struct metric_total *totals;  /* by column; see batch_is_hashed() */
    uint64_t *combined_checksums; /* likewise: of such a metric as it was combined, before it is encoded */
    uint64_t whole_checksum;      /* of every column, if it writes or reads runs */
    uint64_t written_checksum;    /* the same of what it wrote, once BATCH_COMBINED is verified */
};

/* How many segments one batch may write. */
size_t batch_max_outputs(const struct merger *merger);
/* Fits the selection into memory, or fails with ERROR_LIMIT. Free the batch either way. */
bool batch_begin(struct batch *batch, struct error *err);
/* Under rollup, makes each run of ties one row. */
void batch_group(struct batch *batch);
/* How many rows the positions [start, end) of the order become. */
size_t batch_count_written(const struct batch *batch, size_t start, size_t end);
/* Makes the next rows a segment. ERROR_LIMIT if the merge would have too many. */
bool batch_add_output(struct batch *batch, uint32_t shard, size_t row_count, struct error *err);
/* In place of the last three, for a batch that was sorted from the inputs: cuts each shard into its segments. */
bool batch_cut_segments(struct batch *batch, struct error *err);
bool batch_write(struct batch *batch, struct error *err);
/* Reads the segments back, and fails with ERROR_FAILED unless they hold what was read. */
bool batch_verify(struct batch *batch, struct error *err);
void batch_free(struct batch *batch);

/* For the steps. */

/* Whether a column is in the checksum. Where rows combine, metrics are not; then those that allow it have a total. */
static inline bool batch_is_hashed(const struct batch *batch, const struct output_column *column)
{
    return batch->group_starts == NULL || !output_column_is_metric(column);
}

/* For each written row, the row of the selection that stands for its keys. */
static inline const uint32_t *batch_leaders(const struct batch *batch)
{
    return batch->leaders != NULL ? batch->leaders : batch->order.rows;
}

/* Makes room for what only a loaded column shows that it takes, or fails with ERROR_LIMIT. Safe from any thread. */
bool batch_check_loaded(const struct batch *batch, const struct vector *vector, struct error *err);
/* Sets up hashes for the rows that it reads or for those that it writes, and returns them. */
struct row_hashes *batch_adopt_hashes(const struct batch *batch, struct row_hashes *hashes);
/* Runs `items_per_column` items for each column, in the merger's order of columns and as many at once as fit. The
 * pipeline's own count and window are not used. An item's index counts from the column at `*first_position`. */
bool batch_run_columns(const struct batch *batch, enum merge_stage stage, struct pipeline pipeline,
                       size_t items_per_column, size_t *first_position, struct error *err);
