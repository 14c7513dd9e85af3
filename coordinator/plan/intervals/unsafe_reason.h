/* unsafe_reason.h: finds the task intervals that can't be read, or on which a task could lose data, and says why. */
#pragma once

#include "coordinator/plan/intervals/layout.h"
#include "segment/timeline.h"

/* The last step of building a layout: sets each unit's gravest flaw, with its message. */
void flaws_mark(struct layout *layout, const struct timeline *timeline);
