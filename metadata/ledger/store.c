/* Reads a history from the ledger's tables, and writes its changes back. */
#include "metadata/ledger/ledger.h"

#include "common/map.h"
#include "metadata/ledger/migrations.h"
#include "metadata/ledger/requests.h"
#include "metadata/ledger/session.h"
#include "metadata/ledger/tables.h"

#include <string.h>

static bool put_tasks(struct ledger *ledger, struct task_record *const *tasks, size_t count, enum row_extent extent,
                      struct error *err)
{
    struct row_batch batch = {.table = &tasks_table};
    for (size_t i = 0; i < count; i++)
        row_batch_add(&batch, tasks[i], extent);
    bool ok = row_batch_upsert(&batch, ledger_db(ledger), ledger_schema(ledger), err);
    row_batch_free(&batch);
    return ok;
}

bool ledger_add_tasks(struct ledger *ledger, struct task_record *const *tasks, size_t count, struct error *err)
{
    return put_tasks(ledger, tasks, count, ROW_WHOLE, err);
}

bool ledger_save_tasks(struct ledger *ledger, struct task_record *const *tasks, size_t count, struct error *err)
{
    const struct ledger_substitute *substitute = ledger_substitute_of(ledger);
    if (substitute != NULL)
        return substitute->save_tasks(substitute->context, tasks, count, err);
    return put_tasks(ledger, tasks, count, ROW_WITHOUT_BULK, err);
}

bool ledger_save_task(struct ledger *ledger, const struct task_record *task, struct error *err)
{
    return ledger_save_tasks(ledger, &(struct task_record *){(struct task_record *)task}, 1, err);
}

struct changes {
    struct row_batch put, removed;
};

static struct changes changes_new(const struct ledger_table *table)
{
    return (struct changes){.put.table = table, .removed.table = table};
}

/* Records in a history never change, so an equal pointer is an unchanged task. */
static struct changes compare_tasks(const struct history *before, const struct history *after)
{
    size_t same = 0;
    while (same < MIN_OF(before->tasks.count, after->tasks.count) &&
           before->tasks.items[same] == after->tasks.items[same])
        same++;
    struct map old = {0};
    for (size_t i = same; i < before->tasks.count; i++) {
        const struct task_record *task = before->tasks.items[i];
        map_put(&old, task->id, strlen(task->id), (void *)task);
    }
    struct changes changes = changes_new(&tasks_table);
    for (size_t i = same; i < after->tasks.count; i++) {
        const struct task_record *task = after->tasks.items[i];
        const struct task_record *stored = map_remove(&old, task->id, strlen(task->id));
        if (stored != task)
            row_batch_add(&changes.put, task, stored != NULL ? ROW_WITHOUT_BULK : ROW_WHOLE);
    }
    size_t cursor = 0;
    for (const void *gone; (gone = map_next(&old, &cursor)) != NULL;)
        row_batch_add(&changes.removed, gone, ROW_WITHOUT_BULK);
    map_free(&old);
    return changes;
}

struct sorted_rows {
    const void *items;
    size_t count;
};

#define SORTED_ROWS(list) ((struct sorted_rows){(list).items, (list).count})

static struct changes compare_rows(const struct ledger_table *table, struct sorted_rows before,
                                   struct sorted_rows after)
{
    struct changes changes = changes_new(table);
    if (before.items == after.items && before.count == after.count)
        return changes;
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        const void *old = i < before.count ? (const char *)before.items + i * table->row_size : NULL;
        const void *new = j < after.count ? (const char *)after.items + j * table->row_size : NULL;
        int order = old == NULL ? 1 : new == NULL ? -1 : ledger_table_compare_keys(table, old, new);
        if (order < 0)
            row_batch_add(&changes.removed, old, ROW_WHOLE);
        else if (order > 0 || !ledger_table_rows_equal(table, old, new))
            row_batch_add(&changes.put, new, ROW_WHOLE);
        i += order <= 0;
        j += order >= 0;
    }
    return changes;
}

