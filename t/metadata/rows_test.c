/* The rows that overlap one interval. */
#include "metadata/segment_rows.h"
#include "t/support/postgres.h"
#include "t/support/test.h"

#include <string.h>

#define FIRST_INSTANT "-146136543-09-08T08:23:32.096Z"
#define LAST_INSTANT "146140482-04-24T15:36:27.903Z"

static void insert(struct db *db, const char *interval, bool used)
{
    char *text = mem_printf("{\"dataSource\": \"a\", \"interval\": \"%s\", \"version\": \"v\", \"size\": 1,"
                            " \"loadSpec\": {\"type\": \"local\"}}",
                            interval);
    struct json *payload = json_parse_or_null(text);
    test_insert_segment(db, payload, used);
    json_free(payload);
    mem_free(text);
}

static const char *const straddlers[] = {
    "2024-01-01T00:00:00.000Z/2025-01-01T00:00:00.000Z",
    "2024-03-01T23:59:59.999Z/2024-03-20T00:00:00.000Z",
    (FIRST_INSTANT "/2030-01-01T00:00:00.000Z"),
    ("2024-03-01T00:00:00.000Z/" LAST_INSTANT),
};

TEST_EACH(a_row_that_reaches_past_the_interval_is_found_with_and_without_a_bound, COUNT_OF(straddlers))
{
    struct db_options options = test_database();
    struct db *db = test_connect(&options);
    const char *day = "2024-03-01T00:00:00.000Z/2024-03-02T00:00:00.000Z";
    insert(db, day, true);
    insert(db, "2024-03-02T00:00:00.000Z/2024-03-03T00:00:00.000Z", true);
    insert(db, straddlers[_i], false);

    struct error err = {0};
    struct row_query query = {"a", .with_unused = true};
    struct row_lengths lengths;
    ck_assert_ok(interval_parse(day, strlen(day), &query.interval, &err));
    ck_assert_ok(rows_measure_lengths(db, "a", &lengths, &err));
    const int64_t bounds[] = {0, row_lengths_latest_end_ms(lengths, query.interval)};
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        struct row_list rows = {0};
        query.latest_end_ms = bounds[i];
        ck_assert_ok(rows_read(db, &query, &rows, &err));
        ck_assert_uint_eq(rows.count, 2);
        row_list_free(&rows);
    }
    db_close(db);
}
