/* ledger.h: tamp's own tables. The leader holds an advisory lock on the connection that it writes through, so losing
 * the lock also ends its writes. For one thread at a time. */
#pragma once

#include "metadata/db.h"
#include "metadata/ledger/history.h"

struct ledger;

/* Connects as a candidate for leadership. Refuses a transaction pooler with ERROR_CONFIG. The server ends the session
 * once it has been silent for `lease_ms`, which is how a frozen leader loses the lock. */
struct ledger *ledger_open(const struct db_options *options, int64_t lease_ms, struct error *err);
/* Takes the place of the leader's lock and of the table of tasks, for tests of the code that moves tasks. */
struct ledger_substitute {
    bool (*confirm_lead)(void *context, struct error *err);
    bool (*save_tasks)(void *context, struct task_record *const *tasks, size_t count, struct error *err);
    void *context;
};

/* Takes `db`, through which Druid's tables are read; it may be NULL. */
struct ledger *ledger_open_substitute(struct db *db, struct ledger_substitute substitute);
/* Accepts NULL. */
void ledger_close(struct ledger *ledger);
/* The leader's connection, for statements that must not outlive its lock. */
struct db *ledger_db(struct ledger *ledger);
const char *ledger_schema(const struct ledger *ledger);

/* Tries for the leader's lock. */
bool ledger_try_lock(struct ledger *ledger, bool *leading, struct error *err);
/* After winning it: creates or migrates the tables. A newer version is ERROR_CONFIG. */
bool ledger_take_lead(struct ledger *ledger, struct error *err);
/* A round trip that shows that this session still holds the lock, and renews the lease. */
bool ledger_confirm_lead(struct ledger *ledger, struct error *err);

/* Adds the rows of new tasks, all or none. */
bool ledger_add_tasks(struct ledger *ledger, struct task_record *const *tasks, size_t count, struct error *err);
/* Changes a task's state: checks that the move is legal, saves it, and only then changes the record and logs. After a
 * failure the record is as it was, though its row may hold the move if only the reply was lost. */
bool ledger_move_task(struct ledger *ledger, struct task_record *task, struct task_move move, struct error *err);
/* The same for several tasks, all or none. */
bool ledger_move_tasks(struct ledger *ledger, struct task_record *const *tasks, const struct task_move *moves,
                       size_t count, struct error *err);
/* Updates the row of a task that was added. Its payload and inputs never change, and are not sent again. */
bool ledger_save_task(struct ledger *ledger, const struct task_record *task, struct error *err);
/* The same for several tasks, all or none. */
bool ledger_save_tasks(struct ledger *ledger, struct task_record *const *tasks, size_t count, struct error *err);
/* Stores, in one transaction, every way in which `after` differs from `before`. Of requests, that is only how far each
 * has got. */
bool ledger_save_changes(struct ledger *ledger, const struct history *before, const struct history *after,
                         struct error *err);

/* Removes the settled tasks and the answered requests that were made before the instant, and the oldest settled tasks
 * beyond `keep_count`. */
bool ledger_prune(struct ledger *ledger, int64_t before_ms, int64_t keep_count, struct error *err);

/* Reads the ledger through any connection, with a read-only role. Where there is none, the history is empty. Of the
 * settled tasks it reads only the last; archive.h finds the others. On failure: NULL. */
struct history *ledger_read(struct db *db, const char *schema, struct error *err);
