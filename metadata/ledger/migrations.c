#include "metadata/ledger/migrations.h"

#include "common/log.h"
#include "common/memory.h"

/* Entry n - 1 makes version n. A released entry never changes: add another, and a sample of its ledger to t/ledger/.
 * Each runs with the ledger's schema as its search path. Times are milliseconds since 1970, because Druid's eternity
 * does not fit a timestamptz. */
static const char *const migrations[] = {
    "CREATE TABLE migrations (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now());"

    "CREATE TABLE tasks ("
    " id text PRIMARY KEY, datasource text NOT NULL, start_ms bigint NOT NULL, end_ms bigint NOT NULL,"
    " mode text NOT NULL, runner text NOT NULL, reason text, payload text, inputs text,"
    " config_hash text, inputs_hash text, input_segments bigint, input_bytes bigint, timeout_ms bigint,"
    " request_id bigint, slots integer, may_drop_rows boolean,"
    " state text NOT NULL, outcome text, created_ms bigint NOT NULL, started_ms bigint, finished_ms bigint,"
    " error text, finding text, runner_note text, report text);"

    "CREATE TABLE marks ("
    " datasource text, start_ms bigint, end_ms bigint NOT NULL, failures integer, not_before_ms bigint,"
    " quarantined boolean, outcome text, cause text, task_id text, config_hash text, inputs_hash text,"
    " declined_by text, minor_touched boolean, finding text, PRIMARY KEY (datasource, start_ms));"

    "CREATE TABLE speeds ("
    " datasource text, runner text, samples bigint, mean_bytes float8, mean_ms float8, mean_bytes_squared float8,"
    " mean_bytes_ms float8, PRIMARY KEY (datasource, runner));"

    "CREATE TABLE accounts ("
    " datasource text PRIMARY KEY, paused boolean, bytes_rewritten bigint, bytes_ingested bigint, slot_ms float8);"

    "CREATE TABLE outages (since_ms bigint PRIMARY KEY, next_probe_ms bigint, probes integer);"

    "CREATE TABLE requests ("
    " id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    " kind text NOT NULL CHECK (kind IN ('run', 'cancel', 'retry', 'pause', 'resume')), datasource text NOT NULL,"
    " start_ms bigint NOT NULL, end_ms bigint NOT NULL, mode text CHECK (mode IN ('major', 'minor')), task_id text,"
    " created_ms bigint NOT NULL, sender text NOT NULL DEFAULT session_user, accepted boolean, answer text)",

    /* Version 2. A task of version 1 has no lineage, and so can't be undone. */
    "ALTER TABLE tasks ADD hold text, ADD worker_task text, ADD max_dropped_percent float8 DEFAULT 100,"
    " ADD lineage text, ADD undone_by text;"

    "ALTER TABLE marks ADD hold text;"

    /* The gains are running totals, of which there is a copy for each hour. */
    "ALTER TABLE accounts ADD rows_read bigint DEFAULT 0, ADD rows_filtered bigint DEFAULT 0,"
    " ADD pause_request_id bigint, ADD pause_since_ms bigint, ADD pause_until_ms bigint,"
    " ADD pause_author text, ADD pause_reason text, ADD gain_hour_ms bigint, ADD gain_tasks bigint,"
    " ADD gain_segments_before bigint, ADD gain_segments_after bigint, ADD gain_bytes_before bigint,"
    " ADD gain_bytes_after bigint, ADD gain_tasks_with_rows bigint, ADD gain_rows_before bigint,"
    " ADD gain_rows_after bigint, ADD gain_bytes_rewritten bigint, ADD gain_bytes_ingested bigint;"
    "CREATE TABLE gains (datasource text, gain_hour_ms bigint, gain_tasks bigint,"
    " gain_segments_before bigint, gain_segments_after bigint, gain_bytes_before bigint, gain_bytes_after bigint,"
    " gain_tasks_with_rows bigint, gain_rows_before bigint, gain_rows_after bigint, gain_bytes_rewritten bigint,"
    " gain_bytes_ingested bigint, PRIMARY KEY (datasource, gain_hour_ms));"

    /* The names of the kinds of request are checked where they are read, as all other names are. A run that is under
     * way goes on from the tasks that it has had. */
    "ALTER TABLE requests DROP CONSTRAINT requests_kind_check, ADD target_id bigint, ADD until_ms bigint,"
    " ADD reason text, ADD author text, ADD served text, ADD settled_tasks bigint, ADD cancelled_by bigint,"
    " ADD since_ms bigint, ADD skips_file_check boolean;"
    "UPDATE requests SET (served, settled_tasks) = ("
    " SELECT string_agg(start_ms || '/' || end_ms, ' ' ORDER BY start_ms), count(*) FROM tasks"
    " WHERE request_id = requests.id AND state = 'settled') WHERE accepted IS NULL;"

    /* Settled tasks stay in the ledger, and are looked up there. */
    "CREATE INDEX tasks_by_creation ON tasks (created_ms, id COLLATE \"C\");"
    "CREATE INDEX tasks_by_interval ON tasks (datasource, start_ms, end_ms);"
    "CREATE INDEX tasks_by_request ON tasks (request_id) WHERE request_id <> 0;"
    "CREATE INDEX tasks_open ON tasks (created_ms) WHERE state <> 'settled';"
    "CREATE INDEX tasks_settled ON tasks (finished_ms) WHERE state = 'settled'",
};

