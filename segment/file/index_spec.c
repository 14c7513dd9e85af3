#include "segment/file/index_spec.h"

#include "common/text.h"
#include "segment/file/container/container.h"
#include "segment/file/encoding/bitmap.h"

enum {
    DEFAULT_BUCKET_SIZE = 4,
    MAX_BUCKET_SIZE = 128,
    DEFAULT_FRONT_CODING = 1,
};

static const char *const codec_names[] = {"lzf", "lz4", "zstd", "none", "uncompressed"};
static const enum codec codecs[] = {CODEC_LZF, CODEC_LZ4, CODEC_ZSTD, CODEC_NONE, CODEC_UNCOMPRESSED};
/* Each of these is for false, and then for true. */
static const char *const long_encoding_names[] = {"longs", "auto"};
static const char *const dictionary_names[] = {"utf8", "frontCoded"};
static const char *const storage_names[] = {"smile", "none"};
static const char *const index_type_names[] = {"dictionaryEncodedValueIndex", "nullValueIndex"};

const char *codec_name(enum codec codec)
{
    size_t at = 0;
    while (at + 1 < COUNT_OF(codecs) && codecs[at] != codec)
        at++;
    return codec_names[at];
}

static bool refuse(const struct json *json, const char *key, struct error *err)
{
    char *value = json_print(json_get(json, key));
    error_fill(err, ERROR_UNSUPPORTED, "it has %s: %s, which only Druid can write", key, value);
    mem_free(value);
    return false;
}

/* In these three, an absent setting leaves the value as it is. */

static bool parse_codec(const struct json *json, const char *key, enum codec *codec, struct error *err)
{
    if (json_get(json, key) == NULL)
        return true;
    int found = text_find(json_get_string(json, key, ""), codec_names, COUNT_OF(codec_names));
    if (found < 0)
        return refuse(json, key, err);
    *codec = codecs[found];
    return true;
}

/* The value is one of two names, or an object with that type. */
static bool parse_choice(const struct json *json, const char *key, const char *const names[2], bool *is_second,
                         struct error *err)
{
    const struct json *value = json_get(json, key);
    if (value == NULL)
        return true;
    int found = text_find(json_is_string(value) ? json_string(value) : json_get_string(value, "type", ""), names, 2);
    *is_second = found == 1;
    return found >= 0 || refuse(json, key, err);
}

static bool parse_dictionary(const struct json *json, const char *key, struct dictionary_spec *spec, struct error *err)
{
    const struct json *encoding = json_get(json, key);
    if (encoding == NULL)
        return true;
    int found = text_find(json_get_string(encoding, "type", ""), dictionary_names, COUNT_OF(dictionary_names));
    int64_t bucket_size = json_get_int64(encoding, "bucketSize", DEFAULT_BUCKET_SIZE);
    int64_t version = json_get_int64(encoding, "formatVersion", DEFAULT_FRONT_CODING);
    if (found < 0 || __builtin_popcountll((uint64_t)bucket_size) != 1 || (uint64_t)bucket_size > MAX_BUCKET_SIZE ||
        (uint64_t)version > 1)
        return refuse(json, key, err);
    *spec = found ? (struct dictionary_spec){(uint8_t)bucket_size, (uint8_t)version} : (struct dictionary_spec){0};
    return true;
}

/* Only a path has a layout for plain ids. Druid takes LZ4 for the others too. */
static void settle_id_codec(struct auto_column_spec *spec)
{
    spec->has_plain_path_ids = spec->id_codec == CODEC_UNCOMPRESSED;
    if (spec->id_codec == CODEC_NONE || spec->id_codec == CODEC_UNCOMPRESSED)
        spec->id_codec = CODEC_LZ4;
}

bool auto_column_spec_parse(const struct json *json, struct auto_column_spec *spec, struct error *err)
{
    static const char *const keys[] = {"objectFieldsDictionaryEncoding",
                                       "objectStorageEncoding",
                                       "objectStorageCompression",
                                       "stringDictionaryEncoding",
                                       "dictionaryEncodedColumnCompression",
                                       "longColumnEncoding",
                                       "longColumnCompression",
                                       "doubleColumnCompression",
                                       "bitmapEncoding",
                                       "longFieldBitmapIndexType",
                                       "doubleFieldBitmapIndexType",
                                       NULL};
    if (spec->has_plain_path_ids)
        spec->id_codec = CODEC_UNCOMPRESSED;
    if (!manifest_check_keys(json, keys, err) ||
        !parse_dictionary(json, "objectFieldsDictionaryEncoding", &spec->path_dictionary, err) ||
        !parse_choice(json, "objectStorageEncoding", storage_names, &spec->lacks_documents, err) ||
        !parse_codec(json, "objectStorageCompression", &spec->document_codec, err) ||
        !parse_dictionary(json, "stringDictionaryEncoding", &spec->dictionary, err) ||
        !parse_codec(json, "dictionaryEncodedColumnCompression", &spec->id_codec, err) ||
        !parse_choice(json, "longColumnEncoding", long_encoding_names, &spec->pack_longs, err) ||
        !parse_codec(json, "longColumnCompression", &spec->long_codec, err) ||
        !parse_codec(json, "doubleColumnCompression", &spec->double_codec, err) ||
        !parse_choice(json, "longFieldBitmapIndexType", index_type_names, &spec->longs_index_only_nulls, err) ||
        !parse_choice(json, "doubleFieldBitmapIndexType", index_type_names, &spec->doubles_index_only_nulls, err))
        return false;
    settle_id_codec(spec);
    if (spec->document_codec == CODEC_NONE)
        spec->document_codec = CODEC_UNCOMPRESSED; /* a stream always has blocks */
    return true;
}

