/* stored.h: turns a compaction config that Druid has stored into what a datasource's file would say. */
#pragma once

#include "common/arena.h"
#include "metadata/catalog/catalog.h"

/* What could not be carried over, a sentence each. The text lives in `arena`; the caller frees `items`. */
struct stored_notes {
    struct arena *arena;
    const char **items;
    size_t count, capacity;
};

#define stored_note(notes, ...) (*LIST_PUSH(notes) = arena_printf((notes)->arena, __VA_ARGS__))

/* Steps `*next` over all configs of one datasource, and returns the one that counts: that on which Druid acts, or
 * else the supervisor's. */
const struct stored_config *stored_choose(const struct catalog *catalog, size_t *next);

/* Stands for a file's name in messages. */
const char *stored_source(const struct stored_config *stored);

/* The caller owns the result, which is not yet validated. `cluster_config` may be NULL. On failure: NULL. */
struct json *stored_translate(const struct stored_config *stored, const struct json *cluster_config,
                              struct stored_notes *notes, struct error *err);
