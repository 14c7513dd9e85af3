#include "segment/file/reader.h"

#include "segment/file/limit.h"
#include "segment/file/manifest.h"
#include "segment/file/pair.h"
#include "segment/file/part.h"
#include "segment/file/value_index.h"

#include <assert.h>

struct segment_reader {
    struct arena arena;
    struct smoosh smoosh;
    size_t max_read_bytes;
    cJSON *metadata;
    struct segment_info info;
    struct stored_column *stored; /* in the order of info.columns */
    struct map by_name;           /* of struct column_info */
};

static const struct {
    const char *name;
    enum column_type type;
    bool has_nulls;
} number_parts[] = {
    {"longV2", COLUMN_LONG, true}, {"floatV2", COLUMN_FLOAT, true}, {"doubleV2", COLUMN_DOUBLE, true},
    {"long", COLUMN_LONG, false},  {"float", COLUMN_FLOAT, false},  {"double", COLUMN_DOUBLE, false},
};

static bool parse_part(struct part_input *part, const cJSON *descriptor, struct error *err)
{
    const cJSON *parts = json_get(descriptor, "parts");
    part->json = cJSON_GetArrayItem(parts, 0);
    const char *type = json_get_string(part->json, "type", NULL);
    const char *value_type = json_get_string(descriptor, "valueType", NULL);
    if (type == NULL || value_type == NULL)
        return error_set(err, ERROR_CORRUPT, "its descriptor gives no type");
    if (cJSON_GetArraySize(parts) > 1)
        return error_set(err, ERROR_UNSUPPORTED, "it has several parts");
    for (size_t i = 0; i < COUNT_OF(number_parts); i++) {
        if (text_equal(type, number_parts[i].name))
            return number_part_parse(part, number_parts[i].type, number_parts[i].has_nulls, err);
    }
    if (text_equal(type, "stringDictionary"))
        return string_part_parse(part, err);
    if (text_equal(type, "null") && text_equal(value_type, "STRING"))
        return null_part_parse(part, err);
    if (text_equal(type, "nestedCommonFormat"))
        return auto_part_parse(part, err);
    if (text_equal(type, "complex"))
        return complex_part_parse(part, err);
    return error_set(err, ERROR_UNSUPPORTED, "it is a %s column in the unknown format \"%s\"", value_type, type);
}

static size_t estimate_values_bytes(const struct stored_column *column)
{
    const struct column_info *info = column->info;
    const struct cell_array *cells = &column->cells;
    if (info->schema.type == COLUMN_STRING)
        return sizeof(uint32_t) * (column->row_count + (info->is_multi_value ? column->ids.ids.value_count : 0));
    if (info->schema.type != COLUMN_COMPLEX)
        return column->row_count * (sizeof(union number) + (column->null_rows.size > 0));
    size_t copied_bytes = complex_type_is_pair(info->schema.complex_type) ? cells->list.size_bytes : 0;
    return column->row_count * sizeof(struct slice) + cells->bytes.value_count + copied_bytes;
}

static bool parse_column(struct segment_reader *reader, struct stored_column *column, struct error *err)
{
    struct column_info *info = column->info;
    struct part_input part = {.context = {&reader->smoosh, &reader->arena}, .column = column};
    if (!part_open_entry(&part, slice_of_text(info->schema.name), "", &part.in, err))
        return false;
    cJSON *descriptor = cursor_json(&part.in, err);
    bool ok = descriptor != NULL && parse_part(&part, descriptor, err);
    cJSON_Delete(descriptor);
    if (!ok)
        return false;
    info->is_multi_value = id_layout_has_lists(column->ids.layout);
    info->cardinality = column->dictionary.count;
    info->dictionary_bytes = column->dictionary.heap_bytes;
    info->values_bytes = (int64_t)estimate_values_bytes(column);
    return true;
}

static bool open_time_column(struct segment_reader *reader, struct stored_column *column, struct error *err)
{
    if (!parse_column(reader, column, err))
        return false;
    reader->info.row_count = column->row_count;
    return (column->info->schema.type == COLUMN_LONG && column->null_rows.size == 0) ||
           error_set(err, ERROR_CORRUPT, "it holds something other than times");
}

static bool open_other_column(struct segment_reader *reader, struct stored_column *column, struct error *err)
{
    column->row_count = reader->info.row_count;
    if (!parse_column(reader, column, err)) {
        if (err->kind != ERROR_UNSUPPORTED)
            return false;
        column->info->unsupported = arena_strdup(&reader->arena, err->message);
        return true;
    }
    return column->row_count == reader->info.row_count ||
           error_set(err, ERROR_CORRUPT, "it has %zu rows, but " TIME_COLUMN " has %zu", column->row_count,
                     reader->info.row_count);
}

static bool open_columns(struct segment_reader *reader, const struct manifest *manifest, struct error *err)
{
    size_t count = 1 + manifest->columns.count;
    struct column_info *infos = arena_alloc(&reader->arena, count, sizeof *infos);
    reader->stored = arena_alloc(&reader->arena, count, sizeof *reader->stored);
    reader->info.columns = infos;
    reader->info.column_count = count;
    for (size_t i = 0; i < count; i++) {
        struct listed_column listed =
            i == 0 ? (struct listed_column){.name = TIME_COLUMN} : manifest->columns.items[i - 1];
        struct stored_column *column = &reader->stored[i];
        infos[i].schema = (struct column_schema){.name = listed.name, .is_dimension = listed.is_dimension};
        column->info = &infos[i];
        if (i == 0 ? !open_time_column(reader, column, err) : !open_other_column(reader, column, err))
            return error_wrap(err, "column \"%s\"", listed.name);
        map_put(&reader->by_name, listed.name, strlen(listed.name), &infos[i]);
    }
    return true;
}

