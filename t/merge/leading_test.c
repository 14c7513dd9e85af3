/* Segments that are compacted again keep their blocks. Druid's encoder makes smaller ones than the quick encoders do,
 * which shows where they were copied. */
#include "common/random.h"
#include "t/merge/support.h"

enum {
    SEGMENT_ROWS = 34000,
    LATER_ROWS = 100,
};

static const struct leading_case {
    const char *task, *columns;
    int segment_count;
    int step_ms; /* from row to row */
} cases[] = {
    {"{}", "city:string n:long x:autoLong j:json", 1, 1},
    {"{'tuningConfig':{'maxRowsPerSegment':34000}}", "n:long", 2, 1},
    {PARTITIONS("{'type':'hashed','numShards':2,'partitionDimensions':['n']}"), "n:long", 2, 1},
    {"{'granularitySpec':{'segmentGranularity':'HOUR'}}", "n:long", 2, 105},
    {"{}", "at:long n:long", 1, 0},
};

static void add_rows(struct json *payloads, const struct leading_case *own, int first, int count)
{
    struct random random = {(uint64_t)first};
    struct json *rows = json_new_array();
    for (int i = first; i < first + count; i++) {
        int drawn = (int)random_below(&random, 1000);
        json_append(rows, test_json("{'__time':%d,'at':%d,'city':'c%d','n':%d,'x':%d,'j':{'a':%d}}", i * own->step_ms,
                                    i, i < 300 ? i : drawn % 3, drawn, drawn, drawn));
    }
    add_segment(payloads, DAY_ONE, own->columns, rows, NULL);
}

static void assert_columns_are_smaller(const struct json *payload, const struct json *other_payload)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(payload_path(payload), 1 << 28, &err);
    struct segment_reader *other = segment_reader_open(payload_path(other_payload), 1 << 28, &err);
    ck_assert_ok(reader != NULL && other != NULL);
    ck_assert_uint_eq(segment_reader_info(reader)->row_count, segment_reader_info(other)->row_count);
    static const char *const names[] = {"city", "n", "x", "j"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct column_info *column = segment_reader_find(reader, names[i]);
        ck_assert_msg(column == NULL || column->stored_bytes < segment_reader_find(other, names[i])->stored_bytes, "%s",
                      names[i]);
    }
    segment_reader_close(reader);
    segment_reader_close(other);
}

TEST_EACH(segments_that_rows_are_appended_to_keep_their_blocks_however_they_are_merged, COUNT_OF(cases))
{
    const struct leading_case *own = &cases[_i];
    struct json *fresh = json_new_array(), *task = test_json("%s", own->task);
    int row_count = own->segment_count * SEGMENT_ROWS;
    for (int first = 0; first < row_count; first += SEGMENT_ROWS / 2)
        add_rows(fresh, own, first, SEGMENT_ROWS / 2);
    struct trial small = {.files.compression = COMPRESSION_SMALL}, copied = {0}, encoded = {0};
    ck_assert_msg(trial_run(&small, task, fresh), "%s", small.err.message);
    struct json *compacted = json_copy(small.outputs);
    JSON_EACH(payload, compacted)
        json_set_string((struct json *)payload, "version", "1");
    add_rows(compacted, own, row_count, LATER_ROWS);
    add_rows(fresh, own, row_count, LATER_ROWS);
    ck_assert_msg(trial_run(&copied, task, compacted), "%s", copied.err.message);
    ck_assert_msg(trial_run(&encoded, task, fresh), "%s", encoded.err.message);

    const struct json *payload = json_first(copied.outputs), *other = json_first(encoded.outputs);
    for (int i = 0; i < own->segment_count; i++, payload = json_next(payload), other = json_next(other))
        assert_columns_are_smaller(payload, other);
    assert_same_when_spilled(&copied, task, compacted, 1 + 2 / own->segment_count);
    if (own->segment_count > 1)
        ck_assert_int_eq(assert_same_in_pieces(&copied, task, compacted, row_count * 2 / 3).spills, 0);
    trial_free(&small);
    trial_free(&copied);
    trial_free(&encoded);
    json_free(compacted);
    json_free(fresh);
    json_free(task);
}
