#include "segment/file/reader.h"

#include "common/text.h"
#include "segment/file/column/part.h"

#include <assert.h>

struct segment_reader {
    struct arena arena;
    struct container container; /* zeroed for a projection, which reads that of its base */
    struct parse_context context;
    size_t max_read_bytes;
    struct segment_info info;
    struct stored_column *stored; /* in the order of info.columns */
    struct map by_name;           /* of struct column_info */
};

static bool open_time_column(struct segment_reader *reader, struct stored_column *column, struct last_descriptor *last,
                             struct error *err)
{
    if (!stored_column_parse(&reader->context, column, last, err))
        return false;
    reader->info.row_count = column->row_count;
    int64_t listed_count = reader->container.manifest.row_count;
    if (listed_count >= 0 && (size_t)listed_count != column->row_count)
        return error_set(err, ERROR_CORRUPT, "it has %zu rows, but its table has %zu", column->row_count,
                         (size_t)listed_count);
    return (column->info->schema.type == COLUMN_LONG && column->null_rows.size == 0) ||
           error_set(err, ERROR_CORRUPT, "it holds something other than times");
}

static bool open_other_column(struct segment_reader *reader, struct stored_column *column, struct last_descriptor *last,
                              struct error *err)
{
    column->row_count = reader->info.row_count;
    if (!stored_column_parse(&reader->context, column, last, err)) {
        if (err->kind != ERROR_UNSUPPORTED)
            return false;
        column->info->unsupported = arena_strdup(&reader->arena, err->message);
        return true;
    }
    return column->row_count == reader->info.row_count ||
           error_set(err, ERROR_CORRUPT, "it has %zu rows, but %s has %zu", column->row_count,
                     reader->container.format != NULL ? TIME_COLUMN : "its table", reader->info.row_count);
}

static void reserve_columns(struct segment_reader *reader, size_t count)
{
    struct column_info *infos = arena_alloc(&reader->arena, count, sizeof *infos);
    reader->info.columns = infos;
    reader->stored = arena_alloc(&reader->arena, count, sizeof *reader->stored);
    for (size_t i = 0; i < count; i++)
        reader->stored[i].info = &infos[i];
}

static struct stored_column *add_column(struct segment_reader *reader, const char *name, bool is_dimension)
{
    struct stored_column *column = &reader->stored[reader->info.column_count++];
    column->info->schema = (struct column_schema){.name = name, .is_dimension = is_dimension};
    map_put(&reader->by_name, name, strlen(name), column->info);
    return column;
}

static bool open_columns(struct segment_reader *reader, const struct manifest *manifest, struct error *err)
{
    reserve_columns(reader, 1 + manifest->columns.count);
    struct last_descriptor last = {0};
    bool ok = open_time_column(reader, add_column(reader, TIME_COLUMN, false), &last, err) ||
              error_wrap(err, "column \"" TIME_COLUMN "\"");
    for (size_t i = 0; ok && i < manifest->columns.count; i++) {
        const struct listed_column *listed = &manifest->columns.items[i];
        ok = open_other_column(reader, add_column(reader, listed->name, listed->is_dimension), &last, err) ||
             error_wrap(err, "column \"%s\"", listed->name);
    }
    json_free(last.json);
    return ok;
}

static bool read_projection(const struct json *json, struct listed_projection *projection, struct error *err)
{
    static const char *const keys[] = {"type", "schema", "numRows", NULL};
    static const char *const schema_keys[] = {"type",        "name",           "timeColumnName",
                                              "filter",      "virtualColumns", "groupingColumns",
                                              "aggregators", "ordering",       NULL};
    const struct json *schema = json_get(json, "schema");
    int64_t row_count = json_get_int64(json, "numRows", -1);
    *projection = (struct listed_projection){json_get_string(schema, "name", NULL), (size_t)row_count, schema};
    if (projection->name == NULL || row_count < 0 || row_count > INT32_MAX)
        return error_set(err, ERROR_CORRUPT, "a projection has no name or no valid numRows");
    const char *type = json_get_string(schema, "type", json_get_string(json, "type", "aggregate"));
    if (!text_equal(type, "aggregate"))
        error_fill(err, ERROR_UNSUPPORTED, "it has the unknown type \"%s\"", type);
    else if (manifest_check_keys(json, keys, err) && manifest_check_keys(schema, schema_keys, err))
        return true;
    return error_wrap(err, "projection \"%s\"", projection->name);
}

static bool list_projections(struct segment_reader *reader, const struct json *listed, struct error *err)
{
    if (json_count(listed) > SEGMENT_MAX_PROJECTIONS)
        return error_set(err, ERROR_LIMIT, "it has more than %d projections", SEGMENT_MAX_PROJECTIONS);
    struct listed_projection *projections = arena_alloc(&reader->arena, json_count(listed), sizeof *projections);
    reader->info.projections = projections;
    JSON_EACH(json, listed) {
        if (!read_projection(json, &projections[reader->info.projection_count++], err))
            return false;
    }
    return true;
}

struct segment_reader *segment_reader_of(struct container *opened, int64_t max_read_bytes, struct error *err)
{
    struct segment_reader *reader = mem_alloc(1, sizeof *reader);
    reader->container = *opened;
    const struct container *container = &reader->container;
    const struct manifest *manifest = &container->manifest;
    reader->context = (struct parse_context){container, &reader->arena, container->format->base_prefix};
    reader->max_read_bytes = (size_t)MAX_OF(max_read_bytes, 0);
    reader->info = (struct segment_info){
        .format = container->format,
        .start_ms = manifest->start_ms,
        .end_ms = manifest->end_ms,
        .metadata = manifest->metadata,
        .size_bytes = container->size_bytes,
        .mappings = container->files.items,
        .mapping_count = container->files.count,
    };
    if (!open_columns(reader, manifest, err) ||
        !list_projections(reader, json_get(manifest->metadata, "projections"), err)) {
        segment_reader_close(reader);
        return NULL;
    }
    return reader;
}

