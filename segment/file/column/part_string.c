/* A classic string column: a version, flags, the dictionary, the ids and the bitmaps. One that holds nothing but null
 * is a "null" part, which has no bytes. */
#include "common/pool.h"
#include "segment/file/column/part.h"
#include "segment/file/encoding/spatial_index.h"
#include "segment/file/encoding/value_index.h"
#include "segment/file/limit.h"

enum {
    VERSION_PLAIN = 0,
    VERSION_PLAIN_LISTS = 1,
    VERSION_COMPRESSED = 2, /* from here on, flags follow */
    VERSION_PLAIN_WITH_FLAGS = 3,

    FLAG_LISTS = 1,
    FLAG_COMPRESSED_LISTS = 2,
    FLAG_NO_BITMAPS = 4,
    KNOWN_FLAGS = 7,

    LEAST_BITMAP_BYTES = 19, /* with its place in their list */
    THREAD_ROWS = 65536,     /* worth waking a thread for */
};

static enum id_layout layout_of(uint8_t version, size_t flags)
{
    if (version != VERSION_COMPRESSED)
        return version == VERSION_PLAIN_LISTS || flags & FLAG_LISTS ? IDS_PLAIN_LISTS : IDS_PLAIN;
    if (flags & FLAG_LISTS)
        return IDS_COMPRESSED_LISTS_OLD;
    return flags & FLAG_COMPRESSED_LISTS ? IDS_COMPRESSED_LISTS : IDS_COMPRESSED;
}

static bool string_part_parse(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    struct cursor *in = &part->in;
    uint8_t version;
    size_t flags = 0;
    if (!part_parse_settings(part->json, column, err) || !cursor_u8(in, &version, err) ||
        (version >= VERSION_COMPRESSED && !cursor_count_be(in, &flags, err)))
        return false;
    if (version > VERSION_PLAIN_WITH_FLAGS || flags > KNOWN_FLAGS)
        return cursor_fail(in, err, "a string column has the unknown version %u or flags %zu", version, flags);

    struct column_schema *schema = &column->info->schema;
    schema->type = COLUMN_STRING;
    schema->has_bitmaps = !(flags & FLAG_NO_BITMAPS);
    if (column->parent != NULL && column->parent->kind != &string_part)
        return error_set(err, ERROR_CORRUPT, "it is of another kind than in the base table");
    if (column->parent != NULL)
        column->dictionary = column->parent->dictionary;
    if ((column->parent == NULL && !string_dictionary_parse(in, &part->context, &column->dictionary, err)) ||
        !id_array_parse(in, &part->context, layout_of(version, flags), &column->ids, err) ||
        (schema->has_bitmaps && !part_parse_index(part, in, column->dictionary.count, err)))
        return false;
    column->row_count = column->ids.row_count;
    size_t listed_ids = id_layout_has_lists(column->ids.layout) ? column->ids.ids.value_count : 0;
    column->info->values_bytes = (int64_t)(sizeof(uint32_t) * (column->row_count + listed_ids));
    column->info->pageable_bytes =
        (int64_t)(sizeof(uint32_t) * (listed_ids - listed_ids / (2 * (size_t)VALUE_INDEX_PAGED_PASSES)));
    schema->is_spatial = cursor_left(in) > 0;
    if (schema->is_spatial && !cursor_sized(in, &column->spatial_index, err))
        return error_wrap(err, "spatial index");
    column->info->unread_bytes += (int64_t)column->spatial_index.size;
    return cursor_left(in) == 0 || cursor_fail(in, err, "bytes follow its spatial index");
}

static bool null_part_parse(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    int64_t row_count = json_get_int64(part->json, "numRows", -1);
    if (row_count < 0 || row_count > INT32_MAX)
        return error_set(err, ERROR_CORRUPT, "a null-only column has no valid numRows");
    column->row_count = (size_t)row_count;
    column->dictionary.count = 1;
    column->info->schema.type = COLUMN_STRING;
    column->info->schema.has_bitmaps = true;
    column->info->is_null_only = true;
    column->info->values_bytes = row_count * (int64_t)sizeof(uint32_t);
    return true;
}

static bool string_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                             struct column_values *values, struct error *err)
{
    return id_array_read(&column->ids, first_row, column->dictionary.count, max_bytes, values, err);
}

static bool null_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                           struct column_values *values, struct error *err)
{
    (void)column, (void)first_row;
    if (!limit_take(&max_bytes, values->row_count, sizeof *values->ids, err))
        return false;
    values->ids = mem_alloc(values->row_count, sizeof *values->ids);
    return true;
}

static bool string_part_check(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                              struct error *err)
{
    if (column->index.count > 0 && !value_index_check(&column->index, column->bitmap_type, values, err))
        return false;
    if (!column->info->schema.is_spatial)
        return true;
    struct dictionary dictionary = {0};
    bool ok = string_dictionary_read(&column->dictionary, max_bytes, &dictionary, err) &&
              spatial_index_check(column->spatial_index, column->bitmap_type, &dictionary, values, err);
    dictionary_free(&dictionary);
    return ok || error_wrap(err, "spatial index");
}

