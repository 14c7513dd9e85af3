/* The leader's session: its connection, its lock and its lease. */
#include "metadata/ledger/session.h"

#include "common/clock.h"
#include "metadata/ledger/migrations.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    RENEWALS_PER_LEASE = 4,
    POOLER_PROBES = 4
};

struct ledger {
    struct db *db;
    char *schema;
    int renew_ms;
    int stop_fd; /* -1 while there is no `renewer` */
    pthread_t renewer;
    struct ledger_substitute substitute;
};

static bool read_server_pid(struct db *db, int64_t *pid, struct error *err)
{
    struct db_rows *rows = db_query(db, DB_NO_PARAMS, err, "SELECT pg_backend_pid()");
    if (rows == NULL)
        return false;
    *pid = db_int64(rows, 0, 0);
    db_rows_free(rows);
    return true;
}

/* Behind a transaction pooler, another client gets our server process while we are idle, or we get a different one. */
static bool find_shared_session(struct db *db, struct db *other, int64_t our_pid, bool *shared, struct error *err)
{
    for (int i = 0; i < POOLER_PROBES && !*shared; i++) {
        int64_t their_pid, pid_now;
        if (!read_server_pid(other, &their_pid, err) || !read_server_pid(db, &pid_now, err))
            return false;
        *shared = their_pid == our_pid || pid_now != our_pid;
    }
    return true;
}

static bool refuse_transaction_pooler(struct db *db, const struct db_options *options, struct error *err)
{
    int64_t pid;
    if (!read_server_pid(db, &pid, err))
        return false;
    if (pid == db_backend_pid(db))
        return true;
    struct db *other = db_open(options, err);
    bool shared = false;
    bool ok = other != NULL && find_shared_session(db, other, pid, &shared, err);
    db_close(other);
    if (!shared)
        return ok;
    error_set(err, ERROR_CONFIG,
              "%s is a transaction pooler: it lends one session to several clients, so the advisory lock that "
              "elects the leader would protect nothing",
              db_describe(db));
    return error_hint(err, "point database.conninfo at PostgreSQL itself, or at a pool in session mode");
}

/* Servers before PostgreSQL 14 have no idle_session_timeout: there a frozen leader keeps the lock until it wakes. */
static bool set_up_session(struct db *db, int64_t lease_ms, struct error *err)
{
    return db_execute(
        db, DB_NO_PARAMS, err,
        "SELECT set_config(name, '%" PRId64 "', false)"
        " FROM (VALUES ('idle_session_timeout'), ('idle_in_transaction_session_timeout')) AS wanted (name)"
        " WHERE current_setting(name, true) IS NOT NULL;"
        "SELECT set_config('synchronous_commit', 'on', false)"
        " WHERE current_setting('synchronous_commit') = 'off'",
        lease_ms);
}

/* A thread of its own, so that a slow Overlord costs nobody the lead, while a frozen process still loses it. */
static void *renew_lease(void *argument)
{
    struct ledger *ledger = argument;
    while (poll(&(struct pollfd){.fd = ledger->stop_fd, .events = POLLIN}, 1, ledger->renew_ms) <= 0)
        db_keep_alive(ledger->db);
    return NULL;
}

static bool start_renewer(struct ledger *ledger, struct error *err)
{
    ledger->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (ledger->stop_fd < 0)
        return error_errno(err, "can't make an event");
    if (pthread_create(&ledger->renewer, NULL, renew_lease, ledger) == 0)
        return true;
    close(ledger->stop_fd);
    ledger->stop_fd = -1;
    return error_set(err, ERROR_FAILED, "can't start a thread");
}

struct ledger *ledger_open(const struct db_options *options, int64_t lease_ms, struct error *err)
{
    lease_ms = MIN_OF(lease_ms, DAY_MS);
    struct ledger *ledger = mem_alloc(1, sizeof *ledger);
    *ledger = (struct ledger){
        .db = db_open(options, err),
        .schema = mem_strdup(options->ledger_schema),
        .renew_ms = (int)(lease_ms / RENEWALS_PER_LEASE),
        .stop_fd = -1,
    };
    if (ledger->db != NULL && refuse_transaction_pooler(ledger->db, options, err) &&
        set_up_session(ledger->db, lease_ms, err) && start_renewer(ledger, err))
        return ledger;
    ledger_close(ledger);
    return NULL;
}

struct ledger *ledger_open_substitute(struct db *db, struct ledger_substitute substitute)
{
    struct ledger *ledger = mem_alloc(1, sizeof *ledger);
    *ledger = (struct ledger){.db = db, .stop_fd = -1, .substitute = substitute};
    return ledger;
}

const struct ledger_substitute *ledger_substitute_of(const struct ledger *ledger)
{
    return ledger->substitute.save_tasks != NULL ? &ledger->substitute : NULL;
}

void ledger_close(struct ledger *ledger)
{
    if (ledger == NULL)
        return;
    if (ledger->stop_fd >= 0) {
        eventfd_write(ledger->stop_fd, 1);
        pthread_join(ledger->renewer, NULL);
        close(ledger->stop_fd);
    }
    db_close(ledger->db);
    mem_free(ledger->schema);
    mem_free(ledger);
}

struct db *ledger_db(struct ledger *ledger)
{
    return ledger->db;
}

const char *ledger_schema(const struct ledger *ledger)
{
    return ledger->schema;
}

bool ledger_try_lock(struct ledger *ledger, bool *leading, struct error *err)
{
    /* A standby server grants advisory locks of its own, which would elect a second leader. */
    bool is_replica;
    if (!db_ask(ledger->db, "SELECT pg_is_in_recovery(), $1::text", ledger->schema, &is_replica, err))
        return false;
    if (is_replica) {
        error_set(err, ERROR_UNAVAILABLE, "%s is a read-only replica", db_describe(ledger->db));
        return error_hint(err, "name the primary in database.conninfo, or add target_session_attrs=read-write");
    }
    return db_ask(ledger->db, "SELECT pg_try_advisory_lock(" LEDGER_LOCK_CLASS ", " LEDGER_LOCK_OBJECT ")",
                  ledger->schema, leading, err);
}

bool ledger_take_lead(struct ledger *ledger, struct error *err)
{
    return migrations_apply(ledger->db, ledger->schema, err) &&
           db_execute(ledger->db, DB_NO_PARAMS, err, "LISTEN " LEDGER_CHANNEL);
}

bool ledger_confirm_lead(struct ledger *ledger, struct error *err)
{
    if (ledger_substitute_of(ledger) != NULL)
        return ledger->substitute.confirm_lead(ledger->substitute.context, err);
    bool held;
    if (!db_ask(ledger->db, "SELECT count(*) > 0 " LEDGER_LOCK_ROW " AND pid = pg_backend_pid()", ledger->schema, &held,
                err))
        return false;
    return held || error_set(err, ERROR_UNAVAILABLE, "this session no longer holds the leader's lock");
}
