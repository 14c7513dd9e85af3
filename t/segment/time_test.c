#include "common/file.h"
#include "common/random.h"
#include "common/time/calendar.h"
#include "common/time/period.h"
#include "common/time/zone_rule.h"
#include "segment/interval.h"
#include "t/support/test.h"

#include <string.h>
#include <time.h>

static int64_t at(const char *text)
{
    struct error err;
    int64_t instant_ms;
    ck_assert_ok(instant_parse(text, strlen(text), &instant_ms, &err));
    return instant_ms;
}

static const struct zone *zone_named(const char *name)
{
    struct error err;
    const struct zone *zone;
    ck_assert_ok(zone_find(name, &zone, &err));
    return zone;
}

static const char *const spellings[][2] = {
    {"2024", "2024-01-01T00:00:00.000Z"},
    {"2024-3", "2024-03-01T00:00:00.000Z"},
    {"2024-02-29T10", "2024-02-29T10:00:00.000Z"},
    {"2024-03-01 10:30", "2024-03-01T10:30:00.000Z"},
    {"2024-03-01t10:00:01,23456789012z", "2024-03-01T10:00:01.234Z"},
    {"2024-03-01T00:00+05:30", "2024-02-29T18:30:00.000Z"},
    {"2024-03-01T00:00:00-0800", "2024-03-01T08:00:00.000Z"},
    {"-0001-12-31", "-0001-12-31T00:00:00.000Z"},
    {"10000-01-01", "10000-01-01T00:00:00.000Z"},
};

TEST_EACH(an_instant_is_read_as_druid_reads_it, COUNT_OF(spellings))
{
    ck_assert_str_eq(instant_format(at(spellings[_i][0])).text, spellings[_i][1]);
}

TEST(eternity_has_druids_ends)
{
    ck_assert_str_eq(interval_format(INTERVAL_ETERNITY).text,
                     "-146136543-09-08T08:23:32.096Z/146140482-04-24T15:36:27.903Z");
    ck_assert_int_eq(at("-146136543-09-08T08:23:32.096Z"), INSTANT_MIN);
    ck_assert_int_eq(at("146140482-04-24T15:36:27.903Z"), INSTANT_MAX);
}

static const char *const bad_intervals[] = {
    "",
    "2024",
    "/2024",
    "P1D/P1D",
    "2025/2024",
    "2023-02-29/2024",
    "2024-02-30T00:00:00.000Z/2025",
    "2024-01-01T24:00/2025",
    "2024/2025x",
    "2024-13/2025",
    "2024-01-32/2025",
    "2024-01-01T10:00X/2025",
    "20240301/20240302",
    "202403/P1M",
    "2024/P",
    "2024/P-1D",
    "2024/P1H",
    "2024/P1.5D",
    "2024/P2147483648D",
    "2024/146140482-04-24T15:36:27.904Z",
};

TEST_EACH(a_bad_interval_is_refused, COUNT_OF(bad_intervals))
{
    struct error err;
    struct interval interval;
    ck_assert(!interval_parse(bad_intervals[_i], strlen(bad_intervals[_i]), &interval, &err));
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    ck_assert_contains(err.message, bad_intervals[_i]);
}

static const char *const intervals[][2] = {
    {"2024-01-31/P1M", "2024-01-31T00:00:00.000Z/2024-02-29T00:00:00.000Z"},
    {"pt0.5s/2024", "2023-12-31T23:59:59.500Z/2024-01-01T00:00:00.000Z"},
    {"2024-02-29/P1Y1M1W1DT1H1M1S", "2024-02-29T00:00:00.000Z/2025-04-05T01:01:01.000Z"},
    {"2024/P2147483647Y", "2024-01-01T00:00:00.000Z/146140482-04-24T15:36:27.903Z"},
};

TEST_EACH(an_interval_may_have_a_period_on_one_side, COUNT_OF(intervals))
{
    struct error err;
    struct interval interval;
    ck_assert_ok(interval_parse(intervals[_i][0], strlen(intervals[_i][0]), &interval, &err));
    ck_assert_str_eq(interval_format(interval).text, intervals[_i][1]);
}

TEST(the_calendar_agrees_with_the_c_library)
{
    for (int64_t days = -800000; days < 800000; days += 97) {
        struct tm parts;
        gmtime_r(&(time_t){days * 86400}, &parts);
        struct date date = calendar_date(days);
        ck_assert(date.year == parts.tm_year + 1900 && date.month == parts.tm_mon + 1 && date.day == parts.tm_mday &&
                  calendar_weekday(days) == parts.tm_wday && calendar_days(date) == days);
    }
}

