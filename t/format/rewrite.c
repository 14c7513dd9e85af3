#include "t/format/rewrite.h"

#include "common/memory.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/reader.h"
#include "segment/file/writer.h"

enum {
    MAX_READ_BYTES = 256 << 20
};

static bool rewrite_column(const struct segment_reader *reader, const struct column_info *column,
                           struct segment_writer *writer, const struct index_spec *spec, struct error *err)
{
    struct dictionary dictionary = {0};
    struct column_values values;
    bool ok = segment_read_rows(reader, column, 0, segment_reader_info(reader)->row_count, &values, err) &&
              (column->schema.type != COLUMN_STRING || segment_read_dictionary(reader, column, &dictionary, err)) &&
              segment_check_index(reader, column, &values, err);
    if (ok && writer != NULL && values.nested != NULL && values.nested->lacks_paths)
        ok = nested_cut_paths(&values, true, err);
    if (ok && writer != NULL) {
        struct encoded_column *encoded = column_encode(&column->schema, &dictionary, &values, spec, err);
        ok = encoded != NULL && segment_writer_add(writer, encoded, err);
        encoded_column_free(encoded);
    }
    column_values_free(&values);
    dictionary_free(&dictionary);
    segment_release_pages(reader, column);
    return ok;
}

bool rewrite_segment(const char *from, const char *to, const struct index_spec *spec, struct error *err)
{
    struct segment_reader *reader = segment_reader_open(from, MAX_READ_BYTES, err);
    if (reader == NULL)
        return false;
    const struct segment_info *info = segment_reader_info(reader);
    struct segment_writer *writer = to == NULL ? NULL : segment_writer_new(to, spec, err);
    const char **dimensions = mem_alloc(info->column_count, sizeof *dimensions);
    size_t dimension_count = 0;
    bool ok = to == NULL || writer != NULL;
    for (size_t i = 0; ok && i < info->column_count; i++) {
        if (info->columns[i].schema.is_dimension)
            dimensions[dimension_count++] = info->columns[i].schema.name;
        ok = rewrite_column(reader, &info->columns[i], writer, spec, err);
    }
    int64_t size_bytes;
    ok = ok && (writer == NULL || segment_writer_finish(writer, dimensions, dimension_count, info->start_ms,
                                                        info->end_ms, info->metadata, &size_bytes, err));
    mem_free(dimensions);
    segment_writer_free(writer);
    segment_reader_close(reader);
    return ok;
}
