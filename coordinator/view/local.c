#include "coordinator/view/local.h"
#include "compactor/overlord/overlord.h"
#include "coordinator/plan/settle/settle.h"
#include "metadata/catalog/loader.h"
#include "metadata/ledger/ledger.h"

/* Someone is waiting at a terminal, and the database has the locks too. */
#define SURVEY_TIMEOUT_MS (3 * SECOND_MS)

struct local {
    const struct config *config;
    bool stored_configs;
    struct loader *loader;
    struct archive *archive;
    const struct plan *plan;
    struct history *history;
    struct arena arena; /* the warnings of the last read */
    struct {
        const char **items;
        size_t count, capacity;
    } warnings;
};

struct local *local_new(const struct config *config, bool stored_configs)
{
    struct local *local = mem_alloc(1, sizeof *local);
    local->config = config_retain(config);
    local->stored_configs = stored_configs;
    local->loader = loader_new(&config->database);
    local->archive = archive_new(&config->database);
    return local;
}

void local_free(struct local *local)
{
    if (local == NULL)
        return;
    plan_release(local->plan);
    history_release(local->history);
    loader_free(local->loader);
    archive_free(local->archive);
    config_release(local->config);
    arena_free(&local->arena);
    mem_free(local->warnings.items);
    mem_free(local);
}

static void warn(struct local *local, const char *consequence, const struct error *err)
{
    *LIST_PUSH(&local->warnings) = view_warning_text(&local->arena, consequence, err);
}

const struct cluster *local_survey(const struct config *config, struct error *err)
{
    struct overlord_options options = config->overlord;
    options.timeout_ms = MIN_OF(options.timeout_ms, SURVEY_TIMEOUT_MS);
    struct overlord *overlord = overlord_open(&options, err);
    if (overlord == NULL)
        return NULL;

    const char **names = mem_alloc(config->policy_count, sizeof *names);
    for (size_t i = 0; i < config->policy_count; i++)
        names[i] = config->policies[i].datasource;
    const struct cluster *cluster = overlord_survey(overlord, names, config->policy_count, err);
    mem_free(names);
    overlord_close(overlord);
    return cluster;
}

/* A leader carries these out before it plans, so a `pause` counts from the moment it is stored. */
static void apply_waiting_requests(struct history *history, struct arena *arena)
{
    for (size_t i = 0; i < history->requests.count; i++) {
        struct request request = history->requests.items[i];
        if (request.kind == REQUEST_RETRY || request.kind == REQUEST_PAUSE || request.kind == REQUEST_RESUME)
            settle_request(&request, history, arena);
    }
    /* Backwards, since each may remove one before it. */
    for (size_t i = history->requests.count; i-- > 0;) {
        const struct request *request = &history->requests.items[MIN_OF(i, history->requests.count - 1)];
        if (request->target_id != 0 && request->target_id < request->id)
            settle_withdrawal(request->target_id, history);
    }
}

static struct history *read_history(struct local *local, struct error *err)
{
    const struct db_options *options = &local->config->database;
    struct db *db = db_open(options, err);
    struct history *history = db != NULL ? ledger_read(db, options->ledger_schema, err) : NULL;
    db_close(db);
    if (history != NULL)
        apply_waiting_requests(history, &local->arena);
    return history;
}

static bool read_history_if_allowed(struct local *local, struct error *err)
{
    local->history = read_history(local, err);
    if (local->history == NULL && err->kind == ERROR_DENIED) {
        warn(local, "running tasks, failures and pauses are left out", err);
        local->history = history_new();
    }
    return local->history != NULL;
}

static void build_plan(struct local *local, const struct catalog *catalog)
{
    const struct config *config =
        local->stored_configs ? config_from_catalog(local->config, catalog)
                              : config_match(local->plan != NULL ? local->plan->input.config : local->config, catalog);
    const struct cluster *cluster = NULL;
    if (config->overlord.url_count > 0) {
        struct error err = {0};
        cluster = local_survey(config, &err);
        if (cluster == NULL)
            warn(local, "locks come from the database, as the Overlord can't be asked", &err);
    }

    struct plan_input input = {
        .config = config, .catalog = catalog, .history = local->history, .cluster = cluster, .now_ms = clock_now_ms()};
    const struct plan *previous = local->plan;
    local->plan = plan_build(&input, previous, 0);
    plan_release(previous);
    cluster_release(cluster);
    config_release(config);
}

/* The ledger is read first. A task that it shows as settled then ended before the snapshot, which has its result. */
static bool read_plan(struct local *local, struct error *err)
{
    if (!read_history_if_allowed(local, err))
        return false;
    /* Most callers read only once, and need not pay for what makes later reads cheap. */
    const struct catalog *catalog =
        local->plan == NULL ? loader_load_once(&local->config->database, err) : loader_load(local->loader, err);
    if (catalog == NULL)
        return false;
    build_plan(local, catalog);
    catalog_release(catalog);
    return true;
}

bool local_read(struct local *local, enum view_kind kind, struct view_source *source, struct error *err)
{
    arena_free(&local->arena);
    local->warnings.count = 0;
    history_release(local->history);
    local->history = NULL;

    if (view_needs_plan(kind)) {
        if (!read_plan(local, err))
            return false;
    } else {
        local->history = read_history(local, err);
        if (local->history == NULL)
            return false;
    }
    *source = (struct view_source){.plan = view_needs_plan(kind) ? local->plan : NULL,
                                   .history = local->history,
                                   .archive = local->archive,
                                   .warnings = local->warnings.items,
                                   .warning_count = local->warnings.count};
    return true;
}
