#include "compactor/merge/projection/virtual_column.h"

#include "common/text.h"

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

bool virtual_column_read(const struct json *json, struct arena *arena, struct virtual_column *column, struct error *err)
{
    bool is_expression = text_equal(json_get_string(json, "type", NULL), "expression");
    *column = (struct virtual_column){.name = json_get_string(json, is_expression ? "name" : "outputName", "")};
    return (is_expression ? read_expression(json, arena, column, err)
                          : error_set(err, ERROR_UNSUPPORTED, "it reads json")) ||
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

bool virtual_column_evaluate(const struct virtual_column *column, const struct input *table, enum column_type type,
                             struct vector *vector, struct error *err)
{
    struct input_rows rows = {table, input_all_rows(table)};
    struct column_source source = column_source_of_input(&rows);
    source.segment_id = NULL;
    return expression_vector(column->expression, &source, type, vector, err) ||
           error_wrap(err, "virtual column \"%s\"", column->name);
}
