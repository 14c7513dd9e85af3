/* order.h: sorts a selection's rows by the output schema's keys, one column at a time. Each column only breaks the ties
 * that the earlier ones left, and is read only for the rows still tied; so rows with distinct times cost one column. */
#pragma once

#include "compactor/merge/merger.h"
#include "compactor/merge/selection.h"

struct row_order {
    uint32_t *rows;  /* of the selection, by position. Tied rows stay in their order of arrival */
    uint8_t *starts; /* by position: 0 where a row is tied with the one before. One more, past the end, is 1 */
    size_t count;
};

/* One run of ties, whose `rows` the caller fills. */
struct row_order row_order_new(size_t count);
/* Sorts each run of ties that `order` comes with. Afterwards, the rows still tied are equal in every key. At most
 * `window` columns are in memory at once. */
bool row_order_sort(struct row_order *order, struct merger *merger, const struct selection *selection, size_t window,
                    struct error *err);
void row_order_free(struct row_order *order);
