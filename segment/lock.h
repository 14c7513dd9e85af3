/* lock.h: a lock that one of Druid's tasks holds on a stretch of a datasource. */
#pragma once

#include "common/arena.h"
#include "common/json.h"
#include "segment/interval.h"

/* The priority that Druid gives to streaming ingestion. */
enum {
    LOCK_STREAMING_PRIORITY = 75
};

enum lock_type {
    LOCK_EXCLUSIVE,
    LOCK_SHARED,
    LOCK_REPLACE,
    LOCK_APPEND,
    LOCK_KILL, /* a kill task's, which is in the way of other kill tasks alone */
    LOCK_OTHER,
};

struct lock {
    const char *datasource;
    const char *group_id;
    const char *version;
    struct interval interval;
    enum lock_type type;
    int32_t priority;  /* a task with a higher one revokes the lock */
    bool has_priority; /* false: the JSON names none, and `priority` is 0 */
    bool revoked;
};

struct lock_list {
    struct lock *items;
    size_t count, capacity;
};

/* Druid's lock JSON, from the Overlord or the database. Strings are copied into `arena`.
 * Fails with ERROR_CORRUPT. */
bool lock_parse(const struct json *json, struct arena *arena, struct lock *lock, struct error *err);
/* As Druid spells it: "APPEND". */
const char *lock_type_name(enum lock_type type);
