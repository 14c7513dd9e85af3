/* early.h: writes runs while later inputs are still being downloaded. The inputs come in waves, each of which is
 * fetched while the one before is spilled and removed.
 *
 * The output's columns depend on every header, so the runs follow the headers so far. If a later header changes what a
 * run holds, or anything fails, the runs are discarded and the merge goes on as if none had been written; the inputs
 * that it has removed are then fetched again. The segments are the same either way.
 *
 * The shards must be known from the config; where they come from a sample of all inputs, not even the first row can be
 * placed. And it is done only where the first wave shows that the task would spill anyway. */
#pragma once

#include "compactor/merge/fetch.h"
#include "compactor/merge/spill/runs.h"

/* Either fetches and spills all the inputs, or fetches any number of them and leaves `runs` empty. It fails only as
 * fetch_inputs() does, or if it can't remove its files. */
bool early_runs_write(struct runs *runs, struct fetcher *fetcher, struct merger *merger, struct routing *routing,
                      struct error *err);
