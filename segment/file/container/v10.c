/* Format v10: the one file druid.segment. It is a header of JSON, which lists the entries, the columns' descriptors and
 * the tables, and then the chunks, which Druid calls containers. */
#include "common/file.h"
#include "common/json_writer.h"
#include "common/text.h"
#include "segment/file/bytes.h"
#include "segment/file/column/column.h"
#include "segment/file/container/container.h"
#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/codec.h"
#include "segment/granularity.h"

#include <fcntl.h>
#include <unistd.h>

#define SEGMENT_FILE "druid.segment"
#define BASE_TABLE "__base"
#define PLAIN_TYPE "base-table"
#define ROLLUP_TYPE "base-table-rollup"
#define CLUSTERED_TYPE "clustered-value-groups-base-table"
#define GRANULARITY_COLUMN "__virtualGranularity"

enum {
    FORMAT_VERSION = 10,
    HEADER_MAX_BYTES = 64 * 1024 * 1024,
    COPY_BYTES = 256 * 1024,
};

/* Druid keeps a custom loader's name, or an extension's columns, in further files. */
static bool check_alone(const struct container *container, const char *folder, struct error *err)
{
    struct file_list files = {0};
    bool ok = container_list_files(container, folder, &files, err);
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *name = files.items[i] + strlen(folder) + 1;
        if (!text_equal(name, SEGMENT_FILE))
            ok = error_set(err, ERROR_UNSUPPORTED, "it has the file \"%s\" beside " SEGMENT_FILE, name);
    }
    file_list_free(&files);
    return ok;
}

static bool read_header(struct container *container, struct cursor *in, struct error *err)
{
    uint8_t version;
    uint8_t codec_id;
    enum codec codec;
    size_t size;
    if (!cursor_u8(in, &version, err) || !cursor_u8(in, &codec_id, err) || !cursor_count_le(in, &size, err))
        return false;
    if (version != FORMAT_VERSION)
        return error_set(err, ERROR_UNSUPPORTED, "it is in the unknown format v%u", version);
    if (!codec_from_id(in, codec_id, &codec, err))
        return false;
    if (size > HEADER_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, "its header is larger than %s", text_bytes(HEADER_MAX_BYTES).text);
    size_t stored_size = size;
    struct slice stored;
    if ((codec != CODEC_NONE && !cursor_count_le(in, &stored_size, err)) || !cursor_take(in, stored_size, &stored, err))
        return false;

    uint8_t *scratch = mem_resize(NULL, size, 1);
    struct slice text;
    if (!codec_inflate_up_to(codec, stored, scratch, size, &text, err))
        error_add_prefix(err, "header");
    else if (text.size != size)
        error_fill(err, ERROR_CORRUPT, "the header has %zu bytes, and should have %zu", text.size, size);
    else
        container->json = container_parse_json(text, "header", err);
    mem_free(scratch);
    return container->json != NULL;
}

/* The bytes that `startOffset` and `size` name. */
static bool read_range(const struct json *json, struct slice whole, struct slice *range, struct error *err)
{
    int64_t start = json_get_int64(json, "startOffset", -1);
    int64_t size = json_get_int64(json, "size", -1);
    if (start < 0 || size < 0 || size > (int64_t)CONTAINER_MAX_CHUNK_BYTES)
        return error_set(err, ERROR_CORRUPT, "it has no valid startOffset and size");
    if ((size_t)start > whole.size || (size_t)size > whole.size - (size_t)start)
        return error_set(err, ERROR_CORRUPT, "it ends past the %zu bytes that there are: is the file truncated?",
                         whole.size);
    *range = (struct slice){whole.data + start, (size_t)size};
    return true;
}

