#include "segment/wanted.h"
#include "t/support/test.h"

/* clang-format off */
#define TUNING(key, spec) "{'tuningConfig':{'" key "':{" spec "}}}"
#define STORED(key, spec) "{'" key "':{" spec "}}"
#define FILTER(spec) "{'transformSpec':{'filter':{" spec "}}}"
#define DIMENSIONS(list) "{'dimensionsSpec':{'dimensions':[" list "]}}"
#define METRIC(spec) "{'metricsSpec':[{'name':'m'," spec "}]}"
#define FRONT_CODED(more) "'stringDictionaryEncoding':{'type':'frontCoded'" more "}"

static const struct {
    const char *config;
    const char *state;
    const char *differences;
    const char *cluster_index;
} judgements[] = {
    {TUNING("partitionsSpec", "'type':'range','partitionDimensions':['a'],'targetRowsPerSegment':'1_200'"),
     STORED("partitionsSpec", "'type':'range','partitionDimensions':['a'],'targetRowsPerSegment':1000"),
     .differences = "partitionsSpec.targetRowsPerSegment: 1000 -> 1200;"},
    {TUNING("partitionsSpec", "'numShards':2"), STORED("partitionsSpec", "'type':'dynamic'"),
     .differences = "partitionsSpec.type: \"dynamic\" -> \"hashed\";"},
    {"{'maxRowsPerSegment':9}", STORED("partitionsSpec", "'type':'dynamic','maxRowsPerSegment':9"), .differences = ""},
    {"{}", STORED("indexSpec", "'metadataCompression':'zstd'"), .differences = ""},
    {"{}", STORED("indexSpec", "'metadataCompression':'lz4'"),
     .differences = "indexSpec.metadataCompression: \"lz4\" -> null;"},
    {TUNING("indexSpec", FRONT_CODED("")), STORED("indexSpec", FRONT_CODED(",'formatVersion':0")), .differences = ""},
    {TUNING("indexSpec", FRONT_CODED(",'formatVersion':1")), STORED("indexSpec", FRONT_CODED(",'formatVersion':0")),
     .differences = "indexSpec.stringDictionaryEncoding.formatVersion: 0 -> 1;"},
    {"{}", STORED("indexSpec", "'metricCompression':'lz4'"), "indexSpec.metricCompression: \"lz4\" -> \"zstd\";",
     "{'metricCompression':'zstd','jsonCompression':'zstd'}"},
    {"{'granularitySpec':{'segmentGranularity':'HOUR','queryGranularity':'minute','rollup':'yes'}}", "{}",
     .differences = "granularitySpec.queryGranularity: null -> \"MINUTE\";granularitySpec.rollup: null -> true;"},
    {"{'granularitySpec':{'segmentGranularity':'DAY','queryGranularity':'HOUR','rollup':true}}",
     "{'segmentGranularitySpec':{'segmentGranularity':'WEEK'},'baseTable':{'virtualColumns':[{'name':"
     "'__virtualGranularity','expression':'timestamp_floor(__time,\\u0027PT1H\\u0027,null,\\u0027UTC\\u0027)'}]}}",
     .differences = "granularitySpec.segmentGranularity: \"WEEK\" -> \"DAY\";"},
    {DIMENSIONS("'b','a'"), DIMENSIONS("'a','b'"),
     .differences = "dimensionsSpec.dimensions: [\"a\",\"b\"] -> [\"b\",\"a\"];"},
    {DIMENSIONS(""), DIMENSIONS("'a'"), .differences = "dimensionsSpec.dimensions: [\"a\"] -> [];"},
    {DIMENSIONS("{'name':'a','createBitmapIndex':false}"), DIMENSIONS("'a'"),
     .differences = "dimensionsSpec.dimensions.a.createBitmapIndex: true -> false;"},
    {DIMENSIONS("{'name':'a','maxStringLength':5}"), DIMENSIONS("'a'"), .differences = ""},
    {"{'metricsSpec':[]}", METRIC("'type':'count'"), .differences = ""},
    {METRIC("'type':'HLLSketchBuild','fieldName':'a','round':false"),
     METRIC("'type':'HLLSketchBuild','fieldName':'a','lgK':14,'tgtHllType':'HLL_4'"),
     .differences = "metricsSpec.m.lgK: 14 -> 12;"},
    {METRIC("'type':'extension','k':1,'off':false"), METRIC("'type':'extension','k':1.0,'more':2"), .differences = ""},
    {METRIC("'type':'extension','k':2"), METRIC("'type':'extension','k':1"), .differences = "metricsSpec.m.k: 1 -> 2;"},
    {FILTER("'type':'equals','column':'a','matchValueType':'double','matchValue':'10'"),
     FILTER("'type':'equals','column':'a','matchValueType':'DOUBLE','matchValue':10.0"), .differences = ""},
    {FILTER("'type':null,'column':'a'"), FILTER("'type':'null','column':'a'"), .differences = ""},
    {FILTER("'type':'true'"), "{}", .differences = "transformSpec.filter: null -> {\"type\":\"true\"};"},
    {"{'transformSpec':{}}", FILTER("'type':'true'"), .differences = ""},
    {METRIC("'type':'arrayOfDoublesSketch','fieldName':'a','metricColumns':['x','y']"),
     METRIC("'type':'arrayOfDoublesSketch','fieldName':'a','metricColumns':['x','y'],'numberOfValues':2"),
     .differences = ""},
    {FILTER("'type':false"), FILTER("'type':'false'"), .differences = ""},
    {TUNING("partitionsSpec", "'type':'range','partitionDimensions':['a'],'targetRowsPerSegment':20"),
     STORED("partitionsSpec", "'type':'range','partitionDimensions':['a'],'maxRowsPerSegment':11"),
     .differences = "partitionsSpec.maxRowsPerSegment: 11 -> 30;"},
    {"{'granularitySpec':{'segmentGranularity':'HOUR'}}", STORED("granularitySpec", "'type':'arbitrary'"),
     .differences = ""},
    {"{'granularitySpec':{'queryGranularity':{'type':'duration','duration':1000}}}",
     STORED("granularitySpec", "'queryGranularity':'MINUTE'"),
     .differences = "granularitySpec.queryGranularity: \"MINUTE\" -> "
                    "{\"type\":\"duration\",\"duration\":1000,\"origin\":\"1970-01-01T00:00:00.000Z\"};"},
    {DIMENSIONS("'a'"), DIMENSIONS("{'name':'a','columnFormatSpec':{'maxStringLength':5}}"),
     "dimensionsSpec.dimensions.a.columnFormatSpec.maxStringLength: 5 -> 9;",
     "{'stringColumnFormatSpec':{'maxStringLength':9}}"},
    {"{'baseTable':{'x':1}}", "{'baseTable':{'x':2,'virtualColumns':[{'name':'v'}]}}",
     .differences = "baseTable.x: 2 -> 1;"},
    {"{'projections':[]}", "{}", .differences = "projections: null -> [];"},
};

