/* cmd_inspect.c: what a segment's headers say of it. The table for people is made from the JSON. */
#include "cli/control/fields.h"
#include "cli/segments/commands.h"
#include "segment/file/container/container.h"
#include "segment/file/describe_encoding.h"
#include "segment/granularity.h"

static struct json *describe_column(const struct segment_reader *reader, const struct column_info *column)
{
    const struct column_schema *schema = &column->schema;
    bool is_readable = column->unsupported == NULL;
    struct buffer encoding = {0};
    if (is_readable)
        segment_describe_encoding(reader, column, &encoding);
    struct json *json = json_new_object();
    json_set_string(json, "name", schema->name);
    json_set_string(json, "role",
                    text_equal(schema->name, TIME_COLUMN) ? "time"
                    : schema->is_dimension                ? "dimension"
                                                          : "metric");
    json_set_string(json, "type", is_readable ? column_type_name(schema) : NULL);
    json_set_bool(json, "multiValue", column->is_multi_value);
    json_set_string(json, "encoding", encoding.data);
    json_set_int64(json, "bytes", column->stored_bytes);
    json_set(json, "cardinality", is_readable && column->cardinality > 0 ? json_new_int64(column->cardinality) : NULL);
    json_set_string(json, "unsupported", column->unsupported);
    buffer_free(&encoding);
    return json;
}

static void describe_table(const struct segment_reader *reader, struct json *json)
{
    const struct segment_info *info = segment_reader_info(reader);
    json_set_int64(json, "rows", (int64_t)info->row_count);
    struct json *columns = json_set(json, "columns", json_new_array());
    for (size_t i = 0; i < info->column_count; i++)
        json_append(columns, describe_column(reader, &info->columns[i]));
}

static bool describe_segment(const struct segment_reader *reader, struct json *json, struct error *err)
{
    const struct segment_info *info = segment_reader_info(reader);
    struct granularity granularity;
    const struct json *stored = json_get(info->metadata, "queryGranularity");
    json_set_string(json, "format", info->format->name);
    json_set_string(json, "interval", interval_format((struct interval){info->start_ms, info->end_ms}).text);
    json_set_int64(json, "bytes", info->size_bytes);
    json_set(json, "rollup", json_copy(json_get(info->metadata, "rollup")));
    json_set(json, "queryGranularity",
             granularity_parse(stored, &granularity, err) ? granularity_to_json(&granularity) : json_copy(stored));
    describe_table(reader, json);
    struct json *projections = json_set(json, "projections", json_new_array());
    for (size_t i = 0; i < info->projection_count; i++) {
        struct segment_reader *table = segment_reader_open_projection(reader, &info->projections[i], err);
        if (table == NULL)
            return error_wrap(err, "projection \"%s\"", info->projections[i].name);
        struct json *projection = json_new_object();
        json_append(projections, projection);
        json_set_string(projection, "name", info->projections[i].name);
        describe_table(table, projection);
        segment_reader_close(table);
    }
    return true;
}

static void show_columns(struct screen *screen, const struct json *json)
{
    struct table table = TABLE_OF("COLUMN", "ROLE", "TYPE", ">BYTES", ">CARDINALITY", "ENCODING");
    table.indent = FACTS_INDENT;
    FOR_EACH_ITEM(column, json, "columns") {
        table_cell(&table, STYLE_PLAIN, "%s", field_text(column, "name"));
        table_cell(&table, STYLE_PLAIN, "%s", field_text(column, "role"));
        table_cell(&table, STYLE_PLAIN, "%s%s", field_text(column, "type"),
                   json_get_bool(column, "multiValue", false) ? ", multi-value" : "");
        table_cell(&table, STYLE_PLAIN, "%s", field_bytes(column, "bytes").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_count(column, "cardinality").text);
        if (json_get(column, "unsupported") != NULL)
            table_cell(&table, STYLE_WARNING, "not supported: %s", field_text(column, "unsupported"));
        else
            table_cell(&table, STYLE_PLAIN, "%s", field_text(column, "encoding"));
    }
    table_finish(&table, screen);
}

static void show_segment(struct screen *screen, const struct json *json)
{
    const struct json *granularity = json_get(json, "queryGranularity"), *rollup = json_get(json, "rollup");
    char *printed = json_print(granularity);
    screen_line(screen, STYLE_HEADING, "%s", field_text(json, "segment"));
    struct table facts = table_of_facts(STYLE_FAINT, FACTS_INDENT);
    table_fact(&facts, "Holds", STYLE_PLAIN, "%s in %s, format %s",
               counted(json_get_int64(json, "rows", 0), "row").text, field_bytes(json, "bytes").text,
               field_text(json, "format"));
    table_fact(&facts, "Interval", STYLE_PLAIN, "%s", field_text(json, "interval"));
    table_fact(&facts, "Rollup", STYLE_PLAIN, "%s, queryGranularity %s",
               rollup == NULL         ? "unknown"
               : json_is_true(rollup) ? "yes"
                                      : "no",
               granularity == NULL           ? "unknown"
               : json_is_string(granularity) ? json_string(granularity)
                                             : printed);
    table_finish(&facts, screen);
    mem_free(printed);
    screen_end_line(screen);
    show_columns(screen, json);
    FOR_EACH_ITEM(projection, json, "projections") {
        screen_end_line(screen);
        screen_line(screen, STYLE_HEADING, "  Projection %s: %s", field_text(projection, "name"),
                    counted(json_get_int64(projection, "rows", 0), "row").text);
        show_columns(screen, projection);
    }
}

bool command_inspect(const struct segment_arguments *arguments, struct segment_files *files, struct error *err)
{
    struct json *document = json_new_object();
    json_set_int64(document, "version", SEGMENT_DOCUMENT_VERSION);
    struct json *segments = json_set(document, "segments", json_new_array());
    for (size_t i = 0; i < arguments->segment_count; i++) {
        struct json *segment = json_new_object();
        json_append(segments, segment);
        json_set_string(segment, "segment", arguments->segments[i]);
        struct segment_reader *reader = segment_files_open(files, arguments->segments[i], err);
        bool ok = reader != NULL && describe_segment(reader, segment, err);
        segment_reader_close(reader);
        segment_files_clear(files);
        if (!ok) {
            json_free(document);
            return error_wrap(err, "segment %s", arguments->segments[i]);
        }
    }
    if (arguments->json)
        return stdout_write_json(document, err);
    struct screen screen = screen_for_stdout();
    JSON_EACH(segment, segments) {
        show_segment(&screen, segment);
        if (json_next(segment) != NULL)
            screen_end_line(&screen);
    }
    json_free(document);
    return screen_flush(&screen, err);
}
