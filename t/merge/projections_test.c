/* Projections, v10 and spatial indexes through the merge: beside Druid's results, beside a naive model, and forged. */
#include "common/file.h"
#include "common/random.h"
#include "common/text.h"
#include "compactor/merge/output_schema.h"
#include "segment/file/container/container.h"
#include "segment/hold.h"
#include "t/merge/support.h"

#define COLUMNS "city:string tags:string n:long total:longSum"
#define ROWS                                                                                                           \
    "[{'__time':1,'city':'Accra','tags':['a','b'],'n':1,'total':5},{'__time':2,'city':'Lima','tags':'b','n':2,"        \
    "'total':6},{'__time':3600000,'city':'Accra','tags':['a','b'],'n':3,'total':7}]"
#define COUNT "{'type':'count','name':'rows'}"
#define TOTAL "{'type':'longSum','name':'total','fieldName':'total'}"
#define BY(name, keys, rest) "{'name':'" name "','groupingColumns':[" keys "]" rest "}"
#define WITH(aggregators) ",'aggregators':[" aggregators "]"
#define VIRTUAL(name, expression, type)                                                                                \
    ",'virtualColumns':[{'type':'expression','name':'" name "','expression':'" expression "','outputType':'" type "'}" \
    "]"
#define FLOOR(period) VIRTUAL("t", "timestamp_floor(__time,\\u0027" period "\\u0027)", "LONG")
#define LONG_KEY(name) "{'type':'long','name':'" name "'}"
#define IS(column, value) ",'filter':{'type':'selector','dimension':'" column "','value':'" value "'}"
#define ASK(projections) "{'projections':[" projections "]}"
#define CITIES BY("cities", "'city'", WITH(COUNT "," TOTAL))
#define ALL_FOUR                                                                                                       \
    "'dimensionsSpec':{'dimensions':['city']},'metricsSpec':[" TOTAL "],"                                              \
    "'granularitySpec':{'rollup':false,'queryGranularity':'none'}"

static struct segment_reader *open_segment(const char *folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(folder, 1 << 30, &err);
    ck_assert_ok(reader != NULL);
    return reader;
}

/* An object with the rows of each projection. */
static struct json *projection_rows(const char *folder)
{
    struct error err;
    struct segment_reader *base = open_segment(folder);
    const struct segment_info *info = segment_reader_info(base);
    struct json *tables = json_new_object();
    for (size_t i = 0; i < info->projection_count; i++) {
        struct segment_reader *reader = segment_reader_open_projection(base, &info->projections[i], &err);
        ck_assert_ok(reader != NULL);
        json_set(tables, info->projections[i].name, test_table_rows(reader));
        segment_reader_close(reader);
    }
    segment_reader_close(base);
    return tables;
}

static void assert_equal(const struct json *found, const struct json *expected)
{
    if ((found != NULL || expected != NULL) && !test_rows_equal(found, expected))
        ck_abort_msg("found %.1500s\nexpected %.1500s", json_print(found), json_print(expected));
}

/* Merges `inputs`, which this frees, and appends the outputs to `payloads` as further inputs. */
static void add_merged(struct json *payloads, struct json *inputs, const char *task_text, enum format_choice format)
{
    struct trial trial = {.files.format = format};
    struct json *task = test_json("%s", task_text);
    ck_assert_msg(trial_run(&trial, task, inputs), "%s", trial.err.message);
    JSON_EACH(output, trial.outputs) {
        struct json *payload = json_copy(output);
        json_set_string(payload, "version", "1");
        json_set(payload, "shardSpec", test_json("{'type':'numbered','partitionNum':%zu}", json_count(payloads)));
        json_append(payloads, payload);
    }
    trial_free(&trial);
    json_free(task);
    json_free(inputs);
}

static struct json *plain_input(const char *columns, const char *rows)
{
    struct json *payloads = json_new_array();
    add_segment(payloads, DAY_ONE, columns, test_json("%s", rows), NULL);
    return payloads;
}

