/* numeral.h: numbers as Java reads and prints them. Where Java's releases or Druid's parsers might disagree,
 * these functions say so, and the merge declines. */
#pragma once

#include "segment/file/column/column.h"

#include <math.h>

enum numeral_kind {
    NUMERAL_NONE,    /* no parser takes it for a number */
    NUMERAL_WHOLE,   /* "12", "4.0", "1e3": exactly `as_long` */
    NUMERAL_DECIMAL, /* "2.5": not whole, and so short that `as_double` orders it exactly */
    NUMERAL_ROUGH,   /* plain, but too long or too large for either: only `as_double` and `as_float` hold */
    NUMERAL_UNSURE,  /* "+1", "0x1p3", "NaN", " 7" */
};

struct numeral {
    enum numeral_kind kind;
    int64_t as_long;
    double as_double;
    float as_float;
};

/* `text` is not null. */
struct numeral numeral_parse(struct slice text);
/* False unless the text is digits, perhaps after a minus, and fits. */
bool numeral_to_long(struct slice text, int64_t *value);

struct numeral_text {
    char text[32];
    size_t size;
};

/* Java's text for a long, float or double: "42", "1.0E10", "NaN". False if it depends on the release of Java. */
bool numeral_format(enum column_type type, union number number, struct numeral_text *out);