static void set_codec(struct json *json, const char *key, enum codec codec)
{
    json_set_string(json, key, codec_name(codec));
}

static struct json *set_typed(struct json *json, const char *key, const char *type)
{
    struct json *object = json_set(json, key, json_new_object());
    json_set_string(object, "type", type);
    return object;
}

static void set_dictionary(struct json *json, const char *key, struct dictionary_spec spec)
{
    struct json *encoding = set_typed(json, key, dictionary_names[spec.bucket_size > 0]);
    if (spec.bucket_size > 0) {
        json_set_int64(encoding, "bucketSize", spec.bucket_size);
        json_set_int64(encoding, "formatVersion", spec.version);
    }
}

struct json *auto_column_spec_to_json(const struct auto_column_spec *spec, enum bitmap_type bitmap)
{
    struct json *json = json_new_object();
    set_dictionary(json, "objectFieldsDictionaryEncoding", spec->path_dictionary);
    json_set_string(json, "objectStorageEncoding", storage_names[spec->lacks_documents]);
    set_codec(json, "objectStorageCompression", spec->document_codec);
    set_dictionary(json, "stringDictionaryEncoding", spec->dictionary);
    set_codec(json, "dictionaryEncodedColumnCompression",
              spec->has_plain_path_ids ? CODEC_UNCOMPRESSED : spec->id_codec);
    json_set_string(json, "longColumnEncoding", long_encoding_names[spec->pack_longs]);
    set_codec(json, "longColumnCompression", spec->long_codec);
    set_codec(json, "doubleColumnCompression", spec->double_codec);
    json_set(json, "bitmapEncoding", bitmap_type_to_json(bitmap));
    if (spec->stated_since == STATED_SINCE_36 || auto_column_spec_needs(spec) == STATED_SINCE_36) {
        set_typed(json, "longFieldBitmapIndexType", index_type_names[spec->longs_index_only_nulls]);
        set_typed(json, "doubleFieldBitmapIndexType", index_type_names[spec->doubles_index_only_nulls]);
    }
    return json;
}

enum stated_since auto_column_spec_needs(const struct auto_column_spec *spec)
{
    if (spec->longs_index_only_nulls || spec->doubles_index_only_nulls)
        return STATED_SINCE_36;
    return spec->lacks_documents || spec->path_dictionary.bucket_size > 0 ? STATED_SINCE_35 : STATED_NEVER;
}

/* What `autoColumnFormatSpec` leaves out follows the rest of the indexSpec. */
static bool parse_auto_columns(const struct json *json, struct index_spec *spec, struct error *err)
{
    struct auto_column_spec *columns = &spec->auto_columns;
    *columns = AUTO_COLUMN_DEFAULTS;
    columns->dictionary = spec->dictionary;
    columns->id_codec = spec->dimension_codec;
    columns->long_codec = columns->double_codec = spec->metric_codec;
    columns->pack_longs = spec->pack_longs;
    return parse_codec(json, "jsonCompression", &columns->document_codec, err) &&
           (auto_column_spec_parse(json_get(json, "autoColumnFormatSpec"), columns, err) ||
            error_wrap(err, "autoColumnFormatSpec"));
}

static bool check_writable(const struct json *json, const struct index_spec *spec, struct error *err)
{
    const struct json *loader = json_get(json, "segmentLoader");
    if (loader != NULL && !text_equal(json_get_string(loader, "type", NULL), DEFAULT_SEGMENT_LOADER))
        return refuse(json, "segmentLoader", err);
    JSON_EACH(setting, json_get(json, "stringColumnFormatSpec")) {
        if (!json_is_null(setting))
            return refuse(json, "stringColumnFormatSpec", err);
    }
    return spec->dimension_codec != CODEC_NONE ||
           error_set(err, ERROR_UNSUPPORTED, "it has dimensionCompression: none, which is for metrics only");
}

static bool parse_settings(const struct json *json, struct index_spec *spec, struct error *err)
{
    *spec = (struct index_spec){
        .format = &container_v9,
        .bitmap = BITMAP_ROARING,
        .dimension_codec = CODEC_LZ4,
        .metric_codec = CODEC_LZ4,
        .complex_codec = CODEC_UNCOMPRESSED,
        .metadata_codec = CODEC_NONE,
    };
    const struct json *bitmap = json_get(json, "bitmap");
    if (bitmap != NULL && !bitmap_type_from_json(bitmap, &spec->bitmap, err))
        return refuse(json, "bitmap", err);
    if (!parse_codec(json, "dimensionCompression", &spec->dimension_codec, err) ||
        !parse_codec(json, "metricCompression", &spec->metric_codec, err) ||
        !parse_codec(json, "complexMetricCompression", &spec->complex_codec, err) ||
        !parse_codec(json, "metadataCompression", &spec->metadata_codec, err) ||
        !parse_choice(json, "longEncoding", long_encoding_names, &spec->pack_longs, err) ||
        !parse_dictionary(json, "stringDictionaryEncoding", &spec->dictionary, err))
        return false;
    if (spec->metadata_codec != CODEC_LZ4 && spec->metadata_codec != CODEC_ZSTD)
        spec->metadata_codec = CODEC_NONE;
    if (spec->complex_codec == CODEC_NONE)
        spec->complex_codec = CODEC_UNCOMPRESSED;
    return parse_auto_columns(json, spec, err) && check_writable(json, spec, err);
}

bool index_spec_parse(const struct json *json, struct index_spec *spec, struct error *err)
{
    return parse_settings(json, spec, err) || error_wrap(err, "indexSpec");
}
