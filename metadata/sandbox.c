#include "metadata/sandbox.h"

/* Druid can be told to name any table otherwise, so its table of pending segments is also looked for by a column that
 * only it has. One that is named after another table of segments belongs to another installation. Joins would take
 * longer to plan than this takes to run. */
bool sandbox_detect(struct db *db, bool *is_sandbox, struct error *err)
{
    struct db_rows *result =
        db_query(db, DB_PARAMS(db_table(db, "rules"), db_table(db, "pendingsegments"), db_table(db, "segments")), err,
                 "SELECT to_regclass($1) IS NULL AND to_regclass($2) IS NULL AND NOT EXISTS ("
                 " SELECT FROM pg_class pending WHERE relkind = 'r'"
                 " AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($3))"
                 " AND (SELECT true FROM pg_attribute WHERE attrelid = pending.oid AND attname = 'sequence_prev_id')"
                 " AND (SELECT true FROM pg_class WHERE relnamespace = pending.relnamespace"
                 "  AND oid <> to_regclass($3) AND oid <> pending.oid"
                 "  AND relname::text = regexp_replace(pending.relname, '_pendingsegments$', '_segments')) IS NULL)");
    if (result == NULL)
        return false;
    *is_sandbox = db_bool(result, 0, 0);
    db_rows_free(result);
    return true;
}

bool sandbox_check(struct db *db, struct error *err)
{
    bool is_sandbox;
    if (!sandbox_detect(db, &is_sandbox, err))
        return false;
    if (is_sandbox)
        return true;
    return error_set(err, ERROR_DENIED, "a Druid has run in %s, so only its Overlord may publish: set overlord.urls",
                     db_describe(db));
}

bool sandbox_begin(struct db *db, struct error *err)
{
    return db_execute(db, DB_NO_PARAMS, err,
                      "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE",
                      db_table(db, "segments")) &&
           sandbox_check(db, err);
}

static struct json *columns_of(const struct data_segment *segment, const struct json *payload, const char *ancestor)
{
    struct instant_text now = instant_format(clock_now_ms());
    struct json *columns = json_new_object();
    json_set(columns, "id", json_copy(json_get(payload, "identifier")));
    json_set_string(columns, "datasource", segment->datasource);
    json_set_string(columns, "version", segment->segment.version);
    json_set(columns, "indexing_state_fingerprint", json_copy(json_get(payload, "indexingStateFingerprint")));
    json_set_string(columns, "start", instant_format(segment->segment.interval.start_ms).text);
    json_set_string(columns, "end", instant_format(segment->segment.interval.end_ms).text);
    json_set_string(columns, "created_date", now.text);
    json_set_string(columns, "used_status_last_updated", now.text);
    json_set_string(columns, "upgraded_from_segment_id", ancestor);
    json_set_bool(columns, "partitioned", true);
    json_set_bool(columns, "used", true);
    return columns;
}

/* Going through the table's own row type fills whichever optional columns this release of the schema has. */
bool sandbox_insert(struct db *db, const struct data_segment *segment, const char *ancestor, struct error *err)
{
    struct json *payload = data_segment_to_json(segment);
    struct json *columns = columns_of(segment, payload, ancestor);
    char *columns_text = json_print(columns);
    char *payload_text = json_print(payload);
    const char *table = db_table(db, "segments");
    bool ok = db_execute(db, DB_PARAMS(columns_text, payload_text), err,
                         "INSERT INTO %s SELECT * FROM jsonb_populate_record(NULL::%s, $1::jsonb ||"
                         " jsonb_build_object('payload', '\\x' || encode(convert_to($2, 'UTF8'), 'hex')))",
                         table, table);
    mem_free(payload_text);
    mem_free(columns_text);
    json_free(columns);
    json_free(payload);
    return ok;
}

bool sandbox_commit(struct db *db, struct error *err)
{
    return db_execute(db, DB_NO_PARAMS, err, "COMMIT");
}

void sandbox_roll_back(struct db *db)
{
    /* Left open, the transaction would swallow the ledger's writes; so a failure earns another try. */
    struct error ignored;
    for (int tries = 0; tries < 3 && db_is_alive(db) && !db_execute(db, DB_NO_PARAMS, &ignored, "ROLLBACK");)
        tries++;
}
