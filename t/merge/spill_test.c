/* Merges whose rows don't fit into memory. */
#include "common/file.h"
#include "common/random.h"
#include "common/text.h"
#include "compactor/merge/batch.h"
#include "t/merge/support.h"

#include <stdio.h>
#include <unistd.h>

#define COLUMNS "city:string tags:string id:string n:long total:longSum sum:doubleSum"
#define PROCESS_BYTES (INT64_C(12) << 20)
#define KEEP_CITY "'dimensionsSpec':{'dimensions':['city']}"

enum {
    INPUTS = 8,
    ROWS = 12000,
};

/* Sums of these doubles depend on the order in which they are added. */
static struct json *random_inputs(struct random *random, bool follow_in_time)
{
    struct json *payloads = json_new_array();
    for (int input = 0; input < INPUTS; input++) {
        struct json *rows = json_new_array();
        for (int i = 0; i < ROWS / INPUTS; i++) {
            int n = follow_in_time ? input * (ROWS / INPUTS) + i : i * INPUTS + input;
            int drawn = (int)random_below(random, 1000000);
            json_append(rows, test_json("{'__time':%d,'city':'c%d','tags':['t%d','t%d'],'id':'%040d','n':%d,'total':1,"
                                        "'sum':%d.1e-%d}",
                                        n / 3 * 3000, drawn % 300, drawn % 7, drawn % 11, drawn, n, drawn, drawn % 9));
        }
        add_segment(payloads, DAY_ONE, COLUMNS, rows, NULL);
    }
    return payloads;
}

static const char *const tasks[] = {
    PARTITIONS("{'type':'dynamic','maxRowsPerSegment':1700}"),
    PARTITIONS("{'type':'hashed','numShards':9,'partitionDimensions':['city']}"),
    PARTITIONS("{'type':'range','targetRowsPerSegment':1500,'partitionDimensions':['city']}"),
    "{'granularitySpec':{'segmentGranularity':'FIFTEEN_MINUTE'},'transformSpec':{'filter':{'type':'bound',"
    "'dimension':'city','lower':'c11'}}}",
    "{'granularitySpec':{'rollup':true,'queryGranularity':'HOUR'}," KEEP_CITY "}",
    "{'granularitySpec':{'rollup':true,'queryGranularity':'HOUR'}," KEEP_CITY
    ",'tuningConfig':{'maxRowsPerSegment':500}}",
    "{'granularitySpec':{'queryGranularity':'DAY'},'tuningConfig':{'maxRowsPerSegment':1700}}",
};

/* A limit that is too low gets a refusal, and never other segments. The first task would not spill if its inputs
 * followed each other; see by_time_test.c. The last does, as it leaves them all one time. */
TEST_EACH(the_segments_are_the_same_at_random_memory_limits, COUNT_OF(tasks))
{
    struct random random = {(uint64_t)_i};
    struct json *payloads = random_inputs(&random, _i > 0 && _i % 2 == 0), *task = test_json("%s", tasks[_i]);
    struct trial roomy = {0};
    ck_assert_msg(trial_run(&roomy, task, payloads), "%s", roomy.err.message);
    ck_assert_int_eq(roomy.totals.spills, 0);
    int spilled_count = 0;
    for (int64_t bytes = 500000; spilled_count < 2 && bytes < 5000000;
         bytes += bytes / 4 + (int64_t)random_below(&random, 300000)) {
        struct trial tight = {
            .limits = {1 + (unsigned)random_below(&random, 4), .memory_bytes = PROCESS_BYTES + bytes}};
        if (!trial_run(&tight, task, payloads)) {
            ck_assert_msg(tight.err.kind == ERROR_LIMIT && spilled_count == 0, "%s", tight.err.message);
            continue;
        }
        ck_assert_uint_eq(trial_digest(&tight), trial_digest(&roomy));
        ck_assert_int_eq(rmdir(tight.scratch_folder), 0);
        spilled_count += tight.totals.spills > 0;
        trial_free(&tight);
    }
    ck_assert_int_gt(spilled_count, 0);
    trial_free(&roomy);
    json_free(task);
    json_free(payloads);
}

