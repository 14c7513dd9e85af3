/* The merge against what Druid's own task made of the same segments. */
#include "common/text.h"
#include "segment/file/reader.h"
#include "segment/spec/schema.h"
#include "t/merge/sketch_model.h"
#include "t/merge/support.h"

static const char *const merged_cases[] = {
    "auto-json",
    "auto-scalar",
    "coarser-rollup",
    "codecs",
    "concise-bitmaps",
    "day-to-hour",
    "differing-dimensions",
    "filter-and-drop",
    "first-last",
    "float-specials",
    "front-coded",
    "hashed-keys",
    "hashed-whole-row",
    "hyper-unique",
    "long-encodings",
    "multi-block",
    "multi-value",
    "no-bitmap-index",
    "nulls",
    "overshadowed",
    "range-keys",
    "range-single",
    "rollup-numeric",
    "sketches-compressed",
    "sorted-by-dimension",
    "utf16-order",
    "wiki-hour-to-day",
    "wiki-merge",
    "zoned-granularity",
    "spatial-indexes",
    "projections",
    "projections-added",
    "v10-input",
};

static const char *const sketch_cases[] = {
    "built-from-raw", "coarser-hashed", "expression-interval", "filtered-aggregator", "hll-union",
    "kll-union",      "like-regex",     "mixed-precisions",    "quantiles-union",     "respecified",
    "sketches",       "theta-union",    "tuple-union",
};

static const struct refusal {
    const char *name;
    enum error_kind kind;
    const char *reason;
} refused_cases[] = {
    {"encoding-conflict", ERROR_FAILED, "a union of the sketches would count each string twice"},
    {"range-multi-value", ERROR_FAILED, "cannot partition by range on the multi-value dimension \"tags\""},
    {"type-conflict", ERROR_HELD, "has conflicting types"},
};

static void assert_same_json(const struct json *found, const struct json *expected, const char *what)
{
    if ((found != NULL || expected != NULL) && (found == NULL || expected == NULL || !test_rows_equal(found, expected)))
        ck_abort_msg("%s: %.1500s\nbut Druid's is %.1500s", what, json_print(found), json_print(expected));
}

static void assert_same_member(const struct json *found, const struct json *expected, const char *key)
{
    assert_same_json(json_get(found, key), json_get(expected, key), key);
}

/* The merge records a filter as the config has it, and Druid with the defaults that it has read in. */
static void spell_filter_as_druid(struct json *transform)
{
    struct error err;
    struct spec_reader reader = {.form = SPEC_HASHED, .err = &err};
    if (json_get(transform, "filter") != NULL)
        json_set(transform, "filter", spec_read(&reader, &spec_filter, json_get(transform, "filter")));
}

/* Druid's state, without the defaults that only some of its releases write. */
static void assert_same_state(const struct json *found, const struct json *druids)
{
    struct json *expected = json_copy(druids);
    json_remove(json_member(expected, "indexSpec"), "metadataCompression");
    for (struct json *dimension = json_first(json_get(json_get(expected, "dimensionsSpec"), "dimensions"));
         dimension != NULL; dimension = json_next(dimension))
        json_remove(dimension, "columnFormatSpec");
    /* The recorded Long.MAX_VALUE has been through a double. */
    if (json_get(json_get(expected, "partitionsSpec"), "maxTotalRows") != NULL)
        json_set_int64(json_member(expected, "partitionsSpec"), "maxTotalRows", INT64_MAX);
    struct json *ours = json_copy(found);
    spell_filter_as_druid(json_member(ours, "transformSpec"));
    JSON_EACH(member, expected)
        assert_same_member(ours, expected, json_key(member));
    ck_assert_uint_eq(json_count(ours), json_count(expected));
    json_free(ours);
    json_free(expected);
}

/* Rows may tie in their keys, so only those must come in one order. */
static void assert_same_order(const struct json *rows, const struct json *druids, const struct json *payload)
{
    const struct json *dimensions =
        json_get(json_get(json_get(payload, "lastCompactionState"), "dimensionsSpec"), "dimensions");
    for (const struct json *a = json_first(rows), *b = json_first(druids); a != NULL && b != NULL;
         a = json_next(a), b = json_next(b)) {
        assert_same_member(a, b, "__time");
        JSON_EACH(dimension, dimensions)
            assert_same_member(a, b, json_get_string(dimension, "name", ""));
    }
}

static void assert_same_aggregators(const char *ours, const char *druids)
{
    struct error err;
    struct segment_reader *a = segment_reader_open(ours, INT32_MAX, &err);
    struct segment_reader *b = segment_reader_open(druids, INT32_MAX, &err);
    ck_assert_ok(a != NULL && b != NULL);
    assert_same_member(segment_reader_info(a)->metadata, segment_reader_info(b)->metadata, "aggregators");
    segment_reader_close(a);
    segment_reader_close(b);
}

