#include "common/search.h"

#include <string.h>

size_t search_first_above(const void *items, size_t count, size_t size, size_t member_offset, int64_t value)
{
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int64_t member;
        memcpy(&member, (const char *)items + middle * size + member_offset, sizeof member);
        if (member <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