static bool list_entries(struct container *container, struct slice data, struct error *err)
{
    static const char *const chunk_keys[] = {"startOffset", "size", "bundle", NULL};
    static const char *const entry_keys[] = {"container", "startOffset", "size", NULL};
    const struct json *listed = json_get(container->json, "containers");
    const struct json *files = json_get(container->json, "files");
    const struct json *descriptors = json_get(container->json, "columnDescriptors");
    if (!json_is_array(listed) || !json_is_object(files) || !json_is_object(descriptors))
        return error_set(err, ERROR_CORRUPT, "the header lacks containers, files or columnDescriptors");
    if (json_count(listed) > CONTAINER_MAX_CHUNKS)
        return error_set(err, ERROR_LIMIT, "it has more than %d containers", CONTAINER_MAX_CHUNKS);
    struct slice *chunks = arena_alloc(&container->arena, json_count(listed), sizeof *chunks);
    size_t count = 0;
    JSON_EACH(chunk, listed) {
        if (!manifest_check_keys(chunk, chunk_keys, err) || !read_range(chunk, data, &chunks[count], err))
            return error_wrap(err, "container %zu", count);
        count++;
    }
    JSON_EACH(file, files) {
        uint64_t chunk = (uint64_t)json_get_int64(file, "container", -1);
        struct slice entry;
        if (chunk >= count)
            return error_set(err, ERROR_CORRUPT, "\"%s\" lies in no container", json_key(file));
        if (!manifest_check_keys(file, entry_keys, err) || !read_range(file, chunks[chunk], &entry, err))
            return error_wrap(err, "\"%s\"", json_key(file));
        if (!container_list(container, json_key(file), entry, err))
            return false;
    }
    JSON_EACH(descriptor, descriptors) {
        map_put(&container->descriptors, json_key(descriptor), strlen(json_key(descriptor)), (void *)descriptor);
    }
    return true;
}

/* Cuts the next argument off `*text`: one in single quotes, or null. */
static bool cut_argument(char **text, const char **argument)
{
    char *found = strsep(text, ",)");
    size_t length = found == NULL ? 0 : strlen(found);
    *argument = NULL;
    if (length < 2 || found[0] != '\'' || found[length - 1] != '\'')
        return text_equal(found, "null");
    found[length - 1] = '\0';
    *argument = found + 1;
    return true;
}

/* queryGranularity is stored as a virtual column: __time, or timestamp_floor(__time,PERIOD,ORIGIN,ZONE). */
static bool read_granularity(struct container *container, const struct json *virtual_columns, struct json *metadata,
                             struct error *err)
{
    static const char start[] = "timestamp_floor(" TIME_COLUMN ",";
    static const char *const keys[] = {"period", "origin", "timeZone"};
    const struct json *column = json_first(virtual_columns);
    if (column == NULL)
        return true;
    if (json_next(column) != NULL || !text_equal(json_get_string(column, "name", NULL), GRANULARITY_COLUMN))
        return error_set(err, ERROR_UNSUPPORTED, "its base table has virtual columns");
    const char *expression = json_get_string(column, "expression", "");
    struct json *granularity = json_set(metadata, "queryGranularity", json_new_object());
    json_set_string(granularity, "type", text_equal(expression, TIME_COLUMN) ? "none" : "period");
    if (text_equal(expression, TIME_COLUMN))
        return true;
    bool is_known = text_starts_with(expression, start);
    char *rest = is_known ? arena_strdup(&container->arena, expression + strlen(start)) : NULL;
    for (size_t i = 0; is_known && i < COUNT_OF(keys); i++) {
        const char *argument;
        is_known = cut_argument(&rest, &argument);
        json_set_string(granularity, keys[i], argument);
    }
    return (is_known && text_equal(rest, "")) ||
           error_set(err, ERROR_UNSUPPORTED, "its queryGranularity has the unknown form \"%s\"", expression);
}

static bool list_column(struct container *container, const char *name, bool is_dimension, struct map *seen,
                        struct error *err)
{
    if (name == NULL)
        return error_set(err, ERROR_CORRUPT, "a column of the base table has no name");
    if (map_get(seen, name, strlen(name)) != NULL)
        return error_set(err, ERROR_CORRUPT, "column \"%s\" is listed twice", name);
    map_put(seen, name, strlen(name), (void *)name);
    if (!text_equal(name, TIME_COLUMN))
        *LIST_PUSH(&container->manifest.columns) = (struct listed_column){.name = name, .is_dimension = is_dimension};
    return true;
}

