/* functions.c: the functions that expressions may call by name. */
#include "compactor/merge/expression/function.h"
#include "compactor/merge/java/letter_case.h"

#include "common/text.h"
#include "segment/granularity.h"

static bool apply_is_null(const struct prepared_node *node, struct expression_value *arguments,
                          const struct expression_row *row, struct expression_value *result)
{
    (void)row;
    *result = value_of_long((arguments->type == TYPE_NULL) == node->function->variant);
    return true;
}

static bool apply_nvl(const struct prepared_node *node, struct expression_value *unused,
                      const struct expression_row *row, struct expression_value *result)
{
    (void)unused;
    return expression_evaluate(&node->arguments[0], row, result) &&
           (result->type != TYPE_NULL || expression_evaluate(&node->arguments[1], row, result));
}

static bool apply_if(const struct prepared_node *node, struct expression_value *unused,
                     const struct expression_row *row, struct expression_value *result)
{
    (void)unused;
    struct expression_value condition;
    return expression_evaluate(&node->arguments[0], row, &condition) &&
           expression_evaluate(&node->arguments[value_truth(condition) == TRUTH_TRUE ? 1 : 2], row, result);
}

static bool apply_concat(const struct prepared_node *node, struct expression_value *arguments,
                         const struct expression_row *row, struct expression_value *result)
{
    size_t size = 0;
    for (size_t i = 0; i < node->syntax->argument_count; i++) {
        if (!value_cast(&arguments[i], TYPE_STRING, row->arena, row->err))
            return false;
        size += arguments[i].text.size;
    }
    uint8_t *at = arena_alloc(row->arena, size + 1, 1);
    *result = value_of_text((struct slice){at, size});
    for (size_t i = 0; i < node->syntax->argument_count; i++)
        at = mempcpy(at, arguments[i].text.data, arguments[i].text.size);
    return true;
}

/* The variant is a letter of the wanted case. */
static bool apply_case(const struct prepared_node *node, struct expression_value *text,
                       const struct expression_row *row, struct expression_value *result)
{
    if (!value_cast(text, TYPE_STRING, row->arena, row->err))
        return false;
    uint8_t *changed = arena_alloc(row->arena, text->text.size + 1, 1);
    if (!letter_case_change(text->text, node->function->variant == 'A', changed))
        return error_set(row->err, ERROR_UNSUPPORTED, "%s() is not supported on all the letters of a value",
                         node->function->name);
    *result = value_of_text((struct slice){changed, text->text.size});
    return true;
}

/* Java counts text in UTF-16 units. Passes `*units` of them from `*offset` on, and says how many: fewer at the
 * end, and one more if the last is the first half of a character. */
static bool pass_units(struct slice text, size_t *offset, int64_t *units, struct error *err)
{
    int64_t passed = 0;
    while (passed < *units && *offset < text.size) {
        size_t length = text_utf8_length((const char *)text.data + *offset, text.size - *offset);
        passed += length == 4 ? 2 : 1;
        if (length == 0)
            return error_set(err, ERROR_UNSUPPORTED, "the expression meets text that is not UTF-8");
        *offset += length;
    }
    *units = passed;
    return true;
}

static bool apply_strlen(const struct prepared_node *node, struct expression_value *text,
                         const struct expression_row *row, struct expression_value *result)
{
    (void)node;
    size_t offset = 0;
    *result = value_of_long(INT64_MAX);
    return value_cast(text, TYPE_STRING, row->arena, row->err) &&
           pass_units(text->text, &offset, &result->number.as_long, row->err);
}

static bool is_int(struct expression_value value, int64_t least)
{
    return value.type == TYPE_LONG && value.number.as_long >= least && value.number.as_long <= INT32_MAX / 2;
}

static bool apply_substring(const struct prepared_node *node, struct expression_value *arguments,
                            const struct expression_row *row, struct expression_value *result)
{
    (void)node;
    if (!value_cast(arguments, TYPE_STRING, row->arena, row->err))
        return false;
    if (arguments->type == TYPE_NULL)
        return true;
    if (!is_int(arguments[1], 0) || !is_int(arguments[2], INT32_MIN))
        return error_set(row->err, ERROR_UNSUPPORTED, "substring() is supported only with whole numbers, from 0 on");
    struct slice text = arguments->text;
    int64_t from = arguments[1].number.as_long,
            count = arguments[2].number.as_long < 0 ? INT64_MAX : arguments[2].number.as_long;
    size_t start = 0;
    if (!pass_units(text, &start, &from, row->err))
        return false;
    bool starts_within = from > arguments[1].number.as_long;
    int64_t passed = starts_within ? 0 : count;
    size_t end = start;
    if (!pass_units(text, &end, &passed, row->err))
        return false;
    if (start == text.size && !starts_within)
        return true;
    *result = value_of_text((struct slice){text.data + start, end - start});
    result->is_cut = starts_within ? count > 0 : passed > count;
    return true;
}

