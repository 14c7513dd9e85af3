/* unsafe_reason.h: finds the task intervals that can't be read, or on which a task could lose data, and says why. */
#pragma once

#include "coordinator/plan/intervals/layout.h"
#include "segment/timeline.h"

/* The last step of building a layout: sets each task interval's gravest unsafe reason, with its message. */
void unsafe_reasons_find(struct layout *layout, const struct timeline *timeline);
