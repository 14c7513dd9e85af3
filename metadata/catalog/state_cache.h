/* state_cache.h: finds the interned state for the bytes of a payload or for one of Druid's fingerprints, parsing each
 * just once. It serves one load, and the states that it gives are borrowed from it. */
#pragma once

#include "metadata/catalog/session.h"
#include "segment/payload.h"
#include "segment/state.h"

struct state_cache;

struct state_cache *state_cache_new(struct state_pool *pool);
void state_cache_free(struct state_cache *cache);

/* These two are safe from any thread. The first gives NULL for a state that can't be read. The second may give a
 * stand-in, which state_cache_current() exchanges once the fingerprints are resolved. */
const struct compaction_state *state_cache_by_text(struct state_cache *cache, const struct state_text *text,
                                                   struct error *err);
const struct compaction_state *state_cache_by_fingerprint(struct state_cache *cache, const char *fingerprint);

/* A detail that holds just these columns, and is shared likewise; NULL if there are none. Safe from any thread. */
const struct segment_detail *state_cache_columns(struct state_cache *cache, const struct columns_text *text);

/* Takes note of a fingerprint's state from the last load, which is looked up again unless `still_valid`. */
void state_cache_recall(struct state_cache *cache, const struct compaction_state *state, bool still_valid);
/* Reads the table of indexing states, if any fingerprint needs it. */
bool state_cache_resolve(struct state_cache *cache, struct session *session, struct error *err);
/* What `state` stands for now. Threads may share the cache for this, once nothing changes it. */
const struct compaction_state *state_cache_current(const struct state_cache *cache,
                                                   const struct compaction_state *state);
