#include "segment/file/index_spec.h"

#include "common/text.h"
#include "segment/file/container/container.h"
#include "segment/file/encoding/bitmap.h"

enum {
    DEFAULT_BUCKET_SIZE = 4,
    MAX_BUCKET_SIZE = 128,
    DEFAULT_FRONT_CODING = 1,
};

static bool refuse(const struct json *json, const char *key, struct error *err)
{
    char *value = json_print(json_get(json, key));
    error_fill(err, ERROR_UNSUPPORTED, "the indexSpec has %s: %s, which only Druid can write", key, value);
    free(value);
    return false;
}

/* In these three, an absent setting leaves the value as it is. */

static bool parse_codec(const struct json *json, const char *key, enum codec *codec, struct error *err)
{
    static const char *const names[] = {"lzf", "lz4", "zstd", "none", "uncompressed"};
    static const enum codec codecs[] = {CODEC_LZF, CODEC_LZ4, CODEC_ZSTD, CODEC_NONE, CODEC_UNCOMPRESSED};
    if (json_get(json, key) == NULL)
        return true;
    int found = text_find(json_get_string(json, key, ""), names, COUNT_OF(names));
    if (found < 0)
        return refuse(json, key, err);
    *codec = codecs[found];
    return true;
}

static bool parse_long_encoding(const struct json *json, const char *key, bool *pack_longs, struct error *err)
{
    static const char *const names[] = {[false] = "longs", [true] = "auto"};
    if (json_get(json, key) == NULL)
        return true;
    int found = text_find(json_get_string(json, key, ""), names, COUNT_OF(names));
    *pack_longs = found == true;
    return found >= 0 || refuse(json, key, err);
}

static bool parse_dictionary(const struct json *json, struct dictionary_spec *spec, struct error *err)
{
    static const char *const names[] = {[false] = "utf8", [true] = "frontCoded"};
    const char *key = "stringDictionaryEncoding";
    const struct json *encoding = json_get(json, key);
    if (encoding == NULL)
        return true;
    int found = text_find(json_get_string(encoding, "type", ""), names, COUNT_OF(names));
    int64_t bucket_size = json_get_int64(encoding, "bucketSize", DEFAULT_BUCKET_SIZE);
    int64_t version = json_get_int64(encoding, "formatVersion", DEFAULT_FRONT_CODING);
    if (found < 0 || __builtin_popcountll((uint64_t)bucket_size) != 1 || (uint64_t)bucket_size > MAX_BUCKET_SIZE ||
        (uint64_t)version > 1)
        return refuse(json, key, err);
    *spec = found ? (struct dictionary_spec){(uint8_t)bucket_size, (uint8_t)version} : (struct dictionary_spec){0};
    return true;
}

/* Its other settings are for nested json. */
static bool parse_auto_columns(const struct json *json, struct index_spec *spec, struct error *err)
{
    struct auto_column_spec *columns = &spec->auto_columns;
    *columns = (struct auto_column_spec){
        .dictionary = spec->dictionary,
        .id_codec = spec->dimension_codec,
        .long_codec = spec->metric_codec,
        .double_codec = spec->metric_codec,
        .pack_longs = spec->pack_longs,
    };
    if (!parse_dictionary(json, &columns->dictionary, err) ||
        !parse_codec(json, "dictionaryEncodedColumnCompression", &columns->id_codec, err) ||
        !parse_codec(json, "longColumnCompression", &columns->long_codec, err) ||
        !parse_codec(json, "doubleColumnCompression", &columns->double_codec, err) ||
        !parse_long_encoding(json, "longColumnEncoding", &columns->pack_longs, err))
        return false;
    if (columns->id_codec == CODEC_NONE || columns->id_codec == CODEC_UNCOMPRESSED)
        columns->id_codec = CODEC_LZ4; /* the format has no plain ids, and Druid does the same */
    return true;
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
           error_set(err, ERROR_UNSUPPORTED, "the indexSpec has dimensionCompression: none, which is for metrics only");
}

bool index_spec_parse(const struct json *json, struct index_spec *spec, struct error *err)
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
        !parse_long_encoding(json, "longEncoding", &spec->pack_longs, err) ||
        !parse_dictionary(json, &spec->dictionary, err))
        return false;
    if (spec->metadata_codec != CODEC_LZ4 && spec->metadata_codec != CODEC_ZSTD)
        spec->metadata_codec = CODEC_NONE;
    if (spec->complex_codec == CODEC_NONE)
        spec->complex_codec = CODEC_UNCOMPRESSED;
    return parse_auto_columns(json_get(json, "autoColumnFormatSpec"), spec, err) && check_writable(json, spec, err);
}
