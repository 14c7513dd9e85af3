/* valid_until.h: planning's only way to look at the clock. It remembers the nearest instant ahead that was asked about,
 * so whatever was decided through it is known to hold until then. */
#pragma once

#include "common/time/instant.h"

struct horizon {
    int64_t now_ms;
    int64_t valid_until_ms;
};

static inline struct horizon horizon_at(int64_t now_ms)
{
    return (struct horizon){now_ms, INSTANT_MAX};
}

/* What is being decided may no longer hold from that instant on. */
static inline void horizon_note(struct horizon *horizon, int64_t instant_ms)
{
    if (instant_ms > horizon->now_ms && instant_ms < horizon->valid_until_ms)
        horizon->valid_until_ms = instant_ms;
}

static inline bool horizon_reached(struct horizon *horizon, int64_t instant_ms)
{
    horizon_note(horizon, instant_ms);
    return instant_ms <= horizon->now_ms;
}

/* Whether what was decided through the horizon is still true at that time. */
static inline bool horizon_holds(const struct horizon *horizon, int64_t now_ms)
{
    return horizon->now_ms <= now_ms && now_ms < horizon->valid_until_ms;
}
