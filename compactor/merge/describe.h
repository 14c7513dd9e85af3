/* describe.h: tells Druid what was written, as its own task would. */
#pragma once

#include "compactor/merge/batch.h"

/* A segment's metadata.drd, which the caller owns. */
struct json *describe_metadata(const struct output_schema *schema);
/* Adds the result's segments. `outputs` are pushed, and in the order of their shards. */
void describe_outputs(const struct merger *merger, const struct routing *routing, const struct output_list *outputs,
                      struct data_segment_list *segments);
