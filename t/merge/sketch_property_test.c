/* Random raw rows become sketches at random precisions, and those are merged with each other and with more raw rows.
 * Every merge is held against the naive model. The round's number is the seed. */
#include "common/random.h"
#include "common/text.h"
#include "t/merge/sketch_model.h"
#include "t/merge/support.h"

enum {
    ROUNDS = 24,
    MAX_INPUTS = 4,
};

#define RAW_COLUMNS "group:string user:string ms:double"

static const struct kind {
    const char *name;
    enum complex_type type;
    const char *settings; /* ends with the key of its precision */
    uint32_t precisions[3];
} kinds[] = {
    {"theta", COMPLEX_THETA_SKETCH, "'type':'thetaSketch','fieldName':'user','size'", {16, 32, 256}},
    {"hll4",
     COMPLEX_HLL_SKETCH,
     "'type':'HLLSketchBuild','fieldName':'user','stringEncoding':'utf8','lgK'",
     {4, 8, 10}},
    {"hll6", COMPLEX_HLL_SKETCH, "'type':'HLLSketchBuild','fieldName':'ms','tgtHllType':'HLL_6','lgK'", {7, 8, 9}},
    {"quantiles", COMPLEX_QUANTILES_SKETCH, "'type':'quantilesDoublesSketch','fieldName':'ms','k'", {8, 16, 64}},
    {"doubles", COMPLEX_KLL_DOUBLES_SKETCH, "'type':'KllDoublesSketch','fieldName':'ms','k'", {8, 21, 100}},
    {"floats", COMPLEX_KLL_FLOATS_SKETCH, "'type':'KllFloatsSketch','fieldName':'ms','k'", {8, 21, 100}},
    {"tuple",
     COMPLEX_TUPLE_SKETCH,
     "'type':'arrayOfDoublesSketch','fieldName':'user','metricColumns':['ms','ms'],'nominalEntries'",
     {16, 32, 256}},
    {"variance", COMPLEX_VARIANCE, "'type':'variance','fieldName':'ms','inputType':'double','estimator'", {0, 0, 0}},
};

struct config {
    uint32_t precisions[COUNT_OF(kinds)];
    bool is_filtered; /* only raw rows whose `ms` is above 0 count */
    struct json *task;
};

static struct config random_config(struct random *random)
{
    static const char *const partitionings[] = {
        "{'type':'dynamic'}",
        "{'type':'hashed','numShards':2,'partitionDimensions':['group']}",
    };
    struct config config = {.is_filtered = random_below(random, 3) == 0};
    config.task = test_json("{'granularitySpec':{'rollup':true},'dimensionsSpec':{'dimensions':['group']},"
                            "'metricsSpec':[],'tuningConfig':{'partitionsSpec':%s,"
                            "'indexSpec':{'complexMetricCompression':%s}}}",
                            partitionings[random_below(random, 2)], random_below(random, 2) == 0 ? "'lz4'" : "null");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        config.precisions[i] = kinds[i].precisions[random_below(random, 3)];
        struct json *metric = test_json("{'name':'%s',%s:%u}", kinds[i].name, kinds[i].settings, config.precisions[i]);
        if (config.is_filtered) {
            struct json *inner = metric;
            metric = test_json("{'type':'filtered','filter':{'type':'expression','expression':'ms > 0'}}");
            json_set(metric, "aggregator", inner);
        }
        json_append(json_member(config.task, "metricsSpec"), metric);
    }
    return config;
}

/* Each group is about four times as large as the next, so that every form of each sketch occurs. */
static struct json *random_raw_rows(struct random *random)
{
    struct json *rows = json_new_array();
    for (uint64_t left = 1 + random_below(random, 400); left > 0; left--) {
        struct json *row = test_json("{'group':'g%d'}", __builtin_ctzll(random_next(random) | 1 << 10) / 2);
        unsigned user = (unsigned)random_below(random, 600);
        if (user % 10 > 0)
            json_set(row, "user", test_json(user % 10 == 1 ? "['u%u','','u7']" : "'u%u'", user));
        if (random_below(random, 10) > 0)
            json_set(row, "ms", json_new_double((double)random_below(random, 100000) / 7 - 3000));
        json_append(rows, row);
    }
    return rows;
}

