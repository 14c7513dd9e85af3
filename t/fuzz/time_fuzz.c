/* Reads each input as every kind of time text, and checks what must hold of whatever is accepted. */
#include "common/time/zone_rule.h"
#include "segment/granularity.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void try_interval(const char *text, size_t size)
{
    struct error err;
    struct interval interval;
    struct interval again;
    if (!interval_parse(text, size, &interval, &err))
        return;
    struct interval_text written = interval_format(interval);
    require(interval_parse(written.text, strlen(written.text), &again, &err) && interval_equal(interval, again));
    struct granularity fitted = granularity_of_interval(interval);
    require(interval_contains(granularity_widen(&fitted, interval), interval));
}

static void try_period(const char *text, size_t size)
{
    struct error err;
    struct period period;
    struct period again;
    if (!period_parse(text, size, &period, &err))
        return;
    struct period_text written = period_format(&period);
    require(period_parse(written.text, strlen(written.text), &again, &err) && period_equal(&period, &again));
    require(period_add(&period, INT64_MIN, 0, NULL) <= 0 && period_add(&period, INT64_MAX, 0, NULL) >= 0);
}

static void try_granularity(const char *text, size_t size)
{
    struct error err;
    struct granularity granularity;
    struct json *json = json_parse(text, size, &err);
    if (json != NULL && granularity_parse(json, &granularity, &err)) {
        const int64_t instants_ms[] = {INSTANT_MIN, json_get_int64(json, "at", 0) % INSTANT_MAX, INSTANT_MAX - 1};
        for (size_t i = 0; i < sizeof instants_ms / sizeof *instants_ms; i++) {
            struct interval bucket = granularity_bucket(&granularity, instants_ms[i]);
            require(bucket.start_ms <= instants_ms[i] && instants_ms[i] < bucket.end_ms);
        }
    }
    json_free(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    try_interval(text, size);
    try_period(text, size);
    try_granularity(text, size);
    struct zone_rule rule;
    if (zone_rule_parse(text, size, &rule))
        require(llabs(zone_rule_offset_ms(&rule, INSTANT_MAX)) < 2 * DAY_MS);
    return 0;
}
