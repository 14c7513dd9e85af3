/* virtual_column.h: a column that a projection computes from those of its base table. */
#pragma once

#include "compactor/merge/expression/evaluate.h"
#include "segment/granularity.h"

struct virtual_column {
    const char *name;
    bool has_type; /* its outputType or expectedType */
    enum column_type type;
    const char *const *inputs; /* the columns that it reads */
    size_t input_count;

    /* An expression has these two, and a `nested-field` column the third. */
    const struct expression *syntax;
    const struct prepared_expression *expression;
    const struct json *path_parts;
};

/* `json` is in the hashed form of spec.h, and is borrowed. ERROR_UNSUPPORTED for what can't be evaluated. */
bool virtual_column_read(const struct json *json, struct arena *arena, struct virtual_column *column,
                         struct error *err);
/* Whether it is __time, or __time floored to a period in UTC with no origin. */
bool virtual_column_floors_time(const struct virtual_column *column, struct granularity *granularity);
/* For every row of the table, as a dimension of `type` takes it in. The vector borrows nothing. The caller frees it,
 * also after a failure. */
bool virtual_column_evaluate(const struct virtual_column *column, const struct input *table, enum column_type type,
                             struct vector *vector, struct error *err);
