/* A json column. Each document is stored twice: whole, as Smile in a compressed stream, and cut up into a column for
 * each path. Its own entry lists the paths and their types. */
#include "common/pool.h"
#include "common/text.h"
#include "segment/file/column/part_nested.h"
#include "segment/file/column/values_by_path.h"
#include "segment/file/encoding/path_column.h"
#include "segment/file/encoding/smile.h"
#include "segment/file/limit.h"

#include <stdio.h>

#define DOCUMENTS_SUFFIX ".__raw"
#define NULLS_SUFFIX ".__nullIndex"

enum {
    OLDEST_COMPLEX_VERSION = 3,
    NEWEST_COMPLEX_VERSION = 5,
    USUAL_VALUE_BYTES = 12, /* of Smile, with the key */
    MAX_PATH_GROUPS = 64,   /* that different threads may write or check; each numbers the whole dictionary */
    MAX_PATHS_AT_ONCE = 8,  /* to read */
    THREAD_ROWS = 65536,    /* of one path: worth waking a thread for */
    PREFETCH_ROWS = 16,
    ROW_BYTES = sizeof(struct slice) + 2 * sizeof(uint32_t),
};

static struct short_text path_suffix(size_t path)
{
    struct short_text suffix;
    snprintf(suffix.text, sizeof suffix.text, ".__field_%u", (unsigned)path);
    return suffix;
}

static bool blame_path(struct slice path, struct error *err)
{
    return error_wrap(err, "path %.*s", (int)MIN_OF(path.size, 200), (const char *)path.data);
}

static bool parse_documents(struct part_input *part, const struct json *json, struct slice base, struct error *err)
{
    struct stored_column *column = part->column;
    struct cursor in;
    if (!column->info->schema.format.lacks_documents && !complex_part_parse_streams(part, base, DOCUMENTS_SUFFIX, err))
        return error_wrap(err, "documents");
    column->info->values_bytes += (int64_t)(column->row_count * ROW_BYTES + column->cells.bytes.value_count);
    return !json_get_bool(json, "hasNulls", false) ||
           (part_open_entry(part, base, NULLS_SUFFIX, &in, err) && cursor_sized(&in, &column->null_rows, err)) ||
           error_wrap(err, "null rows");
}

static bool parse_paths(struct part_input *part, struct slice base, struct error *err)
{
    struct stored_column *column = part->column;
    struct stored_nested *stored = column->nested;
    if (column->parent == NULL && (!string_list_parse(&part->in, &part->context, &stored->paths, err) ||
                                   !cursor_take(&part->in, stored->paths.count, &stored->types, err)))
        return error_wrap(err, "paths");
    if (stored->paths.count > NESTED_MAX_PATHS)
        return error_set(err, ERROR_UNSUPPORTED, "it has %u paths, and the limit is %d", stored->paths.count,
                         NESTED_MAX_PATHS);
    stored->container = part->context.container;
    stored->path_entries = arena_alloc(part->context.arena, stored->paths.count, sizeof *stored->path_entries);
    size_t entry_bytes = 0;
    for (size_t i = 0; i < stored->paths.count; i++) {
        struct cursor in;
        if (!part_open_entry(part, base, path_suffix(i).text, &in, err) ||
            !cursor_take(&in, cursor_left(&in), &stored->path_entries[i], err))
            return false;
        entry_bytes += in.size;
    }
    /* No header tells how many rows have a path. */
    size_t value_count =
        column->info->schema.format.lacks_documents ? entry_bytes : column->cells.bytes.value_count / USUAL_VALUE_BYTES;
    value_count = MIN_OF(value_count, stored->paths.count * column->row_count);
    column->info->values_bytes += (int64_t)(value_count * sizeof(struct path_value));
    column->info->dictionary_bytes += column->parent == NULL ? stored->paths.heap_bytes : 0;
    return true;
}

/* Cutting the documents into paths takes about as much again as they do. */
static void leave_paths_unread(struct stored_column *column)
{
    column->nested->lacks_paths = true;
    column->info->schema.has_old_spelling = true;
    column->info->values_bytes += (int64_t)column->cells.bytes.value_count;
}

static bool json_part_parse(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    struct slice base;
    if (!nested_part_start(part, err) || !auto_part_parse_head(part, &base, err) ||
        !parse_documents(part, part->json, base, err))
        return false;
    /* Releases that don't write this key leave out a path whose arrays are all empty. */
    if (json_get(part->json, "enforceLogicalType") == NULL && !column->info->schema.format.lacks_documents) {
        leave_paths_unread(column);
        return true;
    }
    return nested_part_parse_dictionary(part, base, err) && parse_paths(part, base, err);
}

