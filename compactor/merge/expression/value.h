/* value.h: what an expression computes with, and Druid's conversions between its types. A conversion fails, with
 * ERROR_UNSUPPORTED, where Java's releases or Druid's parsers might disagree. */
#pragma once

#include "common/arena.h"
#include "segment/file/column/nested.h"
#include "segment/spec/filter.h"

enum expression_type {
    TYPE_NULL,
    TYPE_LONG,
    TYPE_DOUBLE,
    TYPE_STRING,
    TYPE_DOCUMENT, /* a json column's row, whose `text` is Smile; only for FUNCTION_TAKES_DOCUMENT */
};

/* A zeroed value is null. A boolean is the long 1 or 0. */
struct expression_value {
    enum expression_type type;
    bool is_cut; /* the text also holds half of a character beyond U+FFFF, which UTF-8 can't spell */
    union number number;
    struct slice text; /* borrowed */
};

static inline struct expression_value value_of_long(int64_t number)
{
    return (struct expression_value){TYPE_LONG, .number.as_long = number};
}

static inline struct expression_value value_of_double(double number)
{
    return (struct expression_value){TYPE_DOUBLE, .number.as_double = number};
}

static inline struct expression_value value_of_text(struct slice text)
{
    return (struct expression_value){text.data != NULL ? TYPE_STRING : TYPE_NULL, .text = text};
}

static inline struct expression_value value_of_scalar(struct scalar scalar)
{
    if (scalar.type == VALUE_LONG || scalar.type == VALUE_DOUBLE)
        return (struct expression_value){scalar.type == VALUE_LONG ? TYPE_LONG : TYPE_DOUBLE, .number = scalar.number};
    return value_of_text(scalar.text);
}

/* True for a number above 0, and for the text "true" in any case. */
enum truth value_truth(struct expression_value value);
/* Converts in place. Null stays null, and text that is no number becomes null. New text lives in `arena`. */
bool value_cast(struct expression_value *value, enum expression_type type, struct arena *arena, struct error *err);
/* Fails for text that is cut. All that is known of it is that it equals no whole text. */
bool value_check_whole(struct expression_value value, struct error *err);
