/* Reads damaged v10 segments, with their projections, and prepares to build those again. An input is the header's JSON,
 * SEPARATOR and the containers, so that a change to the JSON needs none to its size; or else a whole druid.segment. */
#include "common/file.h"
#include "compactor/merge/output_schema.h"
#include "segment/file/bytes.h"

#include <unistd.h>

#define SEPARATOR "\n#~#\n"

enum {
    MAX_BYTES = 1 << 19
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_table(const struct segment_reader *reader)
{
    const struct segment_info *info = segment_reader_info(reader);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++) {
        struct error err;
        struct dictionary dictionary = {0};
        struct column_values values;
        if (segment_read_rows(reader, column, 0, info->row_count, &values, &err))
            segment_check_index(reader, column, &values, &err);
        if (column->schema.type == COLUMN_STRING)
            segment_read_dictionary(reader, column, &dictionary, &err);
        dictionary_free(&dictionary);
        column_values_free(&values);
    }
}

/* As a merge does with the metadata and the projections' schemas, and then with its own output. */
static void infer_and_verify(struct segment_reader *reader)
{
    const struct segment_info *info = segment_reader_info(reader);
    struct input input = {"s", {info->start_ms, info->end_ms}, .reader = reader, .row_count = info->row_count};
    struct error err;
    struct compaction_spec spec;
    struct output_schema schema = {0};
    if (compaction_spec_read(NULL, &spec, &err) && output_schema_read(&schema, &spec, input.interval, &err) &&
        output_schema_complete(&schema, &input, 1, &err))
        projections_verify(&schema.projections, &input, &err);
    output_schema_free(&schema);
}

static void read_segment(const char *folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(folder, MAX_BYTES, &err);
    if (reader == NULL)
        return;
    const struct segment_info *info = segment_reader_info(reader);
    bool is_small = info->row_count <= MAX_BYTES / 8;
    read_table(reader);
    for (size_t i = 0; i < info->projection_count; i++) {
        struct segment_reader *projection = segment_reader_open_projection(reader, &info->projections[i], &err);
        if (projection != NULL)
            read_table(projection);
        segment_reader_close(projection);
        is_small &= info->projections[i].row_count <= MAX_BYTES / 8;
    }
    if (is_small)
        infer_and_verify(reader);
    segment_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer file = {0};
    const uint8_t *separator = size > 0 ? memmem(data, size, SEPARATOR, strlen(SEPARATOR)) : NULL;
    size_t rest_at = 0;
    if (separator != NULL) {
        struct slice header = {data, (size_t)(separator - data)};
        put_u8(&file, 10);
        put_u8(&file, CODEC_NONE);
        put_le(&file, header.size, 4);
        put_slice(&file, header);
        rest_at = header.size + strlen(SEPARATOR);
    }
    if (size > 0)
        put_slice(&file, (struct slice){data + rest_at, size - rest_at});

    struct error err;
    char *folder = mem_printf("v10-%d", (int)getpid()), *path = mem_printf("%s/druid.segment", folder);
    if (!file_make_folders(folder, &err) || !file_write(path, buffer_text(&file), file.size, &err))
        abort();
    read_segment(folder);
    file_remove_tree(folder, &err);
    mem_free(path);
    mem_free(folder);
    buffer_free(&file);
    return 0;
}
