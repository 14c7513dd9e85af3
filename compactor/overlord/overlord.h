/* overlord.h: the Overlord's HTTP API. Calls block, have a deadline, try each URL in turn and follow the leader.
 * For one thread at a time. Every call passes the fault points "http.<METHOD>" and "http.reply".
 * Errors: ERROR_UNAVAILABLE (no answer, 429, 502 to 504), ERROR_DENIED, ERROR_NOT_FOUND, ERROR_CONFIG (400),
 * ERROR_LIMIT (the reply is too large), else ERROR_FAILED. */
#pragma once

#include "compactor/overlord/options.h"
#include "segment/cluster.h"

struct overlord;

/* Copies the options and reads the password; makes no call. */
struct overlord *overlord_open(const struct overlord_options *options, struct error *err);
/* Accepts NULL. */
void overlord_close(struct overlord *overlord);
/* From now on no call goes on past this monotonic time, whatever its timeout. INT64_MAX lifts that again. */
void overlord_set_cutoff(struct overlord *overlord, int64_t cutoff_ms);

/* The release, the capacity, the active compaction tasks and the locks on the given datasources. The caller owns one
 * reference. On failure: NULL. */
const struct cluster *overlord_survey(struct overlord *overlord, const char *const *datasources, size_t count,
                                      struct error *err);

/* Sends a task's JSON. "Already exists" counts as accepted. After ERROR_UNAVAILABLE it may or may not have arrived. */
bool overlord_submit(struct overlord *overlord, const char *task_json, struct error *err);
/* A task that the Overlord doesn't know counts as shut down. */
bool overlord_shutdown(struct overlord *overlord, const char *task_id, struct error *err);

enum druid_status {
    DRUID_UNKNOWN, /* the Overlord has no such task */
    DRUID_QUEUED,
    DRUID_RUNNING,
    DRUID_SUCCESS,
    DRUID_FAILED,
};

struct druid_task {
    enum druid_status status;
    int64_t created_ms;
    int64_t duration_ms; /* -1 if unknown */
    char error[1024];
};

bool overlord_status(struct overlord *overlord, const char *task_id, struct druid_task *task, struct error *err);
/* Reads one status as Druid writes it, alone or in a list. */
bool druid_task_parse(const struct json *json, struct druid_task *task, struct error *err);

/* POSTs a task action, and returns the whole reply, which the caller owns. It is sent on to another URL only if it
 * certainly was not carried out; after any other failure it may have been. On failure: NULL. */
struct json *overlord_action(struct overlord *overlord, const struct json *task, const struct json *action,
                             struct error *err);

/* Druid's array of the task's locks, revoked ones included, which the caller owns. On failure: NULL. */
struct json *overlord_task_locks(struct overlord *overlord, const char *task_id, const char *datasource,
                                 struct error *err);

/* Whether a kill task is running that has a lock on a part of the interval, or had one that was revoked. */
bool overlord_kill_is_running(struct overlord *overlord, const char *datasource, struct interval interval,
                              bool *running, struct error *err);

/* The wait that the last 429 or 503 asked for; 0 if it named none, and -1 if there was no such reply since the last
 * call of this function. */
int64_t overlord_take_retry_after_ms(struct overlord *overlord);
/* Whether that wait is not yet over. */
bool overlord_is_busy(const struct overlord *overlord);
