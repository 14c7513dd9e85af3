#include "t/support/postgres.h"

#include "common/arena.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/random.h"
#include "t/support/test.h"

#include <inttypes.h>
#include <string.h>

enum {
    SCHEMA_MAX_BYTES = 1024 * 1024
};

static struct arena conninfos;

struct db *test_connect(const struct db_options *options)
{
    struct error err;
    struct db *db = db_open(options, &err);
    ck_assert_ok(db != NULL);
    return db;
}

static struct db_rows *query(struct db *db, const char *format, va_list arguments)
{
    struct buffer sql = {0};
    struct error err;
    buffer_vprintf(&sql, format, arguments);
    struct db_rows *rows = db_query(db, DB_NO_PARAMS, &err, "%s", buffer_text(&sql));
    ck_assert_msg(rows != NULL, "%s in %.1500s", err.message, buffer_text(&sql));
    buffer_free(&sql);
    return rows;
}

void test_sql(struct db *db, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    db_rows_free(query(db, format, arguments));
    va_end(arguments);
}

int64_t test_sql_int64(struct db *db, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct db_rows *rows = query(db, format, arguments);
    va_end(arguments);
    ck_assert_uint_gt(db_row_count(rows), 0);
    int64_t value = db_int64(rows, 0, 0);
    db_rows_free(rows);
    return value;
}

struct db_options test_database(void)
{
    ck_assert_msg(getenv("TAMP_TEST_POSTGRES") != NULL, "run this program under t/with-postgres");
    struct db_options options = {
        .conninfo = "", .table_base = "druid", .ledger_schema = "tamp", .timeout_ms = MINUTE_MS};
    char name[17];
    random_hex(name, sizeof name);
    struct db *db = test_connect(&options);
    test_sql(db, "CREATE DATABASE test_%s TEMPLATE template0", name);
    db_close(db);

    struct buffer schema = {0};
    struct error err;
    ck_assert_ok(file_read(test_source_path("t/cases/druid-schema.sql"), SCHEMA_MAX_BYTES, &schema, &err));
    options.conninfo = arena_printf(&conninfos, "dbname=test_%s", name);
    db = test_connect(&options);
    test_sql(db, "%s", buffer_text(&schema));
    db_close(db);
    buffer_free(&schema);
    return options;
}

void test_insert_segment(struct db *db, const struct json *payload, bool used)
{
    const struct json *shard = json_get(payload, "shardSpec");
    int64_t partition = json_get_int64(shard, "partitionNum", json_get_int64(shard, "partitionId", 0));
    char *suffix = partition != 0 ? mem_printf("_%" PRId64, partition) : mem_strdup("");
    char *text = json_print(payload);
    struct error err;
    struct db_params params =
        DB_PARAMS(json_get_string(payload, "dataSource", NULL), json_get_string(payload, "interval", NULL),
                  json_get_string(payload, "version", NULL), suffix, used ? "t" : "f", text,
                  json_get_string(payload, "indexingStateFingerprint", NULL));
    ck_assert_ok(
        db_execute(db, params, &err,
                   "INSERT INTO %s (id, datasource, created_date, start, \"end\", partitioned, version, used,"
                   " payload, used_status_last_updated, indexing_state_fingerprint)"
                   " VALUES ($1::text || '_' || replace($2, '/', '_') || '_' || $3::text || $4, $1, $3,"
                   " split_part($2, '/', 1), split_part($2, '/', 2), true, $3, $5, convert_to($6, 'UTF8'), $3, $7)",
                   db_table(db, "segments")));
    mem_free(text);
    mem_free(suffix);
}

void test_insert_indexing_state(struct db *db, const char *datasource, const char *fingerprint,
                                const struct json *state)
{
    char *text = json_print(state);
    struct error err;
    ck_assert_ok(db_execute(db, DB_PARAMS(datasource, fingerprint, text, "2024-01-01T00:00:00.000Z"), &err,
                            "INSERT INTO %s (datasource, fingerprint, payload, used, pending, created_date,"
                            " used_status_last_updated) VALUES ($1, $2, convert_to($3, 'UTF8'), true, false, $4, $4)",
                            db_table(db, "indexingstates")));
    mem_free(text);
}
