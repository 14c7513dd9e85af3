/* filter_table.c: the keys and defaults of Druid's filters, and of the extraction functions inside them. */
#include "segment/spec/schema.h"

#include "common/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static const struct spec_family extraction;

static const struct spec_field regex_extraction_fields[] = {
    {"expr", FIELD_TEXT, .flags = REQUIRED},
    {"index", FIELD_INTEGER, .fallback = "1"},
    {"replaceMissingValue", FIELD_BOOL, .fallback = "false"},
    {"replaceMissingValueWith", FIELD_TEXT, .flags = WRITES_NULL},
    {0},
};

static const struct spec_type extraction_types[] = {
    {NAMES("substring"),
     FIELDS({"index", FIELD_INTEGER, .fallback = "0"}, {"length", FIELD_INTEGER, .flags = WRITES_NULL}), NULL},
    {NAMES("regex"), regex_extraction_fields, NULL},
    {NAMES("partial"), FIELDS({"expr", FIELD_TEXT, .flags = REQUIRED}), NULL},
    {NAMES("strlen", "identity"), NO_FIELDS, NULL},
    {NAMES("cascade"), FIELDS({"extractionFns", FIELD_SPEC, LIST | REQUIRED, .family = &extraction}), NULL},
    {0},
};

static const struct spec_family extraction = {extraction_types, .open = true};

static const struct spec_field reference_fields[] = {
    {"dimension", FIELD_TEXT, .flags = REQUIRED},
    {"outputName", .kind = FIELD_TEXT},
    {"outputType", FIELD_CHOICE, .fallback = "\"STRING\"", .choices = NAMES("STRING", "LONG", "FLOAT", "DOUBLE")},
    {0},
};

/* Druid writes a bare name back with the legacy type. */
static bool finish_reference(struct spec_reader *reader, struct json *spec)
{
    if (reader->form == SPEC_NORMAL)
        json_set_string(spec, "type", "default");
    if (json_get(spec, "outputName") == NULL)
        json_set(spec, "outputName", json_copy(json_get(spec, "dimension")));
    return true;
}

const struct spec_family spec_column_reference = {
    TYPES({NAMES("default", "LegacyDimensionSpec"), reference_fields, finish_reference}),
    .default_type = "LegacyDimensionSpec", .text_key = "dimension", .open = true};

static const struct spec_field tuning_fields[] = {
    {"useBitmapIndex", FIELD_BOOL, .fallback = "true"},
    {"minCardinalityToUseBitmapIndex", FIELD_INTEGER, .flags = WRITES_NULL},
    {"maxCardinalityToUseBitmapIndex", FIELD_INTEGER, .flags = WRITES_NULL},
    {0},
};

static const struct spec_family tuning = {.types = TYPES({.fields = tuning_fields})};

/* Replaces a match value by what Druid makes of it for the type, so that 10, 10.0 and "10" are one LONG. */
static void cast_value(struct json *parent, struct json *value, const char *type)
{
    if (json_is_array(value)) {
        for (struct json *entry = json_first(value), *next; entry != NULL; entry = next) {
            next = json_next(entry);
            cast_value(value, entry, type);
        }
        return;
    }
    enum field_kind kind = strstr(type, "STRING") ? FIELD_TEXT : strstr(type, "LONG") ? FIELD_INTEGER : FIELD_DECIMAL;
    struct json *cast = spec_convert(value, kind);
    if (cast != NULL)
        json_replace(parent, value, cast);
}

