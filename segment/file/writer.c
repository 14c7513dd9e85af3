#include "segment/file/writer.h"

#include "common/file.h"
#include "common/pool.h"
#include "common/text.h"
#include "segment/file/column/nested.h"
#include "segment/file/column/part.h"
#include "segment/file/encoding/spatial_index.h"

#include <assert.h>

struct segment_writer {
    struct arena arena;
    struct container_writer *container;
    struct manifest manifest; /* the metrics, until the end */
    struct map dimensions;    /* name to struct listed_column */
    size_t row_count;         /* SIZE_MAX before the first column */
    bool has_time;
    struct write_permit permit;
};

static size_t entry_bytes(const struct encoded_entry *entry)
{
    size_t size = entry->bytes.size + entry->list.bytes;
    for (size_t i = 0; i < entry->piece_count; i++)
        size += entry->pieces[i].size;
    return size;
}

static void entry_empty(struct encoded_entry *entry)
{
    buffer_free(&entry->bytes);
    for (size_t i = 0; i < entry->piece_count; i++)
        buffer_free(&entry->pieces[i]);
    mem_free(entry->pieces);
    *entry = (struct encoded_entry){.name = entry->name};
}

/* Group 0 is made from the start. */
static bool make_group(void *context, size_t group, struct error *err)
{
    (void)err;
    const struct encoded_column *column = context;
    if (group > 0)
        column->maker.make(column->maker.context, group, column->entries);
    return true;
}

static void drop_maker(struct encoded_column *column)
{
    if (column->maker.free != NULL)
        column->maker.free(column->maker.context);
    column->maker = (struct entry_maker){0};
    for (size_t i = 0; i < column->entry_count; i++)
        column->entries[i].group = 0;
}

static bool entries_fit(const struct encoded_column *column)
{
    for (size_t i = 0; i < column->entry_count; i++) {
        if (entry_bytes(&column->entries[i]) > CONTAINER_MAX_CHUNK_BYTES)
            return false;
    }
    return true;
}

static const struct stored_column *find_earlier(const struct index_spec *spec, const char *name)
{
    static const struct stored_column none;
    const struct column_info *column = spec->earlier != NULL ? segment_reader_find(spec->earlier, name) : NULL;
    return column != NULL && column->unsupported == NULL ? segment_reader_stored(spec->earlier, column) : &none;
}

/* `part` lacks only the column that it fills, and the earlier one. */
static struct encoded_column *encode(struct part_output part, struct error *err)
{
    const struct column_schema *schema = part.schema;
    const struct column_values *values = part.values;
    assert(schema->type != COLUMN_STRING || part.dictionary->count > 0);
    assert(values->nested == NULL || !values->nested->lacks_paths);
    assert(!schema->is_auto ||
           (schema->type != COLUMN_FLOAT && schema->type != COLUMN_COMPLEX && values->offsets == NULL));
    if (schema->is_spatial && !spatial_index_accepts(part.dictionary, values, err)) {
        error_add_prefix(err, "column \"%s\"", schema->name);
        return NULL;
    }
    struct encoded_column *column = part.column = mem_alloc(1, sizeof *column);
    part.earlier = find_earlier(part.spec, schema->name);
    column->row_count = values->row_count;
    column->is_dimension = schema->is_dimension;
    if (values->row_count < INT32_MAX && column_values_id_count(values) <= INT32_MAX) {
        part_write(&part);
        if (!part.spec->streams_columns) {
            pool_for_each(1 + column->maker.group_count, make_group, column, err);
            drop_maker(column);
        }
        if (entries_fit(column))
            return column;
    }
    encoded_column_free(column);
    error_fill(err, ERROR_LIMIT, "column \"%s\" would take more than 2 GiB in one segment", schema->name);
    error_add_hint(err, "lower the rows for each segment in the partitionsSpec");
    return NULL;
}

struct encoded_column *column_encode(const struct column_schema *schema, const struct dictionary *dictionary,
                                     const struct column_values *values, const struct index_spec *spec,
                                     struct error *err)
{
    char *entry_name = mem_printf("%s%s", spec->format->base_prefix, schema->name);
    struct encoded_column *column =
        encode((struct part_output){schema, dictionary, values, spec, .entry_name = entry_name}, err);
    mem_free(entry_name);
    return column;
}

struct encoded_column *projection_column_encode(const struct segment_reader *base, const char *projection,
                                                const struct column_schema *schema, const struct dictionary *dictionary,
                                                const struct column_values *values, const struct index_spec *spec,
                                                struct error *err)
{
    char *entry_name = mem_printf("%s/%s", projection, schema->name);
    struct part_output part = {schema, dictionary, values, spec, .entry_name = entry_name};
    const struct column_info *parent = schema->is_dimension ? segment_reader_find(base, schema->name) : NULL;
    if (parent != NULL && parent->schema.is_dimension)
        part.parent = segment_reader_stored(base, parent);
    struct encoded_column *column = encode(part, err);
    if (column != NULL)
        column->is_in_projection = true;
    mem_free(entry_name);
    return column;
}

int64_t encoded_column_bytes(const struct encoded_column *column)
{
    size_t size = 0;
    for (size_t i = 0; i < column->entry_count; i++)
        size += entry_bytes(&column->entries[i]);
    return (int64_t)size;
}

void encoded_column_free(struct encoded_column *column)
{
    if (column == NULL)
        return;
    for (size_t i = 0; i < column->entry_count; i++) {
        entry_empty(&column->entries[i]);
        mem_free(column->entries[i].name);
    }
    drop_maker(column);
    mem_free(column->entries);
    json_free(column->descriptor);
    mem_free(column);
}

