#include "coordinator/daemon/reload.h"

#include "compactor/overlord/overlord.h"

static bool check_reloadable(const struct config *current, const struct config *next, struct error *err)
{
    bool same_database = digest_equal(current->database_hash, next->database_hash);
    if (same_database && digest_equal(current->api_hash, next->api_hash))
        return true;
    error_set(err, ERROR_CONFIG, "%s: a reload can't change %s", next->file,
              same_database ? "listen or api" : "database");
    return error_hint(err, "restart tampd");
}

/* Opening the client reads the password file, so a wrong path shows now and not at the first call. */
static bool check_overlord(const struct config *config, struct error *err)
{
    if (config->overlord.url_count == 0)
        return true;
    struct overlord *overlord = overlord_open(&config->overlord, err);
    if (overlord == NULL) {
        err->kind = ERROR_CONFIG;
        return false;
    }
    overlord_close(overlord);
    return true;
}

const struct config *reload_config(const char *path, const struct config *current, struct error *err)
{
    const struct config *config = config_load(path, NULL, err);
    if (config == NULL || (current != NULL && !check_reloadable(current, config, err)) ||
        !check_overlord(config, err)) {
        config_release(config);
        return NULL;
    }
    log_configure(&config->log);
    for (size_t i = 0; i < config->problem_count; i++)
        log_event(config->problems[i].is_warning ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, "config_problem", "%s",
                  config->problems[i].message);
    log_info(current == NULL ? "config_loaded" : "config_reloaded", "%s manages %zu datasource%s", path,
             config->policy_count, config->policy_count == 1 ? "" : "s");
    return config;
}
