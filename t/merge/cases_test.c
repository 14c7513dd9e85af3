/* The merge against what Druid's own task made of the same segments. */
#include "common/text.h"
#include "segment/wanted.h"
#include "t/merge/support.h"

static const char *const merged_cases[] = {
    "auto-scalar",       "coarser-rollup",      "codecs",
    "concise-bitmaps",   "day-to-hour",         "differing-dimensions",
    "filter-and-drop",   "first-last",          "float-specials",
    "front-coded",       "hashed-keys",         "hashed-whole-row",
    "hyper-unique",      "long-encodings",      "multi-block",
    "multi-value",       "no-bitmap-index",     "nulls",
    "overshadowed",      "range-keys",          "range-single",
    "rollup-numeric",    "sketches-compressed", "sorted-by-dimension",
    "utf16-order",       "wiki-hour-to-day",    "wiki-merge",
    "zoned-granularity",
};

static const struct refusal {
    const char *name;
    enum error_kind kind;
    const char *reason;
} refused_cases[] = {
    {"auto-arrays", ERROR_UNSUPPORTED, "arrays"},
    {"auto-json", ERROR_UNSUPPORTED, "json"},
    {"projections", ERROR_UNSUPPORTED, "projections"},
    {"range-multi-value", ERROR_FAILED, "cannot partition by range on the multi-value dimension \"tags\""},
    {"sketches", ERROR_UNSUPPORTED, "uniting"},
    {"type-conflict", ERROR_UNSUPPORTED, "column \"long_double\" has conflicting types"},
    {"v10-input", ERROR_UNSUPPORTED, "v10"},
};

_Static_assert(COUNT_OF(merged_cases) + COUNT_OF(refused_cases) == 35, "every case is in one of the lists");

static void assert_same_json(const cJSON *found, const cJSON *expected, const char *what)
{
    if ((found != NULL || expected != NULL) && (found == NULL || expected == NULL || !test_rows_equal(found, expected)))
        ck_abort_msg("%s: %.1500s\nbut Druid's is %.1500s", what, json_print(found), json_print(expected));
}

static void assert_same_member(const cJSON *found, const cJSON *expected, const char *key)
{
    assert_same_json(json_get(found, key), json_get(expected, key), key);
}

/* Druid's state, without the defaults that only some of its releases write. */
static void assert_same_state(const cJSON *found, const cJSON *druids)
{
    cJSON *expected = json_copy(druids);
    cJSON_DeleteItemFromObject(cJSON_GetObjectItem(expected, "indexSpec"), "metadataCompression");
    for (cJSON *dimension = json_get(json_get(expected, "dimensionsSpec"), "dimensions")->child; dimension != NULL;
         dimension = dimension->next)
        cJSON_DeleteItemFromObject(dimension, "columnFormatSpec");
    /* The recorded Long.MAX_VALUE has been through a double. */
    if (json_get(json_get(expected, "partitionsSpec"), "maxTotalRows") != NULL)
        json_set_int64(cJSON_GetObjectItem(expected, "partitionsSpec"), "maxTotalRows", INT64_MAX);
    for (const cJSON *member = expected->child; member != NULL; member = member->next)
        assert_same_member(found, expected, member->string);
    ck_assert_int_eq(cJSON_GetArraySize(found), cJSON_GetArraySize(expected));
    cJSON_Delete(expected);
}

static void assert_state_is_wanted(const cJSON *payload, const cJSON *config)
{
    struct error err;
    struct key_path where;
    struct arena arena = {0};
    struct state_pool *pool = state_pool_new();
    struct wanted_state *wanted = wanted_state_new("d", config, NULL, &where, &err);
    const struct compaction_state *state =
        state_pool_intern(pool, json_get(payload, "lastCompactionState"), NULL, &err);
    ck_assert_ok(wanted != NULL && state != NULL);
    struct difference_list differences = wanted_state_compare(wanted, state, &arena);
    ck_assert_msg(differences.count == 0, "%s differs", differences.items[0].field);
    state_release(state);
    state_pool_release(pool);
    wanted_state_free(wanted);
    arena_free(&arena);
}

/* In one chunk, and under hashed partitioning in one bucket. */
static bool is_counterpart(const cJSON *a, const cJSON *b)
{
    return text_equal(json_get_string(a, "interval", NULL), json_get_string(b, "interval", NULL)) &&
           json_get_int64(json_get(a, "shardSpec"), "bucketId", 0) ==
               json_get_int64(json_get(b, "shardSpec"), "bucketId", 0);
}

