/* db.h: one PostgreSQL connection on which every call has a deadline. For one thread at a time.
 * After a timeout or a broken link the connection is dead: close it and open another. Every statement passes the
 * fault points "sql" and "sql.reply". Errors: ERROR_UNAVAILABLE (link, timeout, shutdown, read-only standby),
 * ERROR_DENIED, ERROR_NOT_FOUND (table, column, schema or database), ERROR_CONFLICT (constraint, serialisation,
 * deadlock), else ERROR_FAILED.
 * When a statement has been silent for the timeout, a second connection asks the server about it. One that is at work
 * gets more time, up to DB_MAX_TIMEOUTS timeouts in all; one that waits for a lock does not. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "metadata/db_options.h"

#include <stddef.h>
#include <stdint.h>

enum {
    DB_MAX_TIMEOUTS = 20
};

struct db;
struct db_rows;

/* A copy whose strings live in `arena`. */
struct db_options db_options_copy(const struct db_options *options, struct arena *arena);

/* Copies the options. A conninfo that can't be read is ERROR_CONFIG. */
struct db *db_open(const struct db_options *options, struct error *err);
/* Accepts NULL. */
void db_close(struct db *db);
bool db_is_alive(const struct db *db);
/* The one call that another thread may make, though not during db_close() or a COPY. Unless the connection is in use,
 * it makes an empty round trip, which renews idle_session_timeout and finds a dead server. Passes no fault point. */
void db_keep_alive(struct db *db);
/* "user@host:port/database", with no secret. */
const char *db_describe(const struct db *db);
const char *db_user(const struct db *db);

/* The quoted name of one of Druid's tables, ready for SQL, by the suffix of its usual name:
 * db_table(db, "segments"). Lives as long as `db`. */
const char *db_table(struct db *db, const char *suffix);
/* `name` quoted as an identifier. Lives as long as `db`. */
const char *db_identifier(struct db *db, const char *name);

/* Text parameters for $1, $2, ...; a NULL is SQL's null. Write DB_PARAMS(a, b) or DB_NO_PARAMS. */
struct db_params {
    const char *const *values;
    size_t count;
};

#define DB_PARAMS(...)                                                                                                 \
    ((struct db_params){(const char *const[]){__VA_ARGS__},                                                            \
                        sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *)})
#define DB_NO_PARAMS ((struct db_params){NULL, 0})

/* Runs SQL made from `format`, whose arguments are only ever quoted names: values go in `params`. Without parameters
 * it may be several statements. On failure: NULL. */
PRINTF_LIKE(4)
struct db_rows *db_query(struct db *db, struct db_params params, struct error *err, const char *format, ...);
/* The same, with the result dropped. */
PRINTF_LIKE(4) bool db_execute(struct db *db, struct db_params params, struct error *err, const char *format, ...);
/* Runs a query of one boolean, whose $1 is `value`. */
bool db_ask(struct db *db, const char *sql, const char *value, bool *answer, struct error *err);

size_t db_row_count(const struct db_rows *rows);
/* NULL for SQL's null. */
const char *db_text(const struct db_rows *rows, size_t row, int column);
/* 0 and false for SQL's null. */
int64_t db_int64(const struct db_rows *rows, size_t row, int column);
bool db_bool(const struct db_rows *rows, size_t row, int column);
/* Adds the contents of a bytea to `out`; nothing for SQL's null. */
void db_bytes(const struct db_rows *rows, size_t row, int column, struct buffer *out);
/* Accepts NULL. */
void db_rows_free(struct db_rows *rows);

/* Sends a COPY ... TO STDOUT. It does not wait, since the server says nothing until it has filled a buffer, and other
 * connections may have work to start. Until db_copy_read() has reported the end, the connection can only be closed. */
bool db_copy_start(struct db *db, const char *sql, struct error *err);
/* Adds the next row to `out` as the server sent it, or else sets `*ended`. */
bool db_copy_read(struct db *db, struct buffer *out, bool *ended, struct error *err);

/* For poll(): readable when a notification may have come, or the link has broken. -1 once it is dead. */
int db_socket(const struct db *db);
/* Reads what has come without waiting. True if there was a notification since the last call. */
bool db_take_notifications(struct db *db);
/* The process id that the server gave when connecting; a pooler makes one up. */
int db_backend_pid(const struct db *db);
