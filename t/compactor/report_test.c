/* The files under replies/ are what Druid 37.0.0 answered. */
#include "common/file.h"
#include "compactor/runner/druid/druid_report.h"
#include "compactor/runner/druid/druid_watch.h"
#include "t/support/test.h"

#include <string.h>

static struct json *recorded(const char *name)
{
    struct error err;
    struct buffer text = {0};
    char *relative = mem_printf("t/compactor/replies/%s.json", name);
    ck_assert_ok(file_read(test_source_path(relative), 1 << 20, &text, &err));
    struct json *json = json_parse(text.data, text.size, &err);
    ck_assert_ok(json != NULL);
    mem_free(relative);
    buffer_free(&text);
    return json;
}

static void add_recorded_subtasks(struct druid_observation *seen, struct arena *arena)
{
    struct json *statuses = recorded("tasks-range");
    JSON_EACH(json, statuses) {
        struct error err;
        struct druid_task status;
        ck_assert_ok(druid_task_parse(json, &status, &err));
        struct druid_subtask *subtask = arena_alloc(arena, 1, sizeof *subtask);
        *subtask = (struct druid_subtask){.phase = druid_phase_of_type(json_get_string(json, "type", "")),
                                          .status = status.status,
                                          .created_ms = status.created_ms,
                                          .duration_ms = status.duration_ms};
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            subtask->figures[i] = REPORT_UNKNOWN;
        *LIST_PUSH(&seen->subtasks) = subtask;
    }
    json_free(statuses);
}

TEST(range_task_gets_its_phases_from_its_subtasks)
{
    struct arena arena = {0};
    struct druid_observation seen = {.shape = {.partitioning = PARTITIONING_RANGE, .slots = 2},
                                     .status = DRUID_SUCCESS,
                                     .reports = recorded("reports-complete-parallel")};
    add_recorded_subtasks(&seen, &arena);
    struct report report;
    druid_report_assemble(&seen, &arena, &report);

    ck_assert_uint_eq(report.phase_count, 4);
    const struct report_phase *determine = &report.phases[1], *build = &report.phases[2], *merge = &report.phases[3];
    ck_assert_int_eq(determine->duration_ms, 25924 - 23861);
    ck_assert_int_eq(build->figures[FIGURE_ROWS_IN].total, 4);
    ck_assert_int_eq(build->figures[FIGURE_SPILLS].samples, 0);
    ck_assert_int_eq(merge->succeeded, 2);
    ck_assert_int_eq(merge->expected, 2);
    ck_assert_int_eq(merge->subtask_ms.min, 108);
    ck_assert_int_eq(merge->subtask_ms.max, 114);
    ck_assert_int_eq(report.totals[FIGURE_BYTES_IN], 3720);
    ck_assert_int_eq(report.totals[FIGURE_FETCH_MS], REPORT_UNKNOWN);
    mem_free(seen.subtasks.items);
    json_free(seen.reports);
    arena_free(&arena);
}

TEST(every_form_of_reply_is_read)
{
    struct json *none = recorded("reports-no-handler-yet");
    struct json *live = recorded("reports-live-sequential");
    struct json *complete = recorded("reports-complete-sequential");
    ck_assert(!druid_stats_read(none).present);
    ck_assert_int_eq(druid_stats_read(none).figures[FIGURE_ROWS_IN], REPORT_UNKNOWN);
    ck_assert(druid_stats_read(live).building);
    ck_assert_int_eq(druid_stats_read(live).figures[FIGURE_ROWS_IN], 0);
    ck_assert_int_eq(druid_stats_read(complete).figures[FIGURE_ROWS_IN], 4);
    json_free(none);
    json_free(live);
    json_free(complete);
}

TEST(live_report_gives_the_phase_the_progress_and_what_is_left)
{
    struct arena arena = {0};
    struct druid_observation seen = {
        .shape = {.partitioning = PARTITIONING_HASHED, .slots = 1},
        .input_rows = 100,
        .created_ms = 1000,
        .started_ms = 3000,
        .now_ms = 4000,
        .status = DRUID_RUNNING,
        .reports = test_json("{'ingestionStatsAndErrors': {'payload': {'ingestionState': 'DETERMINE_PARTITIONS',"
                             " 'rowStats': {'totals': {'determinePartitions': {'processed': 50}}}}}}"),
    };
    struct report report;
    druid_report_assemble(&seen, &arena, &report);
    char *text = report_print(&report);
    ck_assert_contains(text, "\"phase\":\"determinePartitions\",\"phasesLeft\":[\"buildSegments\"],\"progress\":0.25");
    ck_assert_contains(text, "\"rowsOut\":null");
    ck_assert_int_eq(report.phases[0].duration_ms, 2000);
    mem_free(text);
    json_free(seen.reports);
    arena_free(&arena);
}

