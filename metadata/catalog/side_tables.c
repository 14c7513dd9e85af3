#include "metadata/catalog/side_tables.h"

#include "segment/payload.h"

#define SUPERVISOR_PREFIX "autocompact__"
#define CONFIG_ROW "coordinator.compaction.config"

/* Each query gives a row's key, and its payload. */
struct side_table {
    const char *suffix;
    const char *key, *payload;
    const char *distinct; /* this and `clauses` keep only the rows in force */
    const char *clauses;
    /* `json` is NULL if the payload can't be parsed, and `err` then says why. False skips the row, with a warning. */
    bool (*add)(struct side_tables *side, const char *key, struct json *json, struct error *err);
};

static void add_config(struct side_tables *side, const char *datasource, struct stored_config config)
{
    config.datasource = arena_strdup(&side->arena, datasource);
    *LIST_PUSH(&side->configs) = config;
}

static bool add_cluster_config(struct side_tables *side, const char *key, struct json *json, struct error *err)
{
    (void)key;
    if (!json_is_object(json))
        return json != NULL && error_set(err, ERROR_CORRUPT, "not a JSON object");
    struct json *list = json_take(json, "compactionConfigs");
    json_append(side->trees, list);
    side->cluster_config = json;
    bool ok = true;
    JSON_EACH(config, list) {
        const char *datasource = json_get_string(config, "dataSource", NULL);
        if (datasource != NULL)
            add_config(side, datasource, (struct stored_config){.config = config});
        else
            ok = error_set(err, ERROR_CORRUPT, "an entry of compactionConfigs has no dataSource");
    }
    return ok;
}

static bool add_supervisor(struct side_tables *side, const char *key, struct json *json, struct error *err)
{
    /* The last row of a terminated supervisor has another type. */
    if (json != NULL && !text_equal(json_get_string(json, "type", NULL), "autocompact"))
        return true;
    const struct json *spec = json_get(json, "spec");
    struct stored_config config = {.supervisor = true, .active = !json_get_bool(json, "suspended", false)};
    if (json_is_object(spec))
        config.config = spec;
    else
        config.problem =
            arena_printf(&side->arena, "supervisor %s: %s", key, json != NULL ? "it has no spec" : err->message);
    add_config(side, json_get_string(spec, "dataSource", key + strlen(SUPERVISOR_PREFIX)), config);
    return true;
}

static bool add_rules(struct side_tables *side, const char *key, struct json *json, struct error *err)
{
    if (!json_is_array(json))
        return json != NULL && error_set(err, ERROR_CORRUPT, "not a JSON array");
    *LIST_PUSH(&side->rules) = (struct stored_rules){arena_strdup(&side->arena, key), json};
    return true;
}

static bool add_lock(struct side_tables *side, const char *key, struct json *json, struct error *err)
{
    (void)key;
    struct lock lock;
    if (json == NULL || !lock_parse(json, &side->arena, &lock, err))
        return false;
    if (!lock.revoked)
        *LIST_PUSH(&side->locks) = lock;
    return true;
}

static const struct side_table config_table = {
    "config", "name", "payload", "", "WHERE name = '" CONFIG_ROW "'", add_cluster_config};
static const struct side_table supervisors_table = {"supervisors",
                                                    "spec_id",
                                                    "payload",
                                                    "DISTINCT ON (1)",
                                                    "WHERE starts_with(spec_id, '" SUPERVISOR_PREFIX
                                                    "') ORDER BY 1, id DESC",
                                                    add_supervisor};
static const struct side_table rules_table = {
    "rules",  "datasource COLLATE \"C\"", "payload", "DISTINCT ON (1)", "ORDER BY 1, version COLLATE \"C\" DESC",
    add_rules};
static const struct side_table locks_table = {"tasklocks", "id", "lock_payload", "", "ORDER BY 1", add_lock};

/* Runs `sql` so that a missing grant or column leaves `*rows` NULL and the transaction usable. */
static bool query_optional(struct side_tables *side, struct db *db, const char *suffix, const char *sql,
                           struct db_rows **rows, struct error *err)
{
    *rows = db_query(db, DB_NO_PARAMS, err, "SAVEPOINT optional; %s", sql);
    if (*rows != NULL)
        return true;
    const char *table = db_table(db, suffix);
    if (err->kind == ERROR_DENIED)
        *LIST_PUSH(&side->warnings) =
            arena_printf(&side->arena, "table %s may not be read, and counts as empty; run: GRANT SELECT ON %s TO %s",
                         table, table, db_identifier(db, db_user(db)));
    else if (err->kind == ERROR_NOT_FOUND)
        *LIST_PUSH(&side->warnings) = arena_printf(
            &side->arena, "table %s is not as Druid makes it, and counts as empty: %s", table, err->message);
    else
        return false;
    return db_execute(db, DB_NO_PARAMS, err, "ROLLBACK TO optional");
}

