#include "t/metadata/fixture.h"

#include <pthread.h>

static void fill(struct fixture *fixture, int rows)
{
    test_sql(fixture->db, "SELECT put('ds' || n %% 4, n, state(5, n)) FROM generate_series(0, %d) n", rows - 1);
    ck_assert_int_eq(fixture_poll(fixture)->rows_fetched, rows);
}

static size_t segment_total(const struct catalog *catalog)
{
    size_t total = 0;
    for (size_t i = 0; i < catalog->snapshot_count; i++)
        total += catalog->snapshots[i]->segment_count;
    return total;
}

/* TAMP_TEST_SEGMENTS=2000000 runs it at the size of a large cluster, which takes minutes. */
TEST(work_follows_the_changed_rows_even_if_one_commits_late)
{
    int64_t rows = 5000;
    const char *wish = getenv("TAMP_TEST_SEGMENTS");
    ck_assert(wish == NULL || text_to_int64(wish, &rows));
    struct fixture fixture = fixture_new(2);
    fill(&fixture, (int)rows);
    struct db *late = test_connect(&fixture.options);
    test_sql(late, "BEGIN; SELECT put('ds1', %d, '')", (int)rows);
    const struct catalog *before = catalog_retain(fixture.catalog);

    test_sql(fixture.db, "UPDATE druid_segments SET payload = payload('ds0', split_part(id, '/', 2)::int, '')"
                         " WHERE split_part(id, '/', 2)::int %% 48 = 0 AND split_part(id, '/', 2)::int < 4800");
    const struct catalog *after = fixture_poll_and_compare(&fixture);
    ck_assert_int_eq(after->rows_fetched, 100);
    ck_assert_ptr_ne(after->snapshots[0], before->snapshots[0]);
    for (size_t i = 1; i < 4; i++)
        ck_assert_ptr_eq(after->snapshots[i], before->snapshots[i]);
    ck_assert_uint_ne(before->snapshots[0]->segments[0].state_index, 0);
    ck_assert_uint_eq(after->snapshots[0]->segments[0].state_index, 0);
    ck_assert_int_eq(fixture_poll(&fixture)->rows_fetched, 0);

    test_sql(late, "COMMIT");
    ck_assert_int_eq(fixture_poll_and_compare(&fixture)->rows_fetched, 1);
    ck_assert_uint_eq(segment_total(fixture.catalog), (size_t)rows + 1);
    catalog_release(before);
    db_close(late);
    fixture_free(&fixture);
}

TEST(instalments_replace_one_share_at_a_time_and_claim_no_newer_age)
{
    struct fixture fixture = fixture_new(1);
    fill(&fixture, 400);
    const struct catalog *before = fixture.catalog;
    test_sql(fixture.db, "DELETE FROM druid_segments WHERE start < iso(4); SELECT put('new', 0, '')");
    struct error err;
    for (size_t replaced = 1; replaced <= 4; replaced++) {
        const struct catalog *catalog = loader_advance(fixture.loader, 100, &err);
        ck_assert_ok(catalog != NULL);
        ck_assert_uint_eq(segment_total(catalog), 401 - replaced);
        ck_assert_int_eq(catalog->is_partial, replaced < 4);
        ck_assert_int_eq(catalog->rows_fetched, replaced < 4 ? 400 : 1);
        ck_assert(replaced == 4 || catalog->began_ms == before->began_ms);
        catalog_release(catalog);
        test_sql(fixture.db, "SELECT put('late', %zu, '')", replaced); /* belongs to the next load */
    }
    ck_assert_int_eq(fixture_poll_and_compare(&fixture)->rows_fetched, 4);
    fixture_free(&fixture);
}