struct segment_writer *segment_writer_new(const char *folder, const struct index_spec *spec, struct error *err)
{
    if (!file_make_folders(folder, err))
        return NULL;
    struct segment_writer *writer = mem_alloc(1, sizeof *writer);
    writer->container = container_writer_new(folder, spec);
    writer->row_count = SIZE_MAX;
    return writer;
}

void segment_writer_require(struct segment_writer *writer, struct write_permit permit)
{
    writer->permit = permit;
}

static bool append_to(void *container, struct slice bytes, struct error *err)
{
    return container_append(container, bytes, err);
}

static bool add_entry(struct container_writer *container, const struct encoded_entry *entry,
                      const struct json *descriptor, struct error *err)
{
    struct slice bytes = slice_of_buffer(&entry->bytes);
    size_t at = entry->list_at;
    bool ok = container_begin(container, entry->name, descriptor, entry_bytes(entry), err) &&
              container_append(container, (struct slice){bytes.data, at}, err) &&
              (entry->list.bytes == 0 ||
               indexed_stream(&entry->list, container->spec.pager, (struct stream_sink){append_to, container}, err)) &&
              container_append(container, (struct slice){bytes.data + at, bytes.size - at}, err);
    for (size_t i = 0; ok && i < entry->piece_count; i++)
        ok = container_append(container, slice_of_buffer(&entry->pieces[i]), err);
    return ok;
}

struct column_adding {
    struct segment_writer *writer;
    struct encoded_column *column;
    const char *name;
    size_t next_entry;
};

static bool make_group_late(void *context, size_t group, struct error *err)
{
    return make_group(((struct column_adding *)context)->column, group, err);
}

static bool add_group(void *context, size_t group, struct error *err)
{
    struct column_adding *adding = context;
    struct encoded_column *column = adding->column;
    struct write_permit permit = adding->writer->permit;
    size_t end = adding->next_entry, bytes = 0;
    while (end < column->entry_count && column->entries[end].group == group)
        bytes += entry_bytes(&column->entries[end++]);
    if (permit.ask != NULL && !permit.ask(permit.context, (int64_t)bytes, err))
        return false;
    for (; adding->next_entry < end; adding->next_entry++) {
        struct encoded_entry *entry = &column->entries[adding->next_entry];
        if (!add_entry(adding->writer->container, entry, adding->next_entry == 0 ? column->descriptor : NULL, err))
            return error_wrap(err, "column \"%s\"", adding->name);
        entry_empty(entry);
    }
    return true;
}

bool segment_writer_add(struct segment_writer *writer, struct encoded_column *column, struct error *err)
{
    const char *name = column->entries[0].name;
    if (!column->is_in_projection)
        name += strlen(writer->container->format->base_prefix);
    const struct loop_steps steps = {make_group_late, add_group, &(struct column_adding){writer, column, name, 0}};
    if (!pool_for_each_in_order(1 + column->maker.group_count, &steps, err))
        return false;
    if (column->is_in_projection)
        return true;
    assert(writer->row_count == SIZE_MAX || writer->row_count == column->row_count);
    writer->row_count = column->row_count;
    struct listed_column listed = {arena_strdup(&writer->arena, name), column->is_dimension, column->is_null_only};
    if (text_equal(name, TIME_COLUMN))
        writer->has_time = true;
    else if (column->is_dimension)
        map_put(&writer->dimensions, listed.name, strlen(name), arena_copy(&writer->arena, &listed, 1, sizeof listed));
    else
        *LIST_PUSH(&writer->manifest.columns) = listed;
    return true;
}

struct segment_reader *segment_writer_read_back(const struct segment_writer *writer, int64_t max_read_bytes,
                                                struct error *err)
{
    struct container container;
    if (!container_open_written(&container, writer->container, err)) {
        container_close(&container);
        return NULL;
    }
    size_t at = 0;
    for (const struct listed_column *dimension; (dimension = map_next(&writer->dimensions, &at)) != NULL;)
        *LIST_PUSH(&container.manifest.columns) = *dimension;
    for (size_t i = 0; i < writer->manifest.columns.count; i++)
        *LIST_PUSH(&container.manifest.columns) = writer->manifest.columns.items[i];
    return segment_reader_of(&container, max_read_bytes, err);
}

static int compare_names(const void *a, const void *b)
{
    return slice_compare(slice_of_text(((const struct listed_column *)a)->name),
                         slice_of_text(((const struct listed_column *)b)->name));
}

bool segment_writer_finish(struct segment_writer *writer, const char *const *dimensions, size_t dimension_count,
                           int64_t start_ms, int64_t end_ms, const struct json *metadata, int64_t *size_bytes,
                           struct error *err)
{
    assert(writer->has_time && dimension_count == writer->dimensions.count);
    mem_sort(writer->manifest.columns.items, writer->manifest.columns.count, sizeof(struct listed_column),
             compare_names);
    for (size_t i = 0; i < dimension_count; i++) {
        const struct listed_column *listed = map_remove(&writer->dimensions, dimensions[i], strlen(dimensions[i]));
        assert(listed != NULL);
        *LIST_PUSH(&writer->manifest.columns) = *listed;
    }
    writer->manifest.start_ms = start_ms;
    writer->manifest.end_ms = end_ms;
    writer->manifest.row_count = (int64_t)writer->row_count;
    writer->manifest.metadata = metadata;
    bool ok = container_finish(writer->container, &writer->manifest, err);
    *size_bytes = writer->container->size_bytes;
    return ok;
}

void segment_writer_free(struct segment_writer *writer)
{
    if (writer == NULL)
        return;
    container_writer_free(writer->container);
    mem_free(writer->manifest.columns.items);
    map_free(&writer->dimensions);
    arena_free(&writer->arena);
    mem_free(writer);
}