static const char *const cases[] = {"projections",      "projections-added", "projections-dropped",
                                    "projections-kept", "v10-input",         "v10-to-v10",
                                    "v9-to-v10"};

static const struct json *find_named(const struct json *list, const char *name)
{
    JSON_EACH(item, list)
        if (text_equal(json_get_string(item, "name", NULL), name))
            return item;
    return NULL;
}

static void assert_same_schemas(const char *folder, const char *druids_folder)
{
    static const char *const keys[] = {"timeColumnName", "filter", "virtualColumns", "aggregators", "ordering"};
    struct segment_reader *ours = open_segment(folder), *druids = open_segment(druids_folder);
    const struct segment_info *a = segment_reader_info(ours), *b = segment_reader_info(druids);
    ck_assert(a->format == b->format && a->projection_count == b->projection_count);
    for (size_t i = 0; i < a->projection_count; i++) {
        size_t other = 0;
        while (!text_equal(a->projections[i].name, b->projections[other].name))
            ck_assert_uint_lt(++other, b->projection_count);
        for (size_t k = 0; k < COUNT_OF(keys); k++)
            assert_equal(json_get(a->projections[i].schema, keys[k]), json_get(b->projections[other].schema, keys[k]));
    }
    segment_reader_close(ours);
    segment_reader_close(druids);
}

/* Druid's `rows` counts those before the rollup, and so disagrees with its base table. */
static void forget_lossy_column(struct json *tables)
{
    for (struct json *row = json_first(json_get(tables, "daily")); row != NULL; row = json_next(row))
        json_remove(row, "rows");
}

static void assert_same_specs(const struct json *payload, const struct json *druids)
{
    const struct json *found = json_get(json_get(payload, "lastCompactionState"), "projections");
    struct json *expected = json_copy(json_get(json_get(druids, "lastCompactionState"), "projections"));
    ck_assert((found == NULL) == (expected == NULL) && json_count(found) == json_count(expected));
    ck_assert_uint_eq(strlen(json_get_string(payload, "projections", "")),
                      strlen(json_get_string(druids, "projections", "")));
    for (struct json *spec = json_first(expected); spec != NULL; spec = json_next(spec)) {
        for (struct json *key = json_first(json_get(spec, "groupingColumns")); key != NULL; key = json_next(key))
            json_remove(key, "columnFormatSpec"); /* all defaults */
        assert_equal(find_named(found, json_get_string(spec, "name", "")), spec);
    }
    json_free(expected);
}

TEST_EACH(a_case_gives_druids_projections_and_format, COUNT_OF(cases))
{
    const char *folder = test_case_unpack(cases[_i]);
    struct json *json = load_case(folder);
    struct trial trial = {.files.format = json_get_bool(json, "buildV10", false) ? FORMAT_V10 : FORMAT_V9};
    ck_assert_msg(trial_run(&trial, json_get(json, "config"), json_get(json, "segments")), "%s", trial.err.message);
    ck_assert_uint_eq(json_count(trial.outputs), json_count(json_get(json, "druid_output")));
    JSON_EACH(payload, trial.outputs) {
        const struct json *druids = json_first(json_get(json, "druid_output"));
        while (json_get_int64(json_get(druids, "shardSpec"), "bucketId", 0) !=
               json_get_int64(json_get(payload, "shardSpec"), "bucketId", 0))
            druids = json_next(druids);
        char *druids_folder = test_case_segment_folder(folder, druids);
        assert_equal(json_get(payload, "binaryVersion"), json_get(druids, "binaryVersion"));
        assert_same_specs(payload, druids);
        assert_same_schemas(payload_path(payload), druids_folder);
        struct json *found = projection_rows(payload_path(payload)), *expected = projection_rows(druids_folder);
        forget_lossy_column(found);
        forget_lossy_column(expected);
        JSON_EACH(table, expected)
            assert_same_rows(json_get(found, json_key(table)), table);
        json_free(found);
        json_free(expected);
        mem_free(druids_folder);
    }
    trial_free(&trial);
    json_free(json);
}

