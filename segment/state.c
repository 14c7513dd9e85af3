#include "segment/state.h"

#include "common/map.h"
#include "segment/spec/spec.h"

#include <pthread.h>
#include <string.h>

struct state_pool {
    pthread_mutex_t mutex; /* also guards the entries' counts, so that a lookup never revives a dying state */
    struct map entries;    /* by fingerprint */
    bool released;
};

struct pooled_state {
    struct compaction_state state; /* first, so that a state leads to its entry */
    struct state_pool *pool;
    size_t holders;
    char text[]; /* the state's strings */
};

struct state_pool *state_pool_new(void)
{
    struct state_pool *pool = mem_alloc(1, sizeof *pool);
    pthread_mutex_init(&pool->mutex, NULL);
    return pool;
}

static void unlock_or_free(struct state_pool *pool)
{
    bool unused = pool->released && pool->entries.count == 0;
    pthread_mutex_unlock(&pool->mutex);
    if (unused) {
        map_free(&pool->entries);
        pthread_mutex_destroy(&pool->mutex);
        mem_free(pool);
    }
}

void state_pool_release(struct state_pool *pool)
{
    if (pool == NULL)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->released = true;
    unlock_or_free(pool);
}

size_t state_pool_count(struct state_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    size_t count = pool->entries.count;
    pthread_mutex_unlock(&pool->mutex);
    return count;
}

static char *normal_text(const struct json *json, struct error *err)
{
    struct spec_reader reader = {.form = SPEC_NORMAL, .err = err};
    struct json *normal = spec_read(&reader, &spec_state, json);
    if (normal == NULL) {
        err->kind = ERROR_CORRUPT;
        error_wrap(err, "compaction state%s%s", reader.where.text[0] != '\0' ? ": " : "", reader.where.text);
        return NULL;
    }
    spec_fill_column_formats(normal);
    spec_pin_moved_defaults(normal, "none", 1);
    if (json_count(json_get(normal, "transformSpec")) == 0)
        json_remove(normal, "transformSpec");
    char *text = json_print(normal);
    json_free(normal);
    return text;
}

static struct pooled_state *entry_new(struct state_pool *pool, const char *json, const char *druid_fingerprint)
{
    struct buffer text = {0};
    buffer_add_text(&text, json != NULL ? json : "");
    size_t json_size = text.size + 1;
    if (druid_fingerprint != NULL)
        buffer_printf(&text, "%c%s", '\0', druid_fingerprint);
    struct pooled_state *entry = mem_alloc(1, sizeof *entry + text.size + 1);
    memcpy(entry->text, buffer_text(&text), text.size);
    entry->pool = pool;
    entry->state.fingerprint = text_sha256(entry->text, text.size);
    entry->state.json = json != NULL ? entry->text : NULL;
    entry->state.druid_fingerprint = druid_fingerprint != NULL ? entry->text + json_size : NULL;
    buffer_free(&text);
    return entry;
}

const struct compaction_state *state_pool_intern(struct state_pool *pool, const struct json *json,
                                                 const char *druid_fingerprint, struct error *err)
{
    char *text = NULL;
    if ((json != NULL || druid_fingerprint == NULL) && (text = normal_text(json, err)) == NULL)
        return NULL;
    struct pooled_state *fresh = entry_new(pool, text, druid_fingerprint);
    fresh->state.has_base_table = json_get(json, "baseTable") != NULL;
    mem_free(text);
    const struct digest *key = &fresh->state.fingerprint;

    pthread_mutex_lock(&pool->mutex);
    struct pooled_state *entry = map_get(&pool->entries, key, sizeof *key);
    if (entry == NULL) {
        map_put(&pool->entries, key, sizeof *key, fresh);
        entry = fresh;
    } else {
        mem_free(fresh);
    }
    entry->holders++;
    pthread_mutex_unlock(&pool->mutex);
    return &entry->state;
}

const struct compaction_state *state_retain(const struct compaction_state *state)
{
    struct pooled_state *entry = (struct pooled_state *)state;
    if (entry != NULL) {
        pthread_mutex_lock(&entry->pool->mutex);
        entry->holders++;
        pthread_mutex_unlock(&entry->pool->mutex);
    }
    return state;
}

void state_release(const struct compaction_state *state)
{
    struct pooled_state *entry = (struct pooled_state *)state;
    if (entry == NULL)
        return;
    struct state_pool *pool = entry->pool;
    pthread_mutex_lock(&pool->mutex);
    if (--entry->holders == 0) {
        map_remove(&pool->entries, &state->fingerprint, sizeof state->fingerprint);
        mem_free(entry);
    }
    unlock_or_free(pool);
}