static bool list_columns(struct container *container, const struct json *dimensions, const struct json *aggregators,
                         struct error *err)
{
    struct map seen = {0};
    bool ok = true;
    JSON_EACH(name, dimensions) {
        ok = ok && list_column(container, json_string(name), true, &seen, err);
    }
    JSON_EACH(aggregator, aggregators) {
        ok = ok && list_column(container, manifest_metric_name(aggregator), false, &seen, err);
    }
    map_free(&seen);
    return ok;
}

static bool read_base_table(struct container *container, const struct json *table, struct json *metadata,
                            struct error *err)
{
    static const char *const keys[] = {"type",     "name",           "timeColumnName", "columns", "groupingColumns",
                                       "ordering", "virtualColumns", "aggregators",    NULL};
    const struct json *schema = json_get(table, "schema");
    const char *type = json_get_string(schema, "type", NULL);
    container->manifest.row_count = json_get_int64(table, "numRows", -1);
    if (text_equal(type, CLUSTERED_TYPE))
        return error_set(err, ERROR_UNSUPPORTED, "its base table is clustered");
    if (type == NULL || container->manifest.row_count < 0)
        return error_set(err, ERROR_CORRUPT, "the header has no base table");
    bool rollup = text_equal(type, ROLLUP_TYPE);
    if ((!rollup && !text_equal(type, PLAIN_TYPE)) || !text_equal(json_get_string(schema, "name", NULL), BASE_TABLE) ||
        !text_equal(json_get_string(schema, "timeColumnName", TIME_COLUMN), TIME_COLUMN))
        return error_set(err, ERROR_UNSUPPORTED, "its base table, of the type \"%s\", has an unknown form", type);
    if (!manifest_check_keys(schema, keys, err))
        return error_wrap(err, "base table");

    const struct json *aggregators = json_get(schema, "aggregators");
    const struct json *dimensions = json_get(schema, rollup ? "groupingColumns" : "columns");
    if (json_count(dimensions) == 0)
        return error_set(err, ERROR_CORRUPT, "its base table lists no columns");
    json_set(metadata, "aggregators", aggregators != NULL ? json_copy(aggregators) : json_new_array());
    json_set_bool(metadata, "rollup", rollup);
    json_set(metadata, "ordering", json_copy(json_get(schema, "ordering")));
    return read_granularity(container, json_get(schema, "virtualColumns"), metadata, err) &&
           list_columns(container, dimensions, aggregators, err);
}

static bool read_tables(struct container *container, struct error *err)
{
    static const char *const keys[] = {"numRows", "schema", "minTime", "maxTime", NULL};
    const struct json *tables = json_get(container->json, "projections");
    struct json *metadata = json_set(container->json, "metadata", json_new_object()); /* so that the header owns it */
    container->manifest.metadata = metadata;
    if (!read_base_table(container, json_first(tables), metadata, err))
        return false;
    struct json *projections = NULL;
    JSON_EACH(table, tables) {
        if (!manifest_check_keys(table, keys, err))
            return error_wrap(err, "projections");
        if (table == json_first(tables))
            continue;
        if (projections == NULL)
            projections = json_set(metadata, "projections", json_new_array());
        struct json *projection = json_new_object();
        json_set_string(projection, "type", "aggregate");
        json_set(projection, "schema", json_copy(json_get(table, "schema")));
        json_set(projection, "numRows", json_copy(json_get(table, "numRows")));
        json_append(projections, projection);
    }
    return true;
}

