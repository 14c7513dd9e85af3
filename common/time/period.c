#include "common/time/period.h"

#include "common/memory.h"
#include "common/time/calendar.h"
#include "common/time/scan.h"

#include <stdio.h>
#include <string.h>

/* Takes a number that `unit` follows, or else nothing. */
static bool scan_field(struct time_scan *in, char unit, int32_t *field, int32_t *millis)
{
    struct time_scan ahead = *in;
    int64_t value;
    int64_t fraction_ms = 0;
    if (!scan_number(&ahead, 10, INT32_MAX, &value) ||
        (millis != NULL && !scan_fraction(&ahead, SECOND_MS, &fraction_ms)) || !scan_take(&ahead, unit))
        return false;
    *field = (int32_t)value;
    if (millis != NULL)
        *millis = (int32_t)fraction_ms;
    *in = ahead;
    return true;
}

static bool scan_period(struct time_scan *in, struct period *period)
{
    if (!scan_take(in, 'P'))
        return false;
    bool any = scan_field(in, 'Y', &period->years, NULL);
    any |= scan_field(in, 'M', &period->months, NULL);
    any |= scan_field(in, 'W', &period->weeks, NULL);
    any |= scan_field(in, 'D', &period->days, NULL);
    if (scan_take(in, 'T')) {
        any |= scan_field(in, 'H', &period->hours, NULL);
        any |= scan_field(in, 'M', &period->minutes, NULL);
        any |= scan_field(in, 'S', &period->seconds, &period->millis);
    }
    return any && scan_done(in);
}

bool period_parse(const char *text, size_t length, struct period *period, struct error *err)
{
    struct time_scan in = {text, text + length};
    *period = (struct period){0};
    if (scan_period(&in, period))
        return true;
    error_set(err, ERROR_CORRUPT, "\"%.*s\" is not an ISO 8601 period", scan_quoted_length(length), text);
    if (memchr(text, '-', length) != NULL)
        return error_hint(err, "a period can't be negative");
    return error_hint(err, "write it like P1D for a day, PT4H for four hours or PT30S for thirty seconds");
}

static void append_field(struct period_text *out, int32_t value, char unit)
{
    size_t used = strlen(out->text);
    if (value != 0)
        snprintf(out->text + used, sizeof out->text - used, "%d%c", value, unit);
}

struct period_text period_format(const struct period *period)
{
    if (period_is_zero(period))
        return (struct period_text){"PT0S"};
    struct period_text out = {"P"};
    append_field(&out, period->years, 'Y');
    append_field(&out, period->months, 'M');
    append_field(&out, period->weeks, 'W');
    append_field(&out, period->days, 'D');
    if (period_clock_ms(period) != 0)
        out.text[strlen(out.text)] = 'T';
    append_field(&out, period->hours, 'H');
    append_field(&out, period->minutes, 'M');
    size_t used = strlen(out.text);
    if (period->millis != 0)
        snprintf(out.text + used, sizeof out.text - used, "%d.%03dS", period->seconds, period->millis);
    else
        append_field(&out, period->seconds, 'S');
    return out;
}

bool period_equal(const struct period *a, const struct period *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool period_is_zero(const struct period *period)
{
    return period_equal(period, &(struct period){0});
}

int64_t period_clock_ms(const struct period *period)
{
    return period->hours * HOUR_MS + period->minutes * MINUTE_MS + period->seconds * SECOND_MS + period->millis;
}

/* instant + times x unit, held inside eternity. */
static int64_t add_units(int64_t instant_ms, int64_t times, int64_t unit_ms)
{
    int64_t sum_ms;
    if (__builtin_mul_overflow(times, unit_ms, &sum_ms) || __builtin_add_overflow(instant_ms, sum_ms, &sum_ms))
        return times < 0 ? INSTANT_MIN : INSTANT_MAX;
    return MIN_OF(MAX_OF(sum_ms, INSTANT_MIN), INSTANT_MAX);
}

/* A day that the new month lacks becomes its last. */
static int64_t add_months(int64_t local_ms, int64_t times, int64_t months)
{
    const int64_t more_than_eternity = INT64_C(12) * 300000000;
    int64_t total;
    if (__builtin_mul_overflow(times, months, &total) || total < -more_than_eternity || total > more_than_eternity)
        return times < 0 ? INSTANT_MIN : INSTANT_MAX;
    int64_t days = floor_div(local_ms, DAY_MS);
    struct date date = calendar_date(days);
    total += date.year * 12 + date.month - 1;
    date.year = floor_div(total, 12);
    date.month = (int)floor_mod(total, 12) + 1;
    date.day = MIN_OF(date.day, calendar_month_days(date.year, date.month));
    return add_units(local_ms, calendar_days(date) - days, DAY_MS);
}

int64_t period_add(const struct period *period, int64_t times, int64_t instant_ms, const struct zone *zone)
{
    /* As in Joda: the largest field first, each on the wall clock; then the hours and less, as elapsed time. */
    const struct {
        int64_t (*add)(int64_t local_ms, int64_t times, int64_t amount);
        int64_t amount;
    } steps[] = {
        {add_months, period->years * INT64_C(12)},
        {add_months, period->months},
        {add_units, period->weeks * (7 * DAY_MS)},
        {add_units, period->days * DAY_MS},
    };
    instant_ms = add_units(instant_ms, 0, 0);
    for (size_t i = 0; i < COUNT_OF(steps) && times != 0; i++) {
        if (steps[i].amount == 0)
            continue;
        int64_t local_ms = steps[i].add(zone_to_local(zone, instant_ms), times, steps[i].amount);
        if (local_ms == INSTANT_MIN || local_ms == INSTANT_MAX)
            return local_ms;
        instant_ms = zone_to_instant(zone, local_ms);
    }
    return add_units(instant_ms, times, period_clock_ms(period));
}

int64_t period_nominal_ms(const struct period *period)
{
    int64_t days = period->years * INT64_C(365) + period->months * INT64_C(30) + period->weeks * INT64_C(7);
    return add_units(period_clock_ms(period), days + period->days, DAY_MS);
}
