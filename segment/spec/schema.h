/* schema.h: how the tables of this folder describe Druid's specs. Every list of entries ends with a zeroed one. */
#pragma once

#include "segment/spec/spec.h"

enum field_kind {
    FIELD_TEXT, /* numbers and booleans become text, as in Druid */
    FIELD_BOOL,
    FIELD_INTEGER,
    FIELD_ROWS, /* an integer above 0; -1 means absent */
    FIELD_DECIMAL,
    FIELD_CHOICE,
    FIELD_GRANULARITY,
    FIELD_INTERVAL,
    FIELD_SPEC,
    FIELD_ANY,
    FIELD_IGNORED, /* known, and dropped */
};

enum field_flag {
    REQUIRED = 1 << 0, /* a list must also have an entry */
    LIST = 1 << 1,
    SET = 1 << 2,        /* a list whose order and repeats don't count, and which may hold null */
    UNCOMPARED = 1 << 3, /* absent from the normal form */
    /* How Druid writes it: */
    WRITES_NULL = 1 << 4,
    OMITS_DEFAULT = 1 << 5,
    DERIVED = 1 << 6, /* always its default, and written after the others; only the hashed form has it */
};

struct spec_field {
    const char *key;
    enum field_kind kind;
    unsigned flags;
    const char *fallback;             /* the default, as JSON */
    const char *const *choices;       /* FIELD_CHOICE: as Druid writes them; read in any case */
    const struct spec_family *family; /* FIELD_SPEC */
    const char *alias;                /* an older key for the same */
};

struct spec_type {
    const char *const *names; /* values of `type` that share these fields; NULL in a family without types */
    const struct spec_field *fields;
    /* Checks and rewrites what a table can't express, once the fields are read into `spec`. May be NULL. */
    bool (*finish)(struct spec_reader *reader, struct json *spec);
};

struct spec_family {
    const struct spec_type *types;
    const char *default_type;
    const char *text_key; /* a bare string stands for an object with this one key */
    bool open;            /* extensions add types, so unknown ones pass as they are */
    bool partial;         /* its unknown keys are another module's business */
    bool closed;          /* Druid's auto-compaction ignores its unknown keys, so no task is given them */
};

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIELDS(...) ((const struct spec_field[]){__VA_ARGS__, {0}})
#define NO_FIELDS ((const struct spec_field[]){{0}})
#define TYPES(...) ((const struct spec_type[]){__VA_ARGS__, {0}})

/* For finish(): a fault at `key` below the current spec, or at the spec itself for NULL. Returns false. */
PRINTF_LIKE(3) bool spec_fail(struct spec_reader *reader, const char *key, const char *format, ...);
/* For finish(): the member, to change it. NULL if absent or null. */
struct json *spec_member(struct json *spec, const char *key);
/* For finish(): checks the column type in `key`, if any, and spells it as Druid does. */
bool spec_finish_column_type(struct spec_reader *reader, struct json *spec, const char *key);
/* The `pathParts` of a JSONPath such as $.a[0]. NULL if it is in no form that is known here. */
struct json *spec_parse_json_path(const char *path);
/* Converts a scalar to `kind` as Druid would. NULL if it can't be. */
struct json *spec_convert(const struct json *value, enum field_kind kind);
/* Sorts a list of scalars and drops its repeats. */
void spec_make_set(struct json *list);
/* Marks an object whose defaults we don't know, so that spec_matches() asks only for the keys that it has. */
void spec_mark_opaque(struct json *spec);
/* Orders members as Druid's fingerprint does: `type`, the others by name, then the derived ones of `fields`. */
void spec_sort_members(struct json *spec, const struct spec_field *fields);

extern const struct spec_family spec_partitions;
extern const struct spec_family spec_column_format;
extern const struct spec_family spec_aggregator;
extern const struct spec_family spec_filter;
extern const struct spec_family spec_column_reference;
extern const struct spec_family spec_opaque;
