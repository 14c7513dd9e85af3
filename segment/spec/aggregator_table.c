/* aggregator_table.c: the keys of Druid's aggregators, with those of its sketches and stats extensions. */
#include "segment/spec/schema.h"

static bool finish_simple(struct spec_reader *reader, struct json *spec)
{
    return (json_get(spec, "fieldName") == NULL) != (json_get(spec, "expression") == NULL) ||
           spec_fail(reader, NULL, "set exactly one of fieldName and expression");
}

/* Druid writes the inner name here if there is none, and so reads it back as given. */
static bool finish_filtered(struct spec_reader *reader __attribute__((unused)), struct json *spec)
{
    if (*json_get_string(spec, "name", "") == '\0')
        json_set(spec, "name", json_copy(json_get(json_get(spec, "aggregator"), "name")));
    return true;
}

static bool finish_tuple(struct spec_reader *reader __attribute__((unused)), struct json *spec)
{
    const struct json *columns = json_get(spec, "metricColumns");
    if (json_get(spec, "numberOfValues") == NULL)
        json_set_int64(spec, "numberOfValues", columns != NULL ? (int64_t)json_count(columns) : 1);
    return true;
}

/* These types read the column of their own name, whatever they are told. */
static bool finish_merging(struct spec_reader *reader __attribute__((unused)), struct json *spec)
{
    json_set(spec, "fieldName", json_copy(json_get(spec, "name")));
    return true;
}

/* clang-format off */
#define NAME {"name", FIELD_TEXT, .flags = REQUIRED}
#define INPUT {"fieldName", FIELD_TEXT, .flags = REQUIRED}
#define TIME_COLUMN {"timeColumn", FIELD_TEXT, .fallback = "\"__time\""}
#define MAX_STRING {"maxStringBytes", FIELD_INTEGER, .fallback = "1024"}
#define FINALIZE {"shouldFinalize", FIELD_BOOL, OMITS_DEFAULT, .fallback = "true"}
#define OWN_INPUT {"fieldName", FIELD_TEXT, .flags = DERIVED}
#define ESTIMATOR {"estimator", FIELD_TEXT, .flags = WRITES_NULL}
#define MAX_STREAM {"maxStreamLength", FIELD_INTEGER, .fallback = "1000000000"}

static const struct spec_type types[] = {
    {NAMES("count"), FIELDS(NAME), NULL},
    {NAMES("longSum", "doubleSum", "floatSum", "longMin", "doubleMin", "floatMin", "longMax", "doubleMax", "floatMax"),
     FIELDS(NAME, {"fieldName", .kind = FIELD_TEXT}, {"expression", .kind = FIELD_TEXT}),
     finish_simple},
    {NAMES("longFirst", "doubleFirst", "floatFirst", "longLast", "doubleLast", "floatLast"),
     FIELDS(NAME, INPUT, TIME_COLUMN),
     NULL},
    {NAMES("stringFirst", "stringLast"), FIELDS(NAME, INPUT, TIME_COLUMN, MAX_STRING), NULL},
    {NAMES("longAny", "doubleAny", "floatAny", "doubleMean"), FIELDS(NAME, INPUT), NULL},
    {NAMES("stringAny"),
     FIELDS(NAME, INPUT, MAX_STRING, {"aggregateMultipleValues", FIELD_BOOL, .fallback = "true"}),
     NULL},
    {NAMES("hyperUnique"),
     FIELDS(NAME, INPUT, {"isInputHyperUnique", FIELD_BOOL, .fallback = "false"},
            {"round", FIELD_BOOL, .fallback = "false"}),
     NULL},
    {NAMES("cardinality"),
     FIELDS(NAME, {"fields", FIELD_SPEC, LIST | REQUIRED, .family = &spec_column_reference, .alias = "fieldNames"},
            {"byRow", FIELD_BOOL, .fallback = "false"}, {"round", FIELD_BOOL, .fallback = "false"}),
     NULL},
    {NAMES("filtered"),
     FIELDS({"name", .kind = FIELD_TEXT}, {"aggregator", FIELD_SPEC, REQUIRED, .family = &spec_aggregator},
            {"filter", FIELD_SPEC, REQUIRED, .family = &spec_filter}),
     finish_filtered},
    {NAMES("thetaSketch", "sketchBuild", "sketchMerge"),
     FIELDS(NAME, INPUT, {"size", FIELD_INTEGER, .fallback = "16384"}, FINALIZE,
            {"isInputThetaSketch", FIELD_BOOL, OMITS_DEFAULT, .fallback = "false"},
            {"errorBoundsStdDev", .kind = FIELD_INTEGER}),
     NULL},
    {NAMES("HLLSketchBuild", "HLLSketchMerge", "HLLSketch"),
     FIELDS(NAME, INPUT, {"lgK", FIELD_INTEGER, .fallback = "12"},
            {"tgtHllType", FIELD_CHOICE, .fallback = "\"HLL_4\"", .choices = NAMES("HLL_4", "HLL_6", "HLL_8")},
            {"stringEncoding", FIELD_CHOICE, OMITS_DEFAULT, "\"utf16le\"", .choices = NAMES("utf16le", "utf8")},
            FINALIZE, {"round", FIELD_BOOL, OMITS_DEFAULT, .fallback = "false"}),
     NULL},
    {NAMES("quantilesDoublesSketch"),
     FIELDS(NAME, INPUT, {"k", FIELD_INTEGER, .fallback = "128"}, MAX_STREAM, FINALIZE),
     NULL},
    {NAMES("KllDoublesSketch", "KllFloatsSketch"),
     FIELDS(NAME, INPUT, {"k", FIELD_INTEGER, .fallback = "200"}, MAX_STREAM),
     NULL},
    {NAMES("quantilesDoublesSketchMerge"),
     FIELDS(NAME, OWN_INPUT, {"k", FIELD_INTEGER, .fallback = "128"}, MAX_STREAM, FINALIZE),
     finish_merging},
    {NAMES("KllDoublesSketchMerge", "KllFloatsSketchMerge"),
     FIELDS(NAME, OWN_INPUT, {"k", FIELD_INTEGER, .fallback = "200"}, MAX_STREAM),
     finish_merging},
    {NAMES("arrayOfDoublesSketch"),
     FIELDS(NAME, INPUT, {"nominalEntries", FIELD_INTEGER, .fallback = "4096"},
            {"metricColumns", FIELD_TEXT, .flags = LIST | WRITES_NULL}, {"numberOfValues", .kind = FIELD_INTEGER}),
     finish_tuple},
    {NAMES("variance"), FIELDS(NAME, INPUT, ESTIMATOR, {"inputType", FIELD_TEXT, .fallback = "\"float\""}), NULL},
    {NAMES("varianceFold"), FIELDS(NAME, INPUT, ESTIMATOR, {"inputType", FIELD_TEXT, DERIVED, .fallback = "\"variance\""}), NULL},
    {0},
};
/* clang-format on */

const struct spec_family spec_aggregator = {types, .open = true};