static void write_null_part(const struct part_output *part)
{
    struct json *json = json_new_object();
    json_set_string(json, "type", "null");
    json_set_int64(json, "numRows", (int64_t)part->values->row_count);
    json_set(json, "bitmapSerdeFactory", bitmap_type_to_json(part->spec->bitmap));
    part_begin(part, "STRING", json);
    part->column->is_null_only = true;
}

static void write_version(const struct part_output *part, struct buffer *out)
{
    bool has_lists = part->values->offsets != NULL;
    unsigned flags = part->schema->has_bitmaps ? 0 : FLAG_NO_BITMAPS;
    if (part->spec->dimension_codec != CODEC_UNCOMPRESSED) {
        put_u8(out, VERSION_COMPRESSED);
        put_be(out, flags | (has_lists ? FLAG_COMPRESSED_LISTS : 0), 4);
    } else if (flags != 0) {
        put_u8(out, VERSION_PLAIN_WITH_FLAGS);
        put_be(out, flags | (has_lists ? FLAG_LISTS : 0), 4);
    } else {
        put_u8(out, has_lists ? VERSION_PLAIN_LISTS : VERSION_PLAIN);
    }
}

/* Here and in the next, room that is made at once spares the buffer being copied as it grows. */
static void write_values(const struct part_output *part, struct buffer *out)
{
    const struct dictionary *dictionary = part->dictionary;
    size_t bytes = column_values_id_count(part->values) * (dictionary->count > 256 ? 3 : 1);
    if (part->parent == NULL && part->spec->dictionary.bucket_size == 0 && !part->spec->streams_columns)
        bytes += indexed_bytes(dictionary->values, dictionary->count);
    buffer_grow(out, bytes);
    write_version(part, out);
    if (part->parent == NULL)
        part_put_dictionary(part, dictionary, part->spec->dictionary);
    id_array_write(part->values, dictionary->count,
                   part_id_packing(part, part->spec->dimension_codec, part->schema->has_bitmaps), out);
}

static void write_indexes(const struct part_output *part, struct buffer *out)
{
    const struct dictionary *dictionary = part->dictionary;
    size_t id_count = column_values_id_count(part->values);
    if (part->schema->has_bitmaps) {
        buffer_grow(out, (size_t)dictionary->count * LEAST_BITMAP_BYTES +
                             MIN_OF(id_count * 4, dictionary->count * id_count / 8));
        value_index_write(part->values, dictionary->count, part->spec->bitmap, out);
    }
    if (part->schema->is_spatial) {
        size_t size_at = put_size_begin(out);
        spatial_index_write(dictionary, part->values, part->spec->bitmap, out);
        put_size_end(out, size_at);
    }
}

static bool write_values_or_indexes(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct part_output *part = context;
    struct encoded_entry *entry = part_last_entry(part);
    if (index == 0)
        write_values(part, &entry->bytes);
    else
        write_indexes(part, entry->pieces);
    return true;
}

static void string_part_write(const struct part_output *part)
{
    const struct dictionary *dictionary = part->dictionary;
    bool is_null_only = dictionary->count == 1 && dictionary->values[0].data == NULL && part->values->offsets == NULL;
    if (part->parent != NULL ? part->parent->info->is_null_only : is_null_only) {
        write_null_part(part);
        return;
    }
    struct buffer *out = part_begin(part, "STRING", part_new_json("stringDictionary", part->spec));
    if (!part->schema->has_bitmaps || part->values->row_count < THREAD_ROWS) {
        write_values(part, out);
        write_indexes(part, out);
        return;
    }
    struct encoded_entry *entry = part_last_entry(part);
    entry->pieces = mem_copy(&(struct buffer){.pager = part->spec->pager}, 1, sizeof *entry->pieces);
    entry->piece_count = 1;
    struct error never;
    pool_for_each(2, write_values_or_indexes, (void *)part, &never);
}

static bool is_string_part(const struct json *json)
{
    return part_has_type(json, "stringDictionary");
}

static bool is_null_part(const struct json *json)
{
    return part_has_type(json, "null");
}

static bool is_classic_string(const struct column_schema *schema)
{
    return schema->type == COLUMN_STRING && !schema->is_auto;
}

const struct part_kind string_part = {
    .is_described = is_string_part,
    .keys = (const char *const[]){"type", "byteOrder", "bitmapSerdeFactory", NULL},
    .parse = string_part_parse,
    .read = string_part_read,
    .check_index = string_part_check,
    .is_wanted = is_classic_string,
    .write = string_part_write,
};

const struct part_kind null_part = {
    .is_described = is_null_part,
    .keys = (const char *const[]){"type", "numRows", "bitmapSerdeFactory", NULL},
    .parse = null_part_parse,
    .read = null_part_read,
};
