/* index.c: Druid's indexSpec, and the column formats that follow from it. */
#include "segment/spec/schema.h"

#include "common/text.h"

#include <string.h>

static const char *const codecs[] = {"lz4", "lzf", "zstd", "uncompressed", "none", NULL};
static const char *const long_encodings[] = {"longs", "auto", NULL};

static const struct spec_type bitmap_types[] = {
    {NAMES("roaring"), FIELDS({"compressRunOnSerialization", .kind = FIELD_IGNORED}), NULL},
    {NAMES("concise"), NO_FIELDS, NULL},
    {0},
};

static const struct spec_family bitmap = {bitmap_types, .default_type = "roaring", .text_key = "type"};

static bool finish_front_coded(struct spec_reader *reader, struct json *spec)
{
    int64_t size = json_get_int64(spec, "bucketSize", 0);
    int64_t version = json_get_int64(spec, "formatVersion", 0);
    if (size < 1 || size > 128 || (size & (size - 1)) != 0)
        return spec_fail(reader, "bucketSize", "expected a power of two from 1 to 128");
    return version == 0 || version == 1 || spec_fail(reader, "formatVersion", "expected 0 or 1");
}

static const struct spec_field front_coded_fields[] = {
    {"bucketSize", FIELD_INTEGER, .fallback = "4"},
    {"formatVersion", .kind = FIELD_INTEGER},
    {0},
};

static const struct spec_type dictionary_types[] = {
    {NAMES("utf8"), NO_FIELDS, NULL},
    {NAMES("frontCoded"), front_coded_fields, finish_front_coded},
    {0},
};

static const struct spec_family dictionary = {dictionary_types, .text_key = "type"};

static const struct spec_field column_format_fields[] = {
    {"objectFieldsDictionaryEncoding", FIELD_SPEC, WRITES_NULL, .family = &dictionary},
    {"longFieldBitmapIndexType", FIELD_SPEC, WRITES_NULL, .family = &spec_opaque},
    {"doubleFieldBitmapIndexType", FIELD_SPEC, WRITES_NULL, .family = &spec_opaque},
    {"objectStorageEncoding", FIELD_CHOICE, WRITES_NULL, .choices = NAMES("smile", "none")},
    {"objectStorageCompression", FIELD_CHOICE, WRITES_NULL, .choices = codecs},
    {"stringDictionaryEncoding", FIELD_SPEC, WRITES_NULL, .family = &dictionary},
    {"dictionaryEncodedColumnCompression", FIELD_CHOICE, WRITES_NULL, .choices = codecs},
    {"longColumnEncoding", FIELD_CHOICE, WRITES_NULL, .choices = long_encodings},
    {"longColumnCompression", FIELD_CHOICE, WRITES_NULL, .choices = codecs},
    {"doubleColumnCompression", FIELD_CHOICE, WRITES_NULL, .choices = codecs},
    {0},
};

const struct spec_family spec_column_format = {.types = TYPES({.fields = column_format_fields})};

static const struct spec_field index_fields[] = {
    {"bitmap", FIELD_SPEC, .fallback = "{}", .family = &bitmap},
    {"dimensionCompression", FIELD_CHOICE, .fallback = "\"lz4\"", .choices = codecs},
    {"stringDictionaryEncoding", FIELD_SPEC, .fallback = "\"utf8\"", .family = &dictionary},
    {"metricCompression", FIELD_CHOICE, .fallback = "\"lz4\"", .choices = codecs},
    {"longEncoding", FIELD_CHOICE, .fallback = "\"longs\"", .choices = long_encodings},
    {"metadataCompression", FIELD_CHOICE, .choices = codecs},
    {"complexMetricCompression", FIELD_CHOICE, .choices = codecs},
    {"jsonCompression", FIELD_CHOICE, .choices = codecs},
    {"segmentLoader", FIELD_SPEC, .family = &spec_opaque},
    {"autoColumnFormatSpec", FIELD_SPEC, .family = &spec_column_format},
    {"stringColumnFormatSpec", FIELD_SPEC, .family = &spec_opaque},
    {0},
};

