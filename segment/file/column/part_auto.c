/* An "auto" column of plain strings, longs or doubles. Its own entry holds only a name; entries with that name and a
 * suffix hold a dictionary in which id 0 is always null, the ids, the bitmaps, and for numbers the values as well. */
#include "common/text.h"
#include "segment/file/column/part.h"
#include "segment/file/encoding/number_dictionary.h"
#include "segment/file/encoding/value_index.h"

#define IDS_SUFFIX ".__encodedColumn"
#define INDEX_SUFFIX ".__valueIndexes"

enum {
    LAYOUT_VERSION = 0
};

struct auto_kind {
    const char *logical_type;
    const char *dictionary_suffix;
    const char *numbers_suffix;
};

static const struct auto_kind kinds[] = {
    [COLUMN_STRING] = {"STRING", ".__stringDictionary", NULL},
    [COLUMN_LONG] = {"LONG", ".__longDictionary", ".__longColumn"},
    [COLUMN_DOUBLE] = {"DOUBLE", ".__doubleDictionary", ".__doubleColumn"},
};

static bool parse_type(const struct json *json, enum column_type *type, struct error *err)
{
    const char *name = json_get_string(json, "logicalType", "unknown");
    if (json_get_bool(json, "isVariantType", false))
        return error_set(err, ERROR_UNSUPPORTED, "it holds values of mixed types");
    if (text_starts_with(name, "ARRAY"))
        return error_set(err, ERROR_UNSUPPORTED, "it holds arrays (%s)", name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (text_equal(name, kinds[i].logical_type)) {
            *type = (enum column_type)i;
            return true;
        }
    }
    return error_set(err, ERROR_UNSUPPORTED, "it holds nested json (%s)", name);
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
    size_t size;
    struct slice base;
    size_t cardinality;
    if (!parse_type(part->json, &schema->type, err) || !part_parse_settings(part->json, column, err) ||
        !cursor_version(&part->in, LAYOUT_VERSION, "an auto column", err) ||
        !cursor_count_vbyte(&part->in, &size, err) || !cursor_take(&part->in, size, &base, err) ||
        !parse_dictionary(part, base, &cardinality, err))
        return false;
    schema->is_auto = true;
    schema->is_cast = json_get_bool(part->json, "enforceLogicalType", false);
    schema->has_bitmaps = true;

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
    string_dictionary_write(&with_null, part->spec->auto_columns.dictionary, out);
    free(with_null.values);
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

static void write_own_entry(const struct part_output *part)
{
    struct json *json = part_new_json("nestedCommonFormat", part->spec);
    json_set_string(json, "logicalType", kinds[part->schema->type].logical_type);
    json_set_bool(json, "hasNulls", has_null_rows(part));
    json_set_bool(json, "isVariantType", false);
    json_set_bool(json, "enforceLogicalType", part->schema->is_cast);
    struct buffer *out = part_begin(part, "COMPLEX", json);
    put_u8(out, LAYOUT_VERSION);
    put_vbyte(out, strlen(part->entry_name));
    buffer_add_text(out, part->entry_name);
}

static void auto_part_write(const struct part_output *part)
{
    const struct column_values *values = part->values;
    const struct auto_column_spec *spec = &part->spec->auto_columns;
    enum column_type type = part->schema->type;
    write_own_entry(part);

    struct column_values encoded = {.row_count = values->row_count};
    encoded.ids = mem_resize(NULL, values->row_count, sizeof *encoded.ids);
    uint32_t cardinality = write_dictionary(part, encoded.ids);
    id_array_write(&encoded, cardinality, spec->id_codec, part_add_entry(part, IDS_SUFFIX));
    value_index_write(&encoded, cardinality, part->spec->bitmap, part_add_entry(part, INDEX_SUFFIX));
    column_values_free(&encoded);
    if (type != COLUMN_STRING)
        number_array_write(type, values->numbers, values->row_count,
                           type == COLUMN_LONG ? spec->long_codec : spec->double_codec, spec->pack_longs,
                           part_add_entry(part, kinds[type].numbers_suffix));
}

static bool is_auto_part(const struct json *json)
{
    return part_has_type(json, "nestedCommonFormat");
}

static bool is_auto_scalar(const struct column_schema *schema)
{
    return schema->is_auto;
}

const struct part_kind auto_part = {
    .is_described = is_auto_part,
    .keys = (const char *const[]){"type", "logicalType", "hasNulls", "isVariantType", "enforceLogicalType", "byteOrder",
                                  "bitmapSerdeFactory", "columnFormatSpec", "pathParserVersion", NULL},
    .parse = auto_part_parse,
    .read = auto_part_read,
    .check_index = auto_part_check,
    .is_wanted = is_auto_scalar,
    .write = auto_part_write,
};
