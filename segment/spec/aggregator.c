#include "segment/spec/aggregator.h"

#include "common/text.h"
#include "segment/spec/schema.h"

#include <inttypes.h>
#include <string.h>

/* The setting that says how fine a sketch is, and the values that Apache's library allows for it. */
struct precision_rule {
    const char *key;
    int64_t min, max;
    bool is_power_of_two;
};

static const struct precision_rule precision_rules[] = {
    [AGGREGATE_THETA] = {"size", 16, 1 << 26, true},           [AGGREGATE_HLL] = {"lgK", 4, 21, false},
    [AGGREGATE_QUANTILES] = {"k", 2, 1 << 15, true},           [AGGREGATE_KLL] = {"k", 8, UINT16_MAX, false},
    [AGGREGATE_TUPLE] = {"nominalEntries", 16, 1 << 26, true},
};

enum {
    MAX_TUPLE_VALUES = 127
};

static const char *const hll_width_names[] = {[HLL_4] = "HLL_4", [HLL_6] = "HLL_6", [HLL_8] = "HLL_8"};

static const struct aggregator_type {
    const char *name;
    enum aggregation aggregation;
    enum operand_type operand;
    const char *combining_name; /* the type that Druid runs over this one's results, where that is another */
    bool refuses_raw_values;
} aggregator_types[] = {
    {"count", AGGREGATE_COUNT, OPERAND_LONG, "longSum", false},
    {"longSum", AGGREGATE_SUM, OPERAND_LONG, NULL, false},
    {"longMin", AGGREGATE_MIN, OPERAND_LONG, NULL, false},
    {"longMax", AGGREGATE_MAX, OPERAND_LONG, NULL, false},
    {"longFirst", AGGREGATE_FIRST, OPERAND_LONG, NULL, false},
    {"longLast", AGGREGATE_LAST, OPERAND_LONG, NULL, false},
    {"floatSum", AGGREGATE_SUM, OPERAND_FLOAT, NULL, false},
    {"floatMin", AGGREGATE_MIN, OPERAND_FLOAT, NULL, false},
    {"floatMax", AGGREGATE_MAX, OPERAND_FLOAT, NULL, false},
    {"floatFirst", AGGREGATE_FIRST, OPERAND_FLOAT, NULL, false},
    {"floatLast", AGGREGATE_LAST, OPERAND_FLOAT, NULL, false},
    {"doubleSum", AGGREGATE_SUM, OPERAND_DOUBLE, NULL, false},
    {"doubleMin", AGGREGATE_MIN, OPERAND_DOUBLE, NULL, false},
    {"doubleMax", AGGREGATE_MAX, OPERAND_DOUBLE, NULL, false},
    {"doubleFirst", AGGREGATE_FIRST, OPERAND_DOUBLE, NULL, false},
    {"doubleLast", AGGREGATE_LAST, OPERAND_DOUBLE, NULL, false},
    {"stringFirst", AGGREGATE_FIRST, OPERAND_STRING, NULL, false},
    {"stringLast", AGGREGATE_LAST, OPERAND_STRING, NULL, false},
    {"hyperUnique", AGGREGATE_HYPER_UNIQUE, OPERAND_STRING, NULL, false},
    {"thetaSketch", AGGREGATE_THETA, OPERAND_STRING, NULL, false},
    {"sketchBuild", AGGREGATE_THETA, OPERAND_STRING, "thetaSketch", false},
    {"sketchMerge", AGGREGATE_THETA, OPERAND_STRING, "thetaSketch", true},
    {"HLLSketchBuild", AGGREGATE_HLL, OPERAND_STRING, "HLLSketchMerge", false},
    {"HLLSketchMerge", AGGREGATE_HLL, OPERAND_STRING, NULL, true},
    {"HLLSketch", AGGREGATE_HLL, OPERAND_STRING, "HLLSketchMerge", true},
    {"quantilesDoublesSketch", AGGREGATE_QUANTILES, OPERAND_DOUBLE, "quantilesDoublesSketchMerge", false},
    {"quantilesDoublesSketchMerge", AGGREGATE_QUANTILES, OPERAND_DOUBLE, NULL, false},
    {"KllDoublesSketch", AGGREGATE_KLL, OPERAND_DOUBLE, "KllDoublesSketchMerge", false},
    {"KllDoublesSketchMerge", AGGREGATE_KLL, OPERAND_DOUBLE, NULL, false},
    {"KllFloatsSketch", AGGREGATE_KLL, OPERAND_FLOAT, "KllFloatsSketchMerge", false},
    {"KllFloatsSketchMerge", AGGREGATE_KLL, OPERAND_FLOAT, NULL, false},
    {"arrayOfDoublesSketch", AGGREGATE_TUPLE, OPERAND_STRING, NULL, false},
    {"variance", AGGREGATE_VARIANCE, OPERAND_FLOAT, "varianceFold", false},
    {"varianceFold", AGGREGATE_VARIANCE, OPERAND_DOUBLE, NULL, true},
    {"fixedBucketsHistogram", AGGREGATE_FIXED_HISTOGRAM, OPERAND_DOUBLE, NULL, false},
    {"approxHistogram", AGGREGATE_APPROXIMATE_HISTOGRAM, OPERAND_FLOAT, "approxHistogramFold", false},
    {"approxHistogramFold", AGGREGATE_APPROXIMATE_HISTOGRAM, OPERAND_FLOAT, NULL, true},
};

