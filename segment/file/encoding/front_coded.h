/* front_coded.h: a sorted dictionary in buckets. The first value of each is whole. The others keep only what follows a
 * prefix that they share: with that first value in version 0, and with the value before them in version 1. */
#pragma once

#include "common/buffer.h"
#include "segment/file/column/column.h"
#include "segment/file/cursor.h"
#include "segment/file/index_spec.h"

struct front_coded {
    struct dictionary_spec spec;
    bool has_null;
    size_t text_count; /* null is not stored */
    struct cursor body;
};

bool front_coded_parse(struct cursor *in, struct front_coded *coded, struct error *err);
/* Fills the dictionary's `values`, which have room for all, and its `storage`. */
bool front_coded_read(const struct front_coded *coded, size_t max_bytes, struct dictionary *dictionary,
                      struct error *err);
void front_coded_write(const struct dictionary *dictionary, struct dictionary_spec spec, struct buffer *out);