/* Where Druid's own task loses a projection or writes a wrong one. */
static const struct kept {
    const char *first, *second; /* the tasks that made the two inputs */
    const char *task;
    const char *tables;
} kept[] = {
    {ASK(CITIES), ASK(BY("all", "", WITH(COUNT))), "{}",
     "{'all':[{'rows':6}],'cities':[{'city':'Accra','rows':4,'total':24},{'city':'Lima','rows':2,'total':12}]}"},
    {ASK(CITIES), "{}", "{" ALL_FOUR "}",
     "{'cities':[{'city':'Accra','rows':4,'total':24},{'city':'Lima','rows':2,'total':12}]}"},
    {ASK(BY("p", "", WITH(TOTAL))), "{}", "{'metricsSpec':[{'type':'longSum','name':'total','fieldName':'raw'}]}",
     "{'p':[{'total':36}]}"},
    {"{}", "{}", ASK(BY("p", "'tags'", WITH(COUNT))), "{'p':[{'tags':['a','b'],'rows':4},{'tags':'b','rows':2}]}"},
    {ASK(BY("p", "'city'", IS("unstored", "x"))), "{}", "{}", "{'p':[]}"},
    {ASK(CITIES), ASK(CITIES), ASK(""), "{}"},
};

static struct json *two_inputs(const char *first_task, const char *second_task)
{
    struct json *payloads = json_new_array();
    add_merged(payloads, plain_input(COLUMNS, ROWS), first_task, FORMAT_V9);
    add_merged(payloads, plain_input(COLUMNS, ROWS), second_task, FORMAT_V9);
    return payloads;
}

TEST_EACH(projections_agree_with_their_base_table_where_druids_would_not, COUNT_OF(kept))
{
    struct json *payloads = two_inputs(kept[_i].first, kept[_i].second), *outputs = json_new_array();
    add_merged(outputs, payloads, kept[_i].task, FORMAT_AUTO);
    struct json *found = projection_rows(payload_path(json_first(outputs)));
    struct json *expected = test_json("%s", kept[_i].tables);
    assert_equal(found, expected);
    json_free(found);
    json_free(expected);
    json_free(outputs);
}

static const char *const paths[][3] = {
    {"$.a", "STRING", "[{'v':null},{'v':'1'},{'v':'x'}]"},
    {"$.a", "LONG", "[{'v':null},{'v':'1'}]"},
    {"$.list[1]", "DOUBLE", "[{'v':null},{'v':'6.0'}]"},
    {"$.deep[0][\\u0027b.c\\u0027]", "STRING", "[{'v':null},{'v':'y'}]"},
    {"$.missing", "STRING", "[{'v':null}]"},
};

TEST_EACH(a_projection_groups_on_a_json_path, COUNT_OF(paths))
{
    struct json *outputs = json_new_array(), *expected = test_json("%s", paths[_i][2]);
    char *task = mem_printf(ASK(BY("p", "'v'",
                                   ",'virtualColumns':[{'type':'nested-field','columnName':'doc',"
                                   "'outputName':'v','path':'%s','expectedType':'%s'}]")),
                            paths[_i][0], paths[_i][1]);
    add_merged(outputs,
               plain_input("doc:json", "[{'__time':1,'doc':{'a':'x','list':[5,6]}},{'__time':2,'doc':{'a':1}},"
                                       "{'__time':3,'doc':{'deep':[{'b.c':'y'}]}},{'__time':4}]"),
               task, FORMAT_V9);
    struct json *found = projection_rows(payload_path(json_first(outputs))), *config = test_json("%s", task);
    assert_equal(json_get(found, "p"), expected);
    assert_state_is_wanted(json_first(outputs), config);
    struct json *trees[] = {found, expected, config, outputs};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        json_free(trees[i]);
    mem_free(task);
}