static bool read_file(struct container *container, struct slice file, struct error *err)
{
    static const char *const keys[] = {"containers",  "files",          "columnDescriptors", "columnFiles",
                                       "projections", "bitmapEncoding", "interval",          NULL};
    struct cursor in = cursor_over(file);
    if (!read_header(container, &in, err) || !manifest_check_keys(container->json, keys, err))
        return false;
    if (!list_entries(container, (struct slice){file.data + in.offset, cursor_left(&in)}, err))
        return false;
    const char *text = json_get_string(container->json, "interval", "");
    struct interval interval;
    if (!interval_parse(text, strlen(text), &interval, err))
        return error_wrap(err, "interval");
    container->manifest.start_ms = interval.start_ms;
    container->manifest.end_ms = interval.end_ms;
    return read_tables(container, err);
}

static bool open_v10(struct container *container, const char *folder, struct error *err)
{
    struct slice file;
    if (!check_alone(container, folder, err) || !container_map(container, folder, SEGMENT_FILE, &file, err))
        return false;
    return read_file(container, file, err) || error_wrap(err, SEGMENT_FILE);
}

static const struct json *read_descriptor(const struct container *container, const char *name, struct cursor *entry,
                                          struct last_descriptor *last, struct error *err)
{
    (void)entry, (void)last;
    const struct json *descriptor = map_get(&container->descriptors, name, strlen(name));
    if (descriptor == NULL)
        error_fill(err, ERROR_CORRUPT, "it has no descriptor");
    return descriptor;
}

/* A table's name ends at the first slash of an entry's. */
static size_t table_length(const char *entry_name)
{
    return strcspn(entry_name, "/");
}

/* Each table gets chunks of its own, so that a Historical can fetch one projection alone. */
static bool begin_entry(struct container_writer *writer, const char *name, const struct json *descriptor, size_t size,
                        struct error *err)
{
    const char *last = writer->entries.count == 0 ? name : writer->entries.items[writer->entries.count - 1].name;
    if (strncmp(last, name, table_length(name) + 1) != 0 && !container_close_chunk(writer, err))
        return false;
    if (!container_place(writer, name, size, err))
        return false;
    writer->entries.items[writer->entries.count - 1].descriptor = json_copy(descriptor);
    return true;
}

static bool describe_granularity(const struct json *json, struct json *schema, struct error *err)
{
    struct granularity granularity = {.kind = GRANULARITY_NONE};
    if (json != NULL && !granularity_parse(json, &granularity, err))
        return false;
    if (granularity.kind == GRANULARITY_ALL)
        return error_set(err, ERROR_UNSUPPORTED, "format v10 can't record the queryGranularity ALL");
    struct buffer expression = {0};
    if (granularity.kind == GRANULARITY_PERIOD) {
        buffer_printf(&expression, "timestamp_floor(" TIME_COLUMN ",'%s',", period_format(&granularity.period).text);
        if (granularity.has_origin)
            buffer_printf(&expression, "'%s'", instant_format(granularity.origin_ms).text);
        else
            buffer_add_text(&expression, "null");
        buffer_printf(&expression, ",'%s')", zone_name(granularity.zone));
    } else {
        buffer_add_text(&expression, TIME_COLUMN); /* for a duration too, as in Druid */
    }
    struct json *column = json_new_object();
    json_set_string(column, "type", "expression");
    json_set_string(column, "name", GRANULARITY_COLUMN);
    json_set_string(column, "expression", buffer_text(&expression));
    json_set_string(column, "outputType", "LONG");
    json_append(json_set(schema, "virtualColumns", json_new_array()), column);
    buffer_free(&expression);
    return true;
}

static bool has_aggregator(const struct json *aggregators, const char *name)
{
    JSON_EACH(aggregator, aggregators) {
        if (text_equal(manifest_metric_name(aggregator), name))
            return true;
    }
    return false;
}