/* Its paths were cut in another way, with one for each element of every array. */
static bool old_json_part_parse(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    uint8_t version;
    if (!nested_part_start(part, err) || !cursor_u8(&part->in, &version, err))
        return false;
    if (version < OLDEST_COMPLEX_VERSION || version > NEWEST_COMPLEX_VERSION)
        return error_set(err, ERROR_UNSUPPORTED, "it holds json in the unknown format %u", version);
    struct json *json = cursor_json(&part->in, err);
    bool ok = json != NULL && part_parse_settings(json, column, err) &&
              parse_documents(part, json, slice_of_text(json_get_string(json, "fileNameBase", "")), err);
    json_free(json);
    column->info->schema.is_auto = column->info->schema.has_bitmaps = true;
    leave_paths_unread(column);
    return ok;
}

static bool read_stored_documents(const struct stored_column *column, size_t first_row, size_t *max_bytes,
                                  struct column_values *values, struct error *err)
{
    /* Druid tells a null row by its empty document, and only its filters read the bitmap. */
    struct stored_column without_bitmap = *column;
    without_bitmap.null_rows = (struct slice){0};
    struct column_values cells = {.row_count = values->row_count};
    bool ok = complex_part.read(&without_bitmap, first_row, *max_bytes, &cells, err);
    values->nested->documents = cells.cells;
    values->nested->storage = cells.storage;
    for (size_t row = 0; ok && row < values->row_count; row++) {
        struct slice *document = &cells.cells[row];
        if (row + PREFETCH_ROWS < values->row_count)
            __builtin_prefetch(document[PREFETCH_ROWS].data);
        *max_bytes -= document->size;
        if (document->size == 0 || smile_is_null(*document))
            *document = (struct slice){0};
        else if (!smile_has_header(*document))
            return error_set(err, ERROR_CORRUPT, "that of row %zu is not Smile", first_row + row);
    }
    return ok;
}

static bool read_documents(const struct stored_column *column, size_t first_row, size_t *max_bytes,
                           struct column_values *values, struct error *err)
{
    if (!column->info->schema.format.lacks_documents)
        return read_stored_documents(column, first_row, max_bytes, values, err) || error_wrap(err, "documents");
    struct column_values rows = {.row_count = values->row_count};
    if (!part_read_nulls(column, first_row, &rows, err))
        return false;
    struct slice *documents = values->nested->documents = mem_resize(NULL, rows.row_count, sizeof *documents);
    for (size_t row = 0; row < rows.row_count; row++)
        documents[row] = rows.nulls != NULL && rows.nulls[row] ? (struct slice){0} : DOCUMENT_OF_PATHS;
    column_values_free(&rows);
    return true;
}

static struct path_context context_of_stored(const struct stored_column *column, const struct nested_values *nested,
                                             struct arena *arena)
{
    return (struct path_context){
        .dictionary = &nested->dictionary,
        .row_count = column->row_count,
        .format = &column->info->schema.format,
        .bitmap_type = column->bitmap_type,
        .of_entries = {.container = column->nested->container, .arena = arena},
    };
}

/* Appends the rows that have a value. */
static void keep_values(const uint32_t *ids, size_t row_count, size_t path, size_t *capacity,
                        struct values_by_path *all)
{
    size_t count = all->starts[path];
    if (count + row_count > *capacity) {
        *capacity = 2 * count + row_count;
        all->rows = mem_resize(all->rows, *capacity, sizeof *all->rows);
        all->ids = mem_resize(all->ids, *capacity, sizeof *all->ids);
    }
    uint32_t *kept_rows = all->rows, *kept_ids = all->ids;
    for (uint32_t row = 0; row < row_count; row++) {
        kept_rows[count] = row;
        kept_ids[count] = ids[row];
        count += ids[row] != 0;
    }
    all->starts[path + 1] = (uint32_t)count;
}

/* Some neighbouring paths. */
struct path_reading {
    const struct stored_column *column;
    const struct column_values *values;
    size_t first_row;
    size_t first_path;
    uint32_t *ids[MAX_PATHS_AT_ONCE];
};

