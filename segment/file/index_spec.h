/* index_spec.h: which encodings to write; Druid's `indexSpec`. */
#pragma once

#include "common/json.h"

#define DEFAULT_SEGMENT_LOADER "mMapSegmentFactory"

/* The values are Druid's ids. */
enum codec {
    CODEC_LZF = 0x00,
    CODEC_LZ4 = 0x01,
    CODEC_ZSTD = 0x02,
    CODEC_NONE = 0xFE, /* not even cut into blocks; for numbers only */
    CODEC_UNCOMPRESSED = 0xFF,
};

enum bitmap_type {
    BITMAP_ROARING,
    BITMAP_CONCISE,
};

struct dictionary_spec {
    uint8_t bucket_size; /* 0 for a plain dictionary; else it is front-coded, and this is a power of two */
    uint8_t version;     /* of the front coding: 0 or 1 */
};

/* `autoColumnFormatSpec`; what it leaves out follows the rest of the indexSpec. */
struct auto_column_spec {
    struct dictionary_spec dictionary;
    enum codec id_codec; /* always one that compresses */
    enum codec long_codec;
    enum codec double_codec;
    bool pack_longs;
};

struct index_spec {
    const struct container_format *format; /* Druid's indexSpec has no say in it; parsing sets v9 */
    enum bitmap_type bitmap;
    enum codec dimension_codec; /* ids of strings */
    enum codec metric_codec;    /* numbers, in dimensions and __time too */
    enum codec complex_codec;
    enum codec metadata_codec; /* of a v10 header: none, lz4 or zstd */
    bool pack_longs;           /* longEncoding: auto */
    struct dictionary_spec dictionary;
    struct auto_column_spec auto_columns;
};

/* `json` may be NULL, which gives Druid's defaults. ERROR_UNSUPPORTED names a setting that can't be written. */
bool index_spec_parse(const struct json *json, struct index_spec *spec, struct error *err);
