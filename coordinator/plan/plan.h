/* plan.h: one verdict for every interval. Pure: the daemon, `tampctl --local` and the simulation all call this.
 * A plan never changes once built, holds its inputs alive, and is shared by reference. */
#pragma once

#include "coordinator/config/config.h"
#include "metadata/ledger/history.h"
#include "segment/cluster.h"
#include "segment/loss/loss.h"

/* In order of precedence. */
enum verdict {
    VERDICT_RUNNING,
    VERDICT_ERROR,
    VERDICT_UNMANAGED,
    VERDICT_UNSAFE,
    VERDICT_COMPACTED,
    VERDICT_EXCLUDED,
    VERDICT_QUARANTINED,
    VERDICT_TOO_RECENT,
    VERDICT_PAUSED,
    VERDICT_BACKING_OFF,
    VERDICT_LOCKED,
    VERDICT_OUTSIDE_WINDOW,
    VERDICT_DUE,
    VERDICT_COUNT,
};

extern const char *const verdict_names[VERDICT_COUNT];

struct plan_input {
    const struct config *config;
    const struct catalog *catalog;
    const struct history *history;
    const struct cluster *cluster; /* NULL if no Overlord has answered: locks then come from the catalog */
    int64_t now_ms;
};

/* All that is known about one task interval. Plans store these compactly; plan_describe() spells one out. */
struct interval_description {
    const char *datasource;
    struct interval interval;
    enum verdict verdict;
    bool shadow;
    int64_t rank;  /* from 1, in the order in which work will start; 0 unless it is due */
    bool has_work; /* a task would change something; then `mode` and `runner` hold */
    enum task_mode mode;
    const char *runner; /* NULL if none is enabled */
    const char *reason_code;
    const char *reason_setting; /* the config key behind it, or NULL */
    const char *reason_message;
    int64_t total_segments, stale_segments;
    int64_t total_bytes, stale_bytes, rewrite_bytes;
    const struct counted_difference *differences;
    size_t difference_count;
    int64_t not_before_ms; /* when the hold ends by the clock; 0 if it doesn't */
    int32_t failures;
    const char *task_id;                      /* the task on it, or NULL */
    const struct lock *lock;                  /* the lock that holds it, or NULL */
    const char *finding;                      /* an audit's, or NULL */
    const struct described_segment *segments; /* only with DESCRIBE_SEGMENTS; `total_segments` of them */
};

struct counted_difference {
    struct difference difference;
    int64_t segments;
};

struct described_segment {
    const struct segment *segment;
    const struct compaction_state *state; /* may be NULL */
    bool stale;
    bool rewritten;
};

struct tally {
    int64_t intervals, segments, bytes;
};

/* What is left to do if nothing new arrives: the running work, and all that is due or waits only for its turn. */
struct forecast {
    int64_t tasks;
    int64_t rewrite_bytes;
    int64_t segments_after;
    int64_t duration_ms;           /* -1 if nothing can run */
    bool from_history;             /* false: it assumes a slow runner */
    const char *const *drops_data; /* the config keys behind the datasources' `losses` */
    size_t drops_data_count;
};

/* A datasource that has used rows, a config, or both. */
struct datasource_plan {
    const char *name;
    const struct policy *policy;     /* NULL if unmanaged */
    const struct snapshot *snapshot; /* NULL if it has no used row */
    size_t interval_count;           /* its task intervals, which ascend and never overlap */
    struct tally total;              /* of visible segments */
    struct tally by_verdict[VERDICT_COUNT];
    int64_t oldest_due_ms; /* when the data of the longest-waiting due interval came; 0 if none is due */
    struct forecast forecast;
    struct loss_summary losses; /* of the tasks that its stale intervals need */
    const char *filter_note;  /* on a column that its filter reads and no segment has, or NULL; it is among the notes */
    const char *const *notes; /* what an operator should know, such as data far in the future */
    size_t note_count;
};

struct runner_status {
    const char *name;
    bool enabled;
    const char *why_not; /* NULL if enabled */
};

struct plan {
    struct plan_input input;
    const struct datasource_plan *const *datasources; /* in strcmp order */
    size_t datasource_count;
    const struct runner_status *runners;
    size_t runner_count;
    int32_t slots_total;
    int32_t slots_used;
    struct forecast forecast;
    size_t due_count;
    int64_t valid_until_ms; /* the clock alone changes no verdict before this */
};

/* `previous` (may be NULL) lends the work on datasources that nothing has touched; the result is the same without it.
 * `threads` plan datasources in parallel; 0 means one for each CPU. */
const struct plan *plan_build(const struct plan_input *input, const struct plan *previous, unsigned threads);
const struct plan *plan_retain(const struct plan *plan);
/* Accepts NULL. */
void plan_release(const struct plan *summary);

/* NULL if unknown. */
const struct datasource_plan *plan_find(const struct plan *plan, const char *datasource);
/* Index of the first task interval that ends after the instant; `interval_count` if there is none. */
size_t plan_seek(const struct datasource_plan *datasource, int64_t instant_ms);
/* Quick looks at one task interval, for long lists. */
struct interval plan_interval(const struct datasource_plan *datasource, size_t index);
enum verdict plan_verdict(const struct datasource_plan *datasource, size_t index);

struct plan_position {
    const struct datasource_plan *datasource;
    size_t index;
};

/* The due interval of rank `rank`, from 1 to `due_count`. */
struct plan_position plan_ranked(const struct plan *plan, size_t rank);

/* HOLD_NONE unless that is behind the task interval's verdict. */
enum hold plan_hold(const struct plan *plan, struct plan_position position);
/* What its task would lose. The result lives in `arena`. */
struct loss_summary plan_losses(const struct plan *plan, struct plan_position position, struct arena *arena);

enum describe_depth {
    DESCRIBE_SUMMARY,
    DESCRIBE_SEGMENTS,
};

/* The result lives in `arena`, and borrows from the plan. */
struct interval_description plan_describe(const struct plan *plan, struct plan_position position,
                                          enum describe_depth depth, struct arena *arena);
