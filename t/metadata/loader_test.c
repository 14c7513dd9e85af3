#include "t/metadata/fixture.h"

#include <unistd.h>

static struct error load_error(const struct db_options *options)
{
    struct error err;
    ck_assert_ptr_null(loader_load_once(options, &err));
    return err;
}

/* Makes the loader connect as a new role that has no grant yet. */
static const char *use_new_role(struct fixture *fixture, struct arena *arena)
{
    const char *role = arena_printf(arena, "reader_%d", (int)getpid());
    test_sql(fixture->db, "CREATE ROLE %s LOGIN", role);
    fixture->options.conninfo = arena_printf(arena, "%s user=%s", fixture->options.conninfo, role);
    loader_free(fixture->loader);
    fixture->loader = loader_new(&fixture->options);
    return role;
}

TEST(a_row_becomes_a_segment)
{
    struct fixture fixture = fixture_new(0);
    ck_assert_uint_eq(fixture_poll(&fixture)->snapshot_count, 0);
    test_sql(fixture.db,
             "SELECT put('o''wiki/é', n, ',\"totalRows\":7') FROM generate_series(2, 0, -1) n;"
             "SELECT put('Z', 0, '');"
             "UPDATE druid_segments SET used = false WHERE start = iso(1);"
             "UPDATE druid_segments SET upgraded_from_segment_id = 'x', created_date = '?' WHERE start = iso(2)");
    const struct catalog *catalog = fixture_poll_and_compare(&fixture);
    ck_assert_str_eq(catalog->snapshots[0]->datasource, "Z");
    ck_assert_ptr_null(catalog_find(catalog, "wiki"));
    const struct snapshot *snapshot = catalog_find(catalog, "o'wiki/é");
    ck_assert_uint_eq(snapshot->segment_count, 2);
    const struct segment *first = &snapshot->segments[0];
    ck_assert_str_eq(interval_format(first->interval).text, HOUR_0);
    ck_assert(first->size_bytes == 1000 && first->rows == 7 && first->created_ms == first->interval.start_ms);
    ck_assert(!first->upgraded && first[1].upgraded && first[1].created_ms == 0);
    fixture_free(&fixture);
}

static const struct {
    const char *name, *sql;
    bool sandbox, has_indexing_states;
} schemas[] = {
    {"30",
     "DROP TABLE druid_indexingstates; ALTER TABLE druid_segments DROP indexing_state_fingerprint,"
     " DROP upgraded_from_segment_id, ADD schema_fingerprint varchar(255), ADD num_rows bigint",
     false, false},
    {"31 to 36", "DROP TABLE druid_indexingstates; ALTER TABLE druid_segments DROP indexing_state_fingerprint", false,
     false},
    {"37", "SELECT", false, true},
    {"38",
     "DROP INDEX idx_druid_segments_used; CREATE INDEX ON druid_segments (used, used_status_last_updated, datasource, "
     "id)",
     false, true},
    {"half set up", "DROP TABLE druid_rules", false, true},
    {"sandbox",
     "DROP TABLE druid_rules, druid_pendingsegments, druid_config, druid_supervisors, druid_tasklocks,"
     " druid_indexingstates",
     true, false},
    {"view", "ALTER TABLE druid_segments RENAME TO real; CREATE VIEW druid_segments AS SELECT * FROM real", false,
     true},
    {"partitioned",
     "ALTER TABLE druid_segments RENAME TO real; CREATE TABLE druid_segments (LIKE real) PARTITION BY LIST (used);"
     " ALTER TABLE druid_segments ATTACH PARTITION real DEFAULT",
     false, true},
};

TEST_EACH(each_schema_loads_and_polls, COUNT_OF(schemas))
{
    struct fixture fixture = fixture_new(2);
    test_sql(fixture.db, "SELECT put('wiki', 0, fingerprint('F')); %s", schemas[_i].sql);
    const struct catalog *catalog = fixture_poll(&fixture);
    ck_assert_msg(catalog->warning_count == 0, "%s: %s", schemas[_i].name, catalog->warnings[0]);
    ck_assert_int_eq(catalog->sandbox, schemas[_i].sandbox);
    ck_assert_int_eq(catalog->has_indexing_states, schemas[_i].has_indexing_states);
    test_sql(fixture.db, "SELECT put('wiki', 1, '')");
    ck_assert_uint_eq(fixture_poll_and_compare(&fixture)->snapshots[0]->segment_count, 2);
    fixture_free(&fixture);
}

