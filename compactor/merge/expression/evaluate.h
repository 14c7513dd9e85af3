/* evaluate.h: runs an expression on rows as Druid's ingestion does. Where Druid would fail, or its result is not
 * certain, these functions fail with ERROR_UNSUPPORTED. Safe from any thread. */
#pragma once

#include "compactor/merge/column_source.h"
#include "segment/spec/filter.h"

struct prepared_expression;

/* Finds the functions, and works out the parts that read no column. The result lives in `arena` and borrows the
 * expression. On failure: NULL. */
const struct prepared_expression *expression_prepare(const struct expression *expression, struct arena *arena,
                                                     struct error *err);

/* As a filter: sets an `enum truth` for each row. */
bool expression_truths(const struct prepared_expression *expression, const struct column_source *source,
                       uint8_t *truths, struct error *err);

/* As a virtual column that a dimension of `type` takes in: a string, a long, a float or a double. The vector borrows
 * nothing. The caller frees it, also after a failure. */
bool expression_vector(const struct prepared_expression *expression, const struct column_source *source,
                       enum column_type type, struct vector *vector, struct error *err);
