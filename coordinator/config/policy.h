/* policy.h: how one datasource is to be compacted, with the defaults merged in. Lives as long as its config. */
#pragma once

#include "segment/compact_task.h"

/* A weekly stretch of wall-clock time in which tasks may start. */
struct window {
    uint8_t days;        /* the days on which it opens: bit 0 is Monday */
    int32_t from_minute; /* since midnight */
    int32_t to_minute;   /* at or below `from_minute`: it runs past midnight */
    const struct zone *zone;
};

/* What applies to data of some age: the datasource's own keys, with every rule up to that age added. */
struct age_rule {
    struct period older_than; /* zero for the first age rule */
    const struct wanted_state *wanted;
    struct task_options task;
    const char *merge_declines; /* why tamp's own merge would decline it whatever the segments, or NULL */
    struct digest hash;         /* of `wanted` and `task`: when it changes, this is "a new config" */
};

struct policy {
    const char *datasource;
    const char *file;    /* where it came from */
    const char *problem; /* "file:line: key: what is wrong (hint)"; if set, nothing below holds */
    struct digest hash;  /* of everything below */

    const struct age_rule *age_rules; /* youngest first; at least one */
    size_t age_rule_count;
    struct period skip_offset;
    int64_t max_input_bytes;
    const struct interval *skip_intervals;
    size_t skip_interval_count;

    /* Under `tamp`. */
    bool shadow;
    const char *runner; /* NULL: the default for the cluster */
    struct period min_age;
    int32_t minor_below_percent;
    bool has_major_after;
    struct period major_after;
    double weight;
    int32_t max_slots; /* -1: no cap */
    int32_t max_attempts;
    int64_t retry_delay_ms;
    int64_t timeout_ms;
    double max_dropped_percent; /* 100: no limit */
    bool allows_missing_filter_columns;
    bool allows_missing_partition_keys;
    const struct window *windows; /* none: always open */
    size_t window_count;
};

/* Whether the interval overlaps one of `skipIntervals`. */
static inline bool policy_skips(const struct policy *policy, struct interval interval)
{
    for (size_t i = 0; i < policy->skip_interval_count; i++) {
        if (interval_overlaps(policy->skip_intervals[i], interval))
            return true;
    }
    return false;
}
