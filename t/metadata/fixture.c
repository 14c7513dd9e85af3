#include "t/metadata/fixture.h"

#include <inttypes.h>
#include <string.h>

static const char functions[] =
    "CREATE FUNCTION iso(hour int) RETURNS text LANGUAGE sql AS $$"
    " SELECT to_char(timestamp '2024-01-01' + hour * interval '1 hour', 'YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\"') $$;"
    "CREATE FUNCTION state(rows_per_segment int, hour int) RETURNS text LANGUAGE sql AS $$ SELECT format("
    " ',\"lastCompactionState\":{\"partitionsSpec\":{\"type\":\"dynamic\",\"maxRowsPerSegment\":%s},"
    "\"granularitySpec\":"
    "{\"intervals\":[\"%s/%s\"],\"segmentGranularity\":\"HOUR\"}}', rows_per_segment, iso(hour), iso(hour + 1)) $$;"
    "CREATE FUNCTION fingerprint(name text) RETURNS text LANGUAGE sql AS $$"
    " SELECT ',\"indexingStateFingerprint\":' || to_json(name) $$;"
    "CREATE FUNCTION payload(datasource text, hour int, more text) RETURNS bytea LANGUAGE sql AS $$ SELECT convert_to("
    " format('{\"dataSource\":%s,\"interval\":\"%s/%s\",\"version\":\"v1\",\"size\":%s,\"dimensions\":\"%s\"%s}',"
    " to_json(datasource), iso(hour), iso(hour + 1), 1000 + hour, repeat('d', 900), more), 'UTF8') $$;"
    "CREATE FUNCTION put(name text, hour int, more text) RETURNS void LANGUAGE sql AS $$ INSERT INTO druid_segments"
    " (id, datasource, created_date, start, \"end\", partitioned, version, used, payload, used_status_last_updated)"
    " VALUES (name || '/' || hour, name, iso(0), iso(hour), iso(hour + 1), true, 'v1', true, payload(name, hour, more),"
    " iso(0)) $$;"
    "ALTER TABLE druid_segments SET (autovacuum_enabled = off)";

struct fixture fixture_new(unsigned load_connections)
{
    struct fixture fixture = {.options = test_database()};
    fixture.options.load_connections = load_connections;
    fixture.db = test_connect(&fixture.options);
    fixture.loader = loader_new(&fixture.options);
    test_sql(fixture.db, "%s", functions);
    return fixture;
}

void fixture_free(struct fixture *fixture)
{
    loader_free(fixture->loader);
    catalog_release(fixture->catalog);
    db_close(fixture->db);
}

const struct catalog *fixture_poll(struct fixture *fixture)
{
    struct error err;
    do {
        const struct catalog *catalog = loader_advance(fixture->loader, 200, &err);
        ck_assert_ok(catalog != NULL);
        catalog_release(fixture->catalog);
        fixture->catalog = catalog;
    } while (fixture->catalog->is_partial);
    return fixture->catalog;
}

static void describe_snapshot(struct buffer *out, const struct snapshot *snapshot)
{
    buffer_printf(out, "datasource %s\n", snapshot->datasource);
    for (size_t i = 0; i < snapshot->segment_count; i++) {
        const struct segment *segment = &snapshot->segments[i];
        ck_assert(i == 0 || segment_compare(segment - 1, segment) <= 0);
        buffer_printf(out, "%s %s %d/%d type %u size %" PRId64 " created %" PRId64 " rows %d state %u upgraded %u %s\n",
                      interval_format(segment->interval).text, segment->version, segment->partition,
                      segment->core_count, segment->shard_type, segment->size_bytes, segment->created_ms, segment->rows,
                      segment->state_index, segment->upgraded,
                      shard_needs_detail(segment) ? segment->detail->start : "");
        const struct segment_columns *columns = segment_columns(segment);
        if (columns != NULL)
            buffer_printf(out, "columns %s %s %d\n", columns->dimensions, columns->metrics, columns->is_clustered);
    }
    for (size_t i = 1; i < snapshot->state_count; i++)
        buffer_printf(out, "state %s\n", snapshot->states[i]->fingerprint.hex);
    for (size_t i = 0; i < snapshot->bad_row_count; i++)
        buffer_printf(out, "bad %s %s %s\n", snapshot->bad_rows[i].id,
                      interval_format(snapshot->bad_rows[i].interval).text, snapshot->bad_rows[i].message);
}

