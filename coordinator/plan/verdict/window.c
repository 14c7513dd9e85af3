#include "coordinator/plan/verdict/window.h"

#include "common/time/calendar.h"

enum {
    DAY_MINUTES = 24 * 60,
    WEEK_DAYS = 7,
};

static int32_t window_minutes(const struct window *window)
{
    int32_t minutes = window->to_minute - window->from_minute;
    return minutes > 0 ? minutes : minutes + DAY_MINUTES;
}

static bool opens_on(const struct window *window, int64_t day)
{
    int days_since_monday = (calendar_weekday(day) + WEEK_DAYS - 1) % WEEK_DAYS;
    return (window->days >> days_since_monday & 1) != 0;
}

/* Both ends follow the wall clock, so daylight saving can make it longer, shorter or empty. */
static struct interval opening(const struct window *window, int64_t day)
{
    int64_t from_ms = day * DAY_MS + window->from_minute * MINUTE_MS;
    return (struct interval){zone_to_instant(window->zone, from_ms),
                             zone_to_instant(window->zone, from_ms + window_minutes(window) * MINUTE_MS)};
}

struct window_state windows_at(const struct policy *policy, int64_t now_ms)
{
    struct window_state state = {policy->window_count == 0, INSTANT_MAX};
    for (size_t i = 0; i < policy->window_count; i++) {
        const struct window *window = &policy->windows[i];
        int64_t today = floor_div(zone_to_local(window->zone, now_ms), DAY_MS);
        /* Two weeks, since daylight saving may skip one opening altogether. */
        for (int64_t day = today - 1; day <= today + 2 * WEEK_DAYS; day++) {
            if (!opens_on(window, day))
                continue;
            struct interval open = opening(window, day);
            if (open.end_ms <= now_ms || open.end_ms <= open.start_ms)
                continue;
            if (open.start_ms <= now_ms)
                return (struct window_state){true, open.end_ms};
            state.until_ms = MIN_OF(state.until_ms, open.start_ms);
            break;
        }
    }
    return state;
}

double windows_open_share(const struct policy *policy)
{
    double minutes = 0;
    for (size_t i = 0; i < policy->window_count; i++)
        minutes += window_minutes(&policy->windows[i]) * __builtin_popcount(policy->windows[i].days);
    return minutes > 0 ? MIN_OF(minutes / (WEEK_DAYS * DAY_MINUTES), 1) : 1;
}