static void add_raw_row(struct sketch_model *model, const struct kind *kind, const struct json *row)
{
    double ms = json_get_double(row, "ms", NAN);
    if (strstr(kind->settings, "'ms'") != NULL && isnan(ms))
        return;
    if (strstr(kind->settings, "'user'") == NULL) {
        model_add(model, model_of_number(kind->type, ms, NULL));
        return;
    }
    const struct json *users = json_get(row, "user");
    for (size_t i = 0; i < (json_is_array(users) ? json_count(users) : users != NULL); i++) {
        const char *user = json_string(json_is_array(users) ? json_at(users, i) : users);
        if (*user != '\0')
            model_add(model, model_of_bytes(kind->type, user, strlen(user), (double[]){ms, ms}));
    }
}

static void check_row(const struct json *row, const struct json *inputs, const struct config *config)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct kind *kind = &kinds[i];
        struct sketch_model expected = model_new(kind->type);
        expected.value_count = kind->type == COMPLEX_TUPLE_SKETCH ? 2 : 0;
        JSON_EACH(input, inputs) {
            if (!json_equal(json_get(input, "group"), json_get(row, "group")))
                continue;
            if (json_member(input, kind->name) != NULL)
                model_add(&expected, model_of_cell(kind->type, json_get_string(input, kind->name, NULL)));
            else if (!config->is_filtered || json_get_double(input, "ms", 0) > 0)
                add_raw_row(&expected, kind, input);
        }
        model_settle(&expected, config->precisions[i]);
        struct sketch_model found = model_of_cell(kind->type, json_get_string(row, kind->name, NULL));
        assert_models_agree(&found, &expected, 1, kind->name);
        model_free(&found);
        model_free(&expected);
    }
}

/* Returns the outputs' payloads. Takes the inputs'. */
static struct json *merge_and_check(struct random *random, struct json *payloads, bool is_last)
{
    struct config config = random_config(random);
    struct trial trial = {.limits.threads = 1}, other = {.limits.threads = 4};
    ck_assert_msg(trial_run(&trial, config.task, payloads), "%s", trial.err.message);
    ck_assert_msg(trial_run(&other, config.task, payloads), "%s", other.err.message);
    ck_assert_uint_eq(trial_digest(&trial), trial_digest(&other));
    if (is_last)
        assert_same_when_spilled(&trial, config.task, payloads, 2 + (int64_t)random_below(random, 4));

    struct json *inputs = trial_rows(&(struct trial){.outputs = payloads}), *rows = trial_rows(&trial);
    JSON_EACH(row, rows)
        check_row(row, inputs, &config);
    struct json *trees[] = {inputs, rows, payloads, config.task, other.outputs};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        json_free(trees[i]);
    return trial.outputs;
}

TEST_EACH(a_random_merge_of_sketches_agrees_with_a_naive_one, ROUNDS)
{
    struct random random = {(uint64_t)_i};
    struct json *all = json_new_array();
    for (uint64_t left = 2 + random_below(&random, MAX_INPUTS - 1); left > 0; left--) {
        struct json *payloads = json_new_array();
        add_segment(payloads, DAY_ONE, RAW_COLUMNS, random_raw_rows(&random), NULL);
        move_items(all, random_below(&random, 4) == 0 ? payloads : merge_and_check(&random, payloads, false));
    }
    size_t number = 0;
    for (struct json *payload = json_first(all); payload != NULL; payload = json_next(payload)) {
        json_set_string(payload, "version", "1");
        json_set(payload, "shardSpec", test_json("{'type':'numbered','partitionNum':%zu,'partitions':0}", number++));
    }
    json_free(merge_and_check(&random, all, true));
}