bool spec_finish_column_type(struct spec_reader *reader, struct json *spec, const char *key)
{
    static const char *const plain[] = {"STRING", "LONG", "FLOAT", "DOUBLE"};
    struct json *type = spec_member(spec, key);
    if (type == NULL)
        return true;
    char *name = mem_strdup(json_text(type));
    bool is_complex = strncasecmp(name, "COMPLEX", strlen("COMPLEX")) == 0;
    for (char *letter = name; *letter != '\0' && !(is_complex && *letter == '<'); letter++)
        *letter = (char)toupper((unsigned char)*letter);
    json_set_string(spec, key, name);
    bool ok = is_complex || strstr(name, "ARRAY") != NULL || text_find(name, plain, COUNT_OF(plain)) >= 0;
    if (!ok)
        spec_fail(reader, key, "expected STRING, LONG, FLOAT, DOUBLE or ARRAY<...>, not \"%.80s\"", name);
    mem_free(name);
    return ok;
}

static bool finish_typed(struct spec_reader *reader, struct json *spec)
{
    static const char *const value_keys[] = {"matchValue", "elementMatchValue", "lower", "upper"};
    const char *type_key = json_get(spec, "matchValueType") != NULL ? "matchValueType" : "elementMatchValueType";
    if (!spec_finish_column_type(reader, spec, type_key))
        return false;
    for (size_t i = 0; i < COUNT_OF(value_keys) && reader->form == SPEC_NORMAL; i++)
        cast_value(spec, spec_member(spec, value_keys[i]), json_get_string(spec, type_key, ""));
    return true;
}

static bool finish_typed_in(struct spec_reader *reader, struct json *spec)
{
    if (!spec_finish_column_type(reader, spec, "matchValueType"))
        return false;
    struct json *values = spec_member(spec, "values");
    cast_value(spec, values, json_get_string(spec, "matchValueType", ""));
    spec_make_set(values);
    if (reader->form == SPEC_HASHED)
        json_set(spec, "sortedValues", json_detach(spec, values));
    return true;
}

static bool check_ends(struct spec_reader *reader, const struct json *spec)
{
    return json_get(spec, "lower") != NULL || json_get(spec, "upper") != NULL ||
           spec_fail(reader, NULL, "set lower, upper or both");
}

static bool finish_range(struct spec_reader *reader, struct json *spec)
{
    return check_ends(reader, spec) && finish_typed(reader, spec);
}

static bool finish_bound(struct spec_reader *reader, struct json *spec)
{
    if (json_get(spec, "ordering") == NULL)
        json_set_string(spec, "ordering",
                        json_get_bool(spec, "alphaNumeric", false) ? "alphanumeric" : "lexicographic");
    json_remove(spec, "alphaNumeric");
    if (reader->form == SPEC_HASHED) {
        struct json *ordering = json_new_object();
        json_set(ordering, "type", json_copy(json_get(spec, "ordering")));
        json_set(spec, "ordering", ordering);
    }
    return check_ends(reader, spec);
}

/* clang-format off */
#define DIMENSION {"dimension", FIELD_TEXT, .flags = REQUIRED}
#define COLUMN {"column", FIELD_TEXT, .flags = REQUIRED}
#define MATCH_TYPE {"matchValueType", FIELD_TEXT, .flags = REQUIRED}
#define EXTRACTION {"extractionFn", FIELD_SPEC, .family = &extraction}
#define EXTRACTION_OR_NULL {"extractionFn", FIELD_SPEC, WRITES_NULL, .family = &extraction}
#define TUNING {"filterTuning", FIELD_SPEC, .family = &tuning}
#define SWITCH(key) {key, FIELD_BOOL, OMITS_DEFAULT, .fallback = "false"}

static const struct spec_type search_types[] = {
    {NAMES("contains", "insensitive_contains"),
     FIELDS({"value", FIELD_TEXT, .flags = WRITES_NULL}, {"caseSensitive", FIELD_BOOL, .fallback = "false"}),
     NULL},
    {NAMES("fragment"),
     FIELDS({"values", FIELD_TEXT, .flags = LIST | WRITES_NULL}, {"caseSensitive", FIELD_BOOL, .fallback = "false"}),
     NULL},
    {0},
};

static const struct spec_family search = {search_types, .open = true};

