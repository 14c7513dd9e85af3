/* Sketches, histograms and filtered aggregators in whole merges: raw values, refusals, and what Druid's task damages.
 */
#include "common/file.h"
#include "common/text.h"
#include "segment/file/bytes.h"
#include "segment/hold.h"
#include "t/merge/sketch_model.h"
#include "t/merge/support.h"

#include <stdio.h>

#define FIRST_ID "d_2024-03-01T00:00:00.000Z_2024-03-02T00:00:00.000Z_1"
#define ROLLED_UP "'granularitySpec':{'rollup':true},'dimensionsSpec':{'dimensions':['none']}"
#define METRIC(type, settings) "{'type':'" type "','name':'m','fieldName':'a'" settings "}"
#define TUPLES METRIC("arrayOfDoublesSketch", ",'metricColumns':['__time']")

/* Merges into one row, with one metric. Takes the payloads. */
static struct trial run_metric(const char *metric, struct json *payloads)
{
    struct trial trial = {0};
    struct json *task = test_json("{" ROLLED_UP ",'metricsSpec':[%s]}", metric);
    trial_run(&trial, task, payloads);
    json_free(task);
    json_free(payloads);
    return trial;
}

/* The caller owns the value. */
static struct json *merged_value(const char *metric, struct json *payloads)
{
    struct trial trial = run_metric(metric, payloads);
    ck_assert_msg(trial.outputs != NULL, "%s", trial.err.message);
    struct json *rows = trial_rows(&trial), *value = json_take(json_first(rows), "m");
    ck_assert_uint_eq(json_count(rows), 1);
    json_free(rows);
    trial_free(&trial);
    return value;
}

static struct sketch_model merged_model(enum complex_type type, const char *metric, struct json *payloads)
{
    struct json *value = merged_value(metric, payloads);
    struct sketch_model model = model_of_cell(type, json_string(value));
    json_free(value);
    return model;
}

static struct json *one_segment(const char *columns, const char *rows)
{
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, columns, test_json("[%s]", rows), NULL);
    return payloads;
}

/* What Druid 33 makes of these values. */
static const struct known_hash {
    const char *column;
    const char *row;
    uint64_t theta;
    uint64_t coupon;
} known_hashes[] = {
    {"a:string", "{'a':'a'}", 0x7B010785521DC117, 0x0FFF52E1},
    {"a:string", "{'a':['',null,'\\uD83D\\uDE00','\\uD83D\\uDE00']}", 0x0E3736B837360E87, 0x071AF620},
    {"a:long", "{'a':42}", 0x484019D7E6E85E0D, 0x05D0BC1A},
    {"a:autoDouble", "{'a':42}", 0x56AD736390DB0A8B, 0x05B61517},
};

TEST_EACH(a_raw_value_gets_druids_hash, COUNT_OF(known_hashes))
{
    const struct known_hash *known = &known_hashes[_i];
    struct sketch_model theta =
        merged_model(COMPLEX_THETA_SKETCH, METRIC("thetaSketch", ""), one_segment(known->column, known->row));
    struct sketch_model hll =
        merged_model(COMPLEX_HLL_SKETCH, METRIC("HLLSketchBuild", ""), one_segment(known->column, known->row));
    ck_assert(theta.count == 1 && hll.count == 1);
    ck_assert_uint_eq(theta.items[0].key, known->theta);
    ck_assert_uint_eq(hll.items[0].key, known->coupon);
    model_free(&theta);
    model_free(&hll);
}