static const char *const faults[][3] = {
    {TUNING("partitionsSpec", "'type':'ranged'"), "tuningConfig.partitionsSpec.type", "dynamic, hashed, range"},
    {TUNING("partitionsSpec", "'numShards':2,'maxRowsPerSegment':5"), "tuningConfig.partitionsSpec", "only one"},
    {TUNING("partitionsSpec", "'numShards':0"), "tuningConfig.partitionsSpec.numShards", "above 0"},
    {TUNING("partitionsSpec", "'type':'range','partitionDimensions':['a']"), "tuningConfig.partitionsSpec", "exactly one"},
    {TUNING("partitionsSpec", "'type':'range','partitionDimensions':[]"),
     "tuningConfig.partitionsSpec.partitionDimensions", "at least one"},
    {TUNING("partitionsSpec", "'type':'dynamic','maxRowsPerSegment':3000000000"),
     "tuningConfig.partitionsSpec.maxRowsPerSegment", "at most"},
    {TUNING("partitionsSpec", "'numShards':3000000000"), "tuningConfig.partitionsSpec.numShards", "at most"},
    {TUNING("partitionsSpec", "'type':'range','partitionDimensions':['a'],'targetRowsPerSegment':2000000000"),
     "tuningConfig.partitionsSpec.targetRowsPerSegment", "at most 1431655764"},
    {TUNING("partitionsSpec", "'targetRowsPerSegment':5,'targetPartitionSize':5"),
     "tuningConfig.partitionsSpec.targetPartitionSize", "older name for targetRowsPerSegment"},
    {FILTER("'dimension':'a'"), "transformSpec.filter", "type is missing"},
    {FILTER("'type':'equals','column':'a','matchValueType':'int','matchValue':1"),
     "transformSpec.filter.matchValueType", "not \"INT\""},
    {FILTER("'type':'inType','column':'a','matchValueType':'int','values':[1]"),
     "transformSpec.filter.matchValueType", "LONG"},
    {DIMENSIONS("{'type':'auto','name':'a','castToType':'text'}"), "dimensionsSpec.dimensions.0.castToType", "STRING"},
    {"{'maxRowsPerSegment':5.000}", "maxRowsPerSegment", "5.000"},
    {"{'maxRowsPerSegment':'5,000,000'}", "maxRowsPerSegment", "5,000,000"},
    {TUNING("indexSpec", "'metricCompression':'gzip'"), "tuningConfig.indexSpec.metricCompression", "zstd"},
    {TUNING("indexSpec", FRONT_CODED(",'bucketSize':5")),
     "tuningConfig.indexSpec.stringDictionaryEncoding.bucketSize", "power of two"},
    {"{'granularitySpec':{'segmentGranularity':'daily'}}", "granularitySpec.segmentGranularity", "daily"},
    {"{'granularitySpec':{'segmentGranularity':'none'}}", "granularitySpec.segmentGranularity", "millisecond"},
    {DIMENSIONS("'a','b',{'name':'a'}"), "dimensionsSpec.dimensions.2", "twice"},
    {METRIC("'type':'longSum'"), "metricsSpec.0", "fieldName"},
    {FILTER("'type':'not','field':{'type':'bound','dimension':'a'}"), "transformSpec.filter.field", "lower"},
    {"{'projections':[{'name':'p'}]}", "projections.0", "groupingColumns"},
    {"{'tuningConfig':[]}", "tuningConfig", "a mapping"},
};
/* clang-format on */

