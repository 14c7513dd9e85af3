/* id_array.h: the rows of a string column, as dictionary ids of 1 to 4 bytes: one id for each row, or a list. */
#pragma once

#include "segment/file/column/column.h"
#include "segment/file/encoding/blocks.h"

enum id_layout {
    IDS_PLAIN,
    IDS_PLAIN_LISTS,
    IDS_COMPRESSED,
    IDS_COMPRESSED_LISTS,
    IDS_COMPRESSED_LISTS_OLD, /* read only */
};

struct id_array {
    enum id_layout layout;
    size_t row_count;
    struct blocks ids;
    struct blocks offsets; /* where the lists are */
};

static inline bool id_layout_has_lists(enum id_layout layout)
{
    return layout != IDS_PLAIN && layout != IDS_COMPRESSED;
}

bool id_array_parse(struct cursor *in, const struct parse_context *context, enum id_layout layout,
                    struct id_array *array, struct error *err);
/* Sets `ids` and `offsets` for the `values->row_count` rows from `first_row`. All ids are below `cardinality`. */
bool id_array_read(const struct id_array *array, size_t first_row, uint32_t cardinality, size_t max_bytes,
                   struct column_values *values, struct error *err);
/* Writes lists if `values` has offsets, and a plain layout for CODEC_UNCOMPRESSED. */
void id_array_write(const struct column_values *values, uint32_t cardinality, struct packing packing,
                    struct buffer *out);