static bool describe_base_table(const struct manifest *manifest, struct json *schema, struct error *err)
{
    const struct json *aggregators = json_get(manifest->metadata, "aggregators");
    const struct json *ordering = json_get(manifest->metadata, "ordering");
    bool rollup = json_get_bool(manifest->metadata, "rollup", false);
    json_set_string(schema, "type", rollup ? ROLLUP_TYPE : PLAIN_TYPE);
    if (!describe_granularity(json_get(manifest->metadata, "queryGranularity"), schema, err))
        return false;
    struct json *columns = json_set(schema, rollup ? "groupingColumns" : "columns", json_new_array());
    json_append(columns, json_new_string(TIME_COLUMN));
    for (size_t i = 0; i < manifest->columns.count; i++) {
        const struct listed_column *column = &manifest->columns.items[i];
        if (column->is_dimension)
            json_append(columns, json_new_string(column->name));
        else if (!has_aggregator(aggregators, column->name))
            return error_set(err, ERROR_UNSUPPORTED, "format v10 can't list metric \"%s\", which has no aggregator",
                             column->name);
    }
    if (json_count(aggregators) > 0)
        json_set(schema, "aggregators", json_copy(aggregators));
    if (ordering != NULL) {
        json_set(schema, "ordering", json_copy(ordering));
    } else {
        struct json *by_time = json_new_object();
        json_set_string(by_time, "columnName", TIME_COLUMN);
        json_set_string(by_time, "order", "ascending");
        json_append(json_set(schema, "ordering", json_new_array()), by_time);
    }
    json_set_string(schema, "name", BASE_TABLE);
    json_set_string(schema, "timeColumnName", TIME_COLUMN);
    return true;
}

static void write_chunk_list(const struct container_writer *writer, struct json_writer *out)
{
    const struct placed_entry *entry = writer->entries.items;
    size_t start = 0;
    json_open_array(out, "containers");
    for (size_t chunk = 0; chunk < writer->chunks.count; chunk++) {
        while (entry->chunk < chunk)
            entry++;
        char *table = mem_strndup(entry->name, table_length(entry->name));
        json_open_object(out, NULL);
        json_write_int64(out, "startOffset", (int64_t)start);
        json_write_int64(out, "size", (int64_t)writer->chunks.items[chunk].size);
        json_write_string(out, "bundle", table);
        json_close_object(out);
        start += writer->chunks.items[chunk].size;
        mem_free(table);
    }
    json_close_array(out);
}

static void write_entry_lists(const struct container_writer *writer, struct json_writer *out)
{
    const struct placed_entry *entries = writer->entries.items;
    size_t count = writer->entries.count;
    json_open_object(out, "files");
    for (size_t i = 0; i < count; i++) {
        json_open_object(out, entries[i].name);
        json_write_int64(out, "container", (int64_t)entries[i].chunk);
        json_write_int64(out, "startOffset", (int64_t)entries[i].start);
        json_write_int64(out, "size", (int64_t)entries[i].size);
        json_close_object(out);
    }
    json_close_object(out);

    json_open_object(out, "columnDescriptors");
    for (size_t i = 0; i < count; i++) {
        if (entries[i].descriptor != NULL)
            json_write_tree(out, entries[i].name, entries[i].descriptor);
    }
    json_close_object(out);

    /* A column's further entries follow its own. */
    json_open_object(out, "columnFiles");
    for (size_t i = 0; i < count;) {
        json_open_array(out, entries[i].name);
        do
            json_write_string(out, NULL, entries[i++].name);
        while (i < count && entries[i].descriptor == NULL);
        json_close_array(out);
    }
    json_close_object(out);
}

static void write_table(struct json_writer *out, int64_t row_count, const struct json *schema)
{
    json_open_object(out, NULL);
    json_write_int64(out, "numRows", row_count);
    json_write_tree(out, "schema", schema);
    json_close_object(out);
}

static void write_header_json(const struct container_writer *writer, const struct manifest *manifest,
                              const struct json *base_schema, struct buffer *text)
{
    struct json_writer out = {.out = text};
    json_open_object(&out, NULL);
    write_chunk_list(writer, &out);
    write_entry_lists(writer, &out);
    json_write_string(&out, "interval", interval_format((struct interval){manifest->start_ms, manifest->end_ms}).text);
    json_open_array(&out, "projections");
    write_table(&out, manifest->row_count, base_schema);
    JSON_EACH(projection, json_get(manifest->metadata, "projections")) {
        write_table(&out, json_get_int64(projection, "numRows", 0), json_get(projection, "schema"));
    }
    json_close_array(&out);
    struct json *bitmap = bitmap_type_to_json(writer->spec.bitmap);
    json_write_tree(&out, "bitmapEncoding", bitmap);
    json_free(bitmap);
    json_close_object(&out);
}

