/* zone.h: time zones from the system's tzdata. The C library knows one zone for each process; we need many at once.
 * Zones never change or go away, so threads may share them and equal names give equal pointers. NULL means UTC. */
#pragma once

#include "common/time/instant.h"

struct zone;

/* "UTC", "Asia/Kolkata" or "+05:30". Sets `*zone` to NULL for UTC. Fails with ERROR_CONFIG. */
bool zone_find(const char *name, const struct zone **zone, struct error *err);
const char *zone_name(const struct zone *zone);
/* The wall clock in the zone, as milliseconds since 1970-01-01T00:00 on that clock. */
int64_t zone_to_local(const struct zone *zone, int64_t instant_ms);
/* The way back. A repeated wall time gives its first instant; a skipped one is moved forward by the gap. */
int64_t zone_to_instant(const struct zone *zone, int64_t local_ms);
