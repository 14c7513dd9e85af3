/* predicate.h: a filter on one column: selector, equals, null, in, inType, bound or range.
 * Druid's ingestion picks the comparison by the type of each value, so one predicate may compare text in one input and
 * numbers in the next. */
#pragma once

#include "compactor/merge/filter/row_filter.h"

struct predicate;

/* As row_filter_parse(). */
const struct predicate *predicate_parse(const struct json *json, struct arena *arena, struct error *err);
const char *predicate_column(const struct predicate *predicate);
/* Sets an `enum truth` for each row. A list is as true as its truest value. May change the vector's type. */
bool predicate_apply(const struct predicate *predicate, struct vector *vector, uint8_t *truths, struct error *err);
