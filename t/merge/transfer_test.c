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

#define COLUMNS "city:string note:string total:longSum"
#define KEEP_CITY "'dimensionsSpec':{'dimensions':['city']}"
#define FOUR_SEGMENTS "{'tuningConfig':{'maxRowsPerSegment':1000}}"
/* As __time does not lead, it can't be merged by time. */
#define SPILLING_TASK                                                                                                  \
    "{'dimensionsSpec':{'dimensions':['city',{'name':'__time','type':'long'}],'forceSegmentSortByTime':false,'"        \
    "includeAllDimensions':true}}"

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
    int64_t subtotal_rows;
    bool fills_day; /* with its times; else they are its first milliseconds */
    bool fetch_waits;
    int leading_rows; /* of the first input, before the usual ones */
    const char *scratch_folder;
    const char *taken_folder;
    bool (*before_take)(struct transfer *transfer, unsigned number, struct error *err); /* may be NULL */
    bool (*before_fetch)(struct transfer *transfer, int number, struct error *err);     /* likewise */
    const char *last_columns; /* of the last input, if they differ */
    struct merge_result result;

    atomic_int spills;
    atomic_int fetches;
    atomic_int fetches_into_memory;
    atomic_int verifications;
    enum merge_stage stage;
    int64_t scratch_bytes_at_sort; /* of its files, when the first rows are sorted; -1 before */
};

