#include "coordinator/view/document.h"

const char *const link_names[LINK_COUNT] = {
    [LINK_CATALOG] = "catalog",
    [LINK_LEDGER] = "ledger",
    [LINK_OVERLORD] = "overlord",
    [LINK_STORAGE] = "storage",
};

const char *const link_state_names[LINK_DOWN + 1] = {
    [LINK_UNUSED] = "unused",
    [LINK_CONNECTING] = "connecting",
    [LINK_UP] = "up",
    [LINK_DOWN] = "down",
};

static bool is_degraded(const struct health *health)
{
    for (size_t i = 0; i < LINK_COUNT; i++)
        if (health->links[i].state == LINK_DOWN)
            return true;
    return false;
}

const char *health_summary(const struct health *health, bool has_plan)
{
    if (is_degraded(health))
        return "degraded";
    if (!has_plan)
        return "starting";
    return health->leader ? "leader" : "standby";
}

bool health_is_good(const struct health *health, bool has_plan)
{
    return has_plan && !is_degraded(health);
}

void health_write(struct json_writer *json, const struct health *health, bool has_plan, bool with_errors)
{
    json_write_string(json, "status", health_summary(health, has_plan));
    json_write_bool(json, "leader", health->leader);
    json_open_object(json, "connections");
    for (size_t i = 0; i < LINK_COUNT; i++) {
        const struct link *link = &health->links[i];
        json_open_object(json, link_names[i]);
        json_write_string(json, "state", link_state_names[link->state]);
        view_write_instant(json, "since", link->since_ms);
        if (with_errors)
            json_write_string(json, "error", link->state == LINK_DOWN ? link->error.message : NULL);
        json_close_object(json);
    }
    json_close_object(json);
}
