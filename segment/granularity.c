/* granularity.c: reading, writing and comparing granularities. The arithmetic is in bucket.c. */
#include "segment/granularity.h"

#include "common/text.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    struct period period;
} standards[] = {
    {"SECOND", {.seconds = 1}},
    {"MINUTE", {.minutes = 1}},
    {"FIVE_MINUTE", {.minutes = 5}},
    {"TEN_MINUTE", {.minutes = 10}},
    {"FIFTEEN_MINUTE", {.minutes = 15}},
    {"THIRTY_MINUTE", {.minutes = 30}},
    {"HOUR", {.hours = 1}},
    {"SIX_HOUR", {.hours = 6}},
    {"EIGHT_HOUR", {.hours = 8}},
    {"DAY", {.days = 1}},
    {"WEEK", {.weeks = 1}},
    {"MONTH", {.months = 1}},
    {"QUARTER", {.months = 3}},
    {"YEAR", {.years = 1}},
};

static bool parse_name(const char *name, struct granularity *granularity, struct error *err)
{
    bool all = strcasecmp(name, "all") == 0;
    if (all || strcasecmp(name, "none") == 0) {
        granularity->kind = all ? GRANULARITY_ALL : GRANULARITY_NONE;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(standards); i++) {
        if (strcasecmp(name, standards[i].name) == 0) {
            granularity->kind = GRANULARITY_PERIOD;
            granularity->period = standards[i].period;
            return true;
        }
    }
    error_set(err, ERROR_CORRUPT, "unknown granularity \"%.80s\"", name);
    return error_hint(err,
                      "use NONE, SECOND, MINUTE, FIVE_MINUTE, TEN_MINUTE, FIFTEEN_MINUTE, THIRTY_MINUTE, HOUR, "
                      "SIX_HOUR, EIGHT_HOUR, DAY, WEEK, MONTH, QUARTER, YEAR, ALL, or {type: period, period: PT4H}");
}

static bool parse_origin(const struct json *origin, struct granularity *granularity, struct error *err)
{
    if (origin == NULL)
        return true;
    granularity->has_origin = true;
    if (json_is_string(origin))
        return instant_parse(json_text(origin), strlen(json_text(origin)), &granularity->origin_ms, err) ||
               error_wrap(err, "origin");
    if (!json_to_int64(origin, &granularity->origin_ms) || granularity->origin_ms < INSTANT_MIN ||
        granularity->origin_ms > INSTANT_MAX)
        return error_set(err, ERROR_CORRUPT, "origin must be an ISO 8601 time");
    return true;
}

static bool parse_period(const struct json *json, struct granularity *granularity, struct error *err)
{
    granularity->kind = GRANULARITY_PERIOD;
    const char *period = json_get_string(json, "period", NULL);
    if (period == NULL)
        return error_set(err, ERROR_CORRUPT, "a granularity of type period needs a period, such as PT4H");
    if (!period_parse(period, strlen(period), &granularity->period, err))
        return false;
    if (period_is_zero(&granularity->period))
        return error_set(err, ERROR_CORRUPT, "a granularity's period can't be zero");
    const struct json *zone = json_get(json, "timeZone");
    if (zone != NULL && !zone_find(json_is_string(zone) ? json_text(zone) : "", &granularity->zone, err)) {
        err->kind = ERROR_CORRUPT;
        return false;
    }
    return parse_origin(json_get(json, "origin"), granularity, err);
}

static bool parse_duration(const struct json *json, struct granularity *granularity, struct error *err)
{
    granularity->kind = GRANULARITY_DURATION;
    if (!text_to_int64(json_get_string(json, "duration", ""), &granularity->duration_ms))
        granularity->duration_ms = json_get_int64(json, "duration", 0);
    if (granularity->duration_ms <= 0 || granularity->duration_ms > INSTANT_MAX)
        return error_set(err, ERROR_CORRUPT,
                         "a granularity of type duration needs a duration in milliseconds, above 0");
    if (!parse_origin(json_get(json, "origin"), granularity, err))
        return false;
    granularity->origin_ms %= granularity->duration_ms;
    granularity->has_origin = granularity->origin_ms != 0;
    return true;
}

