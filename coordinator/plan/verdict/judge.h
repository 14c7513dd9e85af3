/* judge.h: the verdict on one task interval. Builds no text, so it is cheap enough to run on every interval;
 * reason.h puts its findings into words. */
#pragma once

#include "coordinator/plan/verdict/hold_check.h"

/* Each has its verdict and its code in a table of judge.c. */
enum reason {
    REASON_TASK_RUNNING,
    REASON_RESULT_PENDING,
    REASON_FOREIGN_TASK,
    REASON_BAD_ROW,
    REASON_BAD_CONFIG,
    REASON_NO_CONFIG,
    REASON_ETERNITY,
    REASON_INCOMPLETE_VERSION,
    REASON_OVERLAPPING_CHUNKS,
    REASON_ETERNITY_TOMBSTONE,
    REASON_STATE_MATCHES,
    REASON_NO_DATA,
    REASON_INPUT_TOO_LARGE,
    REASON_SKIP_INTERVAL,
    REASON_TOO_MANY_BUCKETS,
    REASON_RETENTION,
    REASON_HELD_BY_CHECK, /* its check has the verdict */
    REASON_HELD_BY_TASK,
    REASON_TOO_MANY_FAILURES,
    REASON_NO_PROGRESS,
    REASON_DECLINED,
    REASON_SKIP_OFFSET,
    REASON_MIN_AGE,
    REASON_OPERATOR_PAUSE,
    REASON_DRUID_COMPACTION,
    REASON_RUNNER_HELD,
    REASON_TASK_FAILED,
    REASON_TASK_STOPPED,
    REASON_INGESTION_LOCK,
    REASON_WINDOW_CLOSED,
    REASON_NEVER_COMPACTED,
    REASON_STATE_DIFFERS,
    REASON_MAJOR_OWED,
    REASON_OPERATOR_RUN,
    REASON_COUNT,
};

struct judgement {
    enum verdict verdict;
    enum reason reason;
    bool has_work;
    struct work work;
    int64_t not_before_ms;                /* when the hold ends by the clock; 0 if it doesn't */
    int64_t major_at_ms;                  /* when its `majorAfter` major is or was due; 0 if it gets none */
    const struct interval_status *status; /* what its tasks under the present config came to, or NULL */
    bool minor_touched;
    const char *foreseen_decline;          /* why the datasource's runner would decline it, or NULL */
    int64_t request_id;                    /* the operator's `run` that it was judged for, or 0 */
    const struct pause *pause;             /* with REASON_OPERATOR_PAUSE */
    const char *finding;                   /* an audit's, or NULL */
    const struct claim *claim;             /* the task on it, or the lock that holds it, or NULL */
    enum hold hold;                        /* with the two reasons that are holds */
    const struct hold_check *hold_check;   /* with REASON_HELD_BY_CHECK */
    const struct interval_status *held_by; /* with REASON_HELD_BY_TASK */
    const char *drop_rule;                 /* with REASON_RETENTION */
};

/* An interval that waits for its task from an open `run` is judged as for that run. */
struct judgement judge_task_interval(const struct datasource_context *context,
                                     const struct task_interval *task_interval, struct valid_until *valid_until);
/* The same for an operator's `run`, which overrides quarantine, earlier pauses and every hold of time. REQUEST_MAJOR
 * also rewrites a compacted interval. REQUEST_MINOR gives a minor wherever one can run, and else a major. */
struct judgement judge_request(const struct datasource_context *context, const struct task_interval *task_interval,
                               int64_t request_id, enum request_mode mode);

const char *judgement_code(const struct judgement *judgement);
/* The config key behind it, or NULL. */
const char *judgement_setting(const struct judgement *judgement);