static struct wanted_state *wanted_of(const char *config_text, const char *cluster_index_text)
{
    struct error err;
    struct key_path where;
    struct json *config = test_json("%s", config_text);
    struct json *cluster_index = cluster_index_text != NULL ? test_json("%s", cluster_index_text) : NULL;
    struct wanted_state *wanted = wanted_state_new("wiki", config, cluster_index, &where, &err);
    ck_assert_ok(wanted != NULL);
    json_free(config);
    json_free(cluster_index);
    return wanted;
}

static void assert_differences(const struct wanted_state *wanted, const struct json *json, const char *expected)
{
    struct error err;
    struct arena arena = {0};
    struct buffer text = {0};
    struct state_pool *pool = state_pool_new();
    const struct compaction_state *state = state_pool_intern(pool, json, NULL, &err);
    ck_assert_ok(state != NULL);
    struct difference_list list = wanted_state_compare(wanted, state, &arena);
    for (const struct difference *item = list.items; item < list.items + list.count; item++)
        buffer_printf(&text, "%s: %s -> %s;", item->field, item->actual, item->wanted);
    ck_assert_str_eq(buffer_text(&text), expected);
    state_release(state);
    state_pool_release(pool);
    buffer_free(&text);
    arena_free(&arena);
}

TEST_EACH(a_state_is_judged_by_the_config_and_the_specs_satisfy_it, COUNT_OF(judgements))
{
    struct wanted_state *wanted = wanted_of(judgements[_i].config, judgements[_i].cluster_index);
    struct json *state = test_json("%s", judgements[_i].state);
    assert_differences(wanted, state, judgements[_i].differences);
    assert_differences(wanted, wanted->specs, "");
    json_free(state);
    wanted_state_free(wanted);
}

TEST_EACH(a_fault_names_its_place_and_cause, COUNT_OF(faults))
{
    struct error err;
    struct key_path where;
    struct json *config = test_json("%s", faults[_i][0]);
    ck_assert_ptr_null(wanted_state_new("wiki", config, NULL, &where, &err));
    ck_assert_int_eq(err.kind, ERROR_CONFIG);
    ck_assert_str_eq(where.text, faults[_i][1]);
    ck_assert_contains(err.message, faults[_i][2]);
    json_free(config);
}

TEST(an_unknown_key_is_listed_and_reaches_druid_exactly)
{
    struct wanted_state *wanted = wanted_of(TUNING("indexSpec", "'later':9007199254740993"), NULL);
    ck_assert_uint_eq(wanted->unknown.count, 1);
    ck_assert_str_eq(wanted->unknown.items[0].where.text, "tuningConfig.indexSpec.later");
    ck_assert_int_eq(json_get_int64(json_get(wanted->specs, "indexSpec"), "later", 0), 9007199254740993);
    wanted_state_free(wanted);
}

TEST(the_fingerprint_follows_meaning_not_spelling)
{
    struct wanted_state *first = wanted_of("{'granularitySpec':{'segmentGranularity':'day'},'taskPriority':1}", NULL);
    struct wanted_state *same = wanted_of("{'tuningConfig':{'indexSpec':{'longEncoding':'LONGS'}},'metricsSpec':[],"
                                          "'granularitySpec':{'segmentGranularity':{'type':'period','period':'P1D'}}}",
                                          NULL);
    struct wanted_state *other = wanted_of("{'granularitySpec':{'segmentGranularity':'day','rollup':true}}", NULL);
    ck_assert_str_eq(first->fingerprint.hex, same->fingerprint.hex);
    ck_assert_str_ne(first->fingerprint.hex, other->fingerprint.hex);
    wanted_state_free(first);
    wanted_state_free(same);
    wanted_state_free(other);
}
