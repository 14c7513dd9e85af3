#include "segment/file/reader.h"

#include "segment/file/column/part.h"

#include <assert.h>

struct segment_reader {
    struct arena arena;
    struct container container;
    struct parse_context context; /* of these two */
    size_t max_read_bytes;
    struct segment_info info;
    struct stored_column *stored; /* in the order of info.columns */
    struct map by_name;           /* of struct column_info */
};

static bool open_time_column(struct segment_reader *reader, struct stored_column *column, struct error *err)
{
    if (!stored_column_parse(&reader->context, column, err))
        return false;
    reader->info.row_count = column->row_count;
    return (column->info->schema.type == COLUMN_LONG && column->null_rows.size == 0) ||
           error_set(err, ERROR_CORRUPT, "it holds something other than times");
}

static bool open_other_column(struct segment_reader *reader, struct stored_column *column, struct error *err)
{
    column->row_count = reader->info.row_count;
    if (!stored_column_parse(&reader->context, column, err)) {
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
    const struct container *container = &reader->container;
    bool ok = container_open(&reader->container, folder, err);
    reader->context = (struct parse_context){container, &reader->arena, container->format->base_prefix};
    if (!ok || !open_columns(reader, &container->manifest, err)) {
        segment_reader_close(reader);
        return NULL;
    }
    reader->info.format = container->format;
    reader->info.start_ms = container->manifest.start_ms;
    reader->info.end_ms = container->manifest.end_ms;
    reader->info.metadata = container->manifest.metadata;
    reader->info.size_bytes = container->size_bytes;
    for (size_t i = 0; i < container->files.count; i++)
        container_release(container, container->files.items[i]);
    return reader;
}

void segment_reader_close(struct segment_reader *reader)
{
    if (reader == NULL)
        return;
    map_free(&reader->by_name);
    container_close(&reader->container);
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

bool segment_read_rows(const struct segment_reader *reader, const struct column_info *column, size_t first_row,
                       size_t row_count, struct column_values *values, struct error *err)
{
    assert(first_row <= reader->info.row_count && row_count <= reader->info.row_count - first_row);
    *values = (struct column_values){0};
    if (!check_supported(column, err))
        return false;
    values->row_count = row_count;
    if (stored_column_read(stored_of(reader, column), first_row, reader->max_read_bytes, values, err))
        return true;
    column_values_free(values);
    return error_wrap(err, "column \"%s\"", column->schema.name);
}

bool segment_check_index(const struct segment_reader *reader, const struct column_info *column,
                         const struct column_values *values, struct error *err)
{
    assert(column->unsupported == NULL && values->row_count == reader->info.row_count);
    return stored_column_check_index(stored_of(reader, column), values, reader->max_read_bytes, err) ||
           error_wrap(err, "column \"%s\"", column->schema.name);
}

void segment_release_pages(const struct segment_reader *reader, const struct column_info *column)
{
    const struct stored_column *stored = stored_of(reader, column);
    for (size_t i = 0; i < stored->entry_count; i++)
        container_release(&reader->container, stored->entries[i]);
}
