/* batch.h: one piece on its way from the inputs to verified segments. The steps below are taken in their order. */
#pragma once

#include "compactor/merge/aggregate/metric.h"
#include "compactor/merge/order.h"
#include "compactor/merge/piece.h"

/* A segment to write. */
struct output {
    uint32_t shard;
    size_t first_row; /* among all the rows that its batch writes */
    size_t row_count;
    char *folder;
    int64_t size_bytes;
    struct json *load_spec; /* once it is pushed */
};

struct output_list {
    struct output *items;
    size_t count;
    size_t capacity;
};

void output_list_free(struct output_list *outputs);

struct batch {
    struct merger *merger;
    const struct routing *routing;
    struct selection selection;
    struct column_schedule schedule;
    double share; /* of all the rows to rewrite */

    struct row_order order;
    size_t row_count;       /* to write */
    uint32_t *group_starts; /* NULL unless rows combine; else where in `order` each written row starts, and the end */
    uint32_t *leaders;      /* likewise: the first of its rows, which stands for its keys */
    struct output *outputs; /* the tail of the merge's list */
    size_t output_count;
    size_t first_output;

    /* What the inputs held, taken as they were read, in their own order. */
    uint64_t checksum;
    struct metric_total *totals; /* by column; see batch_is_hashed() */
};

/* Sorts the piece's rows, groups them, and appends the segments that they make to `outputs`. Free the batch either way,
 * and add nothing to the list until then. */
bool batch_arrange(struct batch *batch, struct merger *merger, const struct routing *routing, const struct piece *piece,
                   struct output_list *outputs, struct error *err);
/* Writes the segments into the scratch folder. */
bool batch_write(struct batch *batch, struct error *err);
/* Reads them back, and fails with ERROR_FAILED unless they hold what the inputs held. */
bool batch_verify(const struct batch *batch, struct error *err);
bool batch_push(struct batch *batch, struct error *err);
void batch_free(struct batch *batch);

/* Whether a column is in the checksum. Where rows combine, metrics are not; then those that allow it have a total. */
static inline bool batch_is_hashed(const struct batch *batch, const struct output_column *column)
{
    return batch->group_starts == NULL || !output_column_is_metric(column);
}
