/* The v10 container: ours and Druid's, whole and damaged. */
#include "common/file.h"
#include "common/text.h"
#include "segment/file/bytes.h"
#include "segment/file/container/container.h"
#include "t/format/rewrite.h"
#include "t/format/sample.h"
#include "t/support/cases.h"

enum {
    MAX_BYTES = 1 << 28
};

static const char *write_sample(const struct container_format *format, enum codec metadata_codec, size_t row_count)
{
    struct sample sample;
    struct index_spec spec = sample_spec(0);
    spec.format = format;
    spec.metadata_codec = metadata_codec;
    sample_make(&sample, 7, row_count);
    const char *folder = sample_write(&sample, &spec);
    arena_free(&sample.arena);
    return folder;
}

static struct buffer read_segment_file(const char *folder)
{
    struct error err;
    struct buffer bytes = {0};
    char *path = mem_printf("%s/druid.segment", folder);
    ck_assert_ok(file_read(path, MAX_BYTES, &bytes, &err));
    mem_free(path);
    return bytes;
}

static void write_segment_file(const char *folder, const void *bytes, size_t size)
{
    struct error err;
    char *path = mem_printf("%s/druid.segment", folder);
    ck_assert_ok(file_write(path, bytes, size, &err));
    mem_free(path);
}

static const enum codec metadata_codecs[] = {CODEC_NONE, CODEC_LZ4, CODEC_ZSTD};

TEST_EACH(v10_holds_the_rows_that_v9_does, COUNT_OF(metadata_codecs))
{
    const char *folder = write_sample(&container_v10, metadata_codecs[_i], 300);
    struct buffer file = read_segment_file(folder);
    ck_assert(file.data[0] == 10 && (uint8_t)file.data[1] == metadata_codecs[_i]);
    struct json *found = test_segment_rows(folder);
    struct json *expected = test_segment_rows(write_sample(&container_v9, CODEC_NONE, 300));
    ck_assert(json_count(found) == 300 && json_equal(found, expected));
    json_free(found);
    json_free(expected);
    buffer_free(&file);
}

static const struct header_change {
    const char *from, *to;
    enum error_kind kind;
    const char *message;
} header_changes[] = {
    {"\"base-table\"", "\"clustered-value-groups-base-table\"", ERROR_UNSUPPORTED, "its base table is clustered"},
    {"\"base-table\"", "\"sideways\"", ERROR_UNSUPPORTED, "of the type \"sideways\""},
    {"\"interval\"", "\"encryption\":1,\"interval\"", ERROR_UNSUPPORTED, "the unknown key \"encryption\""},
    {"\"expression\":\"__time\"", "\"expression\":\"__time + 1\"", ERROR_UNSUPPORTED, "its queryGranularity"},
    {"\"numRows\":20,\"schema\"", "\"numRows\":21,\"schema\"", ERROR_CORRUPT, "it has 20 rows, but its table has 21"},
    {"\"__base/few\":{\"container\":0", "\"__base/few\":{\"container\":1", ERROR_CORRUPT, "\"__base/few\" lies in no"},
    {"\"__base/few\":{\"container\"", "\"__base/fey\":{\"container\"", ERROR_CORRUPT, "column \"few\": the segment"},
    {"\"__base/few\":{\"valueType\"", "\"x\":{\"valueType\"", ERROR_CORRUPT, "column \"few\": it has no descriptor"},
    {"\"many\",", "\"few\",", ERROR_CORRUPT, "column \"few\" is listed twice"},
    {"\"containers\":[{\"startOffset\":0", "\"containers\":[{\"startOffset\":1", ERROR_CORRUPT, "truncated"},
    {"}],\"bitmapEncoding\"", "},{\"numRows\":1,\"schema\":{\"type\":\"cube\",\"name\":\"p\"}}],\"bitmapEncoding\"",
     ERROR_UNSUPPORTED, "projection \"p\": it has the unknown type \"cube\""},
};