TEST(the_base_folds_and_the_search_path_finds_the_table)
{
    struct fixture fixture = fixture_new(0);
    struct db_options options = fixture.options;
    test_sql(fixture.db, "SELECT put('wiki', 0, ''); CREATE SCHEMA other; ALTER TABLE druid_segments SET SCHEMA other;"
                         "ALTER TABLE other.druid_segments RENAME TO Prod_segments");
    struct error err = load_error(&options);
    ck_assert_int_eq(err.kind, ERROR_NOT_FOUND);
    ck_assert_contains(err.message, "druid_segments");
    ck_assert_contains(err.hint, "other.prod_segments");

    char *conninfo = mem_printf("%s options=-csearch_path=other", options.conninfo);
    options.conninfo = conninfo;
    options.table_base = "Prod";
    const struct catalog *catalog = loader_load_once(&options, &err);
    ck_assert_ok(catalog != NULL);
    ck_assert(catalog->snapshot_count == 1 && catalog->sandbox);

    options.table_base = "x\"; DROP TABLE prod_segments; --%s";
    ck_assert_int_eq(load_error(&options).kind, ERROR_NOT_FOUND);
    test_sql(fixture.db, "DROP TABLE other.prod_segments");
    ck_assert_contains(load_error(&options).hint, "check dbname");
    catalog_release(catalog);
    mem_free(conninfo);
    fixture_free(&fixture);
}

TEST(a_role_needs_only_the_segments_and_one_connection)
{
    struct fixture fixture = fixture_new(4);
    struct arena arena = {0};
    test_sql(fixture.db, "SELECT put('wiki', n, fingerprint('F')) FROM generate_series(1, 500) n");
    const char *role = use_new_role(&fixture, &arena);
    struct error err = load_error(&fixture.options);
    ck_assert_int_eq(err.kind, ERROR_DENIED);
    ck_assert_contains(err.hint, arena_printf(&arena, "GRANT SELECT ON \"druid_segments\" TO \"%s\"", role));

    test_sql(fixture.db,
             "GRANT SELECT ON druid_segments, druid_rules TO %s; ALTER ROLE %s CONNECTION LIMIT 2;"
             "ALTER ROLE %s SET default_transaction_read_only = on; ALTER TABLE druid_rules DROP version",
             role, role, role);
    const struct catalog *catalog = fixture_poll(&fixture);
    ck_assert(!catalog->sandbox && catalog->snapshots[0]->segment_count == 500);
    ck_assert_uint_eq(catalog->warning_count, 5);
    ck_assert_contains(catalog->warnings[0], "GRANT SELECT ON \"druid_config\"");
    ck_assert_contains(catalog->warnings[2], "\"druid_rules\" is not as Druid makes it");
    ck_assert_int_eq(fixture_poll(&fixture)->rows_fetched, 0);
    fixture_free(&fixture);
    arena_free(&arena);
}

static const struct {
    const char *payload, *message;
} bad_payloads[] = {
    {"''", "not a JSON object"},
    {"'\\x00ff'", "not a JSON object"},
    {"substr(payload, 1, 1100)", "not valid JSON at byte 1100"},
    {"payload || 'x'", "not valid JSON"},
    {"payload('other', 1, '')", "another datasource"},
    {"payload('wiki', 1, ',\"shardSpec\":{\"type\":\"new\"}')", "shardSpec: type \"new\" is unknown"},
    {"payload('wiki', 1, ',\"lastCompactionState\":{\"partitionsSpec\":7}')", "partitionsSpec"},
    {"payload('wiki', 1, ',\"deep\":' || repeat('[', 1000000))", "nested more than 100"},
    {"payload('wiki', 1, repeat(' ', 16 * 1024 * 1024))", "larger than 16 MiB"},
};

