/* Small merges of arrays, variants and json: what each input becomes, and what verification notices. */
#include "common/file.h"
#include "common/text.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/container/container.h"
#include "segment/file/encoding/smile.h"
#include "t/merge/support.h"
#include "t/support/inner.h"

/* A segment whose column "a" has these values, at one time or each a millisecond after the last. */
static void add_values(struct json *payloads, const char *type, const char *text, int64_t step_ms)
{
    struct json *values = test_json("%s", text), *rows = json_new_array();
    int64_t time_ms = 0;
    JSON_EACH(value, values) {
        struct json *row = json_new_object();
        json_set_int64(row, "__time", time_ms += step_ms);
        json_set(row, "a", json_copy(value));
        json_append(rows, row);
    }
    char *columns = mem_printf("a:%s", type);
    add_segment(payloads, DAY_ONE, columns, rows, NULL);
    mem_free(columns);
    json_free(values);
}

#define AS(dimension) "{'dimensionsSpec':{'dimensions':[{'name':'a'," dimension "}]}}"
#define CAST(type) AS("'type':'auto','castToType':'" type "'")
#define ROLLUP "{'granularitySpec':{'rollup':true}}"

/* Two inputs. `values` are in the output's order. */
static const struct mixture {
    const char *first_type;
    const char *first;
    const char *second_type;
    const char *second;
    const char *task;
    const char *type;
    const char *values;
} mixtures[] = {
    {"json", "[9007199254740993]", "json", "[0.5,null]", "{}", "DOUBLE", "[null,9007199254740993,0.5]"},
    {"json", "[1,'1']", "json", "[1.0,1]", ROLLUP, "STRING", "['1',1,1.0]"},
    {"json", "[9007199254740992]", "json", "[9007199254740993,0.5]", ROLLUP, "DOUBLE",
     "[9007199254740992,9007199254740993,0.5]"},
    {"json", "[[],[null]]", "json", "[['x']]", "{}", "ARRAY<STRING>", "[[],[null],['x']]"},
    {"json", "['x']", "string", "[['b','a'],['c'],[]]", AS("'type':'json'"), "ARRAY<STRING>",
     "[null,'c','x',['b','a']]"},
    {"json", "[[1]]", "float", "[0.5]", AS("'type':'auto'"), "ARRAY<DOUBLE>", "[0.5,[1]]"},
    {"json", "[{'k':1},true]", "json", "[1,[2]]", ROLLUP, JSON_TYPE_NAME, "[true,1,[2],{'k':1}]"},
    {"json", "[{'k':1},1]", "json", "[1,'x']", ROLLUP, JSON_TYPE_NAME, "['x',1,{'k':1}]"},
    {"json", "[{'j':1,'k':{}},{}]", "json", "[{'k':{},'j':1},{'j':1},{'k':null},null]", ROLLUP, JSON_TYPE_NAME,
     "[null,{'k':null},{},{'j':1,'k':{}},{'j':1}]"},
    {"json", "[1,'2.75']", "json", "[['x',null],[]]", CAST("ARRAY<LONG>"), "ARRAY<LONG>", "[[],[null,null],[1],[2]]"},
    {"json", "[[1],[1,2]]", "long", "[3]", CAST("string"), "STRING", "[null,'1','3']"},
    {"json", "[null]", "string", "[null]", CAST("ARRAY<FLOAT>"), "ARRAY<DOUBLE>", "[null,null]"},
    {"json", "[[2.5,1.0],[null]]", "json", "[1,'x']", AS("'type':'string'"), "STRING", "[null,'1',['1.0','2.5'],'x']"},
    {"json", "[1,2.5]", "json", "[3,'4']", AS("'type':'long'"), "LONG", "[1,2,3,4]"},
    {"json", "[1,2.5]", "json", "[4]",
     "{'transformSpec':{'filter':{'type':'range','column':'a','matchValueType':'DOUBLE','lower':2.0}}}", "DOUBLE",
     "[4,2.5]"},
};

