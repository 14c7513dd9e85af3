#include "segment/lock.h"

#include "common/text.h"

#include <string.h>

static const char *const type_names[] = {
    [LOCK_EXCLUSIVE] = "EXCLUSIVE", [LOCK_SHARED] = "SHARED", [LOCK_REPLACE] = "REPLACE",
    [LOCK_APPEND] = "APPEND",       [LOCK_KILL] = "KILL",     [LOCK_OTHER] = "OTHER",
};

bool lock_parse(const struct json *json, struct arena *arena, struct lock *lock, struct error *err)
{
    const char *datasource = json_get_string(json, "dataSource", NULL);
    const char *interval = json_get_string(json, "interval", NULL);
    if (datasource == NULL || interval == NULL)
        return error_set(err, ERROR_CORRUPT, "a task lock lacks its dataSource or interval");
    int type = text_find(json_get_string(json, "type", "EXCLUSIVE"), type_names, COUNT_OF(type_names));
    int64_t priority = 0;
    bool has_priority = json_to_int64(json_get(json, "priority"), &priority);
    *lock = (struct lock){
        .datasource = arena_strdup(arena, datasource),
        .group_id = arena_strdup(arena, json_get_string(json, "groupId", "")),
        .version = arena_strdup(arena, json_get_string(json, "version", "")),
        .type = type < 0 ? LOCK_OTHER : (enum lock_type)type,
        .priority = (int32_t)MIN_OF(MAX_OF(priority, INT32_MIN), INT32_MAX),
        .has_priority = has_priority,
        .revoked = json_get_bool(json, "revoked", false),
    };
    return interval_parse(interval, strlen(interval), &lock->interval, err) ||
           error_wrap(err, "a task lock on %s", datasource);
}

const char *lock_type_name(enum lock_type type)
{
    return type_names[type];
}
