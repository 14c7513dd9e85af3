#include "metadata/ledger/lineage.h"

#include "common/json_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A segment is stored as an array. Its positions and flags are part of the ledger's format. */
enum lineage_position {
    AT_START,
    AT_END,
    AT_VERSION,
    AT_PARTITION,
    AT_FILE,
    AT_FLAGS,
};

enum lineage_flag {
    FLAG_TOMBSTONE = 1,
    FLAG_KEPT = 2,
    FLAG_PARTIAL = 4,
};

struct file_key file_key_of(const char *load_spec)
{
    struct file_key key = {0};
    memcpy(key.hex, digest_printf("%s", load_spec != NULL ? load_spec : "").hex, sizeof key.hex - 1);
    return key;
}

const char *lineage_segment_id(const struct lineage_segment *segment, const char *datasource, struct arena *arena)
{
    struct buffer text = {0};
    segment_add_id(&text, datasource, segment->interval, segment->version, segment->partition);
    const char *id = arena_strdup(arena, buffer_text(&text));
    buffer_free(&text);
    return id;
}

static void write_segments(struct json_writer *writer, const char *key, struct lineage_segments segments)
{
    json_open_array(writer, key);
    for (size_t i = 0; i < segments.count; i++) {
        const struct lineage_segment *segment = &segments.items[i];
        json_open_array(writer, NULL);
        json_write_int64(writer, NULL, segment->interval.start_ms);
        json_write_int64(writer, NULL, segment->interval.end_ms);
        json_write_string(writer, NULL, segment->version);
        json_write_int64(writer, NULL, segment->partition);
        json_write_string(writer, NULL, segment->file.hex);
        json_write_int64(writer, NULL,
                         segment->tombstone * FLAG_TOMBSTONE + segment->kept * FLAG_KEPT +
                             segment->partial * FLAG_PARTIAL);
        json_close_array(writer);
    }
    json_close_array(writer);
}

static void write_strings(struct json_writer *writer, const char *key, const char *const *strings, size_t count)
{
    json_open_array(writer, key);
    for (size_t i = 0; i < count; i++)
        json_write_string(writer, NULL, strings[i]);
    json_close_array(writer);
}

char *lineage_print(const struct lineage *lineage)
{
    struct buffer text = {0};
    struct json_writer writer = {.out = &text};
    json_open_object(&writer, NULL);
    write_segments(&writer, "inputs", lineage->inputs);
    write_segments(&writer, "outputs", lineage->outputs);
    write_strings(&writer, "versions", lineage->versions, lineage->version_count);
    json_write_string(&writer, "unknown", lineage->unknown);
    json_close_object(&writer);
    return buffer_take(&text);
}

static bool read_segment(const struct json *json, struct arena *arena, struct lineage_segment *segment)
{
    int64_t partition, flags;
    const char *file = json_string(json_at(json, AT_FILE));
    segment->version = arena_strdup(arena, json_string(json_at(json, AT_VERSION)));
    if (!json_to_int64(json_at(json, AT_START), &segment->interval.start_ms) ||
        !json_to_int64(json_at(json, AT_END), &segment->interval.end_ms) ||
        !json_to_int64(json_at(json, AT_PARTITION), &partition) || !json_to_int64(json_at(json, AT_FLAGS), &flags) ||
        segment->version == NULL || file == NULL)
        return false;
    snprintf(segment->file.hex, sizeof segment->file.hex, "%s", file);
    segment->partition = (int32_t)partition;
    segment->tombstone = flags & FLAG_TOMBSTONE;
    segment->kept = flags & FLAG_KEPT;
    segment->partial = flags & FLAG_PARTIAL;
    return true;
}

static bool read_segments(const struct json *array, struct arena *arena, struct lineage_segments *segments)
{
    struct lineage_segment *items = arena_alloc(arena, json_count(array), sizeof *items);
    *segments = (struct lineage_segments){items, 0};
    JSON_EACH(entry, array) {
        if (!read_segment(entry, arena, &items[segments->count++]))
            return false;
    }
    return json_is_array(array);
}

static bool read_versions(const struct json *array, struct arena *arena, struct lineage *lineage)
{
    const char **versions = arena_alloc(arena, json_count(array), sizeof *versions);
    lineage->versions = versions;
    JSON_EACH(version, array) {
        if (!json_is_string(version))
            return false;
        versions[lineage->version_count++] = arena_strdup(arena, json_string(version));
    }
    return json_is_array(array);
}

bool lineage_parse(const char *text, struct arena *arena, struct lineage *lineage, struct error *err)
{
    struct json *json = json_parse(text, strlen(text), err);
    if (json == NULL)
        return false;
    *lineage = (struct lineage){.unknown = arena_strdup(arena, json_get_string(json, "unknown", NULL))};
    bool ok = read_segments(json_get(json, "inputs"), arena, &lineage->inputs) &&
              read_segments(json_get(json, "outputs"), arena, &lineage->outputs) &&
              read_versions(json_get(json, "versions"), arena, lineage);
    json_free(json);
    return ok || error_set(err, ERROR_CORRUPT, "expected lists of inputs, outputs and versions");
}

bool lineage_save(struct db *db, const char *schema, const char *task_id, const struct lineage *lineage,
                  const char *const *undone, size_t undone_count, struct error *err)
{
    const char *quoted = db_identifier(db, schema);
    char *text = lineage_print(lineage);
    struct buffer ids = {0};
    write_strings(&(struct json_writer){.out = &ids}, NULL, undone, undone_count);
    bool ok = db_execute(db, DB_PARAMS(task_id, text, ids.data), err,
                         "WITH undone AS (UPDATE %s.tasks SET undone_by = $1"
                         " WHERE id = ANY (ARRAY(SELECT json_array_elements_text($3))))"
                         " UPDATE %s.tasks SET lineage = $2 WHERE id = $1 AND lineage IS NULL",
                         quoted, quoted);
    buffer_free(&ids);
    mem_free(text);
    return ok;
}

