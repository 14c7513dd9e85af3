/* What is written is read back, in every encoding. */
#include "common/file.h"
#include "common/pool.h"
#include "common/random.h"
#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/codec.h"
#include "segment/file/encoding/number_array.h"
#include "segment/file/reader.h"
#include "t/format/sample.h"
#include "t/support/test.h"

static bool strings_equal(const struct sample_column *written, size_t row, const struct dictionary *dictionary,
                          const struct column_values *read, size_t read_row)
{
    const uint32_t *offsets = written->values.offsets;
    size_t start = offsets == NULL ? row : offsets[row];
    size_t count = offsets == NULL ? 1 : offsets[row + 1] - start;
    size_t read_start = offsets == NULL ? read_row : read->offsets[read_row];
    if (offsets != NULL && read->offsets[read_row + 1] - read_start != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!slice_equal(written->dictionary.values[written->values.ids[start + i]],
                         dictionary->values[read->ids[read_start + i]]))
            return false;
    }
    return true;
}

static bool is_null(const struct column_values *values, size_t row)
{
    return values->nulls != NULL && values->nulls[row];
}

static bool rows_equal(const struct sample_column *written, size_t row, const struct dictionary *dictionary,
                       const struct column_values *read, size_t read_row)
{
    if (written->schema.type == COLUMN_STRING)
        return strings_equal(written, row, dictionary, read, read_row);
    if (written->schema.type == COLUMN_COMPLEX)
        return slice_equal(written->values.cells[row], read->cells[read_row]);
    return is_null(&written->values, row) == is_null(read, read_row) &&
           written->values.numbers[row].bits == read->numbers[read_row].bits;
}

static void assert_rows(const struct segment_reader *reader, const struct sample_column *written, size_t first,
                        size_t count)
{
    struct error err;
    const struct column_info *column = segment_reader_find(reader, written->schema.name);
    struct dictionary dictionary = {0};
    struct column_values read;
    ck_assert_ok(column->schema.type != COLUMN_STRING || segment_read_dictionary(reader, column, &dictionary, &err));
    ck_assert_ok(segment_read_rows(reader, column, first, count, &read, &err));
    ck_assert_ok(count < written->values.row_count || segment_check_index(reader, column, &read, &err));
    segment_release_pages(reader, column);
    for (size_t i = 0; i < count; i++) {
        if (!rows_equal(written, first + i, &dictionary, &read, i))
            ck_abort_msg("row %zu of \"%s\" differs, read from row %zu", first + i, written->schema.name, first);
    }
    column_values_free(&read);
    dictionary_free(&dictionary);
}

static void assert_schema(const struct column_info *read, const struct sample_column *written)
{
    const struct column_schema *a = &read->schema;
    const struct column_schema *b = &written->schema;
    ck_assert_str_eq(a->name, b->name);
    ck_assert_msg(a->type == b->type && a->complex_type == b->complex_type && a->is_dimension == b->is_dimension &&
                      a->is_auto == b->is_auto && a->is_cast == b->is_cast && a->has_bitmaps == b->has_bitmaps &&
                      read->is_multi_value == (written->values.offsets != NULL),
                  "the schema of \"%s\" differs", a->name);
    ck_assert(read->is_null_only == (strcmp(a->name, "null only") == 0));
}

static const size_t row_counts[] = {0, 1, 2, 31, 300, 5000, 16384, 70001};

TEST_EACH(every_kind_of_column_reads_back_whole_and_in_ranges, SAMPLE_SPEC_COUNT *COUNT_OF(row_counts))
{
    size_t row_count = row_counts[_i / SAMPLE_SPEC_COUNT];
    struct random random = {(uint64_t)_i};
    struct sample sample;
    sample_make(&sample, random_next(&random), row_count);
    struct index_spec spec = sample_spec((size_t)_i);
    struct error err;
    struct segment_reader *reader = segment_reader_open(sample_write(&sample, &spec), 1 << 28, &err);
    ck_assert_ok(reader != NULL);
    const struct segment_info *info = segment_reader_info(reader);
    ck_assert(info->row_count == row_count && info->column_count == sample.count);
    ck_assert(info->start_ms == -1 && info->end_ms == INT32_MAX && !json_get_bool(info->metadata, "rollup", true));
    for (size_t i = 0; i < sample.count; i++) {
        assert_schema(&info->columns[i], &sample.columns[i]);
        size_t first = random_below(&random, row_count + 1);
        assert_rows(reader, &sample.columns[i], 0, row_count);
        assert_rows(reader, &sample.columns[i], first, random_below(&random, row_count - first + 1));
        assert_rows(reader, &sample.columns[i], row_count, 0);
    }
    segment_reader_close(reader);
    arena_free(&sample.arena);
}

static struct buffer chunk_of(const char *folder)
{
    struct error err;
    struct buffer bytes = {0};
    char *path = mem_printf("%s/00000.smoosh", folder);
    ck_assert_ok(file_read(path, 1 << 28, &bytes, &err));
    mem_free(path);
    return bytes;
}