/* At some limits all inputs stay open, on a guess of their rows' weight that these lists belie. */
TEST(more_memory_never_turns_a_merge_of_many_inputs_into_a_refusal)
{
    struct json *payloads = json_new_array(), *task = json_new_object();
    for (int input = 0, tag = 0; input < 100; input++) {
        struct json *rows = json_new_array();
        for (int row = 0; row < 4; row++) {
            struct json *tags = json_new_array(), *values = test_json("{'__time':%d}", row * 100 + input);
            for (int i = 0; i < 100; i++)
                json_append(tags, test_json("'%d'", tag++));
            json_set(values, "tags", tags);
            json_append(rows, values);
        }
        add_segment(payloads, DAY_ONE, "tags:string", rows, NULL);
    }
    bool has_fitted = false;
    for (int64_t bytes = 2000000; bytes < 6000000; bytes += 250000) {
        struct trial trial = {.limits = {1, .memory_bytes = PROCESS_BYTES + bytes}};
        bool fits = trial_run(&trial, task, payloads);
        ck_assert_msg(fits || (!has_fitted && trial.err.kind == ERROR_LIMIT), "%s", trial.err.message);
        has_fitted = fits;
        trial_free(&trial);
    }
    ck_assert(has_fitted);
    json_free(task);
    json_free(payloads);
}

/* Four of them would fit into one piece. */
TEST_EACH(only_inputs_too_small_for_blocks_of_their_own_share_a_run, 2)
{
    int input_rows = _i == 0 ? 500 : 30000;
    struct json *payloads = json_new_array();
    struct json *task = test_json(PARTITIONS("{'type':'hashed','numShards':2,'partitionDimensions':['city']}"));
    for (int input = 0; input < INPUTS; input++) {
        struct json *rows = json_new_array();
        for (int row = 0; row < input_rows; row++)
            json_append(rows, test_json("{'__time':%d,'city':'c%d'}", row, row % 100));
        add_segment(payloads, DAY_ONE, "city:string", rows, NULL);
    }
    struct trial roomy = {0};
    ck_assert_msg(trial_run(&roomy, task, payloads), "%s", roomy.err.message);
    struct merge_limits limits = {.piece_rows = INT64_C(4) * input_rows};
    ck_assert_int_eq(assert_same_within(&roomy, task, payloads, limits, false).spills, _i == 0 ? 2 : INPUTS);
    trial_free(&roomy);
    json_free(task);
    json_free(payloads);
}

