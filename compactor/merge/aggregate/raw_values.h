/* raw_values.h: what a sketch takes from a column of strings or numbers. As in Druid's task, the type of the input's
 * own column decides, so 42, 42.0 and "42" are three values to a sketch that hashes them. */
#pragma once

#include "compactor/merge/column/vector.h"
#include "compactor/merge/sketch/sketch.h"

struct raw_values {
    const struct aggregator *aggregator;
    const struct vector *vector;
    struct raw_text *by_id; /* for strings */
};

/* Borrows the vector, and may convert it. ERROR_UNSUPPORTED for values that Druid's task would not take. Free the
 * result either way. */
bool raw_values_prepare(struct raw_values *raw, const struct aggregator *aggregator, enum complex_type type,
                        struct vector *vector, struct error *err);
void raw_values_free(struct raw_values *raw);

/* Of a row that is not null. */
static inline size_t raw_values_count(const struct raw_values *raw, size_t row)
{
    return raw->vector->type == COLUMN_STRING ? vector_list(raw->vector, row).count : 1;
}

/* One of the row's values. False if it adds nothing, as null and "" don't. */
bool raw_values_get(const struct raw_values *raw, size_t row, size_t index, union sketch_value *value);
