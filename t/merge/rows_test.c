/* The rows that come out where a case's own config does not lead: odd inputs, and complex metrics that are moved. */
#include "t/merge/support.h"

/* The caller owns the rows. */
static struct json *merged_rows(const char *task_text, const struct json *payloads)
{
    struct json *task = test_json("%s", task_text);
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    struct json *rows = trial_rows(&trial);
    trial_free(&trial);
    json_free(task);
    return rows;
}

#define COUNT_INTO_A "'metricsSpec':[{'type':'count','name':'a'}]"
#define PRESERVE(flag) "'tuningConfig':{'appendableIndexSpec':{'preserveExistingMetrics':" flag "}}"

/* One segment of one row, with a column "a". */
static const struct change {
    const char *column;
    const char *value;
    const char *metadata;
    const char *task;
    const char *expected;
} changes[] = {
    {"a:longSum", "7", NULL, "{" COUNT_INTO_A "," PRESERVE("true") "}", "7"},
    {"a:longSum", "7", NULL, "{" COUNT_INTO_A "," PRESERVE("false") "}", "1"},
    {"a:double", "1e19", NULL, "{'dimensionsSpec':{'dimensions':[{'name':'a','type':'long'}]}}", "9223372036854775807"},
    {"a:double", "-2.75", NULL, "{'dimensionsSpec':{'dimensions':[{'name':'a','type':'long'}]}}", "-2"},
    {"a:long", "7", "'queryGranularity':null", "{}", "7"},
    {"a:long", "7", "null",
     "{'granularitySpec':{'rollup':false,'queryGranularity':'NONE'},'metricsSpec':[],"
     "'dimensionsSpec':{'dimensions':['a']}}",
     "'7'"},
};

TEST_EACH(a_value_changes_only_as_asked, COUNT_OF(changes))
{
    const struct change *change = &changes[_i];
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, change->column, test_json("[{'__time':1,'a':%s}]", change->value), change->metadata);
    struct json *rows = merged_rows(change->task, payloads);
    struct json *expected = test_json("[{'__time':1709251200001,'a':%s}]", change->expected);
    assert_same_rows(rows, expected);
    json_free(expected);
    json_free(rows);
    json_free(payloads);
}

/* The values of three rows, of which a filter drops the second, and what the others become. */
static const struct {
    const char *stored[3], *expected[2];
} filtered_strings[] = {
    {{"'b'", "'a'", "'c'"}, {"'b'", "'c'"}},
    {{"'b'", "'b'", "'c'"}, {"'b'", "'c'"}},
    {{"null", "'a'", "null"}, {"null", "null"}},
    {{"['b']", "['a','c']", "['d']"}, {"'b'", "'d'"}},
    {{"[]", "['c']", "['b','a']"}, {"null", "['b','a']"}},
    {{"[]", "['a','c']", "[]"}, {"null", "null"}},
};

TEST_EACH(a_filter_leaves_the_strings_and_lists_of_its_rows, COUNT_OF(filtered_strings))
{
    const char *const *stored = filtered_strings[_i].stored, *const *wanted = filtered_strings[_i].expected;
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, "a:string n:long",
                test_json("[{'__time':1,'a':%s,'n':1},{'__time':2,'a':%s,'n':0},{'__time':3,'a':%s,'n':1}]", stored[0],
                          stored[1], stored[2]),
                NULL);
    struct json *rows = merged_rows(FILTER("{'type':'selector','dimension':'n','value':'1'}"), payloads);
    struct json *expected = test_json("[{'__time':1709251200001,'a':%s,'n':1},{'__time':1709251200003,'a':%s,'n':1}]",
                                      wanted[0], wanted[1]);
    assert_same_rows(rows, expected);
    json_free(expected);
    json_free(rows);
    json_free(payloads);
}

/* Of 600 rows in each of two days: how many times and how many notes differ, and the buckets that the day gets. */
static const struct {
    int times, notes, buckets;
} distinct_days[][2] = {
    {{600, 1, 6}, {600, 600, 6}},
    {{1, 600, 6}, {200, 200, 2}},
    {{600, 600, 6}, {100, 300, 3}},
    {{1, 1, 1}, {600, 1, 6}},
};

TEST_EACH(hash_buckets_go_by_the_distinct_rows_whichever_column_they_differ_in, COUNT_OF(distinct_days))
{
    static const char *const days[] = {DAY_ONE, "2024-03-02T00:00:00.000Z/2024-03-03T00:00:00.000Z"};
    struct json *payloads = json_new_array();
    for (int day = 0; day < 2; day++) {
        struct json *rows = json_new_array();
        for (int row = 0; row < 600; row++)
            json_append(rows, test_json("{'__time':%d,'note':'%0999d'}",
                                        day * (int)DAY_MS + row % distinct_days[_i][day].times,
                                        row % distinct_days[_i][day].notes));
        add_segment(payloads, days[day], "note:string", rows, NULL);
    }
    struct json *task = test_json("{'granularitySpec':{'segmentGranularity':'DAY'},"
                                  "'tuningConfig':{'partitionsSpec':{'type':'hashed','targetRowsPerSegment':100}}}");
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    JSON_EACH(output, trial.outputs) {
        int day = strcmp(json_get_string(output, "interval", ""), DAY_ONE) != 0;
        ck_assert_int_eq(json_get_int64(json_get(output, "shardSpec"), "numBuckets", 0),
                         distinct_days[_i][day].buckets);
    }
    ck_assert_int_eq(trial.totals.rows_out, 1200);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

TEST(a_segment_without_rows_adds_only_its_columns)
{
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, "a:string", test_json("[]"), NULL);
    add_segment(payloads, DAY_ONE, "b:long", test_json("[{'__time':1,'b':2}]"), NULL);
    struct json *rows = merged_rows(PARTITIONS("{'type':'hashed','numShards':2}"), payloads);
    struct json *expected = test_json("[{'__time':1709251200001,'a':null,'b':2}]");
    assert_same_rows(rows, expected);
    json_free(expected);
    json_free(rows);
    json_free(payloads);
}

