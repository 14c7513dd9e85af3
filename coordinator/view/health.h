/* health.h: how the daemon itself is doing. A plain value. */
#pragma once

#include "coordinator/plan/plan.h"

enum link_name {
    LINK_CATALOG,
    LINK_LEDGER,
    LINK_OVERLORD,
    LINK_COUNT,
};

enum link_state {
    LINK_UNUSED, /* not configured */
    LINK_CONNECTING,
    LINK_UP,
    LINK_DOWN,
};

struct link {
    enum link_state state;
    int64_t since_ms;
    struct error error; /* while it is down */
};

struct health {
    bool leader;
    int64_t started_ms;
    struct link links[LINK_COUNT];
    int64_t polls;             /* loads that have succeeded */
    int64_t plan_ms;           /* what the last plan took */
    struct error reload_error; /* why the last SIGHUP was refused; kind ERROR_NONE otherwise */
};