const char *prepared_text_argument(const struct prepared_node *node, size_t index, struct arena *arena)
{
    if (index >= node->syntax->argument_count || node->arguments[index].constant.type != TYPE_STRING)
        return NULL;
    struct slice text = node->arguments[index].constant.text;
    return arena_strndup(arena, (const char *)text.data, text.size);
}

bool prepared_type_argument(const struct prepared_node *node, size_t index, struct arena *arena,
                            enum expression_type *type, struct error *err)
{
    static const char *const names[] = {"LONG", "DOUBLE", "STRING"};
    static const enum expression_type types[] = {TYPE_LONG, TYPE_DOUBLE, TYPE_STRING};
    const char *name = prepared_text_argument(node, index, arena);
    int found = name != NULL ? text_find(name, names, COUNT_OF(names)) : -1;
    if (found < 0)
        return error_set(err, ERROR_UNSUPPORTED, "only casts to LONG, DOUBLE and STRING are supported");
    *type = types[found];
    return true;
}

static bool prepare_cast(struct prepared_node *node, struct arena *arena, struct error *err)
{
    enum expression_type *type = arena_alloc(arena, 1, sizeof *type);
    node->settings = type;
    return prepared_type_argument(node, 1, arena, type, err);
}

static bool apply_cast(const struct prepared_node *node, struct expression_value *arguments,
                       const struct expression_row *row, struct expression_value *result)
{
    *result = arguments[0];
    return value_cast(result, *(const enum expression_type *)node->settings, row->arena, row->err);
}

static bool apply_timestamp(const struct prepared_node *node, struct expression_value *text,
                            const struct expression_row *row, struct expression_value *result)
{
    (void)node;
    *result = value_of_long(0);
    if (text->type == TYPE_STRING &&
        instant_parse((const char *)text->text.data, text->text.size, &result->number.as_long, row->err))
        return true;
    return error_set(row->err, ERROR_UNSUPPORTED, "timestamp() is supported only on times in ISO 8601");
}

static bool prepare_floor(struct prepared_node *node, struct arena *arena, struct error *err)
{
    struct expression_value origin =
        node->syntax->argument_count > 2 ? node->arguments[2].constant : (struct expression_value){0};
    const char *zone = prepared_text_argument(node, 3, arena);
    if (origin.type != TYPE_NULL && origin.type != TYPE_LONG)
        return error_set(err, ERROR_UNSUPPORTED, "the origin of timestamp_floor() is supported only as a long");
    struct json *json = json_new_object();
    json_set_string(json, "type", "period");
    json_set_string(json, "period", prepared_text_argument(node, 1, arena));
    json_set_string(json, "timeZone", zone);
    json_set_string(json, "origin", origin.type == TYPE_LONG ? instant_format(origin.number.as_long).text : NULL);
    struct granularity *granularity = arena_alloc(arena, 1, sizeof *granularity);
    bool ok = granularity_parse(json, granularity, err);
    json_free(json);
    node->settings = granularity;
    if (!ok)
        err->kind = ERROR_UNSUPPORTED;
    return ok || error_wrap(err, "timestamp_floor()");
}

static bool apply_floor(const struct prepared_node *node, struct expression_value *arguments,
                        const struct expression_row *row, struct expression_value *result)
{
    if (!value_cast(arguments, TYPE_LONG, row->arena, row->err))
        return false;
    if (arguments->type == TYPE_NULL)
        return true;
    int64_t instant_ms = arguments->number.as_long;
    if (instant_ms <= INSTANT_MIN || instant_ms >= INSTANT_MAX)
        return error_set(row->err, ERROR_UNSUPPORTED, "timestamp_floor() meets a time beyond Druid's eternity");
    *result = value_of_long(granularity_bucket(node->settings, instant_ms).start_ms);
    return true;
}

const struct expression_function expression_functions[] = {
    {"isnull", 1, 1, FUNCTION_TAKES_DOCUMENT, true, apply_is_null, NULL},
    {"notnull", 1, 1, FUNCTION_TAKES_DOCUMENT, false, apply_is_null, NULL},
    {"nvl", 2, 2, FUNCTION_IS_LAZY, 0, apply_nvl, NULL},
    {"if", 3, 3, FUNCTION_IS_LAZY, 0, apply_if, NULL},
    {"concat", 1, SIZE_MAX, FUNCTION_PASSES_NULL, 0, apply_concat, NULL},
    {"lower", 1, 1, FUNCTION_PASSES_NULL, 'a', apply_case, NULL},
    {"upper", 1, 1, FUNCTION_PASSES_NULL, 'A', apply_case, NULL},
    {"strlen", 1, 1, FUNCTION_PASSES_NULL, 0, apply_strlen, NULL},
    {"substring", 3, 3, 0, 0, apply_substring, NULL},
    {"cast", 2, 2, 0, 0, apply_cast, prepare_cast},
    {"timestamp", 1, 1, 0, 0, apply_timestamp, NULL},
    {"timestamp_floor", 2, 4, 0, 0, apply_floor, prepare_floor},
    {"json_value", 2, 3, FUNCTION_TAKES_DOCUMENT, 0, json_value_apply, json_value_prepare},
    {0},
};
