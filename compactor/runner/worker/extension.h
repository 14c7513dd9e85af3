/* extension.h: what tamp and its extension for Druid say to each other, by way of the Overlord. The extension has one
 * type of task, which merges, removes files, or with nothing to do only tries its program. extension/ is the other
 * side. A fault in how Druid is set up for it is an error with the hold HOLD_WORKER_NOT_READY. */
#pragma once

#include "compactor/overlord/overlord.h"
#include "compactor/runner/merge_process.h"
#include "metadata/ledger/record.h"

enum {
    EXTENSION_PROTOCOL_VERSION = 1
};

/* A task with nothing to do yet, and with the context of `like`, which may be NULL. The caller owns it. */
struct json *extension_task_new(const char *id, const char *datasource, const struct task_record *like);
/* A merge as the task takes it, which the caller owns. The report gives `basis` back. */
struct json *extension_merge_new(const char *task_id, struct digest basis, const struct merge_request *request);
/* Takes `merge`. */
void extension_task_add_merge(struct json *task, struct json *merge);
/* Has it remove what was pushed for `record`, which is at least `known_outputs` segments. */
void extension_task_add_removal(struct json *task, const struct task_record *record, size_t known_outputs);

/* As overlord_submit(). */
bool extension_submit(struct overlord *overlord, const struct json *task, struct error *err);

enum extension_state {
    EXTENSION_SILENT, /* there is no report: only the task's status can tell why */
    EXTENSION_MERGING,
    EXTENSION_WAITING, /* for the commit; each merge has its result */
    EXTENSION_ENDED,   /* with the same results, which it gave out before */
};

struct extension_report {
    enum extension_state state;
    int64_t began_ms;          /* by the worker's clock */
    const char *release;       /* of its program, or NULL */
    const struct json *merges; /* by the id of their task */
    struct json *json;         /* holds the above; the caller frees it */
};

/* False only if the Overlord does not answer. */
bool extension_report_fetch(struct overlord *overlord, const char *id, struct extension_report *report,
                            struct error *err);
/* For one of `merges`. Adds the fetching and pushing, which the worker does, to the merge's own stages. */
void extension_read_progress(const struct json *merge, struct merge_message *message);
/* The same once it has its result, which is to be freed. One that can't be read is a failure in the result. */
void extension_read_result(const struct json *merge, struct merge_result *result, struct digest *basis);

/* Whether the message of a failed task shows that it never began to merge. If so, `why` is the hold for that. */
bool extension_was_not_ready(const char *message, struct error *why);

/* Has one worker try its program, and waits for that. `release` gets the program's, if the worker's report arrives.
 * ERROR_UNAVAILABLE if no worker has done so in time. */
bool extension_probe(struct overlord *overlord, const char *datasource, int64_t patience_ms, struct buffer *release,
                     struct error *err);
