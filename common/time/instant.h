/* instant.h: UTC milliseconds since 1970 as ISO 8601 text, in the proleptic Gregorian calendar with a year 0. */
#pragma once

#include "common/clock.h"
#include "common/error.h"

#include <stddef.h>

/* The ends of Druid's eternity. */
#define INSTANT_MIN INT64_C(-4611686018427387904)
#define INSTANT_MAX INT64_C(4611686018427387903)

/* Takes what Druid takes: 2024, 2024-03, 2024-03-01, 2024-03-01T10:00, fractions, Z or an offset, and signed years of
 * up to nine digits; but not 20240301, which to Druid is a year. The form that Druid writes has a fast path.
 * Fails with ERROR_CORRUPT. */
bool instant_parse(const char *text, size_t length, int64_t *instant_ms, struct error *err);

struct instant_text {
    char text[32];
};

/* "2024-03-01T10:00:00.000Z", as Druid writes it. */
struct instant_text instant_format(int64_t instant_ms);
