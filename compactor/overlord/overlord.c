#include "compactor/overlord/link.h"

#include "common/json_writer.h"
#include "common/text.h"

#include <stdio.h>
#include <string.h>

static bool says_already_exists(const struct http_reply *reply)
{
    const char *body = buffer_text(&reply->body);
    return (reply->status == 400 || reply->status == 409) &&
           (strstr(body, "entryAlreadyExists") != NULL || strstr(body, "] already exists") != NULL);
}

bool overlord_submit(struct overlord *overlord, const char *task_json, struct error *err)
{
    struct overlord_call call = {.path = OVERLORD_API "/task", .body = task_json};
    struct http_reply reply;
    bool ok = overlord_call(overlord, &call, &reply, err) || says_already_exists(&reply);
    http_reply_free(&reply);
    return ok;
}

bool overlord_shutdown(struct overlord *overlord, const char *task_id, struct error *err)
{
    char *path = overlord_task_path(task_id, "/shutdown");
    struct http_reply reply;
    bool ok = overlord_call(overlord, &(struct overlord_call){.path = path, .body = ""}, &reply, err) ||
              err->kind == ERROR_NOT_FOUND;
    http_reply_free(&reply);
    mem_free(path);
    return ok;
}

bool druid_task_parse(const struct json *json, struct druid_task *task, struct error *err)
{
    const char *code = json_get_string(json, "statusCode", json_get_string(json, "status", ""));
    const char *runner_code = json_get_string(json, "runnerStatusCode", "");
    const char *created = json_get_string(json, "createdTime", "");
    *task = (struct druid_task){.duration_ms = json_get_int64(json, "duration", -1)};
    if (!instant_parse(created, strlen(created), &task->created_ms, err))
        task->created_ms = 0;
    snprintf(task->error, sizeof task->error, "%s", json_get_string(json, "errorMsg", ""));
    if (text_equal(code, "SUCCESS"))
        task->status = DRUID_SUCCESS;
    else if (text_equal(code, "FAILED"))
        task->status = DRUID_FAILED;
    else if (!text_equal(code, "RUNNING"))
        return error_set(err, ERROR_FAILED, "the Overlord gave a task the unknown status \"%.40s\"", code);
    else if (text_equal(runner_code, "WAITING") || text_equal(runner_code, "PENDING"))
        task->status = DRUID_QUEUED;
    else
        task->status = DRUID_RUNNING;
    return true;
}

/* A gateway that has lost its route answers 404 too, but then to every call. */
static bool confirm_not_found(struct overlord *overlord, struct error *err)
{
    if (err->kind != ERROR_NOT_FOUND)
        return false;
    struct json *reply =
        overlord_call_json(overlord, &(struct overlord_call){.path = OVERLORD_API "/totalWorkerCapacity"}, err);
    bool answered = reply != NULL;
    json_free(reply);
    return answered;
}

/* Not the call that takes many ids: on Druid 33 it never notices the shutdown of a task that was still queued. */
bool overlord_status(struct overlord *overlord, const char *task_id, struct druid_task *task, struct error *err)
{
    *task = (struct druid_task){.status = DRUID_UNKNOWN, .duration_ms = -1};
    char *path = overlord_task_path(task_id, "/status");
    struct json *reply = overlord_call_json(overlord, &(struct overlord_call){.path = path}, err);
    bool ok = reply != NULL ? druid_task_parse(json_get(reply, "status"), task, err) : confirm_not_found(overlord, err);
    json_free(reply);
    mem_free(path);
    return ok;
}

static struct json *send_action(struct overlord *overlord, const struct json *task, const struct json *action,
                                bool at_most_once, struct error *err)
{
    struct buffer body = {0};
    struct json_writer writer = {.out = &body};
    json_open_object(&writer, NULL);
    json_write_tree(&writer, "task", task);
    json_write_tree(&writer, "action", action);
    json_close_object(&writer);
    struct overlord_call call = {.path = OVERLORD_API "/action", .body = body.data, .at_most_once = at_most_once};
    struct json *reply = overlord_call_json(overlord, &call, err);
    buffer_free(&body);
    return reply;
}

struct json *overlord_action(struct overlord *overlord, const struct json *task, const struct json *action,
                             struct error *err)
{
    return send_action(overlord, task, action, true, err);
}

/* For an action that only reads, Druid looks at no more of the task than this. */
struct json *overlord_task_locks(struct overlord *overlord, const char *task_id, const char *datasource,
                                 struct error *err)
{
    struct json *task = json_new_object();
    json_set_string(task, "type", "noop");
    json_set_string(task, "id", task_id);
    json_set_string(task, "groupId", task_id);
    json_set_string(task, "dataSource", datasource);
    struct json *action = json_new_object();
    json_set_string(action, "type", "lockList");
    struct json *reply = send_action(overlord, task, action, false, err);
    struct json *locks = NULL;
    if (json_is_array(json_get(reply, "result")))
        locks = json_take(reply, "result");
    else if (reply != NULL)
        error_set(err, ERROR_FAILED, "the Overlord's list of the locks of task %s is no list", task_id);
    json_free(reply);
    json_free(action);
    json_free(task);
    return locks;
}

static bool any_lock_overlaps(const struct json *locks, struct interval interval)
{
    JSON_EACH(lock, locks) {
        const char *text = json_get_string(lock, "interval", "");
        struct interval locked;
        struct error ignored;
        if (!interval_parse(text, strlen(text), &locked, &ignored) || interval_overlaps(locked, interval))
            return true;
    }
    return false;
}

bool overlord_kill_is_running(struct overlord *overlord, const char *datasource, struct interval interval,
                              bool *running, struct error *err)
{
    struct buffer path = {0};
    buffer_add_text(&path, OVERLORD_API "/tasks?state=running&type=kill&datasource=");
    text_add_url_encoded(&path, datasource, NULL);
    struct json *kills = overlord_call_json(overlord, &(struct overlord_call){.path = path.data}, err);
    buffer_free(&path);
    bool ok = kills != NULL;
    if (ok && !json_is_array(kills))
        ok = error_set(err, ERROR_FAILED, "the Overlord's list of kill tasks is no list");
    *running = false;
    for (const struct json *kill = json_first(kills); ok && !*running && kill != NULL; kill = json_next(kill)) {
        struct json *locks = overlord_task_locks(overlord, json_get_string(kill, "id", ""), datasource, err);
        ok = locks != NULL;
        *running = any_lock_overlaps(locks, interval);
        json_free(locks);
    }
    json_free(kills);
    return ok;
}