TEST_EACH(equal_rows_give_equal_bytes_whatever_was_written_before, SAMPLE_SPEC_COUNT)
{
    struct index_spec spec = sample_spec((size_t)_i);
    struct sample sample;
    struct sample other;
    sample_make(&sample, 1, 3000);
    sample_make(&other, 2, 3000);
    struct buffer first = chunk_of(sample_write(&sample, &spec));
    sample_write(&other, &spec);
    struct buffer second = chunk_of(sample_write(&sample, &spec));
    ck_assert(slice_equal(slice_of_buffer(&first), slice_of_buffer(&second)));
    buffer_free(&first);
    buffer_free(&second);
    arena_free(&sample.arena);
    arena_free(&other.arena);
}

struct streamed_list {
    struct indexed_stream stream;
    struct buffer bytes;
    size_t steps_left; /* until one fails */
};

static bool take_step(void *context, struct slice bytes, struct error *err)
{
    struct streamed_list *list = context;
    if (bytes.size >= 2 << 20 || list->steps_left-- == 0)
        return error_set(err, ERROR_FAILED, "a step of %zu bytes is refused", bytes.size);
    put_slice(&list->bytes, bytes);
    return true;
}

static bool stream_list(void *context, struct pool_item *item, struct error *err)
{
    (void)item;
    struct streamed_list *list = context;
    return indexed_stream(&list->stream, NULL, (struct stream_sink){take_step, list}, err);
}

TEST_EACH(a_list_that_is_streamed_is_the_same_on_any_threads_and_is_never_held_whole, 2)
{
    enum {
        COUNT = 600000
    };
    struct slice *items = mem_alloc(COUNT, sizeof *items);
    for (size_t i = 1; i < COUNT; i++)
        items[i] = (struct slice){(const uint8_t *)"abcdefghijklmnop" + i % 5, i % 11};
    struct buffer whole = {0};
    indexed_write(&whole, items, COUNT, true);
    struct streamed_list list = {{items, COUNT, INDEXED_HEADER_BYTES + indexed_bytes(items, COUNT), true},
                                 .steps_left = SIZE_MAX};
    struct pool *pool = pool_new(1 + (unsigned)_i);
    struct pipeline pipeline = {&(struct pool_stage){.run = stream_list}, 1, &list, .item_count = 1, .lent_threads = 1};
    struct error err;
    ck_assert_ok(pool_run(pool, &pipeline, &err));
    ck_assert(whole.size == list.stream.bytes && slice_equal(slice_of_buffer(&list.bytes), slice_of_buffer(&whole)));

    list.steps_left = 2;
    buffer_set_size(&list.bytes, 0);
    ck_assert(!pool_run(pool, &pipeline, &err) && list.bytes.size < 4 << 20);
    pool_free(pool);
    buffer_free(&whole);
    buffer_free(&list.bytes);
    mem_free(items);
}

TEST_EACH(longs_of_every_spread_are_packed_and_read_back, 64)
{
    enum {
        COUNT = 9001
    };
    static union number written[COUNT];
    static union number read[COUNT];
    struct random random = {(uint64_t)_i};
    for (size_t i = 0; i < COUNT; i++)
        written[i].bits = (random_next(&random) >> _i) - 5;
    struct buffer bytes = {0};
    number_array_write(COLUMN_LONG, written, COUNT, (struct packing){.codec = _i % 2 ? CODEC_NONE : CODEC_LZ4}, true,
                       &bytes);
    struct error err;
    struct cursor in = cursor_over(slice_of_buffer(&bytes));
    struct number_array array;
    ck_assert_ok(number_array_parse(&in, NULL, COLUMN_LONG, &array, &err) &&
                 number_array_read(&array, 0, COUNT, read, &err));
    size_t same = 0;
    while (same < COUNT && read[same].bits == written[same].bits)
        same++;
    ck_assert_uint_eq(same, COUNT);
    ck_assert(array.is_packed == (_i > 0));
    ck_assert_uint_lt(array.blocks.value_bits, 64 - (size_t)_i + 8);
    buffer_free(&bytes);
}

TEST_EACH(bitmaps_reach_the_last_possible_row, 2)
{
    static const uint32_t rows[] = {0, 30, 31, 65535, 65536, 1100000000, INT32_MAX - 1};
    struct buffer bytes = {0};
    bitmap_write((enum bitmap_type)_i, rows, COUNT_OF(rows), &bytes);
    struct error err;
    uint32_t read[COUNT_OF(rows)];
    struct row_window window = {.end = INT32_MAX, .row_count = INT32_MAX, .rows = read};
    ck_assert_ok(bitmap_read((enum bitmap_type)_i, slice_of_buffer(&bytes), &window, &err));
    ck_assert(window.count == COUNT_OF(rows) && memcmp(read, rows, sizeof rows) == 0);
    window.end = window.row_count = INT32_MAX - 1;
    ck_assert(!bitmap_read((enum bitmap_type)_i, slice_of_buffer(&bytes), &window, &err));
    buffer_free(&bytes);
}

