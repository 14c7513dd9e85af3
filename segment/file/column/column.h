/* column.h: a column as flat arrays, whatever its encoding on disk. Reading makes this form; encoding takes it. */
#pragma once

#include "segment/file/slice.h"

#include <math.h>

#define TIME_COLUMN "__time"

enum column_type {
    COLUMN_STRING,
    COLUMN_LONG,
    COLUMN_FLOAT,
    COLUMN_DOUBLE,
    COLUMN_COMPLEX,
};

static inline bool column_type_is_numeric(enum column_type type)
{
    return type == COLUMN_LONG || type == COLUMN_FLOAT || type == COLUMN_DOUBLE;
}

enum complex_type {
    COMPLEX_NONE,
    COMPLEX_HYPER_UNIQUE, /* a cell of these is the stored bytes */
    COMPLEX_THETA_SKETCH,
    COMPLEX_HLL_SKETCH,
    COMPLEX_QUANTILES_SKETCH,
    COMPLEX_KLL_DOUBLES_SKETCH,
    COMPLEX_KLL_FLOATS_SKETCH,
    COMPLEX_TUPLE_SKETCH,
    COMPLEX_VARIANCE,
    COMPLEX_FIXED_HISTOGRAM,
    COMPLEX_APPROXIMATE_HISTOGRAM,
    COMPLEX_PAIR_STRING, /* a cell of these four is read and made with pair.h */
    COMPLEX_PAIR_LONG,
    COMPLEX_PAIR_FLOAT,
    COMPLEX_PAIR_DOUBLE,
};

/* What compaction must keep of a column, apart from its values. */
struct column_schema {
    const char *name;
    enum column_type type;
    enum complex_type complex_type; /* COMPLEX_NONE unless the type is COLUMN_COMPLEX */
    bool is_dimension;              /* false for metrics and for __time */
    bool is_auto;                   /* in the "auto" format: a single-valued string, a long or a double */
    bool is_cast;                   /* an auto column that was declared with `castToType` */
    bool has_bitmaps;               /* a classic string column with a value index; auto columns always get one */
    bool is_spatial;                /* a classic string column of points, with an R-tree beside its bitmaps */
};

/* Druid's name of the type: "STRING", "LONG", ..., and for a complex column its typeName, such as "hyperUnique". */
const char *column_type_name(const struct column_schema *schema);
/* COMPLEX_NONE if the typeName is not known. */
enum complex_type complex_type_parse(const char *name);

/* A float is held widened to a double, which is exact. A null row holds 0. */
union number {
    int64_t as_long;
    double as_double;
    uint64_t bits;
};

/* Keys that compare as Druid orders the numbers: -0.0 before 0.0, and every NaN equal and last. */
static inline uint64_t number_order_key(enum column_type type, union number number)
{
    const uint64_t sign = UINT64_C(1) << 63;
    if (type == COLUMN_LONG)
        return number.bits ^ sign;
    if (isnan(number.as_double))
        return UINT64_MAX;
    return (number.bits & sign) != 0 ? ~number.bits : number.bits | sign;
}

/* The distinct values of a string column, strictly ascending by slice_compare(). So null, if present, has id 0. */
struct dictionary {
    struct slice *values;
    uint32_t count;
    void *storage; /* what the values point into, unless that is the segment's file; may be NULL */
};

/* Rows of one column. Only the arrays of its type are set. */
struct column_values {
    size_t row_count;

    /* Strings. With `offsets` (row_count + 1 of them, from 0), row r is the list ids[offsets[r] .. offsets[r + 1]),
     * which may be empty. Without, row r is ids[r]. */
    uint32_t *ids;
    uint32_t *offsets;

    /* Longs, floats and doubles. `nulls` has a byte for each row, 1 for null; it may be NULL if no row is null. */
    union number *numbers;
    uint8_t *nulls;

    /* Complex values. */
    struct slice *cells;
    void *storage; /* what the cells point into, unless that is the segment's file; may be NULL */
};

static inline size_t column_values_id_count(const struct column_values *values)
{
    return values->offsets == NULL ? values->row_count : values->offsets[values->row_count];
}

/* Each passes all its pointers to free(), and zeroes the struct. */
void dictionary_free(struct dictionary *dictionary);
void column_values_free(struct column_values *values);
