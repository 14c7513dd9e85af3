#include "compactor/runner/worker/extension.h"

#include "common/random.h"
#include "compactor/merge/document.h"
#include "compactor/overlord/link.h"
#include "compactor/publish/publication.h"
#include "compactor/runner/druid/druid_failure.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define TASK_TYPE "tamp"
/* As TampTask.java begins the message. */
#define NOT_SET_UP "This worker is not set up for tamp: "
#define INSTALL_HINT "add \"tamp\" to druid.extensions.loadList on the Overlord and every worker; see docs/worker.md"

enum {
    PROBE_PERIOD_MS = 200,
    JAVA_SIGNAL_BASE = 128, /* Java gives the death by a signal as this plus its number */
};

struct json *extension_task_new(const char *id, const char *datasource, const struct task_record *like)
{
    struct json *task = json_new_object();
    json_set_string(task, "type", TASK_TYPE);
    json_set_string(task, "id", id);
    json_set_string(task, "dataSource", datasource);
    json_set_int64(task, "version", EXTENSION_PROTOCOL_VERSION);
    json_set(task, "merges", json_new_array());
    json_set(task, "removals", json_new_array());
    if (like == NULL)
        return task;
    struct json *payload = json_parse_or_null(like->payload);
    struct json *context = json_take(payload, "context");
    context = json_set(task, "context", context != NULL ? context : json_new_object());
    /* An Overlord that restarts drops a lock whose priority is not its task's. */
    json_set_int64(context, "priority", publication_priority(like));
    json_free(payload);
    return task;
}

/* The worker looks each input up by its id, so that no task can make it read beyond the task's datasource. */
struct json *extension_merge_new(const char *task_id, struct digest basis, const struct merge_request *request)
{
    struct json *merge = json_new_object();
    json_set_string(merge, "id", task_id);
    json_set_string(merge, "basis", basis.hex);
    const struct json *inputs = json_get(json_set(merge, "request", merge_request_to_json(request)), "inputs");
    for (struct json *input = json_first(inputs); input != NULL; input = json_next(input)) {
        if (json_get(input, "loadSpec") == NULL)
            json_set_bool(input, "tombstone", true);
        json_remove(input, "loadSpec");
        json_remove(input, "folder");
        json_remove(input, "scratchSize");
    }
    return merge;
}

void extension_task_add_merge(struct json *task, struct json *merge)
{
    json_append(json_member(task, "merges"), merge);
}

void extension_task_add_removal(struct json *task, const struct task_record *record, size_t known_outputs)
{
    struct json *removal = json_new_object();
    json_set_string(removal, "id", record->id);
    json_set_string(removal, "interval", interval_format(record->interval).text);
    json_set_int64(removal, "knownOutputs", (int64_t)known_outputs);
    json_append(json_member(task, "removals"), removal);
}

bool extension_submit(struct overlord *overlord, const struct json *task, struct error *err)
{
    char *text = json_print(task);
    bool ok = overlord_submit(overlord, text, err);
    mem_free(text);
    if (ok || (err->kind != ERROR_CONFIG && err->kind != ERROR_DENIED))
        return ok;
    struct error refusal = *err;
    if (strstr(refusal.message, "'" TASK_TYPE "'") == NULL)
        return error_hold(err, HOLD_WORKER_NOT_READY, "the Overlord refuses the extension's task: %s", refusal.message);
    error_hold(err, HOLD_WORKER_NOT_READY, "the Overlord has not loaded tamp's extension");
    return error_hint(err, INSTALL_HINT);
}

bool extension_report_fetch(struct overlord *overlord, const char *id, struct extension_report *report,
                            struct error *err)
{
    static const char *const states[] = {
        [EXTENSION_MERGING] = "merging", [EXTENSION_WAITING] = "waiting", [EXTENSION_ENDED] = "ended"};
    *report = (struct extension_report){0};
    char *path = overlord_task_path(id, "/reports");
    struct http_reply reply;
    bool found = overlord_call(overlord, &(struct overlord_call){.path = path, .optional = true}, &reply, err);
    bool answered = found || reply.status != 0;
    if (found)
        report->json = json_parse(buffer_text(&reply.body), reply.body.size, err);
    http_reply_free(&reply);
    mem_free(path);

    const struct json *payload = json_get(json_get(report->json, "taskContext"), "payload");
    int state = text_find(json_get_string(payload, "state", ""), states, COUNT_OF(states));
    report->state = state < 0 ? EXTENSION_SILENT : (enum extension_state)state;
    report->began_ms = json_get_int64(payload, "began", 0);
    report->release = json_get_string(payload, "release", NULL);
    report->merges = json_get(payload, "merges");
    return answered;
}

