/* operators.c: arithmetic, comparisons and logic. */
#include "compactor/merge/expression/function.h"

/* What a comparison is true for. */
enum {
    LESS = 1 << 0,
    EQUAL = 1 << 1,
    GREATER = 1 << 2,
};

static bool fail_as_druid(const struct prepared_node *node, const char *what, const struct expression_row *row)
{
    return error_set(row->err, ERROR_UNSUPPORTED, "the expression applies %s to %s, on which Druid's task fails",
                     node->function->name, what);
}

/* Two longs and two strings stay as they are; any other pair becomes doubles, or nulls. */
static bool unify(struct expression_value *sides, const struct expression_row *row)
{
    return sides[0].type == sides[1].type || (value_cast(&sides[0], TYPE_DOUBLE, row->arena, row->err) &&
                                              value_cast(&sides[1], TYPE_DOUBLE, row->arena, row->err));
}

/* Longs wrap around, as in Java. */
static int64_t compute_longs(int sign, int64_t left, int64_t right)
{
    uint64_t a = (uint64_t)left, b = (uint64_t)right, power = 1;
    switch (sign) {
    case '+':
        return (int64_t)(a + b);
    case '-':
        return (int64_t)(a - b);
    case '*':
        return (int64_t)(a * b);
    case '/':
        return right == -1 ? (int64_t)(0 - a) : left / right;
    case '%':
        return right == -1 ? 0 : left % right;
    default:
        for (; b != 0; b >>= 1, a *= a)
            power *= (b & 1) != 0 ? a : 1;
        return (int64_t)power;
    }
}

static double compute_doubles(int sign, double a, double b)
{
    return sign == '+' ? a + b : sign == '-' ? a - b : sign == '*' ? a * b : sign == '/' ? a / b : fmod(a, b);
}

static bool apply_arithmetic(const struct prepared_node *node, struct expression_value *sides,
                             const struct expression_row *row, struct expression_value *result)
{
    int sign = node->function->variant;
    if (!unify(sides, row))
        return false;
    if (sides[0].type != sides[1].type)
        return true;
    if (sides[0].type == TYPE_STRING) {
        if (sign != '+')
            return fail_as_druid(node, "two strings", row);
        if (!value_check_whole(sides[0], row->err) || !value_check_whole(sides[1], row->err))
            return false;
        uint8_t *joined = arena_alloc(row->arena, sides[0].text.size + sides[1].text.size + 1, 1);
        memcpy(mempcpy(joined, sides[0].text.data, sides[0].text.size), sides[1].text.data, sides[1].text.size);
        *result = value_of_text((struct slice){joined, sides[0].text.size + sides[1].text.size});
    } else if (sides[0].type == TYPE_DOUBLE) {
        if (sign == '^')
            return error_set(row->err, ERROR_UNSUPPORTED,
                             "^ on doubles is not supported: Java may round it differently");
        *result = value_of_double(compute_doubles(sign, sides[0].number.as_double, sides[1].number.as_double));
    } else {
        int64_t right = sides[1].number.as_long;
        if ((sign == '/' || sign == '%') && right == 0)
            return fail_as_druid(node, "a divisor of 0", row);
        if (sign == '^' && (right < 0 || right > INT32_MAX))
            return fail_as_druid(node, "a negative or huge exponent", row);
        *result = value_of_long(compute_longs(sign, sides[0].number.as_long, right));
    }
    return true;
}

static bool apply_negation(const struct prepared_node *node, struct expression_value *operand,
                           const struct expression_row *row, struct expression_value *result)
{
    if (operand->type == TYPE_STRING)
        return fail_as_druid(node, "a string", row);
    *result = operand->type == TYPE_LONG ? value_of_long(compute_longs('-', 0, operand->number.as_long))
                                         : value_of_double(-operand->number.as_double);
    return true;
}