static bool read_path(void *argument, size_t index, struct error *err)
{
    struct path_reading *reading = argument;
    const struct nested_values *nested = reading->values->nested;
    size_t path = reading->first_path + index;
    struct arena arena = {0};
    struct path_context context = context_of_stored(reading->column, nested, &arena);
    bool ok = path_column_read(&context, reading->column->nested->path_entries[path], reading->first_row,
                               reading->values->row_count, &reading->ids[index], err);
    arena_free(&arena);
    return ok || blame_path(nested->paths.values[path], err);
}

static bool read_path_values(const struct stored_column *column, size_t first_row, size_t max_bytes,
                             struct column_values *values, struct error *err)
{
    struct nested_values *nested = values->nested;
    size_t capacity = values->row_count,
           at_once = values->row_count >= THREAD_ROWS ? MIN_OF(pool_lent_threads(), MAX_PATHS_AT_ONCE) : 1;
    struct values_by_path all = {mem_alloc((size_t)nested->paths.count + 1, sizeof *all.starts),
                                 mem_resize(NULL, capacity, sizeof *all.rows),
                                 mem_resize(NULL, capacity, sizeof *all.ids)};
    max_bytes = MIN_OF(max_bytes, INT32_MAX * sizeof(struct path_value)); /* which keeps the counts within 32 bits */
    bool ok = true;
    for (size_t first = 0; ok && first < nested->paths.count; first += at_once) {
        struct path_reading reading = {column, values, first_row, .first_path = first};
        size_t count = MIN_OF(nested->paths.count - first, at_once);
        ok = pool_for_each(count, read_path, &reading, err);
        for (size_t path = first; ok && path < first + count; path++) {
            keep_values(reading.ids[path - first], values->row_count, path, &capacity, &all);
            ok = (limit_take(&max_bytes, values_of_path(&all, path).count, 2 * sizeof(struct path_value), err) &&
                  element_index_fits(&nested->dictionary, values_of_path(&all, path), max_bytes, err)) ||
                 blame_path(nested->paths.values[path], err);
        }
        for (size_t i = 0; i < count; i++)
            free(reading.ids[i]);
    }
    if (ok)
        values_by_path_to_rows(&all, values->row_count, nested);
    values_by_path_free(&all);
    return ok;
}

static bool read_paths(const struct stored_column *column, size_t *max_bytes, struct nested_values *nested,
                       struct error *err)
{
    if (!global_dictionary_read(&column->nested->dictionary, max_bytes, &nested->dictionary, err))
        return error_wrap(err, "dictionary");
    if (!string_dictionary_read(&column->nested->paths, *max_bytes, &nested->paths, err))
        return error_wrap(err, "paths");
    for (size_t i = 0; i < nested->paths.count; i++) {
        if (nested->paths.values[i].size == 0 || nested->paths.values[i].data[0] != ROOT_PATH[0])
            return error_set(err, ERROR_CORRUPT, "path %zu does not start with " ROOT_PATH, i);
    }
    return true;
}

static bool settle_rows(struct nested_values *nested, size_t first_row, size_t row_count, struct error *err)
{
    for (size_t row = 0; row < row_count; row++) {
        size_t count = nested->starts[row + 1] - nested->starts[row];
        bool has_root = nested_root(nested, row) != 0;
        if (count > (nested->documents[row].data == NULL ? 0 : has_root ? 1 : SIZE_MAX))
            return error_set(err, ERROR_CORRUPT, "row %zu has paths that its document can't have", first_row + row);
        if (has_root && nested->documents[row].size == 0)
            nested->documents[row].data = NULL;
    }
    return true;
}

static bool json_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                           struct column_values *values, struct error *err)
{
    struct nested_values *nested = values->nested = mem_alloc(1, sizeof *nested);
    nested->has_old_spelling = column->info->schema.has_old_spelling;
    if (!limit_take(&max_bytes, values->row_count, ROW_BYTES, err) ||
        !read_documents(column, first_row, &max_bytes, values, err))
        return false;
    if (column->nested->lacks_paths) {
        nested->lacks_paths = true;
        nested->starts = mem_alloc(values->row_count + 1, sizeof *nested->starts);
        nested->values = mem_alloc(1, sizeof *nested->values);
        return true;
    }
    return read_paths(column, &max_bytes, nested, err) && read_path_values(column, first_row, max_bytes, values, err) &&
           settle_rows(nested, first_row, values->row_count, err);
}

/* The caller frees the result. */
static uint32_t *find_null_rows(const struct column_values *values, size_t *count)
{
    uint32_t *rows = mem_resize(NULL, values->row_count, sizeof *rows);
    *count = 0;
    for (uint32_t row = 0; row < values->row_count; row++) {
        if (nested_is_null(values->nested, row))
            rows[(*count)++] = row;
    }
    return rows;
}

