#include "metadata/grants.h"

bool grants_allow_ledger(struct db *db, const char *schema, bool *allowed, struct error *err)
{
    /* The first that exists decides: the ledger's tables, its schema, or the database. */
    static const char sql[] =
        "SELECT NOT current_setting('transaction_read_only')::boolean AND coalesce("
        " (SELECT has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'UPDATE')"
        "  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = $1 AND relname = 'tasks'),"
        " (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1),"
        " has_database_privilege(current_database(), 'CREATE'))";
    return db_ask(db, sql, schema, allowed, err);
}

bool grants_allow_reading(struct db *db, const char *suffix, bool *allowed, struct error *err)
{
    return db_ask(db, "SELECT coalesce(has_table_privilege(to_regclass($1), 'SELECT'), true)", db_table(db, suffix),
                  allowed, err);
}

bool grants_find_table(struct db *db, const char *suffix, bool *exists, struct error *err)
{
    return db_ask(db, "SELECT to_regclass($1) IS NOT NULL", db_table(db, suffix), exists, err);
}
