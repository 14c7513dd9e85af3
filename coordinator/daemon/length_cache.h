/* length_cache.h: how long the segments of each datasource with a long backlog are at most. Druid's index can't find
 * the rows that overlap an interval without looking at all later ones, unless that is known. So the tasks of such a
 * datasource share one look at its rows, which is repeated after a time in proportion to their count. */
#pragma once

#include "coordinator/plan/plan.h"
#include "metadata/segment_rows.h"

/* Starts zeroed. */
struct length_cache {
    struct measured_lengths *items;
    size_t count, capacity;
};

void length_cache_free(struct length_cache *cache);

/* Sets a row_query's `latest_end_ms` for the task's interval: 0 if the backlog in `plan` (may be NULL) is short, or the
 * rows can't be measured. It covers the rows of a few seconds ago at most, and all that were there at `after_ms`. False
 * if that takes a new look, and the next is not yet due: ask again later. */
bool length_cache_bound(struct length_cache *cache, struct db *db, const struct plan *plan,
                        const struct task_record *task, int64_t after_ms, int64_t *latest_end_ms);