enum {
    NEWEST_VERSION = COUNT_OF(migrations)
};

static bool query_number(struct db_rows *rows, int *number)
{
    if (rows != NULL)
        *number = (int)db_int64(rows, 0, 0);
    bool ok = rows != NULL;
    db_rows_free(rows);
    return ok;
}

bool migrations_read_version(struct db *db, const char *schema, int *version, struct error *err)
{
    if (!query_number(db_query(db, DB_PARAMS(schema), err,
                               "SELECT count(*) FROM pg_class WHERE relname = 'migrations'"
                               " AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1)"),
                      version))
        return false;
    if (*version > 0 && !query_number(db_query(db, DB_NO_PARAMS, err, "SELECT max(version) FROM %s.migrations",
                                               db_identifier(db, schema)),
                                      version))
        return false;
    if (*version <= NEWEST_VERSION)
        return true;
    error_set(err, ERROR_CONFIG, "the ledger in schema \"%s\" has version %d, and this tamp knows versions up to %d",
              schema, *version, NEWEST_VERSION);
    return error_hint(err, "a newer tamp has migrated it: upgrade this one");
}

/* Asks first, because even IF NOT EXISTS needs the right to create schemas, which an owner of this one may lack. */
static bool ensure_schema(struct db *db, const char *schema, struct error *err)
{
    int count;
    if (!query_number(db_query(db, DB_PARAMS(schema), err, "SELECT count(*) FROM pg_namespace WHERE nspname = $1"),
                      &count))
        return false;
    return count > 0 || db_execute(db, DB_NO_PARAMS, err, "CREATE SCHEMA %s", db_identifier(db, schema));
}

bool migrations_apply(struct db *db, const char *schema, struct error *err)
{
    int version;
    if (!migrations_read_version(db, schema, &version, err)) {
        if (err->kind == ERROR_DENIED)
            error_hint(err,
                       "tampd's role must own the ledger: use the role that made it, or another database.ledgerSchema");
        return false;
    }
    if (version == NEWEST_VERSION)
        return true;
    const char *quoted = db_identifier(db, schema);
    bool ok = db_execute(db, DB_NO_PARAMS, err, "BEGIN; SET LOCAL search_path = %s", quoted) &&
              ensure_schema(db, schema, err);
    for (int next = version + 1; ok && next <= NEWEST_VERSION; next++)
        ok = db_execute(db, DB_NO_PARAMS, err, "%s; INSERT INTO migrations VALUES (%d)", migrations[next - 1], next);
    if (ok && db_execute(db, DB_NO_PARAMS, err, "COMMIT")) {
        log_info("ledger_migrated", "the ledger in schema %s now has version %d", quoted, NEWEST_VERSION);
        return true;
    }
    if (err->kind == ERROR_DENIED)
        error_hint(err, "as an administrator, run: CREATE SCHEMA %s AUTHORIZATION <tampd's role>", quoted);
    return error_wrap(err, "can't set up the ledger in schema %s", quoted);
}
