/* postgres.h: databases for tests that run under t/with-postgres. A failure fails the test. */
#pragma once

#include "common/json.h"
#include "metadata/db.h"

/* A new database with the tables of Druid 37, all empty. The options stay valid until the test ends. */
struct db_options test_database(void);
/* The caller closes the connection. */
struct db *test_connect(const struct db_options *options);
/* Runs one statement or several. */
PRINTF_LIKE(2) void test_sql(struct db *db, const char *format, ...);
/* The number in the first column of the first row. */
PRINTF_LIKE(2) int64_t test_sql_int64(struct db *db, const char *format, ...);
/* Adds a row to the segments table, with the columns that Druid would derive from the payload.
 * `created_date` is the payload's version. */
void test_insert_segment(struct db *db, const struct json *payload, bool used);
/* Adds a used row to the table of indexing states. */
void test_insert_indexing_state(struct db *db, const char *datasource, const char *fingerprint,
                                const struct json *state);
