/* order.h: sorts a selection's rows by the output schema's keys, one column at a time. Each column only breaks the ties
 * that the earlier ones left, and is read only for the rows still tied; so rows with distinct times cost one column. */
#pragma once

#include "compactor/merge/column/row_order.h"
#include "compactor/merge/weight.h"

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

/* Keys that the sort has read for all rows, which need not be read again to be written. Starts zeroed. */
struct kept_keys {
    struct kept_key *keys; /* by number */
    size_t count;
    struct row_hashes *hashes; /* has those that were; may be NULL */
};

/* NULL if it was not kept; else it is now the caller's. Threads may take different columns at once. */
struct selected_column *kept_keys_take(struct kept_keys *kept, size_t number);
/* Before their selection. */
void kept_keys_free(struct kept_keys *kept);

/* Sorts each run of ties that `order` comes with. Afterwards, the rows still tied are equal in every key. `kept` may be
 * NULL. */
bool row_order_sort(struct row_order *order, struct merger *merger, const struct selection *selection,
                    const struct column_schedule *schedule, struct kept_keys *kept, struct error *err);
/* The same for rows that are no batch. ERROR_LIMIT, which names `what` it is for, if they don't fit into memory. */
bool row_order_sort_alone(struct row_order *order, struct merger *merger, const struct selection *selection,
                          const char *what, struct error *err);
