#include "metadata/segment_rows.h"

#include <string.h>

/* Instants order as text only in years of four digits. Eternity's end and the years after 9999 begin with a 1, so
 * every end below "2" is let through; the numbers then decide. A range, unlike a function, can use Druid's index. */
#define OVERLAPS "datasource = $1 AND (\"end\" > $2 OR \"end\" < '2' OR $2 IS NULL) AND (start < $3 OR $3 IS NULL)"
/* That index has `used` before the instants, so it is always named. It orders rows by their ends, so every later row
 * has to be looked at. That is done in the index alone, to find the last end that matters, unless $7 gives it; else
 * PostgreSQL would expect many rows, and read the whole table. The table's name goes in. */
#define FILTERED                                                                                                       \
    "datasource = $1 AND used IN (true, NOT $4) AND (start < $3 OR $3 IS NULL) AND (\"end\" < '2' OR"                  \
    " \"end\" > $2 AND \"end\" <= coalesce($7, (SELECT max(\"end\") FROM %s WHERE datasource = $1"                     \
    " AND used IN (true, NOT $4) AND \"end\" > $2 AND start < $3)) OR $2 IS NULL)"                                     \
    " AND (version COLLATE \"C\" > $5 OR $5 IS NULL) AND (created_date >= $6 OR $6 IS NULL)"

/* The table has the ancestor's column from Druid 31, and the schema's two only with centralized schemas. Where it
 * lacks one, the name finds the outer null. */
#define SELECT_ROWS(condition)                                                                                         \
    "SELECT found.* FROM (SELECT NULL::text AS upgraded_from_segment_id, NULL::text AS schema_fingerprint,"            \
    " NULL::bigint AS num_rows, NULL::text AS used_status_last_updated) AS absent,"                                    \
    " LATERAL (SELECT id, payload, used, created_date, upgraded_from_segment_id, schema_fingerprint, num_rows,"        \
    " used_status_last_updated FROM %s WHERE " condition ") AS found"

enum {
    OVERLAP_PARAMS = 3,
    FILTER_PARAMS = 7,
};

struct filter_params {
    struct instant_text start, end, latest_end;
    const char *values[FILTER_PARAMS + 1];
};

static struct db_params bind_filter(const struct row_query *filter, size_t count, struct filter_params *params)
{
    const size_t usual_length = strlen("2024-01-01T00:00:00.000Z");
    params->start = instant_format(filter->interval.start_ms);
    params->end = instant_format(filter->interval.end_ms);
    bool ordered = strlen(params->start.text) == usual_length && strlen(params->end.text) == usual_length;
    params->values[0] = filter->datasource;
    params->values[1] = ordered ? params->start.text : NULL;
    params->values[2] = ordered ? params->end.text : NULL;
    params->values[3] = filter->with_unused ? "true" : "false";
    params->values[4] = filter->above_version;
    params->values[5] = filter->created_since;
    params->latest_end = instant_format(filter->latest_end_ms);
    bool is_bounded = filter->latest_end_ms != 0 && strlen(params->latest_end.text) == usual_length;
    params->values[6] = is_bounded ? params->latest_end.text : NULL;
    return (struct db_params){params->values, count};
}

void row_list_free(struct row_list *rows)
{
    mem_free(rows->items);
    arena_free(&rows->arena);
    *rows = (struct row_list){0};
}

static struct segment_row *add_row(struct row_list *rows, const struct json *payload, struct error *err)
{
    struct data_segment data;
    if (!data_segment_read(payload, &rows->arena, &data, err))
        return NULL;
    if (json_member(payload, "version") == NULL) {
        error_set(err, ERROR_CORRUPT, "a segment's payload: version is missing");
        return NULL;
    }
    struct segment_row *row = LIST_PUSH(rows);
    *row = (struct segment_row){.data = data, .id = data_segment_id(&data, &rows->arena), .used = true};
    return row;
}

