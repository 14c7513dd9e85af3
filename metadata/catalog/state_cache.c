#include "metadata/catalog/state_cache.h"

#include "common/log.h"
#include "common/map.h"
#include "metadata/catalog/copy.h"

#include <pthread.h>

struct cached_state {
    const struct compaction_state *state;
    const struct compaction_state *stand_in; /* what rows were given for a fingerprint before it was resolved */
    bool unresolved;
};

struct state_cache {
    struct state_pool *pool;
    pthread_mutex_t mutex;
    struct map by_digest; /* by the SHA-256 of the text: a state's text can run to many kilobytes */
    struct map by_fingerprint;
    struct map details; /* by their columns */
    size_t unresolved_count;
    struct arena arena;
};

struct state_cache *state_cache_new(struct state_pool *pool)
{
    struct state_cache *cache = mem_alloc(1, sizeof *cache);
    cache->pool = pool;
    pthread_mutex_init(&cache->mutex, NULL);
    return cache;
}

static void free_entries(struct map *map)
{
    size_t cursor = 0;
    for (struct cached_state *entry; (entry = map_next(map, &cursor)) != NULL;) {
        state_release(entry->state);
        state_release(entry->stand_in);
    }
    map_free(map);
}

void state_cache_free(struct state_cache *cache)
{
    free_entries(&cache->by_digest);
    free_entries(&cache->by_fingerprint);
    map_free(&cache->details);
    pthread_mutex_destroy(&cache->mutex);
    arena_free(&cache->arena);
    mem_free(cache);
}

/* Takes over the reference to `state`. */
static struct cached_state *add_entry(struct state_cache *cache, struct map *map, const char *key,
                                      const struct compaction_state *state)
{
    struct cached_state *entry = arena_alloc(&cache->arena, 1, sizeof *entry);
    entry->state = state;
    map_put(map, arena_strdup(&cache->arena, key), strlen(key), entry);
    return entry;
}

static const struct compaction_state *intern(struct state_cache *cache, struct span text, const char *fingerprint,
                                             struct error *err)
{
    struct json *json = json_parse(text.start, text.size, err);
    const struct compaction_state *state = json != NULL ? state_pool_intern(cache->pool, json, fingerprint, err) : NULL;
    json_free(json);
    return state;
}

const struct compaction_state *state_cache_by_text(struct state_cache *cache, const struct state_text *text,
                                                   struct error *err)
{
    struct buffer json = {0};
    payload_add_state(&json, text);
    struct digest digest = text_sha256(json.data, json.size);
    pthread_mutex_lock(&cache->mutex);
    const struct cached_state *entry = map_get(&cache->by_digest, digest.hex, strlen(digest.hex));
    pthread_mutex_unlock(&cache->mutex);

    const struct compaction_state *state =
        entry != NULL ? entry->state : intern(cache, (struct span){json.data, json.size}, NULL, err);
    buffer_free(&json);
    if (entry != NULL || state == NULL)
        return state;

    pthread_mutex_lock(&cache->mutex);
    if (map_get(&cache->by_digest, digest.hex, strlen(digest.hex)) == NULL)
        add_entry(cache, &cache->by_digest, digest.hex, state);
    else
        state_release(state); /* another thread got there first, with the same pointer */
    pthread_mutex_unlock(&cache->mutex);
    return state;
}

const struct compaction_state *state_cache_by_fingerprint(struct state_cache *cache, const char *fingerprint)
{
    pthread_mutex_lock(&cache->mutex);
    struct cached_state *entry = map_get(&cache->by_fingerprint, fingerprint, strlen(fingerprint));
    if (entry == NULL) {
        struct error never;
        entry = add_entry(cache, &cache->by_fingerprint, fingerprint,
                          state_pool_intern(cache->pool, NULL, fingerprint, &never));
        entry->unresolved = true;
        cache->unresolved_count++;
    }
    pthread_mutex_unlock(&cache->mutex);
    return entry->state;
}

const struct segment_detail *state_cache_columns(struct state_cache *cache, const struct columns_text *text)
{
    struct arena scratch = {0};
    struct segment_columns columns = payload_read_columns(text, &scratch);
    struct segment_detail *detail = NULL;
    if (columns.dimensions != NULL) {
        const char *key = segment_columns_key(&columns, &scratch);
        pthread_mutex_lock(&cache->mutex);
        detail = map_get(&cache->details, key, strlen(key));
        if (detail == NULL) {
            detail = arena_alloc(&cache->arena, 1, sizeof *detail);
            detail->columns = segment_columns_copy(&columns, &cache->arena);
            map_put(&cache->details, arena_strdup(&cache->arena, key), strlen(key), detail);
        }
        pthread_mutex_unlock(&cache->mutex);
    }
    arena_free(&scratch);
    return detail;
}

void state_cache_recall(struct state_cache *cache, const struct compaction_state *state, bool still_valid)
{
    const char *fingerprint = state->druid_fingerprint;
    if (!still_valid)
        state_cache_by_fingerprint(cache, fingerprint);
    else if (map_get(&cache->by_fingerprint, fingerprint, strlen(fingerprint)) == NULL)
        add_entry(cache, &cache->by_fingerprint, fingerprint, state_retain(state));
}

/* A row that can't be read counts as absent, as it does in Druid. */
static void resolve_row(void *context, const struct span *columns)
{
    struct state_cache *cache = context;
    struct cached_state *entry = map_get(&cache->by_fingerprint, columns[0].start, columns[0].size);
    if (entry == NULL || !entry->unresolved)
        return;
    struct error err;
    const char *fingerprint = entry->state->druid_fingerprint;
    const struct compaction_state *state = intern(cache, columns[1], fingerprint, &err);
    if (state != NULL)
        *entry = (struct cached_state){.state = state, .stand_in = entry->state};
    else
        log_warning("indexing_state_unreadable", "indexing state %s counts as absent: %s", fingerprint, err.message);
}

bool state_cache_resolve(struct state_cache *cache, struct session *session, struct error *err)
{
    struct copy copy = {.session = session};
    return cache->unresolved_count == 0 ||
           (copy_start_query(
                &copy, err,
                "SELECT fingerprint, CASE WHEN octet_length(payload) <= %d THEN payload END FROM %s WHERE used",
                PAYLOAD_MAX_BYTES, db_table(session->links[0], "indexingstates")) &&
            copy_visit(&copy, resolve_row, cache, err));
}

const struct compaction_state *state_cache_current(const struct state_cache *cache,
                                                   const struct compaction_state *state)
{
    if (state == NULL || state->druid_fingerprint == NULL)
        return state;
    const struct cached_state *entry =
        map_get(&cache->by_fingerprint, state->druid_fingerprint, strlen(state->druid_fingerprint));
    return entry->state;
}
