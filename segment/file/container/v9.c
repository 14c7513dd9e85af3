/* Format v9. The entries lie in 00000.smoosh, ..., and meta.smoosh lists them. Two of them, index.drd and
 * metadata.drd, make the manifest. A column's entry starts with its descriptor. */
#include "common/file.h"
#include "common/text.h"
#include "segment/file/column/column.h"
#include "segment/file/container/container.h"
#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/indexed.h"

#include <fcntl.h>
#include <unistd.h>

#define VERSION_FILE "version.bin"
#define FACTORY_FILE "factory.json"
#define LIST_FILE "meta.smoosh"
#define CHUNK_SUFFIX ".smoosh"
#define INDEX_ENTRY "index.drd"
#define METADATA_ENTRY "metadata.drd"

enum {
    FORMAT_VERSION = 9,
    SMALL_FILE_MAX_BYTES = 64 * 1024,
    LIST_MAX_BYTES = 64 * 1024 * 1024,
    METADATA_MAX_BYTES = 16 * 1024 * 1024,
};

static bool check_version(struct container *container, const char *folder, struct error *err)
{
    struct slice bytes;
    if (!container_read(container, folder, VERSION_FILE, SMALL_FILE_MAX_BYTES, &bytes, err))
        return false;
    struct cursor in = cursor_over(bytes);
    size_t version;
    if (!cursor_count_be(&in, &version, err))
        return error_wrap(err, VERSION_FILE);
    return version == FORMAT_VERSION || error_set(err, ERROR_UNSUPPORTED, "it is in format v%zu, not v9", version);
}

static bool check_factory(struct container *container, const char *folder, struct error *err)
{
    struct slice text;
    if (!container_read(container, folder, FACTORY_FILE, SMALL_FILE_MAX_BYTES, &text, err))
        return err->kind == ERROR_NOT_FOUND;
    struct json *json = container_parse_json(text, FACTORY_FILE, err);
    if (json == NULL)
        return false;
    const char *type = json_get_string(json, "type", DEFAULT_SEGMENT_LOADER);
    bool ok = text_equal(type, DEFAULT_SEGMENT_LOADER) ||
              error_set(err, ERROR_UNSUPPORTED, "it needs the custom loader \"%s\"", type);
    json_free(json);
    return ok;
}

/* Cuts ",<number>" off the end of the line. */
static bool cut_last_number(char *line, size_t *number)
{
    char *comma = strrchr(line, ',');
    int64_t value;
    if (comma == NULL || !text_to_int64(comma + 1, &value) || value < 0 || value > INT32_MAX)
        return false;
    *comma = '\0';
    *number = (size_t)value;
    return true;
}

static bool parse_entry(struct container *container, char *line, const struct slice *chunks, size_t chunk_count,
                        struct error *err)
{
    size_t chunk;
    size_t start;
    size_t end;
    if (!cut_last_number(line, &end) || !cut_last_number(line, &start) || !cut_last_number(line, &chunk) ||
        chunk >= chunk_count || start > end)
        return error_set(err, ERROR_CORRUPT, "expected <name>,<chunk>,<start>,<end>");
    if (end > chunks[chunk].size)
        return error_set(err, ERROR_CORRUPT, "\"%s\" ends at byte %zu, but %05zu.smoosh has only %zu: is it truncated?",
                         line, end, chunk, chunks[chunk].size);
    return container_list(container, line, (struct slice){chunks[chunk].data + start, end - start}, err);
}

static bool read_list(struct container *container, const char *folder, struct error *err)
{
    struct slice text;
    if (!container_read(container, folder, LIST_FILE, LIST_MAX_BYTES, &text, err))
        return false;
    char *rest = (char *)text.data; /* the entries' names stay in it */
    char *header = strsep(&rest, "\n");
    size_t chunk_count;
    size_t max_chunk_bytes;
    if (!cut_last_number(header, &chunk_count) || !cut_last_number(header, &max_chunk_bytes) ||
        !text_equal(header, "v1") || chunk_count > CONTAINER_MAX_CHUNKS)
        return error_set(err, ERROR_CORRUPT, LIST_FILE ":1: expected v1,<size limit>,<number of chunks>");
    struct slice *chunks = arena_alloc(&container->arena, chunk_count, sizeof *chunks);
    for (size_t i = 0; i < chunk_count; i++) {
        if (!container_map(container, folder, arena_printf(&container->arena, "%05zu" CHUNK_SUFFIX, i), &chunks[i],
                           err))
            return false;
    }
    for (size_t number = 2; rest != NULL && *rest != '\0'; number++) {
        if (!parse_entry(container, strsep(&rest, "\n"), chunks, chunk_count, err))
            return error_wrap(err, LIST_FILE ":%zu", number);
    }
    return true;
}

