/* druid_report.h: turns what Druid says about a `compact` task and its subtasks into a report. Pure. */
#pragma once

#include "compactor/overlord/overlord.h"
#include "metadata/ledger/report.h"
#include "segment/compact_task.h"

enum druid_phase {
    PHASE_DETERMINE,
    PHASE_BUILD,
    PHASE_MERGE,
    PHASE_COUNT,
};

/* The phase to which subtasks of this type belong; PHASE_COUNT for none. */
enum druid_phase druid_phase_of_type(const char *task_type);

struct druid_subtask {
    const char *id;
    enum druid_phase phase;
    enum druid_status status;
    int64_t created_ms;
    int64_t duration_ms;
    const char *cause;  /* of its failure; may be NULL */
    bool report_to_get; /* it has a report of its own, which has not been asked for yet */
    int64_t figures[FIGURE_COUNT];
};

/* All that has been seen of one task. Times are 0 until they happen. */
struct druid_observation {
    struct task_shape shape;
    int64_t input_rows; /* may be REPORT_UNKNOWN */
    int64_t input_bytes;
    int64_t created_ms;
    int64_t started_ms;
    int64_t build_began_ms; /* when a task with no subtasks was first seen to build segments */
    int64_t now_ms;
    enum druid_status status;
    struct json *reports; /* the last of the task's own that said anything, or NULL */
    struct {
        struct druid_subtask **items;
        size_t count, capacity;
    } subtasks;
};

/* What a reply to /reports says, live or complete. Strings are borrowed from it. */
struct druid_stats {
    bool present; /* false: it is only "none yet" in one of its forms */
    bool building;
    int64_t rows_scanned; /* to determine partitions */
    int64_t figures[FIGURE_COUNT];
    const char *error; /* may be NULL */
};

/* Accepts NULL. */
struct druid_stats druid_stats_read(const struct json *reports);
/* Fills in the phases, the current one, the progress and the totals. Borrows from `seen` and `arena`. */
void druid_report_assemble(const struct druid_observation *seen, struct arena *arena, struct report *report);