static void sort_rows(struct row_list *rows)
{
    mem_sort(rows->items, rows->count, sizeof *rows->items, segment_compare);
}

bool row_list_add_payloads(struct row_list *rows, const struct json *payloads, struct error *err)
{
    if (!json_is_array(payloads))
        return error_set(err, ERROR_CORRUPT, "expected a list of segments");
    JSON_EACH(payload, payloads) {
        if (add_row(rows, payload, err) == NULL)
            return error_wrap(err, "segment %s", json_get_string(payload, "identifier", "without an id"));
    }
    sort_rows(rows);
    return true;
}

static struct json *parse_payload(const struct db_rows *result, size_t index, struct error *err)
{
    struct buffer bytes = {0};
    db_bytes(result, index, 1, &bytes);
    struct json *payload = json_parse(buffer_text(&bytes), bytes.size, err);
    buffer_free(&bytes);
    return payload;
}

/* 0 if the column holds none. */
static int64_t instant_in(const struct db_rows *result, size_t index, int column)
{
    const char *text = db_text(result, index, column);
    int64_t instant_ms;
    struct error ignored;
    return text != NULL && instant_parse(text, strlen(text), &instant_ms, &ignored) ? instant_ms : 0;
}

static bool add_stored_row(struct row_list *rows, const struct db_rows *result, size_t index, struct error *err)
{
    const char *id = db_text(result, index, 0);
    bool used = db_bool(result, index, 2);
    struct json *payload = parse_payload(result, index, err);
    struct segment_row *row = payload != NULL ? add_row(rows, payload, err) : NULL;
    json_free(payload);
    if (row == NULL) {
        err->kind = ERROR_CORRUPT;
        return !used || error_wrap(err, "segment %s", id);
    }
    row->data.segment.created_ms = instant_in(result, index, 3);
    row->used_changed_ms = instant_in(result, index, 7);
    row->id = arena_strdup(&rows->arena, id);
    row->used = used;
    row->ancestor = arena_strdup(&rows->arena, db_text(result, index, 4));
    if (db_text(result, index, 6) != NULL)
        row->schema_fingerprint = arena_strdup(&rows->arena, db_text(result, index, 5));
    row->schema_rows = db_int64(result, index, 6);
    return true;
}

/* Frees `result`, which is NULL if the query failed. */
static bool add_stored_rows(struct row_list *rows, struct db_rows *result, struct interval within, struct error *err)
{
    bool ok = result != NULL;
    for (size_t i = 0; ok && i < db_row_count(result); i++) {
        size_t count = rows->count;
        ok = add_stored_row(rows, result, i, err);
        if (rows->count > count && !interval_overlaps(rows->items[count].data.segment.interval, within))
            rows->count = count;
    }
    db_rows_free(result);
    sort_rows(rows);
    return ok;
}

bool rows_read(struct db *db, const struct row_query *filter, struct row_list *rows, struct error *err)
{
    struct filter_params params;
    struct db_rows *result = db_query(db, bind_filter(filter, FILTER_PARAMS, &params), err, SELECT_ROWS(FILTERED "%s"),
                                      db_table(db, "segments"), db_table(db, "segments"),
                                      filter->only_with_schema ? " AND schema_fingerprint IS NOT NULL" : "");
    return add_stored_rows(rows, result, filter->interval, err);
}

bool rows_measure_lengths(struct db *db, const char *datasource, struct row_lengths *lengths, struct error *err)
{
    struct db_rows *result =
        db_query(db, DB_PARAMS(datasource), err,
                 "SELECT count(*),"
                 " ceil(1000 * extract(epoch FROM max(\"end\"::timestamptz - start::timestamptz) FILTER (WHERE "
                 "length(start) = 24))),"
                 " ceil(1000 * extract(epoch FROM max(\"end\"::timestamptz) FILTER (WHERE length(start) <> 24)))"
                 " FROM %s WHERE datasource = $1 AND used IN (true, false) AND \"end\" >= '2'",
                 db_table(db, "segments"));
    if (result == NULL)
        return false;
    *lengths = (struct row_lengths){db_int64(result, 0, 0), db_int64(result, 0, 1), db_int64(result, 0, 2)};
    db_rows_free(result);
    return true;
}