static const struct spec_type types[] = {
    {NAMES("and", "or"), FIELDS({"fields", FIELD_SPEC, LIST | REQUIRED, .family = &spec_filter}), NULL},
    {NAMES("not", "istrue", "isfalse"), FIELDS({"field", FIELD_SPEC, REQUIRED, .family = &spec_filter}), NULL},
    {NAMES("true", "false"), NO_FIELDS, NULL},
    {NAMES("null"), FIELDS(COLUMN, TUNING), NULL},
    {NAMES("selector"),
     FIELDS(DIMENSION, {"value", FIELD_TEXT, .flags = WRITES_NULL}, EXTRACTION, TUNING),
     NULL},
    {NAMES("equals"), FIELDS(COLUMN, MATCH_TYPE, {"matchValue", FIELD_ANY, .flags = REQUIRED}, TUNING), finish_typed},
    {NAMES("in"), FIELDS(DIMENSION, {"values", FIELD_TEXT, .flags = SET | REQUIRED}, EXTRACTION, TUNING), NULL},
    {NAMES("inType"),
     FIELDS(COLUMN, MATCH_TYPE, {"values", FIELD_ANY, SET | REQUIRED, .alias = "sortedValues"}, TUNING),
     finish_typed_in},
    {NAMES("range"),
     FIELDS(COLUMN, MATCH_TYPE, {"lower", .kind = FIELD_ANY}, {"upper", .kind = FIELD_ANY},
            SWITCH("lowerOpen"), SWITCH("upperOpen"), TUNING),
     finish_range},
    {NAMES("bound"),
     FIELDS(DIMENSION, {"lower", .kind = FIELD_TEXT}, {"upper", .kind = FIELD_TEXT},
            SWITCH("lowerStrict"), SWITCH("upperStrict"), SWITCH("alphaNumeric"),
            {"ordering", FIELD_CHOICE,
             .choices = NAMES("lexicographic", "alphanumeric", "numeric", "strlen", "version", "natural")},
            EXTRACTION, TUNING),
     finish_bound},
    {NAMES("like"),
     FIELDS(DIMENSION, {"pattern", FIELD_TEXT, .flags = REQUIRED}, {"escape", FIELD_TEXT, .flags = WRITES_NULL},
            EXTRACTION_OR_NULL, TUNING),
     NULL},
    {NAMES("regex"), FIELDS(DIMENSION, {"pattern", FIELD_TEXT, .flags = REQUIRED}, EXTRACTION_OR_NULL, TUNING), NULL},
    {NAMES("search"),
     FIELDS(DIMENSION, {"query", FIELD_SPEC, REQUIRED, .family = &search}, EXTRACTION_OR_NULL, TUNING),
     NULL},
    {NAMES("interval"),
     FIELDS(DIMENSION, {"intervals", FIELD_INTERVAL, .flags = LIST | REQUIRED}, EXTRACTION_OR_NULL, TUNING),
     NULL},
    {NAMES("expression"), FIELDS({"expression", FIELD_TEXT, .flags = REQUIRED}, TUNING), NULL},
    {NAMES("columnComparison"),
     FIELDS({"dimensions", FIELD_SPEC, LIST | REQUIRED, .family = &spec_column_reference}),
     NULL},
    {NAMES("arrayContainsElement"),
     FIELDS(COLUMN, {"elementMatchValueType", FIELD_TEXT, .flags = REQUIRED},
            {"elementMatchValue", FIELD_ANY, .flags = WRITES_NULL}, TUNING),
     finish_typed},
    {NAMES("javascript"), FIELDS(DIMENSION, {"function", FIELD_TEXT, .flags = REQUIRED}, EXTRACTION, TUNING), NULL},
    {NAMES("spatial"), FIELDS(DIMENSION, {"bound", FIELD_SPEC, REQUIRED, .family = &spec_opaque}, TUNING), NULL},
    {0},
};
/* clang-format on */

const struct spec_family spec_filter = {types, .open = true};