/* This reply is made up from the shape of MSQ's report classes. */
TEST(msq_stages_become_phases)
{
    struct arena arena = {0};
    struct druid_observation seen = {
        .shape = {.engine = ENGINE_MSQ, .slots = 3},
        .status = DRUID_SUCCESS,
        .reports = test_json("{'multiStageQuery': {'payload': {'stages': [{'stageNumber': 0, 'phase': 'FINISHED',"
                             " 'definition': {'processor': {'type': 'scan'}}, 'workerCount': 2, 'duration': 70,"
                             " 'startTime': '2020-01-01T00:00:00.000Z'}, {'stageNumber': 1}],"
                             " 'counters': {'0': {'0': {'input0': {'rows': [1, 2]}}, '1': {'input0': {'rows': [7]}}},"
                             " '1': {'0': {'segmentGenerationProgress': {'rowsPushed': 6}}}}}}}"),
    };
    struct report report;
    druid_report_assemble(&seen, &arena, &report);
    ck_assert_str_eq(report.phases[1].name, "scan0");
    ck_assert_int_eq(report.phases[1].succeeded, 2);
    ck_assert_int_eq(report.phases[1].figures[FIGURE_ROWS_IN].min, 3);
    ck_assert_int_eq(report.totals[FIGURE_ROWS_IN], 10);
    ck_assert(report.totals[FIGURE_ROWS_OUT] == 6 && report.phases[2].figures[FIGURE_ROWS_OUT].total == 6);
    json_free(seen.reports);
    arena_free(&arena);
}

TEST(missing_heartbeats_are_noted_while_the_task_lives)
{
    struct task_record *task = task_record_new();
    struct druid_watch *watch = druid_watch_new(task);
    const struct druid_task running = {.status = DRUID_RUNNING};
    task->started_ms = clock_now_ms();
    druid_watch_report(watch, task, &running);
    ck_assert_ptr_null(task->report->note);
    task->started_ms -= 5 * MINUTE_MS;
    druid_watch_report(watch, task, &running);
    ck_assert_contains(task->report->note, "no live report for 5 min");
    ck_assert(!task->report->complete);
    druid_watch_free(watch);
    task_record_release(task);
}

static char *print_concluded(const struct report *report, const struct published_segment *segments, size_t count,
                             const char *error, const char *finding)
{
    struct report *concluded = report_conclude(report, segments, count, error, finding);
    report_set_inputs(concluded, (struct report_inputs){(const char *const[]){"first", "second"}, 2,
                                                        .sums = {.segments = 9, .bytes = 90, .rows = REPORT_UNKNOWN}});
    char *text = report_print(concluded);
    report_release(concluded);
    return text;
}

TEST(a_report_comes_back_as_it_was_printed)
{
    struct arena arena = {0};
    struct druid_observation seen = {.shape = {.partitioning = PARTITIONING_RANGE, .slots = 2},
                                     .status = DRUID_SUCCESS,
                                     .reports = recorded("reports-complete-parallel")};
    add_recorded_subtasks(&seen, &arena);
    struct report report;
    druid_report_assemble(&seen, &arena, &report);
    report_phase_add_error(&report.phases[1], "a subtask broke");
    struct published_segment segments[] = {
        {{0, DAY_MS}, 10, 1, "v1"}, {{0, DAY_MS}, 20, 3, "v1"}, {{DAY_MS, 2 * DAY_MS}, 5, 7, "v2"}};
    char *printed = print_concluded(&report, segments, 3, "it broke", "a row is missing");

    struct report *parsed = report_parse(printed);
    ck_assert_int_eq(parsed->rows_per_segment.samples, 3);
    char *again = report_print(parsed);
    ck_assert_str_eq(again, printed);
    mem_free(again);
    mem_free(printed);
    report_release(parsed);
    mem_free(seen.subtasks.items);
    json_free(seen.reports);
    arena_free(&arena);
}

TEST(conclusion_groups_segments_and_never_makes_up_rows)
{
    struct published_segment segments[] = {
        {{0, DAY_MS}, 10, 1, "v1"}, {{0, DAY_MS}, 20, 3, "v1"}, {{DAY_MS, 2 * DAY_MS}, 5, 8, "v2"}};
    char *known = print_concluded(NULL, segments, 3, NULL, NULL);
    ck_assert_contains(known, "\"rowsPerSegment\":{\"total\":12,\"min\":1,\"mean\":4,\"max\":8}");
    ck_assert_contains(known, "1970-01-02T00:00:00.000Z\",\"segments\":2,\"bytes\":30,\"rows\":4}");
    ck_assert_contains(known, "\"rowsOut\":12");
    ck_assert_contains(known, "\"versions\":[\"v1\",\"v2\"]");
    ck_assert_contains(known,
                       "\"inputs\":[\"first\",\"second\"],\"replaced\":{\"segments\":9,\"bytes\":90,\"rows\":null}");
    segments[2].rows = REPORT_UNKNOWN;
    char *unknown = print_concluded(report_parse("not JSON"), segments, 3, "it broke", "a row is missing");
    ck_assert_contains(unknown, "\"segments\":3,\"bytes\":35,\"rows\":null,\"rowsPerSegment\":null");
    ck_assert_contains(unknown, "\"error\":\"it broke\",\"finding\":\"a row is missing\"");
    mem_free(known);
    mem_free(unknown);
}

TEST(phase_keeps_the_last_errors_that_differ)
{
    struct report_phase phase = {0};
    static const char *const errors[] = {"a", "b", "b", "c", "d"};
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        report_phase_add_error(&phase, errors[i]);
    ck_assert_str_eq(phase.errors[0], "b");
    ck_assert_str_eq(phase.errors[2], "d");
}
