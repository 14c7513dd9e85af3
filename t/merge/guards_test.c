/* Declines, limits, damage and verification. */
#include "common/file.h"
#include "common/text.h"
#include "t/merge/support.h"

#include <stdio.h>
#include <unistd.h>

#define COLUMNS "city:string n:long total:longSum"
#define FIRST_ID "d_2024-03-01T00:00:00.000Z_2024-03-02T00:00:00.000Z_1"
#define MIB (INT64_C(1) << 20)

static struct json *two_small_segments(void)
{
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, COLUMNS,
                test_json("[{'__time':1,'city':'Accra','n':1,'total':5},{'__time':3,'city':'+7','n':3,'total':6}]"),
                NULL);
    add_segment(payloads, DAY_ONE, COLUMNS, test_json("[{'__time':1,'city':'Accra','n':1,'total':7}]"), NULL);
    return payloads;
}

static struct trial run_failing(struct trial trial, const char *task_text, struct json *payloads)
{
    struct json *task = test_json("%s", task_text);
    ck_assert_msg(!trial_run(&trial, task, payloads), "%s succeeded", task_text);
    json_free(task);
    json_free(payloads);
    return trial;
}

static const struct decline {
    bool needs_files; /* else merge_accepts() knows */
    const char *task;
    const char *reason;
} declines[] = {
    {false, "{'projections':[{'name':'p'}]}", "projection \"p\": set groupingColumns"},
    {false, "{'dimensionsSpec':{'dimensions':[],'dimensionExclusions':['city']}}", "dimensionExclusions"},
    {false, "{'dimensionsSpec':{'dimensions':[{'name':'j','type':'xml'}]}}", "dimension \"j\": the type \"xml\""},
    {false, "{'dimensionsSpec':{'dimensions':[{'name':'j','type':'json','formatVersion':4}]}}", "formatVersion"},
    {false, "{'dimensionsSpec':{'dimensions':[{'name':'j','type':'auto','castToType':'COMPLEX<x>'}]}}", "castToType"},
    {false, "{'dimensionsSpec':{'dimensions':[{'name':'j','type':'auto','columnFormatSpec':{'new':1}}]}}", "\"new\""},
    {false, "{'dimensionsSpec':{'dimensions':[{'name':'city','columnFormatSpec':{'maxStringLength':3}}]}}",
     "columnFormatSpec"},
    {true, "{'dimensionsSpec':{'dimensions':[]},'metricsSpec':[]}",
     "discovery would make metric \"total\" a dimension"},
    {false, "{'dimensionsSpec':{'dimensions':[{'name':'city','maxStringLength':3}]}}", "maxStringLength"},
    {false, "{'dimensionsSpec':{'dimensions':['city',{'name':'__time','type':'long'}]}}", "forceSegmentSortByTime"},
    {false, "{'metricsSpec':[{'type':'longAny','name':'m','fieldName':'n'}]}", "the aggregator \"longAny\""},
    {false, "{'metricsSpec':[{'type':'longSum','name':'m','expression':'n + 1'}]}", "fieldName"},
    {false, "{'metricsSpec':[{'type':'longLast','name':'m','fieldName':'n','timeColumn':'n'}]}", "timeColumn"},
    {false, FILTER("{'type':'not','field':{'type':'search','dimension':'city'}}"), "the filter \"search\""},
    {false, FILTER("{'type':'selector','dimension':'city','extractionFn':{'type':'lower'}}"), "extractionFn"},
    {false, FILTER("{'type':'bound','dimension':'city','lower':'a','ordering':'strlen'}"), "orderings"},
    {false, FILTER("{'type':'equals','column':'n','matchValueType':'LONG','matchValue':1.5}"), "1.5 as a LONG"},
    {false, FILTER("{'type':'selector','dimension':'city','value':true}"), "only strings and numbers"},
    {false, FILTER("{'type':'selector','value':'a'}"), "it has no dimension"},
    {false, FILTER("{'type':'equals','column':'n','matchValueType':'LONG'}"), "it has no matchValue"},
    {false, FILTER("{'type':'equals','column':'n','matchValue':1}"), "it has no matchValueType"},
    {false, FILTER("{'type':'in','dimension':'city','values':[]}"), "it has no values"},
    {false, FILTER("{'type':'bound','dimension':'city'}"), "neither a lower nor an upper bound"},
    {false, FILTER("{'type':'bound','dimension':'city','lower':'a','lowerStrict':'true'}"), "neither true nor false"},
    {false, FILTER("{'type':'range','column':'n','matchValueType':'STRING','lower':1}"), "1 as a STRING"},
    {false, FILTER("{'type':'or','fields':[{'type':'and','fields':[]}]}"), "\"and\" with no fields"},
    {false, "{'transformSpec':{'transforms':[{'name':'x'}]}}", "transformSpec: the setting \"transforms\""},
    {false, "{'baseTable':{}}", "baseTable"},
    {false, "{'dimensionsSpec':{'dimensions':['__time']}}", "its name, type or multiValueHandling"},
    {false, "{'metricsSpec':[{'type':'longSum','name':'m','fieldName':'n','scale':2}]}", "its setting \"scale\""},
    {false, "{'metricsSpec':[{'type':'stringLast','name':'m','fieldName':'city','maxStringBytes':'many'}]}",
     "maxStringBytes: expected a whole number"},
    {false,
     "{'metricsSpec':[{'type':'count','name':'total'}],"
     "'tuningConfig':{'appendableIndexSpec':{'preserveExistingMetrics':'true'}}}",
     "must be true or false"},
    {false, PARTITIONS("{'type':'sharded'}"), "the partitionsSpec \"sharded\""},
    {false, PARTITIONS("{'type':'hashed','partitionFunction':'crc'}"), "the partitionFunction \"crc\""},
    {false, PARTITIONS("{'type':'single_dim','targetRowsPerSegment':1}"), "has no name"},
    {false, PARTITIONS("{'type':'range','partitionDimensions':['city']}"), "one of targetRowsPerSegment and"},
    {false, "{'granularitySpec':{'segmentGranularity':'MONTH'}}", "crosses the edge"},
    {true, FILTER("{'type':'not','field':{'type':'selector','dimension':'n','value':'+1'}}"), "needs a conversion"},
    {true, FILTER("{'type':'selector','dimension':'n','value':'1.00000000000000001'}"), "needs a conversion"},
    {true, FILTER("{'type':'equals','column':'n','matchValueType':'DOUBLE','matchValue':1e16}"), "needs a conversion"},
    {true, FILTER("{'type':'range','column':'n','matchValueType':'LONG','upper':9007199254740993}"),
     "needs a conversion"},
    {true, "{'metricsSpec':[{'type':'longSum','name':'m','fieldName':'city'}]}", "no plain number"},
    {true, FILTER("{'type':'bound','dimension':'city','lower':'5','ordering':'numeric'}"),
     "segment " FIRST_ID ": column \"city\""},
    {true, "{'dimensionsSpec':{'dimensions':[{'name':'city','type':'long'}]}}", "no plain number"},
    {true, "{'metricsSpec':[{'type':'count','name':'n'}]}", "column \"n\" is named twice"},
    {true, "{'metricsSpec':[{'type':'HLLSketchMerge','name':'t','fieldName':'city'}]}", "takes only sketches"},
    {true, PARTITIONS("{'type':'range','targetRowsPerSegment':1,'partitionDimensions':['n']}"), "no string"},
    {true, PARTITIONS("{'type':'hashed','numShards':2,'partitionDimensions':['total']}"), "no dimension"},
};

