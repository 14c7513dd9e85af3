/* One datasource's file: Druid's keys, ours, the defaults and the rules. */
#include "t/config/support.h"

#include "common/file.h"
#include "segment/criteria.h"

#include <stdio.h>
#include <string.h>

#define WIKI "dataSource: wiki\n"

TEST(a_name_alone_gets_the_defaults_of_druid_and_ours)
{
    const struct config *config = load_clean(NULL, WIKI);
    const struct policy *policy = config_find_policy(config, "wiki");
    ck_assert_str_eq(period_format(&policy->skip_offset).text, "P1D");
    ck_assert_int_eq(policy->max_input_bytes, 100000000000000);
    ck_assert_uint_eq(policy->age_rule_count, 1);
    ck_assert_int_eq(policy->age_rules[0].task.priority, 25);
    ck_assert_int_eq(policy->age_rules[0].task.engine, ENGINE_NATIVE);
    ck_assert(!policy->shadow && policy->runner == NULL && period_is_zero(&policy->min_age));
    ck_assert_int_eq(policy->minor_below_percent, 30);
    ck_assert(policy->has_major_after && policy->major_after.days == 7);
    ck_assert(policy->weight == 1);
    ck_assert_int_eq(policy->max_slots, -1);
    ck_assert_int_eq(policy->max_attempts, 5);
    ck_assert_int_eq(policy->retry_delay_ms, MINUTE_MS);
    ck_assert_int_eq(policy->timeout_ms, 6 * HOUR_MS);
    ck_assert_uint_eq(policy->window_count + policy->skip_interval_count, 0);
    config_release(config);
}

TEST(scalars_are_typed_by_their_key)
{
    const struct config *config =
        load_clean(NULL, "dataSource: 2024\n"
                         "taskPriority: '30'\n"
                         "granularitySpec: {segmentGranularity: day, rollup: no}\n"
                         "dimensionsSpec: {dimensions: [no, 2024, 007, 1.10, True, {name: 1e3, type: long}]}\n"
                         "tuningConfig: {maxBytesInMemory: '9007199254740993',\n"
                         "  partitionsSpec: {type: dynamic, maxTotalRows: 9223372036854775806}}\n"
                         "taskContext: {useConcurrentLocks: yes, n: 12345678901234567890, s: '1', b: True, t: no}\n"
                         "tamp: {runner: Embedded, weight: '0.5'}\n");
    const struct policy *policy = config_find_policy(config, "2024");
    const struct age_rule *age_rule = &policy->age_rules[0];
    ck_assert_int_eq(age_rule->task.priority, 30);
    ck_assert_str_eq(json_text_at(age_rule->wanted->specs, "granularitySpec"),
                     "{'segmentGranularity':'DAY','rollup':false}");
    const char *const names[] = {"'no'", "'2024'", "'007'", "'1.10'", "'True'", "'1e3'"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[64];
        snprintf(path, sizeof path, "dimensionsSpec.dimensions.%zu.name", i);
        ck_assert_str_eq(json_text_at(age_rule->wanted->specs, path), names[i]);
    }
    ck_assert_str_eq(json_text_at(age_rule->wanted->specs, "partitionsSpec.maxTotalRows"), "9223372036854775806");
    ck_assert_str_eq(json_text_at(age_rule->task.tuning, "maxBytesInMemory"), "9007199254740993");
    ck_assert_str_eq(json_text_at(age_rule->task.context, ""),
                     "{'useConcurrentLocks':true,'n':12345678901234567890,'s':'1','b':true,'t':'no'}");
    ck_assert_str_eq(policy->runner, "embedded");
    ck_assert(policy->weight == 0.5);
    config_release(config);
}

static const char defaults[] = "defaults:\n"
                               "  skipOffsetFromLatest: PT2H\n"
                               "  ioConfig: {dropExisting: true}\n"
                               "  granularitySpec: {segmentGranularity: DAY, rollup: null}\n"
                               "  tuningConfig: {maxRetry: 7, indexSpec: {longEncoding: auto}}\n"
                               "  taskContext: {a: 1, b: 2}\n"
                               "  tamp: {shadow: true, maxAttempts: 9, minAge: PT4H}\n";

