/* window.h: when a policy's weekly windows let tasks start. */
#pragma once

#include "coordinator/config/policy.h"

struct window_state {
    bool open;
    int64_t until_ms; /* while closed, when one opens; while open, when to look again; INSTANT_MAX for never */
};

struct window_state windows_at(const struct policy *policy, int64_t now_ms);
/* The share of a week in which one is open: above 0, and at most 1. */
double windows_open_share(const struct policy *policy);
