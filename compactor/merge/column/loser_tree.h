/* loser_tree.h: merges ascending lists of strings, and numbers the distinct ones. */
#pragma once

#include "segment/file/slice.h"

/* Some values of a dictionary, of which none is null, and where their new ids go. */
struct dictionary_cursor {
    const struct slice *head;
    const struct slice *end;
    uint32_t *new_id;
};

/* Moves all the streams to their ends, and returns how many values it has put into `distinct`. The new ids are places
 * in that. There is one stream at least, and fewer than 2^24. */
uint32_t loser_tree_merge(struct dictionary_cursor *streams, size_t count, struct slice *distinct);
