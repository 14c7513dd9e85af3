/* A classic long, float or double column: an array, and since Druid has had null numbers, a bitmap of those. */
#include "segment/file/column/part.h"
#include "segment/file/limit.h"

static const struct number_format {
    const char *name;
    enum column_type type;
    bool has_nulls;
} number_formats[] = {
    {"longV2", COLUMN_LONG, true}, {"floatV2", COLUMN_FLOAT, true}, {"doubleV2", COLUMN_DOUBLE, true},
    {"long", COLUMN_LONG, false},  {"float", COLUMN_FLOAT, false},  {"double", COLUMN_DOUBLE, false},
};

static const struct number_format *find_format(const struct json *json)
{
    for (size_t i = 0; i < COUNT_OF(number_formats); i++) {
        if (part_has_type(json, number_formats[i].name))
            return &number_formats[i];
    }
    return NULL;
}

static bool number_part_parse(struct part_input *part, struct error *err)
{
    enum column_type type = find_format(part->json)->type;
    bool has_nulls = find_format(part->json)->has_nulls;
    struct stored_column *column = part->column;
    struct cursor array = part->in;
    size_t size;
    if (!part_parse_settings(part->json, column, err) ||
        (has_nulls && (!cursor_count_be(&part->in, &size, err) || !cursor_split(&part->in, size, &array, err))) ||
        !number_array_parse(&array, &part->context, type, &column->numbers, err))
        return false;
    column->info->schema.type = type;
    column->row_count = column->numbers.blocks.value_count;
    if (has_nulls && cursor_left(&part->in) > 0 && !cursor_sized(&part->in, &column->null_rows, err))
        return false;
    column->info->values_bytes = (int64_t)(column->row_count * (sizeof(union number) + (column->null_rows.size > 0)));
    return true;
}

static bool number_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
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

static void number_part_write(const struct part_output *part)
{
    static const char *const part_types[] = {
        [COLUMN_LONG] = "longV2",
        [COLUMN_FLOAT] = "floatV2",
        [COLUMN_DOUBLE] = "doubleV2",
    };
    enum column_type type = part->schema->type;
    struct buffer *out = part_begin(part, column_type_name(part->schema), part_new_json(part_types[type], part->spec));
    size_t size_at = put_size_begin(out);
    number_array_write(type, part->values->numbers, part->values->row_count,
                       part_packing(part, part->spec->metric_codec, &part->earlier->numbers.blocks),
                       part->spec->pack_longs, out);
    put_size_end(out, size_at);
    part_put_nulls(part, out);
}

static bool is_number_part(const struct json *json)
{
    return find_format(json) != NULL;
}

static bool is_classic_number(const struct column_schema *schema)
{
    return column_type_is_numeric(schema->type) && !schema->is_auto;
}

const struct part_kind number_part = {
    .is_described = is_number_part,
    .keys = (const char *const[]){"type", "byteOrder", "bitmapSerdeFactory", NULL},
    .parse = number_part_parse,
    .read = number_part_read,
    .is_wanted = is_classic_number,
    .write = number_part_write,
};
