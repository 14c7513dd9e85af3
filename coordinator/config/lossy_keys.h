/* lossy_keys.h: the keys that can change stored values and that no flag of an option can mark, because they lie inside
 * one of Druid's specs or are harmless at another value. */
#pragma once

#include "coordinator/config/option.h"
#include "segment/wanted.h"

/* For a map that applies to many datasources, and for its rules. Fails at the first such key. */
bool lossy_keys_refuse(const struct node *map, struct error *err);
/* Warns of the keys in the map's dimensionsSpec that a task of this state is not given. */
void lossy_keys_warn_of_unsent(const struct option_reader *reader, const struct node *map,
                               const struct wanted_state *wanted);
