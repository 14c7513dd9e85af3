/* column.h: a column as flat arrays, whatever its encoding on disk. Reading makes this form; encoding takes it. */
#pragma once

#include "segment/file/index_spec.h"
#include "segment/file/slice.h"

#include <math.h>

#define TIME_COLUMN "__time"
#define JSON_TYPE_NAME "COMPLEX<json>"

enum column_type {
    COLUMN_STRING,
    COLUMN_LONG,
    COLUMN_FLOAT,
    COLUMN_DOUBLE,
    COLUMN_COMPLEX,
    COLUMN_NESTED, /* arrays, a variant or json: see nested.h */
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

/* The type of a value in an auto column. A set of them is Druid's type mask. */
enum value_type {
    VALUE_NULL = 0,
    VALUE_STRING = 0x01,
    VALUE_LONG = 0x04,
    VALUE_DOUBLE = 0x08,
    VALUE_STRING_ARRAY = 0x10,
    VALUE_LONG_ARRAY = 0x20,
    VALUE_DOUBLE_ARRAY = 0x40,
    VALUE_TYPELESS_ARRAY = 0x80, /* empty or all null; never stored */

    VALUE_SCALARS = VALUE_STRING | VALUE_LONG | VALUE_DOUBLE,
    VALUE_ARRAYS = VALUE_STRING_ARRAY | VALUE_LONG_ARRAY | VALUE_DOUBLE_ARRAY,
};

/* What compaction must keep of a column, apart from its values. */
struct column_schema {
    const char *name;
    enum column_type type;
    enum complex_type complex_type; /* COMPLEX_NONE unless the type is COLUMN_COMPLEX */
    bool is_dimension;              /* false for metrics and for __time */
    bool is_auto;                   /* in the "auto" format: a single-valued string, a long, a double or nested */
    bool is_cast;                   /* an auto column that was declared with `castToType` */
    bool has_bitmaps;               /* a classic string column with a value index; auto columns always get one */
    bool is_spatial;                /* a classic string column of points, with an R-tree beside its bitmaps */

    /* Of a nested column. Unless it is cast, the writer sets the first two anew from the values. */
    enum value_type logical_type; /* the widest among its values; VALUE_NULL for json */
    bool is_variant;              /* its values are of several types */
    bool has_old_spelling;        /* its paths spell an empty key as releases before 37 do */

    bool has_format; /* an auto column with its own `format`; any other follows the indexSpec */
    struct auto_column_spec format;
};

static inline bool column_is_json(const struct column_schema *schema)
{
    return schema->type == COLUMN_NESTED && schema->logical_type == VALUE_NULL;
}

/* Druid's name of the type: "STRING", "ARRAY<LONG>", ..., and for a complex column its typeName, such as "hyperUnique".
 */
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
    /* With masks alone, so that loops over it can use vector instructions. */
    const uint64_t sign = UINT64_C(1) << 63, infinity = UINT64_C(0x7FF) << 52;
    uint64_t if_fraction = -(uint64_t)(type != COLUMN_LONG);
    uint64_t if_negative = -(number.bits >> 63), if_nan = -((infinity - (number.bits & ~sign)) >> 63);
    return (number.bits ^ (sign | (if_negative & if_fraction))) | (if_nan & if_fraction);
}

/* Orders two ids. For qsort. */
static inline int id_compare(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* The distinct values of a string column, strictly ascending by slice_compare(). So null, if present, has id 0. */
struct dictionary {
    struct slice *values;
    uint32_t count;
    void *storage; /* what the values point into, unless that is the segment's file; NULL, or a paged array */
};

/* Blocks of memory, of which any may be NULL. */
struct storage_pieces {
    void **items;
    size_t count;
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
    struct slice *cells;          /* this and the next may be paged arrays; see pager.h */
    void *storage;                /* what the cells point into, unless that is the segment's file; may be NULL */
    struct storage_pieces pieces; /* or these, where several threads made the cells */

    struct nested_values *nested;
};

static inline size_t column_values_id_count(const struct column_values *values)
{
    return values->offsets == NULL ? values->row_count : values->offsets[values->row_count];
}

/* Each frees all that it points to, and zeroes the struct. */
void dictionary_free(struct dictionary *dictionary);
void storage_pieces_free(struct storage_pieces *pieces);
void column_values_free(struct column_values *values);
