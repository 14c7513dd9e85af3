#include "segment/spec/filter.h"

#include "common/text.h"

#include <string.h>
#include <strings.h>

static void read_filter(const struct json *json, struct arena *arena, struct filter *filter);

/* Each reader below returns the filter's problem, or NULL. */

static const char *read_value(const struct json *json, struct arena *arena, struct filter_value *value)
{
    if (json == NULL || json_is_null(json))
        return NULL;
    if (json_text(json) == NULL)
        return "only strings and numbers are supported as values";
    char *bytes = arena_alloc(arena, strlen(json_text(json)) + 1, 1);
    *value = (struct filter_value){bytes, 0, json_is_number(json)};
    for (const char *at = json_text(json); *at != '\0'; at++) {
        bool is_nul = text_starts_with(at, "\xC0\x80");
        bytes[value->size++] = (char)(is_nul ? '\0' : *at);
        at += is_nul;
    }
    return NULL;
}

static const char *read_one_value(struct filter *filter, const struct json *json, struct arena *arena)
{
    struct filter_value *value = arena_alloc(arena, 1, sizeof *value);
    filter->values = value;
    filter->value_count = 1;
    return read_value(json, arena, value);
}

static const char *read_fields(struct filter *filter, struct arena *arena)
{
    const struct json *list = json_get(filter->json, "fields");
    struct filter *fields = arena_alloc(arena, json_count(list), sizeof *fields);
    filter->fields = fields;
    JSON_EACH(field, list)
        read_filter(field, arena, &fields[filter->field_count++]);
    return filter->field_count > 0 ? NULL
                                   : arena_printf(arena, "\"%s\" with no fields is not supported", filter->type_name);
}

static const char *read_field(struct filter *filter, struct arena *arena)
{
    filter->fields = filter_read(json_get(filter->json, "field"), arena);
    filter->field_count = 1;
    return NULL;
}

static const char *read_null(struct filter *filter, struct arena *arena)
{
    return read_one_value(filter, NULL, arena);
}

static const char *read_selector(struct filter *filter, struct arena *arena)
{
    return read_one_value(filter, json_get(filter->json, "value"), arena);
}

static const char *read_equals(struct filter *filter, struct arena *arena)
{
    const struct json *value = json_get(filter->json, "matchValue");
    return value == NULL ? "it has no matchValue" : read_one_value(filter, value, arena);
}

static const char *read_element(struct filter *filter, struct arena *arena)
{
    return read_one_value(filter, json_get(filter->json, "elementMatchValue"), arena);
}

static const char *read_in(struct filter *filter, struct arena *arena)
{
    const struct json *list = json_get(filter->json, "values");
    if (list == NULL)
        list = json_get(filter->json, "sortedValues");
    if (!json_is_array(list) || json_first(list) == NULL)
        return "it has no values";
    struct filter_value *values = arena_alloc(arena, json_count(list), sizeof *values);
    filter->values = values;
    JSON_EACH(item, list) {
        const char *problem = read_value(item, arena, &values[filter->value_count++]);
        if (problem != NULL)
            return problem;
    }
    return NULL;
}

static const char *read_bounds(struct filter *filter, const char *lower_flag, const char *upper_flag,
                               struct arena *arena)
{
    const char *const flags[] = {lower_flag, upper_flag, "alphaNumeric"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (json_get(filter->json, flags[i]) != NULL && !json_is_bool(json_get(filter->json, flags[i])))
            return arena_printf(arena, "its %s is neither true nor false", flags[i]);
    }
    const struct json *lower = json_get(filter->json, "lower"), *upper = json_get(filter->json, "upper");
    if (lower == NULL && upper == NULL)
        return "it has neither a lower nor an upper bound";
    filter->lower.is_open = json_get_bool(filter->json, lower_flag, false);
    filter->upper.is_open = json_get_bool(filter->json, upper_flag, false);
    const char *problem = read_value(lower, arena, &filter->lower.value);
    return problem != NULL ? problem : read_value(upper, arena, &filter->upper.value);
}

