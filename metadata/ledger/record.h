/* record.h: one task as the ledger holds it. Its owner may change it; once in a history it is shared and fixed. */
#pragma once

#include "common/arena.h"
#include "common/log.h"
#include "common/text.h"
#include "metadata/ledger/report.h"
#include "segment/compact_task.h"
#include "segment/hold.h"
#include "segment/segment.h"

/* Their order means nothing. record.c has the legal moves. */
enum task_state {
    TASK_INTENT,
    TASK_RUNNING,
    TASK_COMMITTING,
    TASK_CANCELLING,
    TASK_FINISHED, /* it has ended; the result is not yet judged */
    TASK_SETTLED,
};

enum task_outcome {
    OUTCOME_NONE,
    OUTCOME_SUCCEEDED,
    OUTCOME_NO_PROGRESS,
    OUTCOME_FAILED,
    OUTCOME_PREEMPTED,
    OUTCOME_CANCELLED,
    OUTCOME_LOST,
    OUTCOME_DECLINED,
    OUTCOME_HELD,
    OUTCOME_COUNT,
};

/* How the error of a task begins whose merge got SIGKILL, as from a kernel that is out of memory. */
#define TASK_ERROR_KILLED "the merge process died: Killed"

/* A segment that was visible in the task's interval when the task was planned. */
struct task_input {
    struct interval interval;
    const char *version;
    int64_t size_bytes;
    int32_t partition;
    int32_t rows; /* -1 if unknown */
    bool tombstone;
    bool rewritten; /* false: a minor task keeps it as it is */
    bool fresh;     /* never compacted, so its bytes count as ingested */
    bool clipped;   /* partly overshadowed */
};

/* What a commit of tamp's own will insert. It is saved before the commit is sent, so that whoever leads after a crash
 * can learn from Druid's tables whether it went through. */
struct commit_intent {
    const char *placeholder_id; /* the task that holds the locks; NULL in a sandbox */
    const char *const *output_ids;
    size_t output_count; /* 0: the task has never been about to commit */
};

/* Strings and arrays live in `arena`; a string is NULL when there is none. Times are 0 until they happen. */
struct task_record {
    struct refcount refs;
    struct arena arena;

    /* Fixed when the task is planned. */
    const char *id;
    const char *datasource;
    struct interval interval;
    enum task_mode mode;
    const char *runner;
    const char *worker_task; /* the Druid task that merges it, which others may share; only on the worker runner */
    const char *reason;      /* why it was due, for people */
    const char *payload;     /* Druid's `compact` task as JSON, which every runner reads; dropped once settled */
    const struct task_input *inputs; /* in the order of segment_compare(); dropped once settled */
    size_t input_count;
    struct digest config_hash; /* of the policy that it ran under */
    struct digest inputs_hash;
    int64_t input_segments; /* those that it rewrites */
    int64_t input_bytes;
    int64_t timeout_ms;
    int64_t request_id;         /* the operator's `run` behind it, or 0 */
    int32_t slots;              /* of the tasks that share a `worker_task`, only the first has one */
    bool may_drop_rows;         /* a filter or rollup may leave fewer rows */
    double max_dropped_percent; /* the policy's */
    bool follows_kill;          /* the task before it on the interval failed with TASK_ERROR_KILLED; not saved */

    /* Changed as it goes: the first two by a move alone. */
    enum task_state state;
    enum task_outcome outcome; /* while cancelling: what it will be, unless the task succeeds first */
    int64_t created_ms;
    int64_t started_ms; /* when it began to work, after any wait for a slot */
    int64_t finished_ms;
    const char *error;
    enum hold hold;      /* that it puts on its interval, whatever its outcome; `error`, or else `finding`, says why */
    const char *finding; /* what the audit found wrong */
    struct commit_intent commit;
    const struct report *report; /* one reference; NULL if there is none yet */
};

/* One change of state. Each state takes the fields that name it. */
struct task_move {
    enum task_state to;
    int64_t at_ms;               /* running: when it began to work, or 0 while it waits; finished: when it ended */
    struct commit_intent commit; /* committing */
    enum task_outcome outcome;   /* cancelling and finished, as is the next, which may be NULL */
    const char *error;
};

bool task_may_move(const struct task_record *task, enum task_state to);
/* Makes a legal move in memory alone, for pure code whose caller saves the result. Others use ledger_move_task(). */
void task_apply_move(struct task_record *task, const struct task_move *move);

/* Its runner is done with it: it is `finished` or `settled`. */
static inline bool task_has_ended(const struct task_record *task)
{
    return task->state == TASK_FINISHED || task->state == TASK_SETTLED;
}

/* As log_event(), with the task's datasource, interval and id as its subject. */
#define task_log(task, ...)                                                                                            \
    log_about((struct log_subject){(task)->datasource, interval_format((task)->interval).text, (task)->id}, __VA_ARGS__)

/* Zeroed but for `max_dropped_percent`, which sets no limit; with one owner. */
struct task_record *task_record_new(void);
/* A deep copy, with one owner. */
struct task_record *task_record_copy(const struct task_record *task);
const struct task_record *task_record_retain(const struct task_record *task);
/* Accepts NULL. */
void task_record_release(const struct task_record *task);
/* Sets a string field of `task` to a copy of `text`, which may be NULL. */
void task_record_set(struct task_record *task, const char **field, const char *text);

/* Gives the task a copy of `report`, in place of the one that it has. */
void task_record_set_report(struct task_record *task, const struct report *report);

struct commit_intent commit_intent_copy(struct commit_intent intent, struct arena *arena);
/* As the ledger holds it: {"placeholder": id, "outputs": [id]}. The caller frees the text, which is NULL for none. */
char *commit_intent_print(const struct commit_intent *intent);
bool commit_intent_parse(const char *text, struct arena *arena, struct commit_intent *intent, struct error *err);

/* NULL unless the segment was visible when the task was planned. */
const struct task_input *task_find_input(const struct task_record *task, const struct segment *segment);

/* The rows that the task has to read; -1 unless each input that it rewrites has a count, and is wholly visible. */
int64_t task_input_rows(const struct task_record *task);

/* NULL unless its filter dropped more of the interval's rows than `max_dropped_percent`; those that a minor keeps count
 * too. Else words that follow "drops", which the caller frees. A negative count is unknown, and passes. */
char *task_describe_excess(const struct task_record *task, int64_t rows_read, int64_t rows_filtered);

/* The codes that the ledger and JSON use. OUTCOME_NONE has the name NULL. */
extern const char *const task_mode_names[TASK_UNDO + 1];
extern const char *const task_state_names[TASK_SETTLED + 1];
extern const char *const task_outcome_names[OUTCOME_COUNT];