TEST_EACH(values_of_any_types_join_and_change_only_as_asked, COUNT_OF(mixtures))
{
    const struct mixture *mixture = &mixtures[_i];
    struct json *payloads = json_new_array(), *task = test_json("%s", mixture->task);
    add_values(payloads, mixture->first_type, mixture->first, 0);
    add_values(payloads, mixture->second_type, mixture->second, 0);
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    assert_state_is_wanted(json_first(trial.outputs), task);

    struct json *rows = trial_rows(&trial), *found = json_new_array(), *expected = test_json("%s", mixture->values);
    JSON_EACH(row, rows)
        json_append(found, json_copy(json_member(row, "a")));
    ck_assert_msg(test_rows_equal(expected, found), "found %s", json_print(found));
    struct json *lines = test_segment_inner(payload_path(json_first(trial.outputs)));
    ck_assert_str_eq(json_get_string(json_at(lines, 1), "type", ""), mixture->type);

    struct json *trees[] = {payloads, task, rows, found, expected, lines};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        json_free(trees[i]);
    trial_free(&trial);
}

/* Alone, the first piece's rows would be stored as longs. */
TEST(a_boolean_stays_one_however_the_merge_spills)
{
    struct json *payloads = json_new_array(), *task = json_new_object();
    add_values(payloads, "json", "[true,true,true,true,true,true,true,{}]", 1);
    add_values(payloads, "json", "[1,1,1,1,1,1,1,1]", 1);
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    assert_same_when_spilled(&trial, task, payloads, 4);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

#define BY_RANGE PARTITIONS("{'type':'range','targetRowsPerSegment':9,'partitionDimensions':['a']}")

static const struct {
    const char *first_type;
    const char *first;
    const char *second;
    const char *task;
    const char *reason;
} held[] = {
    {"json", "[1]", "[{'k':1}]", AS("'type':'string'"), "turn the json of column \"a\" into Java's debugging text"},
    {"json", "[1]", "[{'k':1}]", CAST("LONG"), "turn the json of column \"a\" into nulls"},
    {"string", "['x']", "[{'k':1}]", "{}", "column \"a\" has conflicting types"},
    {"json", "[1]", "[1,'x']", BY_RANGE, "turn every number of column \"a\" into a string"},
    {"json", "[1]", "[1,0.5]", BY_RANGE, "turn every number of column \"a\" into a double"},
};

TEST_EACH(what_druids_task_would_damage_is_held_and_not_declined, COUNT_OF(held))
{
    struct json *payloads = json_new_array(), *task = test_json("%s", held[_i].task);
    add_values(payloads, held[_i].first_type, held[_i].first, 0);
    add_values(payloads, "json", held[_i].second, 0);
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, payloads));
    ck_assert_contains(trial.err.message, held[_i].reason);
    ck_assert_int_eq(trial.err.kind, ERROR_HELD);
    json_free(task);
    json_free(payloads);
}

#define WITHOUT_RAW AS("'type':'json','columnFormatSpec':{'objectStorageEncoding':'none'}")

TEST(a_format_is_honoured_only_where_the_inputs_show_that_druid_can_read_it)
{
    struct json *payloads = json_new_array(), *task = test_json(WITHOUT_RAW);
    add_values(payloads, "json", "[{'k':true}]", 0);
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, payloads));
    ck_assert_contains(trial.err.message, "can't read what its columnFormatSpec asks for");
    json_free(payloads);
    json_free(task);

    struct json *json = load_case(test_case_unpack("auto-json"));
    task = test_json("{'dimensionsSpec':{'dimensions':[{'name':'doc','type':'json',"
                     "'columnFormatSpec':{'objectStorageEncoding':'none'}}]}}");
    ck_assert_msg(trial_run(&trial, task, json_get(json, "segments")), "%s", trial.err.message);
    assert_state_is_wanted(json_first(trial.outputs), task);
    struct error err;
    struct container written;
    ck_assert_ok(container_open(&written, payload_path(json_first(trial.outputs)), &err));
    ck_assert(container_find(&written, "doc.__raw").data == NULL && container_find(&written, "doc.__field_0").size > 0);
    container_close(&written);
    trial_free(&trial);
    json_free(task);
    json_free(json);
}