/* Spilled in pieces, each batch has too few groups to share them out. */
TEST(the_sketches_of_thousands_of_groups_stay_with_their_rows)
{
    enum {
        GROUP_COUNT = 3000
    };
    struct json *payloads = json_new_array();
    for (int input = 1; input <= 3; input++) {
        struct json *rows = json_new_array();
        for (int group = 0; group < GROUP_COUNT; group += input)
            json_append(rows, test_json("{'__time':%d,'a':%d}", group, input));
        add_segment(payloads, DAY_ONE, "a:long", rows, NULL);
    }
    struct json *task = test_json("{" ROLLED_UP ",'metricsSpec':[%s]}", METRIC("thetaSketch", ""));
    struct trial trial = {.limits.threads = 3};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    struct json *rows = trial_rows(&trial);
    ck_assert_uint_eq(json_count(rows), GROUP_COUNT);
    size_t group = 0;
    for (const struct json *row = json_first(rows); row != NULL; row = json_next(row), group++) {
        struct sketch_model model = model_of_cell(COMPLEX_THETA_SKETCH, json_get_string(row, "m", NULL));
        ck_assert_uint_eq(model.count, 1U + (group % 2 == 0) + (group % 3 == 0));
        model_free(&model);
    }
    assert_same_when_spilled(&trial, task, payloads, 6);
    json_free(rows);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

static const struct known_variance {
    const char *metric;
    double sum, squares;
} known_variances[] = {
    {METRIC("variance", ",'inputType':'double'"), 16777217.0 * 3 + 1.5, 6.5},
    {METRIC("variance", ",'inputType':'long'"), 16777217.0 * 3 + 1, 14.0 / 3},
    {METRIC("variance", ""), 16777216.0 * 3 + 4, 32.0 / 3},
};

TEST_EACH(a_variance_takes_its_values_in_its_input_type, COUNT_OF(known_variances))
{
    struct sketch_model model =
        merged_model(COMPLEX_VARIANCE, known_variances[_i].metric,
                     one_segment("a:double", "{'a':16777216},{},{'a':16777217},{'a':16777219.5}"));
    ck_assert_uint_eq(model.n, 3);
    ck_assert_double_eq(model.sum, known_variances[_i].sum);
    ck_assert_double_eq_tol(model.squares, known_variances[_i].squares, 1e-6);
}

static const struct misfit {
    const char *column;
    const char *row;
    const char *metric;
    enum error_kind kind;
    const char *reason;
} misfits[] = {
    {"a:float", "{'a':1}", METRIC("thetaSketch", ""), ERROR_UNSUPPORTED,
     "its field \"a\": Druid has no hash of a float"},
    {"a:string", "{'a':'x'}", METRIC("thetaSketch", ",'isInputThetaSketch':true"), ERROR_UNSUPPORTED, "only sketches"},
    {"a:string", "{'a':'x'}", METRIC("KllFloatsSketch", ""), ERROR_UNSUPPORTED, "text that is no plain number"},
    {"a:string", "{'a':['1','2']}", METRIC("quantilesDoublesSketch", ""), ERROR_UNSUPPORTED, "of a list"},
    {"a:string", "{'a':'x'}", METRIC("arrayOfDoublesSketch", ",'metricColumns':['a']"), ERROR_UNSUPPORTED,
     "its metricColumn \"a\""},
    {"m:string", "{'m':'x'}", TUPLES, ERROR_UNSUPPORTED, "holds no values of arrayOfDoublesSketch"},
    {"m:thetaSketch", "{'m':'AgMDAAAazJMJAAAAAACAPw=='}", METRIC("thetaSketch", ""), ERROR_CORRUPT,
     "a theta sketch of 16 bytes is damaged: it claims 9 hashes"},
    {"a:HLLSketchMerge", "{'a':'AgEH'}", METRIC("HLLSketchMerge", ""), ERROR_CORRUPT,
     "its field \"a\": an HLL sketch of 3 bytes is damaged"},
};

TEST_EACH(what_no_sketch_can_take_is_blamed_on_its_segment_and_column, COUNT_OF(misfits))
{
    const struct misfit *misfit = &misfits[_i];
    struct trial trial = run_metric(misfit->metric, one_segment(misfit->column, misfit->row));
    ck_assert_ptr_null(trial.outputs);
    ck_assert_contains(trial.err.message, "segment " FIRST_ID ": column \"m\": ");
    ck_assert_contains(trial.err.message, misfit->reason);
    ck_assert_int_eq(trial.err.kind, misfit->kind);
}

#define IF_X(inner)                                                                                                    \
    "{'type':'filtered','name':'m','filter':{'type':'selector','dimension':'s','value':'x'},'aggregator':" inner "}"

/* Druid's task looks for the old values under the inner name, and so loses them. */
TEST(a_filtered_metric_keeps_its_old_values_under_its_outer_name)
{
    struct json *payloads = one_segment("s:string a:long", "{'s':'x','a':1},{'s':'y','a':20},{'a':300}");
    add_segment(payloads, DAY_ONE, "s:string m:longSum", test_json("[{'s':'y','m':4000}]"), NULL);
    struct json *value = merged_value(IF_X("{'type':'longSum','name':'inner','fieldName':'a'}"), payloads);
    ck_assert_str_eq(json_text(value), "4001");
    json_free(value);
}

TEST(a_task_that_would_lose_those_is_held_if_the_merge_declines_it)
{
    struct json *payloads = one_segment("s:string a:string", "{'s':'x','a':'no number'}");
    add_segment(payloads, DAY_ONE, "m:longSum", test_json("[{'m':4000}]"), NULL);
    struct trial trial = run_metric(IF_X("{'type':'longSum','name':'inner','fieldName':'a'}"), payloads);
    ck_assert_int_eq(hold_of_error(&trial.err), HOLD_DRUID_WOULD_DAMAGE);
    ck_assert_contains(trial.err.message, "would lose the old values of metric \"m\"");
}

/* Druid's task hands the filter the value as if it were a sketch. */
TEST(a_filter_around_quantiles_sees_the_rows_own_values)
{
    struct sketch_model model =
        merged_model(COMPLEX_QUANTILES_SKETCH, IF_X(METRIC("quantilesDoublesSketch", "")),
                     one_segment("s:string a:long", "{'s':'x','a':1},{'s':'y','a':2},{'s':'x','a':3}"));
    ck_assert(model.n == 2 && model.items[0].values[0] == 1 && model.items[1].values[0] == 3);
    model_free(&model);
}

TEST_EACH(a_row_that_its_filter_refuses_is_neither_first_nor_last, 2)
{
    struct json *value =
        merged_value(_i == 0 ? IF_X(METRIC("longFirst", "")) : IF_X(METRIC("longLast", "")),
                     one_segment("s:string a:long", "{'s':'y','a':1},{'s':'x','a':2},{'s':'y','a':3}"));
    ck_assert_int_eq(json_get_int64(value, "rhs", 0), 2);
    json_free(value);
}

TEST(a_filter_that_the_merge_lacks_is_declined_before_any_file_is_read)
{
    struct trial trial = run_metric(
        "{'type':'filtered','filter':{'type':'regex','dimension':'a','pattern':'[a&&b]'},'aggregator':" TUPLES "}",
        one_segment("a:long", "{}"));
    ck_assert(!trial.accepted && trial.err.kind == ERROR_UNSUPPORTED);
    ck_assert_contains(trial.err.message, "metric \"m\": filter \"regex\"");
}

#define COUPON_OF_A_IN_UTF8 "AgEHDAMIAQAvgjsE"
#define STORED_HLL(encoding)                                                                                           \
    "'aggregators':[{'type':'HLLSketchMerge','name':'m','fieldName':'m','stringEncoding':'" encoding "'}]"

/* Beside a segment whose sketch of "a" hashed it as UTF-8. */
static const struct encoding_mix {
    const char *column;
    const char *row;
    const char *metadata;
    const char *metric;
    size_t coupon_count; /* 0 if the task is held */
} encoding_mixes[] = {
    {"a:string", "[{'a':'a'}]", NULL, METRIC("HLLSketchBuild", ",'stringEncoding':'utf8'"), 1},
    {"a:long", "[{'a':1}]", NULL, METRIC("HLLSketchBuild", ""), 2},
    {"m:HLLSketchMerge", "[{'m':'" COUPON_OF_A_IN_UTF8 "'}]", STORED_HLL("utf8"), METRIC("HLLSketchMerge", ""), 1},
    {"a:string", "[{'a':'a'}]", NULL, METRIC("HLLSketchBuild", ""), 0},
    {"m:HLLSketchMerge", "[{'m':'" COUPON_OF_A_IN_UTF8 "'}]", STORED_HLL("utf16le"), METRIC("HLLSketchMerge", ""), 0},
};

TEST_EACH(strings_are_never_counted_in_two_encodings, COUNT_OF(encoding_mixes))
{
    const struct encoding_mix *mix = &encoding_mixes[_i];
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, "m:HLLSketchMerge", test_json("[{'m':'" COUPON_OF_A_IN_UTF8 "'}]"),
                STORED_HLL("utf8"));
    add_segment(payloads, DAY_ONE, mix->column, test_json("%s", mix->row), mix->metadata);
    struct trial trial = run_metric(mix->metric, payloads);
    if (mix->coupon_count == 0) {
        ck_assert_int_eq(hold_of_error(&trial.err), HOLD_DRUID_WOULD_DAMAGE);
        ck_assert_contains(trial.err.message, "utf8 for segment " FIRST_ID ", but utf16le for segment " FIRST_ID "_1");
        return;
    }
    ck_assert_msg(trial.outputs != NULL, "%s", trial.err.message);
    struct json *rows = trial_rows(&trial);
    struct sketch_model model = model_of_cell(COMPLEX_HLL_SKETCH, json_get_string(json_first(rows), "m", NULL));
    ck_assert_uint_eq(model.count, mix->coupon_count);

    /* Its metadata tells the truth, so the output unites with the next segment of the stream. */
    struct json *again = json_copy(trial.outputs), *task = test_json("{}");
    json_set_string(json_first(again), "version", "1");
    add_segment(again, DAY_ONE, "m:HLLSketchMerge", test_json("[{}]"), STORED_HLL("utf8"));
    trial_free(&trial);
    ck_assert_msg(trial_run(&trial, task, again), "%s", trial.err.message);
    trial_free(&trial);
    model_free(&model);
    json_free(rows);
    json_free(again);
    json_free(task);
}

