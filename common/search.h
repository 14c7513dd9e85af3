/* search.h: binary search for a position, which bsearch() can't give when nothing matches. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The position of the first item that `key` does not sort after; `count` if there is none. The arguments are those of
 * bsearch(), but `items` may be NULL if there are none. */
size_t search_lower_bound(const void *key, const void *items, size_t count, size_t size,
                          int (*compare)(const void *key, const void *item));

/* The position of the first item whose int64_t `member` is above `value`; `count` if there is none.
 * The items ascend by that member, and may be NULL if there are none. Among disjoint intervals in order,
 * SEARCH_FIRST_ABOVE(items, count, interval.end_ms, instant_ms) is the one that holds the instant, or else the next. */
#define SEARCH_FIRST_ABOVE(items, count, member, value)                                                                \
    search_first_above(items, count, sizeof *(items),                                                                  \
                       _Generic((items)->member, int64_t                                                               \
                                : offsetof(__typeof__(*(items)), member)),                                             \
                       value)

size_t search_first_above(const void *items, size_t count, size_t size, size_t member_offset, int64_t value);