static const struct complex_case {
    const char *name;
    const char *dimension;
} complex_cases[] = {{"sketches-compressed", "group"}, {"hyper-unique", "group"}, {"first-last", "fruit"}};

/* Either half is some rows picked out of each input, whose cells must outlive the rest. */
TEST_EACH(complex_metrics_are_the_same_in_two_halves_as_in_one, COUNT_OF(complex_cases))
{
    struct json *json = load_case(test_case_unpack(complex_cases[_i].name));
    const char *dimension = complex_cases[_i].dimension;
    struct json *whole = merged_rows("{}", json_get(json, "segments"));
    const char *value = json_get_string(json_at(whole, 1), dimension, "");
    char *is = mem_printf(FILTER("{'type':'selector','dimension':'%s','value':'%s'}"), dimension, value);
    char *is_not =
        mem_printf(FILTER("{'type':'not','field':{'type':'in','dimension':'%s','values':['%s']}}"), dimension, value);
    struct json *halves = merged_rows(is, json_get(json, "segments"));
    ck_assert(json_count(halves) > 0 && json_count(halves) < json_count(whole));
    move_items(halves, merged_rows(is_not, json_get(json, "segments")));
    assert_same_rows(halves, whole);
    mem_free(is);
    mem_free(is_not);
    json_free(halves);
    json_free(whole);
    json_free(json);
}

#define HLL(settings) "{'metricsSpec':[{'type':'HLLSketchBuild','name':'hll6','fieldName':'raw'," settings "}]}"

TEST(a_sketch_that_is_asked_for_as_it_is_stored_is_copied)
{
    struct json *json = load_case(test_case_unpack("sketches-compressed"));
    struct json *inferred = merged_rows("{}", json_get(json, "segments"));
    struct json *asked = merged_rows(HLL("'lgK':10,'tgtHllType':'HLL_6','round':true"), json_get(json, "segments"));
    ck_assert_uint_eq(json_count(asked), json_count(inferred));
    int sketch_count = 0;
    for (const struct json *a = json_first(asked), *b = json_first(inferred); a != NULL;
         a = json_next(a), b = json_next(b)) {
        ck_assert_pstr_eq(json_get_string(a, "hll6", NULL), json_get_string(b, "hll6", NULL));
        sketch_count += json_get(a, "hll6") != NULL;
    }
    ck_assert_int_gt(sketch_count, 0);
    json_free(asked);
    json_free(inferred);
    json_free(json);
}

static const char *const misuses[][2] = {
    {"{'metricsSpec':[{'type':'HLLSketchMerge','name':'m','fieldName':'theta'}]}", "of a column of type thetaSketch"},
    {FILTER("{'type':'null','column':'theta'}"), "a filter on a complex column"},
    {"{'metricsSpec':[],'dimensionsSpec':{'dimensions':['theta']}}", "a complex column as a dimension"},
    {"{'metricsSpec':[{'type':'longSum','name':'m','fieldName':'theta'}]}", "can't become strings or numbers"},
};

TEST_EACH(a_sketch_is_not_made_into_anything_else, COUNT_OF(misuses))
{
    struct json *json = load_case(test_case_unpack("sketches-compressed")), *task = test_json("%s", misuses[_i][0]);
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, json_get(json, "segments")) && trial.err.kind == ERROR_UNSUPPORTED);
    ck_assert_contains(trial.err.message, misuses[_i][1]);
    json_free(task);
    json_free(json);
}

TEST(a_row_from_a_segment_without_sketches_gets_empty_ones)
{
    struct json *json = load_case(test_case_unpack("sketches-compressed"));
    struct json *payloads = json_member(json, "segments");
    struct json *added = add_segment(payloads, DAY_ONE, "group:string", test_json("[{'__time':86399999}]"), NULL);
    json_set(added, "version", json_copy(json_get(json_first(payloads), "version")));
    struct json *rows = merged_rows("{}", payloads);
    const struct json *last = json_at(rows, json_count(rows) - 1);
    ck_assert(json_get(last, "group") == NULL && json_get(last, "hll") == NULL);
    ck_assert_str_eq(json_get_string(last, "theta", ""), "AQMDAAAeAAA=");
    ck_assert_str_eq(json_get_string(last, "quantiles", ""), "AQMIHoAAAAA=");
    json_free(rows);
    json_free(json);
}
