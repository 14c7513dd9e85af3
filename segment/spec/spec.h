/* spec.h: reads the JSON specs of which Druid's configs and compaction states are made.
 * Tables (schema.h) declare each spec's keys and defaults once. From them come validation and three spellings. */
#pragma once

#include "common/arena.h"
#include "common/json.h"

/* What a segment holds where a partitionsSpec doesn't say. */
enum {
    SPEC_DEFAULT_ROWS = 5000000
};

/* Where in a config a fault lies, as dotted keys and list positions: "metricsSpec.2.name". */
struct key_path {
    char text[256];
};

/* A key, or the value of a `type`, that is in no table: a slip, or something from an extension or a newer Druid. */
struct unknown_name {
    struct key_path where;
    const char *name;
    bool is_type;
    bool is_sent;             /* a task is given it all the same */
    const char *const *known; /* what could stand there */
    size_t known_count;
};

struct unknown_list {
    struct unknown_name *items;
    size_t count, capacity;
};

enum spec_form {
    SPEC_NORMAL, /* for comparing: one spelling for what Druid holds equal, and only the keys that it compares */
    SPEC_TASK,   /* for sending: as every Druid reads it, with the unknown keys that its own task would get */
    SPEC_HASHED, /* byte for byte as Druid writes it to take its fingerprint */
};

struct spec_reader {
    enum spec_form form;
    struct key_path where;        /* the place being read; stays at the fault after a failure */
    struct unknown_list *unknown; /* may be NULL; the caller frees its items */
    struct arena *arena;          /* for the names in `unknown` */
    struct error *err;
};

struct spec_family;

/* A new tree in the reader's form, which the caller owns. On failure: NULL, with ERROR_CONFIG. */
struct json *spec_read(struct spec_reader *reader, const struct spec_family *family, const struct json *json);

/* Whether `actual` satisfies `wanted`; both are in normal form, or NULL. That is equality, except that `actual` may
 * hold defaults that moved between Druid's releases, and those of types that no table knows. */
bool spec_matches(const struct json *wanted, const struct json *actual);
/* The same for the members `key` of two objects. */
bool spec_member_matches(const struct json *wanted, const struct json *actual, const char *key);

/* Gives the object `spec` a copy of each member of `defaults` that it lacks. `defaults` may be NULL. */
void spec_fill(struct json *spec, const struct json *defaults);
/* Completes a state with what follows from its indexSpec: the formats of auto and string columns. */
void spec_fill_column_formats(struct json *state);
/* Sets the two defaults that moved between releases, wherever a state leaves them open. */
void spec_pin_moved_defaults(struct json *state, const char *metadata_compression, int64_t front_coding_version);

extern const struct spec_family spec_state;      /* a segment's lastCompactionState */
extern const struct spec_family spec_config;     /* the keys of a compaction config that shape segments */
extern const struct spec_family spec_projection; /* one entry of `projections` */
extern const struct spec_family spec_index;      /* an indexSpec alone */
