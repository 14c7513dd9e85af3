/* Druid's recorded answers, and the better ones where those are disputed: each case goes through PostgreSQL, the
 * loader and the config into a plan. */
#include "common/file.h"
#include "coordinator/plan/plan.h"
#include "metadata/catalog/loader.h"
#include "t/support/postgres.h"
#include "t/support/test.h"

#include <string.h>

enum {
    CASE_COUNT = 120
};

static void read_cases(struct json *cases[CASE_COUNT])
{
    struct error err;
    struct buffer file = {0};
    ck_assert_ok(file_read(test_source_path("t/cases/verdicts.jsonl"), SIZE_MAX / 2, &file, &err));
    const char *line = file.data;
    for (size_t i = 0; i < CASE_COUNT; i++) {
        size_t length = strcspn(line, "\n");
        ck_assert_ok((cases[i] = json_parse(line, length, &err)) != NULL);
        line += length + 1;
    }
    ck_assert_ptr_eq(line, file.data + file.size);
    buffer_free(&file);
}

static void insert_case(struct db *db, const struct json *json)
{
    JSON_EACH(row, json_get(json, "segments"))
        test_insert_segment(db, json_get(row, "payload"), json_get_bool(row, "used", true));
    JSON_EACH(row, json_get(json, "indexing_states"))
        test_insert_indexing_state(db, json_get_string(json, "name", NULL), json_get_string(row, "fingerprint", NULL),
                                   json_get(row, "payload"));
}

static void check_case(const struct plan *plan, const struct json *json, struct buffer *faults)
{
    const char *name = json_get_string(json, "name", NULL);
    const struct datasource_plan *datasource = plan_find(plan, name);
    ck_assert_msg(datasource != NULL && datasource->interval_count > 0, "%s has no interval", name);
    if (json_get(json, "right") == NULL)
        return;
    struct json *due = json_new_array();
    for (size_t i = 0; i < datasource->interval_count; i++) {
        if (plan_verdict(datasource, i) == VERDICT_DUE)
            json_append(due, json_new_string(interval_format(plan_interval(datasource, i)).text));
    }
    if (!json_equal(due, json_get(json, "right")) || datasource->by_verdict[VERDICT_ERROR].intervals > 0)
        buffer_printf(faults, "\n%s: %s %s", name, json_print(due),
                      datasource->policy->problem != NULL ? datasource->policy->problem : "");
    json_free(due);
}

TEST(every_case_gives_its_right_intervals)
{
    struct error err;
    struct json *cases[CASE_COUNT];
    char *configs[CASE_COUNT];
    read_cases(cases);
    struct db_options options = test_database();
    struct db *db = test_connect(&options);
    for (size_t i = 0; i < CASE_COUNT; i++) {
        insert_case(db, cases[i]);
        configs[i] = json_print(json_get(cases[i], "config"));
    }
    db_close(db);

    struct plan_input input = {.history = history_new(), .now_ms = clock_now_ms()};
    ck_assert_ok((input.catalog = loader_load_once(&options, &err)) != NULL);
    ck_assert_ok((input.config = config_from_text("", (const char *const *)configs, CASE_COUNT, &err)) != NULL);
    const struct plan *plan = plan_build(&input, NULL, 0);
    struct buffer faults = {0};
    for (size_t i = 0; i < CASE_COUNT; i++) {
        check_case(plan, cases[i], &faults);
        json_free(cases[i]);
        mem_free(configs[i]);
    }
    ck_assert_msg(faults.size == 0, "wrong intervals are due:%.3000s", faults.data);
    plan_release(plan);
    catalog_release(input.catalog);
    config_release(input.config);
    history_release(input.history);
}
