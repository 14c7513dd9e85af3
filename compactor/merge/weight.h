/* weight.h: how much heap the rows of a segment take on their way through a batch, from the sizes in its headers.
 * Mapped files and encoded columns don't count here: the pager holds those to their share, and the heap to its limit
 * where this plan is wrong. */
#pragma once

#include "compactor/merge/merger.h"
#include "compactor/merge/selection.h"

enum {
    EASY_COLUMNS = 2 /* in memory at once, for a row's easy weight */
};

/* Sets the weights of an open input. Safe from any thread. */
void weigh_input(const struct merger *merger, struct input *input);
/* Which of them holds for so many of its rows. */
static inline struct row_weight weight_of_rows(const struct input *input, size_t row_count)
{
    return row_count == input->row_count ? input->weight : input->partial_weight;
}

/* Adds the stored size of each of the output schema's columns in an open input to its place in `bytes`. A metric that
 * is made of nothing, as a count is, gets a guess. */
void weigh_stored_columns(const struct merger *merger, const struct input *input, atomic_int_fast64_t *bytes);

/* Sets the merger's order of columns from those sums over all the inputs. */
void weigh_column_order(struct merger *merger, const atomic_int_fast64_t *bytes);

/* What a pipeline may do at once with columns of one weight. */
struct column_limits {
    size_t window;
    size_t lent_threads; /* of those that the window leaves idle */
};

/* How a selection's columns go through a pipeline. */
struct column_schedule {
    struct column_limits *columns; /* by column. The caller frees them */
    struct column_limits keys;     /* the same for the sort */
    size_t kept_keys;              /* so many of the first keys may stay in memory from the sort on */
    double least_bytes;            /* the peak with one column at a time */
    double spare_bytes;            /* what the peak with these limits leaves of the room */
    double paged_bytes; /* 0 if all that holds on the heap; else only with paged arrays, which take so much scratch */
};

/* What a schedule with paged arrays leaves out, as no header tells how many of a nested vector's numbers are distinct.
 */
double weigh_merged_numbers(const struct vector *vector);

/* `combines`: rollup may make new cells of the rows. */
struct column_schedule weigh_selection(const struct merger *merger, const struct selection *selection, bool combines);
