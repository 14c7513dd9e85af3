/* column_source.h: columns by name, for filters and expressions, whether they lie in an input or in memory. */
#pragma once

#include "compactor/merge/input.h"

struct column_source {
    size_t row_count;
    /* Gives all rows of the column; a missing one reads as nulls, and a nested one is json or holds only arrays. The
     * reader may change the vector, and frees it, also after a failure. */
    bool (*read)(const void *context, const char *name, struct vector *vector, struct error *err);
    /* Says that the vector's bytes are no longer needed. May be NULL. */
    void (*release)(const void *context, const char *name);
    const void *context;
    const char *segment_id; /* for messages; may be NULL */
};

/* Some rows of an input. */
struct input_rows {
    const struct input *input;
    struct row_span span;
};

/* Borrows `rows`. */
struct column_source column_source_of_input(const struct input_rows *rows);
/* Frees a vector that was read, and releases its column. */
void column_source_done(const struct column_source *source, const char *name, struct vector *vector);
/* Names the segment in the error, and the column unless that is NULL; always false. */
static inline bool column_source_blame(const struct column_source *source, const char *name, struct error *err)
{
    if (name != NULL)
        error_add_prefix(err, "column \"%s\"", name);
    if (source->segment_id != NULL)
        error_add_prefix(err, "segment %s", source->segment_id);
    return false;
}
