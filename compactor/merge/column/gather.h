/* gather.h: picks an array's items by a list of rows. */
#pragma once

#include "common/memory.h"

#include <stdint.h>
#include <string.h>

enum {
    GATHER_PREFETCH_ROWS = 96
};

/* Inlined with a constant `size`, which makes each copy one move. NULL if there are no `items`. */
static inline void *gather_items(const void *items, size_t size, const uint32_t *rows, size_t count)
{
    if (items == NULL)
        return NULL;
    char *out = mem_resize(NULL, count, size);
    size_t i = 0, prefetch_end = count - MIN_OF(count, (size_t)GATHER_PREFETCH_ROWS);
    /* The rows come from more inputs by turns than the processor's own prefetcher follows. */
#pragma GCC unroll 4
    for (; i < prefetch_end; i++) {
        __builtin_prefetch((const char *)items + rows[i + GATHER_PREFETCH_ROWS] * size);
        memcpy(out + i * size, (const char *)items + rows[i] * size, size);
    }
    for (; i < count; i++)
        memcpy(out + i * size, (const char *)items + rows[i] * size, size);
    return out;
}
