/* undo_runner.h: carries out the tasks that take compactions back. It merges nothing, and writes no file. */
#pragma once

#include "compactor/audit/undo.h"
#include "compactor/runner/runner.h"
#include "compactor/storage/options.h"

/* `storage` may be of the type STORAGE_NONE: local files are then still looked for. On failure: NULL. */
struct runner *undo_runner_new(const struct runner_context *context, const struct storage_options *storage,
                               int64_t placeholder_ms, struct error *err);
