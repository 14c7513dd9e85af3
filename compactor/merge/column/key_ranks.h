/* key_ranks.h: sorts a few keys by comparing each with all. That takes no branch, where a merge or an insertion takes
 * one for each key that can't be predicted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    KEY_RANKS_MAX = 32
};

/* Sets the place of each key in ascending order. Equal keys keep their order. */
void key_ranks_find(const uint64_t *keys, size_t count, uint8_t *ranks);
