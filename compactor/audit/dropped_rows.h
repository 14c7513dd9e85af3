/* dropped_rows.h: counts the rows that the filter of Druid's own task dropped. No one can hold that task's result, so
 * where they are more than tamp.maxDroppedPercent allows, all that is left is to stop the datasource. */
#pragma once

#include "compactor/audit/published_rows.h"

/* `outputs` are the rows that the task wrote. `read_as_planned`: no newer version replaced its inputs before it read
 * them. Completes the report's count, and sets the task's finding and hold. */
void dropped_rows_check(const struct published_rows *published, const struct segment_row *const *outputs, size_t count,
                        bool read_as_planned);
