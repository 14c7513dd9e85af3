/* dictionary_merge.h: unites sorted dictionaries. The new ids keep the order, so rows then compare as integers. */
#pragma once

#include "segment/file/column/column.h"

/* Sets new_ids[d][id] to the place in the result of value `id` of dictionary `d`. The result borrows the values' bytes.
 * There are fewer than 2^24 dictionaries, and fewer than 2^32 values in all. */
struct dictionary dictionary_merge(const struct dictionary *dictionaries, size_t count, uint32_t *const *new_ids);