static char *describe(const struct catalog *catalog)
{
    struct buffer text = {0};
    for (size_t i = 0; i < catalog->snapshot_count; i++)
        describe_snapshot(&text, catalog->snapshots[i]);
    buffer_printf(&text, "%zu states\n", catalog->state_count);
    return buffer_take(&text);
}

const struct catalog *fixture_poll_and_compare(struct fixture *fixture)
{
    struct error err;
    struct db_options plain = fixture->options;
    plain.load_connections = 1;
    const struct catalog *full = loader_load_once(&plain, &err);
    ck_assert_ok(full != NULL);
    char *expected = describe(full);
    char *polled = describe(fixture_poll(fixture));
    size_t line = 0;
    for (size_t i = 0; expected[i] != '\0' && expected[i] == polled[i]; i++)
        line = expected[i] == '\n' ? i + 1 : line;
    ck_assert_msg(strcmp(expected, polled) == 0, "a full load has\n%.300s\nbut the poll\n%.300s", expected + line,
                  polled + line);
    mem_free(expected);
    mem_free(polled);
    catalog_release(full);
    return fixture->catalog;
}

/* An SQL expression for the further members of a payload. */
static char *random_members(struct random *random)
{
    int number = (int)random_below(random, 1000000);
    switch (random_below(random, 6)) {
    case 0:
        return mem_printf("state(%d, %d)", 1 + number, number % 100);
    case 1:
        return mem_printf("state(%d, %d)", 1 + number % 3, number % 100);
    case 2:
        return mem_printf("fingerprint('F%d')", number % 4);
    case 3:
        return mem_printf("',\"shardSpec\":{\"type\":\"single\",\"start\":\"%d\"}'", number);
    case 4:
        return mem_printf("',\"interval\":\"" HOUR_0 "\",\"totalRows\":%d'",
                          number); /* rows that claim one partition */
    default:
        return mem_strdup(number % 2 == 0 ? "''" : "', broken'");
    }
}

static void churn_indexing_states(struct db *db, struct random *random)
{
    /* The advisory lock keeps one open transaction from waiting for another. */
    if (test_sql_int64(db, "SELECT pg_try_advisory_xact_lock(1)::int") == 0)
        return;
    int name = (int)random_below(random, 4);
    test_sql(db, "DELETE FROM druid_indexingstates WHERE fingerprint = 'F%d'", name);
    if (random_below(random, 3) > 0) {
        struct json *state =
            test_json("{'partitionsSpec':{'type':'dynamic','maxRowsPerSegment':%d}}", 1 + (int)random_below(random, 9));
        test_insert_indexing_state(db, "any", (char[]){'F', (char)('0' + name), '\0'}, state);
        json_free(state);
    }
}

void fixture_churn(struct db *db, struct random *random, int *next_hour)
{
    int count = 1 + (int)random_below(random, 5);
    char *members = random_members(random);
    char *some =
        mem_printf("id IN (SELECT id FROM druid_segments ORDER BY hashtext(id || %d) LIMIT %d FOR UPDATE SKIP LOCKED)",
                   (int)random_below(random, 1000000), count);
    switch (random_below(random, 6)) {
    case 0:
        test_sql(db, "SELECT put('ds%d', h, %s) FROM generate_series(%d, %d) h", (int)random_below(random, 12), members,
                 *next_hour, *next_hour + count - 1);
        *next_hour += count;
        break;
    case 1:
        test_sql(db, "DELETE FROM druid_segments WHERE %s", some);
        break;
    case 2:
        test_sql(db, "UPDATE druid_segments SET used = NOT used WHERE %s", some);
        break;
    case 3:
        test_sql(db, "UPDATE druid_segments SET upgraded_from_segment_id = id, created_date = iso(%d) WHERE %s", count,
                 some);
        break;
    case 4:
        test_sql(db,
                 "UPDATE druid_segments SET payload = payload(datasource, split_part(id, '/', 2)::int, %s) WHERE %s",
                 members, some);
        break;
    default:
        churn_indexing_states(db, random);
    }
    mem_free(members);
    mem_free(some);
}
