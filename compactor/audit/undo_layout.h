/* undo_layout.h: cuts an undo's new version into chunks, and numbers its segments. Pure. Private to undo_plan.c.
 * Restored files get their old intervals back wherever they can. Where one overlaps a segment that stays, as when a day
 * was appended to after its hours had been merged, both share a chunk that covers them. */
#pragma once

#include "compactor/audit/undo_plan.h"

/* Fills `plan->outputs`. `replaced` are the intervals of the tasks' outputs; this sorts and joins them. */
bool undo_lay_out(const struct undo_facts *facts, struct interval_list *replaced, struct undo_plan *plan,
                  struct error *err);