#define UNKNOWN_FUNCTION BY("q", "'v'", VIRTUAL("v", "reverse(city)", "STRING"))
#define RANGE_ON_N                                                                                                     \
    "'tuningConfig':{'partitionsSpec':{'type':'range','partitionDimensions':['n'],'targetRowsPerSegment':9}}"

static const struct refusal {
    const char *first, *second, *task;
    enum hold hold; /* HOLD_NONE if it is declined */
    const char *message;
} refusals[] = {
    {ASK(CITIES), "{}", "{'dimensionsSpec':{'dimensions':['tags']}}", HOLD_PROJECTION_UNFIT,
     "projection \"cities\": it groups on \"city\", which is no dimension"},
    {ASK(CITIES), "{}", "{'metricsSpec':[]}", HOLD_PROJECTION_UNFIT, "its aggregator \"total\" reads \"total\""},
    {ASK(CITIES), "{}", "{'metricsSpec':[{'type':'longMax','name':'total','fieldName':'total'}]}",
     HOLD_PROJECTION_UNFIT, "does not combine the longMax metric"},
    {ASK(BY("p", "'city'", IS("tags", "a"))), "{}", "{'dimensionsSpec':{'dimensions':['city']}}", HOLD_PROJECTION_UNFIT,
     "its filter reads \"tags\", which the compaction drops"},
    {ASK(BY("p", LONG_KEY("t"), FLOOR("P1D"))), "{}", "{'granularitySpec':{'segmentGranularity':'HOUR'}}",
     HOLD_PROJECTION_UNFIT, "coarser than the segmentGranularity"},
    {"{}", "{}", ASK(BY("p", LONG_KEY("t"), FLOOR("PT7H"))), HOLD_PROJECTION_UNFIT, "starts before the segment's"},
    {"{}", "{}", ASK(BY("p", "'n'", "")), HOLD_PROJECTION_UNFIT, "on \"n\" as string, but that dimension is long"},
    {"{}", "{}", ASK(BY("p", "'v'", VIRTUAL("v", "total", "LONG"))), HOLD_PROJECTION_UNFIT, "\"v\" reads \"total\""},

    {ASK(CITIES), ASK(BY("p", "'city'", "")), "{" RANGE_ON_N "}", HOLD_DRUID_WOULD_DAMAGE,
     "Druid's own task would drop projection \"cities\", and the merge declines: range partitioning"},
    {ASK(BY("p", "'tags'", "")), "{}", "{" RANGE_ON_N "}", HOLD_DRUID_WOULD_DAMAGE, "only each row's first \"tags\""},
    {ASK(CITIES), "{}", "{'metricsSpec':[{'type':'longSum','name':'total','fieldName':'n'}]," RANGE_ON_N "}",
     HOLD_DRUID_WOULD_DAMAGE, "write a wrong \"total\" into projection \"cities\""},

    {ASK(CITIES), "{}", "{" RANGE_ON_N "}", HOLD_NONE, "range partitioning"},
    {"{}", "{}", ASK(UNKNOWN_FUNCTION), HOLD_NONE, "projection \"q\": virtual column \"v\": the function reverse()"},
    {"{}", "{}", ASK(BY("p", "'city'", ",'sampled':true")), HOLD_NONE, "the setting \"sampled\""},
    {"{}", "{}", ASK(BY("__base", "'city'", "")), HOLD_NONE, "starts with __"},
    {"{}", "{}", "{'dimensionsSpec':{'dimensions':[{'type':'spatial','name':'city'}]}}", HOLD_NONE,
     "\"Accra\" is no point"},
    {"{}", "{}", "{'dimensionsSpec':{'dimensions':[{'type':'spatial','name':'p','dims':['n','total']}]}}", HOLD_NONE,
     "making the spatial dimension \"p\" from column \"n\""},
};

