/* subtotal.h: the order in which rollup combines the rows of a group. Sums of floats and most sketches depend on it, so
 * it must not depend on the memory. A subtotal is some neighbouring inputs, about as many as fit into the default
 * memory. A group is cut into parts where a subtotal ends, and after each SUBTOTAL_PART_ROWS rows within one. Each part
 * is combined, and then the parts are. So a subtotal may be combined before it is spilled, and a batch may end after
 * any part. */
#pragma once

#include "compactor/merge/aggregate/metric.h"
#include "compactor/merge/column/row_order.h"
#include "compactor/merge/partition/routing.h"
#include "compactor/merge/selection.h"

enum {
    SUBTOTAL_PART_ROWS = 16384
};

/* Sets the `subtotal` of each input that is fetched, once its rows are routed. */
void subtotals_number(struct merger *merger, const struct routing *routing);

/* Whether a row of `input` may be in one part with the row before it, which is from `before`. */
static inline bool subtotal_continues(const struct input *before, const struct input *input)
{
    return before->subtotal == input->subtotal && !input->is_combined;
}

/* The selection's order, whose ties are groups, with parts for its ties. It borrows the rows; free its `starts`. */
struct row_order subtotal_cut_groups(const struct row_order *order, const struct selection *selection);

/* Zeroed if parts make no difference: each is a whole group, or each is one row. */
struct group_parts {
    uint32_t *starts;      /* by part: its place in the order; and the end */
    uint32_t *first_parts; /* by group; and the end */
};

struct group_parts group_parts_find(const struct row_order *order, const struct selection *selection);
void group_parts_free(struct group_parts *parts);
/* metric_combine() for some of the groups, of which the first has the number `first_group`. */
bool group_parts_combine(const struct group_parts *parts, const struct aggregator *aggregator,
                         const struct vector *lifted, struct row_groups groups, size_t first_group,
                         struct vector *combined, struct error *err);