TEST(a_bad_row_spoils_only_itself)
{
    struct fixture fixture = fixture_new(0);
    test_sql(fixture.db, "SELECT put('wiki', n, state(5, n)) FROM generate_series(0, 2) n");
    const char *mend = "UPDATE druid_segments SET payload = payload('wiki', 1, state(5, 1)) WHERE id = 'wiki/1'";
    for (size_t i = 0; i < COUNT_OF(bad_payloads); i++) {
        test_sql(fixture.db, "%s; UPDATE druid_segments SET payload = %s WHERE id = 'wiki/1'", mend,
                 bad_payloads[i].payload);
        const struct snapshot *snapshot = fixture_poll_and_compare(&fixture)->snapshots[0];
        ck_assert_msg(snapshot->segment_count == 2 && snapshot->bad_row_count == 1, "%s", bad_payloads[i].payload);
        ck_assert_str_eq(snapshot->bad_rows[0].id, "wiki/1");
        ck_assert_contains(snapshot->bad_rows[0].message, bad_payloads[i].message);
        ck_assert_int_eq(snapshot->bad_rows[0].interval.start_ms, snapshot->segments[0].interval.end_ms);
    }
    test_sql(fixture.db, "UPDATE druid_segments SET start = 'soon' WHERE id = 'wiki/1'");
    ck_assert(interval_equal(fixture_poll(&fixture)->snapshots[0]->bad_rows[0].interval, INTERVAL_ETERNITY));
    test_sql(fixture.db, "%s", mend);
    ck_assert_uint_eq(fixture_poll_and_compare(&fixture)->snapshots[0]->bad_row_count, 0);
    fixture_free(&fixture);
}

static const struct compaction_state *state_at(const struct catalog *catalog, size_t segment)
{
    const struct snapshot *snapshot = catalog->snapshots[0];
    return snapshot->states[snapshot->segments[segment].state_index];
}

TEST(a_fingerprint_follows_its_row_and_yields_to_an_own_state)
{
    struct fixture fixture = fixture_new(0);
    test_sql(fixture.db, "SELECT put('wiki', 0, fingerprint('F')), put('wiki', 1, fingerprint('F') || state(111, 1))");
    ck_assert_ptr_null(state_at(fixture_poll(&fixture), 0)->json);
    ck_assert_str_eq(state_at(fixture.catalog, 0)->druid_fingerprint, "F");

    struct json *state = test_json("{'partitionsSpec':{'type':'dynamic','maxRowsPerSegment':222}}");
    test_insert_indexing_state(fixture.db, "wiki", "F", state);
    ck_assert_contains(state_at(fixture_poll_and_compare(&fixture), 0)->json, "222");
    ck_assert_int_eq(fixture.catalog->rows_fetched, 0);
    ck_assert_contains(state_at(fixture.catalog, 1)->json, "111");
    ck_assert_ptr_null(state_at(fixture.catalog, 1)->druid_fingerprint);

    test_sql(fixture.db, "SELECT put('wiki', 2, fingerprint('F'))");
    fixture_poll_and_compare(&fixture);
    ck_assert_ptr_eq(state_at(fixture.catalog, 2), state_at(fixture.catalog, 0));
    test_sql(fixture.db,
             "UPDATE druid_indexingstates SET payload = replace(encode(payload, 'escape'), '222', '333')::bytea");
    ck_assert_contains(state_at(fixture_poll_and_compare(&fixture), 2)->json, "333");
    test_sql(fixture.db, "UPDATE druid_indexingstates SET used = false");
    ck_assert_ptr_null(state_at(fixture_poll_and_compare(&fixture), 0)->json);
    test_sql(fixture.db, "UPDATE druid_indexingstates SET used = true, payload = '{'");
    ck_assert_ptr_null(state_at(fixture_poll_and_compare(&fixture), 0)->json);
    json_free(state);
    fixture_free(&fixture);
}