TEST(four_sections_merge_one_level_deep)
{
    const struct config *config = load_clean(defaults, WIKI "ioConfig: {}\n"
                                                            "granularitySpec: {rollup: true}\n"
                                                            "tuningConfig: {indexSpec: {metricCompression: zstd}}\n"
                                                            "taskContext: {b: 3}\n"
                                                            "tamp: {maxAttempts: 2}\n");
    const struct policy *policy = &config->policies[0];
    const struct age_rule *age_rule = &policy->age_rules[0];
    ck_assert_int_eq(policy->skip_offset.hours, 2);
    ck_assert(!age_rule->task.drop_existing);
    ck_assert_str_eq(json_text_at(age_rule->wanted->specs, "granularitySpec"),
                     "{'segmentGranularity':'DAY','rollup':true}");
    ck_assert_str_eq(json_text_at(age_rule->task.tuning, "maxRetry"), "7");
    ck_assert_str_eq(json_text_at(age_rule->wanted->specs, "indexSpec.longEncoding"), "'longs'");
    ck_assert_str_eq(json_text_at(age_rule->task.context, ""), "{'b':3,'a':1}");
    ck_assert(policy->shadow && policy->max_attempts == 2 && policy->min_age.hours == 4);
    config_release(config);
}

TEST(an_explicit_null_unsets)
{
    const struct config *config =
        load_clean(defaults, WIKI "skipOffsetFromLatest: null\n"
                                  "granularitySpec: {segmentGranularity: ~}\n"
                                  "tuningConfig: null\n"
                                  "taskContext: {a: null}\n"
                                  "tamp: {minAge: null, maxAttempts: null, majorAfter: null}\n");
    const struct policy *policy = &config->policies[0];
    ck_assert_str_eq(period_format(&policy->skip_offset).text, "P1D");
    ck_assert_ptr_null(policy->age_rules[0].wanted->segment_granularity);
    ck_assert_ptr_null(policy->age_rules[0].task.tuning);
    ck_assert_str_eq(json_text_at(policy->age_rules[0].task.context, ""), "{'b':2}");
    ck_assert(period_is_zero(&policy->min_age) && policy->max_attempts == 5 && !policy->has_major_after);
    config_release(config);
}

TEST(a_heading_with_nothing_under_it_keeps_the_defaults)
{
    const struct config *config = load_clean(defaults, WIKI "tamp:\n  # shadow: false\n");
    ck_assert(config->policies[0].shadow);
    config_release(config);
}

TEST(rules_add_up_from_youngest_to_oldest)
{
    const struct config *config =
        load_clean(NULL, WIKI "granularitySpec: {segmentGranularity: HOUR}\n"
                              "tuningConfig: {maxRetry: 7}\n"
                              "tamp:\n"
                              "  rules:\n"
                              "    - {olderThan: P1Y, taskPriority: 10, granularitySpec: {queryGranularity: HOUR}}\n"
                              "    - olderThan: P30D\n"
                              "      granularitySpec: {segmentGranularity: DAY}\n"
                              "      tuningConfig: {partitionsSpec: {type: hashed, numShards: 2}}\n");
    const struct age_rule *age_rules = config->policies[0].age_rules;
    ck_assert_uint_eq(config->policies[0].age_rule_count, 3);
    ck_assert(period_is_zero(&age_rules[0].older_than) && age_rules[1].older_than.days == 30 &&
              age_rules[2].older_than.years == 1);
    ck_assert_int_eq(age_rules[0].wanted->partitioning, PARTITIONING_DYNAMIC);
    ck_assert_int_eq(age_rules[2].wanted->partitioning, PARTITIONING_HASHED);
    ck_assert_str_eq(json_text_at(age_rules[1].wanted->specs, "granularitySpec"), "{'segmentGranularity':'DAY'}");
    ck_assert_str_eq(json_text_at(age_rules[2].wanted->specs, "granularitySpec"),
                     "{'segmentGranularity':'DAY','queryGranularity':'HOUR'}");
    ck_assert_str_eq(json_text_at(age_rules[2].task.tuning, "maxRetry"), "7");
    ck_assert(age_rules[1].task.priority == 25 && age_rules[2].task.priority == 10);
    config_release(config);
}