TEST_EACH(what_cannot_be_done_exactly_is_declined, COUNT_OF(declines))
{
    struct trial trial = run_failing((struct trial){.interval = DAY_ONE}, declines[_i].task, two_small_segments());
    ck_assert_contains(trial.err.message, declines[_i].reason);
    ck_assert_int_eq(trial.err.kind, ERROR_UNSUPPORTED);
    ck_assert(trial.accepted == declines[_i].needs_files);
}

#define AGGREGATOR(type, field) "'aggregators':[{'type':'" type "','name':'a','fieldName':'" field "'}]"

/* One segment of one row, with a column "a". */
static const struct odd_input {
    const char *column;
    const char *value;
    const char *metadata;
    const char *task;
    const char *reason;
} odd_inputs[] = {
    {"a:long", "1", "null", "{}", "has no metadata; set rollup"},
    {"a:long", "1", "'ordering':[{'columnName':'a','order':'descending'}]", "{}", "descending order"},
    {"a:longSum", "1", AGGREGATOR("longSum", "b"), "{}", "does not read the metric itself"},
    {"a:longSum", "1", AGGREGATOR("HLLSketchMerge", "a"), "{}", "holds no values of HLLSketchMerge"},
    {"a:json", "[1,2]", NULL, "{'dimensionsSpec':{'dimensions':[{'name':'a','type':'long'}]}}", "holds arrays"},
    {"a:json", "[1,2]", NULL, "{'metricsSpec':[{'type':'longSum','name':'m','fieldName':'a'}]}", "it is ARRAY<LONG>"},
    {"a:json", "{'k':2e23}", NULL, PARTITIONS("{'type':'hashed','numShards':2}"), "releases of Java differ"},
    {"a:string", "['x','y']", NULL, "{'metricsSpec':[{'type':'stringLast','name':'m','fieldName':'a'}]}", "of a list"},
    {"a:string", "['x',null]", NULL, "{'metricsSpec':[{'type':'hyperUnique','name':'m','fieldName':'a'}]}",
     "null in a list"},
    {"a:double", "2e23", NULL, "{'dimensionsSpec':{'dimensions':['a']}}", "releases of Java differ"},
    {"a:double", "2e23", NULL, PARTITIONS("{'type':'hashed','numShards':2,'partitionDimensions':['a']}"),
     "the release of Java"},
};

