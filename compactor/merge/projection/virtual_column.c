#include "compactor/merge/projection/virtual_column.h"

#include "common/text.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/bytes.h"
#include "segment/file/column/document.h"

#include <inttypes.h>

static bool read_type(const char *name, struct virtual_column *column, struct error *err)
{
    static const char *const names[] = {
        [COLUMN_STRING] = "STRING", [COLUMN_LONG] = "LONG", [COLUMN_FLOAT] = "FLOAT", [COLUMN_DOUBLE] = "DOUBLE"};
    if (name == NULL)
        return true;
    int found = text_find(name, names, COUNT_OF(names));
    if (found < 0)
        return error_set(err, ERROR_UNSUPPORTED, "the type %s is not supported", name);
    column->has_type = true;
    column->type = (enum column_type)found;
    return true;
}

static bool read_expression(const struct json *json, struct arena *arena, struct virtual_column *column,
                            struct error *err)
{
    column->syntax = expression_parse(json_get_string(json, "expression", ""), arena, err);
    if (column->syntax == NULL)
        return false;
    column->inputs = column->syntax->columns;
    column->input_count = column->syntax->column_count;
    column->expression = expression_prepare(column->syntax, arena, err);
    return column->expression != NULL && read_type(json_get_string(json, "outputType", NULL), column, err);
}

/* Druid's JSON_VALUE. With processFromRaw it is JSON_QUERY, which gives documents. */
static bool read_nested_field(const struct json *json, struct arena *arena, struct virtual_column *column,
                              struct error *err)
{
    const char *input = json_get_string(json, "columnName", "");
    column->inputs = arena_copy(arena, &input, 1, sizeof input);
    column->input_count = 1;
    column->path_parts = json_get(json, "pathParts");
    bool is_plain = json_is_array(column->path_parts) && !json_get_bool(json, "processFromRaw", false);
    JSON_EACH(part, column->path_parts) {
        is_plain &= json_get_string(part, "field", NULL) != NULL || json_get_int64(part, "index", -1) >= 0;
    }
    if (!is_plain)
        return error_set(err, ERROR_UNSUPPORTED, "processFromRaw, jq's syntax and negative indexes are not supported");
    return read_type(json_get_string(json, "expectedType", NULL), column, err);
}

bool virtual_column_read(const struct json *json, struct arena *arena, struct virtual_column *column, struct error *err)
{
    bool is_expression = text_equal(json_get_string(json, "type", NULL), "expression");
    *column = (struct virtual_column){.name = json_get_string(json, is_expression ? "name" : "outputName", "")};
    return (is_expression ? read_expression : read_nested_field)(json, arena, column, err) ||
           error_wrap(err, "virtual column \"%s\"", column->name);
}

static bool is_time(const struct expression_node *node)
{
    return node->kind == EXPRESSION_COLUMN && text_equal(node->text, TIME_COLUMN);
}

/* Whether the argument is null, absent or that text. */
static bool argument_is(const struct expression_node *call, size_t index, const char *text)
{
    const struct expression_node *argument = index < call->argument_count ? call->arguments[index] : NULL;
    return argument == NULL || argument->kind == EXPRESSION_NULL ||
           (argument->kind == EXPRESSION_STRING && text_equal(argument->text, text));
}

bool virtual_column_floors_time(const struct virtual_column *column, struct granularity *granularity)
{
    *granularity = (struct granularity){.kind = GRANULARITY_NONE};
    if (column->syntax == NULL)
        return false;
    const struct expression_node *root = column->syntax->root;
    if (root->kind != EXPRESSION_CALL || !text_equal(root->text, "timestamp_floor"))
        return is_time(root);
    if (!is_time(root->arguments[0]) || root->arguments[1]->kind != EXPRESSION_STRING || !argument_is(root, 2, NULL) ||
        !argument_is(root, 3, "UTC"))
        return false;
    struct error ignored;
    struct json *json = json_new_object();
    json_set_string(json, "type", "period");
    json_set_string(json, "period", root->arguments[1]->text);
    bool is_period = granularity_parse(json, granularity, &ignored);
    json_free(json);
    return is_period;
}

/* The id that each row has at the path. An array of scalars is stored as one value, so a path that ends with an index
 * may also lead into such a one. The caller frees the result. */
static uint32_t *find_path_values(const struct json *parts, const struct nested_values *nested, size_t row_count)
{
    struct buffer path = {0};
    size_t parent_size = 0;
    int64_t index = -1;
    buffer_add_text(&path, ROOT_PATH);
    JSON_EACH(part, parts) {
        const char *field = json_get_string(part, "field", NULL);
        parent_size = path.size;
        index = field == NULL ? json_get_int64(part, "index", 0) : -1;
        if (field != NULL)
            path_put_key(&path, slice_of_text(field), nested->has_old_spelling);
        else
            buffer_printf(&path, "[%" PRId64 "]", index);
    }
    uint32_t own = nested_find_path(nested, slice_of_buffer(&path));
    uint32_t parent = nested_find_path(nested, (struct slice){(const uint8_t *)path.data, parent_size});
    buffer_free(&path);

    uint32_t *ids = mem_alloc(row_count, sizeof *ids);
    for (size_t row = 0; row < row_count; row++) {
        ids[row] = nested_value_at(nested, row, own);
        if (ids[row] != 0 || index < 0)
            continue;
        struct element_list elements = global_elements(&nested->dictionary, nested_value_at(nested, row, parent));
        ids[row] = (size_t)index < elements.count ? elements.ids[index] : 0;
    }
    return ids;
}

/* Leaves of each row only the value at the path. */
static void narrow_to_path(const struct json *parts, struct vector *vector)
{
    size_t row_count = vector->values.row_count;
    vector_to_nested(vector);
    uint32_t *ids = find_path_values(parts, vector->values.nested, row_count);
    struct nested_values *narrow = mem_alloc(1, sizeof *narrow);
    narrow->dictionary = vector->values.nested->dictionary;
    vector->values.nested->dictionary = (struct global_dictionary){0};
    nested_set_roots(narrow, ids, row_count);
    mem_free(ids);
    vector_free(vector);
    *vector = (struct vector){.type = COLUMN_NESTED, .values = {.row_count = row_count, .nested = narrow}};
    vector_prune(vector);
}

static bool evaluate_nested_field(const struct virtual_column *column, const struct input *table, enum column_type type,
                                  struct vector *vector, struct error *err)
{
    if (!column->has_type && type != COLUMN_STRING)
        return error_set(err, ERROR_UNSUPPORTED, "as a number it needs an expectedType");
    bool ok = input_read_stored(table, column->inputs[0], input_all_rows(table), vector, err);
    if (ok)
        narrow_to_path(column->path_parts, vector);
    ok = ok && vector_cast(vector, value_type_of_column(column->has_type ? column->type : type), err) &&
         vector_convert(vector, type, CONVERT_AS_DIMENSION, err);
    if (ok)
        vector_detach(vector);
    input_release(table, column->inputs[0]);
    return ok;
}

bool virtual_column_evaluate(const struct virtual_column *column, const struct input *table, enum column_type type,
                             struct vector *vector, struct error *err)
{
    struct input_rows rows = {table, input_all_rows(table)};
    struct column_source source = column_source_of_input(&rows);
    source.segment_id = NULL;
    *vector = (struct vector){0};
    bool ok = column->expression != NULL ? expression_vector(column->expression, &source, type, vector, err)
                                         : evaluate_nested_field(column, table, type, vector, err);
    return ok || error_wrap(err, "virtual column \"%s\"", column->name);
}