static bool apply_comparison(const struct prepared_node *node, struct expression_value *sides,
                             const struct expression_row *row, struct expression_value *result)
{
    int wanted = node->function->variant, order;
    if (!unify(sides, row))
        return false;
    if (sides[0].type != sides[1].type)
        return true;
    if (sides[0].is_cut != sides[1].is_cut && (wanted == EQUAL || wanted == (LESS | GREATER))) {
        order = 1;
    } else if (sides[0].type == TYPE_STRING) {
        if (!value_check_whole(sides[0], row->err) || !value_check_whole(sides[1], row->err))
            return false;
        order = slice_compare(sides[0].text, sides[1].text);
    } else if (sides[0].type == TYPE_DOUBLE && (wanted == EQUAL || wanted == (LESS | GREATER))) {
        /* Unlike in the order of doubles, NaN equals nothing here, and the two zeros are equal. */
        order = sides[0].number.as_double != sides[1].number.as_double;
    } else {
        enum column_type type = sides[0].type == TYPE_LONG ? COLUMN_LONG : COLUMN_DOUBLE;
        uint64_t a = number_order_key(type, sides[0].number), b = number_order_key(type, sides[1].number);
        order = (a > b) - (a < b);
    }
    *result = value_of_long((wanted & (order < 0 ? LESS : order == 0 ? EQUAL : GREATER)) != 0);
    return true;
}

static bool apply_not(const struct prepared_node *node, struct expression_value *operand,
                      const struct expression_row *row, struct expression_value *result)
{
    (void)node, (void)row;
    *result = value_of_long(value_truth(*operand) == TRUTH_FALSE);
    return true;
}

/* The variant is the truth that decides the whole. */
static bool apply_junction(const struct prepared_node *node, struct expression_value *unused,
                           const struct expression_row *row, struct expression_value *result)
{
    (void)unused;
    enum truth deciding = (enum truth)node->function->variant;
    bool is_unknown = false;
    for (size_t i = 0; i < 2; i++) {
        struct expression_value side;
        if (!expression_evaluate(&node->arguments[i], row, &side))
            return false;
        if (value_truth(side) == deciding) {
            *result = value_of_long(deciding == TRUTH_TRUE);
            return true;
        }
        is_unknown |= side.type == TYPE_NULL;
    }
    if (!is_unknown)
        *result = value_of_long(deciding == TRUTH_FALSE);
    return true;
}

const struct expression_function expression_operators[] = {
    {"+", 2, 2, FUNCTION_PASSES_NULL, '+', apply_arithmetic, NULL},
    {"-", 2, 2, FUNCTION_PASSES_NULL, '-', apply_arithmetic, NULL},
    {"*", 2, 2, FUNCTION_PASSES_NULL, '*', apply_arithmetic, NULL},
    {"/", 2, 2, FUNCTION_PASSES_NULL, '/', apply_arithmetic, NULL},
    {"%", 2, 2, FUNCTION_PASSES_NULL, '%', apply_arithmetic, NULL},
    {"^", 2, 2, FUNCTION_PASSES_NULL, '^', apply_arithmetic, NULL},
    {"-", 1, 1, FUNCTION_PASSES_NULL, 0, apply_negation, NULL},
    {"<", 2, 2, FUNCTION_PASSES_NULL, LESS, apply_comparison, NULL},
    {"<=", 2, 2, FUNCTION_PASSES_NULL, LESS | EQUAL, apply_comparison, NULL},
    {">", 2, 2, FUNCTION_PASSES_NULL, GREATER, apply_comparison, NULL},
    {">=", 2, 2, FUNCTION_PASSES_NULL, GREATER | EQUAL, apply_comparison, NULL},
    {"==", 2, 2, FUNCTION_PASSES_NULL, EQUAL, apply_comparison, NULL},
    {"!=", 2, 2, FUNCTION_PASSES_NULL, LESS | GREATER, apply_comparison, NULL},
    {"!", 1, 1, FUNCTION_PASSES_NULL, 0, apply_not, NULL},
    {"&&", 2, 2, FUNCTION_IS_LAZY, TRUTH_FALSE, apply_junction, NULL},
    {"||", 2, 2, FUNCTION_IS_LAZY, TRUTH_TRUE, apply_junction, NULL},
    {0},
};
