/* scan.h: a bounded cursor for the parsers of this folder. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct time_scan {
    const char *at;
    const char *end;
};

/* How much of a faulty text a message quotes. */
static inline int scan_quoted_length(size_t length)
{
    return length < 80 ? (int)length : 80;
}

static inline bool scan_done(const struct time_scan *in)
{
    return in->at == in->end;
}

static inline bool scan_sees_digit(const struct time_scan *in)
{
    return !scan_done(in) && *in->at >= '0' && *in->at <= '9';
}

/* Takes the next character if it is `wanted`, in either case. */
static inline bool scan_take(struct time_scan *in, char wanted)
{
    if (scan_done(in) || toupper((unsigned char)*in->at) != wanted)
        return false;
    in->at++;
    return true;
}

/* Takes an optional sign, and gives 1 or -1. */
static inline int scan_sign(struct time_scan *in)
{
    if (scan_take(in, '-'))
        return -1;
    scan_take(in, '+');
    return 1;
}

/* Takes 1 to `max_digits` digits. False if there is none, or the number is above `max`. */
static inline bool scan_number(struct time_scan *in, int max_digits, int64_t max, int64_t *value)
{
    const char *start = in->at;
    for (*value = 0; in->at - start < max_digits && scan_sees_digit(in); in->at++)
        *value = *value * 10 + (*in->at - '0');
    return in->at > start && *value <= max;
}

/* Takes a decimal fraction if one follows, and gives that share of `unit_ms`, rounded down. */
static inline bool scan_fraction(struct time_scan *in, int64_t unit_ms, int64_t *fraction_ms)
{
    *fraction_ms = 0;
    if (!scan_take(in, '.') && !scan_take(in, ','))
        return true;
    int64_t digits = 0;
    int64_t scale = 1;
    for (; scan_sees_digit(in); in->at++) {
        if (scale < 1000000000) {
            digits = digits * 10 + (*in->at - '0');
            scale *= 10;
        }
    }
    *fraction_ms = digits * unit_ms / scale;
    return scale > 1;
}

/* Takes "+05:30", "-0800" or "+01". */
static inline bool scan_utc_offset(struct time_scan *in, int64_t *offset_ms)
{
    if (scan_done(in) || (*in->at != '+' && *in->at != '-'))
        return false;
    int sign = scan_sign(in);
    int64_t seconds = 0;
    for (int64_t unit = 3600; unit > 0; unit /= 60) {
        if (unit < 3600 && !scan_take(in, ':') && !scan_sees_digit(in))
            break;
        const char *start = in->at;
        int64_t value;
        if (!scan_number(in, 2, unit == 3600 ? 23 : 59, &value) || in->at - start != 2)
            return false;
        seconds += value * unit;
    }
    *offset_ms = sign * seconds * 1000;
    return true;
}
