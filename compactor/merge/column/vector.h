/* vector.h: some rows of one column in memory, with their type, and the ways to reshape them.
 * Unlike a stored column, a vector has no empty lists: those are lists of one null, as Druid's task makes them. */
#pragma once

#include "common/error.h"
#include "segment/file/column/nested.h"
#include "segment/file/reader.h"

/* Owns its arrays. The bytes of strings and cells may be borrowed, from a segment's file or from another vector. */
struct vector {
    enum column_type type;
    enum complex_type complex_type;
    struct dictionary dictionary;
    struct column_values values;
};

/* A row of a string vector: one id or more. */
struct id_list {
    uint32_t *ids;
    size_t count;
};

static inline struct id_list vector_list(const struct vector *vector, size_t row)
{
    const struct column_values *values = &vector->values;
    if (values->offsets == NULL)
        return (struct id_list){&values->ids[row], 1};
    return (struct id_list){&values->ids[values->offsets[row]], values->offsets[row + 1] - values->offsets[row]};
}

static inline bool vector_is_numeric(const struct vector *vector)
{
    return column_type_is_numeric(vector->type);
}

/* A list of several values is not null, whatever they are. */
static inline bool vector_is_null(const struct vector *vector, size_t row)
{
    if (vector_is_numeric(vector))
        return vector->values.nulls != NULL && vector->values.nulls[row] != 0;
    if (vector->type == COLUMN_COMPLEX)
        return vector->values.cells[row].data == NULL;
    if (vector->type == COLUMN_NESTED)
        return nested_is_null(vector->values.nested, row);
    struct id_list list = vector_list(vector, row);
    return list.count == 1 && vector->dictionary.values[list.ids[0]].data == NULL;
}

/* Whether it is like one from vector_of_nulls(). */
static inline bool vector_is_all_null(const struct vector *vector)
{
    return vector->type == COLUMN_STRING && vector->values.offsets == NULL && vector->dictionary.count == 1 &&
           vector->dictionary.values[0].data == NULL;
}

/* Some rows of a stored column. The caller frees the vector, also after a failure. */
bool vector_read(const struct segment_reader *reader, const struct column_info *column, size_t first_row,
                 size_t row_count, struct vector *vector, struct error *err);
/* The same for a string column, with only the values that the rows use. The others are not even checked. Unless
 * `chosen` is NULL, it lists the only rows that are wanted, counted from the first. */
bool vector_read_used_strings(const struct segment_reader *reader, const struct column_info *column, size_t first_row,
                              size_t row_count, const struct id_list *chosen, struct vector *vector, struct error *err);
/* A string vector of nulls, which is how a missing column reads. */
struct vector vector_of_nulls(size_t row_count);
/* Frees and zeroes. */
void vector_free(struct vector *vector);
size_t vector_count_nulls(const struct vector *vector);

/* Makes a stored column a vector: fills its empty lists, and drops its offsets if no row has several values. */
void vector_settle_lists(struct vector *vector);

/* The given rows, in that order. The result's dictionary holds only the values that it uses; it borrows their bytes. */
struct vector vector_gather(const struct vector *vector, const uint32_t *rows, size_t count);
/* The same for rows that have every value of the vector, or NULL for all rows as they are. The dictionary moves to the
 * result, and the vector is left empty. */
struct vector vector_reorder(struct vector *vector, const uint32_t *rows, size_t count);
/* Drops the dictionary's unused values; true if there were any. */
bool vector_prune(struct vector *vector);
/* Copies borrowed bytes, so that the vector stands alone and holds no more than it needs. */
void vector_detach(struct vector *vector);
/* False for a kind that never does. */
bool vector_may_borrow(const struct vector *vector);

enum conversion {
    CONVERT_AS_DIMENSION, /* what is no number becomes null */
    CONVERT_AS_METRIC,    /* what is no number would fail Druid's task */
};

/* Changes the type as Druid's ingestion does. ERROR_UNSUPPORTED for a value whose fate there is not certain. */
bool vector_convert(struct vector *vector, enum column_type type, enum conversion conversion, struct error *err);