struct segment_reader *segment_reader_open_unzipped(const struct unzipped_files *files, const char *folder,
                                                    int64_t max_read_bytes, struct error *err)
{
    struct container container;
    if (container_open_unzipped(&container, files, folder, err))
        return segment_reader_of(&container, max_read_bytes, err);
    container_close(&container);
    return NULL;
}

struct segment_reader *segment_reader_open(const char *folder, int64_t max_read_bytes, struct error *err)
{
    return segment_reader_open_unzipped(NULL, folder, max_read_bytes, err);
}

/* Nothing but its name tells that a grouping column is a child. */
static bool open_projected_column(struct segment_reader *reader, const struct segment_reader *base, const char *name,
                                  bool is_grouping, struct last_descriptor *last, struct error *err)
{
    if (name == NULL || segment_reader_find(reader, name) != NULL)
        return error_set(err, ERROR_CORRUPT, "one of its columns has no name, or that of another");
    struct stored_column *column = add_column(reader, name, is_grouping);
    const struct column_info *parent = is_grouping ? segment_reader_find(base, name) : NULL;
    if (parent != NULL && parent->unsupported != NULL) {
        column->info->unsupported = parent->unsupported;
        return true;
    }
    column->parent = parent != NULL && parent->schema.is_dimension ? segment_reader_stored(base, parent) : NULL;
    return open_other_column(reader, column, last, err) || error_wrap(err, "column \"%s\"", name);
}

struct segment_reader *segment_reader_open_projection(const struct segment_reader *base,
                                                      const struct listed_projection *projection, struct error *err)
{
    struct segment_reader *reader = mem_alloc(1, sizeof *reader);
    reader->context = (struct parse_context){base->context.container, &reader->arena,
                                             arena_printf(&reader->arena, "%s/", projection->name)};
    reader->max_read_bytes = base->max_read_bytes;
    reader->info = (struct segment_info){
        .format = base->info.format,
        .row_count = projection->row_count,
        .start_ms = base->info.start_ms,
        .end_ms = base->info.end_ms,
    };
    const struct json *grouping = json_get(projection->schema, "groupingColumns");
    const struct json *aggregators = json_get(projection->schema, "aggregators");
    reserve_columns(reader, json_count(grouping) + json_count(aggregators));
    struct last_descriptor last = {0};
    bool ok = true;
    JSON_EACH(name, grouping) {
        ok = ok && open_projected_column(reader, base, json_string(name), true, &last, err);
    }
    JSON_EACH(aggregator, aggregators) {
        ok = ok && open_projected_column(reader, base, manifest_metric_name(aggregator), false, &last, err);
    }
    json_free(last.json);
    if (ok)
        return reader;
    segment_reader_close(reader);
    return NULL;
}

void segment_reader_close(struct segment_reader *reader)
{
    if (reader == NULL)
        return;
    map_free(&reader->by_name);
    container_close(&reader->container);
    arena_free(&reader->arena);
    mem_free(reader);
}

const struct segment_info *segment_reader_info(const struct segment_reader *reader)
{
    return &reader->info;
}

const struct column_info *segment_reader_find(const struct segment_reader *reader, const char *name)
{
    return map_get(&reader->by_name, name, strlen(name));
}

static struct stored_column *find_stored(const struct segment_reader *reader, const struct column_info *column)
{
    size_t index = (size_t)(column - reader->info.columns);
    assert(index < reader->info.column_count);
    return &reader->stored[index];
}

const struct stored_column *segment_reader_stored(const struct segment_reader *reader, const struct column_info *column)
{
    return find_stored(reader, column);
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
    struct string_dictionary *stored = &find_stored(reader, column)->dictionary;
    if (string_dictionary_read(stored, reader->max_read_bytes, dictionary, err)) {
        stored->is_checked = true;
        return true;
    }
    dictionary_free(dictionary);
    return error_wrap(err, "column \"%s\": dictionary", column->schema.name);
}

bool segment_read_values(const struct segment_reader *reader, const struct column_info *column, const uint32_t *ids,
                         uint32_t count, struct dictionary *dictionary, struct error *err)
{
    assert(column->unsupported == NULL && column->schema.type == COLUMN_STRING && !column->is_null_only);
    *dictionary = (struct dictionary){0};
    if (string_dictionary_read_some(&segment_reader_stored(reader, column)->dictionary, ids, count,
                                    reader->max_read_bytes, dictionary, err))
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
    if (stored_column_read(segment_reader_stored(reader, column), first_row, reader->max_read_bytes, values, err))
        return true;
    column_values_free(values);
    return error_wrap(err, "column \"%s\"", column->schema.name);
}

bool segment_check_index(const struct segment_reader *reader, const struct column_info *column,
                         const struct column_values *values, struct error *err)
{
    assert(column->unsupported == NULL && values->row_count == reader->info.row_count);
    return stored_column_check_index(segment_reader_stored(reader, column), values, reader->max_read_bytes, err) ||
           error_wrap(err, "column \"%s\"", column->schema.name);
}

void segment_release_pages(const struct segment_reader *reader, const struct column_info *column)
{
    const struct stored_column *stored = segment_reader_stored(reader, column);
    for (size_t i = 0; i < stored->entry_count; i++)
        container_release(reader->context.container, stored->entries[i]);
}

void segment_release_all_pages(const struct segment_reader *reader)
{
    for (size_t i = 0; i < reader->container.files.count; i++)
        container_release(&reader->container, reader->container.files.items[i]);
}