TEST_EACH(a_header_that_is_damaged_or_too_new_is_refused_by_name, COUNT_OF(header_changes))
{
    const struct header_change *change = &header_changes[_i];
    const char *folder = write_sample(&container_v10, CODEC_NONE, 20);
    struct buffer file = read_segment_file(folder), changed = {0};
    const char *at = memmem(file.data, file.size, change->from, strlen(change->from));
    ck_assert_ptr_nonnull(at);
    const char *rest = at + strlen(change->from);
    buffer_add(&changed, file.data, (size_t)(at - file.data));
    buffer_add_text(&changed, change->to);
    buffer_add(&changed, rest, file.size - (size_t)(rest - file.data));
    uint8_t *size_at = (uint8_t *)changed.data + 2;
    store_le(size_at, load_le(size_at, 4) + changed.size - file.size, 4);
    write_segment_file(folder, changed.data, changed.size);

    struct error err;
    ck_assert(!rewrite_segment(folder, NULL, NULL, &err));
    ck_assert_contains(err.message, change->message);
    ck_assert_int_eq(err.kind, change->kind);
    buffer_free(&changed);
    buffer_free(&file);
}

TEST_EACH(a_v10_file_cut_short_is_refused, COUNT_OF(metadata_codecs))
{
    const char *folder = write_sample(&container_v10, metadata_codecs[_i], 20);
    struct buffer file = read_segment_file(folder);
    for (size_t size = 0; size < file.size; size += size < 16 || file.size - size < 200 ? 1 : 199) {
        struct error err;
        write_segment_file(folder, file.data, size);
        ck_assert(segment_reader_open(folder, MAX_BYTES, &err) == NULL && err.kind == ERROR_CORRUPT);
    }
    buffer_free(&file);
}

TEST(a_header_that_claims_to_be_huge_is_refused_unread)
{
    struct error err;
    const char *folder = test_folder();
    write_segment_file(folder, "\x0A\x02\xFF\xFF\xFF\x7F\x01\0\0\0x", 11);
    ck_assert(segment_reader_open(folder, MAX_BYTES, &err) == NULL && err.kind == ERROR_LIMIT);
}

TEST(a_file_beside_druid_segment_is_declined)
{
    struct error err;
    const char *folder = write_sample(&container_v10, CODEC_NONE, 2);
    char *path = mem_printf("%s/factory.json", folder);
    ck_assert_ok(file_write(path, "{}", 2, &err));
    ck_assert(segment_reader_open(folder, MAX_BYTES, &err) == NULL && err.kind == ERROR_UNSUPPORTED);
    ck_assert_contains(err.message, "factory.json");
    mem_free(path);
}

static const char *const granularities[] = {
    "{'type': 'none'}",
    "{'type': 'period', 'period': 'PT1H', 'origin': null, 'timeZone': 'UTC'}",
    "{'type': 'period', 'period': 'P1D', 'origin': '2024-01-01T06:00:00.000Z', 'timeZone': 'America/Los_Angeles'}",
};

TEST_EACH(the_query_granularity_passes_through_its_virtual_column, COUNT_OF(granularities))
{
    struct error err;
    const char *folder = test_folder();
    struct index_spec spec = sample_spec(0);
    spec.format = &container_v10;
    struct json *metadata = test_json("{'rollup': true, 'queryGranularity': %s}", granularities[_i]);
    struct container_writer *writer = container_writer_new(folder, &spec);
    ck_assert_ok(container_finish(writer, &(struct manifest){.end_ms = 1, .metadata = metadata}, &err));
    container_writer_free(writer);

    struct container container;
    ck_assert_ok(container_open(&container, folder, &err));
    ck_assert(json_get_bool(container.manifest.metadata, "rollup", false));
    ck_assert(
        json_equal(json_get(container.manifest.metadata, "queryGranularity"), json_get(metadata, "queryGranularity")));
    container_close(&container);
    json_free(metadata);
}

TEST(druids_v10_reads_as_its_v9_does)
{
    const char *folder = test_case_unpack("v10-input");
    char *path = mem_printf("%s/in/0/index", folder);
    struct json *rows = test_segment_rows(path), *merged = test_case_expected_rows(folder);
    ck_assert_uint_gt(json_count(rows), 0);
    JSON_EACH(row, rows) {
        const struct json *same = json_first(merged);
        while (same != NULL && !test_rows_equal(row, same))
            same = json_next(same);
        ck_assert_ptr_nonnull(same);
    }
    json_free(rows);
    json_free(merged);
    mem_free(path);
}
