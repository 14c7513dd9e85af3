#include "coordinator/daemon/reload.h"

#include "coordinator/view/checkup.h"

enum {
    /* A config may never take effect, as on a standby or without the database. */
    LONGEST_EFFECT_WAIT_MS = 1000,
    SHORTEST_LOOK_PERIOD_MS = 1000,
    LONGEST_LOOK_PERIOD_MS = 10000,
    CLOSE_WAIT_MS = 200,
};

static bool check_reloadable(const struct config *current, const struct config *next, struct error *err)
{
    bool same_database = digest_equal(current->database_hash, next->database_hash);
    if (same_database && digest_equal(current->api_hash, next->api_hash))
        return true;
    error_set(err, ERROR_CONFIG, "%s: a reload can't change %s", next->file,
              same_database ? "listen or api" : "database");
    return error_hint(err, "restart tampd");
}

static void load(struct reloader *reloader)
{
    reloader->loaded = config_load(reloader->path, NULL, &reloader->error);
    if (reloader->loaded != NULL && !checkup_can_start(reloader->loaded, &reloader->error)) {
        reloader->error.kind = ERROR_CONFIG;
        config_release(reloader->loaded);
        reloader->loaded = NULL;
    }
}

static void work(void *argument)
{
    struct reloader *reloader = argument;
    if (reloader->watched != NULL)
        reloader->seen = config_hash_files(reloader->watched);
    else
        load(reloader);
}

/* Files are loaded once two looks in a row agree, since a change may take several writes. Those that were refused are
 * not tried again. */
static void take_look(struct reloader *reloader, const struct config *current)
{
    config_release(reloader->watched);
    reloader->watched = NULL;
    reloader->files_differ = !digest_equal(reloader->seen, current->files_hash);
    bool is_steady = digest_equal(reloader->seen, reloader->seen_before);
    if (current->watches_files && is_steady && !digest_equal(reloader->seen, reloader->tried)) {
        reloader->is_wanted = true;
        reloader->tried = reloader->seen;
    }
    reloader->seen_before = reloader->seen;
    int64_t period_ms = is_steady ? MIN_OF(current->poll_period_ms, LONGEST_LOOK_PERIOD_MS) : 0;
    reloader->look_at = clock_monotonic_ms() + MAX_OF(period_ms, SHORTEST_LOOK_PERIOD_MS);
}

/* `current` is NULL at the start. */
static const struct config *take_loaded(struct reloader *reloader, const struct config *current, struct error *err)
{
    const struct config *config = reloader->loaded;
    reloader->loaded = NULL;
    if (config == NULL) {
        *err = reloader->error;
        return NULL;
    }
    if (current != NULL && !check_reloadable(current, config, err)) {
        config_release(config);
        return NULL;
    }
    reloader->tried = config->files_hash;
    reloader->files_differ = false;
    reloader->look_at = clock_monotonic_ms() + SHORTEST_LOOK_PERIOD_MS;
    log_configure(&config->log);
    for (size_t i = 0; i < config->problem_count; i++)
        log_about((struct log_subject){.datasource = config->problems[i].datasource},
                  config->problems[i].is_warning ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, "config_problem", "%s",
                  config->problems[i].message);
    log_info(current == NULL ? "config_loaded" : "config_reloaded", "%s manages %zu datasource%s", reloader->path,
             config->policy_count, config->policy_count == 1 ? "" : "s");
    return config;
}

const struct config *reloader_open(struct reloader *reloader, const char *path, struct error *err)
{
    *reloader = (struct reloader){.path = path, .thread = background_thread_new(work, reloader, err)};
    if (reloader->thread == NULL)
        return NULL;
    load(reloader);
    return take_loaded(reloader, NULL, err);
}

bool reloader_close(struct reloader *reloader)
{
    struct background_thread *thread = reloader->thread;
    if (thread != NULL && background_thread_is_busy(thread) && !background_thread_collect(thread, CLOSE_WAIT_MS))
        return false;
    background_thread_free(thread);
    config_release(reloader->watched);
    config_release(reloader->loaded);
    return true;
}

int64_t reloader_advance(struct reloader *reloader, const struct config *current, bool is_in_effect)
{
    if (background_thread_is_busy(reloader->thread))
        return INT64_MAX;
    if (!reloader->is_wanted && clock_monotonic_ms() < reloader->look_at)
        return reloader->look_at;
    if (!reloader->is_wanted) {
        reloader->watched = config_retain(current);
        background_thread_begin(reloader->thread);
        return INT64_MAX;
    }
    /* Reloads get at most half of the time. */
    int64_t took_ms = reloader->ended_at - reloader->began_at;
    int64_t due_at = reloader->ended_at + (is_in_effect ? took_ms : 2 * took_ms + LONGEST_EFFECT_WAIT_MS);
    if (clock_monotonic_ms() < due_at)
        return due_at;
    reloader->is_wanted = false;
    reloader->is_loading = true;
    reloader->began_at = clock_monotonic_ms();
    background_thread_begin(reloader->thread);
    return INT64_MAX;
}

bool reloader_collect(struct reloader *reloader, const struct config *current, const struct config **next,
                      struct error *err)
{
    if (!background_thread_collect(reloader->thread, 0))
        return false;
    if (reloader->watched != NULL) {
        take_look(reloader, current);
        return false;
    }
    reloader->is_loading = false;
    reloader->ended_at = clock_monotonic_ms();
    *next = take_loaded(reloader, current, err);
    return true;
}
