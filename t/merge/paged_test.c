/* Segments with a column that is larger than the memory that merges it. */
#include "common/random.h"
#include "compactor/merge/column/global_build.h"
#include "t/merge/sketch_model.h"
#include "t/merge/support.h"

#include <openssl/evp.h>

#define MEMORY_BYTES INT64_C(23000000) /* of which the process has 12 MiB */

enum {
    ROWS = 12000,
    TEXT_BYTES = 2000, /* which makes 24 MB of documents */
};

static struct json *make_inputs(int count, int text_bytes, int numbers_in_row)
{
    struct random random = {1};
    struct json *payloads = json_new_array();
    for (int input = 0; input < count; input++) {
        struct json *rows = json_new_array();
        for (int row = input; row < ROWS; row += count) {
            int drawn = (int)random_below(&random, 1000000);
            struct json *value =
                test_json("{'id':%d,'text':'%0*d','k%d':[true]}", row, text_bytes, drawn % 50, drawn % 3);
            for (int i = 0; i < numbers_in_row; i++)
                json_set_int64(value, (char[]){(char)('A' + i), '\0'}, (int64_t)random_below(&random, INT32_MAX));
            struct json *object = test_json("{'__time':%d,'city':'c%d','total':1}", row / 2 * 1000, drawn % 300);
            json_set(object, "j", row % 100 == 0 ? json_copy(json_get(value, "id")) : json_copy(value));
            json_free(value);
            json_append(rows, object);
        }
        add_segment(payloads, DAY_ONE, "city:string j:json total:longSum", rows, NULL);
    }
    return payloads;
}

static void assert_same_when_paged(const struct json *task, const struct json *payloads, unsigned threads)
{
    struct trial roomy = {0};
    ck_assert_msg(trial_run(&roomy, task, payloads), "%s", roomy.err.message);
    ck_assert_int_le(roomy.totals.segments_out, 2);
    assert_same_within(&roomy, task, payloads, (struct merge_limits){threads, .memory_bytes = MEMORY_BYTES}, false);
    trial_free(&roomy);
}

static const struct {
    int input_count;
    const char *text;
} tasks[] = {
    {12, "{}"},
    {1, "{}"},
    {12, "{'granularitySpec':{'rollup':true,'queryGranularity':'SECOND'}}"},
    {1, PARTITIONS("{'type':'hashed','targetRowsPerSegment':6000,'partitionDimensions':['city']}")},
    {12, PARTITIONS("{'type':'range','targetRowsPerSegment':6000,'partitionDimensions':['city']}")},
};

TEST_EACH(json_that_is_larger_than_the_memory_gives_the_same_segments, COUNT_OF(tasks))
{
    struct json *payloads = make_inputs(tasks[_i].input_count, TEXT_BYTES, 0), *task = test_json("%s", tasks[_i].text);
    assert_same_when_paged(task, payloads, 1 + (unsigned)_i % 3);
    json_free(task);
    json_free(payloads);
}

/* Verification decodes such a dictionary whole. */
TEST(a_front_coded_dictionary_that_is_larger_than_the_memory_gives_the_same_segment)
{
    struct random random = {1};
    struct json *payloads = json_new_array();
    for (int input = 0; input < 12; input++) {
        struct json *rows = json_new_array();
        for (int row = input; row < ROWS; row += 12)
            json_append(rows,
                        test_json("{'__time':%d,'id':'%-*d'}", row, TEXT_BYTES, (int)random_below(&random, INT32_MAX)));
        add_segment(payloads, DAY_ONE, "id:string", rows, NULL);
    }
    struct json *task = test_json("{'tuningConfig':{'indexSpec':{'stringDictionaryEncoding':{'type':'frontCoded'}}}}");
    assert_same_when_paged(task, payloads, 2);
    json_free(task);
    json_free(payloads);
}

/* Their values share all but a few bytes, so their dictionaries decode to thirty times what the plan expects. */
TEST(inputs_that_are_heavier_than_their_headers_tell_go_to_scratch_and_give_the_same_segment)
{
    struct json *task = test_json("{'tuningConfig':{'maxRowsPerSegment':%d,'indexSpec':{'stringDictionaryEncoding':"
                                  "{'type':'frontCoded','bucketSize':128}}}}",
                                  ROWS / 12);
    struct json *plain = json_new_array(), *rows = json_new_array();
    for (int row = 0; row < ROWS; row++)
        json_append(rows, test_json("{'__time':%d,'id':'%0*d'}", row, TEXT_BYTES, row));
    add_segment(plain, DAY_ONE, "id:string", rows, NULL);
    struct trial coded = {0}, roomy = {0};
    ck_assert_msg(trial_run(&coded, task, plain), "%s", coded.err.message);
    struct json *payloads = json_copy(coded.outputs);
    for (size_t i = 0; i < json_count(payloads); i++)
        json_set_string((struct json *)json_at(payloads, i), "version", "1");
    json_set_int64((struct json *)json_get(task, "tuningConfig"), "maxRowsPerSegment", ROWS);
    roomy.limits.scratch_bytes = 2000000;
    ck_assert_msg(trial_run(&roomy, task, payloads), "%s", roomy.err.message);

    struct merge_limits limits = {.memory_bytes = MEMORY_BYTES};
    ck_assert_int_eq(assert_same_within(&roomy, task, payloads, limits, false).spills, 0);
    struct trial cramped = {.limits = {.memory_bytes = MEMORY_BYTES, .scratch_bytes = roomy.limits.scratch_bytes}};
    ck_assert(!trial_run(&cramped, task, payloads));
    ck_assert_contains(cramped.err.hint, "embedded.scratchSize");
    trial_free(&coded);
    trial_free(&roomy);
    json_free(payloads);
    json_free(plain);
    json_free(task);
}

