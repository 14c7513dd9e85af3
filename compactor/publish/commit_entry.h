/* commit_entry.h: one task's part in a commit, and the rule that makes the commit safe: whatever the new version hides
 * was either read by the task or is carried into it. Pure. */
#pragma once

#include "common/map.h"
#include "compactor/publish/visible_segments.h"

/* A chunk that the entry publishes. */
struct target {
    struct interval interval;
    const char *version; /* the publisher sets it, before commit_entry_check() */
    int32_t own_count;
    int32_t in_commit_count;
};

/* A visible segment that the task did not rewrite. Druid calls it upgraded once it has a row in the new version. */
struct upgraded_segment {
    const struct segment_row *row;
    struct target *target;
    bool in_commit; /* the commit itself lists it; otherwise Druid is asked to carry it over */
};

enum commit_entry_fate {
    COMMIT_ENTRY_OPEN,      /* nothing is decided: it may be tried again */
    COMMIT_ENTRY_PREEMPTED, /* a lock or a change of its inputs came between */
    COMMIT_ENTRY_DECLINED,
    COMMIT_ENTRY_FAILED,
    COMMIT_ENTRY_COMMITTED,
};

struct commit_entry {
    /* Given by the caller, and borrowed. */
    const struct task_record *task;
    const struct data_segment_list *outputs; /* without a version; each chunk's partitions count from 0 */
    struct digest basis;                     /* visible_segments_digest() when the inputs were read */
    /* For a repair, which rewrites nothing and whose outputs are lost segments: the version that hides them.
     * It has one target, and numbers the outputs itself. */
    const char *repairs_version;

    enum commit_entry_fate fate;
    struct error why;
    bool why_is_finding; /* the attempt may have harmed data, so a person must be told */

    struct {
        struct target *items; /* ascending */
        size_t count, capacity;
    } targets;
    struct {
        struct upgraded_segment *items;
        size_t count, capacity;
    } upgraded;
};

/* Finds the targets. This and the next settle the entry's fate if they return false. */
bool commit_entry_open(struct commit_entry *entry);
/* Checks the entry against what is visible now, and finds what it must keep. `marked` holds the files that Druid will
 * carry over by itself. With `can_mark`, Druid can be asked to do so for others. */
bool commit_entry_check(struct commit_entry *entry, const struct visible_segments *visible, const struct map *marked,
                        bool can_mark);
void commit_entry_close(struct commit_entry *entry);

/* Settles the fate, and returns false. */
PRINTF_LIKE(3)
bool commit_entry_refuse(struct commit_entry *entry, enum commit_entry_fate fate, const char *format, ...);
/* The first target that overlaps the interval; NULL if there is none. */
struct target *commit_entry_target(const struct commit_entry *entry, struct interval interval);

/* Adds the entry's outputs as they are published. The list borrows their strings. */
void commit_entry_add_outputs(const struct commit_entry *entry, struct data_segment_list *list);
/* The same for the upgraded segments that the commit lists, in their order. In each chunk they follow the outputs. */
void commit_entry_add_upgraded(const struct commit_entry *entry, struct data_segment_list *list);