static const struct aggregator_type *find_type(const char *name)
{
    static const struct aggregator_type other = {.aggregation = AGGREGATE_OTHER};
    for (size_t i = 0; i < COUNT_OF(aggregator_types); i++)
        if (text_equal(aggregator_types[i].name, name))
            return &aggregator_types[i];
    return &other;
}

static const struct precision_rule *precision_rule_of(enum aggregation aggregation)
{
    bool has_one = aggregation < COUNT_OF(precision_rules) && precision_rules[aggregation].key != NULL;
    return has_one ? &precision_rules[aggregation] : NULL;
}

static bool is_filtered(const struct json *json)
{
    return text_equal(json_get_string(json, "type", NULL), "filtered");
}

static const struct json *inner_json(const struct aggregator *aggregator)
{
    return is_filtered(aggregator->json) ? json_get(aggregator->json, "aggregator") : aggregator->json;
}

#define set_unsupported(aggregator, ...) ((aggregator)->unsupported = arena_printf(&(aggregator)->arena, __VA_ARGS__))

static void take_precision(struct aggregator *aggregator, const struct json *json)
{
    const struct precision_rule *rule = precision_rule_of(aggregator->aggregation);
    if (rule == NULL)
        return;
    int64_t value = json_get_int64(json, rule->key, 0);
    if (value >= rule->min && value <= rule->max && !(rule->is_power_of_two && (value & (value - 1)) != 0))
        aggregator->precision = (uint32_t)value;
    else
        set_unsupported(aggregator, "its %s must be %sfrom %" PRId64 " to %" PRId64, rule->key,
                        rule->is_power_of_two ? "a power of two " : "", rule->min, rule->max);
}

static void take_tuple_values(struct aggregator *aggregator, const struct json *json)
{
    const struct json *columns = json_get(json, "metricColumns");
    int64_t count = json_get_int64(json, "numberOfValues", 0);
    aggregator->takes_raw_values = columns != NULL;
    if (count < 1 || count > MAX_TUPLE_VALUES || (columns != NULL && (size_t)count != json_count(columns))) {
        set_unsupported(aggregator, "its numberOfValues must be from 1 to %d, and fit its metricColumns",
                        MAX_TUPLE_VALUES);
        return;
    }
    aggregator->value_count = (size_t)count;
    if (columns == NULL)
        return;
    const char **names = arena_alloc(&aggregator->arena, aggregator->value_count, sizeof *names);
    aggregator->value_columns = names;
    JSON_EACH(column, columns)
        *names++ = json_text(column);
}

static void take_variance_input(struct aggregator *aggregator, const struct json *json)
{
    static const char *const names[] = {
        [OPERAND_LONG] = "long", [OPERAND_FLOAT] = "float", [OPERAND_DOUBLE] = "double"};
    int found = text_find(json_get_string(json, "inputType", ""), names, COUNT_OF(names));
    aggregator->takes_raw_values = found >= 0;
    if (found >= 0)
        aggregator->operand = (enum operand_type)found;
}