bool rows_read_marked_for_upgrade(struct db *db, const char *task_id, struct row_list *rows, struct error *err)
{
    struct db_rows *result =
        db_query(db, DB_PARAMS(task_id), err, SELECT_ROWS("id IN (SELECT segment_id FROM %s WHERE task_id = $1)"),
                 db_table(db, "segments"), db_table(db, "upgradesegments"));
    return add_stored_rows(rows, result, INTERVAL_ETERNITY, err);
}

/* An append under an EXCLUSIVE lock leaves its pending row behind, hence the look at the segments. */
bool rows_read_pending(struct db *db, const struct row_query *filter, struct row_list *rows, struct error *err)
{
    struct filter_params params;
    struct db_rows *result =
        db_query(db, bind_filter(filter, OVERLAP_PARAMS, &params), err,
                 "SELECT id, payload FROM %s AS pending WHERE " OVERLAPS " AND upgraded_from_segment_id IS NULL"
                 " AND NOT EXISTS (SELECT FROM %s AS done WHERE done.id = pending.id)",
                 db_table(db, "pendingsegments"), db_table(db, "segments"));
    bool ok = result != NULL;
    for (size_t i = 0; ok && i < db_row_count(result); i++) {
        struct json *payload = parse_payload(result, i, err);
        if (json_is_object(payload)) {
            json_set_string(json_set(payload, "loadSpec", json_new_object()), "type", "local");
            json_set_int64(payload, "size", 0);
        }
        ok = (payload != NULL && add_row(rows, payload, err) != NULL) ||
             error_wrap(err, "pending segment %s", db_text(result, i, 0));
        json_free(payload);
    }
    db_rows_free(result);
    sort_rows(rows);
    return ok;
}

bool rows_read_allocated(struct db *db, const struct row_query *filter, struct interval_list *intervals,
                         struct error *err)
{
    struct filter_params params;
    struct db_rows *result =
        db_query(db, bind_filter(filter, OVERLAP_PARAMS, &params), err,
                 "SELECT DISTINCT start, \"end\" FROM %s WHERE " OVERLAPS, db_table(db, "pendingsegments"));
    if (result == NULL)
        return false;
    for (size_t i = 0; i < db_row_count(result); i++) {
        struct interval interval = {instant_in(result, i, 0), instant_in(result, i, 1)};
        if (interval_overlaps(interval, filter->interval))
            *LIST_PUSH(intervals) = interval;
    }
    db_rows_free(result);
    return true;
}

bool rows_newest_version(struct db *db, const struct row_query *filter, struct arena *arena, const char **version,
                         struct error *err)
{
    struct filter_params params;
    struct db_rows *result =
        db_query(db, bind_filter(filter, FILTER_PARAMS, &params), err,
                 "SELECT DISTINCT version FROM %s WHERE " FILTERED, db_table(db, "segments"), db_table(db, "segments"));
    if (result == NULL)
        return false;
    const char *newest = "";
    for (size_t i = 0; i < db_row_count(result); i++) {
        if (segment_version_compare(db_text(result, i, 0), newest) > 0)
            newest = db_text(result, i, 0);
    }
    *version = arena_strdup(arena, newest);
    db_rows_free(result);
    return true;
}

