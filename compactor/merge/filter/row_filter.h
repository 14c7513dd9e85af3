/* row_filter.h: the filter of a transformSpec, with the three-valued logic and the coercions of Druid's ingestion. */
#pragma once

#include "common/arena.h"
#include "compactor/merge/input.h"

/* In this order, `and` is the least of its terms and `or` the greatest. Only true rows are kept. */
enum truth {
    TRUTH_FALSE,
    TRUTH_UNKNOWN,
    TRUTH_TRUE,
};

struct row_filter;

/* The result lives in `arena` and borrows from `json`. NULL, with ERROR_UNSUPPORTED, for a filter of another kind. */
const struct row_filter *row_filter_parse(const struct json *json, struct arena *arena, struct error *err);
/* Sets an `enum truth` for each row of the input. ERROR_UNSUPPORTED for a comparison whose result in Druid is not
 * certain. Safe from any thread. */
bool row_filter_apply(const struct row_filter *filter, const struct input *input, uint8_t *truths, struct error *err);
