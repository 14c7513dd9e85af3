/* table.c: dimensions and projections, and the two wholes that hold all specs: a state and a config. */
#include "segment/spec/schema.h"

#include "common/map.h"
#include "common/text.h"

#include <stdio.h>
#include <string.h>

static bool finish_auto(struct spec_reader *reader, struct json *spec)
{
    if (!spec_finish_column_type(reader, spec, "castToType"))
        return false;
    /* An auto column has no floats. */
    const char *type = json_get_string(spec, "castToType", "");
    if (strcmp(type, "FLOAT") == 0 || strcmp(type, "ARRAY<FLOAT>") == 0)
        json_set_string(spec, "castToType", type[0] == 'F' ? "DOUBLE" : "ARRAY<DOUBLE>");
    return true;
}

static bool finish_expression(struct spec_reader *reader, struct json *spec)
{
    return spec_finish_column_type(reader, spec, "outputType");
}

static bool finish_nested_field(struct spec_reader *reader, struct json *spec)
{
    const char *path = json_get(spec, "useJqSyntax") == NULL ? json_get_string(spec, "path", NULL) : NULL;
    struct json *parts = path != NULL && reader->form != SPEC_TASK ? spec_parse_json_path(path) : NULL;
    if (parts != NULL) {
        json_set(spec, "pathParts", parts);
        json_remove(spec, "path");
    }
    return spec_finish_column_type(reader, spec, "expectedType");
}

/* Names are unique in the list, and differ from those in `taken`. */
static bool claim_names(struct spec_reader *reader, const char *key, const struct json *list, struct map *taken)
{
    size_t index = 0;
    for (struct json *entry = json_first(list); entry != NULL; entry = json_next(entry), index++) {
        const char *name = json_get_string(entry, "name", "");
        char place[64];
        snprintf(place, sizeof place, "%s.%zu", key, index);
        if (*name == '\0')
            return spec_fail(reader, place, "it needs a name");
        if (map_get(taken, name, strlen(name)) != NULL)
            return spec_fail(reader, place, "the name \"%.80s\" is used twice", name);
        map_put(taken, name, strlen(name), entry);
    }
    return true;
}

static bool finish_projection(struct spec_reader *reader, struct json *spec)
{
    const struct json *columns = json_get(spec, "groupingColumns");
    struct json *ordering = spec_member(spec, "ordering");
    for (const struct json *column = json_first(columns); column != NULL && ordering != NULL;
         column = json_next(column)) {
        struct json *key = json_new_object();
        json_set(key, "columnName", json_copy(json_get(column, "name")));
        json_set_string(key, "order", "ascending");
        json_append(ordering, key);
        if (text_equal(json_get_string(column, "name", NULL), "__time"))
            break;
    }
    return columns != NULL || json_get(spec, "aggregators") != NULL ||
           spec_fail(reader, NULL, "set groupingColumns, aggregators or both");
}

static bool finish_config(struct spec_reader *reader, struct json *spec)
{
    struct map columns = {0};
    struct map projections = {0};
    bool ok = claim_names(reader, "dimensionsSpec.dimensions", json_get(json_get(spec, "dimensionsSpec"), "dimensions"),
                          &columns) &&
              claim_names(reader, "metricsSpec", json_get(spec, "metricsSpec"), &columns) &&
              claim_names(reader, "projections", json_get(spec, "projections"), &projections);
    map_free(&columns);
    map_free(&projections);
    const struct json *granularity = json_get(json_get(spec, "granularitySpec"), "segmentGranularity");
    if (ok && text_equal(json_get_string(granularity, "type", NULL), "none"))
        return spec_fail(reader, "granularitySpec.segmentGranularity", "NONE would make a chunk of every millisecond");
    return ok;
}

/* Only a uniform spec has a segment granularity. */
static bool finish_stored_granularity(struct spec_reader *reader __attribute__((unused)), struct json *spec)
{
    if (text_equal(json_get_string(spec, "type", NULL), "arbitrary"))
        json_remove(spec, "segmentGranularity");
    return true;
}

