#include "metadata/connect.h"

#include "common/clock.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MIN_CONNECT_TIMEOUT_S = 2, /* libpq's own least value */
    MAX_CONNECT_TIMEOUT_S = 3600,
};

/* libpq gives no SQLSTATE for a failed connection, so these go by its words. The first match wins. */
static const struct {
    const char *words;
    enum error_kind kind;
    const char *hint;
} causes[] = {
    {"password", ERROR_DENIED, "check the user and password in database.conninfo, or in ~/.pgpass"},
    {"authentication", ERROR_DENIED, "check the user in database.conninfo, and the server's pg_hba.conf"},
    {"pg_hba.conf", ERROR_DENIED, "the server's pg_hba.conf must let this user in from this host"},
    {"permission denied for database", ERROR_DENIED, "GRANT CONNECT on the database to this user"},
    {"too many", ERROR_UNAVAILABLE, "raise the server's max_connections, or the role's CONNECTION LIMIT"},
    {"the database system is", ERROR_UNAVAILABLE, "PostgreSQL is starting or stopping: wait for it"},
    {"FATAL:  role \"", ERROR_DENIED, "check the user in database.conninfo"},
    {"FATAL:  database \"", ERROR_NOT_FOUND, "set dbname in database.conninfo to Druid's metadata database"},
    {"definition of service", ERROR_CONFIG, "define the service in ~/.pg_service.conf, or name a host instead"},
    {"service file", ERROR_CONFIG, "check the file that PGSERVICEFILE names"},
    {"invalid sslmode", ERROR_CONFIG, "sslmode is disable, allow, prefer, require, verify-ca or verify-full"},
    {"does not support SSL", ERROR_UNAVAILABLE, "turn on ssl in the server, or change sslmode in database.conninfo"},
    {"certificate", ERROR_UNAVAILABLE, "check sslmode, sslrootcert and the host's name in database.conninfo"},
    {"", ERROR_UNAVAILABLE, "check the host and port in database.conninfo, and that PostgreSQL runs there"},
};

bool connect_explain(const PGconn *connection, enum error_kind kind, struct error *err)
{
    struct buffer line = {0};
    for (const char *at = PQerrorMessage(connection); *at != '\0'; at += strspn(at, "\n")) {
        size_t length = strcspn(at, "\n");
        /* An indented line is libpq's guess at the cause, for which our hint stands in. */
        if (*at != '\t')
            buffer_printf(&line, "%s%.*s", line.size > 0 ? "; " : "", (int)length, at);
        at += length;
    }
    error_fill(err, kind, "%s", line.size > 0 ? buffer_text(&line) : "the connection to PostgreSQL was lost");
    buffer_free(&line);
    return false;
}

/* A slip in the syntax can move a password into an option that error messages quote. */
static bool may_hold_password(const PQconninfoOption *option, bool is_uri)
{
    const char *name = option->keyword;
    const char *value = option->val;
    if (value == NULL || strstr(name, "password") != NULL)
        return false;
    if (strcmp(name, "port") == 0)
        return value[strspn(value, "0123456789, ")] != '\0';
    if (is_uri && (strcmp(name, "host") == 0 || strcmp(name, "dbname") == 0))
        return value[0] != '\0' && strchr(value + 1, '@') != NULL;
    return strcasestr(value, "password=") != NULL || strstr(value, "://") != NULL;
}

static bool is_well_formed(const char *conninfo)
{
    bool is_uri = text_starts_with(conninfo, "postgresql://") || text_starts_with(conninfo, "postgres://");
    if (!is_uri && strchr(conninfo, '=') == NULL)
        return strpbrk(conninfo, ":@ \t\n") == NULL; /* the bare name of a database */
    PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
    bool ok = options != NULL;
    for (const PQconninfoOption *option = options; ok && option->keyword != NULL; option++)
        ok = !may_hold_password(option, is_uri);
    PQconninfoFree(options);
    return ok;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* Only libpq's blocking call moves on to the next host after a timeout, which a failover needs. */
static PGconn *dial(const char *conninfo, int64_t timeout_ms)
{
    int64_t timeout_s = MIN_OF(MAX_OF(timeout_ms / SECOND_MS, MIN_CONNECT_TIMEOUT_S), MAX_CONNECT_TIMEOUT_S);
    struct short_text seconds;
    snprintf(seconds.text, sizeof seconds.text, "%" PRId64, timeout_s);
    /* `dbname` expands to the whole conninfo, which overrides what stands before it. */
    const char *const names[] = {
        "fallback_application_name", "connect_timeout", "keepalives_idle", "keepalives_interval",
        "keepalives_count",          "dbname",          "client_encoding", NULL};
    const char *const values[] = {"tamp", seconds.text, seconds.text, "5", "3", conninfo, "UTF8", NULL};
    return PQconnectdbParams(names, values, true);
}

PGconn *connect_to_postgres(const char *conninfo, int64_t timeout_ms, struct error *err)
{
    if (!is_well_formed(conninfo)) {
        error_fill(err, ERROR_CONFIG, "the database's conninfo is malformed (not shown, as it may hold a password)");
        error_add_hint(err, "write \"host=HOST port=5432 dbname=NAME user=USER\", with 'quotes' around a value that "
                            "has spaces, or postgresql://USER@HOST:5432/NAME, with %%40 for @ and %%2F for /");
        return NULL;
    }
    PGconn *connection = dial(conninfo, timeout_ms);
    if (PQstatus(connection) == CONNECTION_OK && PQsetnonblocking(connection, true) == 0) {
        PQsetNoticeProcessor(connection, ignore_notice, NULL);
        return connection;
    }
    size_t cause = 0;
    while (strstr(PQerrorMessage(connection), causes[cause].words) == NULL)
        cause++;
    connect_explain(connection, causes[cause].kind, err);
    error_add_prefix(err, "can't connect to PostgreSQL");
    error_add_hint(err, "%s", causes[cause].hint);
    PQfinish(connection);
    return NULL;
}
