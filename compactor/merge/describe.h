/* describe.h: the JSON that tells Druid what was written, as its own task would write it. The caller owns each tree. */
#pragma once

#include "compactor/merge/batch.h"

/* A segment's metadata.drd. */
struct json *describe_metadata(const struct output_schema *schema);
/* The result of merge_run(). `outputs` are pushed, and in the order of their shards. */
struct json *describe_outputs(const struct merger *merger, const struct routing *routing,
                              const struct output_list *outputs);