/* clang-format off */
#define NAME {"name", FIELD_TEXT, .flags = REQUIRED}
#define PLAIN(...) {.types = TYPES({.fields = FIELDS(__VA_ARGS__)})}
#define CLOSED(...) {.types = TYPES({.fields = FIELDS(__VA_ARGS__)}), .closed = true}
/* Druid writes these for every dimension, but reads them only for strings. */
#define FIXED_INDEX(value) {"createBitmapIndex", FIELD_BOOL, DERIVED, .fallback = (value)}, \
                           {"multiValueHandling", FIELD_TEXT, DERIVED, .fallback = "\"SORTED_ARRAY\""}
#define OPTIONAL_LIST(key, of) {key, FIELD_SPEC, LIST | OMITS_DEFAULT, "[]", .family = (of)}

static const struct spec_type dimension_types[] = {
    {NAMES("string"),
     FIELDS(NAME,
            {"multiValueHandling", FIELD_CHOICE, .fallback = "\"SORTED_ARRAY\"",
             .choices = NAMES("SORTED_ARRAY", "SORTED_SET", "ARRAY")},
            {"createBitmapIndex", FIELD_BOOL, .fallback = "true"},
            {"maxStringLength", FIELD_INTEGER, .flags = UNCOMPARED},
            {"columnFormatSpec", FIELD_SPEC, .family = &spec_opaque}),
     NULL},
    {NAMES("long", "float", "double"), FIELDS(NAME, FIXED_INDEX("false")), NULL},
    {NAMES("auto"),
     FIELDS(NAME, {"castToType", .kind = FIELD_TEXT}, {"columnFormatSpec", FIELD_SPEC, .family = &spec_column_format},
            FIXED_INDEX("true")),
     finish_auto},
    {NAMES("json"),
     FIELDS(NAME, {"formatVersion", FIELD_INTEGER, .fallback = "5"},
            {"columnFormatSpec", FIELD_SPEC, WRITES_NULL, .family = &spec_column_format}, FIXED_INDEX("true")),
     NULL},
    {NAMES("spatial"), FIELDS(NAME, {"dims", FIELD_TEXT, .flags = LIST | WRITES_NULL}, FIXED_INDEX("true")), NULL},
    {0},
};

static const struct spec_family dimension = {dimension_types, .default_type = "string", .text_key = "name", .open = true};

static const struct spec_type virtual_column_types[] = {
    {NAMES("expression"),
     FIELDS(NAME, {"expression", FIELD_TEXT, .flags = REQUIRED}, {"outputType", .kind = FIELD_TEXT}),
     finish_expression},
    {NAMES("nested-field"),
     FIELDS({"columnName", .kind = FIELD_TEXT}, {"outputName", .kind = FIELD_TEXT},
            {"expectedType", FIELD_TEXT, .flags = WRITES_NULL}, {"pathParts", .kind = FIELD_ANY},
            {"processFromRaw", FIELD_BOOL, .fallback = "false"}, {"path", .kind = FIELD_TEXT},
            {"useJqSyntax", FIELD_BOOL, OMITS_DEFAULT, .fallback = "false"}),
     finish_nested_field},
    {0},
};

static const struct spec_family virtual_column = {virtual_column_types, .open = true};

static const struct spec_type projection_types[] = {
    {NAMES("aggregate"),
     FIELDS(NAME, {"filter", FIELD_SPEC, .family = &spec_filter}, OPTIONAL_LIST("virtualColumns", &virtual_column),
            OPTIONAL_LIST("groupingColumns", &dimension), OPTIONAL_LIST("aggregators", &spec_aggregator),
            {"ordering", FIELD_ANY, DERIVED, .fallback = "[]"}),
     finish_projection},
    {0},
};

const struct spec_family spec_projection = {projection_types, .default_type = "aggregate"};

static const struct spec_family transform =
    CLOSED({"filter", FIELD_SPEC, WRITES_NULL, .family = &spec_filter}, OPTIONAL_LIST("virtualColumns", &virtual_column));

