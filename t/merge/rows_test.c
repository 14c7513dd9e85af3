/* The rows that come out where a case's own config does not lead: odd inputs, and complex metrics that are moved. */
#include "t/merge/support.h"

/* The caller owns the rows. */
static cJSON *merged_rows(const char *task_text, const cJSON *payloads)
{
    cJSON *task = test_json("%s", task_text);
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    cJSON *rows = trial_rows(&trial);
    trial_free(&trial);
    cJSON_Delete(task);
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
    cJSON *payloads = cJSON_CreateArray();
    add_segment(payloads, DAY_ONE, change->column, test_json("[{'__time':1,'a':%s}]", change->value), change->metadata);
    cJSON *rows = merged_rows(change->task, payloads);
    cJSON *expected = test_json("[{'__time':1709251200001,'a':%s}]", change->expected);
    assert_same_rows(rows, expected);
    cJSON_Delete(expected);
    cJSON_Delete(rows);
    cJSON_Delete(payloads);
}

TEST(a_segment_without_rows_adds_only_its_columns)
{
    cJSON *payloads = cJSON_CreateArray();
    add_segment(payloads, DAY_ONE, "a:string", test_json("[]"), NULL);
    add_segment(payloads, DAY_ONE, "b:long", test_json("[{'__time':1,'b':2}]"), NULL);
    cJSON *rows = merged_rows(PARTITIONS("{'type':'hashed','numShards':2}"), payloads);
    cJSON *expected = test_json("[{'__time':1709251200001,'a':null,'b':2}]");
    assert_same_rows(rows, expected);
    cJSON_Delete(expected);
    cJSON_Delete(rows);
    cJSON_Delete(payloads);
}

static const struct complex_case {
    const char *name;
    const char *dimension;
} complex_cases[] = {{"sketches-compressed", "group"}, {"hyper-unique", "group"}, {"first-last", "fruit"}};

/* Either half is some rows picked out of each input, whose cells must outlive the rest. */
TEST_EACH(complex_metrics_are_the_same_in_two_halves_as_in_one, COUNT_OF(complex_cases))
{
    cJSON *json = load_case(test_case_unpack(complex_cases[_i].name));
    const char *dimension = complex_cases[_i].dimension;
    cJSON *whole = merged_rows("{}", json_get(json, "segments"));
    const char *value = json_get_string(cJSON_GetArrayItem(whole, 1), dimension, "");
    char *is = mem_printf(FILTER("{'type':'selector','dimension':'%s','value':'%s'}"), dimension, value);
    char *is_not =
        mem_printf(FILTER("{'type':'not','field':{'type':'in','dimension':'%s','values':['%s']}}"), dimension, value);
    cJSON *halves = merged_rows(is, json_get(json, "segments"));
    ck_assert(cJSON_GetArraySize(halves) > 0 && cJSON_GetArraySize(halves) < cJSON_GetArraySize(whole));
    move_items(halves, merged_rows(is_not, json_get(json, "segments")));
    assert_same_rows(halves, whole);
    free(is);
    free(is_not);
    cJSON_Delete(halves);
    cJSON_Delete(whole);
    cJSON_Delete(json);
}

#define HLL(settings) "{'metricsSpec':[{'type':'HLLSketchBuild','name':'hll6','fieldName':'raw'," settings "}]}"

TEST(a_sketch_that_is_asked_for_as_it_is_stored_is_copied)
{
    cJSON *json = load_case(test_case_unpack("sketches-compressed"));
    cJSON *inferred = merged_rows("{}", json_get(json, "segments"));
    cJSON *asked = merged_rows(HLL("'lgK':10,'tgtHllType':'HLL_6','round':true"), json_get(json, "segments"));
    ck_assert_int_eq(cJSON_GetArraySize(asked), cJSON_GetArraySize(inferred));
    int sketch_count = 0;
    for (const cJSON *a = asked->child, *b = inferred->child; a != NULL; a = a->next, b = b->next) {
        ck_assert_pstr_eq(json_get_string(a, "hll6", NULL), json_get_string(b, "hll6", NULL));
        sketch_count += json_get(a, "hll6") != NULL;
    }
    ck_assert_int_gt(sketch_count, 0);
    cJSON_Delete(asked);
    cJSON_Delete(inferred);
    cJSON_Delete(json);
}

static const char *const misuses[][2] = {
    {HLL("'lgK':11,'tgtHllType':'HLL_6'"), "lacks this sketch with these settings"},
    {FILTER("{'type':'null','column':'theta'}"), "a filter on a complex column"},
    {"{'metricsSpec':[],'dimensionsSpec':{'dimensions':['theta']}}", "a complex column as a dimension"},
    {"{'metricsSpec':[{'type':'longSum','name':'m','fieldName':'theta'}]}", "can't become strings or numbers"},
};

TEST_EACH(a_sketch_is_not_made_into_anything_else, COUNT_OF(misuses))
{
    cJSON *json = load_case(test_case_unpack("sketches-compressed")), *task = test_json("%s", misuses[_i][0]);
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, json_get(json, "segments")) && trial.err.kind == ERROR_UNSUPPORTED);
    ck_assert_contains(trial.err.message, misuses[_i][1]);
    cJSON_Delete(task);
    cJSON_Delete(json);
}

TEST(a_row_from_a_segment_without_sketches_gets_empty_ones)
{
    cJSON *json = load_case(test_case_unpack("sketches-compressed"));
    cJSON *payloads = cJSON_GetObjectItem(json, "segments");
    cJSON *added = add_segment(payloads, DAY_ONE, "group:string", test_json("[{'__time':86399999}]"), NULL);
    json_set(added, "version", json_copy(json_get(payloads->child, "version")));
    cJSON *rows = merged_rows("{}", payloads);
    const cJSON *last = cJSON_GetArrayItem(rows, cJSON_GetArraySize(rows) - 1);
    ck_assert(json_get(last, "group") == NULL && json_get(last, "hll") == NULL);
    ck_assert_str_eq(json_get_string(last, "theta", ""), "AQMDAAAeAAA=");
    ck_assert_str_eq(json_get_string(last, "quantiles", ""), "AQMIHoAAAAA=");
    cJSON_Delete(rows);
    cJSON_Delete(json);
}