struct segment_reader *segment_reader_open(const char *folder, int64_t max_read_bytes, struct error *err)
{
    struct segment_reader *reader = mem_alloc(1, sizeof *reader);
    reader->max_read_bytes = (size_t)MAX_OF(max_read_bytes, 0);
    struct manifest manifest = {0};
    bool ok = manifest_check_format(folder, &reader->info.size_bytes, err) &&
              smoosh_open(&reader->smoosh, folder, err) &&
              manifest_read_metadata(&reader->smoosh, &reader->metadata, err) &&
              manifest_read(&(struct parse_context){&reader->smoosh, &reader->arena}, &manifest, err) &&
              open_columns(reader, &manifest, err);
    free(manifest.columns.items);
    if (!ok) {
        segment_reader_close(reader);
        return NULL;
    }
    reader->info.start_ms = manifest.start_ms;
    reader->info.end_ms = manifest.end_ms;
    reader->info.metadata = reader->metadata;
    reader->info.size_bytes += reader->smoosh.size_bytes;
    for (size_t i = 0; i < reader->smoosh.chunk_count; i++)
        smoosh_release(&reader->smoosh, reader->smoosh.chunks[i]);
    return reader;
}

void segment_reader_close(struct segment_reader *reader)
{
    if (reader == NULL)
        return;
    cJSON_Delete(reader->metadata);
    map_free(&reader->by_name);
    smoosh_close(&reader->smoosh);
    arena_free(&reader->arena);
    free(reader);
}

const struct segment_info *segment_reader_info(const struct segment_reader *reader)
{
    return &reader->info;
}

const struct column_info *segment_reader_find(const struct segment_reader *reader, const char *name)
{
    return map_get(&reader->by_name, name, strlen(name));
}

static const struct stored_column *stored_of(const struct segment_reader *reader, const struct column_info *column)
{
    size_t index = (size_t)(column - reader->info.columns);
    assert(index < reader->info.column_count);
    return &reader->stored[index];
}

static bool check_supported(const struct column_info *column, struct error *err)
{
    return column->unsupported == NULL ||
           error_set(err, ERROR_UNSUPPORTED, "column \"%s\": %s", column->schema.name, column->unsupported);
}

bool segment_read_dictionary(const struct segment_reader *reader, const struct column_info *column,
                             struct dictionary *dictionary, struct error *err)
{
    *dictionary = (struct dictionary){0};
    if (!check_supported(column, err))
        return false;
    assert(column->schema.type == COLUMN_STRING);
    if (column->is_null_only) {
        *dictionary = (struct dictionary){.values = mem_alloc(1, sizeof *dictionary->values), .count = 1};
        return true;
    }
    if (string_dictionary_read(&stored_of(reader, column)->dictionary, reader->max_read_bytes, dictionary, err))
        return true;
    dictionary_free(dictionary);
    return error_wrap(err, "column \"%s\": dictionary", column->schema.name);
}

static bool read_values(const struct stored_column *column, size_t first_row, size_t max_bytes,
                        struct column_values *values, struct error *err)
{
    const struct column_info *info = column->info;
    if (info->schema.type == COLUMN_COMPLEX)
        return complex_part_read(column, first_row, max_bytes, values, err);
    if (info->schema.type != COLUMN_STRING)
        return number_part_read(column, first_row, max_bytes, values, err);
    if (!info->is_null_only)
        return id_array_read(&column->ids, first_row, info->cardinality, max_bytes, values, err);
    if (!limit_take(&max_bytes, values->row_count, sizeof *values->ids, err))
        return false;
    values->ids = mem_alloc(values->row_count, sizeof *values->ids);
    return true;
}

bool segment_read_rows(const struct segment_reader *reader, const struct column_info *column, size_t first_row,
                       size_t row_count, struct column_values *values, struct error *err)
{
    assert(first_row <= reader->info.row_count && row_count <= reader->info.row_count - first_row);
    *values = (struct column_values){0};
    if (!check_supported(column, err))
        return false;
    values->row_count = row_count;
    if (read_values(stored_of(reader, column), first_row, reader->max_read_bytes, values, err))
        return true;
    column_values_free(values);
    return error_wrap(err, "column \"%s\"", column->schema.name);
}

bool segment_check_index(const struct segment_reader *reader, const struct column_info *column,
                         const struct column_values *values, struct error *err)
{
    assert(values->row_count == reader->info.row_count);
    const struct stored_column *stored = stored_of(reader, column);
    if (stored->index.count == 0)
        return true;
    bool ok = column->schema.type == COLUMN_STRING
                  ? value_index_check(&stored->index, stored->bitmap_type, values, err)
                  : auto_part_check_numbers(stored, values, reader->max_read_bytes, err);
    return ok || error_wrap(err, "column \"%s\"", column->schema.name);
}

void segment_release_pages(const struct segment_reader *reader, const struct column_info *column)
{
    const struct stored_column *stored = stored_of(reader, column);
    for (size_t i = 0; i < stored->entry_count; i++)
        smoosh_release(&reader->smoosh, stored->entries[i]);
}
