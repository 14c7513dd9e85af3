#include "common/memory.h"
#include "common/random.h"
#include "segment/granularity.h"
#include "t/support/test.h"

static struct granularity parsed(const char *text)
{
    struct error err;
    struct granularity granularity;
    struct json *json = test_json("%s", text);
    ck_assert_ok(granularity_parse(json, &granularity, &err));
    json_free(json);
    return granularity;
}

static bool granularity_equal(const struct granularity *a, const struct granularity *b)
{
    return a->kind == b->kind && period_equal(&a->period, &b->period) && a->zone == b->zone &&
           a->duration_ms == b->duration_ms && a->has_origin == b->has_origin && a->origin_ms == b->origin_ms;
}

static const char *const granularities[] = {
    "'none'",
    "'all'",
    "'Fifteen_Minute'",
    "'WEEK'",
    "'QUARTER'",
    "{'type':'duration','duration':'7001','origin':'1960-01-01'}",
    "{'type':'period','period':'P1D','timeZone':'America/Sao_Paulo'}",
    "{'type':'period','period':'P1D','timeZone':'Pacific/Apia'}",
    "{'type':'period','period':'P1M','origin':'2020-01-31'}",
    "{'type':'period','period':'P1M15D','timeZone':'Europe/Berlin'}",
    "{'type':'period','period':'PT6H','timeZone':'America/Los_Angeles'}",
    "{'type':'period','period':'P2147483647Y'}",
};

TEST_EACH(buckets_tile_time_and_survive_json, COUNT_OF(granularities))
{
    struct granularity granularity = parsed(granularities[_i]);
    struct random random = {(uint64_t)_i};
    for (int round = 0; round < 500; round++) {
        int64_t instant_ms = (int64_t)random_below(&random, 60 * 365 * DAY_MS);
        struct interval bucket = granularity_bucket(&granularity, instant_ms);
        ck_assert(bucket.start_ms <= instant_ms && instant_ms < bucket.end_ms);
        ck_assert(interval_equal(granularity_bucket(&granularity, bucket.end_ms - 1), bucket));
        ck_assert(bucket.end_ms == INSTANT_MAX ||
                  granularity_bucket(&granularity, bucket.end_ms).start_ms == bucket.end_ms);
        ck_assert(interval_equal(granularity_widen(&granularity, bucket), bucket));
        struct granularity fitted = granularity_of_interval(bucket);
        ck_assert(interval_reaches_eternity(bucket) || granularity_is_bucket(&fitted, bucket));
    }
    ck_assert(interval_equal(granularity_widen(&granularity, INTERVAL_ETERNITY), INTERVAL_ETERNITY));

    struct error err;
    struct granularity again;
    struct json *json = granularity_to_json(&granularity);
    ck_assert_ok(granularity_parse(json, &again, &err));
    ck_assert(granularity_equal(&granularity, &again));
    json_free(json);
}

static const char *const spellings[][2] = {
    {"{'type':'period','period':'P1D','timeZone':'UTC','origin':null}", "'DAY'"},
    {"{'period':'PT24H'}", "{'type':'period','period':'PT24H','timeZone':'UTC','origin':null}"},
    {"{'period':'P1D','origin':0}",
     "{'type':'period','period':'P1D','timeZone':'UTC','origin':'1970-01-01T00:00:00.000Z'}"},
    {"{'period':'PT0.25S','timeZone':'+0530'}",
     "{'type':'period','period':'PT0.250S','timeZone':'+05:30','origin':null}"},
};

TEST_EACH(only_a_standard_granularity_is_written_as_a_name, COUNT_OF(spellings))
{
    struct granularity granularity = parsed(spellings[_i][0]);
    struct json *written = granularity_to_json(&granularity);
    struct json *expected = test_json("%s", spellings[_i][1]);
    ck_assert(json_equal(written, expected));
    json_free(written);
    json_free(expected);
}

static const char *const faults[][2] = {
    {"7", "a name such as DAY"},
    {"{'type':'weekly'}", "a name such as DAY"},
    {"{'type':'period'}", "needs a period"},
    {"{'period':'1 day'}", "not an ISO 8601 period"},
    {"{'period':'PT0S'}", "can't be zero"},
    {"{'period':'P1D','timeZone':'Mars/Olympus'}", "unknown time zone"},
    {"{'period':'P1D','origin':'noon'}", "origin: \"noon\" is not"},
    {"{'period':'P1D','origin':9223372036854775807}", "origin must be"},
    {"{'type':'duration','duration':0}", "above 0"},
    {"{'type':'duration','duration':5,'origin':[]}", "origin must be"},
};

TEST_EACH(a_bad_granularity_says_what_is_wrong, COUNT_OF(faults))
{
    struct error err;
    struct granularity granularity;
    struct json *json = test_json("%s", faults[_i][0]);
    ck_assert(!granularity_parse(json, &granularity, &err));
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    ck_assert_contains(err.message, faults[_i][1]);
    json_free(json);
}

TEST(the_day_that_druid_writes_after_a_skipped_midnight_is_a_bucket)
{
    struct granularity day = parsed("{'type':'period','period':'P1D','timeZone':'America/Sao_Paulo'}");
    struct interval ours = granularity_bucket(&day, INT64_C(1541332800000)); /* 2018-11-04T12:00Z */
    ck_assert_int_eq(ours.end_ms - ours.start_ms, 23 * HOUR_MS);
    ck_assert(granularity_is_bucket(&day, (struct interval){ours.start_ms, ours.start_ms + DAY_MS}));
    ck_assert(!granularity_is_bucket(&day, (struct interval){ours.start_ms, ours.start_ms + HOUR_MS}));
}
