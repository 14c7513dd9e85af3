#include "compactor/merge/input.h"

#include "common/memory.h"
#include "common/pager.h"

enum {
    /* Dropping pages interrupts every core, and those around a smaller column are its neighbours'. */
    LEAST_RELEASED_BYTES = 128 << 10,
};

static void expect_pages(const struct input *input, const struct column_info *column)
{
    int64_t mapped_bytes = column->stored_bytes - column->unread_bytes + PAGER_MOST_BYTES_OF_A_FAULT;
    if (!input->is_resident)
        pager_expect(MIN_OF(mapped_bytes, segment_reader_info(input->reader)->size_bytes));
}

bool input_read_strings(const struct input *input, const struct column_info *column, struct row_span span,
                        const struct id_list *chosen, struct vector *vector, struct error *err)
{
    expect_pages(input, column);
    return vector_read_used_strings(input->reader, column, span.first, span.count, chosen, vector, err) ||
           error_wrap(err, "segment %s", input->id);
}

bool input_read_stored(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                       struct error *err)
{
    const struct column_info *column = segment_reader_find(input->reader, name);
    if (column == NULL) {
        *vector = vector_of_nulls(span.count);
        return true;
    }
    if (input->is_spilled && column->schema.type == COLUMN_STRING && span.count < input->row_count)
        return input_read_strings(input, column, span, NULL, vector, err);
    expect_pages(input, column);
    return vector_read(input->reader, column, span.first, span.count, vector, err) ||
           error_wrap(err, "segment %s", input->id);
}

bool input_read(const struct input *input, const char *name, struct row_span span, struct vector *vector,
                struct error *err)
{
    const struct column_info *column = segment_reader_find(input->reader, name);
    if (column == NULL || column->unsupported != NULL || column->schema.type != COLUMN_NESTED)
        return input_read_stored(input, name, span, vector, err);
    *vector = (struct vector){0};
    enum value_type type = column->schema.logical_type;
    if ((type & VALUE_SCALARS) == 0) {
        error_fill(err, ERROR_UNSUPPORTED, "it is %s, where only strings and numbers are supported",
                   column_type_name(&column->schema));
        return input_blame(input, name, err);
    }
    return input_read_stored(input, name, span, vector, err) &&
           (vector_convert(vector, value_type_to_column(type), CONVERT_AS_DIMENSION, err) ||
            input_blame(input, name, err));
}

bool input_check_times(const struct input *input, size_t first_row, const struct vector *times, struct error *err)
{
    for (size_t i = 0; i < times->values.row_count; i++) {
        int64_t time_ms = times->values.numbers[i].as_long;
        if (time_ms < input->interval.start_ms || time_ms >= input->interval.end_ms)
            return error_set(err, ERROR_CORRUPT, "segment %s: the time of row %zu lies outside its interval", input->id,
                             first_row + i);
    }
    return true;
}

void input_release(const struct input *input, const char *name)
{
    const struct column_info *column = name != NULL ? segment_reader_find(input->reader, name) : NULL;
    if (column != NULL && !input->keeps_pages && column->stored_bytes >= LEAST_RELEASED_BYTES)
        segment_release_pages(input->reader, column);
}

bool input_blame(const struct input *input, const char *name, struct error *err)
{
    return error_wrap(err, "segment %s: column \"%s\"", input->id, name);
}
