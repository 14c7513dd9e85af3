#include "compactor/storage/s3/s3_credential_cache.h"

#include "common/clock.h"
#include "common/time/instant.h"

#include <pthread.h>

/* Credentials are looked up again after this long, or halfway to their expiry. */
#define REFRESH_MS (5 * MINUTE_MS)

struct s3_credential_cache {
    const struct storage_options *options;
    pthread_mutex_t search_mutex; /* lets one thread search for all; it is held across calls to servers */

    pthread_mutex_t mutex; /* guards the rest */
    struct arena arena;
    struct s3_credentials credentials; /* without an access key, there are none */
    int64_t refresh_at_ms;
    bool is_inherited;
};

struct s3_credential_cache *s3_credential_cache_new(const struct storage_options *options)
{
    struct s3_credential_cache *cache = mem_alloc(1, sizeof *cache);
    cache->options = options;
    pthread_mutex_init(&cache->search_mutex, NULL);
    pthread_mutex_init(&cache->mutex, NULL);
    return cache;
}

void s3_credential_cache_free(struct s3_credential_cache *cache)
{
    arena_free(&cache->arena);
    pthread_mutex_destroy(&cache->mutex);
    pthread_mutex_destroy(&cache->search_mutex);
    mem_free(cache);
}

static struct s3_credentials copy_credentials(struct s3_credentials from, struct arena *arena)
{
    return (struct s3_credentials){arena_strdup(arena, from.access_key), arena_strdup(arena, from.secret_key),
                                   arena_strdup(arena, from.session_token), from.expires_ms};
}

static void store(struct s3_credential_cache *cache, struct s3_credentials credentials, int64_t refresh_at_ms,
                  bool is_inherited)
{
    pthread_mutex_lock(&cache->mutex);
    arena_free(&cache->arena);
    cache->credentials = copy_credentials(credentials, &cache->arena);
    cache->refresh_at_ms = refresh_at_ms;
    cache->is_inherited = is_inherited;
    pthread_mutex_unlock(&cache->mutex);
}

/* A source that fails does no harm while the credentials that it gave before are known to last. */
static bool refresh(struct s3_credential_cache *cache, struct arena *arena, struct s3_credentials *credentials,
                    struct error *err)
{
    struct s3_credentials found;
    bool was_found = s3_credentials_find(cache->options, arena, &found, err);
    int64_t now_ms = clock_now_ms();
    if (was_found)
        *credentials = found;
    else if (credentials->expires_ms == INT64_MAX || credentials->expires_ms <= now_ms)
        return false;
    store(cache, *credentials, now_ms + MIN_OF(REFRESH_MS, (credentials->expires_ms - now_ms) / 2), false);
    return true;
}

bool s3_credential_cache_get(struct s3_credential_cache *cache, struct arena *arena, struct s3_credentials *credentials,
                             bool *is_inherited, struct error *err)
{
    pthread_mutex_lock(&cache->search_mutex);
    pthread_mutex_lock(&cache->mutex);
    *credentials = copy_credentials(cache->credentials, arena);
    bool is_fresh = clock_now_ms() < cache->refresh_at_ms;
    *is_inherited = is_fresh && cache->is_inherited;
    pthread_mutex_unlock(&cache->mutex);
    bool ok = is_fresh || refresh(cache, arena, credentials, err);
    pthread_mutex_unlock(&cache->search_mutex);
    return ok;
}

void s3_credential_cache_forget(struct s3_credential_cache *cache)
{
    store(cache, (struct s3_credentials){0}, 0, false);
}

struct json *s3_credential_cache_export(struct s3_credential_cache *cache)
{
    struct json *json = json_new_object();
    pthread_mutex_lock(&cache->mutex);
    const struct s3_credentials *credentials = &cache->credentials;
    json_set_string(json, "AccessKeyId", credentials->access_key);
    json_set_string(json, "SecretAccessKey", credentials->secret_key);
    json_set_string(json, "Token", credentials->session_token);
    if (credentials->expires_ms != INT64_MAX)
        json_set_string(json, "Expiration", instant_format(credentials->expires_ms).text);
    json_set_int64(json, "refreshAt", cache->refresh_at_ms);
    pthread_mutex_unlock(&cache->mutex);
    return json;
}

void s3_credential_cache_import(struct s3_credential_cache *cache, const struct json *json)
{
    struct arena arena = {0};
    struct s3_credentials credentials;
    if (s3_credentials_from_json(json, "Token", &arena, &credentials))
        store(cache, credentials, json_get_int64(json, "refreshAt", 0), true);
    arena_free(&arena);
}
