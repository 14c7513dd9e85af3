/* survey.c: overlord_survey(). Once the active tasks are known, it takes four calls however many there are. */
#include "compactor/overlord/link.h"
#include "segment/compact_task.h"
#include "segment/release.h"

#include <string.h>

/* What a task's payload says, which never changes. */
struct known_task {
    struct interval interval;
    int32_t slots;
    char id[];
};

static struct json *get(struct overlord *overlord, const char *path, struct error *err)
{
    return overlord_call_json(overlord, &(struct overlord_call){.path = path}, err);
}

/* A task that has just gone, or that we may not read, counts as one slot. On failure: NULL. */
static struct known_task *learn_task(struct overlord *overlord, const char *id, struct error *err)
{
    char *path = overlord_task_path(id, "");
    struct json *reply = get(overlord, path, err);
    mem_free(path);
    if (reply == NULL && err->kind == ERROR_UNAVAILABLE)
        return NULL;
    const struct json *payload = json_get(reply, "payload");
    const char *interval = json_get_string(json_get(json_get(payload, "ioConfig"), "inputSpec"), "interval", "");
    struct known_task *known = mem_alloc(1, sizeof *known + strlen(id) + 1);
    memcpy(known->id, id, strlen(id) + 1);
    known->slots = task_shape_of_payload(payload).slots;
    if (!interval_parse(interval, strlen(interval), &known->interval, err))
        known->interval = (struct interval){0};
    json_free(reply);
    return known;
}

/* Moves what is known of the task from `earlier` into the Overlord's map. */
static bool describe_task(struct overlord *overlord, struct map *earlier, struct cluster_task *task, struct error *err)
{
    size_t id_size = strlen(task->id);
    struct known_task *known = map_remove(earlier, task->id, id_size);
    if (known == NULL)
        known = map_get(&overlord->known_tasks, task->id, id_size);
    if (known == NULL)
        known = learn_task(overlord, task->id, err);
    if (known == NULL)
        return false;
    map_put(&overlord->known_tasks, known->id, id_size, known);
    task->interval = known->interval;
    task->slots = known->slots;
    return true;
}

static bool is_active(const struct json *status)
{
    return text_equal(json_get_string(status, "statusCode", "RUNNING"), "RUNNING");
}

static bool add_tasks(struct overlord *overlord, const struct json *statuses, struct cluster *cluster,
                      struct error *err)
{
    struct map earlier = overlord->known_tasks;
    overlord->known_tasks = (struct map){0};
    bool ok = true;
    for (const struct json *status = json_first(statuses); ok && status != NULL; status = json_next(status)) {
        const char *id = json_get_string(status, "id", "");
        const char *type = json_get_string(status, "type", "");
        bool placeholder = text_equal(type, "noop") && text_starts_with(id, TASK_ID_PREFIX);
        if (!is_active(status) || !(placeholder || text_equal(type, "compact")))
            continue;
        struct cluster_task *task = LIST_PUSH(&cluster->tasks);
        task->id = arena_strdup(&cluster->arena, id);
        task->datasource = arena_strdup(&cluster->arena, json_get_string(status, "dataSource", ""));
        task->placeholder = placeholder;
        task->slots = 1;
        ok = placeholder || describe_task(overlord, &earlier, task, err);
    }
    size_t cursor = 0;
    for (void *ended; (ended = map_next(&earlier, &cursor)) != NULL;)
        mem_free(ended);
    map_free(&earlier);
    return ok;
}

static bool add_locks(const struct json *locks, struct cluster *cluster, struct error *err)
{
    JSON_EACH(json, locks) {
        struct lock lock;
        if (!lock_parse(json, &cluster->arena, &lock, err)) {
            err->kind = ERROR_FAILED;
            return error_wrap(err, "the Overlord's list of locks");
        }
        if (!lock.revoked)
            *LIST_PUSH(&cluster->locks) = lock;
    }
    return true;
}