/* Nearly all of their bytes are in the column "note". */
static void make_inputs(struct transfer *transfer)
{
    struct error err;
    struct random random = {1};
    struct json *payloads = json_new_array();
    for (int i = 0; i < INPUTS; i++) {
        struct json *rows = json_new_array();
        for (int row = 0; i == 0 && row < transfer->leading_rows; row++)
            json_append(rows, test_json("{'__time':%d,'city':'c0','total':1}", row));
        for (int row = 0; row < INPUT_ROWS; row++)
            json_append(rows, test_json("{'__time':%d,'city':'c%d','note':'%0200d','total':1}",
                                        (row * INPUTS + i) * (transfer->fills_day ? 20000 : 1) + transfer->leading_rows,
                                        (int)random_below(&random, 30), row * INPUTS + i));
        const char *columns = i == INPUTS - 1 ? transfer->last_columns : NULL;
        const char *folder =
            payload_path(add_segment(payloads, DAY_ONE, columns != NULL ? columns : COLUMNS, rows, NULL));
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

static int64_t measure_scratch(const struct transfer *transfer)
{
    walked_bytes = 0;
    nftw(transfer->scratch_folder, add_size, 8, FTW_PHYS);
    return walked_bytes;
}

static bool check_scratch(const struct transfer *transfer, struct error *err)
{
    return measure_scratch(transfer) <= transfer->limits.scratch_bytes ||
           error_set(err, ERROR_FAILED, "the scratch folder holds %lld bytes", (long long)walked_bytes);
}

static bool unpack(void *context, const char *zip_path, struct unpack_target target, struct buffer *folder,
                   struct error *err)
{
    struct transfer *transfer = context;
    transfer->fetches++;
    int number = (int)strtol(strrchr(zip_path, '/') + 1, NULL, 10);
    if (transfer->before_fetch != NULL && !transfer->before_fetch(transfer, number, err))
        return false;
    buffer_add_text(folder, target.folder);
    bool ok = archive_unpack_to(zip_path, target, err) && check_scratch(transfer, err);
    transfer->fetches_into_memory += target.memory != NULL && target.memory->count > 0;
    return ok;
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

static void note_progress(void *context, const struct merge_progress *progress)
{
    struct transfer *transfer = context;
    transfer->verifications += progress->stage == MERGE_STAGE_VERIFY && transfer->stage != MERGE_STAGE_VERIFY;
    transfer->stage = progress->stage;
    if (progress->stage == MERGE_STAGE_MERGE && transfer->scratch_bytes_at_sort < 0)
        transfer->scratch_bytes_at_sort = measure_scratch(transfer);
    transfer->spills = (int)progress->spills;
}

static bool run_transfer(struct transfer *transfer, const char *task_text)
{
    static int runs;
    struct error err;
    merge_result_free(&transfer->result);
    transfer->fetches = transfer->fetches_into_memory = transfer->verifications = transfer->spills = 0;
    transfer->scratch_bytes_at_sort = -1;
    transfer->scratch_folder = arena_printf(&transfer->arena, "%s/scratch-%d", test_folder(), ++runs);
    transfer->taken_folder = arena_printf(&transfer->arena, "%s/taken-%d", test_folder(), runs);
    ck_assert_ok(file_make_folders(transfer->scratch_folder, &err) && file_make_folders(transfer->taken_folder, &err));
    struct merge_request request = {.datasource = "d",
                                    .interval = INTERVAL_ETERNITY,
                                    .inputs = transfer->inputs,
                                    .input_count = INPUTS,
                                    .subtotal_rows = transfer->subtotal_rows,
                                    .limits = transfer->limits,
                                    .scratch_folder = transfer->scratch_folder};
    struct json *task = test_json("%s", task_text);
    ck_assert_ok(compaction_spec_read(task, &request.spec, &err));
    struct merge_hooks hooks = {transfer, unpack, move_away, transfer->fetch_waits, .on_progress = note_progress};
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

static const struct {
    const char *text;
    bool fetches_again;
} shrinking_tasks[] = {
    {"{" KEEP_CITY "}", false},
    {"{" KEEP_CITY ",'granularitySpec':{'rollup':true,'queryGranularity':'SECOND'}}", true}, /* as it is one subtotal */
    {"{" KEEP_CITY ",'tuningConfig':{'partitionsSpec':{'type':'hashed','targetRowsPerSegment':900}}}", true},
    {"{" KEEP_CITY
     ",'tuningConfig':{'partitionsSpec':{'type':'range','targetRowsPerSegment':900,'partitionDimensions':['city']}}}",
     true},
    {FILTER("{'type':'selector','dimension':'city','value':'c7'}"), false},
    {"{" KEEP_CITY ",'tuningConfig':{'maxRowsPerSegment':400}}", false}, /* so that an input leads */
    {"{" KEEP_CITY ",'granularitySpec':{'rollup':true},'tuningConfig':{'maxRowsPerSegment':400}}", true},
    {"{'transformSpec':{'filter':{'type':'in','dimension':'city','values':['c7','c8']}},"
     "'tuningConfig':{'partitionsSpec':{'type':'range','targetRowsPerSegment':90,'partitionDimensions':['city']}}}",
     true},
};

TEST_EACH(inputs_that_do_not_fit_into_scratch_together_are_fetched_when_needed, COUNT_OF(shrinking_tasks))
{
    struct transfer transfer = {0};
    make_inputs(&transfer);
    ck_assert_msg(run_transfer(&transfer, shrinking_tasks[_i].text), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.fetches, INPUTS);
    struct digest expected = digest_taken(&transfer);

    transfer.limits.scratch_bytes = transfer.input_bytes * 2 / 3;
    ck_assert_msg(run_transfer(&transfer, shrinking_tasks[_i].text), "%s", transfer.result.error.message);
    ck_assert(shrinking_tasks[_i].fetches_again ? transfer.fetches > INPUTS : transfer.fetches == INPUTS);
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

/* The second wave begins with this input. */
static bool await_first_spill(struct transfer *transfer, int number, struct error *err)
{
    for (int64_t began_at = clock_monotonic_ms(); number == 2 && transfer->spills == 0; usleep(1000))
        if (clock_monotonic_ms() - began_at > PATIENCE_MS)
            return error_set(err, ERROR_FAILED, "the merge waits for the download");
    return true;
}

/* Merges in memory, and then in pieces of an input's rows, which must give the same. Returns the second's downloads. */
static int count_fetches_in_pieces(struct transfer *transfer, const char *task)
{
    ck_assert_msg(run_transfer(transfer, task), "%s", transfer->result.error.message);
    struct digest expected = digest_taken(transfer);
    transfer->limits.piece_rows = INPUT_ROWS;
    ck_assert_msg(run_transfer(transfer, task), "%s", transfer->result.error.message);
    ck_assert_str_eq(digest_taken(transfer).hex, expected.hex);
    ck_assert_int_eq(transfer->result.totals.rows_in, (int64_t)INPUTS * INPUT_ROWS);
    ck_assert_int_eq(transfer->result.totals.stages[MERGE_STAGE_FETCH].items, INPUTS);
    ck_assert_int_eq(rmdir(transfer->scratch_folder), 0);
    return transfer->fetches;
}

static const char *const early_tasks[] = {
    SPILLING_TASK,
    "{'tuningConfig':{'maxRowsPerSegment':200}}",
    PARTITIONS("{'type':'hashed','numShards':3,'partitionDimensions':['city']}"),
    "{" KEEP_CITY ",'granularitySpec':{'rollup':true,'queryGranularity':'DAY'}}",
};

TEST_EACH(rows_are_spilled_while_later_inputs_are_downloaded, COUNT_OF(early_tasks))
{
    struct transfer transfer = {.subtotal_rows = INPUT_ROWS, .fills_day = true, .before_fetch = await_first_spill};
    make_inputs(&transfer);
    transfer.limits.piece_rows = INPUT_ROWS;
    ck_assert_msg(run_transfer(&transfer, early_tasks[_i]), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.fetches, INPUTS);
    transfer_free(&transfer);
}

TEST(a_spill_fetches_only_the_input_that_leads_a_segment_once_more)
{
    struct transfer transfer = {.leading_rows = 33000};
    make_inputs(&transfer);
    ck_assert_msg(run_transfer(&transfer, "{}"), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.fetches, INPUTS);
    struct digest expected = digest_taken(&transfer);
    transfer.limits.piece_rows = 20000;
    ck_assert_msg(run_transfer(&transfer, "{}"), "%s", transfer.result.error.message);
    ck_assert_int_gt(transfer.result.totals.spills, 0);
    ck_assert_int_eq(transfer.fetches, INPUTS + 1);
    ck_assert_str_eq(digest_taken(&transfer).hex, expected.hex);
    ck_assert_int_eq(rmdir(transfer.scratch_folder), 0);
    transfer_free(&transfer);
}

TEST_EACH(downloads_that_need_no_spill_are_not_spilled_early, 2)
{
    struct transfer transfer = {.fills_day = true};
    make_inputs(&transfer);
    transfer.limits.piece_rows = _i == 0 ? INPUTS * INPUT_ROWS * 11 / 10 : 2500; /* at once, or by time */
    ck_assert_msg(run_transfer(&transfer, "{'tuningConfig':{'maxRowsPerSegment':2000}}"), "%s",
                  transfer.result.error.message);
    ck_assert_int_eq(transfer.result.totals.spills, 0);
    ck_assert_int_eq(transfer.fetches, INPUTS);
    transfer_free(&transfer);
}

static const struct {
    const char *columns;
    bool changes_runs;
} last_headers[] = {
    {COLUMNS, false},
    {"note:string city:string total:longSum", false},
    {"city:string total:longSum", false},
    {"city:string note:string late:string total:longSum", true},
    {COLUMNS " late:longMax", true},
};

TEST_EACH(early_runs_are_discarded_only_if_a_later_header_changes_them, COUNT_OF(last_headers))
{
    struct transfer transfer = {.last_columns = last_headers[_i].columns};
    make_inputs(&transfer);
    int fetches = count_fetches_in_pieces(&transfer, SPILLING_TASK);
    ck_assert(last_headers[_i].changes_runs ? fetches > INPUTS : fetches == INPUTS);
    transfer_free(&transfer);
}

TEST(an_input_that_is_larger_than_its_payload_says_is_fetched_all_the_same)
{
    struct transfer transfer = {0};
    make_inputs(&transfer);
    transfer.inputs[5].scratch_bytes = transfer.inputs[5].size_bytes = 1;
    ck_assert_int_eq(count_fetches_in_pieces(&transfer, SPILLING_TASK), INPUTS + 1);
    transfer_free(&transfer);
}

#define BY_CITY PARTITIONS("{'type':'range','targetRowsPerSegment':900,'partitionDimensions':['city']}")

TEST(small_zips_are_read_in_memory_unless_their_payloads_understate_them)
{
    struct transfer transfer = {0};
    make_inputs(&transfer);
    ck_assert_msg(run_transfer(&transfer, BY_CITY), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.fetches_into_memory, INPUTS);
    ck_assert_int_eq(transfer.scratch_bytes_at_sort, 0);
    struct digest expected = digest_taken(&transfer);

    for (int i = 1; i < INPUTS; i++)
        transfer.inputs[i].size_bytes--;
    ck_assert_msg(run_transfer(&transfer, BY_CITY), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.fetches_into_memory, 1);
    ck_assert_str_eq(digest_taken(&transfer).hex, expected.hex);
    ck_assert_int_eq(transfer.result.totals.bytes_in, transfer.input_bytes);
    ck_assert_int_eq(rmdir(transfer.scratch_folder), 0);
    transfer_free(&transfer);
}

TEST(zips_in_memory_make_way_for_the_rows_without_another_download)
{
    struct transfer transfer = {0};
    make_inputs(&transfer);
    ck_assert_int_eq(count_fetches_in_pieces(&transfer, BY_CITY), INPUTS);
    ck_assert_int_eq(transfer.fetches_into_memory, INPUTS);
    ck_assert_int_eq(transfer.scratch_bytes_at_sort, transfer.input_bytes);
    transfer_free(&transfer);
}

static bool await_other_downloads(struct transfer *transfer, int number, struct error *err)
{
    (void)number;
    for (int64_t began_at = clock_monotonic_ms(); transfer->fetches < 8; usleep(1000))
        if (clock_monotonic_ms() - began_at > PATIENCE_MS)
            return error_set(err, ERROR_FAILED, "only %d downloads are under way", transfer->fetches);
    return true;
}

TEST(eight_downloads_wait_for_their_server_at_once)
{
    struct transfer transfer = {.fetch_waits = true, .before_fetch = await_other_downloads};
    make_inputs(&transfer);
    transfer.limits.threads = 0;
    ck_assert_msg(run_transfer(&transfer, "{}"), "%s", transfer.result.error.message);
    ck_assert_int_eq(transfer.result.totals.rows_out, (int64_t)INPUTS * INPUT_ROWS);
    transfer_free(&transfer);
}

static int failing_input;

static bool fail_one_download(struct transfer *transfer, int number, struct error *err)
{
    (void)transfer;
    return number != failing_input || error_set(err, ERROR_DENIED, "no entry");
}

TEST_EACH(any_download_that_fails_fails_the_merge_and_names_the_segment, 4)
{
    struct transfer transfer = {.before_fetch = fail_one_download};
    make_inputs(&transfer);
    transfer.limits.piece_rows = INPUT_ROWS;
    failing_input = 5 * _i;
    ck_assert(!run_transfer(&transfer, SPILLING_TASK));
    ck_assert_int_eq(transfer.result.error.kind, ERROR_DENIED);
    ck_assert_contains(transfer.result.error.message, transfer.inputs[failing_input].id);
    ck_assert_int_eq(transfer.result.totals.stage, MERGE_STAGE_FETCH);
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
