/* function.h: the operators and functions that expressions may call. Each is one row in a table. */
#pragma once

#include "compactor/merge/expression/value.h"

/* A node of an expression that is ready to run. */
struct prepared_node {
    const struct expression_node *syntax;
    const struct expression_function *function; /* NULL for a constant and for a column */
    struct prepared_node *arguments;
    bool is_constant;
    struct expression_value constant;
    const void *settings; /* from the function's `prepare` */
};

/* The row that is being evaluated. */
struct expression_row {
    const struct expression_value *columns; /* in the order of the expression's own */
    struct arena *arena;                    /* for the text that functions make */
    struct error *err;
};

enum function_flag {
    FUNCTION_IS_LAZY = 1 << 0,        /* it evaluates its arguments itself, as far as it needs them */
    FUNCTION_PASSES_NULL = 1 << 1,    /* it is null if any argument is, and is then not called */
    FUNCTION_TAKES_DOCUMENT = 1 << 2, /* an argument may be a json column */
};

struct expression_function {
    const char *name;
    size_t min_arguments, max_arguments;
    unsigned flags;
    int variant; /* for functions that share their `apply` */
    /* It may change `arguments`, which a lazy one doesn't get. `*result` is null at first. */
    bool (*apply)(const struct prepared_node *node, struct expression_value *arguments,
                  const struct expression_row *row, struct expression_value *result);
    /* Sets `settings` from the arguments after the first, which are then all constant. May be NULL. */
    bool (*prepare)(struct prepared_node *node, struct arena *arena, struct error *err);
};

/* Each ends with a row that has no name. */
extern const struct expression_function expression_operators[], expression_functions[];

bool expression_evaluate(const struct prepared_node *node, const struct expression_row *row,
                         struct expression_value *result);

/* For `prepare`: an argument that is a string constant, or NULL; and one that names a scalar type. */
const char *prepared_text_argument(const struct prepared_node *node, size_t index, struct arena *arena);
bool prepared_type_argument(const struct prepared_node *node, size_t index, struct arena *arena,
                            enum expression_type *type, struct error *err);

/* In json_value.c. */
bool json_value_prepare(struct prepared_node *node, struct arena *arena, struct error *err);
bool json_value_apply(const struct prepared_node *node, struct expression_value *arguments,
                      const struct expression_row *row, struct expression_value *result);
