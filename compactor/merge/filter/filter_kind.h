/* filter_kind.h: what each kind of filter gives to row_filter.c, whose table has a row for each type.
 * Druid's ingestion picks the comparison by the type of each value, so one filter may compare text in one input and
 * numbers in the next. */
#pragma once

#include "compactor/merge/filter/row_filter.h"

/* Sets one of the two functions that judge. */
struct filter_kind {
    /* What the others take as `prepared`, in `arena`. NULL, with ERROR_UNSUPPORTED, if it can't be done exactly. */
    const void *(*prepare)(const struct filter *filter, struct arena *arena, struct error *err);
    /* For a filter on one column. May change the vector's type. */
    bool (*judge_column)(const void *prepared, struct vector *vector, uint8_t *truths, struct error *err);
    bool (*judge_rows)(const void *prepared, const struct column_source *source, uint8_t *truths, struct error *err);
};

extern const struct filter_kind logic_filter_kind, comparison_filter_kind, interval_filter_kind, pattern_filter_kind,
    expression_filter_kind;

static inline enum truth truth_of(bool holds)
{
    return holds ? TRUTH_TRUE : TRUTH_FALSE;
}

static inline struct slice slice_of_filter_value(struct filter_value value)
{
    return (struct slice){(const uint8_t *)value.text, value.size};
}

/* Gives each row of a string vector the truth of its value's id. A list is as true as its truest value. */
void filter_spread_truths(const struct vector *vector, const uint8_t *by_id, uint8_t *truths);
