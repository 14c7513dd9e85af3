/* lost_appends.h: finds and restores the appends that a compaction hid.
 * Druid looks for REPLACE locks before it commits an append. If one is granted in between, the lock's holder is not
 * told of the segment, and publishes a new version without it. */
#pragma once

#include "compactor/audit/published_rows.h"
#include "compactor/publish/context.h"

/* Sets the task's finding if an append is lost, and then saves the task and repairs one chunk. After `*repaired`, read
 * the published rows afresh and call again. ERROR_UNSUPPORTED: it can't be restored. ERROR_CONFLICT: the repair has to
 * wait. */
bool lost_appends_restore(const struct runner_context *context, const struct published_rows *published, bool *repaired,
                          struct error *err);
