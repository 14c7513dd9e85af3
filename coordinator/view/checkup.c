#include "coordinator/view/checkup.h"
#include "common/spelling.h"
#include "compactor/overlord/overlord.h"
#include "compactor/runner/worker/extension.h"
#include "compactor/storage/location.h"
#include "compactor/storage/storage.h"
#include "coordinator/plan/runners.h"
#include "coordinator/view/local.h"
#include "metadata/catalog/loader.h"
#include "metadata/grants.h"
#include "metadata/ledger/requests.h"
#include "metadata/segment_rows.h"

#include <unistd.h>

#define WORKER_PATIENCE_MS (90 * SECOND_MS) /* a peon or a pod has to start */

const char *const check_status_names[CHECK_FAILED + 1] = {"ok", "warning", "failed"};

PRINTF_LIKE(4)
static struct check *add(struct checkup *checkup, const char *subject, enum check_status status, const char *format,
                         ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    struct check *check = LIST_PUSH(checkup);
    *check = (struct check){subject, status, arena_strdup(&checkup->arena, buffer_text(&message)), NULL};
    checkup->failures += status == CHECK_FAILED;
    buffer_free(&message);
    return check;
}

/* `usual_hint` stands in if the error brings none. */
static void add_failure(struct checkup *checkup, const char *subject, const struct error *err, const char *usual_hint)
{
    const char *hint = err->hint[0] != '\0' ? arena_strdup(&checkup->arena, err->hint) : usual_hint;
    add(checkup, subject, CHECK_FAILED, "%s", err->message)->hint = hint;
}

static bool open_overlord(const struct config *config, struct error *err)
{
    if (config->overlord.url_count == 0)
        return true;
    struct overlord *overlord = overlord_open(&config->overlord, err);
    bool ok = overlord != NULL;
    overlord_close(overlord);
    return ok;
}

static bool open_storage(const struct config *config, struct error *err)
{
    if (config->deep_storage.type == STORAGE_NONE)
        return true;
    struct storage *storage = storage_open(&config->deep_storage, err);
    bool ok = storage != NULL;
    storage_close(storage);
    return ok;
}

bool checkup_can_start(const struct config *config, struct error *err)
{
    return (open_overlord(config, err) && open_storage(config, err)) || error_wrap(err, "%s", config->file);
}

static void check_limits(struct checkup *checkup, const struct plan_input *input, const struct policy *policy,
                         const struct runner_traits *runner, enum check_status status)
{
    for (size_t i = 0; i < policy->age_rule_count; i++) {
        struct druid_limit limit = runner_find_limit(input, runner, &policy->age_rules[i]);
        if (limit.hold == HOLD_NONE)
            continue;
        add(checkup, "datasource", status, "%s: this can't work on the %s runner: %s", policy->file, runner->name,
            limit.problem)
            ->hint = limit.cure;
        return;
    }
}

void checkup_offline(struct checkup *checkup, const struct config *config)
{
    static const char hint[] = "tampd would refuse this config, at its start and on a reload";
    struct error err = {0};
    if (!open_overlord(config, &err))
        add_failure(checkup, "overlord", &err, hint);
    if (!open_storage(config, &err))
        add_failure(checkup, "deepStorage", &err, hint);
    /* Only a warning, since it takes the database to tell which runner a datasource gets by default. */
    const struct runner_traits *druid = runner_find("druid");
    for (size_t i = 0; i < config->policy_count; i++) {
        const struct policy *policy = &config->policies[i];
        if (policy->problem == NULL && (policy->runner == NULL || text_equal(policy->runner, druid->name)))
            check_limits(checkup, &(struct plan_input){.config = config}, policy, druid, CHECK_WARNING);
    }
}

void checkup_config(struct checkup *checkup, const struct config *config)
{
    for (size_t i = 0; i < config->problem_count; i++)
        add(checkup, "config", config->problems[i].is_warning ? CHECK_WARNING : CHECK_FAILED, "%s",
            config->problems[i].message);
    if (checkup->failures > 0)
        return;
    if (config->file == NULL) {
        add(checkup, "config", CHECK_OK, "there is no file, so the configs that Druid has stored are used");
        return;
    }
    const char *patterns = arena_printf(&checkup->arena, " and %zu file%s of patterns", config->pattern_count,
                                        config->pattern_count == 1 ? "" : "s");
    add(checkup, "config", CHECK_OK, "%s, with %zu datasource%s%s", config->file, config->policy_count,
        config->policy_count == 1 ? "" : "s", config->pattern_count > 0 ? patterns : "");
    if (config->policy_count + config->pattern_count == 0)
        add(checkup, "config", CHECK_WARNING, "no datasource is managed")->hint =
            "put a file for each into datasourceDir, or let \"tampctl import DIR\" write them";
}