#define FIXED(settings)                                                                                                \
    "{'type':'fixedBucketsHistogram','name':'h','fieldName':'h','upperLimit':10,'outlierHandlingMode':" settings "}"
#define APPROXIMATE(settings) "{'type':'approxHistogramFold','name':'h','fieldName':'h'" settings "}"

/* Two segments, the second with `h` only if it has an aggregator. */
static const struct histogram_merge {
    const char *first, *second;
    const char *task;
    const char *reason; /* NULL if they are copied */
} histogram_merges[] = {
    {FIXED("'clip'"), FIXED("'clip'"), "{}", NULL},
    {FIXED("'clip'"), FIXED("'clip'"), "{'metricsSpec':[" FIXED("'CLIP','numBuckets':10") "]}", NULL},
    {APPROXIMATE(",'lowerLimit':'-Infinity'"), APPROXIMATE(""), "{'metricsSpec':[" APPROXIMATE("") "]}", NULL},
    {FIXED("'clip'"), FIXED("'ignore'"), "{}", "whose settings differ"},
    {FIXED("'clip'"), FIXED("'clip'"), "{'metricsSpec':[" FIXED("'clip','numBuckets':5") "]}", "with these settings"},
    {FIXED("'clip'"), NULL, "{}", "a row lacks it"},
    {APPROXIMATE(""), APPROXIMATE(""), "{'granularitySpec':{'rollup':true,'queryGranularity':'DAY'}}",
     "uniting the values"},
};

