#include "common/file.h"
#include "coordinator/daemon/api/metrics.h"
#include "t/support/test.h"

#include <string.h>

TEST(the_list_of_metrics_is_current)
{
    struct error err = {0};
    struct buffer wanted = {0}, found = {0};
    const char *path = test_source_path("docs/metrics.md");
    metrics_write_manual(&wanted);
    if (getenv("TAMP_UPDATE_DOCS") != NULL)
        ck_assert_ok(file_write(path, wanted.data, wanted.size, &err));
    ck_assert_ok(file_read(path, 1 << 20, &found, &err));
    ck_assert_msg(text_equal(buffer_text(&found), buffer_text(&wanted)),
                  "docs/metrics.md is out of date: run this test with TAMP_UPDATE_DOCS=1");
    buffer_free(&wanted);
    buffer_free(&found);
}

TEST(label_values_stay_text)
{
    struct buffer out = {0};
    labels_add(&out, LABELS("a", "x\"} 1\ny\\z", "b", "caf\xC3\xA9 \xFF"));
    ck_assert_str_eq(buffer_text(&out), "a=\"x\\\"} 1\\ny\\\\z\",b=\"caf\xC3\xA9 \xEF\xBF\xBD\"");
    buffer_free(&out);
}

TEST(counters_add_up_reports_and_leave_out_unknown_figures)
{
    struct task_record task = {.mode = TASK_MINOR,
                               .runner = "embedded",
                               .outcome = OUTCOME_SUCCEEDED,
                               .started_ms = 1000,
                               .finished_ms = 3500};
    struct json *report =
        test_json("{'totals': {'rowsIn': 40, 'spills': null, 'fetchMs': 250}, 'phases': [{'name': 'merge',"
                  "'durationMs': 2000, 'cpuMs': 1500, 'waitMs': null, 'subtasks': {'succeeded': 3}}]}");
    struct counters counters = {0};
    char *printed = json_print(report);
    task.report = report_parse(printed);
    counters_add_task(&counters, &task);
    counters_add_task(&counters, &task);
    report_release(task.report);
    task.report = NULL;
    counters_add_task(&counters, &task);
    mem_free(printed);

    struct buffer out = {0};
    metrics_write(&out, NULL, &(struct health){0}, &counters, 0);
    const char *text = buffer_text(&out);
    ck_assert_contains(text, "\ntamp_tasks_total{mode=\"minor\",runner=\"embedded\",outcome=\"succeeded\"} 3\n");
    ck_assert_contains(text, "\ntamp_task_seconds_total{mode=\"minor\",runner=\"embedded\"} 7.5\n");
    ck_assert_contains(text, "\ntamp_task_read_rows_total{runner=\"embedded\"} 80\n");
    ck_assert_contains(text, "\ntamp_task_fetch_seconds_total{runner=\"embedded\"} 0.5\n");
    ck_assert_contains(text, "\ntamp_phase_cpu_seconds_total{runner=\"embedded\",phase=\"merge\"} 3\n");
    ck_assert_contains(text, "\ntamp_phase_items_total{runner=\"embedded\",phase=\"merge\"} 6\n");
    ck_assert_ptr_null(strstr(text, "\ntamp_task_spills_total"));
    ck_assert_ptr_null(strstr(text, "\ntamp_phase_wait_seconds_total"));
    buffer_free(&out);
    counters_free(&counters);
    json_free(report);
}
