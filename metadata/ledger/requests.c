#include "metadata/ledger/requests.h"

#include "metadata/ledger/migrations.h"
#include "metadata/ledger/session.h"
#include "metadata/ledger/tables.h"

#include <stdio.h>

/* An older tampd has an older ledger, and can still be steered in the ways that it knows. */
static bool insert_request(struct db *db, const char *quoted, int version, struct request *request, struct error *err)
{
#define FIRST_COLUMNS "kind, datasource, start_ms, end_ms, mode, task_id, created_ms"
    const char *columns =
        version < 2 ? FIRST_COLUMNS : FIRST_COLUMNS ", target_id, until_ms, reason, author, since_ms, skips_file_check";
    if (version < 2 && (request->kind == REQUEST_UNDO || request->target_id != 0 || request->until_ms != 0 ||
                        request->reason != NULL)) {
        error_fill(err, ERROR_UNSUPPORTED, "the ledger is that of an older tampd, which can't do this");
        return error_hint(err, "upgrade tampd; it migrates the ledger when it leads");
    }
    struct request row = *request;
    row.datasource = row.datasource != NULL ? row.datasource : "";
    row.created_ms = row.created_ms != 0 ? row.created_ms : clock_now_ms();
    struct row_batch batch = {.table = &requests_table};
    row_batch_add(&batch, &row, ROW_WHOLE);
    struct db_rows *rows =
        db_query(db, DB_PARAMS(batch.json.data), err,
                 "INSERT INTO %s.requests (%s) SELECT %s FROM json_populate_recordset(NULL::%s.requests, $1)"
                 " RETURNING id, pg_notify('" LEDGER_CHANNEL "', '')",
                 quoted, columns, columns, quoted);
    row_batch_free(&batch);
    if (rows == NULL)
        return false;
    request->id = db_int64(rows, 0, 0);
    db_rows_free(rows);
    return true;
}

bool request_send(struct db *db, const char *schema, struct request *request, struct error *err)
{
    const char *quoted = db_identifier(db, schema);
    int version = 0;
    bool ok = migrations_read_version(db, schema, &version, err);
    if (ok && version == 0) {
        error_set(err, ERROR_NOT_FOUND, "there is no ledger in schema %s of %s", quoted, db_describe(db));
        return error_hint(err, "start tampd once: it creates the ledger");
    }
    if (ok && insert_request(db, quoted, version, request, err))
        return true;
    if (err->kind == ERROR_DENIED)
        error_hint(err, "commands that change things need INSERT and SELECT on %s.requests", quoted);
    return false;
}

bool request_read_answer(struct db *db, const char *schema, int64_t id, struct request_answer *answer,
                         struct error *err)
{
    struct short_text number = ledger_decimal(id);
    struct db_rows *rows =
        db_query(db, DB_PARAMS(number.text), err,
                 "SELECT accepted, coalesce(answer, '') FROM %s.requests WHERE id = $1 AND accepted IS NOT NULL",
                 db_identifier(db, schema));
    if (rows == NULL)
        return false;
    *answer = (struct request_answer){.answered = db_row_count(rows) > 0};
    if (answer->answered) {
        answer->accepted = db_bool(rows, 0, 0);
        snprintf(answer->message, sizeof answer->message, "%s", db_text(rows, 0, 1));
    }
    db_rows_free(rows);
    return true;
}

bool request_has_leader(struct db *db, const char *schema, bool *has_leader, struct error *err)
{
    return db_ask(db, "SELECT count(*) > 0 " LEDGER_LOCK_ROW, schema, has_leader, err);
}

static void put_request(struct history *history, const void *row)
{
    history_put_request(history, row);
}

bool request_receive(struct db *db, const char *schema, struct history *history, struct error *err)
{
    return ledger_table_read(&requests_table, db, schema, "WHERE accepted IS NULL ORDER BY id", put_request, history,
                             err);
}

bool request_answer(struct db *db, const char *schema, int64_t id, bool accepted, const char *message,
                    struct error *err)
{
    struct short_text number = ledger_decimal(id);
    struct buffer printable = {0};
    text_add_printable(&printable, message);
    bool ok = db_execute(db, DB_PARAMS(number.text, accepted ? "t" : "f", buffer_text(&printable)), err,
                         "UPDATE %s.requests SET accepted = $2, answer = $3 WHERE id = $1", db_identifier(db, schema));
    buffer_free(&printable);
    return ok;
}

bool request_withdraw(struct db *db, const char *schema, int64_t id, int64_t by_id, const char *message,
                      struct error *err)
{
    struct short_text number = ledger_decimal(id), by_number = ledger_decimal(by_id);
    return db_execute(db, DB_PARAMS(number.text, by_number.text, message), err,
                      "UPDATE %s.requests SET accepted = false, cancelled_by = $2, answer = $3 WHERE id = $1",
                      db_identifier(db, schema));
}

bool request_prune(struct db *db, const char *schema, int64_t before_ms, struct error *err)
{
    struct short_text number = ledger_decimal(before_ms);
    return db_execute(db, DB_PARAMS(number.text), err,
                      "DELETE FROM %s.requests WHERE accepted IS NOT NULL AND created_ms < $1",
                      db_identifier(db, schema));
}
