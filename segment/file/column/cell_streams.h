/* cell_streams.h: compressed cells. They lie back to back in one stream of blocks, and a second holds where each ends.
 */
#pragma once

#include "segment/file/column/part.h"

struct cell_source {
    const struct slice *cells; /* for each row, or NULL if all are null */
    /* Appends the bytes of a row whose cell is null. May be NULL. */
    void (*put_other)(const struct column_values *values, size_t row, struct buffer *out);
};

/* There are three entries, whose names go on from the column's with `suffix`. They give the column its row count. */
bool cell_streams_parse(struct part_input *part, struct slice base, const char *suffix, struct error *err);
/* Fills the `cells` of `values`, which point into its new `storage`. It reads the streams of pairs too. */
bool cell_streams_read(const struct stored_column *column, size_t first_row, size_t *max_bytes,
                       struct column_values *values, struct error *err);
void cell_streams_write(const struct part_output *part, const char *suffix, enum codec codec,
                        struct cell_source source);
