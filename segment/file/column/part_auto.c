/* An "auto" column of plain strings, longs or doubles. Its own entry holds only a name; entries with that name and a
 * suffix hold a dictionary in which id 0 is always null, the ids, the bitmaps, and for numbers the values as well. */
#include "common/text.h"
#include "segment/file/column/part_nested.h"
#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/number_dictionary.h"
#include "segment/file/encoding/value_index.h"

enum {
    LAYOUT_VERSION = 0,
    PATH_PARSER_VERSION = 1,
};

const char *const auto_part_keys[] = {
    "type",      "logicalType",        "hasNulls",         "isVariantType",     "enforceLogicalType",
    "byteOrder", "bitmapSerdeFactory", "columnFormatSpec", "pathParserVersion", NULL};

struct auto_kind {
    const char *dictionary_suffix;
    const char *numbers_suffix;
};

static const struct auto_kind kinds[] = {
    [COLUMN_STRING] = {".__stringDictionary", NULL},
    [COLUMN_LONG] = {".__longDictionary", ".__longColumn"},
    [COLUMN_DOUBLE] = {".__doubleDictionary", ".__doubleColumn"},
};

static bool parse_format(const struct json *json, struct stored_column *column, struct error *err)
{
    struct column_schema *schema = &column->info->schema;
    const struct json *bitmap = json_get(json, "bitmapEncoding");
    schema->has_format = json != NULL;
    if (json == NULL)
        return true;
    schema->format = AUTO_COLUMN_DEFAULTS;
    schema->format.stated_since =
        json_get(json, "longFieldBitmapIndexType") != NULL ? STATED_SINCE_36 : STATED_SINCE_35;
    return (auto_column_spec_parse(json, &schema->format, err) &&
            (bitmap == NULL || bitmap_type_from_json(bitmap, &column->bitmap_type, err))) ||
           error_wrap(err, "its columnFormatSpec");
}

bool auto_part_parse_head(struct part_input *part, struct slice *base, struct error *err)
{
    struct column_schema *schema = &part->column->info->schema;
    const char *name = json_get_string(part->json, "logicalType", "unknown");
    enum value_type type = value_type_parse(name);
    int64_t parser_version = json_get_int64(part->json, "pathParserVersion", 0);
    if (type == VALUE_NULL && !text_equal(name, JSON_TYPE_NAME))
        return error_set(err, ERROR_UNSUPPORTED, "it is of the type %s", name);
    if (parser_version != 0 && parser_version != PATH_PARSER_VERSION)
        return error_set(err, ERROR_UNSUPPORTED, "its pathParserVersion is not known");
    if (schema->type == COLUMN_NESTED)
        schema->logical_type = type;
    else
        schema->type = value_type_to_column(type);
    schema->is_auto = schema->has_bitmaps = true;
    schema->is_variant = type != VALUE_NULL && json_get_bool(part->json, "isVariantType", false);
    schema->is_cast =
        type != VALUE_NULL && !schema->is_variant && json_get_bool(part->json, "enforceLogicalType", false);
    schema->has_old_spelling = type == VALUE_NULL && parser_version == 0;
    size_t size;
    return part_parse_settings(part->json, part->column, err) &&
           parse_format(json_get(part->json, "columnFormatSpec"), part->column, err) &&
           cursor_version(&part->in, LAYOUT_VERSION, "an auto column", err) &&
           cursor_count_vbyte(&part->in, &size, err) && cursor_take(&part->in, size, base, err);
}