TEST_EACH(what_cannot_be_built_is_held_or_declined, COUNT_OF(refusals))
{
    const struct refusal *refusal = &refusals[_i];
    struct json *payloads = two_inputs(refusal->first, refusal->second), *task = test_json("%s", refusal->task);
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, payloads));
    ck_assert_contains(trial.err.message, refusal->message);
    ck_assert_int_eq(trial.err.kind, refusal->hold != HOLD_NONE ? ERROR_HELD : ERROR_UNSUPPORTED);
    ck_assert_int_eq(hold_of_error(&trial.err), refusal->hold);
    json_free(task);
    json_free(payloads);
}

/* Replaces the last `from` in the segment's bytes with `to`, which is as long. */
static void patch_segment(const char *folder, struct slice from, struct slice to)
{
    struct error err;
    struct buffer bytes = {0};
    char *path = mem_printf("%s/druid.segment", folder);
    ck_assert_ok(file_read(path, 1 << 30, &bytes, &err));
    size_t at = bytes.size - from.size;
    while (memcmp(bytes.data + at, from.data, from.size) != 0) {
        if (at-- == 0)
            ck_abort_msg("the bytes to patch are missing");
    }
    memcpy(bytes.data + at, to.data, to.size);
    ck_assert_ok(file_write(path, bytes.data, bytes.size, &err));
    buffer_free(&bytes);
    mem_free(path);
}

TEST(a_projection_that_owes_its_rows_to_an_unstored_field_is_held)
{
    struct json *payloads = json_new_array(), *task = json_new_object();
    add_merged(payloads, plain_input(COLUMNS, ROWS), ASK(BY("p", "'city'", IS("tags", "b"))), FORMAT_V10);
    patch_segment(payload_path(json_first(payloads)), slice_of_text("\"dimension\":\"tags\""),
                  slice_of_text("\"dimension\":\"gone\""));
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, payloads) && hold_of_error(&trial.err) == HOLD_PROJECTION_UNFIT);
    ck_assert_contains(trial.err.message, "its 2 rows there would become 0");
    json_free(task);
    json_free(payloads);
}

TEST(damage_in_a_projection_names_the_segment_and_the_column)
{
    struct json *payloads = json_new_array(), *task = json_new_object();
    add_merged(payloads, plain_input(COLUMNS, ROWS), ASK(CITIES), FORMAT_V10);
    patch_segment(payload_path(json_first(payloads)), slice_of_text("\"cities/rows\":{\"container\""),
                  slice_of_text("\"cities/rowz\":{\"container\""));
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, payloads) && trial.err.kind == ERROR_CORRUPT);
    ck_assert_contains(trial.err.message, "segment d_2024-03-01");
    ck_assert_contains(trial.err.message, "projection \"cities\": column \"rows\"");
    json_free(task);
    json_free(payloads);
}

/* Segments whose projection "p" is well formed, but is not the one that was asked for. */
static const struct forgery {
    const char *asked, *written;
    const char *message;
} forgeries[] = {
    {BY("p", "'city'", WITH(COUNT)), BY("p", "'city'", WITH(COUNT)), NULL},
    {BY("p", "'city'", ""), BY("p", "'city'", IS("city", "Lima")), "it has no row for row 0 of the base table"},
    {BY("p", "'city'", IS("city", "Lima")), BY("p", "'city'", ""), "its row 0 stands for no row"},
    {BY("p", "'city'", ""), BY("p", "'city'," LONG_KEY("n"), ""), "has the keys of another"},
    {BY("p", "'city'," LONG_KEY("n"), ""), BY("p", LONG_KEY("n") ",'city'", ""), "its row 1 is out of order"},
    {BY("p", LONG_KEY("t"), FLOOR("PT1H")), BY("p", LONG_KEY("t"), FLOOR("PT2H")), "it has no row for row 2"},
    {BY("p", "'city'", WITH(COUNT)), BY("p", "'city'", WITH("{'type':'longMax','name':'rows','fieldName':'n'}")),
     "column \"rows\": row 0 differs"},
    {BY("p", "'city'", WITH(COUNT)), BY("p", "'city'", ""), "column \"rows\" is missing"},
    {BY("p", "'city'", ""), BY("other", "'city'", ""), "lacks projection \"p\""},
    {BY("p", "'city'", ""), "", "has 0 projections, but should have 1"},
};