static const struct catalog *check_catalog(struct checkup *checkup, const struct config *config, const struct db *db)
{
    struct error err = {0};
    const struct catalog *catalog = loader_load_once(&config->database, &err);
    if (catalog == NULL) {
        add_failure(checkup, "database", &err, "check database.tableBase, and the role's SELECT grants");
        return NULL;
    }

    int64_t segments = 0;
    for (size_t i = 0; i < catalog->snapshot_count; i++)
        segments += (int64_t)catalog->snapshots[i]->segment_count;
    add(checkup, "database", CHECK_OK, "%s: %s used segment%s in %zu datasource%s%s", db_describe(db),
        text_count(segments).text, segments == 1 ? "" : "s", catalog->snapshot_count,
        catalog->snapshot_count == 1 ? "" : "s", catalog->sandbox ? "; a sandbox, in which no Druid has run" : "");
    if (catalog->snapshot_count == 0)
        add(checkup, "database", CHECK_WARNING, "there is nothing to compact")->hint =
            "if Druid has data, database.conninfo or database.tableBase names the wrong place";
    for (size_t i = 0; i < catalog->warning_count; i++)
        add(checkup, "database", CHECK_WARNING, "%s", catalog->warnings[i]);
    return catalog;
}

static void check_datasources(struct checkup *checkup, const struct config *config, const struct catalog *catalog)
{
    const char **unmanaged = mem_alloc(catalog->snapshot_count, sizeof *unmanaged);
    for (size_t i = 0; i < catalog->snapshot_count; i++) {
        const struct snapshot *snapshot = catalog->snapshots[i];
        if (config_find_policy(config, snapshot->datasource) == NULL)
            unmanaged[i] = snapshot->datasource;
        if (snapshot->bad_row_count > 0)
            add(checkup, "datasource", CHECK_WARNING, "%s: %zu of its rows can't be read, such as %s: %s",
                snapshot->datasource, snapshot->bad_row_count, snapshot->bad_rows[0].id, snapshot->bad_rows[0].message)
                ->hint = "mend those rows or mark them unused; until then their intervals get no task";
    }
    for (size_t i = 0; i < config->policy_count && catalog->snapshot_count > 0; i++) {
        const struct policy *policy = &config->policies[i];
        if (catalog_find(catalog, policy->datasource) != NULL)
            continue;
        const char *closest = spelling_closest(policy->datasource, unmanaged, catalog->snapshot_count);
        const char *hint = closest != NULL ? arena_printf(&checkup->arena, "did you mean \"%s\"?", closest)
                                           : "\"tampctl status\" lists the datasources that have some";
        add(checkup, "datasource", CHECK_WARNING, "%s: \"%s\" has no used segments", policy->file, policy->datasource)
            ->hint = hint;
    }
    mem_free(unmanaged);
}

/* False if it can't be read. */
static bool check_ledger(struct checkup *checkup, struct db *db, const struct db_options *options)
{
    const char *schema = options->ledger_schema;
    struct archive *archive = archive_new(options);
    int64_t tasks = 0;
    struct error err = {0};
    bool has_leader = false;
    struct history *history = ledger_read(db, schema, &err);
    bool readable = history != NULL && archive_count_tasks(archive, &(struct task_filter){0}, &tasks, &err) &&
                    request_has_leader(db, schema, &has_leader, &err);
    if (!readable)
        add_failure(checkup, "ledger", &err, "grant the role USAGE on database.ledgerSchema, and SELECT on its tables");
    else
        add(checkup, "ledger", CHECK_OK, "%s task%s in schema %s; %s tampd is leading", text_count(tasks).text,
            tasks == 1 ? "" : "s", schema, has_leader ? "a" : "no");
    history_release(history);
    archive_free(archive);
    return readable;
}

/* Only a warning, as the role may be one that is meant just to look. */
static void check_ledger_grants(struct checkup *checkup, struct db *db, const char *schema)
{
    struct error err = {0};
    bool allowed = false;
    if (!grants_allow_ledger(db, schema, &allowed, &err))
        add_failure(checkup, "ledger", &err, "check that PostgreSQL is running");
    else if (!allowed)
        add(checkup, "ledger", CHECK_WARNING, "%s can't write the ledger, so tampd could start nothing",
            db_describe(db))
            ->hint = arena_printf(&checkup->arena,
                                  "tampd needs the primary, and a role that owns its schema: CREATE SCHEMA %s "
                                  "AUTHORIZATION %s",
                                  db_identifier(db, schema), db_identifier(db, db_user(db)));
}

