/* preview.h: really merges one interval as its task would, and throws the result away. It reads the database and deep
 * storage, and writes only to a scratch folder. docs/api.md gives the shape of its JSON. */
#pragma once

#include "compactor/merge/merge.h"
#include "coordinator/plan/plan.h"

struct preview_setting {
    const struct plan *plan;
    const char *scratch_folder; /* exists, and is the caller's to remove */
    void (*on_progress)(void *context, const struct merge_progress *progress);
    void *context;
};

/* One item of "previews", which the caller owns. A merge that declines or fails says so in it. NULL only if the
 * database or deep storage can't be opened. */
struct json *preview_run(const struct preview_setting *setting, struct plan_position position, struct error *err);
