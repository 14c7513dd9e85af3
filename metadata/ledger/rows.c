/* Moves structs to and from the ledger's tables. Rows travel as one JSON parameter, so that any number of them cost
 * one statement. */
#include "metadata/ledger/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct short_text ledger_decimal(int64_t number)
{
    struct short_text decimal;
    snprintf(decimal.text, sizeof decimal.text, "%" PRId64, number);
    return decimal;
}

/* An error message may quote any bytes, and PostgreSQL would refuse the whole row for one that isn't UTF-8. */
static void write_text(struct json_writer *writer, const char *key, const char *text)
{
    char *copy = mem_strdup(text);
    for (size_t at = 0, size = copy != NULL ? strlen(copy) : 0; at < size;) {
        size_t length = text_utf8_length(copy + at, size - at);
        if (length == 0)
            copy[at] = '?';
        at += length;
    }
    json_write_string(writer, key, copy);
    mem_free(copy);
}

/* Takes `text`. */
static void write_printed(struct json_writer *writer, const char *key, char *text)
{
    write_text(writer, key, text);
    mem_free(text);
}

static void write_inputs(struct json_writer *writer, const char *key, const struct task_record *task)
{
    struct buffer text = {0};
    if (task->input_count > 0)
        ledger_inputs_encode(&text, task);
    json_write_string(writer, key, text.data);
    buffer_free(&text);
}

static void write_intervals(struct json_writer *writer, const char *key, const struct interval_set *set)
{
    struct buffer text = {0};
    for (size_t i = 0; i < set->count; i++)
        buffer_printf(&text, "%s%" PRId64 "/%" PRId64, i > 0 ? " " : "", set->items[i].start_ms, set->items[i].end_ms);
    json_write_string(writer, key, text.data);
    buffer_free(&text);
}

static void write_field(struct json_writer *writer, const struct field *field, const void *row)
{
    const void *value = (const char *)row + field->offset;
    switch (field->type) {
    case FIELD_TEXT:
        write_text(writer, field->column, *(const char *const *)value);
        break;
    case FIELD_INT64:
        json_write_int64(writer, field->column, *(const int64_t *)value);
        break;
    case FIELD_INT32:
        json_write_int64(writer, field->column, *(const int32_t *)value);
        break;
    case FIELD_DOUBLE:
        json_write_double(writer, field->column, *(const double *)value);
        break;
    case FIELD_BOOL:
        json_write_bool(writer, field->column, *(const bool *)value);
        break;
    case FIELD_DIGEST:
        json_write_string(writer, field->column, ((const struct digest *)value)->hex);
        break;
    case FIELD_ENUM:
        json_write_string(writer, field->column, field->names[*(const unsigned *)value]);
        break;
    case FIELD_COMMIT:
        write_printed(writer, field->column, commit_intent_print(value));
        break;
    case FIELD_REPORT:
        write_printed(writer, field->column, report_print(*(const struct report *const *)value));
        break;
    case FIELD_INTERVALS:
        write_intervals(writer, field->column, value);
        break;
    case FIELD_INPUTS:
        write_inputs(writer, field->column, row);
        break;
    }
}

void row_batch_add(struct row_batch *batch, const void *row, enum row_extent extent)
{
    /* The array is kept closed: its bracket gives way to the comma. */
    struct json_writer writer = {.out = &batch->json, .needs_comma = batch->json.size > 0};
    if (writer.needs_comma)
        buffer_set_size(&batch->json, batch->json.size - 1);
    else
        json_open_array(&writer, NULL);
    json_open_object(&writer, NULL);
    for (size_t i = 0; i < batch->table->field_count; i++)
        if (extent == ROW_WHOLE || !batch->table->fields[i].bulky)
            write_field(&writer, &batch->table->fields[i], row);
    json_close_object(&writer);
    json_close_array(&writer);
}

void row_batch_free(struct row_batch *batch)
{
    buffer_free(&batch->json);
}

static char *list_columns(const struct ledger_table *table, size_t count)
{
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i > 0 ? ", " : "", table->fields[i].column);
    return buffer_take(&list);
}