/* Loading the catalog has tried Druid's other tables. These are first read when a task is committed or audited. */
static void check_task_grants(struct checkup *checkup, struct db *db)
{
    static const char *const suffixes[] = {"pendingsegments", "upgradesegments"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        struct error err = {0};
        bool allowed = false;
        const char *table = db_table(db, suffixes[i]);
        bool exists = false;
        if (!grants_find_table(db, suffixes[i], &exists, &err) ||
            !grants_allow_reading(db, suffixes[i], &allowed, &err))
            add_failure(checkup, "database", &err, "check that PostgreSQL is running");
        else if (!exists)
            add(checkup, "database", CHECK_WARNING, "there is no table %s, and tasks will need it", table)->hint =
                "if Druid has another name for it, give that under database.tables";
        else if (!allowed)
            add(checkup, "database", CHECK_WARNING, "table %s may not be read, and tasks will need it", table)->hint =
                arena_printf(&checkup->arena, "run: GRANT SELECT ON %s TO %s", table, db_identifier(db, db_user(db)));
    }
}

static const struct cluster *check_overlord(struct checkup *checkup, const struct config *config)
{
    if (config->overlord.url_count == 0)
        return NULL;
    struct error err = {0};
    const struct cluster *cluster = local_survey(config, &err);
    if (cluster == NULL)
        add_failure(checkup, "overlord", &err, "check the keys under overlord");
    else if (cluster_is_unlimited(cluster) && config->max_slots < 0)
        add(checkup, "overlord", CHECK_WARNING, "Druid %s sets no limit on tasks, so tamp runs up to %d at once",
            cluster->version, CLUSTER_SLOTS_IF_UNLIMITED)
            ->hint = "set maxSlots to what the cluster can bear";
    else
        add(checkup, "overlord", CHECK_OK, "Druid %s, whose workers have %s slots",
            cluster->version != NULL ? cluster->version : "of an unknown release",
            cluster->capacity >= 0 ? text_count(cluster->capacity).text : "an unknown number of");
    return cluster;
}

/* Finds what would hold the embedded runner's tasks on one datasource. How its newest segment is encrypted stays with
 * `storage`, whose probe is compared with that. */
static void compare_with_segments(struct checkup *checkup, const struct plan_input *input, struct db *db,
                                  struct storage *storage, const char *datasource)
{
    struct error err = {0};
    struct json *load_specs = rows_newest_load_specs(db, datasource, &err);
    struct location_query location = {&input->config->deep_storage, datasource, load_specs,
                                      .any_folder = runner_in_sandbox(input), .follows_links = true};
    if (load_specs == NULL || !storage_check_location(&location, &err))
        add_failure(checkup, "deepStorage", &err, "check that PostgreSQL is running");
    else if (json_first(load_specs) != NULL && !storage_note_encryption(storage, json_first(load_specs), &err) &&
             err.kind != ERROR_UNSUPPORTED && err.kind != ERROR_UNAVAILABLE)
        add(checkup, "deepStorage", CHECK_WARNING, "a segment of %s can't be read: %s", datasource, err.message)->hint =
            "let the user that runs tampd read Druid's segments";
    json_free(load_specs);
}

static void compare_with_druid(struct checkup *checkup, const struct plan_input *input, struct db *db,
                               struct storage *storage)
{
    bool is_written_to = false;
    for (size_t i = 0; i < input->catalog->snapshot_count; i++) {
        const struct policy *policy = config_find_policy(input->config, input->catalog->snapshots[i]->datasource);
        if (policy == NULL || policy->problem != NULL || !runner_choose(input, policy)->is_local)
            continue;
        is_written_to = true;
        compare_with_segments(checkup, input, db, storage, input->catalog->snapshots[i]->datasource);
    }
    if (is_written_to && runner_output_is_unloadable(input))
        add(checkup, "deepStorage", CHECK_FAILED, "Druid %s can't load unzipped segments from S3",
            input->cluster->version)
            ->hint = "did you mean deepStorage: {zip: true}? If not, set deepStorage.allowUnzipped";
}

/* Without a catalog in `input`, it only tries to write. */
static void check_storage(struct checkup *checkup, const struct plan_input *input, struct db *db)
{
    const struct storage_options *options = &input->config->deep_storage;
    if (options->type == STORAGE_NONE)
        return;
    struct error err = {0};
    struct storage *storage = storage_open(options, &err);
    const char *place = options->type == STORAGE_LOCAL ? options->directory : options->bucket;
    if (storage != NULL && input->catalog != NULL)
        compare_with_druid(checkup, input, db, storage);
    if (storage == NULL || !storage_check(storage, &err))
        add_failure(checkup, "deepStorage", &err, "check deepStorage, and let the user that runs tampd write there");
    else if (options->type == STORAGE_LOCAL && access(place, F_OK) != 0)
        add(checkup, "deepStorage", CHECK_WARNING, "%s does not exist; the first task will create it", place)->hint =
            "deepStorage.directory must be the folder that Druid's druid.storage.storageDirectory names";
    else
        add(checkup, "deepStorage", CHECK_OK, "%s can be written", place);
    if (storage != NULL)
        storage_close(storage);
}

