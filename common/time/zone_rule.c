#include "common/time/zone_rule.h"

#include "common/clock.h"
#include "common/time/calendar.h"
#include "common/time/scan.h"

/* "PST" or "<+0530>". */
static bool skip_abbreviation(struct time_scan *in)
{
    const char *start = in->at;
    bool quoted = scan_take(in, '<');
    while (!scan_done(in) && (quoted ? *in->at != '>' : isalpha((unsigned char)*in->at) != 0))
        in->at++;
    return quoted ? scan_take(in, '>') : in->at > start;
}

static bool scan_time(struct time_scan *in, int64_t max_hours, int64_t *time_ms)
{
    int sign = scan_sign(in);
    int64_t hours;
    int64_t minutes = 0;
    int64_t seconds = 0;
    if (!scan_number(in, 3, max_hours, &hours) || (scan_take(in, ':') && !scan_number(in, 2, 59, &minutes)) ||
        (scan_take(in, ':') && !scan_number(in, 2, 59, &seconds)))
        return false;
    *time_ms = sign * (hours * HOUR_MS + minutes * MINUTE_MS + seconds * SECOND_MS);
    return true;
}

static bool scan_offset(struct time_scan *in, int64_t *offset_ms)
{
    int64_t west_ms;
    if (!scan_time(in, 24, &west_ms))
        return false;
    *offset_ms = -west_ms;
    return true;
}

static bool scan_change(struct time_scan *in, struct zone_change *change)
{
    bool ok = scan_take(in, ',');
    if (scan_take(in, 'M')) {
        change->kind = CHANGE_ON_WEEKDAY;
        ok = ok && scan_number(in, 2, 12, &change->month) && change->month > 0 && scan_take(in, '.') &&
             scan_number(in, 1, 5, &change->week) && change->week > 0 && scan_take(in, '.') &&
             scan_number(in, 1, 6, &change->day);
    } else {
        change->kind = scan_take(in, 'J') ? CHANGE_ON_COMMON_DAY : CHANGE_ON_DAY_OF_YEAR;
        ok = ok && scan_number(in, 3, 365, &change->day);
    }
    change->time_ms = 2 * HOUR_MS;
    return ok && (!scan_take(in, '/') || scan_time(in, 167, &change->time_ms));
}

bool zone_rule_parse(const char *text, size_t length, struct zone_rule *rule)
{
    struct time_scan in = {text, text + length};
    *rule = (struct zone_rule){0};
    if (!skip_abbreviation(&in) || !scan_offset(&in, &rule->standard_offset_ms))
        return false;
    if (scan_done(&in))
        return true;
    rule->has_summer = true;
    rule->summer_offset_ms = rule->standard_offset_ms + HOUR_MS;
    if (!skip_abbreviation(&in) || scan_done(&in) || (*in.at != ',' && !scan_offset(&in, &rule->summer_offset_ms)))
        return false;
    return scan_change(&in, &rule->summer_start) && scan_change(&in, &rule->summer_end) && scan_done(&in);
}

static int64_t change_day(const struct zone_change *change, int64_t year)
{
    if (change->kind == CHANGE_ON_WEEKDAY) {
        int64_t first = calendar_days((struct date){year, (int)change->month, 1});
        int64_t after = floor_mod(change->day - calendar_weekday(first), 7) + 7 * (change->week - 1);
        return first + (after < calendar_month_days(year, (int)change->month) ? after : after - 7);
    }
    int64_t day = calendar_days((struct date){year, 1, 1}) + change->day;
    if (change->kind == CHANGE_ON_DAY_OF_YEAR || (change->day >= 60 && calendar_month_days(year, 2) == 29))
        return day;
    return day - 1;
}

int64_t zone_rule_offset_ms(const struct zone_rule *rule, int64_t instant_ms)
{
    if (!rule->has_summer)
        return rule->standard_offset_ms;
    int64_t year = calendar_date(floor_div(instant_ms + rule->standard_offset_ms, DAY_MS)).year;
    int64_t start_ms =
        change_day(&rule->summer_start, year) * DAY_MS + rule->summer_start.time_ms - rule->standard_offset_ms;
    int64_t end_ms = change_day(&rule->summer_end, year) * DAY_MS + rule->summer_end.time_ms - rule->summer_offset_ms;
    bool started = instant_ms >= start_ms;
    bool ended = instant_ms >= end_ms;
    /* In the south, summer spans the new year. */
    bool summer = start_ms <= end_ms ? started && !ended : started || !ended;
    return summer ? rule->summer_offset_ms : rule->standard_offset_ms;
}
