/* suggest.h: what to do about a name that no table knows. A near miss of a known one is an error that suggests it.
 * Any other is an error among our keys, and a warning among Druid's, where a newer Druid may have added it. */
#pragma once

#include "coordinator/config/option.h"
#include "segment/wanted.h"

/* For a member whose key is not in `table`. False if that is an error. */
bool suggest_for_key(const struct option_reader *reader, const struct option_table *table, const struct node *member,
                     struct error *err);

/* The same for the keys and types that a wanted state doesn't know, as far as they are written in `map`. Their paths
 * lead from there once `prefix` is taken off. */
bool suggest_for_specs(const struct option_reader *reader, const struct wanted_state *wanted, const char *prefix,
                       const struct node *map, struct error *err);
