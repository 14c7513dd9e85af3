/* granularity.h: how Druid cuts time into buckets. A plain value: copy it freely. */
#pragma once

#include "common/json.h"
#include "common/time/period.h"
#include "segment/interval.h"

enum granularity_kind {
    GRANULARITY_NONE, /* every millisecond is a bucket */
    GRANULARITY_ALL,
    GRANULARITY_PERIOD,
    GRANULARITY_DURATION,
};

struct granularity {
    enum granularity_kind kind;
    struct period period;
    const struct zone *zone;
    int64_t duration_ms;
    bool has_origin;
    int64_t origin_ms;
};

/* A name in any letter case, or an object of type period, duration, none or all. Fails with ERROR_CORRUPT. */
bool granularity_parse(const struct json *json, struct granularity *granularity, struct error *err);
/* As Druid writes it: an upper-case name where there is one. The caller owns the result. Two give the same
 * JSON if Druid holds them equal: by period fields, zone and origin. */
struct json *granularity_to_json(const struct granularity *granularity);
/* The bucket that holds the instant. */
struct interval granularity_bucket(const struct granularity *granularity, int64_t instant_ms);
/* The smallest run of whole buckets that covers the interval. Takes constant time. */
struct interval granularity_widen(const struct granularity *granularity, struct interval interval);
bool granularity_is_bucket(const struct granularity *granularity, struct interval interval);
/* Whether cutting a time down to `granularity` leaves it as it is, once it has been cut down to `earlier`. That is so
 * if the buckets nest, and not merely if they are shorter: TEN_MINUTE moves what FIFTEEN_MINUTE has left at 03:15. */
bool granularity_keeps(const struct granularity *granularity, const struct granularity *earlier);
/* A bucket's usual length, for telling finer from coarser. */
int64_t granularity_nominal_ms(const struct granularity *granularity);
/* A granularity of which `interval` is exactly one bucket: a standard one if any fits, else one with an origin. */
struct granularity granularity_of_interval(struct interval interval);