static bool is_document_of(const struct smile_node *root, const struct global_dictionary *dictionary, uint32_t id)
{
    if (global_is_array(dictionary, id))
        return root->kind == SMILE_ARRAY && root->size == 1 + global_elements(dictionary, id).count;
    return root->kind == SMILE_OPAQUE ||
           (!smile_is_container(root) && scalar_equal(smile_scalar(root), global_scalar(dictionary, id)));
}

/* Such rows are known by their value alone, as their next segment may store no documents. */
static bool check_root_documents(const struct column_values *values, struct error *err)
{
    const struct nested_values *nested = values->nested;
    struct smile_tree tree = {0};
    bool ok = true;
    for (size_t row = 0; ok && row < values->row_count; row++) {
        uint32_t root = nested_root(nested, row);
        if (root == 0 || nested->documents[row].data == NULL)
            continue;
        ok = smile_parse(nested->documents[row], &tree, err) &&
             (is_document_of(tree.items, &nested->dictionary, root) ||
              error_set(err, ERROR_CORRUPT, "it differs from the value of its path"));
        if (!ok)
            error_add_prefix(err, "the document of row %zu", row);
    }
    free(tree.items);
    return ok;
}

static size_t count_path_groups(const struct nested_values *nested)
{
    return MIN_OF(nested->paths.count, MAX_PATH_GROUPS);
}

static size_t first_path_of_group(const struct nested_values *nested, size_t group)
{
    return group * nested->paths.count / count_path_groups(nested);
}

struct path_checking {
    const struct stored_column *column;
    const struct nested_values *nested;
    struct values_by_path all;
};

static bool check_path_group(void *argument, size_t group, struct error *err)
{
    const struct path_checking *checking = argument;
    const struct stored_nested *stored = checking->column->nested;
    const struct nested_values *nested = checking->nested;
    struct arena arena = {0};
    struct path_context context = context_of_stored(checking->column, nested, &arena);
    context.numbering = id_numbering_new(nested->dictionary.count);
    bool ok = true;
    for (size_t path = first_path_of_group(nested, group); ok && path < first_path_of_group(nested, group + 1); path++)
        ok = path_column_check(&context, stored->path_entries[path], stored->types.data[path],
                               values_of_path(&checking->all, path), err) ||
             blame_path(nested->paths.values[path], err);
    id_numbering_free(&context.numbering);
    arena_free(&arena);
    return ok;
}

static bool check_paths(const struct stored_column *column, const struct column_values *values, struct error *err)
{
    struct path_checking checking = {column, values->nested, values_by_path_of(values->nested, values->row_count)};
    bool ok = pool_for_each(count_path_groups(values->nested), check_path_group, &checking, err);
    values_by_path_free(&checking.all);
    return ok;
}

static bool json_part_check(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                            struct error *err)
{
    (void)max_bytes;
    size_t null_count;
    uint32_t *null_rows = find_null_rows(values, &null_count);
    bool ok = bitmap_check(column->bitmap_type, column->null_rows, null_rows, null_count, values->row_count, err);
    free(null_rows);
    if (!ok)
        return error_wrap(err, "null rows");
    return column->nested->lacks_paths || (check_root_documents(values, err) && check_paths(column, values, err));
}

static void put_root_document(const struct column_values *values, size_t row, struct buffer *out)
{
    if (nested_is_null(values->nested, row))
        return;
    smile_put_header(out);
    smile_put_global(out, &values->nested->dictionary, nested_root(values->nested, row));
}

/* All that the entries of the paths are made from. */
struct path_writing {
    const struct nested_values *nested;
    struct auto_column_spec format;
    struct path_context context; /* without a numbering */
    uint8_t *types;              /* of each path */
    struct values_by_path all;
    size_t first_entry;
};

static void write_path_group(void *argument, size_t group, struct encoded_entry *entries)
{
    const struct path_writing *writing = argument;
    size_t first = first_path_of_group(writing->nested, group - 1), end = first_path_of_group(writing->nested, group);
    struct path_context context = writing->context;
    context.numbering = id_numbering_new(context.dictionary->count);
    for (size_t path = first; path < end; path++)
        path_column_write(&context, writing->types[path], values_of_path(&writing->all, path),
                          &entries[writing->first_entry + path].bytes);
    id_numbering_free(&context.numbering);
}