static void read_transfer(const struct json *merge, enum merge_stage stage, struct merge_message *message)
{
    const struct json *transfer = json_get(merge, merge_stage_name(stage));
    if (transfer == NULL)
        return;
    message->progress.stages[stage] = (struct stage_stats){.items = json_get_int64(transfer, "items", 0),
                                                           .bytes = json_get_int64(transfer, "bytes", 0),
                                                           .wall_ns = json_get_int64(transfer, "wallNs", 0)};
    message->stage_began_ms[stage] = json_get_int64(transfer, "began", 0);
    message->progress.stage = MAX_OF(message->progress.stage, stage);
}

void extension_read_progress(const struct json *merge, struct merge_message *message)
{
    merge_message_from_json(json_get(merge, "message"), message);
    read_transfer(merge, MERGE_STAGE_FETCH, message);
    read_transfer(merge, MERGE_STAGE_PUSH, message);
}

static void explain_exit(int64_t status, struct error *err)
{
    bool is_signal = status > JAVA_SIGNAL_BASE && status < JAVA_SIGNAL_BASE + NSIG;
    merge_process_explain_end(is_signal ? (int)status - JAVA_SIGNAL_BASE : 0, status,
                              "if the worker ran out of memory, lower embedded.memory", err);
}

void extension_read_result(const struct json *merge, struct merge_result *result, struct digest *basis)
{
    *result = (struct merge_result){0};
    snprintf(basis->hex, sizeof basis->hex, "%s", json_get_string(merge, "basis", ""));
    struct error err;
    if (json_get(merge, "failure") != NULL)
        error_fill(&result->error, ERROR_FAILED, "%s", json_get_string(merge, "failure", ""));
    else if (json_get(merge, "exitStatus") != NULL)
        explain_exit(json_get_int64(merge, "exitStatus", 0), &result->error);
    else if (json_get(merge, "result") == NULL)
        error_fill(&result->error, ERROR_FAILED, "the worker's report has no result for it");
    else if (!merge_result_from_json(json_get(merge, "result"), result, &err))
        result->error = err;
    if (result->lacking == MERGE_RESOURCE_MEMORY)
        error_add_hint(&result->error, "raise embedded.memory, and druid.tamp.maxMemory if the workers set that");
    if (result->lacking == MERGE_RESOURCE_SCRATCH)
        error_add_hint(&result->error, "raise embedded.scratchSize");
}

bool extension_was_not_ready(const char *message, struct error *why)
{
    if (text_starts_with(message, NOT_SET_UP)) {
        error_hold(why, HOLD_WORKER_NOT_READY, "a worker is not set up for tamp: %s", message + strlen(NOT_SET_UP));
        error_add_hint(why, "see docs/worker.md");
        return true;
    }
    /* A worker that can't read the task refuses it, and the Overlord tells no more than this. */
    if (!text_starts_with(message, "The worker that this task is assigned did not start it") &&
        !text_starts_with(message, "Failed to assign this task"))
        return false;
    error_hold(why, HOLD_WORKER_NOT_READY, "a worker did not take the task, as happens if it lacks tamp's extension");
    error_add_hint(why, INSTALL_HINT);
    return true;
}

static bool await_end(struct overlord *overlord, const char *id, int64_t deadline_at, struct druid_task *status,
                      struct error *err)
{
    while (overlord_status(overlord, id, status, err)) {
        if (status->status != DRUID_QUEUED && status->status != DRUID_RUNNING)
            return true;
        if (clock_monotonic_ms() >= deadline_at) {
            overlord_shutdown(overlord, id, err);
            error_fill(err, ERROR_UNAVAILABLE, "no worker has run tamp's task in time");
            return error_hint(err, "either no slot is free, or a worker lacks the extension: " INSTALL_HINT);
        }
        clock_sleep_ms(PROBE_PERIOD_MS);
    }
    return false;
}

bool extension_probe(struct overlord *overlord, const char *datasource, int64_t patience_ms, struct buffer *release,
                     struct error *err)
{
    int64_t deadline_at = clock_monotonic_ms() + patience_ms;
    char id[sizeof WORKER_TASK_PREFIX "check_" + 16] = WORKER_TASK_PREFIX "check_";
    size_t stem = strlen(id);
    struct druid_task status;
    do {
        random_hex(id + stem, sizeof id - stem);
        struct json *task = extension_task_new(id, datasource, NULL);
        bool accepted = extension_submit(overlord, task, err);
        json_free(task);
        if (!accepted || !await_end(overlord, id, deadline_at, &status, err))
            return false;
    } while (failure_is_false_start(status.error) && clock_monotonic_ms() < deadline_at);

    if (extension_was_not_ready(status.error, err))
        return false;
    if (status.status != DRUID_SUCCESS)
        return error_set(err, ERROR_FAILED, "the task %s failed: %s", id, status.error);
    struct extension_report report;
    if (extension_report_fetch(overlord, id, &report, err) && report.release != NULL)
        buffer_add_text(release, report.release);
    json_free(report.json);
    return true;
}