struct json *rows_newest_load_specs(struct db *db, const char *datasource, struct error *err)
{
    /* The ids are chosen first, so that only their payloads are unpacked. */
    const char *table = db_table(db, "segments");
    struct db_rows *result = db_query(
        db, DB_PARAMS(datasource), err,
        "WITH newest AS (SELECT id, payload, created_date, position('/tamp_' IN payload) > 0 AS by_tamp FROM %s"
        " WHERE id IN (SELECT id FROM %s WHERE datasource = $1 AND used ORDER BY created_date DESC LIMIT 1000)"
        " AND position('\"tombstone\"' IN payload) = 0)"
        " SELECT id, payload FROM newest WHERE by_tamp = (SELECT bool_and(by_tamp) FROM newest)"
        " ORDER BY created_date DESC LIMIT 20",
        table, table);
    if (result == NULL)
        return NULL;
    struct json *load_specs = json_new_array();
    for (size_t i = 0; i < db_row_count(result); i++) {
        struct error unreadable; /* the catalog reports such rows */
        struct json *payload = parse_payload(result, i, &unreadable);
        if (json_get(payload, "loadSpec") != NULL)
            json_append(load_specs, json_take(payload, "loadSpec"));
        json_free(payload);
    }
    db_rows_free(result);
    return load_specs;
}

static bool has_any(struct db_rows *result, bool *found)
{
    if (result == NULL)
        return false;
    *found = db_row_count(result) > 0;
    db_rows_free(result);
    return true;
}

bool rows_mention(struct db *db, const struct row_query *filter, const char *text, bool *found, struct error *err)
{
    struct filter_params params;
    params.values[FILTER_PARAMS] = text;
    return has_any(db_query(db, bind_filter(filter, FILTER_PARAMS + 1, &params), err,
                            "SELECT 1 FROM %s WHERE " FILTERED
                            " AND position(convert_to($8, 'UTF8') IN payload) > 0 LIMIT 1",
                            db_table(db, "segments"), db_table(db, "segments")),
                   found);
}

bool rows_have_id(struct db *db, const char *id, bool *found, struct error *err)
{
    return has_any(db_query(db, DB_PARAMS(id), err, "SELECT 1 FROM %s WHERE id = $1", db_table(db, "segments")), found);
}

bool rows_can_have_schemas(struct db *db, bool *found, struct error *err)
{
    return has_any(
        db_query(db, DB_PARAMS(db_table(db, "segments")), err,
                 "SELECT 1 FROM pg_attribute WHERE attrelid = $1::regclass AND attname = 'schema_fingerprint'"),
        found);
}

bool rows_have_marks(struct db *db, const char *task_id, bool *found, struct error *err)
{
    return has_any(db_query(db, DB_PARAMS(task_id), err, "SELECT 1 FROM %s WHERE task_id = $1 LIMIT 1",
                            db_table(db, "upgradesegments")),
                   found);
}

bool rows_find_misfiled_mark(struct db *db, const char *task_id, const char *lock_version,
                             const struct data_segment_list *segments, struct arena *arena, struct misfiled_mark *found,
                             struct error *err)
{
    struct json *ids = json_new_array();
    for (size_t i = 0; i < segments->count; i++)
        json_append(ids, json_new_string(data_segment_id(&segments->items[i], arena)));
    char *ids_text = json_print(ids);
    const char *marks = db_table(db, "upgradesegments");
    struct db_rows *result = db_query(
        db, DB_PARAMS(task_id, lock_version, ids_text), err,
        "SELECT mark.task_id, mark.segment_id FROM %s AS mark JOIN %s AS segment ON segment.id = mark.segment_id"
        " WHERE mark.segment_id IN (SELECT json_array_elements_text($3::json))"
        " AND mark.lock_version COLLATE \"C\" > $2 AND mark.lock_version COLLATE \"C\" > segment.created_date"
        " AND mark.segment_id NOT IN (SELECT segment_id FROM %s WHERE task_id = $1) LIMIT 1",
        marks, db_table(db, "segments"), marks);
    mem_free(ids_text);
    json_free(ids);
    if (result == NULL)
        return false;
    *found = (struct misfiled_mark){0};
    if (db_row_count(result) > 0)
        *found = (struct misfiled_mark){arena_strdup(arena, db_text(result, 0, 0)),
                                        arena_strdup(arena, db_text(result, 0, 1))};
    db_rows_free(result);
    return true;
}
