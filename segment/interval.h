/* interval.h: half-open spans of UTC milliseconds. */
#pragma once

#include "common/time/instant.h"

struct interval {
    int64_t start_ms;
    int64_t end_ms;
};

/* Starts zeroed; add with LIST_PUSH(), and free `items`. */
struct interval_list {
    struct interval *items;
    size_t count, capacity;
};

#define INTERVAL_ETERNITY ((struct interval){INSTANT_MIN, INSTANT_MAX})

/* "start/end", "start/period" or "period/end". Fails with ERROR_CORRUPT, also if it ends before it starts. */
bool interval_parse(const char *text, size_t length, struct interval *interval, struct error *err);

struct interval_text {
    char text[64];
};

struct interval_text interval_format(struct interval interval);

static inline bool interval_equal(struct interval a, struct interval b)
{
    return a.start_ms == b.start_ms && a.end_ms == b.end_ms;
}

static inline bool interval_overlaps(struct interval a, struct interval b)
{
    return a.start_ms < b.end_ms && b.start_ms < a.end_ms;
}

static inline bool interval_contains(struct interval outer, struct interval inner)
{
    return outer.start_ms <= inner.start_ms && inner.end_ms <= outer.end_ms;
}

/* The smallest interval that covers both. */
static inline struct interval interval_umbrella(struct interval a, struct interval b)
{
    return (struct interval){a.start_ms < b.start_ms ? a.start_ms : b.start_ms,
                             a.end_ms > b.end_ms ? a.end_ms : b.end_ms};
}

static inline bool interval_reaches_eternity(struct interval interval)
{
    return interval.start_ms <= INSTANT_MIN || interval.end_ms >= INSTANT_MAX;
}

/* By start, then by end. */
static inline int interval_compare(struct interval a, struct interval b)
{
    if (a.start_ms != b.start_ms)
        return a.start_ms < b.start_ms ? -1 : 1;
    return (a.end_ms > b.end_ms) - (a.end_ms < b.end_ms);
}