static void compare_with_druids(const struct json *payload, const struct json *druids, const char *folder)
{
    char *druids_folder = test_case_segment_folder(folder, druids);
    assert_same_aggregators(payload_path(payload), druids_folder);
    static const char *const keys[] = {"dimensions", "metrics", "binaryVersion"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_same_member(payload, druids, keys[i]);
    assert_same_state(json_get(payload, "lastCompactionState"), json_get(druids, "lastCompactionState"));
    const struct json *shard = json_get(payload, "shardSpec");
    JSON_EACH(member, json_get(druids, "shardSpec"))
        if (text_find(json_key(member), (const char *[]){"start", "end", "numCorePartitions", "partitionNum"}, 4) < 0)
            assert_same_member(shard, json_get(druids, "shardSpec"), json_key(member));

    /* Where Druid had no choice of cuts, each segment has the same rows. */
    if (json_get(shard, "bucketId") == NULL && json_get_int64(shard, "partitions", 0) != 1) {
        mem_free(druids_folder);
        return;
    }
    struct json *rows = output_rows(payload), *expected = test_segment_rows(druids_folder);
    ck_assert_int_eq(json_get_int64(payload, "totalRows", -1), (int64_t)json_count(expected));
    assert_same_order(rows, expected, payload);
    json_free(rows);
    json_free(expected);
    mem_free(druids_folder);
}

/* Druid's task loses a "" in one pair. */
static void imitate_druids_loss(struct json *rows)
{
    for (struct json *row = json_first(rows); row != NULL; row = json_next(row)) {
        struct json *pair = json_member(row, "string_last");
        if (text_equal(json_get_string(pair, "rhs", NULL), ""))
            json_set(pair, "rhs", NULL);
    }
}

static void run_chunk(struct trial *all, const struct json *json, const char *interval)
{
    struct trial trial = {.interval = interval,
                          .files.format = json_get_bool(json, "buildV10", false) ? FORMAT_V10 : FORMAT_V9};
    ck_assert_msg(trial_run(&trial, json_get(json, "config"), json_get(json, "segments")), "%s", trial.err.message);
    ck_assert(trial.accepted);
    assert_same_when_spilled(&trial, json_get(json, "config"), json_get(json, "segments"), 3);
    move_items(all->outputs, trial.outputs);
}

/* Druid lists the metrics that it infers in the order of a hash set, and the merge lists them by name. */
static void sort_druids_metrics(struct json *payload)
{
    struct json *state = json_member(payload, "lastCompactionState"), *unsorted = json_take(state, "metricsSpec");
    struct json *sorted = json_set(state, "metricsSpec", json_new_array());
    struct buffer names = {0};
    while (json_first(unsorted) != NULL) {
        struct json *least = json_first(unsorted);
        for (struct json *other = least; other != NULL; other = json_next(other))
            if (strcmp(json_get_string(other, "name", ""), json_get_string(least, "name", "")) < 0)
                least = other;
        buffer_printf(&names, "%s%s", names.size > 0 ? "," : "", json_get_string(least, "name", ""));
        json_append(sorted, json_detach(unsorted, least));
    }
    json_set_string(payload, "metrics", buffer_text(&names));
    buffer_free(&names);
    json_free(unsorted);
}

static void check_case(const char *name)
{
    const char *folder = test_case_unpack(name);
    if (folder == NULL)
        return;
    struct json *json = load_case(folder);
    if (text_equal(name, "mixed-precisions"))
        for (struct json *payload = json_first(json_get(json, "druid_output")); payload != NULL;
             payload = json_next(payload))
            sort_druids_metrics(payload);
    struct trial all = {.outputs = json_new_array()};
    run_chunk(&all, json, text_starts_with(name, "wiki") ? "2015-09-12/P1D" : DAY_ONE);
    if (text_equal(name, "range-single"))
        run_chunk(&all, json, "2024-03-02/P1D");

    JSON_EACH(payload, all.outputs) {
        assert_state_is_wanted(payload, json_get(json, "config"));
        const struct json *druids = json_first(json_get(json, "druid_output"));
        while (druids != NULL && !payloads_are_counterparts(payload, druids))
            druids = json_next(druids);
        ck_assert((druids == NULL) == (payload_path(payload) == NULL));
        if (druids != NULL)
            compare_with_druids(payload, druids, folder);
    }

    struct json *rows = trial_rows(&all), *expected = test_case_expected_rows(folder);
    const struct json *written = json_first(all.outputs);
    while (payload_path(written) == NULL)
        written = json_next(written);
    assert_sketches_agree(rows, expected, payload_path(written));
    imitate_druids_loss(rows);
    assert_same_rows(rows, expected);
    json_free(rows);
    json_free(expected);
    trial_free(&all);
    json_free(json);
}

TEST_EACH(a_case_gives_druids_rows_and_payloads, COUNT_OF(merged_cases))
{
    check_case(merged_cases[_i]);
}

TEST_EACH(a_case_with_sketches_gives_druids_rows_and_payloads, COUNT_OF(sketch_cases))
{
    check_case(sketch_cases[_i]);
}

TEST_EACH(a_case_is_refused_with_its_reason, COUNT_OF(refused_cases))
{
    const struct refusal *refusal = &refused_cases[_i];
    struct json *json = load_case(test_case_unpack(refusal->name));
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, json_get(json, "config"), json_get(json, "segments")));
    ck_assert_contains(trial.err.message, refusal->reason);
    ck_assert_int_eq(trial.err.kind, refusal->kind);
    ck_assert_int_eq(trial.totals.bytes_out, 0);
    json_free(json);
}
