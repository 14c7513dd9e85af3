/* How inputs come into the scratch folder, and outputs leave it. */
#include "common/clock.h"
#include "common/file.h"
#include "common/random.h"
#include "common/text.h"
#include "segment/file/container/archive.h"
#include "t/merge/support.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#define KEEP_CITY "'dimensionsSpec':{'dimensions':['city']}"
#define FOUR_SEGMENTS "{'tuningConfig':{'maxRowsPerSegment':1000}}"

enum {
    INPUTS = 16,
    INPUT_ROWS = 250,
    PATIENCE_MS = 20000,
};

/* A merge of zips, whose outputs are moved to numbered folders. */
struct transfer {
    struct arena arena;
    struct merge_input inputs[INPUTS];
    int64_t input_bytes;
    struct merge_limits limits;
    const char *scratch_folder;
    const char *taken_folder;
    bool (*before_take)(struct transfer *transfer, unsigned number, struct error *err); /* may be NULL */
    struct merge_result result;

    atomic_int fetches;
    atomic_int verifications;
    enum merge_stage stage;
};

/* Nearly all of their bytes are in the column "note". */
static void make_inputs(struct transfer *transfer)
{
    struct error err;
    struct random random = {1};
    struct json *payloads = json_new_array();
    for (int i = 0; i < INPUTS; i++) {
        struct json *rows = json_new_array();
        for (int row = 0; row < INPUT_ROWS; row++)
            json_append(rows, test_json("{'__time':%d,'city':'c%d','note':'%0200d','total':1}", row * INPUTS + i,
                                        (int)random_below(&random, 30), row * INPUTS + i));
        const char *folder =
            payload_path(add_segment(payloads, DAY_ONE, "city:string note:string total:longSum", rows, NULL));
        struct merge_input *input = &transfer->inputs[i];
        ck_assert_ok(merge_input_of_folder(folder, &transfer->arena, input, &err));
        input->load_spec = arena_printf(&transfer->arena, "%s/%d.zip", test_folder(), i);
        ck_assert_ok(archive_pack(folder, input->load_spec, (struct archive_options){.threads = 1}, &err));
        input->folder = NULL;
        input->scratch_bytes = input->size_bytes;
        transfer->input_bytes += input->size_bytes;
    }
    json_free(payloads);
    transfer->limits = (struct merge_limits){.threads = 2, .memory_bytes = 1 << 30, .scratch_bytes = 1 << 30};
}

/* nftw() takes no context. */
static _Thread_local int64_t walked_bytes;

static int add_size(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)path, (void)place;
    walked_bytes += kind == FTW_F ? status->st_size : 0;
    return 0;
}

static bool check_scratch(const struct transfer *transfer, struct error *err)
{
    walked_bytes = 0;
    nftw(transfer->scratch_folder, add_size, 8, FTW_PHYS);
    return walked_bytes <= transfer->limits.scratch_bytes ||
           error_set(err, ERROR_FAILED, "the scratch folder holds %lld bytes", (long long)walked_bytes);
}

static bool unpack(void *context, const char *zip_path, const char *scratch_folder, int64_t max_bytes,
                   struct buffer *folder, struct error *err)
{
    struct transfer *transfer = context;
    transfer->fetches++;
    buffer_add_text(folder, scratch_folder);
    return file_make_folders(scratch_folder, err) && archive_unpack(zip_path, scratch_folder, max_bytes, err) &&
           check_scratch(transfer, err);
}

static struct json *move_away(void *context, unsigned number, const char *folder, struct error *err)
{
    struct transfer *transfer = context;
    if (transfer->before_take != NULL && !transfer->before_take(transfer, number, err))
        return NULL;
    char *to = mem_printf("%s/%u", transfer->taken_folder, number);
    bool ok = check_scratch(transfer, err) && (rename(folder, to) == 0 || error_errno(err, "%s", to));
    mem_free(to);
    return ok ? json_new_object() : NULL;
}

static void count_verifications(void *context, const struct merge_progress *progress)
{
    struct transfer *transfer = context;
    transfer->verifications += progress->stage == MERGE_STAGE_VERIFY && transfer->stage != MERGE_STAGE_VERIFY;
    transfer->stage = progress->stage;
}

static bool run_transfer(struct transfer *transfer, const char *task_text)
{
    static int runs;
    struct error err;
    merge_result_free(&transfer->result);
    transfer->fetches = transfer->verifications = 0;
    transfer->scratch_folder = arena_printf(&transfer->arena, "%s/scratch-%d", test_folder(), ++runs);
    transfer->taken_folder = arena_printf(&transfer->arena, "%s/taken-%d", test_folder(), runs);
    ck_assert_ok(file_make_folders(transfer->scratch_folder, &err) && file_make_folders(transfer->taken_folder, &err));
    struct merge_request request = {.datasource = "d",
                                    .interval = INTERVAL_ETERNITY,
                                    .inputs = transfer->inputs,
                                    .input_count = INPUTS,
                                    .limits = transfer->limits,
                                    .scratch_folder = transfer->scratch_folder};
    struct json *task = test_json("%s", task_text);
    ck_assert_ok(compaction_spec_read(task, &request.spec, &err));
    struct merge_hooks hooks = {transfer, unpack, move_away, .on_progress = count_verifications};
    bool ok = merge_run(&request, &hooks, &transfer->result);
    json_free(task);
    return ok;
}

static void transfer_free(struct transfer *transfer)
{
    merge_result_free(&transfer->result);
    arena_free(&transfer->arena);
}