#define IN_FILTER "transformSpec: {filter: {type: in, dimension: user, values: [b, a, b]}}\n"
#define BY_MONTH "granularitySpec: {segmentGranularity: MONTH}"

TEST(rules_share_an_inherited_filter_and_want_what_a_copy_of_it_would)
{
    const struct config *ruled = load_clean(NULL, WIKI IN_FILTER "tamp: {rules: [{olderThan: P1M, " BY_MONTH
                                                                 "}, {olderThan: P1Y, transformSpec: null}]}");
    const struct config *plain = load_clean(NULL, WIKI IN_FILTER BY_MONTH);
    const struct age_rule *rules = ruled->policies[0].age_rules, *alone = plain->policies[0].age_rules;
    ck_assert_ptr_eq(rules[1].wanted->filter, rules[0].wanted->filter);
    ck_assert(json_equal(rules[1].wanted->specs, alone->wanted->specs));
    ck_assert_str_eq(rules[1].hash.hex, alone->hash.hex);
    for (size_t i = 0; i < FINGERPRINTING_RELEASES; i++)
        ck_assert_str_eq(rules[1].wanted->criteria->druid_fingerprints[i].hex,
                         alone->wanted->criteria->druid_fingerprints[i].hex);
    ck_assert(!rules[2].wanted->has_filter);
    config_release(ruled);
    config_release(plain);
}

TEST(windows_and_skip_intervals)
{
    const struct config *config =
        load_clean(NULL, WIKI "skipIntervals: [1970-01-02/P1D]\n"
                              "tamp:\n"
                              "  windows:\n"
                              "    - {days: [Sat, sunday], from: 22:00, to: '5:30', timeZone: Asia/Kolkata}\n"
                              "    - {from: '01:00', to: '24:00'}\n"
                              "    - {days: mon}\n");
    const struct policy *policy = &config->policies[0];
    const struct window *windows = policy->windows;
    ck_assert(interval_equal(policy->skip_intervals[0], (struct interval){DAY_MS, 2 * DAY_MS}));
    ck_assert_uint_eq(policy->window_count, 3);
    ck_assert(windows[0].days == 0x60 && windows[0].from_minute == 1320 && windows[0].to_minute == 330);
    ck_assert_str_eq(zone_name(windows[0].zone), "Asia/Kolkata");
    ck_assert(windows[1].days == 0x7f && windows[1].to_minute == 0 && windows[1].zone == NULL);
    ck_assert(windows[2].days == 1 && windows[2].from_minute == 0 && windows[2].to_minute == 0);
    config_release(config);
}

TEST(only_a_change_of_meaning_is_a_new_config)
{
    const struct config *plain = load_clean(NULL, WIKI "granularitySpec: {segmentGranularity: DAY}");
    const struct config *respelt = load_clean(NULL, "tamp: {weight: 3}\ntaskPriority: 25\n" WIKI
                                                    "granularitySpec: {rollup: null, segmentGranularity: day}\n"
                                                    "tuningConfig: {indexSpec: {dimensionCompression: LZ4}}");
    const struct config *tuned =
        load_clean(NULL, WIKI "granularitySpec: {segmentGranularity: DAY}\ntuningConfig: {maxRowsInMemory: 9}");
    ck_assert_str_eq(plain->policies[0].age_rules[0].hash.hex, respelt->policies[0].age_rules[0].hash.hex);
    ck_assert_str_ne(plain->policies[0].hash.hex, respelt->policies[0].hash.hex);
    ck_assert_str_ne(plain->policies[0].age_rules[0].hash.hex, tuned->policies[0].age_rules[0].hash.hex);
    config_release(plain);
    config_release(respelt);
    config_release(tuned);
}

#define MSQ "engine: msq\n"
#define RANGE_ON_A "tuningConfig: {partitionsSpec: {type: range, partitionDimensions: [a], maxRowsPerSegment: 9}}\n"

