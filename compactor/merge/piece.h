/* piece.h: cuts the routed rows of the inputs, in their order of arrival, into pieces that can be sorted in memory. */
#pragma once

#include "compactor/merge/batch.h"

/* Of the room, what rows may take where their number is free to choose. The rest keeps encoded columns off the disk. */
#define EASY_SHARE 0.7
/* And where it is not. */
#define UTMOST_SHARE 0.97

/* How a piece is cut into blocks when it is spilled. */
enum {
    /* A batch reads a block or two of each run for only some of their rows. With this many blocks for each batch, the
     * others are a third of the pages that it maps. More blocks would repeat more values. */
    BLOCKS_FOR_EACH_BATCH = 2,
    MIN_ROWS_TO_HEADERS = 8, /* a block's rows weigh at least so many times its headers */
};

struct piece {
    size_t first_input;
    size_t skipped_rows; /* of that input's routed ones: those of earlier pieces */
    size_t row_count;
    double bytes;     /* that its rows weigh */
    bool is_subtotal; /* a whole one, under rollup */
};

struct piece_list {
    struct piece *items;
    size_t count;
    size_t capacity;
};

/* Of the routed rows of neighbouring inputs, one span each, which may be empty. */
struct input_spans {
    size_t first_input;
    struct row_span *items;
    size_t count, capacity;
    const struct shard_range *shards; /* unless NULL, only the rows of these count as routed */
};

/* Whether segments may be written in steps, straight from the inputs, which must then stay at hand. */
bool piece_allows_steps(const struct merger *merger);

/* What a step takes that writes some segments straight from the inputs. Starts zeroed. */
struct step_load {
    size_t row_count;
    double bytes;      /* of memory, with one column at a time */
    double read_bytes; /* more while a column is read */
    double stored_bytes;
};

/* `is_whole` tells that the rows are not copied; see selection_part_is_copied(). */
void step_load_add(struct step_load *load, const struct input *input, size_t row_count, bool is_whole);
/* Into memory, and into the scratch folder. */
bool step_load_fits(const struct merger *merger, struct step_load load);
/* How many rows of any inputs such a step takes with ease. */
double piece_easy_rows(const struct merger *merger);

/* The memory that an input takes beyond what it does now, once it is open. */
double piece_bytes_to_open(const struct input *input);
/* Opens their inputs, adds the rows to an empty selection, and lists the shard of each. Free both either way. */
bool piece_select(struct merger *merger, const struct routing *routing, struct input_spans spans,
                  struct selection *selection, uint32_t **shards, struct error *err);

/* Whether all the rows fit at once, if need be with one column at a time. While inputs are yet to be fetched, that is a
 * forecast. */
bool piece_holds_all(const struct merger *merger, const struct routing *routing);
/* About how many batches they make if each fits with ease. */
size_t piece_count_batches(const struct merger *merger, const struct routing *routing);
/* For the inputs [first, last_end), which are whole subtotals. ERROR_LIMIT if not even a few rows fit. The caller frees
 * the items. */
bool piece_plan(const struct merger *merger, const struct routing *routing, size_t first, size_t last_end,
                struct piece_list *pieces, struct error *err);
/* Opens the piece's inputs, and begins a batch with its rows, sorted by shard and key. Free the batch either way. */
bool piece_sort(struct batch *batch, struct merger *merger, const struct routing *routing, enum batch_purpose purpose,
                const struct piece *piece, struct error *err);
/* The same for any spans. */
bool piece_sort_spans(struct batch *batch, struct merger *merger, const struct routing *routing,
                      enum batch_purpose purpose, struct input_spans spans, struct error *err);