static void take_settings(struct aggregator *aggregator, const struct json *json)
{
    take_precision(aggregator, json);
    if (json_get_bool(json, "isInputHyperUnique", false) || json_get_bool(json, "isInputThetaSketch", false))
        aggregator->takes_raw_values = false;
    aggregator->hashes_utf8 = text_equal(json_get_string(json, "stringEncoding", NULL), "utf8");
    int width = text_find(json_get_string(json, "tgtHllType", "HLL_4"), hll_width_names, COUNT_OF(hll_width_names));
    aggregator->hll_width = (enum hll_width)MAX_OF(width, 0);
    int64_t max_string_bytes = json_get_int64(json, "maxStringBytes", 0);
    aggregator->max_string_bytes = (size_t)MAX_OF(max_string_bytes, 0);
    if (max_string_bytes < 0)
        set_unsupported(aggregator, "its maxStringBytes is below 0");
    if (!text_equal(json_get_string(json, "timeColumn", "__time"), "__time"))
        set_unsupported(aggregator, "a timeColumn other than __time is not supported");
    if (aggregator->aggregation == AGGREGATE_TUPLE)
        take_tuple_values(aggregator, json);
    if (aggregator->aggregation == AGGREGATE_VARIANCE)
        take_variance_input(aggregator, json);
}

/* Fills the typed fields from `json`. */
static void take_fields(struct aggregator *aggregator)
{
    const struct json *inner = inner_json(aggregator);
    aggregator->type = json_get_string(inner, "type", "");
    const struct aggregator_type *type = find_type(aggregator->type);
    aggregator->aggregation = type->aggregation;
    aggregator->operand = type->operand;
    aggregator->takes_raw_values = !type->refuses_raw_values;
    aggregator->name = json_get_string(aggregator->json, "name", "");
    aggregator->field = json_get_string(inner, "fieldName", NULL);
    if (inner != aggregator->json) {
        aggregator->filter = json_get(aggregator->json, "filter");
        aggregator->inner_name = json_get_string(inner, "name", "");
    }
    take_settings(aggregator, inner);
    if (aggregator->name[0] == '\0' || (aggregator->field == NULL && type->aggregation != AGGREGATE_COUNT))
        set_unsupported(aggregator, "only aggregators with a name and a fieldName are supported");
    if (type->aggregation == AGGREGATE_OTHER)
        set_unsupported(aggregator, "the aggregator \"%s\"%s is not supported", aggregator->type,
                        is_filtered(inner) ? " within another" : "");
}

/* Older releases write null for settings that are gone, and Druid ignores the fieldName of a count. */
static bool is_harmless(const struct aggregator *aggregator, const struct json *given, const struct unknown_name *key)
{
    if (key->is_type || (aggregator->aggregation == AGGREGATE_COUNT && text_equal(key->name, "fieldName")))
        return true;
    return !text_starts_with(key->where.text, "filter.") && json_get(given, key->name) == NULL &&
           json_get(json_get(given, "aggregator"), key->name) == NULL;
}

bool aggregator_read(const struct json *json, struct aggregator *aggregator, struct error *err)
{
    *aggregator = (struct aggregator){0};
    struct unknown_list unknown = {0};
    struct spec_reader reader = {.form = SPEC_HASHED, .unknown = &unknown, .arena = &aggregator->arena, .err = err};
    aggregator->json = spec_read(&reader, &spec_aggregator, json);
    if (aggregator->json != NULL)
        take_fields(aggregator);
    for (size_t i = 0; i < unknown.count && aggregator->unsupported == NULL; i++)
        if (!is_harmless(aggregator, json, &unknown.items[i]))
            set_unsupported(aggregator, "its setting \"%s\" is not supported", unknown.items[i].name);
    mem_free(unknown.items);
    if (aggregator->json != NULL)
        return true;
    if (reader.where.text[0] != '\0')
        error_add_prefix(err, "%s", reader.where.text);
    return error_wrap(err, "metric \"%s\"", json_get_string(json, "name", ""));
}

