/* schema_mapping.h: the `segmentSchemaMapping` of a commit, which tells Druid each new segment's columns.
 * With centralized schemas, SQL knows a segment that no Historical serves by nothing else. Without them, Druid ignores
 * the mapping. */
#pragma once

#include "metadata/segment_rows.h"

/* `segments` have their versions. One that has no schema of its own gets that of a row in `known` with the same file,
 * if there is one. The caller owns the result. */
struct json *schema_mapping_build(const struct data_segment_list *segments, const struct row_list *known);