TEST_EACH(what_a_refusal_asks_for_is_enough, 2)
{
    struct random random = {1};
    struct json *payloads = random_inputs(&random, false),
                *task = test_json("{'tuningConfig':{'maxRowsPerSegment':%d}}", _i == 0 ? ROWS : 1000);
    struct trial trial = {.limits = {.memory_bytes = 13400000, .scratch_bytes = _i == 0 ? 0 : 100000}};
    ck_assert(!trial_run(&trial, task, payloads) && trial.err.kind == ERROR_LIMIT);
    ck_assert_contains(trial.err.hint, _i == 0 ? "embedded.memory" : "embedded.scratchSize");
    *(_i == 0 ? &trial.limits.memory_bytes : &trial.limits.scratch_bytes) = asked_bytes(&trial.err);
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

/* Their rows would fill the scratch folder several times over. */
TEST(subtotals_are_combined_before_they_are_spilled)
{
    struct random random = {1};
    struct json *payloads = random_inputs(&random, false);
    struct json *task = test_json("{'granularitySpec':{'rollup':true,'queryGranularity':'DAY'}," KEEP_CITY "}");
    struct trial roomy = {.subtotal_rows = ROWS / 2};
    struct trial tight = {.subtotal_rows = ROWS / 2, .limits = {.scratch_bytes = 40000, .piece_rows = ROWS / 2}};
    ck_assert_msg(trial_run(&roomy, task, payloads), "%s", roomy.err.message);
    ck_assert_msg(trial_run(&tight, task, payloads), "%s", tight.err.message);
    ck_assert_int_eq(tight.totals.spills, 2);
    ck_assert_uint_eq(trial_digest(&tight), trial_digest(&roomy));
    trial_free(&tight);
    tight.limits.piece_rows--;
    ck_assert(!trial_run(&tight, task, payloads));
    ck_assert_contains(tight.err.hint, "embedded.scratchSize");
    trial_free(&roomy);
    json_free(task);
    json_free(payloads);
}

TEST(a_group_that_fills_several_pieces_becomes_one_row)
{
    struct json *payloads = json_new_array();
    for (int input = 0; input < 3; input++) {
        struct json *rows = json_new_array();
        for (int i = 0; i < SUBTOTAL_PART_ROWS - 1000; i++)
            json_append(rows, test_json("{'__time':%d,'city':'%s','total':1,'sum':%d.1e-%d}", i,
                                        i % 1000 == 0   ? "a"
                                        : i % 1001 == 0 ? "z"
                                                        : "m",
                                        i, i % 9));
        add_segment(payloads, DAY_ONE, "city:string total:longSum sum:doubleSum", rows, NULL);
    }
    struct json *task = test_json("{'granularitySpec':{'rollup':true,'queryGranularity':'DAY'}}");
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    struct json *rows = trial_rows(&trial);
    ck_assert_uint_eq(json_count(rows), 3);
    ck_assert_int_eq(json_get_int64(json_at(rows, 1), "total", 0), 3 * (SUBTOTAL_PART_ROWS - 1000 - 16 - 15));
    assert_same_when_spilled(&trial, task, payloads, 2);
    assert_same_when_spilled(&trial, task, payloads, 9);
    trial_free(&trial);
    json_free(rows);
    json_free(task);
    json_free(payloads);
}

static struct json *numbered_rows(int count, int total)
{
    struct json *rows = json_new_array();
    for (int n = 0; n < count; n++)
        json_append(rows, test_json("{'__time':%d,'total':%d}", n, total));
    return rows;
}

TEST(more_segments_than_one_batch_writes_are_all_full)
{
    struct json *payloads = json_new_array();
    struct json *task = test_json("{'granularitySpec':{'rollup':true},'tuningConfig':{'maxRowsPerSegment':11}}");
    add_segment(payloads, DAY_ONE, "total:longSum", numbered_rows(1100, 1), NULL);
    add_segment(payloads, DAY_ONE, "total:longSum", numbered_rows(1000, 1), NULL);
    struct trial trial = {.limits.memory_bytes = 4 * PROCESS_BYTES};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    ck_assert_uint_eq(json_count(trial.outputs), 100);
    JSON_EACH(payload, trial.outputs)
        ck_assert_int_eq(json_get_int64(payload, "totalRows", 0), 11);
    ck_assert_int_gt(trial.totals.spills, 0);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}

static const char *forged_folder;

/* Once the first run is written. */
static void swap_in_forgery(void *context, const struct merge_progress *progress)
{
    if (progress->spills == 0 || forged_folder == NULL)
        return;
    struct error err;
    char *block = mem_printf("%s/spill-0-0", ((struct trial *)context)->scratch_folder);
    ck_assert_ok(file_remove_tree(block, &err));
    ck_assert_int_eq(rename(forged_folder, block), 0);
    forged_folder = NULL;
    mem_free(block);
}

/* Under rollup the metric is combined, and so is in no checksum but this one. In the last two, a run holds the sums of
 * two inputs. */
TEST_EACH(a_spilled_value_that_has_changed_fails_the_merge, 6)
{
    bool is_changed = _i % 2 == 1;
    int run_inputs = _i < 4 ? 1 : 2;
    struct json *payloads = json_new_array(), *forged = json_new_array();
    struct json *task = test_json("{'granularitySpec':{'rollup':%s}}", _i >= 2 ? "true" : "false");
    for (int i = 0; i < 2 * run_inputs; i++)
        add_segment(payloads, DAY_ONE, "total:doubleSum", numbered_rows(8, 1), NULL);
    forged_folder =
        payload_path(add_segment(forged, DAY_ONE, "total:doubleSum", numbered_rows(4, run_inputs + is_changed), NULL));
    struct trial trial = {
        .limits.piece_rows = INT64_C(8) * run_inputs, .subtotal_rows = _i < 4 ? 0 : 16, .on_progress = swap_in_forgery};
    ck_assert(trial_run(&trial, task, payloads) == !is_changed);
    ck_assert_ptr_null(forged_folder);
    if (is_changed)
        ck_assert_contains(trial.err.message, "verification failed: the checksum of the spilled rows");
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
    json_free(forged);
}