/* Of the outputs' columns. */
static struct digest digest_taken(struct transfer *transfer)
{
    struct error err;
    struct buffer bytes = {0};
    for (size_t i = 0; i < transfer->result.segments.count; i++)
        ck_assert_ok(file_read(arena_printf(&transfer->arena, "%s/%zu/00000.smoosh", transfer->taken_folder, i),
                               SIZE_MAX / 2, &bytes, &err));
    struct digest digest = text_sha256(bytes.data, bytes.size);
    buffer_free(&bytes);
    return digest;
}

static const char *const shrinking_tasks[] = {
    "{" KEEP_CITY "}",
    "{" KEEP_CITY ",'granularitySpec':{'rollup':true,'queryGranularity':'SECOND'}}",
    "{" KEEP_CITY ",'tuningConfig':{'partitionsSpec':{'type':'hashed','targetRowsPerSegment':900}}}",
    "{" KEEP_CITY
    ",'tuningConfig':{'partitionsSpec':{'type':'range','targetRowsPerSegment':900,'partitionDimensions':['city']}}}",
    FILTER("{'type':'selector','dimension':'city','value':'c7'}"),
    "{" KEEP_CITY ",'tuningConfig':{'maxRowsPerSegment':400}}", /* so that an input leads */
};

TEST_EACH(inputs_that_do_not_fit_into_scratch_together_are_fetched_when_needed, COUNT_OF(shrinking_tasks))
{
    struct transfer transfer = {0};
    make_inputs(&transfer);
    ck_assert_msg(run_transfer(&transfer, shrinking_tasks[_i]), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.fetches, INPUTS);
    struct digest expected = digest_taken(&transfer);

    transfer.limits.scratch_bytes = transfer.input_bytes * 2 / 3;
    ck_assert_msg(run_transfer(&transfer, shrinking_tasks[_i]), "%s", transfer.result.error.message);
    ck_assert_int_gt(transfer.fetches, INPUTS);
    ck_assert_str_eq(digest_taken(&transfer).hex, expected.hex);
    ck_assert_int_eq(transfer.result.totals.bytes_in, transfer.input_bytes);
    ck_assert_int_eq(rmdir(transfer.scratch_folder), 0);
    transfer_free(&transfer);
}

static const struct full_task {
    const char *text;
    int most_fetches;
} full_tasks[] = {
    {"{}", 0},
    {"{'dimensionsSpec':{'dimensions':['note']}}", INPUTS / 4},
    {"{" KEEP_CITY ",'metricsSpec':[{'type':'stringLast','name':'last','fieldName':'note'}]}", INPUTS / 4},
};

TEST_EACH(a_task_that_keeps_too_much_for_its_scratch_is_declined_before_most_is_fetched, COUNT_OF(full_tasks))
{
    struct transfer transfer = {0};
    make_inputs(&transfer);
    transfer.limits.scratch_bytes = transfer.input_bytes * 2 / 3;
    ck_assert(!run_transfer(&transfer, full_tasks[_i].text));
    ck_assert_int_eq(transfer.result.lacking, MERGE_RESOURCE_SCRATCH);
    ck_assert_int_le(transfer.fetches, full_tasks[_i].most_fetches);
    transfer_free(&transfer);
}

static bool await_next_verification(struct transfer *transfer, unsigned number, struct error *err)
{
    for (int64_t began_at = clock_monotonic_ms(); number == 0 && transfer->verifications < 2; usleep(1000))
        if (clock_monotonic_ms() - began_at > PATIENCE_MS)
            return error_set(err, ERROR_FAILED, "the merge waits for the push");
    return true;
}

TEST(the_next_segment_is_written_while_one_is_pushed)
{
    struct transfer transfer = {0};
    make_inputs(&transfer);
    ck_assert_msg(run_transfer(&transfer, FOUR_SEGMENTS), "%s", transfer.result.error.message);
    struct digest expected = digest_taken(&transfer);

    transfer.limits.piece_rows = 1000;
    transfer.before_take = await_next_verification;
    ck_assert_msg(run_transfer(&transfer, FOUR_SEGMENTS), "%s", transfer.result.error.message);
    ck_assert_str_eq(digest_taken(&transfer).hex, expected.hex);
    ck_assert_int_eq(transfer.result.totals.stages[MERGE_STAGE_PUSH].items, 4);
    ck_assert_int_eq(transfer.result.totals.rows_out, (int64_t)INPUTS * INPUT_ROWS);
    transfer_free(&transfer);
}

static unsigned failing_number;

static bool fail_one(struct transfer *transfer, unsigned number, struct error *err)
{
    (void)transfer;
    return number != failing_number || error_set(err, ERROR_DENIED, "no entry for %u", number);
}

TEST_EACH(any_push_that_fails_fails_the_merge, 4)
{
    struct transfer transfer = {.before_take = fail_one};
    make_inputs(&transfer);
    transfer.limits.piece_rows = 1000;
    failing_number = (unsigned)_i;
    ck_assert(!run_transfer(&transfer, FOUR_SEGMENTS));
    ck_assert_int_eq(transfer.result.error.kind, ERROR_DENIED);
    ck_assert_int_eq(transfer.result.totals.stage, MERGE_STAGE_PUSH);
    ck_assert_int_eq(transfer.result.totals.segments_out, _i);
    transfer_free(&transfer);
}

static bool dawdle(struct transfer *transfer, unsigned number, struct error *err)
{
    (void)transfer, (void)number, (void)err;
    usleep(200000);
    return true;
}

/* The rows' blocks are long, and so are mostly still there beside the first two segments. */
TEST(a_merge_that_is_short_of_scratch_waits_for_the_push)
{
    struct transfer transfer = {.before_take = dawdle};
    make_inputs(&transfer);
    transfer.limits.piece_rows = 1000;
    transfer.limits.scratch_bytes = transfer.input_bytes * 135 / 100;
    ck_assert_msg(run_transfer(&transfer, FOUR_SEGMENTS), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.result.totals.segments_out, 4);
    transfer_free(&transfer);
}
