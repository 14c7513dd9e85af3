#include "segment/file/container/manifest.h"

#include "common/file.h"
#include "common/text.h"
#include "segment/file/column/part.h"
#include "segment/file/encoding/bitmap.h"

#include <unistd.h>

#define VERSION_FILE "version.bin"
#define FACTORY_FILE "factory.json"
#define V10_FILE "druid.segment"
#define INDEX_ENTRY "index.drd"
#define METADATA_ENTRY "metadata.drd"

enum {
    FORMAT_VERSION = 9,
    SMALL_FILE_MAX_BYTES = 64 * 1024,
    METADATA_MAX_BYTES = 16 * 1024 * 1024,
};

static bool has_file(const char *folder, const char *name)
{
    char *path = mem_printf("%s/%s", folder, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

/* Reads a small file, and passes it to `check`. */
static bool check_file(const char *folder, const char *name, bool (*check)(struct slice, struct error *),
                       int64_t *size_bytes, struct error *err)
{
    char *path = mem_printf("%s/%s", folder, name);
    struct buffer bytes = {0};
    bool ok = file_read(path, SMALL_FILE_MAX_BYTES, &bytes, err) && check(slice_of_buffer(&bytes), err);
    *size_bytes += (int64_t)bytes.size;
    buffer_free(&bytes);
    free(path);
    return ok;
}

static bool check_version(struct slice bytes, struct error *err)
{
    struct cursor in = cursor_over(bytes);
    size_t version;
    if (!cursor_count_be(&in, &version, err))
        return error_wrap(err, VERSION_FILE);
    return version == FORMAT_VERSION || error_set(err, ERROR_UNSUPPORTED, "it is in format v%zu, not v9", version);
}

static struct json *parse_json(struct slice text, const char *name, struct error *err)
{
    struct json *json = json_parse((const char *)text.data, text.size, err);
    if (json == NULL) {
        err->kind = ERROR_CORRUPT;
        error_add_prefix(err, "%s", name);
    }
    return json;
}

static bool check_factory(struct slice bytes, struct error *err)
{
    struct json *json = parse_json(bytes, FACTORY_FILE, err);
    if (json == NULL)
        return false;
    const char *type = json_get_string(json, "type", DEFAULT_SEGMENT_LOADER);
    bool ok = text_equal(type, DEFAULT_SEGMENT_LOADER) ||
              error_set(err, ERROR_UNSUPPORTED, "it needs the custom loader \"%s\"", type);
    json_free(json);
    return ok;
}

bool manifest_check_format(const char *folder, int64_t *size_bytes, struct error *err)
{
    if (has_file(folder, V10_FILE))
        return error_set(err, ERROR_UNSUPPORTED, "it is in format v10, not v9");
    return (!has_file(folder, FACTORY_FILE) || check_file(folder, FACTORY_FILE, check_factory, size_bytes, err)) &&
           check_file(folder, VERSION_FILE, check_version, size_bytes, err);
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
        if (!get_name(lists, i, &next, &name, err) || !smoosh_need(context->smoosh, name, "", &entry, err))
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

bool manifest_read(const struct parse_context *context, struct manifest *manifest, struct error *err)
{
    *manifest = (struct manifest){0};
    struct slice entry;
    if (!smoosh_need(context->smoosh, slice_of_text(INDEX_ENTRY), "", &entry, err))
        return false;
    struct cursor in = cursor_over(entry);
    struct name_lists columns = {0};
    struct name_lists dimensions = {0};
    struct map seen = {0};
    bool ok = parse_index(&in, context, &columns, &dimensions, manifest, err) &&
              add_columns(context, &dimensions, true, &seen, manifest, err) &&
              add_columns(context, &columns, false, &seen, manifest, err);
    map_free(&seen);
    return ok || error_wrap(err, INDEX_ENTRY);
}

bool manifest_read_metadata(const struct smoosh *smoosh, struct json **metadata, struct error *err)
{
    struct slice entry = smoosh_find(smoosh, METADATA_ENTRY);
    *metadata = NULL;
    if (entry.size == 0)
        return true;
    if (entry.size > METADATA_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, METADATA_ENTRY " is larger than %s", text_bytes(METADATA_MAX_BYTES).text);
    *metadata = parse_json(entry, METADATA_ENTRY, err);
    if (*metadata == NULL)
        return false;
    return json_count(json_get(*metadata, "projections")) == 0 ||
           error_set(err, ERROR_UNSUPPORTED, "it has projections");
}

static bool write_file(const char *folder, const char *name, struct slice bytes, int64_t *size_bytes, struct error *err)
{
    char *path = mem_printf("%s/%s", folder, name);
    bool ok = file_write(path, bytes.data, bytes.size, err);
    *size_bytes += (int64_t)bytes.size;
    free(path);
    return ok;
}

bool manifest_write_format(const char *folder, int64_t *size_bytes, struct error *err)
{
    static const uint8_t version[] = {0, 0, 0, FORMAT_VERSION};
    return write_file(folder, VERSION_FILE, (struct slice){version, sizeof version}, size_bytes, err) &&
           write_file(folder, FACTORY_FILE, slice_of_text("{\"type\":\"" DEFAULT_SEGMENT_LOADER "\"}"), size_bytes,
                      err);
}

static int compare_names(const void *a, const void *b)
{
    return slice_compare(slice_of_text(((const struct listed_column *)a)->name),
                         slice_of_text(((const struct listed_column *)b)->name));
}

void manifest_sort_columns(struct manifest *manifest)
{
    mem_sort(manifest->columns.items, manifest->columns.count, sizeof *manifest->columns.items, compare_names);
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
    free(names);
}

static void put_index(const struct manifest *manifest, enum bitmap_type bitmap, struct buffer *out)
{
    put_names(manifest, false, false, out);
    put_names(manifest, true, false, out);
    put_be(out, (uint64_t)manifest->start_ms, 8);
    put_be(out, (uint64_t)manifest->end_ms, 8);
    part_put_json(out, bitmap_type_to_json(bitmap));
    put_names(manifest, false, true, out);
    put_names(manifest, true, true, out);
}

bool manifest_write(struct smoosh_writer *smoosh, const struct manifest *manifest, enum bitmap_type bitmap,
                    const struct json *metadata, struct error *err)
{
    struct buffer index = {0};
    put_index(manifest, bitmap, &index);
    char *text = json_print(metadata);
    bool ok = smoosh_writer_add(smoosh, INDEX_ENTRY, slice_of_buffer(&index), err) &&
              (metadata == NULL || smoosh_writer_add(smoosh, METADATA_ENTRY, slice_of_text(text), err));
    free(text);
    buffer_free(&index);
    return ok;
}
