#include "coordinator/plan/verdict/retention.h"

#include <string.h>

enum rule_scope {
    SCOPE_FOREVER,
    SCOPE_INTERVAL,
    SCOPE_PERIOD,
    SCOPE_BEFORE_PERIOD,
};

struct rule_type {
    const char *name;
    enum rule_scope scope;
    bool drops;
};

/* A partial load rule that doesn't match a segment may pass it on to the next rule. It is taken to keep the segment. */
static const struct rule_type rule_types[] = {
    {"loadPartialForever", SCOPE_FOREVER, false},      {"loadPartialByInterval", SCOPE_INTERVAL, false},
    {"loadPartialByPeriod", SCOPE_PERIOD, false},      {"loadForever", SCOPE_FOREVER, false},
    {"loadByInterval", SCOPE_INTERVAL, false},         {"loadByPeriod", SCOPE_PERIOD, false},
    {"broadcastForever", SCOPE_FOREVER, false},        {"broadcastByInterval", SCOPE_INTERVAL, false},
    {"broadcastByPeriod", SCOPE_PERIOD, false},        {"dropForever", SCOPE_FOREVER, true},
    {"dropByInterval", SCOPE_INTERVAL, true},          {"dropByPeriod", SCOPE_PERIOD, true},
    {"dropBeforeByPeriod", SCOPE_BEFORE_PERIOD, true},
};

static bool read_rule(const struct json *json, struct retention_rule *rule)
{
    for (size_t i = 0; i < COUNT_OF(rule_types); i++) {
        if (text_equal(json_get_string(json, "type", NULL), rule_types[i].name))
            rule->type = &rule_types[i];
    }
    if (rule->type == NULL)
        return false;
    struct error ignored;
    const char *interval = json_get_string(json, "interval", "");
    const char *period = json_get_string(json, "period", "");
    rule->include_future = json_get_bool(json, "includeFuture", true);
    if (rule->type->scope == SCOPE_INTERVAL)
        return interval_parse(interval, strlen(interval), &rule->interval, &ignored);
    return rule->type->scope == SCOPE_FOREVER || period_parse(period, strlen(period), &rule->period, &ignored);
}

static int compare_with_rules(const void *datasource, const void *rules)
{
    return strcmp(datasource, ((const struct stored_rules *)rules)->datasource);
}

static bool add_rules(struct retention *retention, const struct catalog *catalog, const char *datasource)
{
    const struct stored_rules *stored =
        bsearch(datasource, catalog->rules, catalog->rules_count, sizeof *catalog->rules, compare_with_rules);
    if (stored == NULL)
        return true;
    if (!json_is_array(stored->rules))
        return false;
    JSON_EACH(json, stored->rules) {
        if (!read_rule(json, LIST_PUSH(retention))) {
            retention->count--;
            return false;
        }
    }
    return true;
}

struct retention retention_read(const struct catalog *catalog, const char *datasource)
{
    struct retention retention = {0};
    if (catalog->rules_count > 0 && add_rules(&retention, catalog, datasource))
        add_rules(&retention, catalog, "_default");
    while (retention.count > 0 && !retention.items[retention.count - 1].type->drops)
        retention.count--;
    return retention;
}

/* Whether the interval is about to fall out of the rule's period. */
static bool is_expiring(const struct retention_rule *rule, struct interval interval, struct valid_until *valid_until)
{
    int64_t notice_ms = MIN_OF(period_nominal_ms(&rule->period) / 10, DAY_MS);
    return valid_until_reached(valid_until, period_add(&rule->period, 1, interval.end_ms, NULL) - notice_ms);
}

/* As in Druid, a rule that keeps data need only overlap the interval, while one that drops it must hold all of it. */
static bool rule_applies(const struct retention_rule *rule, struct interval interval, struct valid_until *valid_until)
{
    bool drops = rule->type->drops;
    switch (rule->type->scope) {
    case SCOPE_FOREVER:
        return true;
    case SCOPE_INTERVAL:
        return drops ? interval_contains(rule->interval, interval) : interval_overlaps(rule->interval, interval);
    case SCOPE_PERIOD:
        if (!rule->include_future && !valid_until_reached(valid_until, drops ? interval.end_ms : interval.start_ms))
            return false;
        if (drops)
            return !valid_until_reached(valid_until, period_add(&rule->period, 1, interval.start_ms, NULL));
        return !is_expiring(rule, interval, valid_until);
    case SCOPE_BEFORE_PERIOD:
        return is_expiring(rule, interval, valid_until);
    }
    return false;
}

const char *retention_drops(const struct retention *retention, struct interval interval,
                            struct valid_until *valid_until)
{
    for (size_t i = 0; i < retention->count; i++) {
        const struct retention_rule *rule = &retention->items[i];
        if (rule_applies(rule, interval, valid_until))
            return rule->type->drops ? rule->type->name : NULL;
    }
    return NULL;
}
