/* A classic long, float or double column: an array, and since Druid has had null numbers, a bitmap of those. */
#include "segment/file/column/part.h"
#include "segment/file/limit.h"

bool number_part_parse(struct part_input *part, enum column_type type, bool has_nulls, struct error *err)
{
    struct stored_column *column = part->column;
    struct cursor array = part->in;
    size_t size;
    if (!part_parse_settings(part->json, column, err) ||
        (has_nulls && (!cursor_count_be(&part->in, &size, err) || !cursor_split(&part->in, size, &array, err))) ||
        !number_array_parse(&array, &part->context, type, &column->numbers, err))
        return false;
    column->info->schema.type = type;
    column->row_count = column->numbers.blocks.value_count;
    return !has_nulls || cursor_left(&part->in) == 0 || cursor_sized(&part->in, &column->null_rows, err);
}

bool number_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                      struct column_values *values, struct error *err)
{
    size_t null_bytes = column->null_rows.size == 0 ? 0 : sizeof(uint32_t) + sizeof *values->nulls;
    if (!limit_take(&max_bytes, values->row_count, sizeof *values->numbers + null_bytes, err))
        return false;
    values->numbers = mem_resize(NULL, values->row_count, sizeof *values->numbers);
    if (!number_array_read(&column->numbers, first_row, values->row_count, values->numbers, err) ||
        !part_read_nulls(column, first_row, values, err))
        return false;
    for (size_t row = 0; values->nulls != NULL && row < values->row_count; row++) {
        if (values->nulls[row])
            values->numbers[row].bits = 0;
    }
    return true;
}

void number_part_write(const struct part_output *part)
{
    static const char *const part_types[] = {
        [COLUMN_LONG] = "longV2",
        [COLUMN_FLOAT] = "floatV2",
        [COLUMN_DOUBLE] = "doubleV2",
    };
    enum column_type type = part->schema->type;
    struct buffer *out = part_begin(part, column_type_name(part->schema), part_new_json(part_types[type], part->spec));
    size_t size_at = put_size_begin(out);
    number_array_write(type, part->values->numbers, part->values->row_count, part->spec->metric_codec,
                       part->spec->pack_longs, out);
    put_size_end(out, size_at);
    part_put_nulls(part, out);
}
