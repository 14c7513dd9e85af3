#include "common/clock.h"
#include "t/support/postgres.h"
#include "t/support/test.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

static struct db_options options_for(const char *conninfo, int64_t timeout_ms)
{
    return (struct db_options){.conninfo = conninfo, .table_base = "druid", .timeout_ms = timeout_ms};
}

static struct db *connect_with_timeout(int64_t timeout_ms)
{
    struct db_options options = options_for("", timeout_ms);
    return test_connect(&options);
}

static const struct {
    const char *conninfo;
    enum error_kind kind;
    const char *hint;
} refusals[] = {
    {"port=1 password=hunter2", ERROR_UNAVAILABLE, "host and port"}, /* no such socket in the test server's folder */
    {"host=/missing,/missing-too", ERROR_UNAVAILABLE, "host and port"},
    {"dbname=missing password=hunter2", ERROR_NOT_FOUND, "dbname"},
    {"missing", ERROR_NOT_FOUND, "dbname"},
    {"user=nobody password=hunter2", ERROR_DENIED, "user"},
    {"sslmode=sometimes", ERROR_CONFIG, "sslmode"},
    {"password=the hunter2", ERROR_CONFIG, "quotes"},
    {"password hunter2", ERROR_CONFIG, "quotes"},
    {"password='hunter2", ERROR_CONFIG, "quotes"},
    {"dbname=druid;Password=hunter2", ERROR_CONFIG, "quotes"},
    {"user= password=hunter2", ERROR_CONFIG, "quotes"},
    {"postgresql://me:%zzhunter2@/druid", ERROR_CONFIG, "quotes"},
    {"postgresql:///x:hunter2@/druid", ERROR_CONFIG, "%2F"},
    {"postgress://me:hunter2@/druid", ERROR_CONFIG, "postgresql://"},
    {"jdbc:postgresql:///druid?password=hunter2", ERROR_CONFIG, "postgresql://"},
};

TEST_EACH(a_refused_connection_has_a_hint_and_no_password, COUNT_OF(refusals))
{
    struct db_options options = options_for(refusals[_i].conninfo, MINUTE_MS);
    struct error err;
    ck_assert_ptr_null(db_open(&options, &err));
    ck_assert_msg(err.kind == refusals[_i].kind, "%s", err.message);
    ck_assert_contains(err.hint, refusals[_i].hint);
    ck_assert_msg(strstr(err.message, "hunter2") == NULL && strpbrk(err.message, "\n\t") == NULL, "%s", err.message);
}

TEST(values_travel_as_parameters)
{
    struct db *db = connect_with_timeout(MINUTE_MS);
    struct buffer large = {0};
    for (int i = 0; i < 200000; i++) /* more than a socket takes at once */
        buffer_add_text(&large, "é'; --%s\\");
    struct error err;
    struct db_rows *rows =
        db_query(db, DB_PARAMS(large.data, NULL), &err,
                 "SELECT $1::text, $2::text, length($1), true, '\\x00ff'::bytea AS %s", db_identifier(db, "a\"b"));
    ck_assert_ok(rows != NULL);
    ck_assert(strcmp(db_text(rows, 0, 0), large.data) == 0 && db_text(rows, 0, 1) == NULL && db_bool(rows, 0, 3));
    ck_assert_int_eq(db_int64(rows, 0, 2), 9 * 200000);
    buffer_set_size(&large, 0);
    db_bytes(rows, 0, 4, &large);
    ck_assert(large.size == 2 && memcmp(large.data, "\0\xFF", 2) == 0);
    db_rows_free(rows);
    buffer_free(&large);
    db_close(db);
}

TEST(errors_have_kinds_and_only_fatal_ones_end_the_link)
{
    static const struct {
        const char *sql;
        enum error_kind kind;
    } cases[] = {
        {"SELECT 1; SELECT FROM missing; SELECT 2", ERROR_NOT_FOUND},
        {"CREATE TEMP TABLE t (n int UNIQUE); INSERT INTO t VALUES (1), (1)", ERROR_CONFLICT},
        {"SET TRANSACTION READ ONLY; CREATE TABLE t ()", ERROR_UNAVAILABLE},
        {"SET LOCAL ROLE pg_monitor; SELECT FROM pg_authid", ERROR_DENIED},
        {"SELECT 1 / 0", ERROR_FAILED},
        {"SELECT pg_terminate_backend(pg_backend_pid())", ERROR_UNAVAILABLE},
        {"SELECT 1", ERROR_UNAVAILABLE},
    };
    struct db *db = connect_with_timeout(MINUTE_MS);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        ck_assert(!db_execute(db, DB_NO_PARAMS, &err, "%s", cases[i].sql));
        ck_assert_msg(err.kind == cases[i].kind, "%s: %s", cases[i].sql, err.message);
        ck_assert_int_eq(db_is_alive(db), i < COUNT_OF(cases) - 2);
    }
    db_close(db);
}

TEST(a_slow_statement_is_not_taken_for_a_hang)
{
    struct db *db = connect_with_timeout(500);
    test_sql(db, "SELECT pg_sleep(1.2)");
    ck_assert(db_is_alive(db));
    db_close(db);
}

TEST(a_stopped_server_process_times_out)
{
    struct db *db = connect_with_timeout(200);
    ck_assert_int_eq(kill(db_backend_pid(db), SIGSTOP), 0);
    struct error err;
    bool answered = db_execute(db, DB_NO_PARAMS, &err, "SELECT 1");
    kill(db_backend_pid(db), SIGCONT);
    ck_assert(!answered && !db_is_alive(db) && err.kind == ERROR_UNAVAILABLE);
    ck_assert_contains(err.message, "no answer for");
    db_close(db);
}

TEST(a_notification_survives_a_keep_alive)
{
    struct db *listener = connect_with_timeout(MINUTE_MS);
    struct db *other = connect_with_timeout(MINUTE_MS);
    struct pollfd socket = {.fd = db_socket(listener), .events = POLLIN};
    test_sql(listener, "LISTEN bell");
    ck_assert(!db_take_notifications(listener));
    test_sql(other, "NOTIFY bell");
    ck_assert_int_eq(poll(&socket, 1, MINUTE_MS), 1);
    db_keep_alive(listener);
    ck_assert(db_take_notifications(listener) && !db_take_notifications(listener));

    test_sql(other, "SELECT pg_terminate_backend(%d, 60000)", db_backend_pid(listener));
    db_keep_alive(listener);
    ck_assert(!db_is_alive(listener));
    db_close(listener);
    db_close(other);
}
