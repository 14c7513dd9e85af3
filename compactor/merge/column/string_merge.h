/* string_merge.h: merges ascending lists of strings. It takes about 50 bytes for each, and is quickest while those fit
 * into the cache. */
#pragma once

#include "segment/file/slice.h"

/* Strictly ascending, and none is null. */
struct string_list {
    const struct slice *values;
    uint32_t *new_ids; /* gets the place of each among the distinct values */
    size_t count;
};

/* Returns how many values it has put into `distinct`, which has room for all. */
uint32_t string_merge(const struct string_list *lists, size_t count, struct slice *distinct);
