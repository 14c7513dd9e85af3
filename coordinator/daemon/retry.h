/* retry.h: when to try something that failed again, and how to log it without repeating the same line. */
#pragma once

#include "coordinator/view/health.h"

/* Start with `{.name = ..., .link.state = LINK_CONNECTING}`. */
struct retry {
    const char *name; /* what is tried, for the log: "the Overlord" */
    struct link link;
    unsigned failures;  /* in a row */
    int64_t not_before; /* on the monotonic clock, in milliseconds */
    bool has_worked;
};

bool retry_is_due(const struct retry *retry);
void retry_succeeded(struct retry *retry);
/* Backs off with jitter, for no longer than about `longest_ms`. */
void retry_failed(struct retry *retry, const struct error *err, int64_t longest_ms);
/* Whether a run that is meant to end (`tampd --once`) should stop waiting for it. */
bool retry_is_hopeless(const struct retry *retry);
