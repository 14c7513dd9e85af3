#include "metadata/grants.h"

static bool ask(struct db *db, const char *sql, const char *name, bool *answer, struct error *err)
{
    struct db_rows *rows = db_query(db, DB_PARAMS(name), err, "%s", sql);
    if (rows == NULL)
        return false;
    *answer = db_bool(rows, 0, 0);
    db_rows_free(rows);
    return true;
}

bool grants_allow_ledger(struct db *db, const char *schema, bool *allowed, struct error *err)
{
    /* The first that exists decides: the ledger's tables, its schema, or the database. */
    static const char sql[] =
        "SELECT NOT current_setting('transaction_read_only')::boolean AND coalesce("
        " (SELECT has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE')"
        "  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = $1 AND relname = 'tasks'),"
        " (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1),"
        " has_database_privilege(current_database(), 'CREATE'))";
    return ask(db, sql, schema, allowed, err);
}

bool grants_allow_reading(struct db *db, const char *suffix, bool *allowed, struct error *err)
{
    return ask(db, "SELECT coalesce(has_table_privilege(to_regclass($1), 'SELECT'), true)", db_table(db, suffix),
               allowed, err);
}
