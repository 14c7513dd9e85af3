/* inference.h: finds where a compaction would change values that its config does not mention. What the config leaves
 * open, Druid's task and the merge infer from the inputs, and one input's setting can be wrong for another. */
#pragma once

#include "segment/loss/input_schema.h"
#include "segment/spec/compaction_spec.h"

struct inferred_input {
    const char *id; /* for messages */
    struct interval interval;
    const struct input_schema *schema;
};

/* Whether the spec leaves anything open that the next function looks at. */
bool inference_is_needed(const struct compaction_spec *spec);
/* ERROR_HELD if a value is sure to change; the hint says what to set. The inputs are in the order of segment_compare(),
 * and none is a tombstone. */
bool inference_check(const struct compaction_spec *spec, const struct inferred_input *inputs, size_t count,
                     struct error *err);
