/* Reads damaged segments. If the first of the input's records is version.bin or index.zip, they are a segment's files.
 * Otherwise they are the entries of one column. */
#include "common/file.h"
#include "common/text.h"
#include "segment/file/column/part.h"
#include "segment/file/container/archive.h"
#include "segment/file/container/container.h"
#include "segment/file/container/file_list.h"
#include "segment/file/writer.h"
#include "t/fuzz/records.h"

#include <unistd.h>

enum {
    MAX_BYTES = 1 << 19,
    MAX_RECORDS = 8,
    PAIR_ROWS = 8, /* pairs don't store their number */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever was accepted, the encoder must take too. The size of the input picks the encodings. */
static void encode(const struct column_schema *schema, const struct dictionary *dictionary,
                   const struct column_values *values, size_t choice)
{
    static const enum codec codecs[] = {CODEC_LZ4, CODEC_LZF, CODEC_UNCOMPRESSED};
    struct error err;
    struct index_spec spec;
    index_spec_parse(NULL, &spec, &err);
    spec.dimension_codec = spec.metric_codec = spec.complex_codec = codecs[choice % COUNT_OF(codecs)];
    spec.bitmap = choice & 1 ? BITMAP_CONCISE : BITMAP_ROARING;
    spec.pack_longs = choice & 2;
    spec.dictionary = (struct dictionary_spec){.bucket_size = choice & 4, .version = choice >> 3 & 1};
    encoded_column_free(column_encode(schema, dictionary, values, &spec, &err));
}

static void read_column(const struct stored_column *column, size_t choice)
{
    struct error err;
    size_t first_row = choice % (column->row_count + 1);
    struct column_values values = {.row_count = MIN_OF(column->row_count - first_row, 100)};
    stored_column_read(column, first_row, MAX_BYTES, &values, &err);
    column_values_free(&values);

    const struct column_info *info = column->info;
    struct dictionary dictionary = {0};
    values.row_count = column->row_count;
    if (!info->is_null_only && stored_column_read(column, 0, MAX_BYTES, &values, &err) &&
        (info->schema.type != COLUMN_STRING ||
         string_dictionary_read(&column->dictionary, MAX_BYTES, &dictionary, &err))) {
        stored_column_check_index(column, &values, MAX_BYTES, &err);
        if (values.nested == NULL) /* nested_fuzz.c writes those */
            encode(&info->schema, &dictionary, &values, choice);
    }
    dictionary_free(&dictionary);
    column_values_free(&values);
}

static void read_entries(struct record *records, size_t count, size_t choice)
{
    struct error err;
    struct container container = {.format = &container_v9};
    for (size_t i = 0; i < count; i++)
        map_put(&container.entries, records[i].name, strlen(records[i].name), &records[i].bytes);
    struct parse_context context = {&container, &container.arena, ""};

    struct column_info info = {.schema.name = records[0].name};
    struct stored_column column = {.info = &info, .row_count = PAIR_ROWS};
    if (stored_column_parse(&context, &column, NULL, &err))
        read_column(&column, choice);
    container_close(&container);
}

static void read_segment(const char *folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(folder, MAX_BYTES, &err);
    const struct segment_info *info = reader == NULL ? NULL : segment_reader_info(reader);
    for (size_t i = 0; info != NULL && i < info->column_count; i++) {
        const struct column_info *column = &info->columns[i];
        struct dictionary dictionary = {0};
        struct column_values values;
        if (segment_read_rows(reader, column, 0, info->row_count, &values, &err))
            segment_check_index(reader, column, &values, &err);
        if (column->schema.type == COLUMN_STRING)
            segment_read_dictionary(reader, column, &dictionary, &err);
        dictionary_free(&dictionary);
        column_values_free(&values);
    }
    segment_reader_close(reader);
}

static void read_files(const struct record *records, size_t count, bool is_zip)
{
    struct error err;
    struct arena arena = {0};
    const char *folder = arena_printf(&arena, "segment-%d", (int)getpid());
    if (!file_make_folders(folder, &err))
        abort();
    for (size_t i = 0; i < count; i++) {
        if (file_name_is_plain(records[i].name))
            file_write(arena_printf(&arena, "%s/%s", folder, records[i].name), records[i].bytes.data,
                       records[i].bytes.size, &err);
    }
    if (!is_zip || archive_unpack(arena_printf(&arena, "%s/index.zip", folder), folder, MAX_BYTES, &err))
        read_segment(folder);
    file_remove_tree(folder, &err);
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct record records[MAX_RECORDS];
    size_t count = records_split((struct slice){data, size}, records, MAX_RECORDS);
    bool is_zip = count > 0 && text_equal(records[0].name, "index.zip");
    if (is_zip || (count > 0 && text_equal(records[0].name, "version.bin")))
        read_files(records, count, is_zip);
    else if (count > 0)
        read_entries(records, count, size);
    records_free(records, count);
    return 0;
}