static bool put_header(const struct container_writer *writer, const struct manifest *manifest, struct buffer *out,
                       struct error *err)
{
    struct json *base_schema = json_new_object();
    struct buffer text = {0};
    bool ok = describe_base_table(manifest, base_schema, err);
    if (ok)
        write_header_json(writer, manifest, base_schema, &text);
    if (ok && text.size > HEADER_MAX_BYTES)
        ok = error_set(err, ERROR_LIMIT, "the v10 header would be larger than %s", text_bytes(HEADER_MAX_BYTES).text);
    if (ok) {
        enum codec codec = writer->spec.metadata_codec;
        put_u8(out, FORMAT_VERSION);
        put_u8(out, codec);
        put_le(out, text.size, 4);
        if (codec != CODEC_NONE)
            put_le(out, 0, 4);
        size_t start = out->size;
        codec_compress(codec, slice_of_buffer(&text), out);
        if (codec != CODEC_NONE)
            store_le((uint8_t *)out->data + start - 4, out->size - start, 4);
    }
    buffer_free(&text);
    json_free(base_schema);
    return ok;
}

/* Moves a chunk to the end of `fd`. It gives up the chunk's blocks as it goes, so that the segment is never on the
 * disk twice; a file system that can't do so frees them at the end. */
static bool move_chunk(const struct written_chunk *chunk, int fd, const char *path, struct error *err)
{
    int from = open(chunk->path, O_RDWR | O_CLOEXEC);
    if (from < 0)
        return error_errno(err, "can't read %s", chunk->path);
    char *bytes = mem_resize(NULL, COPY_BYTES, 1);
    bool ok = true;
    for (size_t done = 0; ok && done < chunk->size; done += COPY_BYTES) {
        size_t step = MIN_OF(chunk->size - done, (size_t)COPY_BYTES);
        if (read(from, bytes, step) != (ssize_t)step)
            ok = error_errno(err, "can't read %s", chunk->path);
        ok = ok && file_write_all(fd, bytes, step, path, err);
        fallocate(from, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)done, (off_t)step);
    }
    mem_free(bytes);
    close(from);
    return ok && file_remove_tree(chunk->path, err);
}

/* The header comes first and is known last, so the chunks have waited in files of their own. */
static bool write_file(struct container_writer *writer, struct slice header, struct error *err)
{
    const char *path = arena_printf(&writer->arena, "%s/" SEGMENT_FILE, writer->folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(err, "can't create %s", path);
    writer->size_bytes += (int64_t)header.size;
    bool ok = file_write_all(fd, header.data, header.size, path, err);
    for (size_t i = 0; ok && i < writer->chunks.count; i++)
        ok = move_chunk(&writer->chunks.items[i], fd, path, err);
    if (close(fd) != 0 && ok)
        return error_errno(err, "can't write %s", path);
    return ok;
}

static bool finish(struct container_writer *writer, const struct manifest *manifest, struct error *err)
{
    struct buffer header = {0};
    bool ok = container_close_chunk(writer, err) && put_header(writer, manifest, &header, err) &&
              write_file(writer, slice_of_buffer(&header), err);
    buffer_free(&header);
    return ok;
}

const struct container_format container_v10 = {
    .name = "v10",
    .binary_version = FORMAT_VERSION,
    .marker_file = SEGMENT_FILE,
    .base_prefix = BASE_TABLE "/",
    .open = open_v10,
    .read_descriptor = read_descriptor,
    .chunk_suffix = ".chunk",
    .begin = begin_entry,
    .finish = finish,
};
