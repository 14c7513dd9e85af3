/* history.h: what planning needs of the ledger, in memory. Needs no libpq.
 * Its owner changes it in place, and hands copies to readers, who share them by reference. */
#pragma once

#include "metadata/ledger/gain.h"
#include "metadata/ledger/record.h"

/* What is remembered about one task interval. Statuses of a datasource never overlap. */
struct interval_status {
    const char *datasource;
    struct interval interval;
    int32_t failures;      /* in a row, charged to this interval */
    int64_t not_before_ms; /* end of the back-off */
    bool quarantined;
    enum task_outcome outcome; /* of the last task */
    const char *cause;         /* its error, or NULL */
    const char *task_id;
    struct digest config_hash; /* that task's */
    struct digest inputs_hash;
    const char *declined_by; /* the runner that refused those inputs under that config, or NULL */
    enum hold hold;          /* lasts while `config_hash` is the config's; `cause` says why */
    bool minor_touched;      /* a minor has run here since the last major */
    const char *finding;     /* an audit's, until an operator's `retry`; or NULL */
};

/* A moving average of the slot time that a datasource's tasks take on one runner. */
struct speed {
    const char *datasource;
    const char *runner;
    int64_t samples;
    double mean_bytes;
    double mean_ms;
    double mean_bytes_squared; /* with the next, enough to fit a fixed cost and a cost for each byte */
    double mean_bytes_ms;
};

/* An operator's `pause`. Zeroed, there is none. */
struct pause {
    bool is_set;        /* ask history_find_pause(): it may have expired */
    int64_t request_id; /* it holds the runs that were asked for before this */
    int64_t since_ms;
    int64_t until_ms;   /* 0: until `resume` */
    const char *author; /* this and the next may be NULL */
    const char *reason;
};

/* One datasource's totals and switches. The name "" stands for all datasources. */
struct account {
    const char *datasource;
    struct pause pause;
    struct gain gain;
    int64_t bytes_rewritten; /* this and the next also count the tasks of a version 1 ledger, which `gain` lacks */
    int64_t bytes_ingested;
    int64_t rows_read; /* by the tasks that published, as far as they count them */
    int64_t rows_filtered;
    double slot_ms; /* slot time for each unit of weight, which fair sharing evens out */
};

enum request_kind {
    REQUEST_RUN,
    REQUEST_CANCEL,
    REQUEST_RETRY,
    REQUEST_PAUSE,
    REQUEST_RESUME,
    REQUEST_UNDO,
    REQUEST_KIND_COUNT,
};

enum request_mode {
    REQUEST_ANY_MODE,
    REQUEST_MAJOR,
    REQUEST_MINOR,
};

/* They ascend, and none touches the next. */
struct interval_set {
    const struct interval *items;
    size_t count;
};

/* The member that overlaps the interval first, or NULL. */
const struct interval *interval_set_find(struct interval_set set, struct interval overlapping);

/* An operator's command. Those in a history are not yet answered. */
struct request {
    int64_t id;
    enum request_kind kind;
    const char *datasource;   /* "" for all */
    struct interval interval; /* eternity for all */
    enum request_mode mode;
    const char *task_id; /* to undo, or to cancel; or else */
    int64_t target_id;   /* the request to cancel */
    int64_t until_ms;    /* when a pause ends by itself; 0 if it doesn't */
    const char *reason;  /* of a pause, or NULL */
    int64_t since_ms;    /* an undo that names no task takes back those that have ended since */
    bool skips_file_check;
    int64_t created_ms;
    const char *author; /* "user@host" as tampctl gave it, or NULL */
    const char *sender; /* the role that stored it, as the database gave it */

    /* How far a run has got, apart from its open tasks. It is kept here because its settled tasks may be pruned. */
    struct interval_set served;
    int64_t settled_tasks;

    const char *answer; /* NULL until there is one; then the next two hold */
    bool accepted;
    int64_t cancelled_by; /* the request that withdrew it, or 0 */
};

