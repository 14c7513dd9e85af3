/* layout.h: one datasource's task intervals, and what its rows and its policy alone say about each. This is the costly
 * part of planning, so plans hand it on for as long as it holds. Never changes once built; shared by reference. */
#pragma once

#include "coordinator/config/policy.h"
#include "coordinator/plan/intervals/valid_until.h"
#include "segment/loss/loss.h"
#include "segment/snapshot.h"

/* Why no task may run on an interval, whatever the ledger says. */
enum unsafe_reason {
    UNSAFE_NONE,
    UNSAFE_BAD_ROW,
    UNSAFE_ETERNITY,
    UNSAFE_INCOMPLETE,
    UNSAFE_OVERLAP,
    UNSAFE_ENDLESS_TOMBSTONE,
};

/* A chunk that is visible in a task interval. */
struct part {
    const struct segment *segments;
    uint32_t segment_count;
    bool clipped; /* partly overshadowed */
    bool misfit;  /* not exactly one target bucket */
};

/* One task interval. Kept small: there may be millions. */
struct task_interval {
    struct interval interval;
    int64_t total_bytes;
    int64_t stale_bytes;
    uint32_t total_segments;
    uint32_t stale_segments; /* 0 where a task has nothing to gain: one tombstone, or zero bytes */
    uint32_t first_part;     /* its parts end where those of the next task interval start */
    uint32_t unsafe_message; /* into the layout's `unsafe_messages`, if it is unsafe */
    uint16_t age_rule;       /* into the policy's age rules */
    uint8_t unsafe_reason;   /* enum unsafe reason */
    bool closed;             /* as for the bounds of closure.h: only then can it get a task */
    bool empty;              /* one tombstone, or zero bytes */
    bool minor_touched;      /* it holds a compacted segment that a minor task has carried over */
    bool has_result;         /* it holds a segment whose state its age rule accepts */
    bool repeats;            /* an earlier task interval has counted its only chunk */
};

/* How one state differs from one age rule. */
struct comparison {
    struct difference_list differences;
    bool known; /* false: no segment of that state has been judged by that age rule */
};

/* What the task intervals under one age rule say about its losses. */
struct rule_losses {
    bool loses_data;              /* a task on one of them would */
    size_t intervals_with_result; /* with none, no task of this config has been through */
};

struct layout {
    struct refcount refs;
    struct arena arena;
    const struct snapshot *snapshot;
    struct digest policy_hash;      /* empty without a policy */
    struct valid_until valid_until; /* buckets age into rules */

    struct task_interval *task_intervals; /* ascending and disjoint; one more follows, which has only `first_part` */
    size_t task_interval_count;
    struct part *parts;
    struct {
        const char **items;
        size_t count, capacity;
    } unsafe_messages;
    struct comparison *comparisons; /* for each age rule, one for each of the snapshot's states */
    int64_t latest_ms;              /* end of the newest visible data, leaving out endless tombstones */
    int64_t newest_created_ms;      /* over the visible segments */

    /* Only with a policy; see layout_losses.h. */
    struct loss_summary losses;                /* of the tasks on its stale intervals */
    struct column_names lossy_fields;          /* the config keys behind those, sorted */
    struct rule_losses *rule_losses;           /* for each age rule */
    const struct input_schema **state_schemas; /* for each of the snapshot's states; NULL if no stale interval has it */
    struct column_names columns; /* of all segments, sorted; only if a filter or a partition key needs them */
    bool has_unnamed_columns;    /* some payload names none, so there may be more */
};

/* `policy` is NULL for a datasource that has no usable one. Gives `previous` (may be NULL) again if that still holds,
 * and else borrows what it knows about states. The caller owns one reference. */
const struct layout *layout_build(const struct snapshot *snapshot, const struct policy *policy, int64_t now_ms,
                                  const struct layout *previous);
/* Accepts NULL. */
void layout_release(const struct layout *shared);

/* Index of the first task interval that ends after the instant; `task_interval_count` if there is none. */
size_t layout_seek(const struct layout *layout, int64_t instant_ms);
/* Identifies the task interval's segments, so that the ledger can tell whether they have changed. */
struct digest layout_inputs_hash(const struct layout *layout, const struct task_interval *task_interval);

/* Visits a task interval's segments in the order of segment_compare():
 *     for (struct member member = layout_members(layout, task interval); member_next(&member);) */
struct member {
    const struct segment *segment;
    const struct part *part;
    const struct difference_list *differences; /* of its state; empty if it has none */
    bool stale;

    /* For member_next() alone. */
    const struct part *parts_end;
    const struct comparison *comparisons;
    bool judged;
    uint32_t next;
};

struct member layout_members(const struct layout *layout, const struct task_interval *task_interval);
bool member_next(struct member *member);

/* Sizes come from rows that anyone may have written, so their sums stop at the top instead of wrapping. */
static inline int64_t bytes_sum(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}