static struct changes compare_gains(const struct history *before, const struct history *after)
{
    struct changes changes = changes_new(&gains_table);
    for (size_t i = 0; i < after->accounts.count; i++) {
        const struct account *account = &after->accounts.items[i];
        if (account->gain.figures[GAIN_TASKS] != history_account(before, account->datasource).gain.figures[GAIN_TASKS])
            row_batch_add(&changes.put, account, ROW_WHOLE);
    }
    return changes;
}

static struct sorted_rows outage_rows(const struct history *history)
{
    return (struct sorted_rows){&history->outage, history->outage.since_ms != 0};
}

/* A request's row is the operator's, but for how far it has got. */
static struct row_batch compare_requests(const struct history *before, const struct history *after)
{
    struct row_batch advanced = {.table = &requests_table};
    for (size_t i = 0; i < after->requests.count; i++) {
        const struct request *request = &after->requests.items[i];
        const struct request *stored = history_find_request(before, request->id);
        if (request->settled_tasks != (stored != NULL ? stored->settled_tasks : 0))
            row_batch_add(&advanced, request, ROW_WHOLE);
    }
    return advanced;
}

static bool write_progress(struct db *db, const char *schema, const struct row_batch *requests, struct error *err)
{
    if (requests->json.size == 0)
        return true;
    const char *quoted = db_identifier(db, schema);
    return db_execute(db, DB_PARAMS(requests->json.data), err,
                      "UPDATE %s.requests AS stored SET served = given.served, settled_tasks = given.settled_tasks"
                      " FROM json_populate_recordset(NULL::%s.requests, $1) AS given WHERE stored.id = given.id",
                      quoted, quoted);
}

static bool write_changes(struct db *db, const char *schema, const struct changes *changes, size_t count,
                          const struct row_batch *requests, struct error *err)
{
    bool any = requests->json.size > 0;
    for (size_t i = 0; i < count; i++)
        any |= changes[i].put.json.size > 0 || changes[i].removed.json.size > 0;
    if (!any)
        return true;
    bool ok = db_execute(db, DB_NO_PARAMS, err, "BEGIN");
    for (size_t i = 0; ok && i < count; i++)
        ok = row_batch_delete(&changes[i].removed, db, schema, err) &&
             row_batch_upsert(&changes[i].put, db, schema, err);
    if (ok && write_progress(db, schema, requests, err))
        return db_execute(db, DB_NO_PARAMS, err, "COMMIT");
    db_execute(db, DB_NO_PARAMS, &(struct error){0}, "ROLLBACK");
    return false;
}

bool ledger_save_changes(struct ledger *ledger, const struct history *before, const struct history *after,
                         struct error *err)
{
    struct changes changes[] = {
        compare_tasks(before, after),
        compare_rows(&interval_statuses_table, SORTED_ROWS(before->statuses), SORTED_ROWS(after->statuses)),
        compare_rows(&speeds_table, SORTED_ROWS(before->speeds), SORTED_ROWS(after->speeds)),
        compare_rows(&accounts_table, SORTED_ROWS(before->accounts), SORTED_ROWS(after->accounts)),
        compare_gains(before, after),
        compare_rows(&outages_table, outage_rows(before), outage_rows(after)),
    };
    struct row_batch requests = compare_requests(before, after);
    bool ok = write_changes(ledger_db(ledger), ledger_schema(ledger), changes, COUNT_OF(changes), &requests, err);
    row_batch_free(&requests);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        row_batch_free(&changes[i].put);
        row_batch_free(&changes[i].removed);
    }
    return ok;
}