TEST_EACH(verification_passes_only_the_right_projection, COUNT_OF(forgeries))
{
    struct error err;
    struct json *payloads = json_new_array(), *asked = test_json("{'projections':[%s]}", forgeries[_i].asked);
    char *task = mem_printf("{'projections':[%s]}", forgeries[_i].written);
    add_merged(payloads, plain_input(COLUMNS, ROWS), task, FORMAT_V9);
    struct input segment = {.id = "s", .reader = open_segment(payload_path(json_first(payloads))), .row_count = 3};
    struct compaction_spec spec;
    struct output_schema schema;
    ck_assert_ok(compaction_spec_read(asked, &spec, &err) &&
                 output_schema_read(&schema, &spec, interval_of_text(DAY_ONE), &err) &&
                 output_schema_complete(&schema, &segment, 1, &err));
    ck_assert(projections_verify(&schema.projections, &segment, &err) == (forgeries[_i].message == NULL));
    if (forgeries[_i].message != NULL)
        ck_assert_contains(err.message, forgeries[_i].message);
    output_schema_free(&schema);
    segment_reader_close(segment.reader);
    json_free(payloads);
    json_free(asked);
    mem_free(task);
}

#define BYTES(text)                                                                                                    \
    {                                                                                                                  \
        (const uint8_t *)(text), sizeof(text) - 1                                                                      \
    }

/* Errors planted in a v10 output between its writing and its verification. */
static const struct planted_error {
    struct slice from, to;
    const char *message;
} planted_errors[] = {
    {BYTES("\x11\x11\0\0\0\0\0\0"), BYTES("\x12\x11\0\0\0\0\0\0"), "the checksum of the written rows differs"},
    {BYTES("\x33\x33\0\0\0\0\0\0"), BYTES("\x34\x33\0\0\0\0\0\0"), "projection \"p\": column \"total\": row 0 differs"},
    {BYTES("\x80\0\x42\x52\0\0"), BYTES("\x80\0\x42\x50\0\0"), "spatial index"}, /* a point at 52.5 moves to 52 */
    {BYTES("\"numRows\":2"), BYTES("\"numRows\":1"), "it has 2 rows, but its table has 1"},
};

static const struct planted_error *to_plant;

static void plant_error(void *context, const struct merge_progress *progress)
{
    if (progress->stage != MERGE_STAGE_VERIFY || to_plant == NULL)
        return;
    char *folder = mem_printf("%s/out-0", ((struct trial *)context)->scratch_folder);
    patch_segment(folder, to_plant->from, to_plant->to);
    to_plant = NULL;
    mem_free(folder);
}

TEST_EACH(the_merge_finds_an_error_planted_in_its_output, COUNT_OF(planted_errors))
{
    struct json *payloads = plain_input("home:string total:longSum", "[{'__time':1,'home':'52.5,13.4','total':4369},"
                                                                     "{'__time':2,'home':'1,2','total':8738}]");
    struct json *task = test_json("{'dimensionsSpec':{'dimensions':[{'type':'spatial','name':'home'}]},"
                                  "'tuningConfig':{'indexSpec':{'metricCompression':'none'}},'projections':[%s]}",
                                  BY("p", "", WITH(TOTAL)));
    struct trial trial = {.files.format = FORMAT_V10, .on_progress = plant_error};
    to_plant = &planted_errors[_i];
    ck_assert(!trial_run(&trial, task, payloads) && trial.err.kind == ERROR_FAILED);
    ck_assert_contains(trial.err.message, "verification failed");
    ck_assert_contains(trial.err.message, planted_errors[_i].message);
    json_free(task);
    json_free(payloads);
}

/* The property test. The round's number is the seed. */

