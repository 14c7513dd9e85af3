/* by_shard.h: a merge whose rows don't fit into memory, and still need no spill, because most inputs go to few shards.
 * So it is when an interval is compacted again with the same partitioning, or when a task has many time chunks. A step
 * writes some whole shards, straight from the inputs that have rows for them. The segments are the same, byte for byte,
 * as if all rows were sorted at once. */
#pragma once

#include "compactor/merge/batch.h"

struct shard_plan;

/* A forecast of the next, from the inputs that are routed so far. */
bool by_shard_is_likely(const struct merger *merger, const struct routing *routing);
/* NULL if the rows must spill; else the caller frees it. */
struct shard_plan *by_shard_plan(struct merger *merger, const struct routing *routing);
/* Writes, verifies and pushes all the segments, of which the last may be under way. Releases the inputs. */
bool by_shard_merge(const struct shard_plan *plan, struct pusher *pusher, struct error *err);
/* Accepts NULL. */
void shard_plan_free(struct shard_plan *plan);