static void free_path_writing(void *argument)
{
    struct path_writing *writing = argument;
    values_by_path_free(&writing->all);
    free(writing->types);
    free(writing);
}

/* A child has those of its parent. The caller frees the result. */
static uint8_t *find_types(const struct part_output *part, const struct values_by_path *all)
{
    const struct nested_values *nested = part->values->nested;
    if (part->parent != NULL)
        return mem_copy(part->parent->nested->types.data, nested->paths.count, 1);
    uint8_t *types = mem_resize(NULL, nested->paths.count, 1), *by_id = global_types(&nested->dictionary);
    for (size_t path = 0; path < nested->paths.count; path++) {
        struct row_ids values = values_of_path(all, path);
        unsigned found = 0;
        for (size_t i = 0; i < values.count; i++)
            found |= by_id[values.ids[i]];
        types[path] = (uint8_t)value_types_settle(found);
    }
    free(by_id);
    return types;
}

static void write_all_but_paths(const struct part_output *part)
{
    const struct auto_column_spec *format = auto_part_format(part);
    size_t null_count;
    uint32_t *null_rows = find_null_rows(part->values, &null_count);
    auto_part_begin(part, null_count > 0);
    nested_part_write_dictionary(part);
    if (!format->lacks_documents)
        complex_part_write_streams(part, DOCUMENTS_SUFFIX, format->document_codec,
                                   (struct cell_source){part->values->nested->documents, put_root_document});
    if (null_count > 0) {
        struct buffer *out = part_add_entry(part, NULLS_SUFFIX);
        size_t size_at = put_size_begin(out);
        bitmap_write(part->spec->bitmap, null_rows, null_count, out);
        put_size_end(out, size_at);
    }
    free(null_rows);
}

struct json_writing {
    const struct part_output *part;
    struct path_writing *paths;
};

/* Only the first adds entries to the column. */
static bool write_or_sort(void *argument, size_t index, struct error *err)
{
    (void)err;
    const struct json_writing *writing = argument;
    const struct part_output *part = writing->part;
    if (index == 0) {
        write_all_but_paths(part);
    } else {
        writing->paths->all = values_by_path_of(part->values->nested, part->values->row_count);
        writing->paths->types = find_types(part, &writing->paths->all);
    }
    return true;
}

void json_part_write(const struct part_output *part)
{
    const struct nested_values *nested = part->values->nested;
    struct path_writing *paths = mem_alloc(1, sizeof *paths);
    *paths = (struct path_writing){
        .nested = nested,
        .format = *auto_part_format(part),
        .context = {.dictionary = &nested->dictionary,
                    .row_count = part->values->row_count,
                    .format = &paths->format,
                    .bitmap_type = part->spec->bitmap,
                    .compression = part->spec->compression},
    };
    struct error never;
    pool_for_each(2, write_or_sort, &(struct json_writing){part, paths}, &never);
    paths->first_entry = part->column->entry_count;
    for (size_t path = 0, group = 0; path < nested->paths.count; path++) {
        while (first_path_of_group(nested, group) <= path)
            group++;
        part_add_entry(part, path_suffix(path).text);
        part_last_entry(part)->group = group;
    }
    part->column->maker = (struct entry_maker){write_path_group, free_path_writing, paths, count_path_groups(nested)};
    if (part->parent == NULL) {
        struct buffer *own = &part->column->entries[0].bytes;
        string_dictionary_write(
            &nested->paths, nested->paths.count > 0 ? paths->format.path_dictionary : (struct dictionary_spec){0}, own);
        put_slice(own, (struct slice){paths->types, nested->paths.count});
    }
}

static bool is_json_part(const struct json *json)
{
    return part_has_type(json, AUTO_PART_TYPE) &&
           text_equal(json_get_string(json, "logicalType", NULL), JSON_TYPE_NAME);
}

static bool is_old_json_part(const struct json *json)
{
    return part_has_type(json, "complex") && text_equal(json_get_string(json, "typeName", NULL), "json");
}

const struct part_kind json_part = {
    .is_described = is_json_part,
    .keys = auto_part_keys,
    .parse = json_part_parse,
    .read = json_part_read,
    .check_index = json_part_check,
};

const struct part_kind old_json_part = {
    .is_described = is_old_json_part,
    .keys = (const char *const[]){"type", "typeName", NULL},
    .parse = old_json_part_parse,
    .read = json_part_read,
    .check_index = json_part_check,
};
