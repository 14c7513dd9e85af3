#include "metadata/db.h"

#include "common/arena.h"
#include "common/clock.h"
#include "common/fault.h"
#include "common/map.h"
#include "common/text.h"
#include "metadata/connect.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#define STATUS_QUERY_TIMEOUT_MS (3 * SECOND_MS)

struct db {
    PGconn *connection;
    pthread_mutex_t in_use; /* keeps db_keep_alive() off the connection */
    atomic_bool dead;
    bool awaits_copy; /* a COPY was sent, and the server has not yet said that it began */
    int socket;
    int backend_pid;
    int64_t timeout_ms;
    struct db_options options;
    const char *description;
    struct map identifiers; /* from a name to its quoted form */
    struct arena arena;
};

struct db_rows {
    PGresult *result;
};

/* By the start of the SQLSTATE. The first match wins. */
static const struct {
    const char *prefix;
    enum error_kind kind;
    const char *hint;
} sql_states[] = {
    {"08", ERROR_UNAVAILABLE, ""},
    {"23", ERROR_CONFLICT, ""},
    {"25006", ERROR_UNAVAILABLE,
     "the server is a standby or the role is read-only: point database.conninfo at the primary"},
    {"25P03", ERROR_UNAVAILABLE, ""},
    {"28", ERROR_DENIED, "check the user in database.conninfo"},
    {"3D", ERROR_NOT_FOUND, "check dbname in database.conninfo"},
    {"3F", ERROR_NOT_FOUND, "check database.ledgerSchema, and the role's search_path"},
    {"40", ERROR_CONFLICT, ""},
    {"42501", ERROR_DENIED, "GRANT this to the user in database.conninfo"},
    {"42703", ERROR_NOT_FOUND, ""},
    {"42P01", ERROR_NOT_FOUND, "check database.tableBase, dbname in database.conninfo, and the role's search_path"},
    {"53300", ERROR_UNAVAILABLE, ""},
    {"55P03", ERROR_UNAVAILABLE, "another session holds a lock on the table: see pg_stat_activity"},
    {"57", ERROR_UNAVAILABLE, ""},
    {"", ERROR_FAILED, ""},
};

static const struct {
    const char *suffix;
    size_t offset;
} renamable_tables[] = {
    {"segments", offsetof(struct table_names, segments)},
    {"pendingsegments", offsetof(struct table_names, pending_segments)},
    {"upgradesegments", offsetof(struct table_names, upgrade_segments)},
    {"segmentschemas", offsetof(struct table_names, segment_schemas)},
    {"indexingstates", offsetof(struct table_names, indexing_states)},
    {"rules", offsetof(struct table_names, rules)},
    {"config", offsetof(struct table_names, config)},
    {"supervisors", offsetof(struct table_names, supervisors)},
    {"tasklocks", offsetof(struct table_names, task_locks)},
};

static const char **own_name(struct table_names *names, size_t table)
{
    return (const char **)((char *)names + renamable_tables[table].offset);
}

struct db_options db_options_copy(const struct db_options *options, struct arena *arena)
{
    struct db_options copy = *options;
    copy.conninfo = arena_strdup(arena, options->conninfo != NULL ? options->conninfo : "");
    copy.table_base = arena_strdup(arena, options->table_base);
    copy.ledger_schema = arena_strdup(arena, options->ledger_schema);
    for (size_t i = 0; i < COUNT_OF(renamable_tables); i++)
        *own_name(&copy.tables, i) = arena_strdup(arena, *own_name(&copy.tables, i));
    return copy;
}

struct db *db_open(const struct db_options *options, struct error *err)
{
    if (!fault_point("sql.connect", ERROR_UNAVAILABLE, err))
        return NULL;
    const char *conninfo = options->conninfo != NULL ? options->conninfo : "";
    PGconn *connection = connect_to_postgres(conninfo, options->timeout_ms, err);
    if (connection == NULL)
        return NULL;
    struct db *db = mem_alloc(1, sizeof *db);
    db->connection = connection;
    pthread_mutex_init(&db->in_use, NULL);
    db->socket = PQsocket(connection);
    db->backend_pid = PQbackendPID(connection);
    db->timeout_ms = options->timeout_ms;
    db->options = db_options_copy(options, &db->arena);
    db->description = arena_printf(&db->arena, "%s@%s:%s/%s", PQuser(connection), PQhost(connection),
                                   PQport(connection), PQdb(connection));
    return db;
}

