/* bucket.c: where a granularity's buckets start and end.
 * Starts are Druid's. Druid ends a bucket one period after its start, which overlaps or misses the next one where a
 * midnight is skipped or the origin is a 31st. Here a bucket always ends where the next one starts. */
#include "segment/granularity.h"

#include "common/memory.h"
#include "common/time/calendar.h"

enum {
    MAX_STEPS = 50000 /* how far from its origin a mixed period is followed one step at a time */
};

static struct interval within_eternity(int64_t start_ms, int64_t length_ms)
{
    return (struct interval){MAX_OF(start_ms, INSTANT_MIN), MIN_OF(start_ms + length_ms, INSTANT_MAX)};
}

static struct interval even_bucket(int64_t origin_ms, int64_t length_ms, int64_t instant_ms)
{
    return within_eternity(instant_ms - floor_mod(instant_ms - origin_ms, length_ms), length_ms);
}

static int64_t origin_of(const struct granularity *granularity)
{
    if (granularity->has_origin)
        return granularity->origin_ms;
    /* Single weeks start on Monday; everything else counts from 1 January 1970, a Thursday. */
    bool one_week = period_equal(&granularity->period, &(struct period){.weeks = 1});
    return zone_to_instant(granularity->zone, one_week ? 4 * DAY_MS : 0);
}

/* For a period of hours or less. */
static struct interval clock_bucket(const struct granularity *granularity, int64_t instant_ms)
{
    const struct period *period = &granularity->period;
    int64_t length_ms = period_clock_ms(period);
    bool one_unit = period->hours + (int64_t)period->minutes + period->seconds + period->millis == 1;
    if (one_unit && !granularity->has_origin)
        return even_bucket(instant_ms - zone_to_local(granularity->zone, instant_ms), length_ms, instant_ms);
    int64_t origin_ms = origin_of(granularity);
    if (origin_ms < 0 && length_ms == period->hours * HOUR_MS) {
        /* Druid then moves starts back to the full hour, for zones that have shifted by minutes since 1970. */
        int64_t offset_ms = zone_to_local(granularity->zone, instant_ms) - instant_ms;
        origin_ms -= floor_mod(origin_ms + offset_ms, HOUR_MS);
    }
    return even_bucket(origin_ms, length_ms, instant_ms);
}

/* Whether adding the period n times can differ from adding n periods at once. */
static bool is_mixed(const struct period *period)
{
    int kinds = (period->years != 0 || period->months != 0) + (period->weeks != 0 || period->days != 0) +
                (period_clock_ms(period) != 0);
    return kinds > 1;
}

static struct interval stepped_bucket(const struct granularity *granularity, int64_t origin_ms, int64_t instant_ms)
{
    struct interval bucket = {origin_ms, origin_ms};
    while (instant_ms >= bucket.end_ms)
        bucket =
            (struct interval){bucket.end_ms, period_add(&granularity->period, 1, bucket.end_ms, granularity->zone)};
    while (instant_ms < bucket.start_ms)
        bucket = (struct interval){period_add(&granularity->period, -1, bucket.start_ms, granularity->zone),
                                   bucket.start_ms};
    return bucket;
}

static struct interval calendar_bucket(const struct granularity *granularity, int64_t instant_ms)
{
    const double mean_month_days = 365.2425 / 12;
    const struct period *period = &granularity->period;
    double mean_days = (period->years * 12.0 + period->months) * mean_month_days + period->weeks * 7.0 + period->days;
    double mean_ms = mean_days * (double)DAY_MS + (double)period_clock_ms(period);
    int64_t origin_ms = origin_of(granularity);
    int64_t index = (int64_t)((double)(instant_ms - origin_ms) / mean_ms);
    if (is_mixed(period) && index > -MAX_STEPS && index < MAX_STEPS)
        return stepped_bucket(granularity, origin_ms, instant_ms);

    /* The estimate is off by a step or two at most. */
    struct interval bucket;
    while ((bucket.start_ms = period_add(period, index, origin_ms, granularity->zone)) > instant_ms)
        index--;
    while ((bucket.end_ms = period_add(period, ++index, origin_ms, granularity->zone)) <= instant_ms)
        bucket.start_ms = bucket.end_ms;
    return bucket;
}

struct interval granularity_bucket(const struct granularity *granularity, int64_t instant_ms)
{
    const struct period *period = &granularity->period;
    instant_ms = MIN_OF(MAX_OF(instant_ms, INSTANT_MIN), INSTANT_MAX - 1);
    switch (granularity->kind) {
    case GRANULARITY_NONE:
        return (struct interval){instant_ms, instant_ms + 1};
    case GRANULARITY_ALL:
        return INTERVAL_ETERNITY;
    case GRANULARITY_DURATION:
        return even_bucket(granularity->origin_ms, granularity->duration_ms, instant_ms);
    case GRANULARITY_PERIOD:
        break;
    }
    bool has_months = period->years != 0 || period->months != 0;
    if (!has_months && period->weeks == 0 && period->days == 0)
        return clock_bucket(granularity, instant_ms);
    if (!has_months && granularity->zone == NULL)
        return even_bucket(origin_of(granularity), period_nominal_ms(period), instant_ms);
    return calendar_bucket(granularity, instant_ms);
}

struct interval granularity_widen(const struct granularity *granularity, struct interval interval)
{
    struct interval result = granularity_bucket(granularity, interval.start_ms);
    if (interval.end_ms > result.end_ms)
        result.end_ms = granularity_bucket(granularity, interval.end_ms - 1).end_ms;
    return result;
}

bool granularity_is_bucket(const struct granularity *granularity, struct interval interval)
{
    struct interval bucket = granularity_bucket(granularity, interval.start_ms);
    if (bucket.start_ms != interval.start_ms)
        return false;
    /* Druid's end counts too, or we would have its segments rewritten for ever. */
    return bucket.end_ms == interval.end_ms ||
           (granularity->kind == GRANULARITY_PERIOD &&
            period_add(&granularity->period, 1, interval.start_ms, granularity->zone) == interval.end_ms);
}

static bool is_same(const struct granularity *a, const struct granularity *b)
{
    return a->kind == b->kind && period_equal(&a->period, &b->period) && a->zone == b->zone &&
           a->duration_ms == b->duration_ms && a->has_origin == b->has_origin && a->origin_ms == b->origin_ms;
}

/* For buckets of one length, two neighbouring starts prove it. Months and time zones follow no formula, so the pairs
 * are spread over all seasons of six decades. */
bool granularity_keeps(const struct granularity *granularity, const struct granularity *earlier)
{
    const int64_t stride_ms = 877 * DAY_MS + 7 * HOUR_MS, end_ms = 26 * stride_ms;
    if (granularity->kind == GRANULARITY_NONE || earlier->kind == GRANULARITY_ALL || is_same(granularity, earlier))
        return true;
    for (int64_t instant_ms = stride_ms; instant_ms < end_ms; instant_ms += stride_ms) {
        struct interval bucket = granularity_bucket(earlier, instant_ms);
        if (granularity_bucket(granularity, bucket.start_ms).start_ms != bucket.start_ms ||
            granularity_bucket(granularity, bucket.end_ms).start_ms != bucket.end_ms)
            return false;
    }
    return true;
}
