#include "t/support/inner.h"

#include "common/text.h"
#include "compactor/merge/column/dump.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/column/part_nested.h"
#include "segment/file/encoding/smile.h"

#define BASE_TABLE "__base"

/* Empties the buffer. */
static struct json *take_json(struct buffer *text)
{
    struct error err;
    struct json *json = json_parse(text->data, text->size, &err);
    if (json == NULL)
        ck_abort_msg("%s", err.message);
    buffer_free(text);
    return json;
}

static void put_path(const struct nested_values *nested, uint32_t path, bool is_first, struct buffer *out)
{
    buffer_add(out, ",", !is_first);
    slice_put_json(nested->paths.values[path], out);
    buffer_add_char(out, ':');
}

static struct json *types_of_paths(const struct nested_values *nested, struct slice masks)
{
    static const enum value_type by_name[] = {VALUE_DOUBLE_ARRAY, VALUE_LONG_ARRAY, VALUE_STRING_ARRAY,
                                              VALUE_DOUBLE,       VALUE_LONG,       VALUE_STRING};
    struct buffer text = {0};
    buffer_add_char(&text, '{');
    for (uint32_t path = 0; path < nested->paths.count; path++) {
        put_path(nested, path, path == 0, &text);
        for (size_t i = 0, count = 0; i < COUNT_OF(by_name); i++)
            if ((masks.data[path] & by_name[i]) != 0)
                buffer_printf(&text, "%c\"%s\"", count++ == 0 ? '[' : ',', value_type_to_name(by_name[i]));
        buffer_add_char(&text, ']');
    }
    buffer_add_char(&text, '}');
    return take_json(&text);
}

static struct json *values_of_paths(const struct nested_values *nested, size_t row)
{
    struct buffer text = {0};
    buffer_add_char(&text, '{');
    for (size_t i = nested->starts[row]; i < nested->starts[row + 1]; i++) {
        put_path(nested, nested->values[i].path, i == nested->starts[row], &text);
        global_put_json(&nested->dictionary, nested->values[i].id, &text);
    }
    buffer_add_char(&text, '}');
    return take_json(&text);
}

static void add_paths(const struct segment_reader *reader, const struct column_info *column, struct json *line,
                      struct json *rows)
{
    struct error err;
    struct column_values values;
    ck_assert_ok(segment_read_rows(reader, column, 0, segment_reader_info(reader)->row_count, &values, &err));
    json_set(line, "paths", types_of_paths(values.nested, segment_reader_stored(reader, column)->nested->types));
    size_t number = 0;
    for (struct json *row = json_first(rows); row != NULL; row = json_next(row), number++) {
        if (nested_is_null(values.nested, number))
            continue;
        struct json *cell = json_new_object();
        json_set(cell, "value", json_take(row, column->schema.name));
        json_set(cell, "paths", values_of_paths(values.nested, number));
        json_set(row, column->schema.name, cell);
    }
    column_values_free(&values);
}

static struct json *add_line(struct json *lines, const char *table)
{
    struct json *line = json_new_object();
    json_set_string(line, "table", table);
    json_append(lines, line);
    return line;
}

/* Druid gives a projection that has no time column the start of the segment as one. */
static void add_table(struct json *lines, const char *table, const struct segment_reader *reader,
                      const char *time_column, int64_t start_ms)
{
    const struct segment_info *info = segment_reader_info(reader);
    struct json *rows = test_table_rows(reader);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++) {
        const struct column_schema *schema = &column->schema;
        char *type = mem_printf(schema->type == COLUMN_COMPLEX ? "COMPLEX<%s>" : "%s", column_type_name(schema));
        struct json *line = add_line(lines, table);
        json_set_string(line, "column", text_equal(schema->name, time_column) ? TIME_COLUMN : schema->name);
        json_set_string(line, "type", type);
        if (schema->is_spatial)
            json_set_bool(line, "spatial", true);
        if (column_is_json(schema))
            add_paths(reader, column, line, rows);
        mem_free(type);
    }
    if (time_column == NULL)
        json_append(lines, test_json("{'table':'%s','column':'" TIME_COLUMN "','type':'LONG'}", table));
    while (json_first(rows) != NULL) {
        struct json *row = json_set(add_line(lines, table), "row", json_detach(rows, json_first(rows)));
        json_set(row, TIME_COLUMN, time_column != NULL ? json_take(row, time_column) : json_new_int64(start_ms));
    }
    json_free(rows);
}