#define RANDOM_COLUMNS "s:string tags:string home:string n:long a:autoString k:autoLong total:longSum"
#define RANDOM_DIMENSIONS                                                                                              \
    "'dimensionsSpec':{'dimensions':['s',{'name':'tags','multiValueHandling':'ARRAY'},{'type':'spatial','name':"       \
    "'home'}," LONG_KEY("n") ",{'type':'auto','name':'a'},{'type':'auto','name':'k'}]}"
#define MODEL_AGGREGATORS WITH(COUNT "," TOTAL ",{'type':'longMax','name':'most','fieldName':'n'}")

static const struct model {
    const char *name;
    const char *spec;
    const char *keys[3];
    bool has_filter; /* s is b */
} models[] = {
    {"hourly", BY("hourly", "'s'," LONG_KEY("t"), FLOOR("PT1H") MODEL_AGGREGATORS), {"s", "t"}, false},
    {"autos",
     BY("autos", "{'type':'auto','name':'k'},{'type':'auto','name':'a'}", MODEL_AGGREGATORS),
     {"k", "a"},
     false},
    {"lists", BY("lists", "'tags','home'", IS("s", "b") MODEL_AGGREGATORS), {"tags", "home"}, true},
    {"loud",
     BY("loud", "'loud'," LONG_KEY("__time"), VIRTUAL("loud", "upper(s)", "STRING") IS("loud", "B") MODEL_AGGREGATORS),
     {"loud", "__time"},
     true},
    {"all", BY("all", "", MODEL_AGGREGATORS), {NULL}, false},
};

static struct json *random_rows(struct random *random)
{
    struct json *pools = test_json("{'s':[null,'b','','a'],'tags':[null,['a','b'],'b',['b','a']],'n':[null,1,-4],"
                                   "'home':[null,'1.5,2','-3,2e1'],'a':[null,'x'],'k':[null,7,8],'total':[null,1,10]}");
    struct json *rows = json_new_array();
    size_t variety = 1 + random_below(random, 4);
    for (int64_t time_ms = 0; time_ms < 3 * HOUR_MS; time_ms += (int64_t)random_below(random, 3) * 10 * MINUTE_MS) {
        struct json *row = json_new_object();
        json_set_int64(row, "__time", time_ms);
        JSON_EACH(pool, pools)
            json_set(row, json_key(pool),
                     json_copy(json_at(pool, random_below(random, MIN_OF(json_count(pool), variety)))));
        json_append(rows, row);
    }
    json_free(pools);
    return rows;
}

static struct json *model_keys(const struct model *model, const struct json *row)
{
    struct json *keys = json_new_object();
    for (const char *const *key = model->keys; *key != NULL; key++) {
        if (text_equal(*key, "t"))
            json_set_int64(keys, *key, json_get_int64(row, "__time", 0) / HOUR_MS * HOUR_MS);
        else
            json_set(keys, *key, text_equal(*key, "loud") ? json_new_string("B") : json_copy(json_get(row, *key)));
    }
    return keys;
}

static struct json *project_naively(const struct model *model, const struct json *base_rows)
{
    struct json *groups = json_new_object(), *rows = json_new_array();
    JSON_EACH(row, base_rows) {
        if (model->has_filter && !text_equal(json_get_string(row, "s", NULL), "b"))
            continue;
        struct json *keys = model_keys(model, row);
        char *text = json_print(keys);
        struct json *group = json_member(groups, text);
        if (group == NULL) {
            group = json_set(groups, text, json_copy(keys));
            json_set(group, "total", NULL);
            json_set(group, "most", NULL);
        }
        json_set_int64(group, "rows", json_get_int64(group, "rows", 0) + 1);
        if (json_get(row, "total") != NULL)
            json_set_int64(group, "total", json_get_int64(group, "total", 0) + json_get_int64(row, "total", 0));
        if (json_get_int64(row, "n", INT64_MIN) > json_get_int64(group, "most", INT64_MIN))
            json_set(group, "most", json_copy(json_get(row, "n")));
        json_free(keys);
        mem_free(text);
    }
    JSON_EACH(group, groups)
        json_append(rows, json_copy(group));
    json_free(groups);
    return rows;
}

