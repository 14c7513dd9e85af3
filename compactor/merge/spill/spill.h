/* spill.h: a merge whose rows don't fit into memory. It gives the same segments, byte for byte, as one whose rows do.
 *
 * Each piece of the inputs is sorted and written to the scratch folder as a run (runs.c). A run is a series of blocks,
 * and a block is a segment of transformed rows with dictionaries of its own; so every kind of column spills, and
 * reading some rows of a run costs no more than their blocks. Rollup combines what it can first (subtotal.h). The runs
 * are then merged by their keys alone, into a queue that tells from which block each next row comes (queue.c). The
 * queue is cut into batches (spill.c). */
#pragma once

#include "compactor/merge/spill/runs.h"

/* Writes, verifies and pushes all the segments, of which the last may be under way. Releases the inputs and their
 * routes. `runs` are those that were written early, and get the rest. */
bool spill_merge(struct merger *merger, struct routing *routing, struct runs *runs, struct pusher *pusher,
                 struct error *err);
