/* filter_loss.h: what can be told about the rows that a filter drops, without reading any. */
#pragma once

#include "segment/loss/input_schema.h"
#include "segment/spec/filter.h"

/* Adds the columns that it reads, and sorts the list. The names are the filter's own. */
void filter_list_columns(const struct filter *filter, struct column_names *names);

/* Whether no row can pass once the columns of the sorted list are missing, although one could if they were there.
 * PERHAPS if that rests on a part which reads a missing column, and whose meaning for a null is not known. */
enum certainty filter_needs_columns(const struct filter *filter, const struct column_names *missing);

/* Druid's filters are three-valued, so a `not` drops the rows in which its column is null too. Adds those columns, and
 * returns the filter that keeps such rows, which the caller owns. NULL if there are none. */
struct json *filter_keeping_nulls(const struct filter *filter, struct column_names *columns);