static const char *const valid[] = {
    WIKI MSQ,
    WIKI MSQ RANGE_ON_A "dimensionsSpec: {dimensions: [b, a]}",
    WIKI MSQ RANGE_ON_A
    "dimensionsSpec: {dimensions: [b]}\n"
    "transformSpec: {virtualColumns: [{type: expression, name: a, expression: b, outputType: STRING}]}",
    WIKI MSQ "granularitySpec: {rollup: true}\nmetricsSpec: [{type: longSum, name: n, fieldName: n}]",
    WIKI "granularitySpec: {segmentGranularity: DAY, queryGranularity: ALL}",
    WIKI "transformSpec: {filter: {type: null, column: a}}",
    WIKI "taskContext: {forceTimeChunkLock: true, anythingAtAll: {nested: [1, null]}}",
    WIKI "tamp: {windows: [], rules: []}",
    "{type: autocompact, suspended: false, spec: {type: inline, dataSource: wiki}}",
};

TEST_EACH(a_valid_combination_loads, COUNT_OF(valid))
{
    const struct config *config = load_clean(NULL, valid[_i]);
    ck_assert_uint_eq(config_find_policy(config, "wiki")->age_rule_count, 1);
    config_release(config);
}

TEST(a_suspended_supervisor_is_in_shadow)
{
    const struct config *config = load_clean(NULL, "{type: autocompact, suspended: True, spec: {dataSource: wiki}}");
    ck_assert(config->policies[0].shadow);
    config_release(config);
}

TEST(a_key_beside_a_supervisors_spec_is_not_lost)
{
    const char *text = "type: autocompact\nspec: {dataSource: wiki}\ntamp: {shadow: true}";
    struct error err;
    const struct config *config = config_from_text(NULL, &text, 1, &err);
    ck_assert_pstr_eq(config_find_policy(config, "wiki")->problem,
                      "datasource-1.yaml:3: tamp: unknown key (it belongs under `spec`)");
    config_release(config);
}

