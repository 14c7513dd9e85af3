#include "compactor/merge/input.h"

bool input_read(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                struct error *err)
{
    const struct column_info *column = segment_reader_find(input->reader, name);
    if (column == NULL) {
        *vector = vector_of_nulls(span.count);
        return true;
    }
    *vector = (struct vector){.type = column->schema.type, .complex_type = column->schema.complex_type};
    if ((vector->type == COLUMN_STRING && !segment_read_dictionary(input->reader, column, &vector->dictionary, err)) ||
        !segment_read_rows(input->reader, column, span.first, span.count, &vector->values, err))
        return error_wrap(err, "segment %s", input->id);
    vector_settle_lists(vector);
    return true;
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