static bool add_active_locks(struct overlord *overlord, const char *const *datasources, size_t count,
                             struct cluster *cluster, struct error *err)
{
    struct json *filters = json_new_array();
    for (size_t i = 0; i < count; i++) {
        struct json *filter = json_new_object();
        json_set_string(filter, "datasource", datasources[i]);
        json_set_int64(filter, "priority", INT32_MIN);
        json_append(filters, filter);
    }
    char *body = json_print(filters);
    struct json *reply =
        overlord_call_json(overlord, &(struct overlord_call){OVERLORD_API "/activeLocks", .body = body}, err);
    bool ok = reply != NULL;
    const struct json *by_datasource = json_get(reply, "datasourceToLocks");
    JSON_EACH(locks, by_datasource) {
        ok = ok && add_locks(locks, cluster, err);
    }
    json_free(reply);
    mem_free(body);
    json_free(filters);
    return ok;
}

/* Druid 30 has no list of all locks, so each task is asked about. */
static bool add_locks_by_task(struct overlord *overlord, const struct json *statuses, const char *const *datasources,
                              size_t count, struct cluster *cluster, struct error *err)
{
    bool ok = true;
    for (const struct json *status = json_first(statuses); ok && status != NULL; status = json_next(status)) {
        const char *datasource = json_get_string(status, "dataSource", "");
        if (!is_active(status) || text_find(datasource, datasources, count) < 0)
            continue;
        struct json *locks = overlord_task_locks(overlord, json_get_string(status, "id", ""), datasource, err);
        ok = locks != NULL && add_locks(locks, cluster, err);
        json_free(locks);
    }
    return ok;
}

static bool read_tasks_and_locks(struct overlord *overlord, const char *const *datasources, size_t count,
                                 struct cluster *cluster, struct error *err)
{
    struct json *statuses = get(overlord, OVERLORD_API "/tasks?max=0", err); /* `max` counts only ended tasks */
    if (statuses == NULL)
        return false;
    bool ok = json_is_array(statuses) ? add_tasks(overlord, statuses, cluster, err)
                                      : error_set(err, ERROR_FAILED, "the Overlord's list of tasks is no list");
    if (ok && count > 0 && !add_active_locks(overlord, datasources, count, cluster, err))
        ok = err->kind == ERROR_NOT_FOUND && add_locks_by_task(overlord, statuses, datasources, count, cluster, err);
    json_free(statuses);
    return ok;
}

static bool read_capacity(struct overlord *overlord, struct cluster *cluster, struct error *err)
{
    struct json *reply = get(overlord, OVERLORD_API "/totalWorkerCapacity", err);
    if (reply == NULL)
        return false;
    int64_t capacity = json_get_int64(reply, "maximumCapacityWithAutoScale", -1);
    if (capacity < 0)
        capacity = json_get_int64(reply, "currentClusterCapacity", -1);
    cluster->capacity = (int32_t)MIN_OF(MAX_OF(capacity, -1), INT32_MAX);
    json_free(reply);
    return true;
}

/* Any node answers this itself, so it is asked last, when the leader has been found. */
static bool read_version(struct overlord *overlord, struct cluster *cluster, struct error *err)
{
    struct json *reply = get(overlord, "/status", err);
    if (reply == NULL && err->kind != ERROR_NOT_FOUND) /* a gateway may pass on only the API */
        return false;
    cluster->version = arena_strdup(&cluster->arena, json_get_string(reply, "version", "unknown"));
    cluster->release = release_of_version(cluster->version);
    json_free(reply);
    return true;
}

const struct cluster *overlord_survey(struct overlord *overlord, const char *const *datasources, size_t count,
                                      struct error *err)
{
    struct cluster *cluster = cluster_new();
    if (read_capacity(overlord, cluster, err) && read_tasks_and_locks(overlord, datasources, count, cluster, err) &&
        read_version(overlord, cluster, err))
        return cluster;
    cluster_release(cluster);
    if (err->kind == ERROR_NOT_FOUND)
        error_add_hint(err, "no Overlord is there: give overlord.urls the Overlord's scheme, host and port, without "
                            "/druid/...");
    else if (err->hint[0] == '\0')
        error_add_hint(err, "check the scheme, host and port in overlord.urls, and that Druid is running");
    return NULL;
}