static const char *const zones[] = {"America/Los_Angeles", "Australia/Lord_Howe", "Europe/Dublin", "Africa/Casablanca",
                                    "America/Nuuk",        "Asia/Kolkata",        "Pacific/Apia",  "Asia/Jerusalem"};

TEST_EACH(a_zone_agrees_with_the_c_library_also_past_its_last_transition, COUNT_OF(zones))
{
    const struct zone *zone = zone_named(zones[_i]);
    setenv("TZ", zones[_i], 1);
    tzset();
    struct random random = {1};
    for (int round = 0; round < 5000; round++) {
        int64_t instant_ms = at("1880") + (int64_t)random_below(&random, 300 * 365 * 48) * 30 * MINUTE_MS;
        struct tm parts;
        localtime_r(&(time_t){instant_ms / SECOND_MS}, &parts);
        int64_t local_ms = zone_to_local(zone, instant_ms);
        ck_assert_int_eq(local_ms, instant_ms + parts.tm_gmtoff * SECOND_MS);
        ck_assert_int_eq(zone_to_local(zone, zone_to_instant(zone, local_ms)), local_ms);
    }
}

TEST(a_repeated_time_is_its_first_and_a_skipped_one_moves_forward)
{
    const struct zone *zone = zone_named("America/Los_Angeles");
    ck_assert_int_eq(zone_to_instant(zone, at("2024-11-03T01:30")), at("2024-11-03T01:30-07:00"));
    ck_assert_int_eq(zone_to_instant(zone, at("2024-03-10T02:30")), at("2024-03-10T03:30-07:00"));
}

TEST(a_rule_may_count_days_with_or_without_the_leap_day)
{
    const char *text = "AAA0BBB,J60/0,300/0";
    struct zone_rule rule;
    ck_assert(zone_rule_parse(text, strlen(text), &rule));
    ck_assert_int_eq(zone_rule_offset_ms(&rule, at("2024-02-29T23:59")), 0);
    ck_assert_int_eq(zone_rule_offset_ms(&rule, at("2024-03-01")), HOUR_MS);
    ck_assert_int_eq(zone_rule_offset_ms(&rule, at("2024-10-26T22:59")), HOUR_MS);
    ck_assert_int_eq(zone_rule_offset_ms(&rule, at("2024-10-26T23:00")), 0);
}

static const char *const bad_rules[] = {"", "AAA", "AAA25", "AAA0BBB", "AAA0BBB,M13.1.0,M1.1.0", "AAA0BBB,J1,J2/168"};

TEST_EACH(a_damaged_rule_is_refused, COUNT_OF(bad_rules))
{
    struct zone_rule rule;
    ck_assert(!zone_rule_parse(bad_rules[_i], strlen(bad_rules[_i]), &rule));
}

TEST(a_zone_file_that_is_cut_short_anywhere_is_refused)
{
    struct error err;
    struct buffer whole = {0};
    ck_assert_ok(file_read("/usr/share/zoneinfo/Asia/Kolkata", 1 << 20, &whole, &err));
    const char *folder = test_folder();
    char *path = mem_printf("%s/Cut", folder);
    setenv("TZDIR", folder, 1);
    for (size_t size = 0; size <= whole.size; size++) {
        const struct zone *zone;
        ck_assert_ok(file_write(path, whole.data, size, &err));
        ck_assert_int_eq(zone_find("Cut", &zone, &err), size == whole.size);
    }
    mem_free(path);
    buffer_free(&whole);
}

TEST(equal_zones_are_one)
{
    ck_assert_ptr_null(zone_named("+00:00"));
    ck_assert_ptr_eq(zone_named("+0530"), zone_named("+05:30"));
    ck_assert_str_eq(zone_name(zone_named("-08")), "-08:00");
}

static const char *const bad_zones[] = {"", "Asia", "Asia/../UTC", "/UTC", "localtime", "Mars/Olympus", "+24:00"};

TEST_EACH(a_zone_name_is_only_a_name, COUNT_OF(bad_zones))
{
    struct error err;
    const struct zone *zone;
    ck_assert(!zone_find(bad_zones[_i], &zone, &err));
    ck_assert_int_eq(err.kind, ERROR_CONFIG);
}
