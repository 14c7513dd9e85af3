#include "compactor/merge/aggregate/aggregator.h"

#include "common/text.h"

#define NUMERIC(name, aggregation, type)                                                                               \
    {                                                                                                                  \
        name, aggregation, type, COMPLEX_NONE, NULL, NULL, NULL                                                        \
    }
#define PAIR(name, aggregation, type, more)                                                                            \
    {                                                                                                                  \
        name, aggregation, COLUMN_##type, COMPLEX_PAIR_##type, "{\"timeColumn\":\"__time\"" more "}", NULL, NULL       \
    }
#define SKETCH(name, type, defaults, combining_name, size_key)                                                         \
    {                                                                                                                  \
        name, AGGREGATE_SKETCH, COLUMN_COMPLEX, type, defaults, combining_name, size_key                               \
    }

#define STRING_DEFAULTS ",\"maxStringBytes\":1024"
#define HLL_DEFAULTS "{\"lgK\":12,\"tgtHllType\":\"HLL_4\"}"
#define QUANTILES_DEFAULTS "{\"k\":128,\"maxStreamLength\":1000000000}"

static const struct aggregator_type aggregator_types[] = {
    {"count", AGGREGATE_COUNT, COLUMN_LONG, COMPLEX_NONE, NULL, "longSum", NULL},
    NUMERIC("longSum", AGGREGATE_SUM, COLUMN_LONG),
    NUMERIC("longMin", AGGREGATE_MIN, COLUMN_LONG),
    NUMERIC("longMax", AGGREGATE_MAX, COLUMN_LONG),
    NUMERIC("floatSum", AGGREGATE_SUM, COLUMN_FLOAT),
    NUMERIC("floatMin", AGGREGATE_MIN, COLUMN_FLOAT),
    NUMERIC("floatMax", AGGREGATE_MAX, COLUMN_FLOAT),
    NUMERIC("doubleSum", AGGREGATE_SUM, COLUMN_DOUBLE),
    NUMERIC("doubleMin", AGGREGATE_MIN, COLUMN_DOUBLE),
    NUMERIC("doubleMax", AGGREGATE_MAX, COLUMN_DOUBLE),
    PAIR("longFirst", AGGREGATE_FIRST, LONG, ""),
    PAIR("longLast", AGGREGATE_LAST, LONG, ""),
    PAIR("floatFirst", AGGREGATE_FIRST, FLOAT, ""),
    PAIR("floatLast", AGGREGATE_LAST, FLOAT, ""),
    PAIR("doubleFirst", AGGREGATE_FIRST, DOUBLE, ""),
    PAIR("doubleLast", AGGREGATE_LAST, DOUBLE, ""),
    PAIR("stringFirst", AGGREGATE_FIRST, STRING, STRING_DEFAULTS),
    PAIR("stringLast", AGGREGATE_LAST, STRING, STRING_DEFAULTS),
    {"hyperUnique", AGGREGATE_HYPER_UNIQUE, COLUMN_STRING, COMPLEX_HYPER_UNIQUE,
     "{\"isInputHyperUnique\":false,\"round\":false}", NULL, NULL},
    SKETCH("thetaSketch", COMPLEX_THETA_SKETCH, "{\"size\":16384}", NULL, "size"),
    SKETCH("HLLSketchBuild", COMPLEX_HLL_SKETCH, HLL_DEFAULTS, "HLLSketchMerge", "lgK"),
    SKETCH("HLLSketchMerge", COMPLEX_HLL_SKETCH, HLL_DEFAULTS, NULL, "lgK"),
    SKETCH("quantilesDoublesSketch", COMPLEX_QUANTILES_SKETCH, QUANTILES_DEFAULTS, "quantilesDoublesSketchMerge", "k"),
    SKETCH("quantilesDoublesSketchMerge", COMPLEX_QUANTILES_SKETCH, QUANTILES_DEFAULTS, NULL, "k"),
};

static const struct aggregator_type *find_type(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(aggregator_types); i++)
        if (text_equal(aggregator_types[i].name, name))
            return &aggregator_types[i];
    return NULL;
}

static bool has_type_of(const struct json *value, const struct json *model)
{
    int64_t number;
    if (json_is_number(model))
        return json_to_int64(value, &number);
    return json_is_bool(model) ? json_is_bool(value) : json_is_string(value);
}

