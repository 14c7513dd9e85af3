/* schema_digest.h: tells whether two inputs, or two output schemas, would lead to the same. */
#pragma once

#include "common/text.h"
#include "compactor/merge/output_schema.h"

/* Of all that the output schema may take from an open input. */
struct digest digest_of_header(const struct input *input);
/* Of all in a complete output schema that decides what a run holds, and in which order. */
struct digest digest_of_row_rules(const struct output_schema *schema);