bool ledger_prune(struct ledger *ledger, int64_t before_ms, int64_t keep_count, struct error *err)
{
    struct db *db = ledger_db(ledger);
    const char *quoted = db_identifier(db, ledger_schema(ledger));
    struct short_text before = ledger_decimal(before_ms), count = ledger_decimal(keep_count);
    if (!db_execute(db, DB_PARAMS(before.text, count.text), err,
                    "DELETE FROM %s.tasks WHERE id = ANY (ARRAY ("
                    "SELECT id FROM %s.tasks WHERE state = 'settled' AND created_ms < $1 UNION ALL ("
                    "SELECT id FROM %s.tasks WHERE state = 'settled'"
                    " ORDER BY created_ms DESC, id COLLATE \"C\" DESC OFFSET $2)))",
                    quoted, quoted, quoted))
        return false;
    return request_prune(db, ledger_schema(ledger), before_ms, err);
}

/* Those that history_forget() keeps, and one more settled task, which tells that there are older ones. */
static bool read_tasks(struct db *db, const char *schema, struct history *history, struct error *err)
{
    const char *quoted = db_identifier(db, schema);
    char *clauses = mem_printf("WHERE id = ANY (ARRAY (SELECT id FROM %s.tasks WHERE state <> 'settled' UNION ALL"
                               " (SELECT id FROM %s.tasks WHERE state = 'settled' ORDER BY finished_ms DESC LIMIT %d)"
                               " UNION ALL SELECT id FROM %s.tasks WHERE request_id <> 0"
                               " AND id IN (SELECT task_id FROM %s.marks WHERE outcome = 'declined')))"
                               " ORDER BY created_ms, id COLLATE \"C\"",
                               quoted, quoted, HISTORY_SETTLED_TASKS + 1, quoted, quoted);
    struct db_rows *rows = ledger_table_select(&tasks_table, db, schema, clauses, DB_NO_PARAMS, NULL, err);
    mem_free(clauses);
    size_t settled_count = 0;
    bool ok = rows != NULL;
    for (size_t i = 0; ok && i < db_row_count(rows); i++) {
        struct task_record *task = task_record_new();
        ok = ledger_table_decode(&tasks_table, rows, i, &task->arena, task, err);
        if (ok)
            history_put_task(history, task);
        settled_count += task->state == TASK_SETTLED;
        task_record_release(task);
    }
    history->has_older_tasks = settled_count > HISTORY_SETTLED_TASKS;
    db_rows_free(rows);
    return ok;
}

static void put_interval_status(struct history *history, const void *row)
{
    history_put_interval_status(history, row);
}

static void put_speed(struct history *history, const void *row)
{
    history_put_speed(history, row);
}

static void put_account(struct history *history, const void *row)
{
    history_put_account(history, row);
}

static void put_outage(struct history *history, const void *row)
{
    history->outage = *(const struct outage *)row;
}

/* In the history's own order, so that each row is an append. */
static bool read_tables(struct db *db, const char *schema, struct history *history, struct error *err)
{
    return read_tasks(db, schema, history, err) &&
           ledger_table_read(&interval_statuses_table, db, schema, "ORDER BY datasource COLLATE \"C\", start_ms",
                             put_interval_status, history, err) &&
           ledger_table_read(&speeds_table, db, schema, "ORDER BY datasource COLLATE \"C\"", put_speed, history, err) &&
           ledger_table_read(&accounts_table, db, schema, "ORDER BY datasource COLLATE \"C\"", put_account, history,
                             err) &&
           ledger_table_read(&outages_table, db, schema, "", put_outage, history, err) &&
           request_receive(db, schema, history, err);
}

struct history *ledger_read(struct db *db, const char *schema, struct error *err)
{
    struct history *history = history_new();
    int version = 0;
    bool ok = db_execute(db, DB_NO_PARAMS, err, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") &&
              migrations_read_version(db, schema, &version, err) &&
              (version == 0 || read_tables(db, schema, history, err));
    if (db_execute(db, DB_NO_PARAMS, ok ? err : &(struct error){0}, "ROLLBACK") && ok)
        return history;
    if (err->kind == ERROR_DENIED)
        error_hint(err, "grant this role USAGE on schema %s, and SELECT on its tables", db_identifier(db, schema));
    error_wrap(err, "can't read the ledger");
    history_release(history);
    return NULL;
}