static const char *read_bound(struct filter *filter, struct arena *arena)
{
    static const char *const orderings[] = {"lexicographic", "numeric"};
    const char *name = json_get_string(json_get(filter->json, "ordering"), "type", "lexicographic");
    int ordering = text_find(json_get_string(filter->json, "ordering", name), orderings, COUNT_OF(orderings));
    if (ordering < 0 || json_get_bool(filter->json, "alphaNumeric", false))
        return "only the orderings lexicographic and numeric are supported";
    filter->orders_as_numbers = ordering == 1;
    return read_bounds(filter, "lowerStrict", "upperStrict", arena);
}

static const char *read_range(struct filter *filter, struct arena *arena)
{
    return read_bounds(filter, "lowerOpen", "upperOpen", arena);
}

static const char *read_pattern(struct filter *filter, struct arena *arena)
{
    if (read_value(json_get(filter->json, "pattern"), arena, &filter->pattern) != NULL || filter->pattern.text == NULL)
        return "it has no pattern";
    return read_value(json_get(filter->json, "escape"), arena, &filter->escape);
}

static const char *read_intervals(struct filter *filter, struct arena *arena)
{
    const struct json *list = json_get(filter->json, "intervals");
    struct interval *intervals = arena_alloc(arena, json_count(list), sizeof *intervals);
    filter->intervals = intervals;
    JSON_EACH(item, list) {
        struct error err;
        const char *text = json_is_string(item) ? json_string(item) : "";
        if (!interval_parse(text, strlen(text), &intervals[filter->interval_count++], &err))
            return arena_strdup(arena, err.message);
    }
    return filter->interval_count > 0 ? NULL : "it has no intervals";
}

static const char *read_expression(struct filter *filter, struct arena *arena)
{
    struct error err;
    filter->expression = expression_parse(json_get_string(filter->json, "expression", ""), arena, &err);
    if (filter->expression == NULL)
        return arena_strdup(arena, err.message);
    filter->columns = filter->expression->columns;
    filter->column_count = filter->expression->column_count;
    return NULL;
}

static const struct filter_syntax {
    const char *name;
    const char *column_key;
    const char *type_key;
    const char *(*read)(struct filter *filter, struct arena *arena);
} syntaxes[FILTER_OTHER] = {
    [FILTER_AND] = {"and", .read = read_fields},
    [FILTER_OR] = {"or", .read = read_fields},
    [FILTER_NOT] = {"not", .read = read_field},
    [FILTER_IS_TRUE] = {"istrue", .read = read_field},
    [FILTER_IS_FALSE] = {"isfalse", .read = read_field},
    [FILTER_TRUE] = {.name = "true"},
    [FILTER_FALSE] = {.name = "false"},
    [FILTER_NULL] = {"null", "column", .read = read_null},
    [FILTER_SELECTOR] = {"selector", "dimension", .read = read_selector},
    [FILTER_EQUALS] = {"equals", "column", "matchValueType", read_equals},
    [FILTER_IN] = {"in", "dimension", .read = read_in},
    [FILTER_IN_TYPE] = {"inType", "column", "matchValueType", read_in},
    [FILTER_BOUND] = {"bound", "dimension", .read = read_bound},
    [FILTER_RANGE] = {"range", "column", "matchValueType", read_range},
    [FILTER_LIKE] = {"like", "dimension", .read = read_pattern},
    [FILTER_REGEX] = {"regex", "dimension", .read = read_pattern},
    [FILTER_INTERVAL] = {"interval", "dimension", .read = read_intervals},
    [FILTER_ARRAY_CONTAINS_ELEMENT] = {"arrayContainsElement", "column", "elementMatchValueType", read_element},
    [FILTER_EXPRESSION] = {"expression", .read = read_expression},
};

static void set_column(struct filter *filter, const char *name, struct arena *arena)
{
    filter->column_count = name != NULL;
    filter->columns = arena_copy(arena, &name, 1, sizeof name);
}

/* Druid's filters, and those of its extensions, name their columns under these keys. */
static const char *read_other(struct filter *filter, struct arena *arena)
{
    const struct json *list = json_get(filter->json, "dimensions");
    set_column(filter, json_get_string(filter->json, "dimension", json_get_string(filter->json, "column", NULL)),
               arena);
    if (filter->column_count == 0) {
        const char **names = arena_alloc(arena, json_count(list), sizeof *names);
        filter->columns = names;
        JSON_EACH(item, list) {
            const char *name = json_get_string(item, "dimension", json_string(item));
            if (name != NULL)
                names[filter->column_count++] = name;
        }
    }
    return "this type is not supported";
}