static bool parse_dictionary(struct part_input *part, struct slice base, size_t *cardinality, struct error *err)
{
    struct stored_column *column = part->column;
    enum column_type type = column->info->schema.type;
    struct cursor in;
    if (column->parent != NULL) {
        if (column->parent->kind != column->kind || column->parent->info->schema.type != type)
            return error_set(err, ERROR_CORRUPT, "it is of another kind than in the base table");
        column->dictionary = column->parent->dictionary;
        column->number_dictionary = column->parent->number_dictionary;
    } else if (!part_open_entry(part, base, kinds[type].dictionary_suffix, &in, err)) {
        return false;
    } else if (type == COLUMN_STRING ? !string_dictionary_parse(&in, &part->context, &column->dictionary, err)
                                     : !number_dictionary_parse(&in, &column->number_dictionary, err)) {
        return error_wrap(err, "dictionary");
    }
    *cardinality = type == COLUMN_STRING ? column->dictionary.count : column->number_dictionary.size / 8 + 1;
    return true;
}

static bool parse_numbers(struct part_input *part, struct slice base, struct error *err)
{
    struct stored_column *column = part->column;
    enum column_type type = column->info->schema.type;
    struct cursor in;
    if (!part_open_entry(part, base, kinds[type].numbers_suffix, &in, err) ||
        !number_array_parse(&in, &part->context, type, &column->numbers, err))
        return error_wrap(err, "values");
    if (column->numbers.blocks.value_count != column->row_count)
        return error_set(err, ERROR_CORRUPT, "it has %zu values, but %zu ids", column->numbers.blocks.value_count,
                         column->row_count);
    if (!indexed_get(&column->index, 0, &column->null_rows, err))
        return false;
    column->info->values_bytes = (int64_t)(column->row_count * (sizeof(union number) + (column->null_rows.size > 0)));
    return true;
}

static bool auto_part_parse(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    struct column_schema *schema = &column->info->schema;
    struct slice base;
    size_t cardinality;
    if (!auto_part_parse_head(part, &base, err) || !parse_dictionary(part, base, &cardinality, err))
        return false;

    struct cursor in;
    if (!part_open_entry(part, base, IDS_SUFFIX, &in, err) ||
        !id_array_parse(&in, &part->context, IDS_COMPRESSED, &column->ids, err))
        return error_wrap(err, "ids");
    column->row_count = column->ids.row_count;
    column->info->values_bytes = (int64_t)(column->row_count * sizeof(uint32_t));
    if (!part_open_entry(part, base, INDEX_SUFFIX, &in, err) || !part_parse_index(part, &in, cardinality, err))
        return error_wrap(err, "bitmaps");
    return schema->type == COLUMN_STRING || parse_numbers(part, base, err);
}

static bool auto_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                           struct column_values *values, struct error *err)
{
    const struct part_kind *classic = column->info->schema.type == COLUMN_STRING ? &string_part : &number_part;
    return classic->read(column, first_row, max_bytes, values, err);
}

static bool auto_part_check(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                            struct error *err)
{
    if (column->info->schema.type == COLUMN_STRING)
        return value_index_check(&column->index, column->bitmap_type, values, err);
    struct column_values encoded = {.row_count = values->row_count};
    bool ok = id_array_read(&column->ids, 0, (uint32_t)column->index.count, max_bytes, &encoded, err) &&
              number_dictionary_check(column->number_dictionary, column->info->schema.type, encoded.ids, values, err) &&
              value_index_check(&column->index, column->bitmap_type, &encoded, err);
    column_values_free(&encoded);
    return ok;
}

/* Also sets the id of each row, and returns how many ids there are. */
static uint32_t write_string_dictionary(const struct part_output *part, uint32_t *ids, struct buffer *out)
{
    uint32_t shift = part->dictionary->values[0].data != NULL;
    struct dictionary with_null = {.count = part->dictionary->count + shift};
    with_null.values = mem_alloc(with_null.count, sizeof *with_null.values);
    memcpy(with_null.values + shift, part->dictionary->values, part->dictionary->count * sizeof *with_null.values);
    string_dictionary_write(&with_null, auto_part_format(part)->dictionary, out);
    mem_free(with_null.values);
    for (size_t row = 0; row < part->values->row_count; row++)
        ids[row] = part->values->ids[row] + shift;
    return with_null.count;
}

