/* state.h: compaction states, each kept once. A state never changes, so threads may share it and compare pointers. */
#pragma once

#include "common/json.h"
#include "common/text.h"

struct compaction_state {
    struct digest fingerprint; /* ours: equal for states that differ only in spelling, defaults or `intervals` */
    /* The normal form as compact JSON, with Druid's keys. NULL for a Druid fingerprint whose row is gone. */
    const char *json;
    /* Set when segments carry only this fingerprint of Druid's. Then `json` is what was asked for, not what was done.
     */
    const char *druid_fingerprint;
    bool has_base_table; /* its segments are clustered */
};

/* Safe from any thread. Each state holds the pool alive, so they may be released in any order. */
struct state_pool;

struct state_pool *state_pool_new(void);
/* Accepts NULL. */
void state_pool_release(struct state_pool *pool);
/* The states that have a holder. */
size_t state_pool_count(struct state_pool *pool);

/* Interns a segment's own lastCompactionState (`druid_fingerprint` NULL), or a fingerprint with the payload of its
 * row (`json` NULL if it has none). The caller owns one reference. On failure: NULL, with ERROR_CORRUPT. */
const struct compaction_state *state_pool_intern(struct state_pool *pool, const struct json *json,
                                                 const char *druid_fingerprint, struct error *err);
/* NULL for NULL. */
const struct compaction_state *state_retain(const struct compaction_state *state);
/* The last release removes the state from its pool. Accepts NULL. */
void state_release(const struct compaction_state *state);