static const char *read_known(struct filter *filter, const struct filter_syntax *syntax, struct arena *arena)
{
    if (syntax->column_key != NULL) {
        set_column(filter, json_get_string(filter->json, syntax->column_key, NULL), arena);
        if (filter->column_count == 0)
            return arena_printf(arena, "it has no %s", syntax->column_key);
    }
    if (json_get(filter->json, "extractionFn") != NULL)
        return "an extractionFn is not supported";
    if (syntax->type_key != NULL) {
        filter->value_type = json_get_string(filter->json, syntax->type_key, NULL);
        if (filter->value_type == NULL)
            return arena_printf(arena, "it has no %s", syntax->type_key);
    } else if (json_get(filter->json, "matchValueType") != NULL) {
        return "it can't have a matchValueType";
    }
    return syntax->read != NULL ? syntax->read(filter, arena) : NULL;
}

static void read_filter(const struct json *json, struct arena *arena, struct filter *filter)
{
    *filter = (struct filter){.type_name = json_get_string(json, "type", ""), .json = json};
    while (filter->type < FILTER_OTHER && strcmp(syntaxes[filter->type].name, filter->type_name) != 0)
        filter->type++;
    filter->problem =
        filter->type == FILTER_OTHER ? read_other(filter, arena) : read_known(filter, &syntaxes[filter->type], arena);
}

const struct filter *filter_read(const struct json *json, struct arena *arena)
{
    struct filter *filter = arena_alloc(arena, 1, sizeof *filter);
    read_filter(json, arena, filter);
    return filter;
}

/* A field that decides the whole does so even beside others that are not known. */
static bool junction_truth_of_nulls(const struct filter *filter, enum truth *truth)
{
    enum truth deciding = filter->type == FILTER_AND ? TRUTH_FALSE : TRUTH_TRUE;
    bool knows_all = true;
    *truth = TRUTH_TRUE - deciding;
    for (size_t i = 0; i < filter->field_count; i++) {
        enum truth field;
        if (!filter_truth_of_nulls(&filter->fields[i], &field)) {
            knows_all = false;
        } else if (field == deciding) {
            *truth = deciding;
            return true;
        } else if (field == TRUTH_UNKNOWN) {
            *truth = TRUTH_UNKNOWN;
        }
    }
    return knows_all;
}

bool filter_truth_of_nulls(const struct filter *filter, enum truth *truth)
{
    *truth = TRUTH_UNKNOWN;
    if (filter->problem != NULL)
        return false;
    switch (filter->type) {
    case FILTER_AND:
    case FILTER_OR:
        return junction_truth_of_nulls(filter, truth);
    case FILTER_NOT:
    case FILTER_IS_TRUE:
    case FILTER_IS_FALSE:
        if (!filter_truth_of_nulls(filter->fields, truth))
            return false;
        if (filter->type != FILTER_IS_TRUE)
            *truth = TRUTH_TRUE - *truth;
        if (filter->type != FILTER_NOT && *truth == TRUTH_UNKNOWN)
            *truth = TRUTH_FALSE;
        return true;
    case FILTER_TRUE:
    case FILTER_FALSE:
    case FILTER_BOUND:
    case FILTER_INTERVAL: {
        /* A bound is an old filter with two-valued logic, in which null is the least value; an interval is made of
         * them. */
        bool holds = filter->type == FILTER_TRUE || (filter->type == FILTER_BOUND && filter->lower.value.text == NULL);
        *truth = holds ? TRUTH_TRUE : TRUTH_FALSE;
        return true;
    }
    case FILTER_EXPRESSION:
        return expression_is_null_for_nulls(filter->expression->root);
    default:
        for (size_t i = 0; filter->type != FILTER_ARRAY_CONTAINS_ELEMENT && i < filter->value_count; i++) {
            if (filter->values[i].text == NULL)
                *truth = TRUTH_TRUE;
        }
        return true;
    }
}
