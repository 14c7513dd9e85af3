/* piece.h: cuts the work into pieces that fit into memory, and estimates what each column of a piece takes.
 * A piece is a run of whole shards, or under dynamic partitioning perhaps a run of one shard's rows. The cuts depend on
 * the memory limit, and never on the number of threads. */
#pragma once

#include "compactor/merge/partition/routing.h"
#include "compactor/merge/selection.h"

enum {
    PIECE_MAX_OUTPUTS = 512, /* each holds a file open */
};

struct piece {
    uint32_t first_shard;
    uint32_t end_shard;
    int64_t skipped_rows; /* of these shards, in their order of arrival: those of earlier pieces */
    int64_t row_count;
};

struct piece_list {
    struct piece *items;
    size_t count;
    size_t capacity;
};

/* ERROR_LIMIT if some shard can't be made to fit. The caller frees the items. */
bool piece_plan(const struct merger *merger, const struct routing *routing, struct piece_list *pieces,
                struct error *err);
struct selection piece_select(const struct merger *merger, const struct routing *routing, const struct piece *piece);

/* How a piece's columns go through a pipeline. */
struct column_schedule {
    size_t *numbers; /* of the output schema's columns, the heaviest first, so that the threads finish together */
    size_t window;   /* how many fit into memory at once */
};

/* The caller frees the numbers. */
struct column_schedule piece_schedule(const struct merger *merger, const struct routing *routing,
                                      const struct selection *selection);