/* A value of another type than its default would be misread: a maxStringBytes of "64" as 0, which empties all text. */
static bool take_known_settings(struct aggregator *aggregator, const struct json *given, struct error *err)
{
    const char *text = aggregator->type->defaults != NULL ? aggregator->type->defaults : "{}";
    struct json *defaults = json_parse(text, strlen(text), err);
    bool ok = true;
    for (const struct json *member = json_first(defaults); ok && member != NULL; member = json_next(member)) {
        const struct json *value = json_get(given, json_key(member));
        ok = value == NULL || has_type_of(value, member) ||
             error_set(err, ERROR_UNSUPPORTED, "its setting \"%s\" is of the wrong type", json_key(member));
        json_set(aggregator->json, json_key(member), json_copy(value != NULL ? value : member));
    }
    json_free(defaults);
    return ok && (text_equal(json_get_string(aggregator->json, "timeColumn", TIME_COLUMN), TIME_COLUMN) ||
                  error_set(err, ERROR_UNSUPPORTED, "a timeColumn other than __time is not supported"));
}

/* Those of a sketch shape only how it is built and finalized, and neither happens here. */
static bool take_other_settings(struct aggregator *aggregator, const struct json *given, struct error *err)
{
    JSON_EACH(member, given) {
        bool is_ignored = aggregator->field == NULL && text_equal(json_key(member), "fieldName");
        if (json_is_null(member) || is_ignored || json_get(aggregator->json, json_key(member)) != NULL)
            continue;
        if (aggregator->type->aggregation != AGGREGATE_SKETCH)
            return error_set(err, ERROR_UNSUPPORTED, "its setting \"%s\" is not supported", json_key(member));
        json_set(aggregator->json, json_key(member), json_copy(member));
    }
    return true;
}

bool aggregator_read(const struct json *json, struct aggregator *aggregator, struct error *err)
{
    const char *type = json_get_string(json, "type", ""), *name = json_get_string(json, "name", "");
    const char *field = json_get_string(json, "fieldName", NULL);
    *aggregator = (struct aggregator){.type = find_type(type), .json = json_new_object()};
    if (aggregator->type == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "metric \"%s\": the aggregator \"%s\" is not supported", name, type);
    bool needs_field = aggregator->type->aggregation != AGGREGATE_COUNT;
    if (name[0] == '\0' || (needs_field && field == NULL))
        return error_set(err, ERROR_UNSUPPORTED,
                         "metric \"%s\": only aggregators with a name and a fieldName are supported", name);

    json_set_string(aggregator->json, "type", type);
    aggregator->name = json_text(json_set(aggregator->json, "name", json_new_string(name)));
    if (needs_field)
        aggregator->field = json_text(json_set(aggregator->json, "fieldName", json_new_string(field)));
    return (take_known_settings(aggregator, json, err) && take_other_settings(aggregator, json, err)) ||
           error_wrap(err, "metric \"%s\"", name);
}

void aggregator_free(struct aggregator *aggregator)
{
    json_free(aggregator->json);
    *aggregator = (struct aggregator){0};
}

struct column_schema aggregator_column(const struct aggregator *aggregator)
{
    const struct aggregator_type *type = aggregator->type;
    return (struct column_schema){.name = aggregator->name,
                                  .type = type->complex_type != COMPLEX_NONE ? COLUMN_COMPLEX : type->value_type,
                                  .complex_type = type->complex_type};
}

struct json *aggregator_combining_json(const struct aggregator *aggregator)
{
    struct json *json = json_copy(aggregator->json);
    if (aggregator->type->combining_name != NULL)
        json_set_string(json, "type", aggregator->type->combining_name);
    json_set_string(json, "fieldName", aggregator->name);
    if (aggregator->type->aggregation == AGGREGATE_HYPER_UNIQUE)
        json_set_bool(json, "isInputHyperUnique", false);
    return json;
}

static bool same_sketch_family(const struct aggregator *a, const struct aggregator *b)
{
    return a->type->aggregation == AGGREGATE_SKETCH && a->type->complex_type == b->type->complex_type &&
           text_equal(json_get_string(a->json, "tgtHllType", NULL), json_get_string(b->json, "tgtHllType", NULL));
}

static int64_t sketch_size(const struct aggregator *aggregator)
{
    return json_get_int64(aggregator->json, aggregator->type->size_key, 0);
}

bool aggregator_unite(struct aggregator *into, const struct aggregator *other)
{
    if (!same_sketch_family(into, other))
        return json_equal(into->json, other->json);
    json_set_int64(into->json, into->type->size_key, MAX_OF(sketch_size(into), sketch_size(other)));
    return true;
}

bool aggregator_keeps_sketches(const struct aggregator *wanted, const struct aggregator *stored)
{
    return same_sketch_family(wanted, stored) && sketch_size(wanted) == sketch_size(stored);
}
