/* health.h: how the daemon itself is doing. A plain value. */
#pragma once

#include "common/json_writer.h"
#include "coordinator/plan/plan.h"

enum link_name {
    LINK_CATALOG,
    LINK_LEDGER,
    LINK_OVERLORD,
    LINK_STORAGE,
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
    struct digest config_hash; /* of the files as they were loaded */
    bool files_differ;         /* from that */
    int64_t published_at;      /* on the monotonic clock */
    struct error reload_error; /* why the last SIGHUP was refused; kind ERROR_NONE otherwise */
};

/* The codes that JSON and metrics use. */
extern const char *const link_names[LINK_COUNT];
extern const char *const link_state_names[LINK_DOWN + 1];

/* "degraded" while any link is down; else "starting" until there is a plan; else "leader" or "standby". */
const char *health_summary(const struct health *health, bool has_plan);
/* Neither degraded nor starting. */
bool health_is_good(const struct health *health, bool has_plan);
/* Adds "status", "leader" and "connections" to an open object. Errors name hosts and roles, so they are optional. */
void health_write(struct json_writer *json, const struct health *health, bool has_plan, bool with_errors);