static void add_histograms(struct json *payloads, const char *aggregator, const char *rows)
{
    char *metadata = mem_printf("'aggregators':[%s]", aggregator != NULL ? aggregator : "");
    const char *column = aggregator == NULL                    ? ""
                         : strstr(aggregator, "fixed") != NULL ? "h:fixedBucketsHistogram"
                                                               : "h:approxHistogramFold";
    add_segment(payloads, DAY_ONE, column, test_json("%s", rows), metadata);
    mem_free(metadata);
}

TEST_EACH(histograms_are_copied_only_where_nothing_would_change_them, COUNT_OF(histogram_merges))
{
    const struct histogram_merge *merge = &histogram_merges[_i];
    struct json *payloads = json_new_array(), *task = test_json("%s", merge->task);
    add_histograms(payloads, merge->first, "[{'__time':2,'h':'AQID'}]");
    add_histograms(payloads, merge->second, "[{'__time':1,'h':'BAUG'}]");
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads) == (merge->reason == NULL), "%s", trial.err.message);
    if (merge->reason != NULL) {
        ck_assert_contains(trial.err.message, merge->reason);
        ck_assert_int_eq(trial.err.kind, ERROR_UNSUPPORTED);
    } else {
        struct json *rows = trial_rows(&trial);
        struct json *expected = test_json("[{'__time':1709251200001,'h':'BAUG'},{'__time':1709251200002,'h':'AQID'}]");
        assert_same_rows(rows, expected);
        json_free(rows);
        json_free(expected);
    }
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

static const char *const built_metrics[] = {
    METRIC("thetaSketch", ""),      METRIC("HLLSketchBuild", ""),  METRIC("quantilesDoublesSketch", ""),
    METRIC("KllDoublesSketch", ""), METRIC("KllFloatsSketch", ""), TUPLES,
    METRIC("variance", ""),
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

/* The forgery is a sound segment with the right keys, in which one sketch has seen a 4 for a 2. */
TEST_EACH(verification_catches_a_wrong_value_in_a_written_sketch, 2 * COUNT_OF(built_metrics))
{
    bool rollup = _i % 2 == 0;
    struct json *payloads = one_segment("a:long", "{'a':1},{'a':2},{'__time':1,'a':3}");
    struct json *others = one_segment("a:long", "{'a':1},{'a':4},{'__time':1,'a':3}");
    struct json *task = test_json("{" ROLLED_UP ",'metricsSpec':[%s]}", built_metrics[_i / 2]);
    json_set_bool(json_member(task, "granularitySpec"), "rollup", rollup);
    struct trial forgery = {0}, trial = {.on_progress = swap_in_forgery};
    ck_assert_msg(trial_run(&forgery, task, others), "%s", forgery.err.message);
    forged_folder = payload_path(json_first(forgery.outputs));
    ck_assert(!trial_run(&trial, task, payloads));
    ck_assert_contains(trial.err.message, rollup ? "verification failed: the written values of metric \"m\""
                                                 : "verification failed: the checksum");
    ck_assert_int_eq(trial.totals.stages[MERGE_STAGE_PUSH].items, 0);
    struct json *trees[] = {payloads, others, task, forgery.outputs};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        json_free(trees[i]);
}
