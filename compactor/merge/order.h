/* order.h: sorts a selection's rows by the output schema's keys, one column at a time. Each column only breaks the ties
 * that the earlier ones left, and is read only for the rows still tied; so rows with distinct times cost one column. */
#pragma once

#include "compactor/merge/column/row_order.h"
#include "compactor/merge/merger.h"
#include "compactor/merge/selection.h"

/* Where a shard's rows end, among rows that are sorted by shard. */
struct shard_end {
    uint32_t shard;
    size_t end;
};

struct shard_end_list {
    struct shard_end *items;
    size_t count, capacity;
};

/* Orders rows by shards[row] alone, which leaves each shard as one run of ties. */
struct row_order row_order_of_shards(const uint32_t *shards, size_t row_count);
/* For such an order. The caller frees the items. */
struct shard_end_list shard_ends_of(const struct row_order *order, const uint32_t *shards);

/* Sorts each run of ties that `order` comes with. Afterwards, the rows still tied are equal in every key. At most
 * `window` columns are in memory at once. */
bool row_order_sort(struct row_order *order, struct merger *merger, const struct selection *selection, size_t window,
                    struct error *err);