void aggregator_free(struct aggregator *aggregator)
{
    json_free(aggregator->json);
    arena_free(&aggregator->arena);
    *aggregator = (struct aggregator){0};
}

bool aggregator_reads(const struct aggregator *aggregator, const char *column)
{
    for (size_t i = 0; aggregator->value_columns != NULL && i < aggregator->value_count; i++)
        if (text_equal(aggregator->value_columns[i], column))
            return true;
    return text_equal(aggregator->field, column);
}

bool aggregator_combines_itself(const struct aggregator *aggregator)
{
    return aggregator->filter == NULL && text_equal(aggregator->name, aggregator->field) &&
           !text_equal(aggregator->type, "HLLSketchBuild");
}

struct json *aggregator_combining_json(const struct aggregator *aggregator)
{
    struct json *json = json_copy(inner_json(aggregator));
    const char *combining_name = find_type(aggregator->type)->combining_name;
    if (combining_name != NULL)
        json_set_string(json, "type", combining_name);
    json_set_string(json, "name", aggregator->name);
    json_set_string(json, "fieldName", aggregator->name);
    json_remove(json, "isInputThetaSketch");
    if (aggregator->aggregation == AGGREGATE_HYPER_UNIQUE)
        json_set_bool(json, "isInputHyperUnique", false);
    if (aggregator->aggregation == AGGREGATE_TUPLE)
        json_set(json, "metricColumns", NULL);
    if (aggregator->aggregation == AGGREGATE_VARIANCE)
        json_set_string(json, "inputType", "variance");
    if (!aggregator->hashes_utf8)
        json_remove(json, "stringEncoding");
    else
        json_set_string(json, "stringEncoding", "utf8");
    return json;
}

static bool are_unitable(const struct aggregator *a, const struct aggregator *b)
{
    if (a->aggregation != b->aggregation)
        return false;
    if (a->aggregation == AGGREGATE_VARIANCE || a->aggregation == AGGREGATE_THETA)
        return true;
    if (precision_rule_of(a->aggregation) == NULL || a->aggregation == AGGREGATE_TUPLE)
        return json_equal(a->json, b->json);
    return a->operand == b->operand &&
           json_get_bool(a->json, "shouldFinalize", true) == json_get_bool(b->json, "shouldFinalize", true);
}

static void raise_member(struct json *into, const struct json *other, const char *key)
{
    if (json_get_int64(other, key, 0) > json_get_int64(into, key, 0))
        json_set(into, key, json_copy(json_get(other, key)));
}

static void copy_member(struct json *into, const struct json *other, const char *key)
{
    json_remove(into, key);
    if (json_get(other, key) != NULL)
        json_set(into, key, json_copy(json_get(other, key)));
}

bool aggregator_unite(struct aggregator *into, const struct aggregator *other, struct error *err)
{
    if (!are_unitable(into, other))
        return error_set(err, ERROR_UNSUPPORTED,
                         "metric \"%s\": its aggregator %s conflicts with another segment's %s%s", into->name,
                         other->type, into->type, text_equal(into->type, other->type) ? ", whose settings differ" : "");
    if (into->hashes_utf8 != other->hashes_utf8) {
        error_fill(
            err, ERROR_FAILED,
            "metric \"%s\": its stringEncoding is %s, but %s in another segment, so a union of the sketches would "
            "count each string twice",
            into->name, other->hashes_utf8 ? "utf8" : "utf16le", into->hashes_utf8 ? "utf8" : "utf16le");
        return error_hint(err, "ingest the interval again with one stringEncoding, or leave the metric out of a "
                               "metricsSpec");
    }
    const struct precision_rule *rule = precision_rule_of(into->aggregation);
    if (rule == NULL)
        return true;
    raise_member(into->json, other->json, rule->key);
    raise_member(into->json, other->json, "maxStreamLength");
    if (other->hll_width > into->hll_width)
        copy_member(into->json, other->json, "tgtHllType");
    if (json_get_bool(other->json, "round", false))
        copy_member(into->json, other->json, "round");
    if (into->aggregation == AGGREGATE_THETA) {
        copy_member(into->json, other->json, "shouldFinalize");
        copy_member(into->json, other->json, "errorBoundsStdDev");
    }
    take_settings(into, into->json);
    return true;
}
