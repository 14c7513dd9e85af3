/* A complex column: a list with an item for each row, or with `complexMetricCompression` two streams. */
#include "common/pager.h"
#include "segment/file/column/cell_streams.h"
#include "segment/file/column/pair.h"
#include "segment/file/limit.h"

#define CELLS_SUFFIX ".__complexColumn"
#define NULLS_SUFFIX ".__nullIndex"

enum {
    COMPRESSED_FOLLOWS = 0x7F, /* in place of a list's version */
    COMPRESSED_VERSION = 0,
};

static bool parse_compressed_entries(struct part_input *part, const struct json *json, struct error *err)
{
    struct stored_column *column = part->column;
    struct slice base = slice_of_text(json_get_string(json, "fileNameBase", ""));
    struct cursor in;
    if (!part_parse_settings(json, column, err) || !cell_streams_parse(part, base, CELLS_SUFFIX, err))
        return false;
    return !json_get_bool(json, "hasNulls", false) ||
           (part_open_entry(part, base, NULLS_SUFFIX, &in, err) && cursor_sized(&in, &column->null_rows, err));
}

static bool parse_compressed(struct part_input *part, struct error *err)
{
    if (!cursor_version(&part->in, COMPRESSED_FOLLOWS, "a compressed column", err) ||
        !cursor_version(&part->in, COMPRESSED_VERSION, "a compressed column", err))
        return false;
    struct json *json = cursor_json(&part->in, err);
    bool ok = json != NULL && parse_compressed_entries(part, json, err);
    json_free(json);
    return ok;
}

static bool parse_cells(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    const char *name = json_get_string(part->json, "typeName", "");
    enum complex_type type = complex_type_parse(name);
    if (type == COMPLEX_NONE)
        return error_set(err, ERROR_UNSUPPORTED, "it is of the complex type \"%s\"", name);
    column->info->schema.type = COLUMN_COMPLEX;
    column->info->schema.complex_type = type;

    uint8_t first;
    if (!cursor_peek(&part->in, &first, err))
        return false;
    if (complex_type_is_pair(type) && (type != COMPLEX_PAIR_STRING || first > 2))
        return pair_part_parse_cells(part, err);
    if (first == COMPRESSED_FOLLOWS)
        return parse_compressed(part, err);
    if (!indexed_parse(&part->in, &part->context, &column->cells.list, err))
        return false;
    column->row_count = column->cells.list.count;
    return true;
}

static bool complex_part_parse(struct part_input *part, struct error *err)
{
    if (!parse_cells(part, err))
        return false;
    const struct stored_column *column = part->column;
    size_t copied_bytes = complex_type_is_pair(column->info->schema.complex_type) ? column->cells.list.size_bytes : 0;
    column->info->values_bytes =
        (int64_t)(column->row_count * sizeof(struct slice) + column->cells.bytes.value_count + copied_bytes);
    return true;
}

static bool complex_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                              struct column_values *values, struct error *err)
{
    if (!limit_take(&max_bytes, values->row_count, sizeof *values->cells, err))
        return false;
    values->cells = paged_resize(NULL, values->row_count, sizeof *values->cells);
    bool ok = column->cells.layout == CELLS_LIST
                  ? indexed_get_range(&column->cells.list, first_row, values->row_count, values->cells, err)
                  : cell_streams_read(column, first_row, &max_bytes, values, err);
    return ok && (!complex_type_is_pair(column->info->schema.complex_type) ||
                  pair_part_convert(column, max_bytes, values, err));
}

static void write_compressed(const struct part_output *part, struct buffer *out)
{
    bool has_nulls = part_has_nulls(part);
    struct json *json = part_new_json(NULL, part->spec);
    json_set_string(json, "fileNameBase", part->entry_name);
    json_set_bool(json, "hasNulls", has_nulls);
    put_u8(out, COMPRESSED_FOLLOWS);
    put_u8(out, COMPRESSED_VERSION);
    part_put_json(out, json);
    cell_streams_write(part, CELLS_SUFFIX, part->spec->complex_codec, (struct cell_source){part->values->cells, NULL});
    if (has_nulls)
        part_put_nulls(part, part_add_entry(part, NULLS_SUFFIX));
}

static void complex_part_write(const struct part_output *part)
{
    struct json *json = json_new_object();
    json_set_string(json, "type", "complex");
    json_set_string(json, "typeName", column_type_name(part->schema));
    struct buffer *out = part_begin(part, "COMPLEX", json);
    if (complex_type_is_pair(part->schema->complex_type))
        pair_part_write_cells(part, out);
    else if (part->spec->complex_codec != CODEC_UNCOMPRESSED)
        write_compressed(part, out);
    else
        part_put_list(part, part->values->cells, part->values->row_count, false);
}

static bool is_complex_part(const struct json *json)
{
    return part_has_type(json, "complex");
}

static bool is_complex(const struct column_schema *schema)
{
    return schema->type == COLUMN_COMPLEX;
}

const struct part_kind complex_part = {
    .is_described = is_complex_part,
    .keys = (const char *const[]){"type", "typeName", NULL},
    .parse = complex_part_parse,
    .read = complex_part_read,
    .is_wanted = is_complex,
    .write = complex_part_write,
};
