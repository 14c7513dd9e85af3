/* retention.h: which data Druid's retention rules have dropped, or are about to. Compacting it would be wasted work. */
#pragma once

#include "common/time/period.h"
#include "coordinator/plan/intervals/valid_until.h"
#include "metadata/catalog/catalog.h"

struct retention_rule {
    const struct rule_type *type;
    struct interval interval;
    struct period period;
    bool include_future;
};

/* A datasource's own rules, then the cluster's defaults. Empty if none of them drops anything. */
struct retention {
    struct retention_rule *items;
    size_t count, capacity;
};

/* A rule that can't be read may be one that keeps the data, so the list ends before it. The caller frees `items`. */
struct retention retention_read(const struct catalog *catalog, const char *datasource);
/* Druid's name for the type of the rule that drops the interval, or NULL if it stays. "About to" means within a tenth
 * of the rule's period, and at most a day. */
const char *retention_drops(const struct retention *retention, struct interval interval,
                            struct valid_until *valid_until);
