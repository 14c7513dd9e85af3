#include "metadata/catalog/session.h"

#include "common/log.h"
#include "metadata/sandbox.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum {
    BLOCKS_PER_LINK = 4096, /* 32 MB: less is read before a further connection is up */
    MAX_AUTOMATIC_LINKS = 4,
    FIRST_VERSION_WITH_RANGES = 140000,
};

enum probe_column {
    PROBE_EXISTS,
    PROBE_IS_PLAIN,
    PROBE_HAS_UPGRADED_FROM,
    PROBE_BLOCKS,
    PROBE_SERVER_VERSION,
    PROBE_IDENTITY,
    PROBE_IS_REPLICA,
};

enum probe_row {
    TABLE_SEGMENTS,
    TABLE_CONFIG,
    TABLE_SUPERVISORS,
    TABLE_RULES,
    TABLE_TASK_LOCKS,
    TABLE_PENDING_SEGMENTS,
    TABLE_INDEXING_STATES,
};

/* The lock comes before the snapshot, so that no rewrite of the table can fall between the two. */
static bool begin_transaction(struct db *db, const struct db_options *options, const char *waiting, struct error *err)
{
    return db_execute(db, DB_NO_PARAMS, err,
                      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = %" PRId64 ";"
                      " SET LOCAL jit = off; LOCK %s IN ACCESS SHARE MODE %s",
                      MIN_OF(options->timeout_ms, INT_MAX), db_table(db, "segments"), waiting);
}

static void hint_at_missing_table(struct db *db, struct error *err)
{
    struct error ignored;
    struct db_rows *rows =
        db_query(db, DB_NO_PARAMS, &ignored,
                 "ROLLBACK; SELECT string_agg(name, ', ') FROM (SELECT format('%%s.%%I',"
                 " relnamespace::regnamespace, relname) FROM pg_class WHERE relname LIKE '%%\\_segments'"
                 " AND relkind IN ('r', 'p', 'v') ORDER BY 1 LIMIT 4) AS tables (name)");
    if (rows == NULL)
        return;
    if (db_text(rows, 0, 0) == NULL)
        error_add_hint(err, "no table of Druid's segments is in this database: check dbname in database.conninfo");
    else
        error_add_hint(err, "set database.tableBase, or the role's search_path and USAGE on the schema, to match %s",
                       db_text(rows, 0, 0));
    db_rows_free(rows);
}

static bool begin_main(struct session *session, struct error *err)
{
    struct db **db = &session->links[0];
    if (*db != NULL)
        db_take_notifications(*db); /* notices a server that has hung up since the last load */
    session->continuous = *db != NULL && db_is_alive(*db);
    if (!session->continuous) {
        session_close(session);
        *db = db_open(session->options, err);
    }
    if (*db == NULL)
        return false;
    if (begin_transaction(*db, session->options, "", err))
        return true;
    if (err->kind == ERROR_NOT_FOUND)
        hint_at_missing_table(*db, err);
    else if (err->kind == ERROR_DENIED)
        error_add_hint(err, "as the owner of Druid's tables, run: GRANT SELECT ON %s TO %s", db_table(*db, "segments"),
                       db_identifier(*db, db_user(*db)));
    return false;
}

static struct schema schema_of(const struct db_rows *rows)
{
    const char *identity = db_text(rows, TABLE_SEGMENTS, PROBE_IDENTITY);
    bool has_row_versions = db_bool(rows, TABLE_SEGMENTS, PROBE_IS_PLAIN);
    return (struct schema){
        .identity = text_sha256(identity, strlen(identity)),
        .block_count = db_int64(rows, TABLE_SEGMENTS, PROBE_BLOCKS),
        .has_row_versions = has_row_versions,
        .has_ranges =
            has_row_versions && db_int64(rows, TABLE_SEGMENTS, PROBE_SERVER_VERSION) >= FIRST_VERSION_WITH_RANGES,
        .has_upgraded_from = db_bool(rows, TABLE_SEGMENTS, PROBE_HAS_UPGRADED_FROM),
        .is_replica = db_bool(rows, TABLE_SEGMENTS, PROBE_IS_REPLICA),
        .has_config = db_bool(rows, TABLE_CONFIG, PROBE_EXISTS),
        .has_supervisors = db_bool(rows, TABLE_SUPERVISORS, PROBE_EXISTS),
        .has_rules = db_bool(rows, TABLE_RULES, PROBE_EXISTS),
        .has_task_locks = db_bool(rows, TABLE_TASK_LOCKS, PROBE_EXISTS),
        .has_pending_segments = db_bool(rows, TABLE_PENDING_SEGMENTS, PROBE_EXISTS),
        .has_indexing_states = db_bool(rows, TABLE_INDEXING_STATES, PROBE_EXISTS),
        .indexing_states_have_row_versions = db_bool(rows, TABLE_INDEXING_STATES, PROBE_IS_PLAIN),
    };
}

