/* filter.h: one of Druid's filters as a tree of typed values, for the planner and the merge alike.
 * A tree never changes once read, so threads may share it. */
#pragma once

#include "common/json.h"
#include "segment/interval.h"
#include "segment/spec/expression.h"

enum filter_type {
    FILTER_AND,
    FILTER_OR,
    FILTER_NOT,
    FILTER_IS_TRUE,
    FILTER_IS_FALSE,
    FILTER_TRUE,
    FILTER_FALSE,
    FILTER_NULL,
    FILTER_SELECTOR,
    FILTER_EQUALS,
    FILTER_IN,
    FILTER_IN_TYPE,
    FILTER_BOUND,
    FILTER_RANGE,
    FILTER_LIKE,
    FILTER_REGEX,
    FILTER_INTERVAL,
    FILTER_ARRAY_CONTAINS_ELEMENT,
    FILTER_EXPRESSION,
    FILTER_OTHER, /* known by its name and columns alone; it always has a `problem` */
    FILTER_TYPE_COUNT,
};

/* Only true keeps a row. In this order, `and` is the least of its fields and `or` the greatest. */
enum truth {
    TRUTH_FALSE,
    TRUTH_UNKNOWN,
    TRUTH_TRUE,
};

/* A string, or a number as it was written. A NUL follows the bytes, and may be among them. */
struct filter_value {
    const char *text; /* NULL for null */
    size_t size;
    bool is_number;
};

struct filter_bound {
    struct filter_value value; /* null if there is no bound on this side */
    bool is_open;
};

struct filter {
    enum filter_type type;
    const char *type_name;
    const struct json *json; /* what it was read from, for messages */
    /* NULL, or why its meaning is not known, as in "it has no dimension". Then only the columns below can be trusted.
     */
    const char *problem;

    const struct filter *fields; /* and, or; one for not, istrue and isfalse */
    size_t field_count;
    const char *const *columns; /* that it reads itself: one, but for expression and columnComparison */
    size_t column_count;

    const char *value_type;            /* matchValueType or elementMatchValueType; NULL in the older, untyped filters */
    const struct filter_value *values; /* to equal: one, but for in and inType. For the filter `null`, a null */
    size_t value_count;
    struct filter_bound lower, upper; /* bound and range */
    bool orders_as_numbers;           /* bound */
    struct filter_value pattern;      /* like and regex */
    struct filter_value escape;       /* like */
    const struct interval *intervals;
    size_t interval_count;
    const struct expression *expression;
};

/* Never fails: a part that it can't read gets a `problem`. The result lives in `arena`, and borrows from `json`. */
NEVER_NULL const struct filter *filter_read(const struct json *json, struct arena *arena);

/* What the filter makes of a row in which all of its columns are null or missing. False if that is not known. */
bool filter_truth_of_nulls(const struct filter *filter, enum truth *truth);