/* The stored names. Releases before null-only columns have no `with_null_only`, which then has a count of 0. In it, a
 * null stands for the next name of `ordinary`. */
struct name_lists {
    struct indexed ordinary;
    struct indexed with_null_only;
};

static bool get_name(const struct name_lists *lists, size_t index, size_t *next_ordinary, struct slice *name,
                     struct error *err)
{
    *name = (struct slice){0};
    if (index < lists->with_null_only.count && !indexed_get(&lists->with_null_only, index, name, err))
        return false;
    if (name->data == NULL && *next_ordinary < lists->ordinary.count &&
        !indexed_get(&lists->ordinary, (*next_ordinary)++, name, err))
        return false;
    if (name->data == NULL || memchr(name->data, '\0', name->size) != NULL)
        return error_set(err, ERROR_CORRUPT, "column %zu has no valid name", index);
    return true;
}

/* Adds the names that `seen` lacks. Each must have an entry, which bounds their number. */
static bool add_columns(const struct parse_context *context, const struct name_lists *lists, bool is_dimension,
                        struct map *seen, struct manifest *manifest, struct error *err)
{
    for (size_t i = 0, next = 0; i < lists->with_null_only.count || next < lists->ordinary.count; i++) {
        struct slice name;
        struct slice entry;
        if (!get_name(lists, i, &next, &name, err) || !container_need(context->container, name, "", &entry, err))
            return false;
        if (map_get(seen, name.data, name.size) != NULL || slice_equal(name, slice_of_text(TIME_COLUMN)))
            continue;
        char *text = arena_strndup(context->arena, (const char *)name.data, name.size);
        map_put(seen, text, name.size, text);
        *LIST_PUSH(&manifest->columns) = (struct listed_column){.name = text, .is_dimension = is_dimension};
    }
    return true;
}

static bool parse_index(struct cursor *in, const struct parse_context *context, struct name_lists *columns,
                        struct name_lists *dimensions, struct manifest *manifest, struct error *err)
{
    uint64_t start_ms;
    uint64_t end_ms;
    if (!indexed_parse(in, context, &columns->ordinary, err) ||
        !indexed_parse(in, context, &dimensions->ordinary, err) || !cursor_be(in, 8, &start_ms, err) ||
        !cursor_be(in, 8, &end_ms, err))
        return false;
    manifest->start_ms = (int64_t)start_ms;
    manifest->end_ms = (int64_t)end_ms;

    struct slice bitmap_type; /* each column has its own */
    if (cursor_left(in) > 0 && !cursor_sized(in, &bitmap_type, err))
        return false;
    return cursor_left(in) == 0 || (indexed_parse(in, context, &columns->with_null_only, err) &&
                                    indexed_parse(in, context, &dimensions->with_null_only, err));
}

static bool read_index(struct container *container, struct error *err)
{
    struct slice entry;
    if (!container_need(container, slice_of_text(INDEX_ENTRY), "", &entry, err))
        return false;
    struct parse_context context = {.container = container, .arena = &container->arena};
    struct cursor in = cursor_over(entry);
    struct name_lists columns = {0};
    struct name_lists dimensions = {0};
    struct map seen = {0};
    bool ok = parse_index(&in, &context, &columns, &dimensions, &container->manifest, err) &&
              add_columns(&context, &dimensions, true, &seen, &container->manifest, err) &&
              add_columns(&context, &columns, false, &seen, &container->manifest, err);
    map_free(&seen);
    return ok || error_wrap(err, INDEX_ENTRY);
}

static bool read_metadata(struct container *container, struct error *err)
{
    static const char *const keys[] = {"container", "aggregators", "timestampSpec", "queryGranularity",
                                       "rollup",    "ordering",    "projections",   NULL};
    struct slice entry = container_find(container, METADATA_ENTRY);
    if (entry.size == 0)
        return true;
    if (entry.size > METADATA_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, METADATA_ENTRY " is larger than %s", text_bytes(METADATA_MAX_BYTES).text);
    container->manifest.metadata = container->json = container_parse_json(entry, METADATA_ENTRY, err);
    if (container->json == NULL)
        return false;
    if (json_get(container->json, "clusteredBaseTable") != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "its base table is clustered");
    return manifest_check_keys(container->json, keys, err) || error_wrap(err, METADATA_ENTRY);
}

static bool open_v9(struct container *container, const char *folder, struct error *err)
{
    return check_factory(container, folder, err) && check_version(container, folder, err) &&
           read_list(container, folder, err) && read_metadata(container, err) && read_index(container, err);
}

