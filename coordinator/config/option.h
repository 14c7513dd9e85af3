/* option.h: how a config key is declared. Parsing, defaults, validation, suggestions and tamp.yaml(5) all walk these
 * tables, so they cannot disagree. The tables themselves are in tables.h. */
#pragma once

#include "common/json.h"
#include "coordinator/config/node.h"

#include <stddef.h>

/* The comments give the type of the field that a value is stored in. */
enum option_type {
    OPTION_TEXT,     /* const char * */
    OPTION_PATH,     /* const char *, made absolute */
    OPTION_URL,      /* const char * */
    OPTION_BOOL,     /* bool */
    OPTION_INTEGER,  /* an integer of 32 or 64 bits */
    OPTION_BYTES,    /* int64_t */
    OPTION_NUMBER,   /* double */
    OPTION_DURATION, /* int64_t milliseconds */
    OPTION_PERIOD,   /* struct period */
    OPTION_INTERVAL, /* struct interval */
    OPTION_TIME,     /* int32_t minutes since midnight */
    OPTION_WEEKDAY,  /* int32_t, 0 for Monday */
    OPTION_ZONE,     /* const struct zone * */
    OPTION_CHOICE,   /* an enum, which counts the choices */
    OPTION_WORD,     /* const char *, one of the choices */
    OPTION_SECTION,  /* a map, whose members are stored in the same struct */
    OPTION_SPEC,     /* one of Druid's specs, which wanted_state_new() types and judges */
    OPTION_ANY,      /* passed on to Druid, typed by its looks */
    OPTION_IGNORED,  /* Druid writes it, and ignores it when it reads */
};

enum option_flag {
    OPTION_LIST = 1 << 0, /* a list of such values, or just one; the caller stores the items */
    OPTION_REQUIRED = 1 << 1,
    OPTION_NOT_EMPTY = 1 << 2,
    OPTION_OR_NAME = 1 << 3,    /* a section for which a name may stand */
    OPTION_MERGES = 1 << 4,     /* a section that merges with the defaults' and with younger rules' */
    OPTION_DROPS_DATA = 1 << 5, /* refused in `defaults` */
    OPTION_DEFAULTS = 1 << 6,   /* this is `defaults` */
};

struct option {
    const char *name;
    enum option_type type;
    unsigned flags;
    size_t offset, size;                /* of its field: see OPTION_FIELD. A size of 0 stores nothing */
    const char *fallback;               /* the default, as it would be written */
    const char *min, *max;              /* inclusive, as they would be written */
    const char *const *choices;         /* ends with NULL; "" skips a value of the enum */
    const struct option_table *members; /* of a section */
    const char *only_for;               /* the option exists only where the map's `type` is this */
    const char *help; /* whole sentences, with `code` in backquotes; NULL keeps it out of the manual */
};

#define OPTION_FIELD(type, field) .offset = offsetof(type, field), .size = sizeof(((type *)NULL)->field)
#define OPTION_CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* What a key that is not in the table is. A near miss of one that is there is an error in any case. */
enum unknown_key {
    UNKNOWN_KEY_FAILS,  /* the map is ours */
    UNKNOWN_KEY_WARNS,  /* the map is Druid's, and a newer Druid may have added the key */
    UNKNOWN_KEY_PASSES, /* the map is open to any key, or wanted_state_new() reports it */
};

struct option_table {
    const struct option *options;
    size_t count;
    enum unknown_key unknown;
    const struct option_table *more; /* further options of the same map, or NULL */
};

#define OPTION_TABLE(array, unknown_key)                                                                               \
    {                                                                                                                  \
        .options = (array), .count = COUNT_OF(array), .unknown = (unknown_key)                                         \
    }

/* The table's options by position, going on into `more`; NULL past the last. */
const struct option *option_at(const struct option_table *table, size_t position);
/* The option `name` of a map whose `type` is `map_type` (may be NULL); NULL if there is none. */
const struct option *option_find(const struct option_table *table, const char *name, const char *map_type);

struct option_reader {
    struct arena *arena; /* for the text that is stored */
    const char *folder;  /* where relative paths start */
    /* Takes each warning, located like an error. With NULL, unknown keys are not looked at: they have been before. */
    void (*warn)(void *context, const struct error *warning);
    void *context;
    bool trusts_keys; /* Druid wrote this map, so a near miss is only a warning */
    bool in_defaults;
};

/* Checks `map` (NULL counts as empty) against the table. Stores each value or its default in `*target`, unless that is
 * NULL; a field with neither is left alone. Returns the map as JSON with each value typed by its option, the known keys
 * in the table's order, and nulls left out. The caller owns it. On failure: NULL. */
struct json *option_read(const struct option_reader *reader, const struct option_table *table, const struct node *map,
                         void *target, struct error *err);
/* Says that the setting at `node` drops data. Always false. */
bool option_refuse_in_defaults(const struct node *node, struct error *err);
