#include "compactor/merge/column_source.h"

static bool read_input(const void *context, const char *name, struct vector *vector, struct error *err)
{
    const struct input_rows *rows = context;
    const struct column_info *column = segment_reader_find(rows->input->reader, name);
    /* Druid's task reads a variant as its widest type, and the others as they are. */
    if (column != NULL && !column->schema.is_variant)
        return input_read_stored(rows->input, name, rows->span, vector, err);
    return input_read(rows->input, name, rows->span, vector, err);
}

static void release_input(const void *context, const char *name)
{
    input_release(((const struct input_rows *)context)->input, name);
}

struct column_source column_source_of_input(const struct input_rows *rows)
{
    return (struct column_source){rows->span.count, read_input, release_input, rows, rows->input->id};
}

void column_source_done(const struct column_source *source, const char *name, struct vector *vector)
{
    vector_free(vector);
    if (source->release != NULL)
        source->release(source->context, name);
}