static const struct {
    const char *text, *message, *hint;
} faults[] = {
    {"skipOffsetFromLastest: P1D", ":2: skipOffsetFromLastest: unknown key", "`skipOffsetFromLatest`"},
    {"skipOffset: P1D", "unknown key", "`skipOffsetFromLatest`"},
    {"context: {}", "unknown key", "`taskContext`"},
    {"tuningconfig: {}", "unknown key", "`tuningConfig`"},
    {"tuningConfig:\n  partitionSpec: {}", ":3: tuningConfig.partitionSpec: unknown key", "`partitionsSpec`"},
    {"tuningConfig:\n  partitionsSpec:\n    type: dynamic\n    maxRowPerSegment: 1",
     ":5: tuningConfig.partitionsSpec.maxRowPerSegment: unknown key", "`maxRowsPerSegment`"},
    {"granularitySpec: {segmentGranularity: {period: P1D, timezone: UTC}}", "timezone: unknown key", "`timeZone`"},
    {"metricsSpec:\n  - {type: longSumm, name: n, fieldName: n}", ":3: metricsSpec[0].type: unknown type", "`longSum`"},
    {"taskContext: {useConcurrentLock: true}", "unknown key", "`useConcurrentLocks`"},
    {"shadow: true", "shadow: unknown key", "under `tamp`"},
    {"tamp: {shadw: true}", "tamp.shadw: unknown key", "`shadow`"},
    {"tamp: {frobnicate: true}", "tamp.frobnicate: unknown key", "shadow, runner"},
    {"tamp: {rules: [{olderThan: P1D, frobnicate: 1}]}", "tamp.rules[0].frobnicate: unknown key", "olderThan"},
    {"tamp: {rules: [{olderThan: P1D, tuningConfig: {indexSpec: {longEncodng: auto}}}]}",
     "tamp.rules[0].tuningConfig.indexSpec.longEncodng", "`longEncoding`"},
    {"tamp: {shadow: maybe}", "\"maybe\" is not true or false", ""},
    {"tamp: {weight: 0}", "tamp.weight: 0 is too small", "at least"},
    {"tamp: {weight: .nan}", "not a number", ""},
    {"tamp: {minorBelowPercent: 101}", "too large", "at most 100"},
    {"tamp: {maxAttempts: 0}", "too small", "at least 1"},
    {"tamp: {runner: spark}", "\"spark\"", "druid, embedded or worker"},
    {"tamp: {windows: {from: '1:00'}}", "tamp.windows: expected a list", "brackets"},
    {"tamp: {windows: [{from: '25:00'}]}", "tamp.windows[0].from: \"25:00\" is not a time of day", "22:00"},
    {"tamp: {windows: [{from: 10pm}]}", "\"10pm\" is not a time of day", "22:00"},
    {"tamp: {windows: [{to: '5:60'}]}", "\"5:60\" is not a time of day", "22:00"},
    {"tamp: {rules: [{olderThan: P1D, granularitySpec: {segmentGranularity: DAILY}}]}",
     "tamp.rules[0].granularitySpec.segmentGranularity: unknown granularity", "HOUR"},
    {"tamp: {windows: [{days: [sam]}]}", "days[0]: \"sam\" is not a day", "sat"},
    {"tamp: {windows: [{days: []}]}", "the list is empty", ""},
    {"tamp: {windows: [{timeZone: Mars/Olympus}]}", "not a time zone", "UTC"},
    {"tamp: {rules: [{taskPriority: 1}]}", "tamp.rules[0].olderThan: this key is required", ""},
    {"tamp: {rules: [null]}", "tamp.rules[0]: expected a map", ""},
    {"tamp:\n  rules:\n  - olderThan: P7D\n  - olderThan: P1W", ":5: tamp.rules[1].olderThan: duplicate age", "join"},
    {"granularitySpec: {segmentGranularity: DAY}\n"
     "tamp: {rules: [{olderThan: P1D, granularitySpec: {segmentGranularity: HOUR}}]}",
     ":3: tamp.rules[0].granularitySpec.segmentGranularity: finer", "never get finer"},
    {"tamp: {rules: [{olderThan: P3D, granularitySpec: {queryGranularity: MINUTE}},\n"
     "  {olderThan: P2D, granularitySpec: null}, {olderThan: P1D, granularitySpec: {queryGranularity: HOUR}}]}",
     "tamp.rules[0].granularitySpec.queryGranularity: finer", "never get finer"},
    {"skipIntervals: [2024-02-01/2024-01-01]", "skipIntervals[0]", "start/end"},
    {"skipIntervals: [20240101/20240201]", "skipIntervals[0]", "2024-03-01"},
    {"skipOffsetFromLatest: -P1D", "not a period", "P7D"},
    {"inputSegmentSizeBytes: 9223372036854775808", "inputSegmentSizeBytes", ""},
    {"granularitySpec:\n\n  segmentGranularity: DAILY", ":4: granularitySpec.segmentGranularity", ""},
    {"granularitySpec: {segmentGranularity: HOUR, queryGranularity: DAY}", "queryGranularity: coarser", ""},
    {"tuningConfig: {partitionsSpec: {type: hashed, numShards: 2, maxRowsPerSegment: 5}}", "only one of", ""},
    {"tuningConfig:\n  partitionsSpec:\n    type: dynamic\n    maxRowsPerSegment: 5,000,000", ":5: tuningConfig",
     "commas"},
    {"tuningConfig: {partitionsSpec: {type: dynamic, maxRowsPerSegment: 5,000,000}}", "maxRowsPerSegment: the comma",
     "commas"},
    {"dimensionsSpec: {dimensions: 'a, b'}", "dimensionsSpec.dimensions: expected a list", ""},
    {"taskContext: {forceTimeChunkLock: false}", ":2: taskContext.forceTimeChunkLock", "useConcurrentLocks"},
    {"taskContext: {forceTimeChunkLock: 'false'}", "segment locks", "concurrent locks"},
    {"taskContext: {taskLockType: APPEND}", "taskLockType", "EXCLUSIVE or REPLACE"},
    {"type: catalog", "type: \"catalog\"", "inline"},
    {"baseTable: {type: x}", "baseTable: tamp does not support", ""},
    {"transformSpec: {virtualColumns: [{type: expression, name: v, expression: a}]}", "native engine", "msq"},
    {MSQ "tuningConfig: {maxRetry: 1}", "tuningConfig.partitionsSpec: engine msq needs", "native"},
    {MSQ "tuningConfig: {partitionsSpec: {type: hashed}}", "not hashed", "native"},
    {MSQ "tuningConfig: {partitionsSpec: {type: dynamic, maxTotalRows: 9}}", "maxTotalRows", "remove"},
    {MSQ RANGE_ON_A "dimensionsSpec: {dimensions: [{type: long, name: a}]}", "\"a\" is not one", "string"},
    {MSQ RANGE_ON_A "dimensionsSpec: {dimensions: [b]}", "\"a\" is not one", "string"},
    {MSQ "granularitySpec: {rollup: true}", "granularitySpec.rollup", "both"},
    {MSQ "granularitySpec: {}\nmetricsSpec: [{type: longSum, name: n, fieldName: n}]", "granularitySpec.rollup",
     "both"},
    {MSQ "metricsSpec: [{type: count, name: n}]", "metricsSpec[0]", "longSum"},
    {MSQ "metricsSpec: [{type: longSum, name: n, fieldName: m}]", "metricsSpec[0]", "fieldName"},
    {MSQ "taskContext: {maxNumTasks: 1}", "maxNumTasks", "at least 2"},
    {"tamp: {}\ntamp: {}", ":3: tamp: duplicate key, first given on line 2", ""},
    {"tamp:\n\tshadow: true", ":3: the line is indented with a tab", "spaces"},
    {"tamp:\n  weight: 1\n\tshadow: true", ":4: the line is indented with a tab", "spaces"},
    {"tamp:\n\xC2\xA0\xC2\xA0shadow: true", ":3: the line holds a no-break space", "plain spaces"},
    {"engine: native\ntype:\xC2\xA0inline\ntamp: {}", "no-break space", "plain spaces"},
    {"tamp: {}\n```", ":3: the line is a Markdown fence", "remove"},
    {"tamp: {shadow: true", "from line 2", "brackets"},
    {"tamp: *nowhere", ":2: the alias *nowhere", "defaults"},
    {"tamp: &loop {rules: [*loop]}", "the alias *loop", ""},
    {"tamp: {<<: 5}", "a merge key takes a map", ""},
    {"tamp: {<<: [{}, 5]}", "a merge key takes a map", ""},
    {"tamp: !include other.yaml", "unknown tag !include", ""},
    {"? [a]\n: b", "a key must be plain text", ""},
    {"type: \"a\\0b\"", "NUL", ""},
    {"taskPriority: 1\n# caf\xe9\n", ":3: ", "UTF-8"},
    {"---\ndataSource: other", ":3: a second YAML document", "file of its own"},
};

