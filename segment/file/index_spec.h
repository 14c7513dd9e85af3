/* index_spec.h: which encodings to write; Druid's `indexSpec`. */
#pragma once

#include "common/json.h"
#include "segment/file/options.h"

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

/* As an indexSpec names it. */
const char *codec_name(enum codec codec);

struct dictionary_spec {
    uint8_t bucket_size; /* 0 for a plain dictionary; else it is front-coded, and this is a power of two */
    uint8_t version;     /* of the front coding: 0 or 1 */
};

/* Since which release of Druid a column's descriptor has a `columnFormatSpec` like this one. */
enum stated_since {
    STATED_NEVER,
    STATED_SINCE_35,
    STATED_SINCE_36, /* with the types of the indexes */
};

/* An auto column's `columnFormatSpec`, or the indexSpec's `autoColumnFormatSpec`, with nothing left open. */
struct auto_column_spec {
    enum stated_since stated_since;
    struct dictionary_spec dictionary;
    enum codec id_codec; /* always one that compresses */
    enum codec long_codec;
    enum codec double_codec;
    bool pack_longs;

    /* The rest is for json. */
    struct dictionary_spec path_dictionary;
    enum codec document_codec;
    bool has_plain_path_ids; /* only a path's ids can be left uncompressed */
    bool lacks_documents;    /* objectStorageEncoding: none */
    bool longs_index_only_nulls;
    bool doubles_index_only_nulls;
};

#define AUTO_COLUMN_DEFAULTS                                                                                           \
    ((struct auto_column_spec){                                                                                        \
        .id_codec = CODEC_LZ4, .long_codec = CODEC_LZ4, .double_codec = CODEC_LZ4, .document_codec = CODEC_LZ4})

/* Changes what `json`, which may be NULL, sets. ERROR_UNSUPPORTED names a key or a value that is not known. */
bool auto_column_spec_parse(const struct json *json, struct auto_column_spec *spec, struct error *err);
/* As a descriptor has it. The caller owns the result. */
struct json *auto_column_spec_to_json(const struct auto_column_spec *spec, enum bitmap_type bitmap);
/* The oldest releases that can read a json column written so. STATED_NEVER if all can. */
enum stated_since auto_column_spec_needs(const struct auto_column_spec *spec);

struct index_spec {
    const struct container_format *format; /* Druid's indexSpec has no say in it; parsing sets v9 */
    struct pager *pager;                   /* nor in this: it holds the encoded columns; NULL for the heap */
    enum compression compression;          /* nor in this, which parsing sets to fast */
    struct syncer *syncer;                 /* nor in this: it gets the files as they are written; may be NULL */
    bool streams_columns;                  /* see column_encode() */
    const struct segment_reader *earlier;  /* likewise */
    enum bitmap_type bitmap;
    enum codec dimension_codec; /* ids of strings */
    enum codec metric_codec;    /* numbers, in dimensions and __time too */
    enum codec complex_codec;
    enum codec metadata_codec; /* of a v10 header: none, lz4 or zstd */
    bool pack_longs;           /* longEncoding: auto */
    struct dictionary_spec dictionary;
    struct auto_column_spec auto_columns;
    /* For files that hold only some of a segment's rows: json stays json, even if these rows would fit a plainer
     * layout. */
    bool keeps_documents;
};

/* `json` may be NULL, which gives Druid's defaults. ERROR_UNSUPPORTED names a setting that can't be written. */
bool index_spec_parse(const struct json *json, struct index_spec *spec, struct error *err);
