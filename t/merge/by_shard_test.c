/* Merges beyond memory that read each shard's rows from the inputs themselves. */
#include "common/random.h"
#include "t/merge/support.h"

#define COLUMNS "city:string tags:string total:longSum sum:doubleSum"
#define BY_HASH "'tuningConfig':{'partitionsSpec':{'type':'hashed','numShards':12,'partitionDimensions':['city']}}"
#define BY_HOUR "'granularitySpec':{'segmentGranularity':'HOUR','rollup':true,'queryGranularity':'MINUTE'}"

enum {
    ROWS = 9000,
    LATE_ROWS = 150,
    PIECE_ROWS = ROWS / 4,
};

/* Sums of these doubles depend on the order in which they are added. */
static void add_random_segment(struct json *payloads, int row_count, struct random *random)
{
    struct json *rows = json_new_array();
    for (int i = 0; i < row_count; i++) {
        int drawn = (int)random_below(random, 1000000);
        json_append(rows, test_json("{'__time':%d,'city':'c%d','tags':['t%d','t%d'],'total':1,'sum':%d.1e-%d}",
                                    (int)random_below(random, 24) * 1800000 + drawn % 2, drawn % 200, drawn % 2,
                                    drawn % 3, drawn, drawn % 9));
    }
    add_segment(payloads, DAY_ONE, COLUMNS, rows, NULL);
}

/* What the task makes of random rows, and two segments that have come since. */
static struct json *make_compacted_inputs(const struct json *task)
{
    struct random random = {1};
    struct json *fresh = json_new_array();
    add_random_segment(fresh, ROWS, &random);
    struct trial first = {0};
    ck_assert_msg(trial_run(&first, task, fresh), "%s", first.err.message);
    struct json *payloads = json_copy(first.outputs);
    JSON_EACH(payload, payloads)
        json_set_string((struct json *)payload, "version", "1");
    add_random_segment(payloads, LATE_ROWS, &random);
    add_random_segment(payloads, LATE_ROWS, &random);
    trial_free(&first);
    json_free(fresh);
    return payloads;
}

static const struct {
    const char *first, *again;
} tasks[] = {
    {"{" BY_HASH "}", "{" BY_HASH "}"},
    {"{" BY_HASH "}", "{" BY_HASH ",'granularitySpec':{'rollup':true,'queryGranularity':'HOUR'}}"},
    {"{" BY_HASH "}", "{" BY_HASH ",'transformSpec':{'filter':{'type':'bound','dimension':'city','lower':'c13'}}}"},
    {PARTITIONS("{'type':'range','targetRowsPerSegment':500,'partitionDimensions':['city']}"),
     PARTITIONS("{'type':'range','targetRowsPerSegment':600,'partitionDimensions':['city']}")},
    {"{'tuningConfig':{'maxRowsPerSegment':500}}", "{" BY_HOUR ",'tuningConfig':{'maxRowsPerSegment':300}}"},
};

TEST_EACH(inputs_that_go_to_few_shards_give_the_same_segments_without_a_spill, COUNT_OF(tasks))
{
    struct json *first = test_json("%s", tasks[_i].first), *task = test_json("%s", tasks[_i].again);
    struct json *payloads = make_compacted_inputs(first);
    struct trial whole = {0};
    ck_assert_msg(trial_run(&whole, task, payloads), "%s", whole.err.message);
    struct merge_progress cut = assert_same_in_pieces(&whole, task, payloads, PIECE_ROWS);
    ck_assert_int_eq(cut.spills, 0);
    ck_assert_int_gt(cut.stages[MERGE_STAGE_ENCODE].items, 4 * whole.totals.stages[MERGE_STAGE_ENCODE].items);
    trial_free(&whole);
    json_free(payloads);
    json_free(task);
    json_free(first);
}

static int64_t count_spills(const char *task_text, int64_t piece_rows, bool downloads)
{
    struct json *first = test_json("{" BY_HASH "}"), *task = test_json("%s", task_text);
    struct json *payloads = make_compacted_inputs(first);
    struct trial whole = {0};
    ck_assert_msg(trial_run(&whole, task, payloads), "%s", whole.err.message);
    int64_t count =
        assert_same_within(&whole, task, payloads, (struct merge_limits){.piece_rows = piece_rows}, downloads).spills;
    trial_free(&whole);
    json_free(payloads);
    json_free(task);
    json_free(first);
    return count;
}

TEST(downloads_that_go_to_one_shard_each_do_not_spill_early)
{
    ck_assert_int_eq(count_spills("{" BY_HASH "}", PIECE_ROWS, true), 0);
}

TEST(inputs_that_go_to_all_shards_spill)
{
    const char *task = PARTITIONS("{'type':'hashed','numShards':11,'partitionDimensions':['city']}");
    ck_assert_int_gt(count_spills(task, PIECE_ROWS, false), 0);
}

TEST(a_shard_that_does_not_fit_into_memory_spills)
{
    ck_assert_int_gt(count_spills("{" BY_HASH "}", ROWS / 12, false), 0);
}
