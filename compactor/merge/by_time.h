/* by_time.h: a merge whose rows don't fit into memory, and still need no spill. Under dynamic partitioning without
 * rollup, a segment holds the rows of one period. Where few inputs reach into each period, as those of a stream do, its
 * rows are read from the inputs themselves. The segments are the same, byte for byte, as if all rows were sorted at
 * once. */
#pragma once

#include "compactor/merge/batch.h"

struct time_plan;

/* A forecast of the next, from the times of the inputs that are fetched so far. */
bool by_time_is_likely(struct merger *merger, const struct routing *routing, bool *is_likely, struct error *err);
/* Reads the inputs' times. Sets `*plan` to NULL if the rows must spill; else the caller frees it. */
bool by_time_plan(struct merger *merger, const struct routing *routing, struct time_plan **plan, struct error *err);
/* Writes, verifies and pushes all the segments, of which the last may be under way. Releases the inputs. */
bool by_time_merge(struct time_plan *plan, struct pusher *pusher, struct error *err);
/* Accepts NULL. */
void time_plan_free(struct time_plan *plan);
