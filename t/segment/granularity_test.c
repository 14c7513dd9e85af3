#include "common/memory.h"
#include "common/random.h"
#include "segment/granularity.h"
#include "t/support/test.h"

static struct granularity parsed(const char *text)
{
    struct error err;
    struct granularity granularity;
    cJSON *json = test_json("%s", text);
    ck_assert_ok(granularity_parse(json, &granularity, &err));
    cJSON_Delete(json);
    return granularity;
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
    cJSON *json = granularity_to_json(&granularity);
    ck_assert_ok(granularity_parse(json, &again, &err));
    ck_assert(granularity_equal(&granularity, &again));
    cJSON_Delete(json);
}

TEST(granularities_are_equal_by_their_fields)
{
    struct granularity day = parsed("'day'");
    struct granularity same = parsed("{'type':'period','period':'P1D','timeZone':'UTC','origin':null}");
    struct granularity hours = parsed("{'type':'period','period':'PT24H'}");
    struct granularity anchored = parsed("{'type':'period','period':'P1D','origin':'1970'}");
    ck_assert(granularity_equal(&day, &same));
    ck_assert(!granularity_equal(&day, &hours));
    ck_assert(!granularity_equal(&day, &anchored));
}

TEST(the_day_that_druid_writes_after_a_skipped_midnight_is_a_bucket)
{
    struct granularity day = parsed("{'type':'period','period':'P1D','timeZone':'America/Sao_Paulo'}");
    struct interval ours = granularity_bucket(&day, INT64_C(1541332800000)); /* 2018-11-04T12:00Z */
    ck_assert_int_eq(ours.end_ms - ours.start_ms, 23 * HOUR_MS);
    ck_assert(granularity_is_bucket(&day, (struct interval){ours.start_ms, ours.start_ms + DAY_MS}));
    ck_assert(!granularity_is_bucket(&day, (struct interval){ours.start_ms, ours.start_ms + HOUR_MS}));
}
