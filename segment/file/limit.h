/* limit.h: bounds what one read allocates. A few compressed bytes can claim to hold billions of values. */
#pragma once

#include "common/text.h"

/* Takes room for `count` items out of `*left_bytes`, or fails with ERROR_LIMIT. */
static inline bool limit_take(size_t *left_bytes, size_t count, size_t item_bytes, struct error *err)
{
    if (count > *left_bytes / item_bytes)
        return error_set(err, ERROR_LIMIT, "decoding it takes more than the %s of memory that are left for it",
                         text_bytes((int64_t)*left_bytes).text);
    *left_bytes -= count * item_bytes;
    return true;
}
