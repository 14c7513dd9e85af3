/* A json column. Each document is stored twice: whole, as Smile in a compressed stream, and cut up into a column for
 * each path. Its own entry lists the paths and their types. */
#include "common/pool.h"
#include "common/text.h"
#include "segment/file/column/cell_streams.h"
#include "segment/file/column/json_paths.h"
#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/smile.h"
#include "segment/file/limit.h"

#define DOCUMENTS_SUFFIX ".__raw"
#define NULLS_SUFFIX ".__nullIndex"

enum {
    OLDEST_COMPLEX_VERSION = 3,
    NEWEST_COMPLEX_VERSION = 5,
    PREFETCH_ROWS = 16,
    ROW_BYTES = sizeof(struct slice) + 2 * sizeof(uint32_t),
};

static bool parse_documents(struct part_input *part, const struct json *json, struct slice base, struct error *err)
{
    struct stored_column *column = part->column;
    struct cursor in;
    if (!column->info->schema.format.lacks_documents && !cell_streams_parse(part, base, DOCUMENTS_SUFFIX, err))
        return error_wrap(err, "documents");
    column->info->values_bytes += (int64_t)(column->row_count * ROW_BYTES + column->cells.bytes.value_count);
    /* This counts whole blocks, so a single one may be too little to page. */
    size_t cell_bytes = column->cells.bytes.value_count;
    size_t pageable_bytes = cell_bytes > BLOCK_MAX_BYTES ? cell_bytes : 0;
    column->info->pageable_bytes += (int64_t)(column->row_count * sizeof(struct slice) + pageable_bytes);
    return !json_get_bool(json, "hasNulls", false) ||
           (part_open_entry(part, base, NULLS_SUFFIX, &in, err) && cursor_sized(&in, &column->null_rows, err)) ||
           error_wrap(err, "null rows");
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
    return nested_part_parse_dictionary(part, base, err) && json_paths_parse(part, base, err);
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
    return json_paths_read(column, first_row, max_bytes, values, err) &&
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
    mem_free(tree.items);
    return ok;
}

static bool json_part_check(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                            struct error *err)
{
    (void)max_bytes;
    size_t null_count;
    uint32_t *null_rows = find_null_rows(values, &null_count);
    bool ok = bitmap_check(column->bitmap_type, column->null_rows, null_rows, null_count, values->row_count, err);
    mem_free(null_rows);
    if (!ok)
        return error_wrap(err, "null rows");
    return column->nested->lacks_paths || (check_root_documents(values, err) && json_paths_check(column, values, err));
}

static void put_root_document(const struct column_values *values, size_t row, struct buffer *out)
{
    if (nested_is_null(values->nested, row))
        return;
    smile_put_header(out);
    smile_put_global(out, &values->nested->dictionary, nested_root(values->nested, row));
}

static void write_all_but_paths(const struct part_output *part)
{
    const struct auto_column_spec *format = auto_part_format(part);
    size_t null_count;
    uint32_t *null_rows = find_null_rows(part->values, &null_count);
    auto_part_begin(part, null_count > 0);
    nested_part_write_dictionary(part);
    if (!format->lacks_documents)
        cell_streams_write(part, DOCUMENTS_SUFFIX, format->document_codec,
                           (struct cell_source){part->values->nested->documents, put_root_document});
    if (null_count > 0) {
        struct buffer *out = part_add_entry(part, NULLS_SUFFIX);
        size_t size_at = put_size_begin(out);
        bitmap_write(part->spec->bitmap, null_rows, null_count, out);
        put_size_end(out, size_at);
    }
    mem_free(null_rows);
}

struct json_writing {
    const struct part_output *part;
    struct path_writing *paths;
};

/* Only the first adds entries to the column. */
static bool write_or_sort(void *argument, size_t index, struct error *err)
{
    (void)err;
    struct json_writing *writing = argument;
    if (index == 0)
        write_all_but_paths(writing->part);
    else
        writing->paths = json_paths_sort(writing->part);
    return true;
}

void json_part_write(const struct part_output *part)
{
    struct json_writing writing = {part, NULL};
    struct error never;
    pool_for_each(2, write_or_sort, &writing, &never);
    json_paths_write(part, writing.paths);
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
