/* Array, variant and json columns as Druid wrote them, and Smile. */
#include "common/file.h"
#include "common/random.h"
#include "common/text.h"
#include "compactor/merge/column/dump.h"
#include "segment/file/bytes.h"
#include "segment/file/column/document.h"
#include "segment/file/column/values_by_path.h"
#include "segment/file/writer.h"
#include "t/format/rewrite.h"
#include "t/support/inner.h"

static const char *const inner_cases[] = {
    "arrays-converted", "discovery-drift", "json-oddities", "json-split", "json-without-raw", "projections-kept",
};

static void assert_same_lines(const struct json *found, const struct json *expected)
{
    ck_assert_uint_eq(json_count(found), json_count(expected));
    const struct json *next = json_first(found);
    JSON_EACH(line, expected) {
        /* Rows come in one order, and the other lines need not. */
        const struct json *match = json_get(line, "row") != NULL ? next : json_first(found);
        while (match != NULL && !test_rows_equal(match, line))
            match = json_next(match);
        if (match == NULL)
            ck_abort_msg("missing: %.1500s\nnext: %.1500s", json_print(line), json_print(next));
        next = json_get(line, "row") != NULL ? json_next(match) : next;
    }
}

TEST_EACH(the_reader_finds_the_paths_and_types_that_druid_finds, COUNT_OF(inner_cases))
{
    const char *folder = test_case_unpack(inner_cases[_i]);
    struct json *json = test_case_json(folder), *inner = test_case_expected_inner(folder);
    const struct json *expected = json_first(inner);
    ck_assert_uint_eq(json_count(inner), json_count(json_get(json, "druid_output")));
    JSON_EACH(payload, json_get(json, "druid_output")) {
        char *segment = test_case_segment_folder(folder, payload);
        struct json *found = test_segment_inner(segment);
        assert_same_lines(found, expected);
        expected = json_next(expected);
        json_free(found);
        mem_free(segment);
    }
    json_free(inner);
    json_free(json);
}

static const char *const indexed_cases[] = {"arrays", "json-index-specs", "json-old-releases", "json-without-raw"};

/* The rewritten column keeps its own format, so this takes each of Druid's through the writer too. */
TEST_EACH(the_indexes_of_every_format_pass_the_check_before_and_after_a_rewrite, COUNT_OF(indexed_cases))
{
    struct error err;
    struct index_spec spec;
    ck_assert_ok(index_spec_parse(NULL, &spec, &err));
    const char *folder = test_case_unpack(indexed_cases[_i]);
    struct json *json = test_case_json(folder);
    JSON_EACH(payload, json_get(json, "segments")) {
        char *segment = test_case_segment_folder(folder, payload);
        const char *copy = test_folder();
        ck_assert_ok(rewrite_segment(segment, copy, &spec, &err) && rewrite_segment(copy, NULL, NULL, &err));
        struct json *before = test_segment_rows(segment), *after = test_segment_rows(copy);
        ck_assert(test_rows_equal(after, before));
        json_free(before);
        json_free(after);
        mem_free(segment);
    }
    json_free(json);
}

/* The document's JSON, or the error. The caller frees it. */
static char *dump_document(const void *value, size_t size)
{
    struct error err;
    struct buffer bytes = {0}, text = {0};
    smile_put_header(&bytes);
    buffer_add(&bytes, value, size);
    size_t end = bytes.size;
    struct column_values values = {.row_count = 1, .nested = nested_of_documents(buffer_take(&bytes), &end, 1)};
    if (!column_put_json(&(struct column_schema){.type = COLUMN_NESTED}, NULL, &values, 0, &text, &err)) {
        buffer_set_size(&text, 0);
        buffer_printf(&text, "%s: %s", error_kind_name(err.kind), err.message);
    }
    column_values_free(&values);
    return buffer_take(&text);
}

#define BYTES(literal) literal, sizeof(literal) - 1

/* JSON input gives few of these, so the cases lack them. */
static const struct {
    const char *bytes;
    size_t size;
    const char *text;
} documents[] = {
    {BYTES("\x28\x03\x7E\x00\x00\x00"), "1.5"},
    {BYTES("\x26\x82\x00\x40\x00"), "256"},
    {BYTES("\x26\x81\x7F\x00"), "-2"},
    {BYTES("\x26\x89\x00\x40\x00\x00\x00\x00\x00\x00\x00\x00\x00"), "18446744073709551616"},
    {BYTES("\x2A\x84\x81\x3D\x01"), "123E-2"},
    {BYTES("\xFD\x83"
           "abc"),
     "\"YWJj\""},
    {BYTES("\xFA\x80k\xF8\xFA\x40\x23\xFB\xF9\xFB"), "{\"k\":[{\"k\":true}]}"},
    {BYTES("\xFA\x41\x21\xFB"), "corrupt: offset 6: there is no key number 1"},
    {BYTES("\xE0"
           "abc"),
     "corrupt: offset 5: a string has no end"},
    {BYTES("\x21\x21"), "corrupt: offset 5: more follows the document's end"},
    {BYTES("\x01"), "unsupported: its Smile shares string values"},
};

