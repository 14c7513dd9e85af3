#include "cli/control/show.h"
#include "t/support/test.h"

static const struct {
    void (*show)(struct screen *screen, const struct json *document, int64_t offset);
    const char *document;
    const char *text; /* some of the lines that it must give */
} samples[] = {
    {show_candidates, "{'total': 0, 'candidates': []}", "Nothing needs work.\n"},
    {show_candidates,
     "{'total': 1, 'candidates': [{'interval': '2020-01-01T10:00:00.000Z/2020-01-01T11:00:00.000Z', 'verdict': 'due',"
     " 'reason': {'message': 'it waits', 'setting': 'maxSlots'},"
     " 'differences': [{'field': 'rollup', 'actual': [1], 'wanted': null}, {}, {}]}]}",
     "2020-01-01T10:00/2020-01-01T11:00  due      -       -/-           -  it waits [maxSlots]; rollup: [1] -> null, "
     "and 2 "
     "more\n"},
    {show_explanation, "{'total': 1, 'candidates': [{'notBefore': '2999-01-01T00:00:00.000Z', 'failures': 2}]}",
     "  Not before  2999-01-01T00:00:00.000Z (in "},
    {show_explanation,
     "{'total': 1, 'candidates': [{'segments': {'total': 1201}, 'segmentList': [{'id': 'one', 'tombstone': true}]}]}",
     "one (tombstone)\n      ... and 1,200 more segments (--json lists them all)\n"},
    {show_states, "{'total': 0}", "none has been compacted.\n"},
    {show_states,
     "{'total': 1, 'states': [{'dataSource': 'wiki', 'fingerprint': '0123456789abcdef', 'segments': 1, 'bytes': 5,"
     " 'overshadowedSegments': 3}]}",
     "wiki  0123456789ab  1 segment, 5 B (and 3 overshadowed)  no config to match\n"},
    {show_states, "{'total': 1, 'states': [{'matches': true, 'olderThan': 'P30D'}]}",
     "matches the rule for data older than P30D\n"},
    {show_status, "{'total': 1, 'dataSources': [{'intervals': 0, 'shadow': true, 'paused': true}]}",
     "no data (shadow) (paused)\n"},
    {show_status, "{'outageSince': '2020-01-01T00:00:00.000Z'}", " ago; only probes start until one succeeds\n"},
    {show_tasks, "{'total': 0}", "The ledger has no tasks.\n"},
    {show_tasks,
     "{'total': 1, 'tasks': [{'state': 'running', 'phase': 'merge', 'progress': 0.999, 'finding': 'lost'}]}",
     "  -  running: merge, 99%\n    audit: lost\n"},
    {show_task, "{'report': {'rowsPerSecond': 1234.5, 'updated': '2020-01-01T00:00:00.000Z'}}",
     "  Speed      1,235 rows/s\n  Heartbeat  "},
    {show_task,
     "{'report': {'published': {'segments': 2, 'rowsPerSegment': {'total': 30, 'min': 10, 'max': 20, 'mean': 15}}}}",
     "30; for each segment 10 to 20, mean 15\n"},
    {show_task,
     "{'report': {'updated': '2020-01-01T00:00:04.000Z', 'phases': ["
     " {'name': 'ended', 'start': '2020-01-01T00:00:00.000Z', 'durationMs': 1000,"
     "  'subtasks': {'succeeded': 3, 'expected': 4, 'failed': 1}, 'errors': ['no room']},"
     " {'name': 'runs', 'start': '2020-01-01T00:00:01.000Z'}, {'name': 'ahead'}]}}",
     "  PHASE  START  TOOK  TIMELINE                                  CPU  WAITING  DONE\n"
     "  ended   0 ms   1 s  ##########..............................    -        -  3/4, 1 failed\n"
     "      no room\n"
     "  runs     1 s     -  ..........##############################    -        -  -\n"
     "  ahead      -     -  ........................................    -        -  -\n"},
};

TEST_EACH(a_document_reads_as_text, COUNT_OF(samples))
{
    struct json *document = test_json("%s", samples[_i].document);
    struct screen screen = {0};
    samples[_i].show(&screen, document, 0);
    ck_assert_contains(buffer_text(&screen.text), samples[_i].text);
    buffer_free(&screen.text);
    json_free(document);
}

TEST(a_long_list_of_published_intervals_is_cut)
{
    struct json *task = test_json("{}");
    struct json *published = json_set(json_set(task, "report", test_json("{}")), "published", test_json("{}"));
    struct json *intervals = json_set(published, "intervals", json_new_array());
    for (int day = 1; day <= 23; day++)
        json_append(intervals,
                    test_json("{'interval': '2020-01-%02dT00:00:00.000Z/2020-01-%02dT00:00:00.000Z', 'rows': %d}", day,
                              day + 1, day));
    struct screen screen = {0};
    show_task(&screen, task, 0);
    ck_assert_contains(buffer_text(&screen.text),
                       "  2020-01-20/2020-01-21         -     -    20\n      ... and 3 more (--json lists them all)\n");
    buffer_free(&screen.text);
    json_free(task);
}
