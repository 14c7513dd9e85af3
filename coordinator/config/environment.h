/* environment.h: ${env:NAME} in the values of tamp.yaml, as in Druid's own properties. */
#pragma once

#include "coordinator/config/option.h"

/* Replaces each ${env:NAME} and ${env:NAME:-FALLBACK} below `root` (may be NULL), in place. $${ stands for ${. The new
 * text lives in the reader's arena. A variable that is not set is an error, and a bare ${NAME} a warning. */
bool environment_expand(const struct option_reader *reader, const struct node *root, struct error *err);