/* Likewise, for any type. A child writes none, and takes its ids from the parent's. */
static uint32_t write_dictionary(const struct part_output *part, uint32_t *ids)
{
    enum column_type type = part->schema->type;
    if (part->parent == NULL) {
        struct buffer *out = part_add_entry(part, kinds[type].dictionary_suffix);
        return type == COLUMN_STRING ? write_string_dictionary(part, ids, out)
                                     : number_dictionary_write(type, part->values, ids, out);
    }
    if (type == COLUMN_STRING)
        memcpy(ids, part->values->ids, part->values->row_count * sizeof *ids);
    else
        number_dictionary_find(part->parent->number_dictionary, type, part->values, ids);
    return (uint32_t)part->parent->index.count;
}

static bool has_null_rows(const struct part_output *part)
{
    if (part->schema->type != COLUMN_STRING)
        return part_has_nulls(part);
    for (size_t row = 0; part->dictionary->values[0].data == NULL && row < part->values->row_count; row++) {
        if (part->values->ids[row] == 0)
            return true;
    }
    return false;
}

struct buffer *auto_part_begin(const struct part_output *part, bool has_nulls)
{
    const struct column_schema *schema = part->schema;
    const struct auto_column_spec *format = auto_part_format(part);
    struct json *json = part_new_json(AUTO_PART_TYPE, part->spec);
    json_set_string(json, "logicalType", column_type_name(schema));
    json_set_bool(json, "hasNulls", has_nulls);
    json_set_bool(json, "isVariantType", schema->is_variant);
    json_set_bool(json, "enforceLogicalType", schema->is_cast);
    if (format->stated_since != STATED_NEVER || auto_column_spec_needs(format) != STATED_NEVER)
        json_set(json, "columnFormatSpec", auto_column_spec_to_json(format, part->spec->bitmap));
    if (column_is_json(schema) && !schema->has_old_spelling)
        json_set_int64(json, "pathParserVersion", PATH_PARSER_VERSION);
    struct buffer *out = part_begin(part, "COMPLEX", json);
    put_u8(out, LAYOUT_VERSION);
    put_vbyte(out, strlen(part->entry_name));
    buffer_add_text(out, part->entry_name);
    return out;
}

static void auto_part_write(const struct part_output *part)
{
    const struct column_values *values = part->values;
    const struct auto_column_spec *spec = auto_part_format(part);
    enum column_type type = part->schema->type;
    auto_part_begin(part, has_null_rows(part));

    struct column_values encoded = {.row_count = values->row_count};
    encoded.ids = mem_resize(NULL, values->row_count, sizeof *encoded.ids);
    uint32_t cardinality = write_dictionary(part, encoded.ids);
    id_array_write(&encoded, cardinality, part_id_packing(part, spec->id_codec, true),
                   part_add_entry(part, IDS_SUFFIX));
    value_index_write(&encoded, cardinality, part->spec->bitmap, part_add_entry(part, INDEX_SUFFIX));
    column_values_free(&encoded);
    if (type != COLUMN_STRING)
        number_array_write(type, values->numbers, values->row_count,
                           part_packing(part, type == COLUMN_LONG ? spec->long_codec : spec->double_codec,
                                        &part->earlier->numbers.blocks),
                           spec->pack_longs, part_add_entry(part, kinds[type].numbers_suffix));
}

static bool is_auto_part(const struct json *json)
{
    return part_has_type(json, AUTO_PART_TYPE);
}

static bool is_auto_scalar(const struct column_schema *schema)
{
    return schema->is_auto;
}

const struct part_kind auto_part = {
    .is_described = is_auto_part,
    .keys = auto_part_keys,
    .parse = auto_part_parse,
    .read = auto_part_read,
    .check_index = auto_part_check,
    .is_wanted = is_auto_scalar,
    .write = auto_part_write,
};