void db_close(struct db *db)
{
    if (db == NULL)
        return;
    PQfinish(db->connection);
    pthread_mutex_destroy(&db->in_use);
    map_free(&db->identifiers);
    arena_free(&db->arena);
    mem_free(db);
}

bool db_is_alive(const struct db *db)
{
    return !db->dead;
}

const char *db_describe(const struct db *db)
{
    return db->description;
}

const char *db_user(const struct db *db)
{
    return PQuser(db->connection);
}

const char *db_identifier(struct db *db, const char *name)
{
    char *known = map_get(&db->identifiers, name, strlen(name));
    if (known != NULL)
        return known;
    struct buffer quoted = {0};
    for (const char *at = name; *at != '\0'; at++) {
        if (*at == '"')
            buffer_add_char(&quoted, '"');
        buffer_add_char(&quoted, *at);
    }
    known = arena_printf(&db->arena, "\"%s\"", buffer_text(&quoted));
    map_put(&db->identifiers, arena_strdup(&db->arena, name), strlen(name), known);
    buffer_free(&quoted);
    return known;
}

const char *db_table(struct db *db, const char *suffix)
{
    const char *own = NULL;
    for (size_t i = 0; i < COUNT_OF(renamable_tables); i++) {
        if (strcmp(renamable_tables[i].suffix, suffix) == 0)
            own = *own_name(&db->options.tables, i);
    }
    /* Druid doesn't quote its tables' names, so PostgreSQL has folded them. */
    char *name = own != NULL ? mem_strdup(own) : mem_printf("%s_%s", db->options.table_base, suffix);
    for (char *at = name; *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *quoted = db_identifier(db, name);
    mem_free(name);
    return quoted;
}

static bool lose_link(struct db *db, struct error *err)
{
    db->dead = true;
    connect_explain(db->connection, ERROR_UNAVAILABLE, err);
    return error_wrap(err, "%s", db->description);
}

/* False if the deadline passes first. */
static bool await_socket(PGconn *connection, short events, int64_t deadline_ms)
{
    struct pollfd socket = {.fd = PQsocket(connection), .events = events};
    for (;;) {
        int64_t left_ms = MAX_OF(deadline_ms - clock_monotonic_ms(), 0);
        int ready = poll(&socket, 1, (int)MIN_OF(left_ms, INT_MAX));
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return true;
        if (left_ms == 0)
            return false;
    }
}

/* Asks on a second connection whether the server is working for `db`, rather than hung, cut off or held by a lock. */
static bool is_at_work(const struct db *db)
{
    struct error ignored;
    PGconn *inquiry =
        connect_to_postgres(db->options.conninfo, MIN_OF(db->timeout_ms, STATUS_QUERY_TIMEOUT_MS), &ignored);
    if (inquiry == NULL)
        return false;
    char *sql = mem_printf("SELECT FROM pg_catalog.pg_stat_activity WHERE pid = %d AND state = 'active'"
                           " AND coalesce(wait_event_type, '') NOT IN ('Lock', 'Client')",
                           db->backend_pid);
    int64_t deadline_ms = clock_monotonic_ms() + STATUS_QUERY_TIMEOUT_MS;
    bool ok = PQsendQuery(inquiry, sql) && PQflush(inquiry) == 0;
    while (ok && PQisBusy(inquiry))
        ok = await_socket(inquiry, POLLIN, deadline_ms) && PQconsumeInput(inquiry);
    PGresult *result = ok ? PQgetResult(inquiry) : NULL;
    bool at_work = PQntuples(result) > 0;
    PQclear(result);
    PQfinish(inquiry);
    mem_free(sql);
    return at_work;
}

/* Waits until the server has sent or taken some bytes, and reads what there is. */
static bool await_server(struct db *db, short events, struct error *err)
{
    int64_t began_ms = clock_monotonic_ms();
    for (int round = 1; !await_socket(db->connection, events, clock_monotonic_ms() + db->timeout_ms); round++) {
        /* The answer may also have come while we asked. */
        if ((round < DB_MAX_TIMEOUTS && is_at_work(db)) || await_socket(db->connection, events, 0))
            continue;
        db->dead = true;
        error_fill(err, ERROR_UNAVAILABLE, "%s: no answer for %s", db->description,
                   text_duration(clock_monotonic_ms() - began_ms).text);
        return error_hint(err,
                          "check the server, the network, and pg_stat_activity for a lock; or raise database.timeout");
    }
    return PQconsumeInput(db->connection) || lose_link(db, err);
}

static bool pass_fault_point(struct db *db, const char *name, struct error *err)
{
    if (fault_point(name, ERROR_UNAVAILABLE, err))
        return true;
    db->dead = true;
    return false;
}

static bool send_statement(struct db *db, const char *sql, struct db_params params, struct error *err)
{
    if (!db_is_alive(db))
        return error_set(err, ERROR_UNAVAILABLE, "%s: the connection was lost", db->description);
    int sent = params.count == 0
                   ? PQsendQuery(db->connection, sql)
                   : PQsendQueryParams(db->connection, sql, (int)params.count, NULL, params.values, NULL, NULL, 0);
    if (!sent)
        return lose_link(db, err);
    for (int unsent; (unsent = PQflush(db->connection)) != 0;) {
        if (unsent < 0)
            return lose_link(db, err);
        if (!await_server(db, POLLIN | POLLOUT, err))
            return false;
    }
    return true;
}

static bool check_result(struct db *db, const PGresult *result, struct error *err)
{
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return true;
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (state == NULL)
        return lose_link(db, err);
    if (!text_equal(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "ERROR"))
        db->dead = true;
    size_t found = 0;
    while (!text_starts_with(state, sql_states[found].prefix))
        found++;
    error_fill(err, sql_states[found].kind, "%s: %s", db->description,
               PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    return error_hint(err, "%s", sql_states[found].hint);
}

/* Reads results until the statements end or a COPY begins, and gives the last. */
static PGresult *receive_results(struct db *db, struct error *err)
{
    PGresult *last = NULL;
    bool linked = true;
    while (PQresultStatus(last) != PGRES_COPY_OUT) {
        while (linked && PQisBusy(db->connection))
            linked = await_server(db, POLLIN, err);
        PGresult *next = linked ? PQgetResult(db->connection) : NULL;
        if (next == NULL)
            break;
        PQclear(last);
        last = next;
    }
    /* A server that hangs up says why first, and that is the better message. */
    bool ok = last == NULL ? linked && lose_link(db, err) : check_result(db, last, err) && linked;
    if (ok)
        return last;
    PQclear(last);
    return NULL;
}

static PGresult *run(struct db *db, struct db_params params, struct error *err, const char *format, va_list arguments)
{
    struct buffer sql = {0};
    buffer_vprintf(&sql, format, arguments);
    pthread_mutex_lock(&db->in_use);
    bool sent = pass_fault_point(db, "sql", err) && send_statement(db, buffer_text(&sql), params, err);
    PGresult *result = sent ? receive_results(db, err) : NULL;
    pthread_mutex_unlock(&db->in_use);
    buffer_free(&sql);
    if (result == NULL || pass_fault_point(db, "sql.reply", err))
        return result;
    PQclear(result);
    return NULL;
}

void db_keep_alive(struct db *db)
{
    if (pthread_mutex_trylock(&db->in_use) != 0)
        return;
    struct error ignored; /* a lost link shows in the next call */
    if (send_statement(db, "", DB_NO_PARAMS, &ignored))
        PQclear(receive_results(db, &ignored));
    pthread_mutex_unlock(&db->in_use);
}

struct db_rows *db_query(struct db *db, struct db_params params, struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct db_rows rows = {run(db, params, err, format, arguments)};
    va_end(arguments);
    return rows.result != NULL ? mem_copy(&rows, 1, sizeof rows) : NULL;
}

bool db_execute(struct db *db, struct db_params params, struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PGresult *result = run(db, params, err, format, arguments);
    va_end(arguments);
    bool ok = result != NULL;
    PQclear(result);
    return ok;
}

bool db_ask(struct db *db, const char *sql, const char *value, bool *answer, struct error *err)
{
    struct db_rows *rows = db_query(db, DB_PARAMS(value), err, "%s", sql);
    if (rows == NULL)
        return false;
    *answer = db_bool(rows, 0, 0);
    db_rows_free(rows);
    return true;
}

bool db_copy_start(struct db *db, const char *sql, struct error *err)
{
    db->awaits_copy = true;
    return pass_fault_point(db, "sql", err) && send_statement(db, sql, DB_NO_PARAMS, err);
}

static bool await_copy(struct db *db, struct error *err)
{
    db->awaits_copy = false;
    PGresult *result = receive_results(db, err);
    bool ok = result != NULL && pass_fault_point(db, "sql.reply", err);
    PQclear(result);
    return ok;
}

bool db_copy_read(struct db *db, struct buffer *out, bool *ended, struct error *err)
{
    if (db->awaits_copy && !await_copy(db, err))
        return false;
    char *row = NULL;
    int size;
    while ((size = PQgetCopyData(db->connection, &row, true)) == 0)
        if (!await_server(db, POLLIN, err))
            return false;
    *ended = size < 0;
    if (size > 0) {
        buffer_add(out, row, (size_t)size);
        PQfreemem(row);
        return true;
    }
    PGresult *result = size == -1 ? receive_results(db, err) : NULL;
    bool ok = size == -1 ? result != NULL : lose_link(db, err);
    PQclear(result);
    return ok;
}

size_t db_row_count(const struct db_rows *rows)
{
    return (size_t)PQntuples(rows->result);
}

const char *db_text(const struct db_rows *rows, size_t row, int column)
{
    return PQgetisnull(rows->result, (int)row, column) ? NULL : PQgetvalue(rows->result, (int)row, column);
}

int64_t db_int64(const struct db_rows *rows, size_t row, int column)
{
    const char *text = db_text(rows, row, column);
    int64_t value = 0;
    return text != NULL && text_to_int64(text, &value) ? value : 0;
}

bool db_bool(const struct db_rows *rows, size_t row, int column)
{
    return text_equal(db_text(rows, row, column), "t");
}

void db_bytes(const struct db_rows *rows, size_t row, int column, struct buffer *out)
{
    const char *text = db_text(rows, row, column);
    size_t size = 0;
    unsigned char *bytes = text != NULL ? PQunescapeBytea((const unsigned char *)text, &size) : NULL;
    if (bytes != NULL)
        buffer_add(out, bytes, size);
    PQfreemem(bytes);
}

void db_rows_free(struct db_rows *rows)
{
    if (rows != NULL)
        PQclear(rows->result);
    mem_free(rows);
}

int db_socket(const struct db *db)
{
    return db->dead ? -1 : db->socket;
}

bool db_take_notifications(struct db *db)
{
    pthread_mutex_lock(&db->in_use);
    /* Read to the end: a server that has gone leaves its last words before the end of the stream. */
    while (db_is_alive(db) && await_socket(db->connection, POLLIN, 0))
        db->dead = !PQconsumeInput(db->connection);
    bool notified = false;
    for (PGnotify *notification; (notification = PQnotifies(db->connection)) != NULL; notified = true)
        PQfreemem(notification);
    pthread_mutex_unlock(&db->in_use);
    return notified;
}

int db_backend_pid(const struct db *db)
{
    return db->backend_pid;
}