TEST_EACH(a_fault_breaks_its_own_datasource_alone, COUNT_OF(faults))
{
    char *broken = mem_printf(WIKI "%s", faults[_i].text);
    const char *const texts[] = {broken, "dataSource: healthy"};
    struct error err;
    const struct config *config = config_from_text(NULL, texts, COUNT_OF(texts), &err);
    ck_assert_ok(config != NULL);
    ck_assert_ptr_null(config_find_policy(config, "healthy")->problem);
    const char *problem = config_find_policy(config, "wiki")->problem;
    ck_assert_msg(problem != NULL, "accepted %s", faults[_i].text);
    ck_assert(text_starts_with(problem, "datasource-1.yaml:"));
    ck_assert_contains(problem, faults[_i].message);
    ck_assert_contains(problem, faults[_i].hint);
    ck_assert_uint_eq(config->problem_count, 1);
    ck_assert(!config->problems[0].is_warning);
    config_release(config);
    mem_free(broken);
}

static const struct {
    const char *main, *text, *message;
} warnings[] = {
    {NULL, WIKI "futureFeature: 1", "datasource-1.yaml:2: futureFeature: unknown key"},
    {NULL, WIKI "granularitySpec: {futureFeature: 1}", "granularitySpec.futureFeature: unknown key"},
    {NULL, WIKI "tuningConfig: {futureFeature: 1}\ntamp: {rules: [{olderThan: P1D}]}", "tuningConfig.futureFeature"},
    {NULL, WIKI "tuningConfig: {indexSpec: {futureFeature: 1}}\ntamp: {rules: [{olderThan: P1D}]}", "indexSpec.future"},
    {NULL, WIKI "metricsSpec: [{type: ddSketch, name: v}]", "metricsSpec[0].type: unknown type \"ddSketch\""},
    {NULL, WIKI "tuningConfig: {maxRowsPerSegment: 9}", "under `partitionsSpec`"},
    {NULL, WIKI "skipIntervals: [2024-01-01/2024-01-01]", "2024-01-01T00:00:00.000Z is empty"},
    {NULL, WIKI "dimensionsSpec: {dimensionExclusions: [a]}", "dimensionExclusions: has no effect here"},
    {NULL, WIKI "dimensionsSpec: {dimensions: [b], dimensionExclusions: [a]}", "dimensionExclusions: has no effect"},
    {NULL, WIKI "transformSpec: {transforms: []}", "no task is given it"},
    {NULL, WIKI "taskPriority: 80", "blocks streaming"},
    {"defaults: {tuningConfig: {indexSpec: {futureFeature: 1}}}", WIKI, "tamp.yaml:1: defaults.tuningConfig.indexSpec"},
};