/* Verification decodes them whole. */
TEST(compressed_sketches_that_are_larger_than_the_memory_give_the_same_segment)
{
    struct buffer image =
        sketch_of_range((struct sketch_settings){.type = COMPLEX_THETA_SKETCH, .precision = 1024}, 0, TEXT_BYTES / 8);
    char *base64 = mem_alloc(2, image.size);
    EVP_EncodeBlock((uint8_t *)base64, (const uint8_t *)image.data, (int)image.size);
    struct json *payloads = json_new_array();
    for (int input = 0; input < 12; input++) {
        struct json *rows = json_new_array();
        for (int row = input; row < ROWS; row += 12)
            json_append(rows, test_json("{'__time':%d,'users':'%s'}", row, base64));
        add_segment(payloads, DAY_ONE, "users:thetaSketch", rows, NULL);
    }
    struct json *task = test_json("{'tuningConfig':{'indexSpec':{'complexMetricCompression':'lz4'}}}");
    assert_same_when_paged(task, payloads, 2);
    json_free(task);
    json_free(payloads);
    mem_free(base64);
    buffer_free(&image);
}

/* Some are empty, and some repeat a value. */
TEST(lists_that_are_larger_than_the_memory_give_the_same_segment)
{
    struct random random = {1};
    struct json *payloads = json_new_array(), *task = json_new_object();
    for (int input = 0; input < 12; input++) {
        struct json *rows = json_new_array();
        for (int row = input; row < ROWS; row += 12) {
            struct json *object = test_json("{'__time':%d}", row), *tags = json_set(object, "tags", json_new_array());
            json_append(rows, object);
            for (int i = 0; row % 100 != 0 && i < 120; i++)
                json_append(tags, json_new_string(
                                      (char[]){(char)('A' + random_below(&random, 50)), (char)('a' + i % 9), '\0'}));
        }
        add_segment(payloads, DAY_ONE, "tags:string", rows, NULL);
    }
    assert_same_when_paged(task, payloads, 2);
    json_free(task);
    json_free(payloads);
}

/* In the second, only the merged dictionary shows that all its numbers differ. */
TEST_EACH(json_that_cannot_be_paged_is_refused_with_what_is_enough, 2)
{
    bool lacks_scratch = _i == 0;
    struct json *payloads = lacks_scratch ? make_inputs(12, TEXT_BYTES, 0) : make_inputs(12, 200, 50),
                *task = json_new_object();
    struct trial trial = {.limits = {.memory_bytes = lacks_scratch ? MEMORY_BYTES : 28000000,
                                     .scratch_bytes = lacks_scratch ? 20000000 : 0}};
    ck_assert(!trial_run(&trial, task, payloads) && trial.err.kind == ERROR_LIMIT);
    ck_assert_contains(trial.err.hint, lacks_scratch ? "embedded.scratchSize" : "embedded.memory");
    ck_assert_int_gt(trial.totals.spills, 0);
    *(lacks_scratch ? &trial.limits.scratch_bytes : &trial.limits.memory_bytes) = asked_bytes(&trial.err);
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

enum {
    PARTS = 5,
    PART_NUMBERS = 130000, /* which together fill several ranges */
};

/* The parts overlap, follow each other or are empty, and one ends in the greatest long. */
static int64_t long_of(size_t part, size_t index)
{
    if (part == 4 && index + 1 == PART_NUMBERS)
        return INT64_MAX;
    return (int64_t)((part + 1) * index) - 200000 + (part == 2 ? 1000000 : 0);
}

TEST(many_numbers_are_merged_in_order_and_each_keeps_its_value)
{
    struct global_dictionary parts[PARTS];
    uint32_t *new_ids[PARTS];
    union number *numbers = mem_alloc(PART_NUMBERS, sizeof *numbers);
    for (size_t p = 0; p < PARTS; p++) {
        parts[p] =
            global_dictionary_of_strings((struct dictionary){.values = mem_alloc(1, sizeof(struct slice)), .count = 1});
        new_ids[p] = mem_alloc(1 + 2 * PART_NUMBERS, sizeof **new_ids);
        for (size_t i = 0; i < PART_NUMBERS; i++)
            numbers[i].as_long = long_of(p, i);
        global_dictionary_add_numbers(&parts[p], COLUMN_LONG, numbers, p == 1 ? 0 : PART_NUMBERS, new_ids[p]);
        for (size_t i = 0; i < PART_NUMBERS; i++)
            numbers[i].as_double = (double)long_of(p, i) / 4;
        global_dictionary_add_numbers(&parts[p], COLUMN_DOUBLE, numbers, p == 0 ? 100 : PART_NUMBERS, new_ids[p]);
    }
    struct global_dictionary merged = global_dictionary_merge(parts, PARTS, new_ids);
    bool is_right = true;
    for (uint32_t id = 2; id < merged.count; id++) {
        union number a = global_scalar(&merged, id - 1).number, b = global_scalar(&merged, id).number;
        is_right &=
            id == merged.first_double || (id < merged.first_double ? a.as_long < b.as_long : a.as_double < b.as_double);
    }
    for (size_t p = 0; p < PARTS; p++) {
        for (uint32_t id = 0; id < parts[p].count; id++)
            is_right &= scalar_equal(global_scalar(&parts[p], id), global_scalar(&merged, new_ids[p][id]));
        global_dictionary_free(&parts[p]);
        mem_free(new_ids[p]);
    }
    ck_assert(is_right);
    global_dictionary_free(&merged);
    mem_free(numbers);
}
