/* history.h: the ledger's contents in memory: what planning remembers. Needs no libpq.
 * Its owner changes it in place, and hands copies to readers, who share them by reference. */
#pragma once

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

/* One datasource's totals and switches. The name "" stands for all datasources. */
struct account {
    const char *datasource;
    bool paused;
    int64_t bytes_rewritten;
    int64_t bytes_ingested;
    double slot_ms; /* slot time for each unit of weight, which fair sharing evens out */
};

enum request_kind {
    REQUEST_RUN,
    REQUEST_CANCEL,
    REQUEST_RETRY,
    REQUEST_PAUSE,
    REQUEST_RESUME,
};

enum request_mode {
    REQUEST_ANY_MODE,
    REQUEST_MAJOR,
    REQUEST_MINOR,
};

/* An operator's command that the daemon has not yet answered. */
struct request {
    int64_t id;
    enum request_kind kind;
    const char *datasource;   /* "" for all */
    struct interval interval; /* eternity for all */
    enum request_mode mode;
    const char *task_id; /* to cancel */
    int64_t created_ms;
};

/* Whether failures are being blamed on the cluster. */
struct outage {
    int64_t since_ms; /* 0: none */
    int64_t next_probe_ms;
    int32_t probes;
};

/* Each list is sorted as its comment says, names by strcmp. Change the lists only through the functions below. */
struct history {
    struct refcount refs;
    struct {
        const struct task_record **items; /* by created_ms, then id; open and settled */
        size_t count, capacity;
    } tasks;
    struct {
        struct interval_status *items; /* by datasource and interval */
        size_t count, capacity;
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

/* Empty: what planning sees where there is no ledger. */
struct history *history_new(void);
/* A copy with one owner, which shares only the task records. */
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

/* Each gives NULL if there is none. */
const struct task_record *history_find_task(const struct history *history, const char *id);
const struct speed *history_find_speed(const struct history *history, const char *datasource, const char *runner);
const struct account *history_find_account(const struct history *history, const char *datasource);
/* The datasource's account, or a new one: a value to change and put back. */
struct account history_account(const struct history *history, const char *datasource);
/* The run of the datasource's interval statuses that overlap the interval. */
const struct interval_status *history_find_interval_statuses(const struct history *history, const char *datasource,
                                                             struct interval overlapping, size_t *count);
