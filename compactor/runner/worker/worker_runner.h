/* worker_runner.h: runs tamp's merge on Druid's workers, through the extension. The worker fetches, merges and pushes
 * with no lock, and then waits, while tampd locks and commits in the name of its task. Needs an Overlord, and no deep
 * storage. */
#pragma once

#include "compactor/runner/runner.h"

/* Each merge gets the limits that the context has when it is sent. On failure: NULL. */
struct runner *worker_runner_new(const struct runner_context *context, struct error *err);