static const struct json *read_descriptor(const struct container *container, const char *name, struct cursor *entry,
                                          struct last_descriptor *last, struct error *err)
{
    (void)container;
    (void)name;
    struct cursor start = *entry;
    struct slice text;
    if (!cursor_sized(entry, &text, err))
        return NULL;
    if (last->json == NULL || !slice_equal(text, last->text)) {
        json_free(last->json);
        last->json = cursor_json(&start, err);
    }
    last->text = text; /* a page that is mapped already */
    return last->json;
}

static void put_json(struct buffer *out, const struct json *json)
{
    char *text = json_print(json);
    put_be(out, strlen(text), 4);
    buffer_add_text(out, text);
    mem_free(text);
}

static bool begin_entry(struct container_writer *writer, const char *name, const struct json *descriptor, size_t size,
                        struct error *err)
{
    if (strpbrk(name, ",\r\n") != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "the name \"%s\" holds a comma or a line break", name);
    struct buffer head = {0};
    if (descriptor != NULL)
        put_json(&head, descriptor);
    bool ok =
        container_place(writer, name, head.size + size, err) && container_append(writer, slice_of_buffer(&head), err);
    buffer_free(&head);
    return ok;
}

static void put_names(const struct manifest *manifest, bool only_dimensions, bool with_null_only, struct buffer *out)
{
    struct slice *names = mem_alloc(manifest->columns.count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < manifest->columns.count; i++) {
        const struct listed_column *column = &manifest->columns.items[i];
        if ((only_dimensions && !column->is_dimension) || (column->is_null_only && !with_null_only))
            continue;
        names[count++] = slice_of_text(with_null_only && !column->is_null_only ? NULL : column->name);
    }
    indexed_write(out, names, count, false);
    mem_free(names);
}

static void put_index(const struct manifest *manifest, enum bitmap_type bitmap, struct buffer *out)
{
    put_names(manifest, false, false, out);
    put_names(manifest, true, false, out);
    put_be(out, (uint64_t)manifest->start_ms, 8);
    put_be(out, (uint64_t)manifest->end_ms, 8);
    struct json *bitmap_json = bitmap_type_to_json(bitmap);
    put_json(out, bitmap_json);
    json_free(bitmap_json);
    put_names(manifest, false, true, out);
    put_names(manifest, true, true, out);
}

static bool write_file(struct container_writer *writer, const char *name, struct slice bytes, struct error *err)
{
    writer->size_bytes += (int64_t)bytes.size;
    return file_write(arena_printf(&writer->arena, "%s/%s", writer->folder, name), bytes.data, bytes.size, err);
}

static bool write_list(struct container_writer *writer, struct error *err)
{
    struct buffer list = {0};
    buffer_printf(&list, "v1,%zu,%zu\n", writer->max_chunk_bytes, writer->chunks.count);
    for (size_t i = 0; i < writer->entries.count; i++) {
        const struct placed_entry *entry = &writer->entries.items[i];
        buffer_printf(&list, "%s,%zu,%zu,%zu\n", entry->name, entry->chunk, entry->start, entry->start + entry->size);
    }
    bool ok = write_file(writer, LIST_FILE, slice_of_buffer(&list), err);
    buffer_free(&list);
    return ok;
}

static bool finish(struct container_writer *writer, const struct manifest *manifest, struct error *err)
{
    static const uint8_t version[] = {0, 0, 0, FORMAT_VERSION};
    struct buffer index = {0};
    put_index(manifest, writer->spec.bitmap, &index);
    char *metadata = json_print(manifest->metadata);
    bool ok = container_add(writer, INDEX_ENTRY, NULL, slice_of_buffer(&index), err) &&
              (manifest->metadata == NULL || container_add(writer, METADATA_ENTRY, NULL, slice_of_text(metadata), err));
    mem_free(metadata);
    buffer_free(&index);
    return ok && container_close_chunk(writer, err) && write_list(writer, err) &&
           write_file(writer, VERSION_FILE, (struct slice){version, sizeof version}, err) &&
           write_file(writer, FACTORY_FILE, slice_of_text("{\"type\":\"" DEFAULT_SEGMENT_LOADER "\"}"), err);
}

const struct container_format container_v9 = {
    .name = "v9",
    .binary_version = FORMAT_VERSION,
    .marker_file = VERSION_FILE,
    .base_prefix = "",
    .open = open_v9,
    .read_descriptor = read_descriptor,
    .chunk_suffix = CHUNK_SUFFIX,
    .keeps_chunks = true,
    .begin = begin_entry,
    .finish = finish,
};