TEST(documents_with_too_many_paths_are_not_cut)
{
    struct error err;
    struct buffer bytes = {0};
    smile_put_header(&bytes);
    smile_put_start(&bytes, SMILE_ARRAY);
    for (size_t i = 0; i < 2 * ((size_t)NESTED_MAX_PATHS + 1); i++)
        (i % 2 == 0 ? smile_put_start : smile_put_end)(&bytes, SMILE_ARRAY);
    smile_put_end(&bytes, SMILE_ARRAY);
    size_t end = bytes.size;
    struct column_values values = {.row_count = 1, .nested = nested_of_documents(buffer_take(&bytes), &end, 1)};
    ck_assert(!nested_cut_paths(&values, false, &err));
    ck_assert_str_eq(err.message, "the document of row 0: there are more than 100000 paths");
    ck_assert_int_eq(err.kind, ERROR_LIMIT);
    column_values_free(&values);
}

static struct buffer read_chunk(const char *folder)
{
    struct error err;
    struct buffer bytes = {0};
    char *path = mem_printf("%s/00000.smoosh", folder);
    ck_assert_ok(file_read(path, 1 << 20, &bytes, &err));
    mem_free(path);
    return bytes;
}

/* Frees the bytes. */
static void write_chunk(const char *folder, struct buffer *bytes)
{
    struct error err;
    char *path = mem_printf("%s/00000.smoosh", folder);
    ck_assert_ok(file_write(path, bytes->data, bytes->size, &err));
    buffer_free(bytes);
    mem_free(path);
}

static const struct {
    const char *values;
    const char *bytes; /* the first of them is changed */
    const char *reason;
} damages[] = {
    {"[{'k':'x'}]", ":)\n", "documents: that of row 0 is not Smile"},
    {"[{'k':'x'}]", "$.k", "path 0 does not start with $"},
    {"[['apple','pear']]", "apple", "dictionary: value 2 is out of order"},
};

TEST_EACH(damage_in_a_nested_column_is_blamed_on_its_segment_and_column, COUNT_OF(damages))
{
    struct json *payloads = json_new_array(), *task = json_new_object();
    add_values(payloads, "json", damages[_i].values, 0);
    struct buffer bytes = read_chunk(payload_path(json_first(payloads)));
    char *found = memmem(bytes.data, bytes.size, damages[_i].bytes, strlen(damages[_i].bytes));
    ck_assert_ptr_nonnull(found);
    *found = 'z';
    write_chunk(payload_path(json_first(payloads)), &bytes);

    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, payloads));
    ck_assert_int_eq(trial.err.kind, ERROR_CORRUPT);
    ck_assert_contains(trial.err.message,
                       "segment d_2024-03-01T00:00:00.000Z_2024-03-02T00:00:00.000Z_1: column \"a\": ");
    ck_assert_contains(trial.err.message, damages[_i].reason);
    json_free(payloads);
    json_free(task);
}

/* Nothing is compressed, so that values which trade places leave every other byte where it was. */
#define PLAIN                                                                                                          \
    "{'tuningConfig':{'indexSpec':{'dimensionCompression':'uncompressed','metricCompression':'uncompressed',"          \
    "'jsonCompression':'uncompressed'}}}"

/* The right values, and wrong ones that are written in as many bytes. */
static const char *const near_misses[][2] = {
    {"[[1,2],[2],null,[]]", "[[2],[1,2],[],null]"},
    {"[[1,2],[2]]", "[[1,3],[3]]"},
    {"[1,1.5,'x',['x']]", "[1.5,1,['x'],'x']"},
    {"[{'n':1,'l':['x']},{'n':2,'l':['y']},null]", "[null,{'n':2,'l':['x']},{'n':1,'l':['y']}]"},
    {"[{'k':true,'e':{}},2,'x']", "[{'k':1,'e':{}},3,'y']"},
};