/* Rows may tie in their keys, so only those must come in one order. */
static void assert_same_order(const cJSON *rows, const cJSON *druids, const cJSON *payload)
{
    const cJSON *dimensions =
        json_get(json_get(json_get(payload, "lastCompactionState"), "dimensionsSpec"), "dimensions");
    for (const cJSON *a = rows->child, *b = druids->child; a != NULL && b != NULL; a = a->next, b = b->next) {
        assert_same_member(a, b, "__time");
        for (const cJSON *dimension = dimensions->child; dimension != NULL; dimension = dimension->next)
            assert_same_member(a, b, json_get_string(dimension, "name", ""));
    }
}

static void compare_with_druids(const cJSON *payload, const cJSON *druids, const char *folder)
{
    static const char *const keys[] = {"dimensions", "metrics", "binaryVersion"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_same_member(payload, druids, keys[i]);
    assert_same_state(json_get(payload, "lastCompactionState"), json_get(druids, "lastCompactionState"));
    const cJSON *shard = json_get(payload, "shardSpec");
    for (const cJSON *member = json_get(druids, "shardSpec")->child; member != NULL; member = member->next)
        if (text_find(member->string, (const char *[]){"start", "end", "numCorePartitions", "partitionNum"}, 4) < 0)
            assert_same_member(shard, json_get(druids, "shardSpec"), member->string);

    /* Where Druid had no choice of cuts, each segment has the same rows. */
    if (json_get(shard, "bucketId") == NULL && json_get_int64(shard, "partitions", 0) != 1)
        return;
    char *druids_folder = test_case_segment_folder(folder, druids);
    cJSON *rows = output_rows(payload), *expected = test_segment_rows(druids_folder);
    ck_assert_int_eq(json_get_int64(payload, "totalRows", -1), cJSON_GetArraySize(expected));
    assert_same_order(rows, expected, payload);
    cJSON_Delete(rows);
    cJSON_Delete(expected);
    free(druids_folder);
}

/* Druid's task loses a "" in one pair. */
static void imitate_druids_loss(cJSON *rows)
{
    for (cJSON *row = rows->child; row != NULL; row = row->next) {
        cJSON *pair = cJSON_GetObjectItem(row, "string_last");
        if (text_equal(json_get_string(pair, "rhs", NULL), ""))
            json_set(pair, "rhs", NULL);
    }
}

/* Druid reorders the coupons of an HLL sketch, whereas the merge copies its bytes. */
static cJSON *input_rows(const char *folder)
{
    cJSON *json = test_case_json(folder), *all = cJSON_CreateArray();
    for (const cJSON *payload = json_get(json, "segments")->child; payload != NULL; payload = payload->next) {
        char *segment_folder = test_case_segment_folder(folder, payload);
        move_items(all, test_segment_rows(segment_folder));
        free(segment_folder);
    }
    cJSON_Delete(json);
    return all;
}

static void run_chunk(struct trial *all, const cJSON *json, const char *interval)
{
    struct trial trial = {.interval = interval};
    ck_assert_msg(trial_run(&trial, json_get(json, "config"), json_get(json, "segments")), "%s", trial.err.message);
    ck_assert(trial.accepted);
    move_items(all->outputs, trial.outputs);
}

TEST_EACH(a_case_gives_druids_rows_and_payloads, COUNT_OF(merged_cases))
{
    const char *name = merged_cases[_i], *folder = test_case_unpack(name);
    if (folder == NULL)
        return;
    cJSON *json = load_case(folder);
    struct trial all = {.outputs = cJSON_CreateArray()};
    run_chunk(&all, json, text_starts_with(name, "wiki") ? "2015-09-12/P1D" : DAY_ONE);
    if (text_equal(name, "range-single"))
        run_chunk(&all, json, "2024-03-02/P1D");

    for (const cJSON *payload = all.outputs->child; payload != NULL; payload = payload->next) {
        assert_state_is_wanted(payload, json_get(json, "config"));
        const cJSON *druids = json_get(json, "druid_output")->child;
        while (druids != NULL && !is_counterpart(payload, druids))
            druids = druids->next;
        ck_assert((druids == NULL) == (payload_path(payload) == NULL));
        if (druids != NULL)
            compare_with_druids(payload, druids, folder);
    }

    cJSON *rows = trial_rows(&all),
          *expected = text_equal(name, "sketches-compressed") ? input_rows(folder) : test_case_expected_rows(folder);
    imitate_druids_loss(rows);
    assert_same_rows(rows, expected);
    cJSON_Delete(rows);
    cJSON_Delete(expected);
    trial_free(&all);
    cJSON_Delete(json);
}

TEST_EACH(a_case_is_refused_with_its_reason, COUNT_OF(refused_cases))
{
    const struct refusal *refusal = &refused_cases[_i];
    cJSON *json = load_case(test_case_unpack(refusal->name));
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, json_get(json, "config"), json_get(json, "segments")));
    ck_assert_contains(trial.err.message, refusal->reason);
    ck_assert_int_eq(trial.err.kind, refusal->kind);
    ck_assert_int_eq(trial.totals.bytes_out, 0);
    cJSON_Delete(json);
}
