/* lock.h: a lock that one of Druid's tasks holds on a stretch of a datasource. */
#pragma once

#include "common/arena.h"
#include "common/json.h"
#include "segment/interval.h"

enum lock_type {
    LOCK_EXCLUSIVE,
    LOCK_SHARED,
    LOCK_REPLACE,
    LOCK_APPEND,
    LOCK_OTHER,
};

struct lock {
    const char *datasource;
    const char *group_id;
    const char *version;
    struct interval interval;
    enum lock_type type;
    int32_t priority;
    bool revoked;
};

struct lock_list {
    struct lock *items;
    size_t count, capacity;
};

/* Druid's lock JSON, from the Overlord or the database. Strings are copied into `arena`. */
bool lock_parse(const cJSON *json, struct arena *arena, struct lock *lock, struct error *err);
/* As Druid spells it: "APPEND". */
const char *lock_type_name(enum lock_type type);