static char *list_assignments(const struct ledger_table *table)
{
    struct buffer list = {0};
    for (size_t i = table->key_count; i < table->field_count; i++) {
        const char *column = table->fields[i].column;
        buffer_printf(&list, "%s%s = ", i > table->key_count ? ", " : "", column);
        if (table->fields[i].bulky)
            buffer_printf(&list, "CASE WHEN excluded.state <> 'settled' THEN coalesce(excluded.%s, stored.%s) END",
                          column, column);
        else
            buffer_printf(&list, "excluded.%s", column);
    }
    return buffer_take(&list);
}

bool row_batch_upsert(const struct row_batch *batch, struct db *db, const char *schema, struct error *err)
{
    if (batch->json.size == 0)
        return true;
    const struct ledger_table *table = batch->table;
    const char *quoted = db_identifier(db, schema);
    char *columns = list_columns(table, table->field_count);
    char *keys = list_columns(table, table->key_count);
    char *assignments = list_assignments(table);
    bool ok = db_execute(db, DB_PARAMS(batch->json.data), err,
                         "INSERT INTO %s.%s AS stored (%s) SELECT %s FROM json_populate_recordset(NULL::%s.%s, $1)"
                         " ON CONFLICT (%s) DO UPDATE SET %s",
                         quoted, table->name, columns, columns, quoted, table->name, keys, assignments);
    mem_free(columns);
    mem_free(keys);
    mem_free(assignments);
    return ok;
}

bool row_batch_delete(const struct row_batch *batch, struct db *db, const char *schema, struct error *err)
{
    if (batch->json.size == 0)
        return true;
    const char *quoted = db_identifier(db, schema), *name = batch->table->name;
    char *keys = list_columns(batch->table, batch->table->key_count);
    bool ok = db_execute(db, DB_PARAMS(batch->json.data), err,
                         "DELETE FROM %s.%s WHERE (%s) IN (SELECT %s FROM json_populate_recordset(NULL::%s.%s, $1))",
                         quoted, name, keys, keys, quoted, name);
    mem_free(keys);
    return ok;
}

static bool fields_equal(const struct field *field, const void *a, const void *b)
{
    static const size_t sizes[FIELD_INPUTS + 1] = {
        [FIELD_INT64] = sizeof(int64_t), [FIELD_INT32] = sizeof(int32_t),        [FIELD_DOUBLE] = sizeof(double),
        [FIELD_BOOL] = sizeof(bool),     [FIELD_DIGEST] = sizeof(struct digest), [FIELD_ENUM] = sizeof(unsigned),
    };
    if (field->type == FIELD_TEXT)
        return text_equal(*(const char *const *)a, *(const char *const *)b);
    return memcmp(a, b, sizes[field->type]) == 0;
}

bool ledger_table_rows_equal(const struct ledger_table *table, const void *a, const void *b)
{
    for (const struct field *field = table->fields; field < table->fields + table->field_count; field++)
        if (!fields_equal(field, (const char *)a + field->offset, (const char *)b + field->offset))
            return false;
    return true;
}

