#include "compactor/merge/expression/value.h"

#include "common/text.h"
#include "compactor/merge/java/numeral.h"

#include <strings.h>

static bool is_word(struct slice text, const char *word)
{
    return text.size == strlen(word) && strncasecmp((const char *)text.data, word, text.size) == 0;
}

enum truth value_truth(struct expression_value value)
{
    if (value.type == TYPE_NULL)
        return TRUTH_UNKNOWN;
    bool holds = value.type == TYPE_STRING ? is_word(value.text, "true")
                 : value.type == TYPE_LONG ? value.number.as_long > 0
                                           : value.number.as_double > 0;
    return holds ? TRUTH_TRUE : TRUTH_FALSE;
}

static bool parse_number(struct expression_value *value, struct error *err)
{
    struct slice text = value->text;
    /* The parsers that expressions use know no other digits than those of ASCII. */
    struct numeral numeral =
        text_is_ascii(text.data, text.size) ? numeral_parse(text) : (struct numeral){.kind = NUMERAL_NONE};
    if (is_word(text, "true") || is_word(text, "false"))
        *value = value_of_double(is_word(text, "true"));
    else if (numeral.kind == NUMERAL_UNSURE)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the expression takes text for a number, which Java may read differently");
    else if (numeral.kind == NUMERAL_NONE)
        *value = (struct expression_value){0};
    else
        *value = numeral_to_long(text, &numeral.as_long) ? value_of_long(numeral.as_long)
                                                         : value_of_double(numeral.as_double);
    return true;
}

static bool print_number(struct expression_value *value, struct arena *arena, struct error *err)
{
    struct numeral_text printed;
    if (!numeral_format(value->type == TYPE_LONG ? COLUMN_LONG : COLUMN_DOUBLE, value->number, &printed))
        return error_set(err, ERROR_UNSUPPORTED, "the expression prints %s, whose digits depend on the release of Java",
                         printed.text);
    *value = value_of_text(slice_of_text(arena_strdup(arena, printed.text)));
    return true;
}

/* Java's cast, which stops at the ends. */
static int64_t truncate_double(double number)
{
    if (isnan(number))
        return 0;
    return number >= 0x1p63 ? INT64_MAX : number <= -0x1p63 ? INT64_MIN : (int64_t)number;
}

bool value_check_whole(struct expression_value value, struct error *err)
{
    return !value.is_cut ||
           error_set(err, ERROR_UNSUPPORTED, "the expression cuts a character in two, and uses the half");
}

bool value_cast(struct expression_value *value, enum expression_type type, struct arena *arena, struct error *err)
{
    if (!value_check_whole(*value, err))
        return false;
    if (value->type == TYPE_STRING && type != TYPE_STRING && !parse_number(value, err))
        return false;
    if (value->type == TYPE_NULL || value->type == type)
        return true;
    if (type == TYPE_STRING)
        return print_number(value, arena, err);
    *value = type == TYPE_LONG ? value_of_long(truncate_double(value->number.as_double))
                               : value_of_double((double)value->number.as_long);
    return true;
}