TEST_EACH(an_input_whose_fate_in_druid_is_uncertain_is_declined_by_name, COUNT_OF(odd_inputs))
{
    const struct odd_input *odd = &odd_inputs[_i];
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, odd->column, test_json("[{'__time':1,'a':%s}]", odd->value), odd->metadata);
    struct trial trial = run_failing((struct trial){0}, odd->task, payloads);
    ck_assert_contains(trial.err.message, odd->reason);
    ck_assert_contains(trial.err.message, "segment " FIRST_ID);
    ck_assert_int_eq(trial.err.kind, ERROR_UNSUPPORTED);
}

TEST(chunks_apart_need_a_segment_granularity)
{
    struct json *payloads = two_small_segments();
    add_segment(payloads, "2024-03-02/P1D", "", test_json("[{'__time':86400000}]"), NULL);
    struct trial trial = run_failing((struct trial){0}, "{}", payloads);
    ck_assert_contains(trial.err.message, "need a segmentGranularity");
}

TEST(inputs_that_disagree_are_declined)
{
    static const char *const pairs[][3] = {
        {"a:longSum", "a:longMax", "conflicts with another segment's longSum"},
        {"a:long", "a:longSum", "named twice"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct json *payloads = json_new_array();
        add_segment(payloads, DAY_ONE, pairs[i][0], test_json("[{'__time':1}]"), NULL);
        add_segment(payloads, DAY_ONE, pairs[i][1], test_json("[{'__time':1,'a':2}]"), NULL);
        struct trial trial = run_failing((struct trial){0}, "{}", payloads);
        ck_assert_contains(trial.err.message, pairs[i][2]);
        ck_assert_int_eq(trial.err.kind, ERROR_UNSUPPORTED);
    }
}

TEST(a_chunk_left_without_rows_gets_a_tombstone)
{
    struct json *payloads = two_small_segments(), *task = test_json(FILTER("{'type':'null','column':'city'}"));
    struct trial trial = {0};
    ck_assert(trial_run(&trial, task, payloads));
    ck_assert_uint_eq(json_count(trial.outputs), 1);
    ck_assert_str_eq(json_get_string(json_get(json_first(trial.outputs), "shardSpec"), "type", ""), "tombstone");
    ck_assert_str_eq(json_get_string(json_first(trial.outputs), "interval", ""), DAY_ONE);
    ck_assert_int_eq(trial.totals.rows_filtered, 3);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

TEST(damage_is_blamed_on_its_segment)
{
    struct json *payloads = two_small_segments();
    char *path = mem_printf("%s/00000.smoosh", payload_path(json_next(json_first(payloads))));
    ck_assert_int_eq(truncate(path, 100), 0);
    mem_free(path);
    struct trial trial = run_failing((struct trial){0}, "{}", payloads);
    ck_assert_contains(trial.err.message, "segment " FIRST_ID "_1: ");
    ck_assert_int_eq(trial.err.kind, ERROR_CORRUPT);

    /* The times are first read for the sort, or else to route the rows. */
    const char *tasks[] = {"{}", "{'granularitySpec':{'queryGranularity':'HOUR'}}"};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        payloads = json_new_array();
        add_segment(payloads, DAY_ONE, "", test_json("[{'__time':-1}]"), NULL);
        trial = run_failing((struct trial){0}, tasks[i], payloads);
        ck_assert_contains(trial.err.message, "segment " FIRST_ID ": the time of row 0 lies outside its interval");
    }
}

static struct json *many_rows(void)
{
    struct json *payloads = json_new_array();
    for (int64_t input = 0; input < 4; input++) {
        struct json *rows = json_new_array();
        for (int64_t n = input; n < 8000; n += 4)
            json_append(rows,
                        test_json("{'__time':%d,'city':'c%d','n':%d,'total':1}", (int)n * 5000, (int)n % 1000, (int)n));
        add_segment(payloads, DAY_ONE, COLUMNS, rows, NULL);
    }
    return payloads;
}

static const struct excess {
    struct merge_limits limits;
    const char *task;
    const char *reason;
    const char *hint;
} excesses[] = {
    {{.memory_bytes = MIB}, "{}", "opening the segments needs about", "embedded.memory"},
    {{.memory_bytes = 12 * MIB + 560000}, "{}", "writing a segment needs about", "embedded.memory"},
    {{.memory_bytes = 12 * MIB + 560000},
     PARTITIONS("{'type':'hashed','numShards':1}"),
     "writing a segment",
     "smaller partitions"},
    {{.scratch_bytes = 10000}, "{}", "scratch space", "embedded.scratchSize"},
    {{.memory_bytes = 12 * MIB + 200000},
     PARTITIONS("{'type':'hashed','numShards':2}"),
     "segment " FIRST_ID "_2: reading it needs about",
     "embedded.memory"},
    {{0}, PARTITIONS("{'type':'hashed','numShards':1000000}"), "more than 10000 partitions", ""},
    {{0}, "{'granularitySpec':{'segmentGranularity':{'type':'duration','duration':10}}}", "time chunks", ""},
};

TEST_EACH(what_exceeds_a_limit_is_declined, COUNT_OF(excesses))
{
    struct trial trial = run_failing((struct trial){.limits = excesses[_i].limits}, excesses[_i].task, many_rows());
    ck_assert_contains(trial.err.message, excesses[_i].reason);
    ck_assert_contains(trial.err.hint, excesses[_i].hint);
    ck_assert_int_eq(trial.err.kind, ERROR_LIMIT);
    ck_assert_int_eq(trial.totals.bytes_out, 0);
}

static void watch_progress(void *trial, const struct merge_progress *progress)
{
    (void)trial;
    static double last_fraction;
    ck_assert(progress->fraction >= last_fraction && progress->fraction <= 1);
    last_fraction = progress->fraction;
}

TEST(every_stage_counts_its_work)
{
    struct json *payloads = two_small_segments(), *task = test_json("{'granularitySpec':{'rollup':true}}");
    struct trial trial = {.on_progress = watch_progress};
    ck_assert(trial_run(&trial, task, payloads));
    for (size_t stage = 0; stage < MERGE_STAGE_COUNT; stage++) {
        const struct stage_stats *stats = &trial.totals.stages[stage];
        ck_assert_msg(stats->items > 0 && stats->wall_ns > 0 && stats->cpu_ns > 0, "%s",
                      merge_stage_name((enum merge_stage)stage));
    }
    ck_assert(trial.totals.fraction == 1);
    ck_assert_int_eq(trial.totals.rows_combined, 1);
    ck_assert_int_eq(trial.totals.bytes_in, json_get_int64(json_first(payloads), "size", 0) +
                                                json_get_int64(json_next(json_first(payloads)), "size", 0));
    ck_assert_int_eq(trial.totals.bytes_out, json_get_int64(json_first(trial.outputs), "size", 0));
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

#define ROW(time, city, n, total) "{'__time':" #time ",'city':'" city "','n':" #n ",'total':" #total "}"

/* Well-formed segments to put in the place of the written one. A NULL reason marks the right rows. */
static const struct forgery {
    bool rollup;
    const char *rows;
    const char *reason;
} forgeries[] = {
    {false, ROW(1, "Accra", 1, 7) "," ROW(1, "Accra", 1, 5) "," ROW(3, "+7", 3, 6), NULL},
    {false, ROW(1, "Accra", 1, 5) "," ROW(3, "+7", 3, 6), "has 2 rows"},
    {false, ROW(1, "Accra", 1, 5) "," ROW(1, "Accra", 1, 5) "," ROW(3, "+7", 3, 6), "checksum"},
    {false, ROW(1, "Accra", 1, 5) "," ROW(1, "Accrb", 1, 7) "," ROW(3, "+7", 3, 6), "checksum"},
    /* Each column holds the right values, but two rows have traded one. */
    {false, ROW(1, "Accra", 1, 5) "," ROW(1, "Accra", 3, 7) "," ROW(3, "+7", 1, 6), "checksum"},
    {false, ROW(1, "Accra", 5, 1) "," ROW(1, "Accra", 1, 7) "," ROW(3, "+7", 3, 6), "checksum"},
    {false, ROW(3, "+7", 3, 6) "," ROW(1, "Accra", 1, 5) "," ROW(1, "Accra", 1, 7), "out of order"},
    {true, ROW(1, "Accra", 1, 12) "," ROW(3, "+7", 3, 6), NULL},
    {true, ROW(1, "Accra", 1, 7) "," ROW(3, "+7", 3, 6), "the total of metric \"total\""},
    {true, ROW(1, "Accra", 1, 6) "," ROW(3, "+7", 3, 12), "the written values of metric \"total\""},
    {true, ROW(1, "+7", 1, 12) "," ROW(3, "Accra", 3, 6), "checksum"},
};

static const char *forged_folder;

static void swap_in_forgery(void *context, const struct merge_progress *progress)
{
    if (progress->stage != MERGE_STAGE_VERIFY || forged_folder == NULL)
        return;
    struct error err;
    char *written = mem_printf("%s/out-0", ((struct trial *)context)->scratch_folder);
    ck_assert_ok(file_remove_tree(written, &err));
    ck_assert_int_eq(rename(forged_folder, written), 0);
    forged_folder = NULL;
    mem_free(written);
}

TEST_EACH(verification_passes_only_the_right_rows, COUNT_OF(forgeries))
{
    const struct forgery *forgery = &forgeries[_i];
    struct json *forged = json_new_array(), *payloads = two_small_segments();
    struct json *task = test_json("{'granularitySpec':{'rollup':%s}}", forgery->rollup ? "true" : "false");
    forged_folder = payload_path(add_segment(forged, DAY_ONE, COLUMNS, test_json("[%s]", forgery->rows), NULL));
    struct trial trial = {.on_progress = swap_in_forgery};
    ck_assert(trial_run(&trial, task, payloads) == (forgery->reason == NULL));
    ck_assert_ptr_null(forged_folder);
    if (forgery->reason != NULL) {
        ck_assert_contains(trial.err.message, "verification failed");
        ck_assert_contains(trial.err.message, forgery->reason);
        ck_assert_int_eq(trial.err.kind, ERROR_FAILED);
        ck_assert_int_eq(trial.totals.stages[MERGE_STAGE_PUSH].items, 0);
    }
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
    json_free(forged);
}

#define RANGE_OF(dimensions)                                                                                           \
    PARTITIONS("{'type':'range','targetRowsPerSegment':2,'partitionDimensions':" dimensions "}")
#define HASH_OF(dimensions) PARTITIONS("{'type':'hashed','numShards':2,'partitionDimensions':" dimensions "}")

static const struct misplacement {
    const char *task;
    const char *reason;
} misplacements[] = {
    {RANGE_OF("['b']"), "outside its shard's range"},
    {RANGE_OF("['a','b']"), "outside its shard's range"}, /* where only the second dimension tells */
    {HASH_OF("['b']"), "another hash bucket"},
    {HASH_OF("['a','n']"), "another hash bucket"},
};

/* The rows are all there, so the checksum holds. */
static void trade_outputs(void *context, const struct merge_progress *progress)
{
    static bool is_done;
    if (progress->stage != MERGE_STAGE_VERIFY || is_done)
        return;
    const char *scratch = ((struct trial *)context)->scratch_folder;
    char *first = mem_printf("%s/out-0", scratch), *second = mem_printf("%s/out-1", scratch);
    char *spare = mem_printf("%s/spare", scratch);
    ck_assert(rename(first, spare) == 0 && rename(second, first) == 0 && rename(spare, second) == 0);
    is_done = true;
    mem_free(first);
    mem_free(second);
    mem_free(spare);
}

static struct json *four_rows_from(int first)
{
    struct json *payloads = json_new_array(), *rows = json_new_array();
    for (int n = first; n < first + 4; n++)
        json_append(rows, test_json("{'__time':1,'a':'same','b':'v%d','n':%d}", n, n));
    add_segment(payloads, DAY_ONE, "a:string b:string n:long", rows, NULL);
    return payloads;
}

TEST_EACH(verification_finds_rows_in_the_wrong_shard, COUNT_OF(misplacements))
{
    /* Shards of equal size, so that no count gives the trade away. */
    struct json *task = test_json("%s", misplacements[_i].task), *payloads = NULL;
    for (int first = 10, rows = 0; rows != 2; first++) {
        json_free(payloads);
        payloads = four_rows_from(first);
        struct trial honest = {0};
        ck_assert_msg(trial_run(&honest, task, payloads), "%s", honest.err.message);
        rows = (int)json_get_int64(json_first(honest.outputs), "totalRows", 0);
        trial_free(&honest);
    }
    json_free(task);
    struct trial trial = run_failing((struct trial){.on_progress = trade_outputs}, misplacements[_i].task, payloads);
    ck_assert_contains(trial.err.message, "verification failed");
    ck_assert_contains(trial.err.message, misplacements[_i].reason);
    ck_assert_int_eq(trial.totals.stages[MERGE_STAGE_PUSH].items, 0);
}