const struct spec_family spec_index = {.types = TYPES({.fields = index_fields})};

static void fill_column_format(struct json *format, const struct json *index)
{
    static const struct {
        const char *key;
        const char *index_key; /* where the indexSpec says the same for ordinary columns */
        const char *fallback;
    } sources[] = {
        {"objectFieldsDictionaryEncoding", NULL, "{\"type\":\"utf8\"}"},
        {"longFieldBitmapIndexType", NULL, "{\"type\":\"dictionaryEncodedValueIndex\"}"},
        {"doubleFieldBitmapIndexType", NULL, "{\"type\":\"dictionaryEncodedValueIndex\"}"},
        {"objectStorageEncoding", NULL, "\"smile\""},
        {"objectStorageCompression", "jsonCompression", "\"lz4\""},
        {"stringDictionaryEncoding", "stringDictionaryEncoding", "null"},
        {"dictionaryEncodedColumnCompression", "dimensionCompression", "null"},
        {"longColumnEncoding", "longEncoding", "null"},
        {"longColumnCompression", "metricCompression", "null"},
        {"doubleColumnCompression", "metricCompression", "null"},
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (json_get(format, sources[i].key) != NULL)
            continue;
        const struct json *value = json_get(json_get(index, "autoColumnFormatSpec"), sources[i].key);
        if (value == NULL && sources[i].index_key != NULL)
            value = json_get(index, sources[i].index_key);
        struct error never;
        json_set(format, sources[i].key,
                 value != NULL ? json_copy(value)
                               : json_parse(sources[i].fallback, strlen(sources[i].fallback), &never));
    }
    spec_sort_members(format, NO_FIELDS);
}

static struct json *column_format_of(struct json *dimension)
{
    struct json *format = spec_member(dimension, "columnFormatSpec");
    return format != NULL ? format : json_set(dimension, "columnFormatSpec", json_new_object());
}

void spec_fill_column_formats(struct json *state)
{
    struct json *index = spec_member(state, "indexSpec");
    if (json_get(index, "autoColumnFormatSpec") != NULL)
        fill_column_format(spec_member(index, "autoColumnFormatSpec"), NULL);
    struct json *dimensions = spec_member(spec_member(state, "dimensionsSpec"), "dimensions");
    for (struct json *dimension = json_first(dimensions); dimension != NULL; dimension = json_next(dimension)) {
        const char *type = json_get_string(dimension, "type", "");
        if (strcmp(type, "auto") == 0) {
            fill_column_format(column_format_of(dimension), index);
            spec_sort_members(
                dimension, FIELDS({"createBitmapIndex", .flags = DERIVED}, {"multiValueHandling", .flags = DERIVED}));
        } else if (strcmp(type, "string") == 0 && json_get(index, "stringColumnFormatSpec") != NULL) {
            spec_fill(column_format_of(dimension), json_get(index, "stringColumnFormatSpec"));
            spec_mark_opaque(column_format_of(dimension));
        }
    }
}

static void pin_front_coding(struct json *json, int64_t version)
{
    for (struct json *child = json_first(json); child != NULL; child = json_next(child))
        pin_front_coding(child, version);
    if (text_equal(json_get_string(json, "type", NULL), "frontCoded") && json_get(json, "formatVersion") == NULL)
        json_set_int64(json, "formatVersion", version);
}

void spec_pin_moved_defaults(struct json *state, const char *metadata_compression, int64_t front_coding_version)
{
    struct json *index = spec_member(state, "indexSpec");
    if (json_get(index, "metadataCompression") == NULL)
        json_set_string(index, "metadataCompression", metadata_compression);
    spec_sort_members(index, NO_FIELDS);
    pin_front_coding(state, front_coding_version);
}