static const struct spec_type stored_granularity_types[] = {
    {NAMES("uniform", "arbitrary"),
     FIELDS({"segmentGranularity", FIELD_GRANULARITY, .fallback = "\"DAY\""},
            {"queryGranularity", FIELD_GRANULARITY, .fallback = "\"NONE\""},
            {"rollup", FIELD_BOOL, .fallback = "true"},
            {"intervals", FIELD_ANY, UNCOMPARED, .fallback = "[]"}),
     finish_stored_granularity},
    {0},
};

static const struct spec_family stored_granularity = {stored_granularity_types, .default_type = "uniform"};

static const struct spec_family stored_dimensions =
    PLAIN({"dimensions", FIELD_SPEC, LIST, "[]", .family = &dimension},
          {"dimensionExclusions", FIELD_ANY, UNCOMPARED, .fallback = "[]"},
          {"includeAllDimensions", FIELD_BOOL, UNCOMPARED, .fallback = "false"},
          {"useSchemaDiscovery", FIELD_BOOL, UNCOMPARED, .fallback = "false"});

static const struct spec_family segment_granularity = PLAIN({"segmentGranularity", .kind = FIELD_GRANULARITY});

const struct spec_family spec_state =
    PLAIN({"partitionsSpec", FIELD_SPEC, WRITES_NULL, .family = &spec_partitions},
          {"indexSpec", FIELD_SPEC, .fallback = "{}", .family = &spec_index},
          {"granularitySpec", FIELD_SPEC, WRITES_NULL, .family = &stored_granularity},
          {"dimensionsSpec", FIELD_SPEC, WRITES_NULL, .family = &stored_dimensions},
          {"metricsSpec", FIELD_SPEC, LIST | WRITES_NULL, .family = &spec_aggregator},
          {"transformSpec", FIELD_SPEC, WRITES_NULL, .family = &transform},
          {"projections", FIELD_SPEC, LIST, .family = &spec_projection},
          {"baseTable", FIELD_SPEC, .family = &spec_opaque},
          {"segmentGranularitySpec", FIELD_SPEC, .family = &segment_granularity});

static const struct spec_family configured_granularity =
    CLOSED({"segmentGranularity", .kind = FIELD_GRANULARITY}, {"queryGranularity", .kind = FIELD_GRANULARITY},
           {"rollup", .kind = FIELD_BOOL});

static const struct spec_family configured_dimensions =
    CLOSED({"dimensions", FIELD_SPEC, LIST, .family = &dimension},
           {"dimensionExclusions", FIELD_TEXT, .flags = LIST | UNCOMPARED},
           {"includeAllDimensions", FIELD_BOOL, .flags = UNCOMPARED},
           {"useSchemaDiscovery", FIELD_BOOL, .flags = UNCOMPARED},
           {"forceSegmentSortByTime", FIELD_BOOL, .flags = UNCOMPARED});

static const struct spec_family tuning = {
    TYPES({.fields = FIELDS({"partitionsSpec", FIELD_SPEC, .family = &spec_partitions},
                            {"indexSpec", FIELD_SPEC, .fallback = "{}", .family = &spec_index},
                            {"maxTotalRows", .kind = FIELD_ROWS})}),
    .partial = true,
};

const struct spec_family spec_config = {
    TYPES({.fields = FIELDS({"maxRowsPerSegment", .kind = FIELD_ROWS},
                            {"tuningConfig", FIELD_SPEC, .fallback = "{}", .family = &tuning},
                            {"granularitySpec", FIELD_SPEC, .family = &configured_granularity},
                            {"dimensionsSpec", FIELD_SPEC, .family = &configured_dimensions},
                            {"metricsSpec", FIELD_SPEC, LIST, .family = &spec_aggregator},
                            {"transformSpec", FIELD_SPEC, .family = &transform},
                            {"projections", FIELD_SPEC, LIST, .family = &spec_projection},
                            {"baseTable", FIELD_SPEC, .family = &spec_opaque}),
           .finish = finish_config}),
    .partial = true,
};
/* clang-format on */