/* A lineage that can't be read stops only the undos that need it. */
static const struct lineage *decode_lineage(const char *text, struct arena *arena)
{
    if (text == NULL)
        return NULL;
    struct error err;
    struct lineage *lineage = arena_alloc(arena, 1, sizeof *lineage);
    if (!lineage_parse(text, arena, lineage, &err))
        *lineage =
            (struct lineage){.unknown = arena_printf(arena, "its lineage in the ledger is damaged: %s", err.message)};
    return lineage;
}

static enum task_outcome outcome_of(const char *name)
{
    int found = name != NULL ? text_find(name, task_outcome_names, OUTCOME_COUNT) : -1;
    return found < 0 ? OUTCOME_NONE : (enum task_outcome)found;
}

static struct past_task decode_task(const struct db_rows *rows, size_t index, struct arena *arena)
{
    struct past_task task = {
        .id = arena_strdup(arena, db_text(rows, index, 0)),
        .interval = {db_int64(rows, index, 1), db_int64(rows, index, 2)},
        .finished_ms = db_int64(rows, index, 3),
        .request_id = db_int64(rows, index, 4),
        .is_undo = db_bool(rows, index, 5),
        .outcome = outcome_of(db_text(rows, index, 6)),
        .undone_by = arena_strdup(arena, db_text(rows, index, 7)),
        .lineage = decode_lineage(db_text(rows, index, 8), arena),
        .error = arena_strdup(arena, db_text(rows, index, 10)),
        .is_open = db_bool(rows, index, 11),
    };
    snprintf(task.config_hash.hex, sizeof task.config_hash.hex, "%s", db_text(rows, index, 9));
    return task;
}

static struct short_text decimal(int64_t value)
{
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, value);
    return out;
}

bool past_tasks_read(struct db *db, const char *schema, const struct past_query *query, struct past_tasks *tasks,
                     struct error *err)
{
    struct short_text start = decimal(query->interval.start_ms), end = decimal(query->interval.end_ms),
                      since = decimal(query->since_ms);
    /* In a ledger of version 1, the two newer columns find the outer nulls. */
    struct db_rows *rows = db_query(
        db, DB_PARAMS(query->datasource, start.text, end.text, since.text, query->with_lineage ? "t" : "f"), err,
        "SELECT found.* FROM (SELECT NULL::text AS lineage, NULL::text AS undone_by) AS absent, LATERAL ("
        "SELECT id, start_ms, end_ms, finished_ms, request_id, mode = 'undo', outcome,"
        " undone_by, CASE WHEN $5 THEN lineage END, coalesce(config_hash, ''), error,"
        " state <> 'settled' FROM %s.tasks"
        " WHERE datasource = $1 AND end_ms > $2 AND start_ms < $3 AND finished_ms >= $4"
        " AND state IN ('finished', 'settled') AND (outcome IN ('succeeded', 'no_progress') OR mode = 'undo')"
        ") AS found ORDER BY finished_ms, id",
        db_identifier(db, schema));
    if (rows == NULL)
        return false;
    for (size_t i = 0; i < db_row_count(rows); i++)
        *LIST_PUSH(tasks) = decode_task(rows, i, &tasks->arena);
    db_rows_free(rows);
    return true;
}

static bool check_published(const struct db_rows *rows, const char *task_id, struct error *err)
{
    if (db_row_count(rows) == 0) {
        error_fill(err, ERROR_NOT_FOUND, "the ledger has no task \"%s\"", task_id);
        return error_hint(err, "\"tampctl tasks\" lists them; for a datasource, give --since TIME");
    }
    if (text_equal(db_text(rows, 0, 2), task_mode_names[TASK_UNDO])) {
        error_fill(err, ERROR_CONFLICT, "task %s is itself an undo", task_id);
        return error_hint(err, "\"tampctl retry\" lets tampd compact the interval again");
    }
    enum task_outcome outcome = outcome_of(db_text(rows, 0, 3));
    if (db_int64(rows, 0, 1) == 0) {
        error_fill(err, ERROR_CONFLICT, "task %s has not ended yet", task_id);
        return error_hint(err, "\"tampctl cancel\" stops it");
    }
    if (outcome != OUTCOME_SUCCEEDED && outcome != OUTCOME_NO_PROGRESS)
        return error_set(err, ERROR_CONFLICT, "task %s has published nothing: it ended as %s", task_id,
                         db_text(rows, 0, 3));
    return true;
}

bool past_task_locate(struct db *db, const char *schema, const char *task_id, struct arena *arena,
                      struct past_query *query, struct error *err)
{
    struct db_rows *rows = db_query(db, DB_PARAMS(task_id), err,
                                    "SELECT datasource, finished_ms, mode, coalesce(outcome, '') FROM %s.tasks"
                                    " WHERE id = $1",
                                    db_identifier(db, schema));
    bool ok = rows != NULL && check_published(rows, task_id, err);
    if (ok) {
        query->datasource = arena_strdup(arena, db_text(rows, 0, 0));
        query->since_ms = db_int64(rows, 0, 1);
    }
    db_rows_free(rows);
    return ok;
}

void past_tasks_free(struct past_tasks *tasks)
{
    mem_free(tasks->items);
    arena_free(&tasks->arena);
    *tasks = (struct past_tasks){0};
}