/* "a+" is an active entry of the list, and "A-" an idle supervisor. */
static void assert_configs(const struct catalog *catalog, const char *expected)
{
    struct buffer found = {0};
    for (size_t i = 0; i < catalog->stored_config_count; i++) {
        const struct stored_config *config = &catalog->stored_configs[i];
        buffer_printf(&found, "%c%c", config->datasource[0] + (config->supervisor ? 'A' - 'a' : 0),
                      config->active ? '+' : '-');
    }
    ck_assert_str_eq(buffer_text(&found), expected);
    buffer_free(&found);
}

TEST(stored_configs_know_whether_druid_acts_on_them)
{
    struct fixture fixture = fixture_new(0);
    const char *list =
        "\"compactionConfigs\":[{\"dataSource\":\"b\",\"taskPriority\":9007199254740993},{\"dataSource\":\"a\"}]";
    test_sql(fixture.db,
             "INSERT INTO druid_config VALUES ('coordinator.compaction.config', '{%s}'), ('other', '?');"
             "INSERT INTO druid_supervisors (spec_id, created_date, payload) VALUES"
             " ('autocompact__a', '', '{\"type\":\"autocompact\",\"spec\":{\"dataSource\":\"a\"},\"suspended\":true}'),"
             " ('autocompact__a', '', '{\"type\":\"autocompact\",\"spec\":{\"dataSource\":\"a\"}}'),"
             " ('autocompact__c', '', '{\"type\":\"autocompact\",\"spec\":{\"dataSource\":\"c\"},\"suspended\":true}'),"
             " ('autocompact__d', '', '{\"type\":\"autocompact\",\"spec\":{\"dataSource\":\"d\"}}'),"
             " ('autocompact__d', '', '{\"type\":\"NoopSupervisorSpec\"}'), ('autocompact__e', '', '{'),"
             " ('kafka', '', '{\"type\":\"kafka\"}')",
             list);
    const struct catalog *catalog = fixture_poll(&fixture);
    assert_configs(catalog, "a+A+b+C-E+");
    ck_assert_int_eq(json_get_int64(catalog->stored_configs[2].config, "taskPriority", 0), 9007199254740993);
    ck_assert_ptr_null(catalog->stored_configs[4].config);
    ck_assert_contains(catalog->stored_configs[4].problem, "autocompact__e");

    test_sql(fixture.db, "UPDATE druid_config SET payload = '{%s,\"useSupervisors\":false,\"engine\":\"native\"}'",
             list);
    assert_configs(fixture_poll(&fixture), "a+A-b+C-E-");
    ck_assert_str_eq(json_get_string(fixture.catalog->cluster_config, "engine", ""), "native");
    test_sql(fixture.db, "UPDATE druid_config SET payload = '{%s,\"useSupervisors\":true}'", list);
    assert_configs(fixture_poll(&fixture), "a-A+b-C-E+");
    test_sql(fixture.db, "UPDATE druid_config SET payload = '[]'");
    ck_assert_contains(fixture_poll(&fixture)->warnings[0], "coordinator.compaction.config: not a JSON object");
    fixture_free(&fixture);
}

TEST(only_current_rules_and_live_locks_are_read)
{
    struct fixture fixture = fixture_new(0);
    const char *lock = "\"dataSource\":\"wiki\",\"interval\":\"" HOUR_0 "\",\"type\":\"APPEND\"";
    test_sql(fixture.db,
             "INSERT INTO druid_rules VALUES ('1', 'wiki', iso(2), '[1,2]'), ('2', 'wiki', iso(1), '[]'),"
             " ('3', '_default', iso(0), '[1]');"
             "INSERT INTO druid_tasklocks (lock_payload) VALUES ('{%s}'), ('{%s,\"revoked\":true}'), ('{}'), (NULL)",
             lock, lock);
    const struct catalog *catalog = fixture_poll(&fixture);
    ck_assert_uint_eq(catalog->rules_count, 2);
    ck_assert_str_eq(catalog->rules[0].datasource, "_default");
    ck_assert_uint_eq(json_count(catalog->rules[1].rules), 2);
    ck_assert(catalog->lock_count == 1 && catalog->locks[0].type == LOCK_APPEND);
    ck_assert_uint_eq(catalog->warning_count, 2);
    ck_assert_contains(catalog->warnings[0], "row 3");
    fixture_free(&fixture);
}
