/* layout_losses.h: what the tasks on a layout would lose, as far as the rows of its segments tell. */
#pragma once

#include "common/map.h"
#include "coordinator/plan/intervals/layout.h"

/* Fills in `losses`, `lossy_fields`, `rule_losses`, `state_schemas` and `columns`, once the task intervals are cut. */
void layout_find_losses(struct layout *layout, const struct policy *policy);

/* What the segment's state tells of its contents. It lives in the layout, or else in `arena`. */
const struct input_schema *layout_state_schema(const struct layout *layout, const struct segment *segment,
                                               struct arena *arena);

/* Segments that are equal in these lose the same. */
struct loss_key {
    const struct age_rule *age_rule;
    const struct compaction_state *state;
    const char *dimensions, *metrics;
};

/* Gathers the losses of many segments. Start with `{.snapshot = ...}`. */
struct loss_tally {
    const struct snapshot *snapshot;
    struct arena arena;
    struct map by_key; /* to a bool: whether such a segment loses anything */
    struct loss_list losses;
};

/* True if a task under the age rule loses something of the segment. */
bool loss_tally_add(struct loss_tally *tally, const struct age_rule *age_rule, const struct segment *segment);
/* Frees the tally. The result lives in `arena`. */
struct loss_summary loss_tally_finish(struct loss_tally *tally, struct arena *arena);
