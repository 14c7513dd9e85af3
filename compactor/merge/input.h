/* input.h: a segment to rewrite. Once it is open, any number of threads may read its columns. */
#pragma once

#include "compactor/merge/column/vector.h"
#include "segment/file/reader.h"
#include "segment/interval.h"

struct input {
    const char *id;
    struct interval interval;
    const struct merge_input *source; /* NULL for a segment that the merge wrote */
    const struct interval *visible;
    size_t visible_count;
    struct segment_reader *reader; /* NULL until it is fetched */
    bool is_in_scratch;
    size_t row_count;
};

/* The rows [first, first + count) of an input. */
struct row_span {
    size_t first;
    size_t count;
};

static inline struct row_span input_all_rows(const struct input *input)
{
    return (struct row_span){0, input->row_count};
}

/* Reads a column as it is stored; a missing one reads as nulls. The caller frees the vector, also after a failure, and
 * calls input_release() when it is done with the vector's bytes. Errors name the segment. */
bool input_read_stored(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                       struct error *err);
/* The same for code that knows no nested vectors. A variant of scalars reads as its widest type, as it does in Druid's
 * task. Arrays and json are ERROR_UNSUPPORTED. */
bool input_read(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                struct error *err);
/* Takes the column's file pages out of resident memory. Accepts a NULL name. */
void input_release(const struct input *input, const char *name);
/* Names the segment and the column in the error; always false. */
bool input_blame(const struct input *input, const char *name, struct error *err);
