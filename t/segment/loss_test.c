/* What is announced of a config, from the row of one input. */
#include "segment/loss/filter_loss.h"
#include "segment/loss/loss.h"
#include "t/support/test.h"

#include <string.h>

/* clang-format off */
#define FILTER(text) "'transformSpec':{'filter':" text "}"
#define IS(column) "{'type':'selector','dimension':'" column "','value':'x'}"
#define NOT(text) "{'type':'not','field':" text "}"
#define DIMENSIONS(list) "'dimensionsSpec':{'dimensions':[" list "]}"
#define GRANULARITY(text) "'granularitySpec':{" text "}"
#define AS_IT_IS(name) "{'name':'" name "','multiValueHandling':'ARRAY'}"
#define SUM "'metricsSpec':[{'type':'longSum','name':'n','fieldName':'n'}]"
#define STORED DIMENSIONS(AS_IT_IS("city") ",{'type':'long','name':'k'}") "," SUM

/* The input has the dimensions city and k, and the metric n. Each loss reads as its kind, its columns, and a "?" unless
 * it is certain. */
static const struct {
    const char *config;
    const char *state; /* NULL: it was never compacted */
    const char *losses;
} announcements[] = {
    {"", NULL, ""},
    {GRANULARITY("'segmentGranularity':'DAY','queryGranularity':'NONE','rollup':false"), NULL, ""},
    {FILTER("{'type':'true'}"), NULL, ""},
    {FILTER(IS("city")), NULL, "rows;"},
    {FILTER(NOT(IS("city"))), NULL, "rows;rows city;"},
    {FILTER(IS("city")), STORED "," FILTER(IS("city")), ""},
    {FILTER(IS("k")), STORED "," FILTER(IS("k")), "rows?;"},
    {GRANULARITY("'rollup':true"), NULL, "rows?;"},
    {GRANULARITY("'rollup':true"), GRANULARITY("'rollup':true"), ""},
    {GRANULARITY("'queryGranularity':'HOUR'"), NULL, "time_precision?;"},
    {GRANULARITY("'queryGranularity':'HOUR'"), GRANULARITY("'queryGranularity':'MINUTE'"), "time_precision;"},
    {GRANULARITY("'queryGranularity':'MINUTE'"), GRANULARITY("'queryGranularity':'HOUR'"), ""},
    {GRANULARITY("'queryGranularity':'TEN_MINUTE'"), GRANULARITY("'queryGranularity':'FIFTEEN_MINUTE'"), "time_precision;"},
    {DIMENSIONS("'city'"), NULL, "columns k;types city?;list_order city?;"},
    {DIMENSIONS("'city','k'"), STORED, "types k;list_order city?;"},
    {DIMENSIONS("{'type':'long','name':'k'}," AS_IT_IS("city") ",'new'"), STORED, ""},
    {DIMENSIONS("{'name':'city','multiValueHandling':'ARRAY','maxStringLength':5},{'type':'long','name':'k'}"), STORED,
     "values city?;"},
    {DIMENSIONS(""), STORED, "types k;list_order city?;"},
    {"'dimensionsSpec':{'dimensionExclusions':['k']}", STORED, ""},
    {"'dimensionsSpec':{'dimensions':[" AS_IT_IS("city") "],'useSchemaDiscovery':true}", STORED, ""},
    {"'dimensionsSpec':{'dimensions':[" AS_IT_IS("city") "],'useSchemaDiscovery':true,'dimensionExclusions':['k']}", STORED,
     "columns k;"},
    {"'metricsSpec':[]", NULL, "columns n;"},
    {SUM, NULL, "values n?;"},
    {SUM, STORED, ""},
    {"'metricsSpec':[{'type':'count','name':'n'}]", STORED, "values n?;"},
    {"'metricsSpec':[{'type':'count','name':'n'}]", "'metricsSpec':[{'type':'count','name':'n'}]", ""},
    {"'metricsSpec':[{'type':'longMax','name':'n','fieldName':'n'}]", STORED, "values n;"},
    {"'metricsSpec':[{'type':'count','name':'n'}],'tuningConfig':{'appendableIndexSpec':{'preserveExistingMetrics':false}}",
     "'metricsSpec':[{'type':'count','name':'n'}]", "values n;"},
    {"'metricsSpec':[{'type':'HLLSketchMerge','name':'n','fieldName':'n','lgK':10}]",
     "'metricsSpec':[{'type':'HLLSketchBuild','name':'n','fieldName':'city','lgK':12}]", "values n;"},
    {"'tuningConfig':{'indexSpec':{'stringColumnFormatSpec':{'maxStringLength':9}}}", NULL, "values?;"},
    {"'taskContext':{'storeEmptyColumns':'False','finalizeAggregations':true}", NULL, "columns?;"},
};
/* clang-format on */

