/* order.h: sorts a selection's rows by the output schema's keys, one column at a time. Each column only breaks the ties
 * that the earlier ones left, and is read only for the rows still tied; so rows with distinct times cost one column. */
#pragma once

#include "compactor/merge/column/row_order.h"
#include "compactor/merge/merger.h"
#include "compactor/merge/selection.h"

/* Sorts each run of ties that `order` comes with. Afterwards, the rows still tied are equal in every key. At most
 * `window` columns are in memory at once. */
bool row_order_sort(struct row_order *order, struct merger *merger, const struct selection *selection, size_t window,
                    struct error *err);
