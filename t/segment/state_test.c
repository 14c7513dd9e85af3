#include "segment/state.h"
#include "t/support/test.h"

static const struct compaction_state *intern(struct state_pool *pool, const char *text, const char *fingerprint)
{
    struct error err;
    struct json *json = text != NULL ? test_json("%s", text) : NULL;
    const struct compaction_state *state = state_pool_intern(pool, json, fingerprint, &err);
    ck_assert_ok(state != NULL);
    json_free(json);
    return state;
}

static const char *const twins[][2] = {
    {"{}", "{'indexSpec':{'bitmap':{'type':'roaring'},'metadataCompression':'none','longEncoding':'LONGS'},'later':1}"},
    {"{'transformSpec':null}", "{'transformSpec':{'filter':null}}"},
    {"{'granularitySpec':{'intervals':['2024/2025']}}",
     "{'granularitySpec':{'rollup':true,'type':'uniform','segmentGranularity':'day','intervals':['2020/2021']}}"},
    {"{'partitionsSpec':{'type':'single_dim','partitionDimension':'a','targetRowsPerSegment':20}}",
     "{'partitionsSpec':{'type':'range','partitionDimensions':['a'],'maxRowsPerSegment':30}}"},
    {"{'dimensionsSpec':{'dimensions':[{'type':'auto','name':'a'}]}}",
     "{'dimensionsSpec':{'dimensions':[{'type':'auto','name':'a','columnFormatSpec':{'longColumnEncoding':'longs'}}]}"
     "}"},
};

TEST_EACH(spellings_of_one_state_are_kept_once, COUNT_OF(twins))
{
    struct state_pool *pool = state_pool_new();
    const struct compaction_state *first = intern(pool, twins[_i][0], NULL);
    const struct compaction_state *second = intern(pool, twins[_i][1], NULL);
    ck_assert_str_eq(first->json, second->json);
    ck_assert_ptr_eq(first, second);
    state_release(first);
    ck_assert_uint_eq(state_pool_count(pool), 1);
    state_release(second);
    ck_assert_uint_eq(state_pool_count(pool), 0);
    state_pool_release(pool);
}

TEST(a_fingerprint_is_a_state_of_its_own_and_states_outlive_their_pool)
{
    struct state_pool *pool = state_pool_new();
    const struct compaction_state *states[] = {intern(pool, "{}", NULL), intern(pool, "{}", "AB"),
                                               intern(pool, NULL, "AB")};
    ck_assert_uint_eq(state_pool_count(pool), COUNT_OF(states));
    state_pool_release(pool);
    ck_assert_ptr_null(states[2]->json);
    ck_assert_str_eq(states[2]->druid_fingerprint, "AB");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        state_release(states[i]);
}

TEST(a_damaged_state_names_its_key)
{
    struct error err;
    struct state_pool *pool = state_pool_new();
    struct json *json = test_json("{'metricsSpec':[7]}");
    ck_assert_ptr_null(state_pool_intern(pool, json, NULL, &err));
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    ck_assert_contains(err.message, "metricsSpec.0");
    json_free(json);
    state_pool_release(pool);
}
