/* expression.h: the syntax of Druid's expressions, without lambdas and array literals. */
#pragma once

#include "common/arena.h"

enum {
    EXPRESSION_MAX_BYTES = 64 * 1024,
    EXPRESSION_MAX_DEPTH = 200, /* of the tree: each operator of a chain such as a + b + c counts */
    EXPRESSION_MAX_COLUMNS = 256,
};

enum expression_kind {
    EXPRESSION_NULL,
    EXPRESSION_LONG,
    EXPRESSION_DOUBLE,
    EXPRESSION_STRING,
    EXPRESSION_COLUMN,
    EXPRESSION_CALL,
};

struct expression_node {
    enum expression_kind kind;
    int64_t as_long;
    double as_double;
    /* A string, which may hold NUL; a column's name; or what is called: a function in lower case, or an operator such
     * as "<=". With one argument, "-" negates. */
    const char *text;
    size_t size;
    size_t column; /* its place in the expression's `columns` */
    const struct expression_node *const *arguments;
    size_t argument_count;
    size_t depth; /* 0 without arguments */
};

struct expression {
    const struct expression_node *root;
    const char *const *columns; /* each that it reads, once */
    size_t column_count;
};

/* `text` is as a JSON tree holds it. The result lives in `arena`. On failure: NULL, with ERROR_UNSUPPORTED and the
 * offset, or ERROR_LIMIT. Any function's name is taken. */
const struct expression *expression_parse(const char *text, struct arena *arena, struct error *err);

/* Whether it is sure to give null where all of its columns are null. */
bool expression_is_null_for_nulls(const struct expression_node *node);
