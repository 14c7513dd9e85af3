/* commit_entry.h: one task's part in a commit, and the rule that makes the commit safe: whatever the new version hides
 * was either read by the task or is carried into it. Pure. */
#pragma once

#include "common/map.h"
#include "compactor/publish/visible_segments.h"

/* A chunk that the share publishes. */
struct target {
    struct interval interval;
    const char *version; /* the publisher sets it, before share_check() */
    int32_t own_count;
    int32_t echo_count;
};

/* A visible segment that the task did not rewrite. */
struct kept {
    const struct segment_row *row;
    struct target *target;
    bool echoed; /* the commit itself lists it; otherwise Druid is asked to carry it over */
};

enum share_fate {
    SHARE_OPEN,      /* nothing is decided: it may be tried again */
    SHARE_PREEMPTED, /* a lock or a change of its inputs came between */
    SHARE_DECLINED,
    SHARE_FAILED,
    SHARE_COMMITTED,
};

struct share {
    /* Given by the caller, and borrowed. */
    const struct task_record *task;
    const cJSON *outputs; /* payloads without a version; each chunk's partitions count from 0 */
    struct digest basis;  /* listing_digest() when the inputs were read */
    /* For a repair, which rewrites nothing and whose outputs are lost segments: the version that hides them.
     * It has one target, and numbers the outputs itself. */
    const char *repairs_version;

    enum share_fate fate;
    struct error why;

    struct {
        struct target *items; /* ascending */
        size_t count, capacity;
    } targets;
    struct {
        struct kept *items;
        size_t count, capacity;
    } kept;
};

/* Finds the targets. This and the next settle the share's fate if they return false. */
bool share_open(struct share *share);
/* Checks the share against what is visible now, and finds what it must keep. `recorded` holds the files that Druid will
 * carry over by itself. With `can_mark`, Druid can be asked to do so for others. */
bool share_check(struct share *share, const struct listing *listing, const struct map *recorded, bool can_mark);
void share_close(struct share *share);

/* Settles the fate, and returns false. */
PRINTF_LIKE(3) bool share_refuse(struct share *share, enum share_fate fate, const char *format, ...);
/* The first target that overlaps the interval; NULL if there is none. */
struct target *share_target(const struct share *share, struct interval interval);

/* The share's outputs as they are published, in a new array. */
cJSON *share_own_segments(const struct share *share);
/* The same for those that are echoed, in the order of `kept`. They follow the outputs in each chunk. */
cJSON *share_echoed_segments(const struct share *share);
