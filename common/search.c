#include "common/search.h"

#include <string.h>

size_t search_lower_bound(const void *key, const void *items, size_t count, size_t size,
                          int (*compare)(const void *key, const void *item))
{
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(key, (const char *)items + middle * size) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct threshold {
    size_t member_offset;
    int64_t value;
};

static int compare_with_member(const void *key, const void *item)
{
    const struct threshold *threshold = key;
    int64_t member;
    memcpy(&member, (const char *)item + threshold->member_offset, sizeof member);
    return threshold->value >= member ? 1 : -1;
}

size_t search_first_above(const void *items, size_t count, size_t size, size_t member_offset, int64_t value)
{
    return search_lower_bound(&(struct threshold){member_offset, value}, items, count, size, compare_with_member);
}
