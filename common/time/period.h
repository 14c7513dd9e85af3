/* period.h: ISO 8601 periods. Fields are kept as written, so P1D is not PT24H. */
#pragma once

#include "common/time/zone.h"

struct period {
    int32_t years, months, weeks, days, hours, minutes, seconds, millis;
};

/* "P1D", "pt0.5s". No field may be negative. Fails with ERROR_CORRUPT. */
bool period_parse(const char *text, size_t length, struct period *period, struct error *err);

struct period_text {
    char text[112];
};

struct period_text period_format(const struct period *period);
bool period_equal(const struct period *a, const struct period *b);
bool period_is_zero(const struct period *period);
/* instant + times x period, by the calendar of `zone`; `times` may be negative. Stops at the ends of eternity. */
int64_t period_add(const struct period *period, int64_t times, int64_t instant_ms, const struct zone *zone);
/* The length with 365-day years, 30-day months and 24-hour days: for timers and comparisons. Stops at INSTANT_MAX. */
int64_t period_nominal_ms(const struct period *period);
/* The hours, minutes, seconds and milliseconds alone: the part whose length no calendar changes. */
int64_t period_clock_ms(const struct period *period);