bool granularity_parse(const struct json *json, struct granularity *granularity, struct error *err)
{
    *granularity = (struct granularity){0};
    if (json_is_string(json))
        return parse_name(json_text(json), granularity, err);
    /* Druid takes an object without a type for a period. */
    const char *type = json_get_string(json, "type", json_is_object(json) ? "period" : "");
    if (strcasecmp(type, "period") == 0)
        return parse_period(json, granularity, err);
    if (strcasecmp(type, "duration") == 0)
        return parse_duration(json, granularity, err);
    if (strcasecmp(type, "none") == 0 || strcasecmp(type, "all") == 0)
        return parse_name(type, granularity, err);
    return error_set(err, ERROR_CORRUPT,
                     "a granularity is a name such as DAY, or an object of type period, duration, none or all");
}

static struct json *period_to_json(const struct granularity *granularity)
{
    for (size_t i = 0; i < COUNT_OF(standards) && granularity->zone == NULL && !granularity->has_origin; i++) {
        if (period_equal(&granularity->period, &standards[i].period))
            return json_new_string(standards[i].name);
    }
    struct json *json = json_new_object();
    json_set_string(json, "type", "period");
    json_set_string(json, "period", period_format(&granularity->period).text);
    json_set_string(json, "timeZone", zone_name(granularity->zone));
    json_set(json, "origin",
             granularity->has_origin ? json_new_string(instant_format(granularity->origin_ms).text) : NULL);
    return json;
}

struct json *granularity_to_json(const struct granularity *granularity)
{
    if (granularity->kind == GRANULARITY_PERIOD)
        return period_to_json(granularity);
    struct json *json = json_new_object();
    if (granularity->kind == GRANULARITY_DURATION) {
        json_set_string(json, "type", "duration");
        json_set_int64(json, "duration", granularity->duration_ms);
        json_set_string(json, "origin", instant_format(granularity->origin_ms).text);
    } else {
        json_set_string(json, "type", granularity->kind == GRANULARITY_ALL ? "all" : "none");
    }
    return json;
}

int64_t granularity_nominal_ms(const struct granularity *granularity)
{
    if (granularity->kind == GRANULARITY_PERIOD)
        return period_nominal_ms(&granularity->period);
    if (granularity->kind == GRANULARITY_DURATION)
        return granularity->duration_ms;
    return granularity->kind == GRANULARITY_ALL ? INSTANT_MAX : 1;
}

struct granularity granularity_of_interval(struct interval interval)
{
    if (interval_reaches_eternity(interval))
        return (struct granularity){.kind = GRANULARITY_ALL};
    struct granularity result = {.kind = GRANULARITY_PERIOD};
    for (size_t i = 0; i < COUNT_OF(standards); i++) {
        result.period = standards[i].period;
        if (granularity_is_bucket(&result, interval))
            return result;
    }
    int64_t length_ms = MAX_OF(interval.end_ms - interval.start_ms, 1);
    result.has_origin = true;
    result.origin_ms = interval.start_ms;
    result.period = (struct period){.days = (int32_t)MIN_OF(length_ms / DAY_MS, INT32_MAX)};
    /* Druid mistakes an origin before 1970 for a time zone's if the period is in hours, so those go as minutes. */
    int64_t rest_ms = length_ms % DAY_MS;
    if (interval.start_ms >= 0) {
        result.period.hours = (int32_t)(rest_ms / HOUR_MS);
        rest_ms %= HOUR_MS;
    }
    result.period.minutes = (int32_t)(rest_ms / MINUTE_MS);
    result.period.seconds = (int32_t)(rest_ms / SECOND_MS % 60);
    result.period.millis = (int32_t)(rest_ms % SECOND_MS);
    return result;
}