static int compare_key(const struct field *key, const void *left, const void *right)
{
    if (key->type == FIELD_TEXT)
        return strcmp(*(const char *const *)left, *(const char *const *)right);
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int ledger_table_compare_keys(const struct ledger_table *table, const void *a, const void *b)
{
    int order = 0;
    for (const struct field *key = table->fields; order == 0 && key < table->fields + table->key_count; key++) {
        const void *left = (const char *)a + key->offset, *right = (const char *)b + key->offset;
        order = compare_key(key, left, right);
    }
    return order;
}

static char *list_nulls(const struct ledger_table *table)
{
    struct buffer list = {0};
    for (size_t i = 0; i < table->field_count; i++)
        buffer_printf(&list, "%sNULL AS %s", i > 0 ? ", " : "", table->fields[i].column);
    return buffer_take(&list);
}

static char *list_selected(const struct ledger_table *table, const char *const *omitted)
{
    size_t omitted_count = 0;
    while (omitted != NULL && omitted[omitted_count] != NULL)
        omitted_count++;
    struct buffer list = {0};
    for (size_t i = 0; i < table->field_count; i++) {
        const char *column = table->fields[i].column;
        buffer_printf(&list, "%s%s", i > 0 ? ", " : "",
                      text_find(column, omitted, omitted_count) < 0 ? column : "NULL");
    }
    return buffer_take(&list);
}

struct db_rows *ledger_table_select(const struct ledger_table *table, struct db *db, const char *schema,
                                    const char *clauses, struct db_params params, const char *const *omitted,
                                    struct error *err)
{
    char *columns = list_selected(table, omitted);
    char *nulls = list_nulls(table);
    /* Only the leader migrates, so a reader may meet an older table. A column that it lacks finds the outer null. */
    struct db_rows *rows = db_query(
        db, params, err, "SELECT found.* FROM (SELECT %s) AS absent, LATERAL (SELECT %s FROM %s.%s %s) AS found", nulls,
        columns, db_identifier(db, schema), table->name, clauses);
    mem_free(nulls);
    mem_free(columns);
    return rows;
}

/* They ascend by their starts. Those that the migration wrote may still touch or overlap. */
static bool decode_intervals(const char *text, struct arena *arena, struct interval_set *set, struct error *err)
{
    struct interval *items = arena_alloc(arena, strlen(text) / strlen("0/1"), sizeof *items);
    size_t count = 0;
    for (char *end; *text != '\0'; text = end) {
        struct interval next = {strtoll(text, &end, 10), INSTANT_MIN};
        if (end > text && *end == '/')
            next.end_ms = strtoll(end + 1, &end, 10);
        if (next.end_ms <= next.start_ms || (count > 0 && next.start_ms < items[count - 1].start_ms))
            return error_set(err, ERROR_CORRUPT, "expected ascending intervals at \"%.40s\"", text);
        if (count > 0 && next.start_ms <= items[count - 1].end_ms)
            items[count - 1] = interval_umbrella(items[count - 1], next);
        else
            items[count++] = next;
    }
    *set = (struct interval_set){items, count};
    return true;
}

static bool decode_enum(const struct field *field, const char *text, unsigned *value, struct error *err)
{
    int found = text_find(text, field->names, field->name_count);
    if (found < 0)
        return error_set(err, ERROR_CORRUPT, "unknown value \"%s\"", text);
    *value = (unsigned)found;
    return true;
}

static bool decode_field(const struct field *field, const char *text, struct arena *arena, void *row, struct error *err)
{
    void *value = (char *)row + field->offset;
    switch (field->type) {
    case FIELD_TEXT:
        *(const char **)value = arena_strdup(arena, text);
        break;
    case FIELD_INT64:
        *(int64_t *)value = strtoll(text, NULL, 10);
        break;
    case FIELD_INT32:
        *(int32_t *)value = (int32_t)strtol(text, NULL, 10);
        break;
    case FIELD_DOUBLE:
        *(double *)value = strtod(text, NULL);
        break;
    case FIELD_BOOL:
        *(bool *)value = *text == 't';
        break;
    case FIELD_DIGEST:
        snprintf(((struct digest *)value)->hex, sizeof(struct digest), "%s", text);
        break;
    case FIELD_ENUM:
        return decode_enum(field, text, value, err);
    case FIELD_COMMIT:
        return commit_intent_parse(text, arena, value, err);
    case FIELD_REPORT: /* nothing depends on one, so one that can't be read counts as none */
        *(const struct report **)value = report_parse(text);
        break;
    case FIELD_INTERVALS:
        return decode_intervals(text, arena, value, err);
    case FIELD_INPUTS:
        return ledger_inputs_decode(text, arena, row, err);
    }
    return true;
}

bool ledger_table_decode(const struct ledger_table *table, const struct db_rows *rows, size_t index,
                         struct arena *arena, void *row, struct error *err)
{
    for (size_t i = 0; i < table->field_count; i++) {
        const char *text = db_text(rows, index, (int)i);
        if (text != NULL && !decode_field(&table->fields[i], text, arena, row, err))
            return error_wrap(err, "ledger table %s, row \"%s\", column %s", table->name, db_text(rows, index, 0),
                              table->fields[i].column);
    }
    return true;
}

bool ledger_table_read(const struct ledger_table *table, struct db *db, const char *schema, const char *clauses,
                       void (*put)(struct history *history, const void *row), struct history *history,
                       struct error *err)
{
    struct db_rows *rows = ledger_table_select(table, db, schema, clauses, DB_NO_PARAMS, NULL, err);
    bool ok = rows != NULL;
    for (size_t i = 0; ok && i < db_row_count(rows); i++) {
        struct arena scratch = {0};
        void *row = arena_alloc(&scratch, 1, table->row_size);
        ok = ledger_table_decode(table, rows, i, &scratch, row, err);
        if (ok)
            put(history, row);
        arena_free(&scratch);
    }
    db_rows_free(rows);
    return ok;
}
