#include "compactor/merge/input.h"

bool input_read(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                struct error *err)
{
    const struct column_info *column = segment_reader_find(input->reader, name);
    if (column == NULL) {
        *vector = vector_of_nulls(span.count);
        return true;
    }
    return vector_read(input->reader, column, span.first, span.count, vector, err) ||
           error_wrap(err, "segment %s", input->id);
}

void input_release(const struct input *input, const char *name)
{
    const struct column_info *column = name != NULL ? segment_reader_find(input->reader, name) : NULL;
    if (column != NULL)
        segment_release_pages(input->reader, column);
}

bool input_blame(const struct input *input, const char *name, struct error *err)
{
    return error_wrap(err, "segment %s: column \"%s\"", input->id, name);
}
