/* Merges beyond memory that read each segment's rows from the inputs themselves. */
#include "common/random.h"
#include "t/merge/support.h"

enum {
    INPUTS = 12,
    INPUT_ROWS = 700, /* more than it has stretches */
    ROWS = INPUTS * INPUT_ROWS,
    STEP_MS = 9000,
};

enum arrival {
    IN_TURN,
    BACKWARDS,
    THREE_STREAMS,
    WITH_LATE_ROWS,
    IN_LONG_TIES, /* that cross the ends of inputs and segments */
    SHUFFLED_WITHIN,
    ARRIVAL_COUNT,
    INTERLEAVED = ARRIVAL_COUNT,
};

static int time_of_row(enum arrival arrival, int input, int row, struct random *random)
{
    const int steps[] = {
        [IN_TURN] = input * INPUT_ROWS + row,
        [BACKWARDS] = (INPUTS - 1 - input) * INPUT_ROWS + row,
        [THREE_STREAMS] = input / 3 * 3 * INPUT_ROWS + 3 * row,
        [WITH_LATE_ROWS] = input == INPUTS - 1 ? row * (INPUTS - 1) : input * INPUT_ROWS + row,
        [IN_LONG_TIES] = (input * INPUT_ROWS + row) / 333 * 333,
        [SHUFFLED_WITHIN] = input * INPUT_ROWS + (int)random_below(random, INPUT_ROWS),
        [INTERLEAVED] = row * INPUTS + input,
    };
    return steps[arrival] * STEP_MS;
}

/* Many rows are equal in every key, so only their totals show whether they keep their order of arrival. */
static struct json *make_inputs(enum arrival arrival)
{
    struct random random = {arrival};
    struct json *payloads = json_new_array();
    for (int input = 0; input < INPUTS; input++) {
        struct json *rows = json_new_array();
        for (int row = 0; row < INPUT_ROWS; row++)
            json_append(rows,
                        test_json("{'__time':%d,'city':'c%d','total':%d}", time_of_row(arrival, input, row, &random),
                                  (int)random_below(&random, 9), input * INPUT_ROWS + row));
        add_segment(payloads, DAY_ONE, "city:string total:longSum", rows, NULL);
    }
    return payloads;
}

static const char *const tasks[] = {
    "{'tuningConfig':{'maxRowsPerSegment':1111}}",
    "{'tuningConfig':{'maxRowsPerSegment':700},'granularitySpec':{'queryGranularity':'FIFTEEN_MINUTE'}}",
    ("{'tuningConfig':{'maxRowsPerSegment':250},'granularitySpec':{'segmentGranularity':'HOUR'},"
     "'transformSpec':{'filter':{'type':'bound','dimension':'city','lower':'c2'}}}"),
};

static int64_t count_spills_in_pieces(enum arrival arrival, const char *task_text, int64_t piece_rows)
{
    struct json *payloads = make_inputs(arrival), *task = test_json("%s", task_text);
    struct trial whole = {0};
    ck_assert_msg(trial_run(&whole, task, payloads), "%s", whole.err.message);
    struct merge_progress cut = assert_same_in_pieces(&whole, task, payloads, piece_rows);
    ck_assert_int_gt(cut.stages[MERGE_STAGE_ENCODE].items, whole.totals.stages[MERGE_STAGE_ENCODE].items);
    trial_free(&whole);
    json_free(task);
    json_free(payloads);
    return cut.spills;
}

TEST_EACH(inputs_that_follow_each_other_give_the_same_segments_without_a_spill, ARRIVAL_COUNT *COUNT_OF(tasks))
{
    ck_assert_int_eq(count_spills_in_pieces((enum arrival)(_i % ARRIVAL_COUNT), tasks[_i / ARRIVAL_COUNT], ROWS / 3),
                     0);
}

TEST(inputs_that_all_cover_the_whole_time_spill_unless_few_steps_take_them)
{
    ck_assert_int_eq(count_spills_in_pieces(INTERLEAVED, tasks[0], ROWS * 2 / 3), 0);
    ck_assert_int_gt(count_spills_in_pieces(INTERLEAVED, tasks[0], ROWS / 5), 0);
}

TEST(more_rows_of_one_time_than_fit_into_memory_spill)
{
    const char *task = "{'tuningConfig':{'maxRowsPerSegment':1111},'granularitySpec':{'queryGranularity':'DAY'}}";
    ck_assert_int_gt(count_spills_in_pieces(IN_TURN, task, ROWS / 2), 0);
}

/* A limit that is too low for the steps leaves the task to the spill. */
TEST(the_segments_are_the_same_at_each_memory_limit_that_takes_several_steps)
{
    struct json *payloads = make_inputs(THREE_STREAMS), *task = test_json("%s", tasks[0]);
    struct trial roomy = {0};
    ck_assert_msg(trial_run(&roomy, task, payloads), "%s", roomy.err.message);
    int stepped_count = 0;
    for (int64_t bytes = 13300000; bytes < 14000000; bytes += 100000) {
        struct trial tight = {.limits.memory_bytes = bytes};
        ck_assert_msg(trial_run(&tight, task, payloads), "%s", tight.err.message);
        ck_assert_uint_eq(trial_digest(&tight), trial_digest(&roomy));
        stepped_count += tight.totals.spills == 0 &&
                         tight.totals.stages[MERGE_STAGE_ENCODE].items > roomy.totals.stages[MERGE_STAGE_ENCODE].items;
        trial_free(&tight);
    }
    ck_assert_int_gt(stepped_count, 0);
    trial_free(&roomy);
    json_free(task);
    json_free(payloads);
}

/* A filter has them counted as the rows are routed, and otherwise that waits until they are written. */
TEST_EACH(each_row_whose_time_is_floored_is_counted_once, 2)
{
    struct json *payloads = make_inputs(IN_TURN);
    struct json *task = test_json("{'granularitySpec':{'queryGranularity':'FIFTEEN_MINUTE'},'transformSpec':%s}",
                                  _i == 0 ? "null" : "{'filter':{'type':'true'}}");
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    ck_assert_int_eq(trial.totals.rows_retimed, ROWS - ROWS / (15 * 60000 / STEP_MS));
    assert_same_when_spilled(&trial, task, payloads, 5);
    trial_free(&trial);
    json_free(task);
    json_free(payloads);
}
