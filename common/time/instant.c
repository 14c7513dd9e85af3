#include "common/time/instant.h"

#include "common/time/calendar.h"
#include "common/time/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_YEAR = 146140482, /* the year in which eternity ends */
    MAX_LONE_YEAR = 9999, /* whoever writes 20240301 means a day */
};

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + (text[1] - '0');
}

static bool date_is_valid(struct date date)
{
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= calendar_month_days(date.year, date.month);
}

/* Nearly every instant that we read has this one shape, and a full load reads millions. */
static bool parse_as_druid_writes(const char *text, size_t length, int64_t *instant_ms)
{
    static const char shape[] = "0000-00-00T00:00:00.000Z";
    if (length != sizeof shape - 1)
        return false;
    for (size_t i = 0; i < sizeof shape - 1; i++) {
        if ((unsigned char)(text[i] - shape[i]) > (shape[i] == '0' ? 9 : 0))
            return false;
    }
    struct date date = {two_digits(text) * 100 + two_digits(text + 2), two_digits(text + 5), two_digits(text + 8)};
    int hour = two_digits(text + 11);
    int minute = two_digits(text + 14);
    int second = two_digits(text + 17);
    if (!date_is_valid(date) || hour > 23 || minute > 59 || second > 59)
        return false;
    *instant_ms = calendar_days(date) * DAY_MS + hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS +
                  two_digits(text + 20) * 10 + (text[22] - '0');
    return true;
}

static bool scan_date(struct time_scan *in, struct date *date)
{
    int sign = scan_sign(in);
    int64_t year;
    int64_t month = 1;
    int64_t day = 1;
    if (!scan_number(in, 9, MAX_YEAR, &year))
        return false;
    bool has_month = scan_take(in, '-');
    if (has_month ? !scan_number(in, 2, 12, &month) : year > MAX_LONE_YEAR)
        return false;
    if (scan_take(in, '-') && !scan_number(in, 2, 31, &day))
        return false;
    *date = (struct date){sign * year, (int)month, (int)day};
    return date_is_valid(*date);
}

static bool scan_time_of_day(struct time_scan *in, int64_t *time_ms)
{
    for (int64_t unit_ms = HOUR_MS;; unit_ms /= 60) {
        int64_t value;
        if (!scan_number(in, 2, unit_ms == HOUR_MS ? 23 : 59, &value))
            return false;
        *time_ms += value * unit_ms;
        if (unit_ms == SECOND_MS || !scan_take(in, ':')) {
            bool ok = scan_fraction(in, unit_ms, &value);
            *time_ms += value;
            return ok;
        }
    }
}

static bool parse_any(struct time_scan *in, int64_t *instant_ms)
{
    struct date date;
    int64_t time_ms = 0;
    int64_t offset_ms = 0;
    if (!scan_date(in, &date))
        return false;
    if (scan_take(in, 'T') || scan_take(in, ' ')) {
        if (scan_sees_digit(in) && !scan_time_of_day(in, &time_ms))
            return false;
        if (!scan_done(in) && !scan_take(in, 'Z') && !scan_utc_offset(in, &offset_ms))
            return false;
    }
    *instant_ms = calendar_days(date) * DAY_MS + time_ms - offset_ms;
    return scan_done(in) && *instant_ms >= INSTANT_MIN && *instant_ms <= INSTANT_MAX;
}

bool instant_parse(const char *text, size_t length, int64_t *instant_ms, struct error *err)
{
    struct time_scan in = {text, text + length};
    if (parse_as_druid_writes(text, length, instant_ms) || parse_any(&in, instant_ms))
        return true;
    error_set(err, ERROR_CORRUPT, "\"%.*s\" is not an ISO 8601 time", scan_quoted_length(length), text);
    return error_hint(err, "write it like 2024-03-01 or 2024-03-01T10:00:00Z");
}

static void put_digits(char *out, int count, int64_t value)
{
    for (; count > 0; value /= 10)
        out[--count] = (char)('0' + value % 10);
}

struct instant_text instant_format(int64_t instant_ms)
{
    static const char after_year[] = "-00-00T00:00:00.000Z";
    struct date date = calendar_date(floor_div(instant_ms, DAY_MS));
    int64_t time_ms = floor_mod(instant_ms, DAY_MS);
    struct instant_text result;
    char *out = result.text;
    if (date.year >= 0 && date.year <= 9999) {
        put_digits(out, 4, date.year);
        out += 4;
    } else {
        out += snprintf(out, sizeof result.text, "%.4" PRId64, date.year);
    }
    memcpy(out, after_year, sizeof after_year);
    put_digits(out + 1, 2, date.month);
    put_digits(out + 4, 2, date.day);
    put_digits(out + 7, 2, time_ms / HOUR_MS);
    put_digits(out + 10, 2, time_ms / MINUTE_MS % 60);
    put_digits(out + 13, 2, time_ms / SECOND_MS % 60);
    put_digits(out + 16, 3, time_ms % SECOND_MS);
    return result;
}