static const struct {
    const char *sql[3];
    int64_t fetched;
    size_t segments;
    bool same_snapshots;
} events[] = {
    {{"VACUUM FREEZE druid_segments"}, 0, 400, true},
    {{"VACUUM FULL druid_segments"}, 400, 400, true},
    {{"CLUSTER druid_segments USING druid_segments_pkey"}, 400, 400, true},
    {{"UPDATE druid_segments SET used_status_last_updated = 'now' WHERE id = 'ds0/0'"}, 1, 400, true},
    {{"UPDATE druid_segments SET used = false", "UPDATE druid_segments SET used = true"}, 400, 400, true},
    {{"BEGIN; DELETE FROM druid_segments; ROLLBACK"}, 0, 400, true},
    {{"SELECT FROM druid_segments FOR UPDATE"}, 0, 400, true},
    {{"ALTER TABLE druid_segments DROP upgraded_from_segment_id"}, 400, 400, true},
    {{"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database()"
      " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"},
     400,
     400,
     true},
    {{"TRUNCATE druid_segments"}, 0, 0, false},
    {{"DELETE FROM druid_segments WHERE datasource = 'ds0'"}, 0, 300, false},
    {{"DELETE FROM druid_segments WHERE start >= iso(60)", "VACUUM druid_segments"}, 0, 60, false},
    /* The new row takes the very slot of the old one. */
    {{"DELETE FROM druid_segments WHERE id = 'ds0/0'", "VACUUM (INDEX_CLEANUP ON) druid_segments",
      "SELECT put('ds0', 0, '')"},
     1,
     400,
     false},
    {{"ALTER TABLE druid_segments DROP upgraded_from_segment_id, ADD upgraded_from_segment_id text DEFAULT 'x'"},
     400,
     400,
     false},
    /* As pg_restore --clean does. */
    {{"CREATE TABLE copy AS SELECT * FROM druid_segments WHERE id <> 'ds0/0'; DROP TABLE druid_segments;"
      " ALTER TABLE copy RENAME TO druid_segments"},
     399,
     399,
     false},
    /* So many new rows that naming each would cost more than reading all. */
    {{"INSERT INTO druid_segments SELECT n, 'ds0', '', '', '', true, '', true, '', '' FROM generate_series(1, 12000) "
      "n"},
     12400,
     400,
     false},
};

TEST_EACH(a_poll_sees_through_maintenance, COUNT_OF(events))
{
    struct fixture fixture = fixture_new(2);
    fill(&fixture, 400);
    const struct snapshot *first = snapshot_retain(fixture.catalog->snapshots[0]);
    for (size_t i = 0; i < COUNT_OF(events[_i].sql) && events[_i].sql[i] != NULL; i++)
        test_sql(fixture.db, "%s", events[_i].sql[i]);
    const struct catalog *catalog = fixture_poll_and_compare(&fixture);
    ck_assert_int_eq(catalog->rows_fetched, events[_i].fetched);
    ck_assert_uint_eq(segment_total(catalog), events[_i].segments);
    ck_assert_int_eq(catalog_find(catalog, "ds0") == first, events[_i].same_snapshots);
    ck_assert_int_eq(fixture_poll_and_compare(&fixture)->rows_fetched, 0);
    snapshot_release(first);
    fixture_free(&fixture);
}

TEST(no_transaction_stays_open_between_polls)
{
    struct fixture fixture = fixture_new(3);
    fill(&fixture, 400);
    const char *others = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'tamp'"
                         " AND pid <> pg_backend_pid()";
    ck_assert_int_ge(test_sql_int64(fixture.db, "SELECT count(*) %s", others), 3);
    ck_assert_int_eq(test_sql_int64(fixture.db, "SELECT count(xact_start) + count(backend_xmin) %s", others), 0);
    fixture_free(&fixture);
}