TEST_EACH(a_loss_is_announced_with_its_kind_and_columns, COUNT_OF(announcements))
{
    struct error err;
    struct key_path where;
    struct arena arena = {0};
    struct json *config = test_json("{%s}", announcements[_i].config);
    struct json *stored = announcements[_i].state != NULL ? test_json("{%s}", announcements[_i].state) : NULL;
    struct state_pool *pool = state_pool_new();
    const struct compaction_state *state = stored != NULL ? state_pool_intern(pool, stored, NULL, &err) : NULL;
    struct wanted_state *wanted = wanted_state_new("wiki", config, NULL, &where, &err);
    ck_assert_ok(wanted != NULL && (stored == NULL || state != NULL));
    struct task_options options = {.tuning = json_get(config, "tuningConfig"),
                                   .context = json_get(config, "taskContext")};

    struct input_schema input = input_schema_of_row(&(struct segment_columns){"city,k", "n", false}, state, &arena);
    struct loss_list losses = {0};
    loss_find(wanted, &options, &input, &losses, &arena);
    struct loss_summary summary = loss_summarize(&losses, &arena);
    struct buffer text = {0};
    for (size_t i = 0; i < summary.count; i++) {
        const struct announced_loss *loss = &summary.items[i];
        buffer_add_text(&text, loss->kind);
        for (size_t k = 0; k < loss->column_count; k++)
            buffer_printf(&text, " %s", loss->columns[k]);
        buffer_add_text(&text, loss->is_certain ? ";" : "?;");
        ck_assert_contains(loss->message, loss->field);
    }
    ck_assert_str_eq(buffer_text(&text), announcements[_i].losses);
    ck_assert(summary.count == 0 || loss_is_possible(wanted, &options));

    buffer_free(&text);
    mem_free(losses.items);
    wanted_state_free(wanted);
    state_release(state);
    state_pool_release(pool);
    json_free(stored);
    json_free(config);
    arena_free(&arena);
}

#define IS_TRUE(text) "{'type':'istrue','field':" text "}"
#define IS_NULL(column) "{'type':'null','column':'" column "'}"
#define JOINED(type, a, b) "{'type':'" type "','fields':[" a "," b "]}"

static const struct {
    const char *filter;
    enum certainty needs_a;
    const char *keeping_nulls;
} filters[] = {
    {IS("a"), CERTAINLY, NULL},
    {IS("b"), CERTAINLY_NOT, NULL},
    {NOT(IS("a")), CERTAINLY, NOT(IS_TRUE(IS("a")))},
    {NOT(IS_TRUE(IS("a"))), CERTAINLY_NOT, NULL},
    {IS_NULL("a"), CERTAINLY_NOT, NULL},
    {NOT(IS_NULL("a")), CERTAINLY, NULL},
    {JOINED("or", IS("a"), IS("b")), CERTAINLY_NOT, NULL},
    {JOINED("or", NOT(IS("a")), IS_NULL("a")), CERTAINLY_NOT, NULL},
    {JOINED("and", NOT(IS("a")), IS("b")), CERTAINLY, JOINED("and", NOT(IS_TRUE(IS("a"))), IS("b"))},
    {JOINED("and", IS("a"), "{'type':'false'}"), CERTAINLY_NOT, NULL},
    {"{'type':'expression','expression':'a > 1'}", CERTAINLY, NULL},
    {"{'type':'expression','expression':'nvl(a, 0) < 1'}", PERHAPS, NULL},
};

TEST_EACH(a_filter_is_judged_on_null_and_missing_columns, COUNT_OF(filters))
{
    struct arena arena = {0};
    struct json *json = test_json("%s", filters[_i].filter);
    const struct filter *filter = filter_read(json, &arena);
    ck_assert_int_eq(filter_needs_columns(filter, &(struct column_names){(const char *[]){"a"}, 1, 1}),
                     filters[_i].needs_a);

    struct column_names columns = {0};
    struct json *keeping = filter_keeping_nulls(filter, &columns);
    struct json *expected = filters[_i].keeping_nulls != NULL ? test_json("%s", filters[_i].keeping_nulls) : NULL;
    ck_assert_msg(expected == NULL ? keeping == NULL : json_equal(keeping, expected), "%s", json_print(keeping));
    ck_assert_uint_eq(columns.count, expected != NULL);
    mem_free((void *)columns.items);
    json_free(expected);
    json_free(keeping);
    json_free(json);
    arena_free(&arena);
}

static const struct {
    const char *later, *earlier;
    bool keeps;
} nestings[] = {
    {"'FIVE_MINUTE'", "'FIFTEEN_MINUTE'", true},
    {"'TEN_MINUTE'", "'FIFTEEN_MINUTE'", false},
    {"'SIX_HOUR'", "'EIGHT_HOUR'", false},
    {"'DAY'", "'WEEK'", true},
    {"'WEEK'", "'MONTH'", false},
    {"'QUARTER'", "'YEAR'", true},
    {"'SECOND'", "'NONE'", false},
    {"'ALL'", "'DAY'", false},
    {"{'type':'duration','duration':1}", "'NONE'", true},
    {"'HOUR'", "{'period':'P1D','timeZone':'Europe/Berlin'}", true},
    {"'HOUR'", "{'period':'P1D','timeZone':'Asia/Kolkata'}", false},
    {"'HOUR'", "{'period':'P1D','timeZone':'Australia/Lord_Howe'}", false},
    {"'HOUR'", "{'period':'PT1H','origin':'2020-01-01T00:30Z'}", false},
};

TEST_EACH(a_granularity_keeps_only_the_times_of_buckets_that_it_nests_in, COUNT_OF(nestings))
{
    struct error err;
    struct granularity later, earlier;
    struct json *both = test_json("[%s,%s]", nestings[_i].later, nestings[_i].earlier);
    ck_assert_ok(granularity_parse(json_at(both, 0), &later, &err));
    ck_assert_ok(granularity_parse(json_at(both, 1), &earlier, &err));
    ck_assert_int_eq(granularity_keeps(&later, &earlier), nestings[_i].keeps);
    json_free(both);
}
