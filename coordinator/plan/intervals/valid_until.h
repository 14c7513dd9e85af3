/* valid_until.h: planning's only way to look at the clock. It remembers the nearest instant ahead that was asked about,
 * so whatever was decided through it is known to hold until then. */
#pragma once

#include "common/time/instant.h"

struct valid_until {
    int64_t now_ms;
    int64_t valid_until_ms;
};

static inline struct valid_until valid_until_at(int64_t now_ms)
{
    return (struct valid_until){now_ms, INSTANT_MAX};
}

/* What is being decided may no longer hold from that instant on. */
static inline void valid_until_note(struct valid_until *valid_until, int64_t instant_ms)
{
    if (instant_ms > valid_until->now_ms && instant_ms < valid_until->valid_until_ms)
        valid_until->valid_until_ms = instant_ms;
}

static inline bool valid_until_reached(struct valid_until *valid_until, int64_t instant_ms)
{
    valid_until_note(valid_until, instant_ms);
    return instant_ms <= valid_until->now_ms;
}

/* Whether what was decided through it is still true at that time. */
static inline bool valid_until_holds(const struct valid_until *valid_until, int64_t now_ms)
{
    return valid_until->now_ms <= now_ms && now_ms < valid_until->valid_until_ms;
}