TEST(a_locked_table_fails_one_poll_and_the_next_recovers)
{
    struct fixture fixture = fixture_new(1);
    fixture.options.timeout_ms = 500;
    loader_free(fixture.loader);
    fixture.loader = loader_new(&fixture.options);
    fill(&fixture, 40);
    test_sql(fixture.db, "BEGIN; LOCK druid_segments; DELETE FROM druid_segments WHERE datasource = 'ds3'");
    struct error err;
    ck_assert_ptr_null(loader_load(fixture.loader, &err));
    ck_assert_int_eq(err.kind, ERROR_UNAVAILABLE);
    ck_assert_contains(err.hint, "lock");
    test_sql(fixture.db, "COMMIT");
    ck_assert_uint_eq(fixture_poll_and_compare(&fixture)->snapshot_count, 3);
    fixture_free(&fixture);
}

TEST(states_go_with_their_last_segment)
{
    struct fixture fixture = fixture_new(1);
    test_sql(fixture.db, "SELECT put('wiki', n, state(1 + n / 2, n)) FROM generate_series(0, 99) n");
    ck_assert_uint_eq(fixture_poll(&fixture)->state_count, 50);
    test_sql(fixture.db, "UPDATE druid_segments SET used = false WHERE start >= iso(3)");
    ck_assert_uint_eq(fixture_poll_and_compare(&fixture)->state_count, 2);
    ck_assert_uint_eq(fixture.catalog->snapshots[0]->state_count, 3);
    fixture_free(&fixture);
}

/* Three writers keep transactions open across polls, and commit or roll them back in any order. */
TEST_EACH(polls_equal_full_loads_under_interleaved_writers, 4)
{
    struct random random = {(uint64_t)_i};
    struct fixture fixture = fixture_new(1 + (unsigned)_i % 3);
    int next_hour = 500;
    fill(&fixture, next_hour);
    struct db *writers[3];
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        test_sql(writers[i] = test_connect(&fixture.options), "BEGIN");
    int64_t fetched = 0;
    for (int round = 0; round < 40; round++) {
        for (uint64_t steps = random_below(&random, 12); steps > 0; steps--) {
            struct db *writer = writers[random_below(&random, COUNT_OF(writers))];
            uint64_t choice = random_below(&random, 12);
            if (choice < 8)
                fixture_churn(writer, &random, &next_hour);
            else
                test_sql(writer, "%s; BEGIN", choice == 8 ? "ROLLBACK" : "COMMIT");
        }
        if (random_below(&random, 4) == 0)
            test_sql(fixture.db, "VACUUM (FREEZE, TRUNCATE off, SKIP_LOCKED) druid_segments");
        fetched += fixture_poll_and_compare(&fixture)->rows_fetched;
    }
    ck_assert_msg(fetched > 0 && fetched < 500, "%d rows were fetched", (int)fetched);
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        db_close(writers[i]);
    fixture_free(&fixture);
}

struct mover {
    struct db *db;
    atomic_bool stop;
    atomic_int moves;
};

/* Each transaction deletes one row and adds another, so every true snapshot has the same count. */
static void *move_rows(void *argument)
{
    struct mover *mover = argument;
    struct error err;
    while (!mover->stop &&
           db_execute(mover->db, DB_NO_PARAMS, &err,
                      "DELETE FROM druid_segments WHERE id = (SELECT id FROM druid_segments ORDER BY random() LIMIT 1);"
                      " SELECT put('ds%d', %d, '')",
                      mover->moves % 4, 1000 + mover->moves))
        mover->moves++;
    return NULL;
}

TEST(all_connections_see_one_snapshot_while_a_writer_runs)
{
    struct fixture fixture = fixture_new(3);
    fill(&fixture, 1000);
    struct mover mover = {.db = fixture.db};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, move_rows, &mover), 0);
    for (int round = 0; round < 10 || mover.moves < 200; round++) {
        struct error err;
        const struct catalog *full = loader_load_once(&fixture.options, &err);
        ck_assert_ok(full != NULL);
        ck_assert_uint_eq(segment_total(full), 1000);
        ck_assert_uint_eq(segment_total(fixture_poll(&fixture)), 1000);
        catalog_release(full);
    }
    mover.stop = true;
    pthread_join(thread, NULL);
    fixture_poll_and_compare(&fixture);
    fixture_free(&fixture);
}