TEST_EACH(smile_is_read_or_refused_with_the_place, COUNT_OF(documents))
{
    char *text = dump_document(documents[_i].bytes, documents[_i].size);
    ck_assert_str_eq(text, documents[_i].text);
    mem_free(text);
}

TEST_EACH(a_document_may_be_nested_to_the_limit_and_no_deeper, 2)
{
    size_t depth = NESTED_MAX_DEPTH + (size_t)_i;
    struct buffer bytes = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        (i < depth ? smile_put_start : smile_put_end)(&bytes, SMILE_ARRAY);
    char *text = dump_document(bytes.data, bytes.size);
    ck_assert_contains(text, _i == 0 ? "[[]]" : "limit: it is nested more than 1000 deep");
    mem_free(text);
    buffer_free(&bytes);
}

static const size_t row_counts[] = {0, 1, 8192, 8193, 100000};

/* Path p is in about one of p + 1 rows, but for the last, which no row has. */
TEST_EACH(values_go_from_rows_to_paths_and_back, COUNT_OF(row_counts))
{
    enum {
        PATH_COUNT = 6
    };
    size_t row_count = row_counts[_i];
    struct random random = {1};
    struct nested_values nested = {.paths.count = PATH_COUNT,
                                   .starts = mem_alloc(row_count + 1, sizeof *nested.starts),
                                   .values = mem_alloc(row_count * PATH_COUNT, sizeof *nested.values)};
    uint32_t count = 0;
    for (uint32_t row = 0; row < row_count; nested.starts[++row] = count)
        for (uint32_t path = 0; path + 1 < PATH_COUNT; path++)
            if (random_below(&random, path + 1) == 0)
                nested.values[count++] = (struct path_value){path, 1 + row * PATH_COUNT + path};

    struct values_by_path all = values_by_path_of(&nested, row_count);
    bool are_in_place = all.starts[PATH_COUNT] == count;
    for (size_t path = 0; path < PATH_COUNT; path++) {
        struct row_ids values = values_of_path(&all, path);
        for (size_t i = 0; i < values.count; i++)
            are_in_place &= values.ids[i] == 1 + values.rows[i] * PATH_COUNT + path &&
                            (i == 0 || values.rows[i - 1] < values.rows[i]);
    }
    ck_assert(are_in_place);
    struct nested_values again = {.paths.count = PATH_COUNT};
    values_by_path_to_rows(&all, row_count, &again);
    ck_assert(memcmp(again.starts, nested.starts, (row_count + 1) * sizeof *again.starts) == 0);
    ck_assert(memcmp(again.values, nested.values, count * sizeof *again.values) == 0);
    values_by_path_free(&all);
    mem_free(again.starts);
    mem_free(again.values);
    mem_free(nested.starts);
    mem_free(nested.values);
}

static bool count_asked(void *asked_bytes, int64_t bytes, struct error *err)
{
    (void)err;
    *(int64_t *)asked_bytes += bytes;
    return true;
}

/* Gives the bytes of a chunk with that column alone. */
static struct buffer write_json(const struct column_values *values, bool streams, int64_t *held_bytes,
                                int64_t *asked_bytes)
{
    struct error err;
    struct index_spec spec;
    ck_assert_ok(index_spec_parse(NULL, &spec, &err));
    spec.streams_columns = streams;
    const char *folder = test_folder();
    struct segment_writer *writer = segment_writer_new(folder, &spec, &err);
    struct column_schema schema = {.name = "j", .type = COLUMN_NESTED, .is_dimension = true, .is_auto = true};
    struct encoded_column *column = column_encode(&schema, NULL, values, &spec, &err);
    ck_assert_ok(writer != NULL && column != NULL);
    *held_bytes = encoded_column_bytes(column);
    segment_writer_require(writer, (struct write_permit){count_asked, asked_bytes});
    struct buffer bytes = {0};
    char *path = mem_printf("%s/00000.smoosh", folder);
    ck_assert_ok(segment_writer_add(writer, column, &err) && file_read(path, 1 << 28, &bytes, &err));
    mem_free(path);
    encoded_column_free(column);
    segment_writer_free(writer);
    return bytes;
}

TEST_EACH(a_json_column_that_is_streamed_has_the_same_bytes_and_asks_for_them_all, 2)
{
    struct json *rows = json_new_array();
    for (int row = 0; row < 500; row++)
        json_append(rows, test_json("{'j':{'k%d':['v%d'],'n':%d}}", row % (_i == 0 ? 3 : 150), row, row));
    struct column_values values = test_json_values(rows, "j");
    int64_t held_bytes[2], asked_bytes[2] = {0};
    struct buffer whole = write_json(&values, false, &held_bytes[0], &asked_bytes[0]);
    struct buffer streamed = write_json(&values, true, &held_bytes[1], &asked_bytes[1]);
    ck_assert(slice_equal(slice_of_buffer(&streamed), slice_of_buffer(&whole)));
    ck_assert_int_lt(held_bytes[1], held_bytes[0] / 2);
    ck_assert_int_eq(asked_bytes[0], held_bytes[0]);
    ck_assert_int_eq(asked_bytes[1], held_bytes[0]);
    buffer_free(&whole);
    buffer_free(&streamed);
    column_values_free(&values);
    json_free(rows);
}