static struct {
    size_t offset;
    char byte;
    bool is_due;
} planted;

static void plant_byte(void *context, const struct merge_progress *progress)
{
    if (progress->stage != MERGE_STAGE_VERIFY || !planted.is_due)
        return;
    char *folder = mem_printf("%s/out-0", ((struct trial *)context)->scratch_folder);
    struct buffer bytes = read_chunk(folder);
    bytes.data[planted.offset] = planted.byte;
    write_chunk(folder, &bytes);
    planted.is_due = false;
    mem_free(folder);
}

static struct buffer merged_chunk(const struct json *task, const struct json *payloads)
{
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    struct buffer bytes = read_chunk(payload_path(json_first(trial.outputs)));
    trial_free(&trial);
    return bytes;
}

/* Those bytes lie in the dictionaries, ids, numbers, documents, and each kind of bitmap. */
TEST_EACH(verification_catches_any_one_byte_of_a_wrong_nested_column, COUNT_OF(near_misses))
{
    struct json *task = test_json(PLAIN), *inputs = json_new_array(), *others = json_new_array();
    add_values(inputs, "json", near_misses[_i][0], 1);
    add_values(others, "json", near_misses[_i][1], 1);
    struct buffer right = merged_chunk(task, inputs), wrong = merged_chunk(task, others);
    ck_assert(right.size == wrong.size && memcmp(right.data, wrong.data, right.size) != 0);
    for (size_t at = 0; at < right.size; at++) {
        if (right.data[at] == wrong.data[at])
            continue;
        planted.offset = at, planted.byte = wrong.data[at], planted.is_due = true;
        struct trial trial = {.on_progress = plant_byte};
        ck_assert_msg(!trial_run(&trial, task, inputs), "byte %zu passed", at);
        ck_assert_contains(trial.err.message, "verification failed");
        ck_assert_int_eq(trial.totals.stages[MERGE_STAGE_PUSH].items, 0);
    }
    buffer_free(&right);
    buffer_free(&wrong);
    json_free(task);
    json_free(inputs);
    json_free(others);
}

/* Enough rows for threads to share their paths, more paths than groups of them, and documents that fill three pieces of
 * their stream. One is larger than a piece, and a value that is no object lies across the end of another. */
static struct json *large_documents(int first_row)
{
    struct json *rows = json_new_array();
    for (int row = first_row; row < 66000; row += 2) {
        char *text = row == 30000 || row == 50001 ? mem_printf("%0*d", row == 30000 ? 9000000 : 7000000, row) : NULL;
        struct json *value = row % 1000 == 1   ? test_json("'%s'", text != NULL ? text : "root")
                             : row % 1000 == 2 ? test_json("null")
                                               : test_json("{'k%d':%d,'s':'%s'}", row % 3 == 0 ? row % 210 : 0,
                                                           row % 50, text != NULL ? text : "");
        struct json *object = test_json("{'__time':%d}", row);
        json_set(object, "j", value);
        json_append(rows, object);
        mem_free(text);
    }
    return rows;
}

TEST(a_large_json_column_is_the_same_on_any_threads)
{
    struct json *payloads = json_new_array(), *task = json_new_object();
    for (int i = 0; i < 2; i++)
        add_segment(payloads, DAY_ONE, "j:json", large_documents(i), NULL);
    struct trial alone = {.limits.threads = 1}, together = {.limits.threads = 4};
    ck_assert_msg(trial_run(&alone, task, payloads), "%s", alone.err.message);
    ck_assert_msg(trial_run(&together, task, payloads), "%s", together.err.message);
    ck_assert_int_eq(together.totals.rows_out, 66000);
    ck_assert_uint_eq(trial_digest(&together), trial_digest(&alone));
    trial_free(&alone);
    trial_free(&together);
    json_free(task);
    json_free(payloads);
}
