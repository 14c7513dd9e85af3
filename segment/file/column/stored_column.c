/* Hands a column to the code for its kind of part. */
#include "segment/file/column/pair.h"
#include "segment/file/column/part.h"
#include "segment/file/encoding/value_index.h"
#include "segment/file/limit.h"

static const struct {
    const char *name;
    enum column_type type;
    bool has_nulls;
} number_parts[] = {
    {"longV2", COLUMN_LONG, true}, {"floatV2", COLUMN_FLOAT, true}, {"doubleV2", COLUMN_DOUBLE, true},
    {"long", COLUMN_LONG, false},  {"float", COLUMN_FLOAT, false},  {"double", COLUMN_DOUBLE, false},
};

static bool parse_part(struct part_input *part, const struct json *descriptor, struct error *err)
{
    const struct json *parts = json_get(descriptor, "parts");
    part->json = json_at(parts, 0);
    const char *type = json_get_string(part->json, "type", NULL);
    const char *value_type = json_get_string(descriptor, "valueType", NULL);
    if (type == NULL || value_type == NULL)
        return error_set(err, ERROR_CORRUPT, "its descriptor gives no type");
    if (json_count(parts) > 1)
        return error_set(err, ERROR_UNSUPPORTED, "it has several parts");
    for (size_t i = 0; i < COUNT_OF(number_parts); i++) {
        if (text_equal(type, number_parts[i].name))
            return number_part_parse(part, number_parts[i].type, number_parts[i].has_nulls, err);
    }
    if (text_equal(type, "stringDictionary"))
        return string_part_parse(part, err);
    if (text_equal(type, "null") && text_equal(value_type, "STRING"))
        return null_part_parse(part, err);
    if (text_equal(type, "nestedCommonFormat"))
        return auto_part_parse(part, err);
    if (text_equal(type, "complex"))
        return complex_part_parse(part, err);
    return error_set(err, ERROR_UNSUPPORTED, "it is a %s column in the unknown format \"%s\"", value_type, type);
}

static size_t estimate_values_bytes(const struct stored_column *column)
{
    const struct column_info *info = column->info;
    const struct cell_array *cells = &column->cells;
    if (info->schema.type == COLUMN_STRING)
        return sizeof(uint32_t) * (column->row_count + (info->is_multi_value ? column->ids.ids.value_count : 0));
    if (info->schema.type != COLUMN_COMPLEX)
        return column->row_count * (sizeof(union number) + (column->null_rows.size > 0));
    size_t copied_bytes = complex_type_is_pair(info->schema.complex_type) ? cells->list.size_bytes : 0;
    return column->row_count * sizeof(struct slice) + cells->bytes.value_count + copied_bytes;
}

bool stored_column_parse(const struct parse_context *context, struct stored_column *column, struct error *err)
{
    struct column_info *info = column->info;
    struct part_input part = {.context = *context, .column = column};
    if (!part_open_entry(&part, slice_of_text(info->schema.name), "", &part.in, err))
        return false;
    struct json *descriptor = cursor_json(&part.in, err);
    bool ok = descriptor != NULL && parse_part(&part, descriptor, err);
    json_free(descriptor);
    if (!ok)
        return false;
    info->is_multi_value = id_layout_has_lists(column->ids.layout);
    info->cardinality = column->dictionary.count;
    info->unread_bytes = MAX_OF((int64_t)column->index.size_bytes - SMOOSH_FAULT_AROUND_BYTES, 0);
    info->dictionary_bytes = column->dictionary.heap_bytes;
    info->values_bytes = (int64_t)estimate_values_bytes(column);
    return true;
}

bool stored_column_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                        struct column_values *values, struct error *err)
{
    const struct column_info *info = column->info;
    if (info->schema.type == COLUMN_COMPLEX)
        return complex_part_read(column, first_row, max_bytes, values, err);
    if (info->schema.type != COLUMN_STRING)
        return number_part_read(column, first_row, max_bytes, values, err);
    if (!info->is_null_only)
        return id_array_read(&column->ids, first_row, info->cardinality, max_bytes, values, err);
    if (!limit_take(&max_bytes, values->row_count, sizeof *values->ids, err))
        return false;
    values->ids = mem_alloc(values->row_count, sizeof *values->ids);
    return true;
}

bool stored_column_check_index(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                               struct error *err)
{
    if (column->index.count == 0)
        return true;
    if (column->info->schema.type == COLUMN_STRING)
        return value_index_check(&column->index, column->bitmap_type, values, err);
    return auto_part_check_numbers(column, values, max_bytes, err);
}