struct random_inputs {
    struct json *payloads, *rows;
    bool has_model[COUNT_OF(models)];
    bool has_v10;
};

static void add_random_input(struct random_inputs *inputs, struct random *random)
{
    struct json *plain = json_new_array();
    move_items(inputs->rows, output_rows(add_segment(plain, DAY_ONE, RANDOM_COLUMNS, random_rows(random), NULL)));
    struct buffer task = {0};
    buffer_add_text(&task, "{" RANDOM_DIMENSIONS ",'projections':[");
    for (size_t i = 0, count = 0; i < COUNT_OF(models); i++) {
        if (random_below(random, 2) == 0)
            continue;
        buffer_printf(&task, "%s%s", count++ > 0 ? "," : "", models[i].spec);
        inputs->has_model[i] = true;
    }
    buffer_add_text(&task, "]}");
    bool is_v10 = random_below(random, 3) == 0;
    inputs->has_v10 |= is_v10;
    add_merged(inputs->payloads, plain, buffer_text(&task), is_v10 ? FORMAT_V10 : FORMAT_V9);
    buffer_free(&task);
}

static void check_random_output(const struct random_inputs *inputs, const struct json *payload)
{
    struct segment_reader *reader = open_segment(payload_path(payload));
    const struct column_info *home = segment_reader_find(reader, "home");
    ck_assert_int_eq(json_get_int64(payload, "binaryVersion", 0), inputs->has_v10 ? 10 : 9);
    ck_assert(segment_reader_info(reader)->format == (inputs->has_v10 ? &container_v10 : &container_v9));
    ck_assert_int_eq(segment_reader_info(reader)->size_bytes, json_get_int64(payload, "size", 0));
    ck_assert(home->schema.is_spatial || home->is_null_only);
    segment_reader_close(reader);

    struct json *base_rows = output_rows(payload), *tables = projection_rows(payload_path(payload));
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        ck_assert((json_get(tables, models[i].name) != NULL) == inputs->has_model[i]);
        struct json *expected = inputs->has_model[i] ? project_naively(&models[i], base_rows) : NULL;
        assert_same_rows(json_get(tables, models[i].name), expected);
        json_free(expected);
    }
    json_free(base_rows);
    json_free(tables);
}

TEST_EACH(random_mixes_of_formats_keep_rows_trees_and_projections, 30)
{
    static const char *const tasks[] = {
        "{}",
        "{'granularitySpec':{'rollup':true,'queryGranularity':'HOUR'}}",
        "{'granularitySpec':{'segmentGranularity':'HOUR'}}",
        PARTITIONS("{'type':'dynamic','maxRowsPerSegment':15}"),
        PARTITIONS("{'type':'hashed','numShards':3,'partitionDimensions':['s']}"),
    };
    struct random random = {(uint64_t)_i};
    struct random_inputs inputs = {json_new_array(), .rows = json_new_array()};
    for (size_t left = 1 + random_below(&random, 3); left > 0; left--)
        add_random_input(&inputs, &random);
    struct json *task = test_json("%s", tasks[(size_t)_i % COUNT_OF(tasks)]);
    struct trial trial = {.limits.threads = 1}, threaded = {.limits.threads = 4};
    ck_assert_msg(trial_run(&trial, task, inputs.payloads), "%s", trial.err.message);
    ck_assert_msg(trial_run(&threaded, task, inputs.payloads), "%s", threaded.err.message);
    ck_assert_uint_eq(trial_digest(&trial), trial_digest(&threaded));
    JSON_EACH(payload, trial.outputs)
        if (payload_path(payload) != NULL)
            check_random_output(&inputs, payload);
    struct json *rows = trial_rows(&trial);
    if (json_get(json_get(task, "granularitySpec"), "rollup") == NULL)
        assert_same_rows(rows, inputs.rows);

    struct json *trees[] = {rows, task, inputs.payloads, inputs.rows};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        json_free(trees[i]);
    trial_free(&trial);
    trial_free(&threaded);
}
