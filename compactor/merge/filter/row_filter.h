/* row_filter.h: applies a filter to rows, with the three-valued logic and the coercions of Druid's ingestion. */
#pragma once

#include "compactor/merge/column_source.h"
#include "segment/spec/filter.h"

struct row_filter;

/* The result lives in `arena` and borrows the filter. On failure: NULL, with ERROR_UNSUPPORTED. Reads no data. */
const struct row_filter *row_filter_prepare(const struct filter *filter, struct arena *arena, struct error *err);

/* Sets an `enum truth` for each row. ERROR_UNSUPPORTED for a comparison whose result in Druid is not certain.
 * Safe from any thread. */
bool row_filter_apply(const struct row_filter *filter, const struct column_source *source, uint8_t *truths,
                      struct error *err);