static struct json *parse_payload(const struct db_rows *rows, size_t row, struct error *err)
{
    if (db_text(rows, row, 1) == NULL) {
        error_fill(err, ERROR_LIMIT, "larger than %d MiB, or null", PAYLOAD_MAX_BYTES >> 20);
        return NULL;
    }
    struct buffer text = {0};
    db_bytes(rows, row, 1, &text);
    struct json *json = json_parse(buffer_text(&text), text.size, err);
    buffer_free(&text);
    return json;
}

static bool read_table(struct side_tables *side, struct db *db, const struct side_table *table, struct error *err)
{
    const char *name = db_table(db, table->suffix);
    const char *sql = arena_printf(
        &side->arena, "SELECT %s %s, CASE WHEN octet_length(%s) <= %d THEN %s END FROM %s %s", table->distinct,
        table->key, table->payload, PAYLOAD_MAX_BYTES, table->payload, name, table->clauses);
    struct db_rows *rows;
    if (!query_optional(side, db, table->suffix, sql, &rows, err))
        return false;
    for (size_t row = 0; rows != NULL && row < db_row_count(rows); row++) {
        const char *key = db_text(rows, row, 0) != NULL ? db_text(rows, row, 0) : "";
        struct error why;
        struct json *json = parse_payload(rows, row, &why);
        json_append(side->trees, json);
        if (!table->add(side, key, json, &why))
            *LIST_PUSH(&side->warnings) = arena_printf(&side->arena, "table %s, row %s: %s", name, key, why.message);
    }
    db_rows_free(rows);
    return true;
}

/* The stamp works as an block hashes does for the segments (see changes.h). Without xmins, only the grant is tried. */
static bool stamp_indexing_states(struct side_tables *side, const struct session *session, struct error *err)
{
    struct db *db = session->links[0];
    bool has_row_versions = session->schema.indexing_states_have_row_versions;
    const char *sql =
        arena_printf(&side->arena, "SELECT %s, count(fingerprint), count(payload) FROM %s WHERE used",
                     has_row_versions ? "concat('xmins ', sum(hash_array_extended(ARRAY[xmin], 0)))" : "NULL",
                     db_table(db, "indexingstates"));
    struct db_rows *rows;
    if (!query_optional(side, db, "indexingstates", sql, &rows, err))
        return false;
    side->indexing_states_readable = rows != NULL;
    if (rows != NULL && has_row_versions)
        side->indexing_states_stamp = text_sha256(db_text(rows, 0, 0), strlen(db_text(rows, 0, 0)));
    db_rows_free(rows);
    return true;
}

/* Druid uses its list or its supervisors, never both. Without the key, the choice rests on the release or on a property
 * that SQL can't see, and it is safer to take either kind to be at work. */
static void mark_active(struct side_tables *side)
{
    const struct json *choice = json_get(side->cluster_config, "useSupervisors");
    for (size_t i = 0; i < side->configs.count; i++) {
        struct stored_config *config = &side->configs.items[i];
        config->active = config->supervisor ? config->active && !json_is_false(choice) : !json_is_true(choice);
    }
}

static int compare_configs(const void *left, const void *right)
{
    const struct stored_config *a = left;
    const struct stored_config *b = right;
    int order = strcmp(a->datasource, b->datasource);
    return order != 0 ? order : a->supervisor - b->supervisor;
}

bool side_tables_read(struct side_tables *side, const struct session *session, struct error *err)
{
    const struct schema *schema = &session->schema;
    struct db *db = session->links[0];
    side->trees = json_new_array();
    if ((schema->has_config && !read_table(side, db, &config_table, err)) ||
        (schema->has_supervisors && !read_table(side, db, &supervisors_table, err)) ||
        (schema->has_rules && !read_table(side, db, &rules_table, err)) ||
        (schema->has_task_locks && !read_table(side, db, &locks_table, err)) ||
        (schema->has_indexing_states && !stamp_indexing_states(side, session, err)))
        return false;
    mark_active(side);
    mem_sort(side->configs.items, side->configs.count, sizeof *side->configs.items, compare_configs);
    return true;
}

void side_tables_free(struct side_tables *side)
{
    mem_free(side->configs.items);
    mem_free(side->rules.items);
    mem_free(side->warnings.items);
    mem_free(side->locks.items);
    json_free(side->trees);
    arena_free(&side->arena);
}