TEST_EACH(a_doubt_is_one_warning_and_breaks_nothing, COUNT_OF(warnings))
{
    struct error err;
    const struct config *config = config_from_text(warnings[_i].main, &warnings[_i].text, 1, &err);
    ck_assert_ok(config != NULL);
    ck_assert_pstr_eq(config->policies[0].problem, NULL);
    ck_assert_uint_eq(config->problem_count, 1);
    ck_assert(config->problems[0].is_warning);
    ck_assert_contains(config->problems[0].message, warnings[_i].message);
    config_release(config);
}

TEST(every_config_that_druid_has_judged_loads_cleanly)
{
    struct buffer lines = {0};
    struct error err;
    ck_assert_ok(file_read(test_source_path("t/cases/verdicts.jsonl"), SIZE_MAX / 2, &lines, &err));
    size_t count = 0;
    for (char *rest = lines.data, *line; (line = strtok_r(rest, "\n", &rest)) != NULL; count++) {
        struct json *json = json_parse(line, strlen(line), &err);
        char *text = json_print(json_get(json, "config"));
        config_release(load_clean(NULL, text));
        mem_free(text);
        json_free(json);
    }
    ck_assert_uint_eq(count, 120);
    buffer_free(&lines);
}

static const char *const dimensions_sent[][2] = {
    {"{dimensionExclusions: [a], useSchemaDiscovery: true}", "null"},
    {"{dimensions: [], dimensionExclusions: [a], includeAllDimensions: true}",
     "{'dimensions':[],'includeAllDimensions':true}"},
    {"{dimensions: [{type: long, name: b}], dimensionExclusions: [a], spatialDimensions: [c]}",
     "{'dimensions':[{'type':'long','name':'b'}]}"},
    {"{dimensions: [{type: long, name: b}], dimensionExclusions: [a], useSchemaDiscovery: true}",
     "{'dimensions':[{'type':'long','name':'b'}],'dimensionExclusions':['a'],'useSchemaDiscovery':true}"},
};

TEST_EACH(a_task_gets_no_key_that_loses_more_than_druids_auto_compaction, COUNT_OF(dimensions_sent))
{
    struct error err;
    char *text = mem_printf(WIKI "dimensionsSpec: %s", dimensions_sent[_i][0]);
    const struct config *config = config_from_text(NULL, (const char *[]){text}, 1, &err);
    ck_assert_ok(config != NULL);
    ck_assert_pstr_eq(config->policies[0].problem, NULL);
    ck_assert_str_eq(json_text_at(config->policies[0].age_rules[0].wanted->specs, "dimensionsSpec"),
                     dimensions_sent[_i][1]);
    config_release(config);
    mem_free(text);
}

TEST(a_string_dimension_gets_the_clusters_handling_of_lists_unless_it_names_its_own)
{
    const struct config *config =
        load_clean("clusterMultiValueHandling: array\ndefaults: {taskContext: {storeEmptyColumns: true}}",
                   WIKI "dimensionsSpec: {dimensions: [a, {name: b}, {name: c, multiValueHandling: SORTED_SET}, "
                        "{type: long, name: d}]}");
    const struct json *dimensions =
        json_get(config->policies[0].age_rules[0].wanted->spec.dimensions_spec, "dimensions");
    static const char *const expected[] = {"ARRAY", "ARRAY", "SORTED_SET", NULL};
    ck_assert_uint_eq(json_count(dimensions), COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        ck_assert_pstr_eq(json_get_string(json_at(dimensions, i), "multiValueHandling", NULL), expected[i]);
    config_release(config);
}