static inline bool request_is_run_of(const struct request *request, const char *datasource)
{
    return request->kind == REQUEST_RUN && text_equal(request->datasource, datasource);
}

/* Whether failures are being blamed on the cluster. */
struct outage {
    int64_t since_ms; /* 0: none */
    int64_t next_probe_ms;
    int32_t probes;
};

enum {
    HISTORY_SETTLED_TASKS = 200 /* enough to tell an outage, or an interval whose tasks keep getting lost */
};

/* Each list is sorted as its comment says, names by strcmp. Change the lists only through the functions below. */
struct history {
    struct refcount refs;
    struct {
        const struct task_record **items; /* by created_ms, then id; all that are open, and see history_forget() */
        size_t count, capacity;
    } tasks;
    bool has_older_tasks; /* the ledger may hold settled tasks that `tasks` does not */
    struct {
        struct interval_status *items; /* by datasource and interval */
        size_t count, capacity;
        struct refcount *refs; /* copies share the list until one changes it, since there may be very many */
    } statuses;
    struct {
        struct speed *items; /* by datasource and runner */
        size_t count, capacity;
    } speeds;
    struct {
        struct account *items; /* by datasource */
        size_t count, capacity;
    } accounts;
    struct {
        struct request *items; /* by id */
        size_t count, capacity;
    } requests;
    struct outage outage;
};

/* The codes that the ledger and JSON use. REQUEST_ANY_MODE has the name NULL. */
extern const char *const request_kind_names[REQUEST_KIND_COUNT];
extern const char *const request_mode_names[REQUEST_MINOR + 1];

/* Empty: what planning sees where there is no ledger. */
struct history *history_new(void);
/* A copy with one owner. Its cost does not depend on the number of interval statuses. */
struct history *history_copy(const struct history *history);
const struct history *history_retain(const struct history *history);
/* Accepts NULL. */
void history_release(const struct history *history);

/* Each adds an entry or replaces the one with the same key. Strings are copied; the task is retained. The argument may
 * be a changed copy of an entry of this history. Pointers into a list last until that list next changes. */
void history_put_task(struct history *history, const struct task_record *task);
/* Also removes the datasource's other interval statuses that overlap it. */
void history_put_interval_status(struct history *history, const struct interval_status *status);
void history_put_speed(struct history *history, const struct speed *speed);
void history_put_account(struct history *history, const struct account *account);
void history_put_request(struct history *history, const struct request *request);

void history_remove_interval_statuses(struct history *history, const char *datasource, struct interval overlapping);
void history_remove_request(struct history *history, int64_t id);
/* Drops settled tasks that were created before the instant, and the oldest settled ones beyond `keep_count`. */
void history_prune(struct history *history, int64_t before_ms, size_t keep_count);
/* Drops the settled tasks that planning can do without: all but the HISTORY_SETTLED_TASKS that ended last, and those
 * of a run that were declined and have no successor yet. They are meant to stay in the ledger, so call it only on what
 * has been stored. False if there was none to drop. */
bool history_forget(struct history *history);
/* Counts a settled task towards the run behind it, if that is still open, and adds `covered` to what it has served. */
void history_serve_request(struct history *history, int64_t id, struct interval covered);

/* Each gives NULL if there is none. */
const struct task_record *history_find_task(const struct history *history, const char *id);
const struct request *history_find_request(const struct history *history, int64_t id);
const struct speed *history_find_speed(const struct history *history, const char *datasource, const char *runner);
const struct account *history_find_account(const struct history *history, const char *datasource);
/* Only a pause that holds at that time. */
const struct pause *history_find_pause(const struct history *history, const char *datasource, int64_t now_ms);
/* Whether an `undo` is unanswered, for the datasource or, with NULL, for any. */
bool history_awaits_undo(const struct history *history, const char *datasource);
/* The datasource's account, or a new one: a value to change and put back. */
struct account history_account(const struct history *history, const char *datasource);
/* The run of the datasource's interval statuses that overlap the interval. */
const struct interval_status *history_find_interval_statuses(const struct history *history, const char *datasource,
                                                             struct interval overlapping, size_t *count);