TEST(lzf_shrinks_what_repeats_and_keeps_what_does_not)
{
    static uint8_t plain[BLOCK_MAX_BYTES];
    static uint8_t scratch[BLOCK_MAX_BYTES];
    struct random random = {1};
    for (size_t period = 1; period <= BLOCK_MAX_BYTES; period *= 4) {
        for (size_t i = 0; i < sizeof plain; i++)
            plain[i] = i < period ? (uint8_t)random_next(&random) : plain[i - period];
        struct buffer packed = {0};
        struct error err;
        struct slice read;
        codec_compress(CODEC_LZF, (struct slice){plain, sizeof plain}, &packed);
        ck_assert_ok(codec_inflate(CODEC_LZF, slice_of_buffer(&packed), scratch, &read, &err));
        ck_assert(slice_equal(read, (struct slice){plain, sizeof plain}));
        ck_assert_uint_le(packed.size, period <= 4096 ? sizeof plain / 8 : sizeof plain + 10);
        buffer_free(&packed);
    }
}

TEST(strings_sort_as_in_java)
{
    /* U+1F600 is a pair of surrogates, which come before U+E000. */
    static const char *const ascending[] = {NULL,     "",           "a",      "aaaaaaaaa", "aaaaaaaab",
                                            "\uD7FF", "\U0001F600", "\uE000", "\uFF21"};
    for (size_t i = 0; i < COUNT_OF(ascending); i++) {
        for (size_t j = 0; j < COUNT_OF(ascending); j++) {
            int order = slice_compare(slice_of_text(ascending[i]), slice_of_text(ascending[j]));
            ck_assert_int_eq((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
}

TEST(entries_that_outgrow_a_chunk_start_another)
{
    struct error err;
    const char *folder = test_folder();
    struct index_spec spec = sample_spec(0);
    struct container_writer *writer = container_writer_new(folder, &spec);
    writer->max_chunk_bytes = 8;
    ck_assert_ok(container_add(writer, "a", NULL, slice_of_text("12345"), &err) &&
                 container_add(writer, "b", NULL, slice_of_text("678"), &err) &&
                 container_add(writer, "c", NULL, slice_of_text("9"), &err));
    ck_assert(!container_add(writer, "a", NULL, slice_of_text(""), &err) && err.kind == ERROR_UNSUPPORTED);
    ck_assert(!container_add(writer, "a,b", NULL, slice_of_text(""), &err) && err.kind == ERROR_UNSUPPORTED);
    ck_assert_uint_eq(writer->chunks.count, 2);
    ck_assert_ok(container_finish(writer, &(struct manifest){0}, &err));
    int64_t size_bytes = writer->size_bytes;
    container_writer_free(writer);
    struct container container;
    ck_assert_ok(container_open(&container, folder, &err));
    ck_assert(container.size_bytes == size_bytes);
    ck_assert(slice_equal(container_find(&container, "b"), slice_of_text("678")));
    ck_assert(slice_equal(container_find(&container, "c"), slice_of_text("9")));
    container_close(&container);
}

TEST(auto_columns_follow_the_index_spec_unless_they_have_their_own)
{
    struct error err;
    struct index_spec spec;
    struct json *json =
        test_json("{'dimensionCompression': 'UNCOMPRESSED', 'metricCompression': 'Zstd', 'longEncoding': 'AUTO',"
                  " 'autoColumnFormatSpec': {'doubleColumnCompression': 'none',"
                  "  'stringDictionaryEncoding': {'type': 'frontCoded', 'bucketSize': 16}}}");
    ck_assert_ok(index_spec_parse(json, &spec, &err));
    const struct auto_column_spec *columns = &spec.auto_columns;
    ck_assert(columns->id_codec == CODEC_LZ4 && columns->long_codec == CODEC_ZSTD &&
              columns->double_codec == CODEC_NONE);
    ck_assert(columns->pack_longs && columns->dictionary.bucket_size == 16 && columns->dictionary.version == 1);
    ck_assert(spec.dictionary.bucket_size == 0 && spec.dimension_codec == CODEC_UNCOMPRESSED);
    json_free(json);
}

static const char *const unwritable[][2] = {
    {"bitmap", "{'type': 'bitset'}"},
    {"dimensionCompression", "'none'"},
    {"metricCompression", "'snappy'"},
    {"longEncoding", "7"},
    {"stringDictionaryEncoding", "{'type': 'frontCoded', 'bucketSize': 6}"},
    {"stringDictionaryEncoding", "{'type': 'frontCoded', 'bucketSize': 256}"},
    {"stringDictionaryEncoding", "{'type': 'frontCoded', 'formatVersion': 2}"},
    {"segmentLoader", "{'type': 'broadcastJoinableMMapSegmentFactory'}"},
    {"stringColumnFormatSpec", "{'maxStringLength': 10}"},
};

TEST_EACH(a_setting_that_cannot_be_written_is_declined_by_name, COUNT_OF(unwritable))
{
    struct error err;
    struct index_spec spec;
    struct json *json = test_json("{'%s': %s}", unwritable[_i][0], unwritable[_i][1]);
    ck_assert(!index_spec_parse(json, &spec, &err) && err.kind == ERROR_UNSUPPORTED);
    ck_assert_contains(err.message, unwritable[_i][0]);
    json_free(json);
}