/* Druid prints a schema that it has parsed, so what is null or empty there may be absent in the file, or the reverse.
 */
static void drop_unset(struct json *schema)
{
    for (struct json *member = json_first(schema), *next; member != NULL; member = next) {
        next = json_next(member);
        if (json_is_null(member) || (json_is_array(member) && json_count(member) == 0) ||
            text_equal(json_key(member), "type"))
            json_free(json_detach(schema, member));
    }
}

struct json *test_segment_inner(const char *segment_folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(segment_folder, 1 << 30, &err);
    ck_assert_ok(reader != NULL);
    const struct segment_info *info = segment_reader_info(reader);
    struct json *lines = json_new_array();
    add_table(lines, BASE_TABLE, reader, TIME_COLUMN, info->start_ms);
    for (size_t i = 0; i < info->projection_count; i++) {
        const struct listed_projection *projection = &info->projections[i];
        struct segment_reader *table = segment_reader_open_projection(reader, projection, &err);
        ck_assert_ok(table != NULL);
        drop_unset(json_set(add_line(lines, projection->name), "schema", json_copy(projection->schema)));
        add_table(lines, projection->name, table, json_get_string(projection->schema, "timeColumnName", NULL),
                  info->start_ms);
        segment_reader_close(table);
    }
    segment_reader_close(reader);
    return lines;
}

struct json *test_case_expected_inner(const char *folder)
{
    struct json *all = test_case_lines(folder, "expected-inner.jsonl"), *segments = json_new_array(), *lines = NULL;
    for (bool was_head = false; json_first(all) != NULL;) {
        struct json *line = json_detach(all, json_first(all));
        if (json_get(line, "badIndex") != NULL) {
            json_free(line);
            continue;
        }
        if (json_get(line, "schema") != NULL)
            drop_unset(json_member(line, "schema"));
        bool is_head = json_get(line, "column") != NULL && text_equal(json_get_string(line, "table", ""), BASE_TABLE);
        if (lines == NULL || (is_head && !was_head))
            json_append(segments, lines = json_new_array());
        json_append(lines, line);
        was_head = is_head;
    }
    json_free(all);
    return segments;
}

static void put_smile(const struct json *json, struct buffer *out)
{
    struct scalar value = {.type = json_is_string(json) ? VALUE_STRING : VALUE_NULL,
                           .text = slice_of_text(json_string(json))};
    if (json_is_object(json) || json_is_array(json)) {
        enum smile_kind kind = json_is_object(json) ? SMILE_OBJECT : SMILE_ARRAY;
        smile_put_start(out, kind);
        JSON_EACH(item, json) {
            if (kind == SMILE_OBJECT)
                smile_put_key(out, slice_of_text(json_key(item)));
            put_smile(item, out);
        }
        smile_put_end(out, kind);
        return;
    }
    if (json_is_number(json) && text_to_int64(json_text(json), &value.number.as_long))
        value.type = VALUE_LONG;
    else if (json_to_double(json, &value.number.as_double))
        value.type = VALUE_DOUBLE;
    if (json_is_bool(json))
        smile_put_boolean(out, json_is_true(json));
    else
        smile_put_scalar(out, value);
}

struct column_values test_json_values(const struct json *rows, const char *name)
{
    struct error err;
    struct column_values values = {.row_count = json_count(rows)};
    struct buffer bytes = {0};
    size_t *ends = mem_alloc(values.row_count, sizeof *ends), count = 0;
    JSON_EACH(row, rows) {
        if (json_get(row, name) != NULL) {
            smile_put_header(&bytes);
            put_smile(json_get(row, name), &bytes);
        }
        ends[count++] = bytes.size;
    }
    values.nested = nested_of_documents(buffer_take(&bytes), ends, count);
    ck_assert_ok(nested_cut_paths(&values, false, &err));
    mem_free(ends);
    return values;
}
