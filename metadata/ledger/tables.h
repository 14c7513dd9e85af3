/* tables.h: how the history's structs map to the ledger's tables. Private to the ledger. */
#pragma once

#include "common/json_writer.h"
#include "metadata/db.h"
#include "metadata/ledger/history.h"

enum field_type {
    FIELD_TEXT,
    FIELD_INT64,
    FIELD_INT32,
    FIELD_DOUBLE,
    FIELD_BOOL,
    FIELD_DIGEST,
    FIELD_ENUM,      /* stored by name */
    FIELD_COMMIT,    /* a commit_intent, as JSON */
    FIELD_REPORT,    /* a pointer to a report, as JSON; the row holds a reference */
    FIELD_INTERVALS, /* an interval_set, as "start/end start/end" */
    FIELD_INPUTS,    /* a task's inputs, as JSON; the struct is a task_record */
};

struct field {
    const char *column;
    size_t offset;
    const char *const *names; /* FIELD_ENUM */
    size_t name_count;
    enum field_type type;
    bool bulky; /* large and fixed: written once, and cleared when the task is settled */
};

struct ledger_table {
    const char *name;
    const struct field *fields; /* the key comes first */
    size_t field_count;
    size_t key_count;
    size_t row_size;
};

extern const struct ledger_table tasks_table, interval_statuses_table, speeds_table, accounts_table, gains_table,
    outages_table, requests_table;

/* Rows on their way to one table, as a JSON array. Start with `{.table = ...}`. */
struct row_batch {
    const struct ledger_table *table;
    struct buffer json;
};

enum row_extent {
    ROW_WHOLE,
    ROW_WITHOUT_BULK, /* the stored row keeps its bulky columns */
};

void row_batch_add(struct row_batch *batch, const void *row, enum row_extent extent);
/* Each is one statement, or none for an empty batch. `schema` is not yet quoted. */
bool row_batch_upsert(const struct row_batch *batch, struct db *db, const char *schema, struct error *err);
bool row_batch_delete(const struct row_batch *batch, struct db *db, const char *schema, struct error *err);
void row_batch_free(struct row_batch *batch);

/* Whether two rows of a table without bulky columns would be stored alike. */
bool ledger_table_rows_equal(const struct ledger_table *table, const void *a, const void *b);
/* Orders two rows by their keys, as the history does. */
int ledger_table_compare_keys(const struct ledger_table *table, const void *a, const void *b);
/* Selects the table's fields; `clauses` is fixed SQL such as "ORDER BY id". The columns in `omitted`, which is NULL or
 * ends with NULL, come as nulls. On failure: NULL. */
struct db_rows *ledger_table_select(const struct ledger_table *table, struct db *db, const char *schema,
                                    const char *clauses, struct db_params params, const char *const *omitted,
                                    struct error *err);
/* Fills the struct at `row` from a result of ledger_table_select(). Strings are copied into `arena`. */
bool ledger_table_decode(const struct ledger_table *table, const struct db_rows *rows, size_t index,
                         struct arena *arena, void *row, struct error *err);
/* Selects and decodes, and hands each row to `put`, which copies it. */
bool ledger_table_read(const struct ledger_table *table, struct db *db, const char *schema, const char *clauses,
                       void (*put)(struct history *history, const void *row), struct history *history,
                       struct error *err);

/* A number as a statement's parameter. */
struct short_text ledger_decimal(int64_t number);

/* Inputs as they are stored: [[start, end, version, partition, bytes, rows, flags], ...]. */
void ledger_inputs_encode(struct buffer *out, const struct task_record *task);
bool ledger_inputs_decode(const char *text, struct arena *arena, struct task_record *task, struct error *err);