static void check_runners(struct checkup *checkup, const struct plan *plan)
{
    bool any = false;
    for (size_t i = 0; i < plan->runner_count; i++)
        any |= plan->runners[i].enabled;
    for (const struct runner_status *runner = plan->runners; runner < plan->runners + plan->runner_count; runner++) {
        if (runner->enabled)
            add(checkup, "runner", CHECK_OK, "%s is on", runner->name);
        else
            add(checkup, "runner", any ? CHECK_OK : CHECK_WARNING, "%s is off: %s", runner->name, runner->why_not);
    }
    for (size_t i = 0; i < plan->input.config->policy_count; i++) {
        const struct policy *policy = &plan->input.config->policies[i];
        check_limits(checkup, &plan->input, policy, runner_choose(&plan->input, policy), CHECK_FAILED);
    }
}

static void check_workers(struct checkup *checkup, const struct config *config)
{
    const char *datasource = runner_find_datasource(config, "worker");
    if (datasource == NULL)
        return;
    struct error err = {0};
    struct buffer release = {0};
    struct overlord *overlord = overlord_open(&config->overlord, &err);
    if (overlord != NULL && extension_probe(overlord, datasource, WORKER_PATIENCE_MS, &release, &err))
        add(checkup, "runner", CHECK_OK, "a worker has the extension, and runs tampseg%s%s",
            release.size > 0 ? " " : "", buffer_text(&release));
    else if (err.kind == ERROR_UNAVAILABLE)
        add(checkup, "runner", CHECK_WARNING, "%s", err.message)->hint = arena_strdup(&checkup->arena, err.hint);
    else
        add_failure(checkup, "runner", &err, "see docs/worker.md");
    overlord_close(overlord);
    buffer_free(&release);
}

/* Asks a plan, so that this can't disagree with the daemon. */
static void check_plan(struct checkup *checkup, const struct config *config, const struct catalog *catalog,
                       const struct cluster *cluster)
{
    struct history *history = history_new();
    const struct plan *plan =
        plan_build(&(struct plan_input){config, catalog, history, cluster, clock_now_ms()}, NULL, 0);
    if (checkup->failures == 0)
        check_runners(checkup, plan);
    checkup_planned_losses(checkup, plan);
    plan_release(plan);
    history_release(history);
}

/* The caller owns the result. */
static const struct config *check_patterns(struct checkup *checkup, const struct config *config,
                                           const struct catalog *catalog)
{
    const struct config *matched = config_match(config, catalog);
    for (size_t i = config->problem_count; i < matched->problem_count; i++)
        add(checkup, "config", CHECK_FAILED, "%s", matched->problems[i].message);
    size_t count = matched->policy_count - config->policy_count;
    if (config->pattern_count > 0)
        add(checkup, "datasource", CHECK_OK, "the patterns take in %zu datasource%s", count, count == 1 ? "" : "s");
    return matched;
}

void checkup_servers(struct checkup *checkup, const struct config *config)
{
    struct error err = {0};
    const struct catalog *catalog = NULL;
    struct db *db = db_open(&config->database, &err);
    if (db == NULL)
        add_failure(checkup, "database", &err, "check database.conninfo, and that PostgreSQL is running");
    else
        catalog = check_catalog(checkup, config, db);
    config = catalog != NULL ? check_patterns(checkup, config, catalog) : config_retain(config);
    if (catalog != NULL) {
        check_datasources(checkup, config, catalog);
        if (config->overlord.url_count > 0)
            check_task_grants(checkup, db);
        if (check_ledger(checkup, db, &config->database) && config->file != NULL)
            check_ledger_grants(checkup, db, config->database.ledger_schema);
    }

    const struct cluster *cluster = check_overlord(checkup, config);
    if (cluster != NULL)
        check_workers(checkup, config);
    check_storage(checkup, &(struct plan_input){config, catalog, .cluster = cluster}, db);
    db_close(db);
    if (catalog != NULL)
        check_plan(checkup, config, catalog, cluster);
    cluster_release(cluster);
    catalog_release(catalog);
    config_release(config);
}

void checkup_free(struct checkup *checkup)
{
    arena_free(&checkup->arena);
    mem_free(checkup->items);
}
