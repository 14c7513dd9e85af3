/* input_check.h: holds a merge that would change values which its spec does not mention. The rules are the planner's
 * (segment/loss/inference.h), but here the inputs' files tell what their rows can't. */
#pragma once

#include "compactor/merge/input.h"
#include "segment/spec/compaction_spec.h"

/* Reads only headers. The inputs are open, and in the order of segment_compare(). Fails with ERROR_HELD. */
bool input_check_inference(const struct compaction_spec *spec, const struct input *inputs, size_t count,
                           struct error *err);
