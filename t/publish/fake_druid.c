#include "t/publish/fake_druid.h"

#include "compactor/overlord/link.h"
#include "t/support/test.h"

#include <string.h>

#define COMMIT "segmentTransactionalReplace"

void fake_druid_insert_commit(struct fake_druid *druid)
{
    JSON_EACH(segment, json_get(json_get(druid->requests, COMMIT), "segments"))
        test_insert_segment(druid->db, segment, true);
}

size_t fake_druid_count(const struct fake_druid *druid, const char *step)
{
    size_t count = 0;
    for (const char *at = buffer_text(&druid->steps); (at = strstr(at, step)) != NULL; at++)
        count++;
    return count;
}

static void begin_step(struct fake_druid *druid, const char *step, const struct json *body)
{
    json_set(druid->requests, step, json_copy(body));
    if (text_equal(step, druid->hook_step)) {
        druid->hook_step = NULL;
        druid->hook(druid);
    }
}

static bool passes(const struct fake_druid *druid, const char *step, bool afterwards, struct error *err)
{
    if (text_equal(step, druid->failing_step) && druid->fails_afterwards == afterwards)
        return error_set(err, druid->failure, "%s is made to fail", step);
    return true;
}

static struct json *list_used(struct fake_druid *druid)
{
    struct error err;
    struct db_rows *rows =
        db_query(druid->db, DB_NO_PARAMS, &err,
                 "SELECT json_agg(convert_from(payload, 'UTF8')::json) FROM druid_segments WHERE used");
    ck_assert_ok(rows != NULL);
    struct json *payloads = json_parse_or_null(db_text(rows, 0, 0));
    db_rows_free(rows);
    return payloads;
}

static struct json *act(struct fake_druid *druid, const char *type, const struct json *body)
{
    const struct json *action = json_get(body, "action");
    const char *task_id = json_get_string(json_get(body, "task"), "id", "");
    if (text_equal(type, "lockTryAcquire")) {
        struct json *lock = test_json("{'interval': '%s', 'version': '" FAKE_LOCK_VERSION "'}",
                                      json_get_string(action, "interval", ""));
        json_append(druid->locks, json_copy(lock));
        return lock;
    }
    if (text_equal(type, "lockList"))
        return json_copy(druid->locks);
    if (text_equal(type, "segmentListUsed"))
        return list_used(druid);
    if (text_equal(type, COMMIT)) {
        fake_druid_insert_commit(druid);
        struct json *result = test_json("{'success': true}");
        json_set(result, "segments", json_copy(json_get(action, "segments")));
        return result;
    }
    if (text_equal(type, "lockRelease"))
        json_free(json_detach(druid->locks, json_first(druid->locks)));
    JSON_EACH(segment, json_get(action, "upgradeSegments")) {
        test_sql(druid->db,
                 "INSERT INTO druid_upgradesegments (task_id, segment_id, lock_version) VALUES ('%s', '%s', '%s')",
                 druid->mark_owner != NULL ? druid->mark_owner : task_id, json_get_string(segment, "identifier", ""),
                 druid->mark_owner != NULL ? "2024-06-01T00:00:09.000Z" : FAKE_LOCK_VERSION);
    }
    return NULL;
}

static struct json *answer(struct fake_druid *druid, const char *path, const char *step, const struct json *body)
{
    if (text_ends_with(path, "/action")) {
        struct json *reply = json_new_object();
        json_set(reply, "result", act(druid, step, body));
        return reply;
    }
    if (text_equal(path, "/status"))
        return test_json("{'version': '%s'}", druid->version);
    if (text_equal(step, "status"))
        return test_json("{'status': {'statusCode': '%s', 'runnerStatusCode': '%s'}}", druid->task_status,
                         druid->is_pending ? "PENDING" : "RUNNING");
    if (text_ends_with(path, "/activeLocks"))
        return test_json("{'datasourceToLocks': {'wiki': [%s]}}", druid->active_locks);
    return strstr(path, "/tasks?") != NULL ? test_json("[%s]", druid->active_tasks) : json_new_object();
}

/* NULL for the calls of a survey, and for reports. */
static const char *step_of(const char *path, const struct json *body)
{
    if (text_ends_with(path, "/action"))
        return json_get_string(json_get(body, "action"), "type", "");
    if (text_ends_with(path, "/task"))
        return "submit";
    if (text_ends_with(path, "/shutdown"))
        return "shutdown";
    return strstr(path, "/task/") != NULL && text_ends_with(path, "/status") ? "status" : NULL;
}

static bool serve(void *context, const struct overlord_call *call, struct http_reply *reply, struct error *err)
{
    struct fake_druid *druid = context;
    struct json *body = json_parse_or_null(call->body);
    if (body == NULL)
        body = json_new_string(call->path);
    const char *step = step_of(call->path, body);
    if (step != NULL) {
        buffer_printf(&druid->steps, "%s ", step);
        begin_step(druid, step, json_get(body, "action") != NULL ? json_get(body, "action") : body);
    }
    bool ok = step == NULL || passes(druid, step, false, err);
    if (ok) {
        struct json *json = answer(druid, call->path, step, body);
        char *text = json_print(json);
        buffer_add_text(&reply->body, text);
        mem_free(text);
        json_free(json);
        ok = step == NULL || passes(druid, step, true, err);
    }
    json_free(body);
    return ok;
}

static bool confirm_lead(void *context, struct error *err)
{
    struct fake_druid *druid = context;
    buffer_add_text(&druid->steps, "confirm ");
    begin_step(druid, "confirm", NULL);
    return passes(druid, "confirm", false, err);
}

static bool save_tasks(void *context, struct task_record *const *tasks, size_t count, struct error *err)
{
    struct fake_druid *druid = context;
    begin_step(druid, "save", NULL);
    if (!passes(druid, "save", false, err))
        return false;
    for (size_t i = 0; i < count; i++)
        buffer_printf(&druid->steps, "save:%s ", task_state_names[tasks[i]->state]);
    return true;
}

struct fake_druid *fake_druid_new(void)
{
    struct db_options options = test_database();
    struct fake_druid *druid = mem_alloc(1, sizeof *druid);
    struct ledger_substitute ledger = {confirm_lead, save_tasks, druid};
    *druid = (struct fake_druid){
        .context = {.ledger = ledger_open_substitute(test_connect(&options), ledger),
                    .overlord = overlord_substitute(serve, druid),
                    .max_slots = -1},
        .db = test_connect(&options),
        .version = "37.0.0",
        .task_status = "RUNNING",
        .active_locks = "",
        .active_tasks = "",
        .locks = json_new_array(),
        .requests = json_new_object(),
    };
    return druid;
}

void fake_druid_free(struct fake_druid *druid)
{
    ledger_close(druid->context.ledger);
    overlord_close(druid->context.overlord);
    db_close(druid->db);
    json_free(druid->locks);
    json_free(druid->requests);
    buffer_free(&druid->steps);
    mem_free(druid);
}