/* The start time tells servers apart behind a pooler, which keeps our link open through a failover.
 * The columns count too, since adding or dropping one changes rows without writing them. */
static bool probe(struct db *db, struct schema *schema, struct error *err)
{
    struct db_params names =
        DB_PARAMS(db_table(db, "segments"), db_table(db, "config"), db_table(db, "supervisors"), db_table(db, "rules"),
                  db_table(db, "tasklocks"), db_table(db, "pendingsegments"), db_table(db, "indexingstates"));
    struct db_rows *rows = db_query(
        db, names, err,
        "SELECT c.oid IS NOT NULL, relkind = 'r' AND NOT relhassubclass, 'upgraded_from_segment_id' = ANY (columns),"
        " CASE WHEN position = 1 THEN pg_relation_size(c.oid) / current_setting('block_size')::int END,"
        " current_setting('server_version_num'),"
        " concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), c.oid, relfilenode, relhassubclass, columns),"
        " pg_is_in_recovery()"
        " FROM unnest(ARRAY[$1, $2, $3, $4, $5, $6, $7]) WITH ORDINALITY AS wanted (name, position)"
        " LEFT JOIN pg_class c ON c.oid = to_regclass(name),"
        " LATERAL (SELECT array_agg(attname ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid) AS a (columns)"
        " ORDER BY position");
    if (rows == NULL)
        return false;
    *schema = schema_of(rows);
    db_rows_free(rows);
    return schema->has_rules || schema->has_pending_segments || sandbox_detect(db, &schema->is_sandbox, err);
}

static size_t links_wanted(const struct session *session)
{
    if (!session->schema.has_ranges)
        return 1;
    if (session->options->load_connections > 0)
        return MIN_OF(session->options->load_connections, SESSION_MAX_LINKS);
    size_t by_size = (size_t)(session->schema.block_count / BLOCKS_PER_LINK) + 1;
    return MIN_OF(by_size, MIN_OF(session->cpus, MAX_AUTOMATIC_LINKS));
}

/* NOWAIT: whoever this link would queue behind is itself waiting for the main link. */
static bool join(struct session *session, struct db **db, const char *snapshot_id, struct error *err)
{
    if (*db == NULL)
        *db = db_open(session->options, err);
    return *db != NULL && begin_transaction(*db, session->options, "NOWAIT", err) &&
           db_execute(*db, DB_NO_PARAMS, err, "SET TRANSACTION SNAPSHOT '%s'", snapshot_id);
}

/* Further links only save time, so the load goes on with as many as can be had. */
static bool add_links(struct session *session, struct error *err)
{
    size_t wanted = links_wanted(session);
    if (wanted == 1)
        return true;
    struct db_rows *rows = db_query(session->links[0], DB_NO_PARAMS, err, "SELECT pg_export_snapshot()");
    if (rows == NULL)
        return false;
    for (; session->link_count < wanted; session->link_count++) {
        struct db **db = &session->links[session->link_count];
        struct error refusal;
        if (!join(session, db, db_text(rows, 0, 0), &refusal)) {
            log_failure(LOG_LEVEL_DEBUG, "load_connection_refused", &refusal);
            db_close(*db);
            *db = NULL;
            break;
        }
    }
    db_rows_free(rows);
    return true;
}

bool session_begin(struct session *session, struct error *err)
{
    if (!begin_main(session, err) || !probe(session->links[0], &session->schema, err))
        return false;
    session->link_count = 1;
    return add_links(session, err);
}

bool session_end(struct session *session, struct error *err)
{
    for (; session->link_count > 0; session->link_count--)
        if (!db_execute(session->links[session->link_count - 1], DB_NO_PARAMS, err, "COMMIT"))
            return false;
    return true;
}

void session_close(struct session *session)
{
    for (size_t i = 0; i < SESSION_MAX_LINKS; i++) {
        db_close(session->links[i]);
        session->links[i] = NULL;
    }
    session->link_count = 0;
}
