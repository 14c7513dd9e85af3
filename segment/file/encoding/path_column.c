#include "segment/file/encoding/path_column.h"

#include "segment/file/encoding/id_array.h"
#include "segment/file/encoding/number_array.h"
#include "segment/file/encoding/value_index.h"

enum {
    VERSION_PLAIN = 0,
    VERSION_COMPRESSED = 2,
    SIZE_BYTES = 4,
};

struct stored_path {
    struct id_set dictionary;
    struct cursor longs;
    struct cursor doubles;
    struct id_array ids;
    struct cursor indexes;
};

static bool has_numbers(unsigned types)
{
    return types == VALUE_LONG || types == VALUE_DOUBLE;
}

static bool indexes_only_nulls(const struct auto_column_spec *format, unsigned types)
{
    return has_numbers(types) &&
           (types == VALUE_LONG ? format->longs_index_only_nulls : format->doubles_index_only_nulls);
}

static bool indexes_elements(unsigned types)
{
    return types == value_type_array_of(types);
}

/* The caller frees the dictionary's ids, even after a failure. */
static bool parse_path(const struct path_context *context, struct slice entry, struct stored_path *path,
                       struct error *err)
{
    struct cursor in = cursor_over(entry);
    uint8_t version;
    size_t flags;
    size_t long_bytes;
    size_t double_bytes;
    *path = (struct stored_path){0};
    if (!cursor_u8(&in, &version, err) || !cursor_count_be(&in, &flags, err))
        return false;
    if ((version != VERSION_PLAIN && version != VERSION_COMPRESSED) || flags != 0)
        return cursor_fail(&in, err, "it has the unknown version %u or flags %zu", version, flags);
    if (!id_set_read(&in, context->dictionary->count, &path->dictionary, err) ||
        !cursor_count_le(&in, &long_bytes, err) || !cursor_count_le(&in, &double_bytes, err) ||
        !cursor_split(&in, long_bytes, &path->longs, err) || !cursor_split(&in, double_bytes, &path->doubles, err) ||
        !id_array_parse(&in, &context->of_entries, version == VERSION_PLAIN ? IDS_PLAIN : IDS_COMPRESSED, &path->ids,
                        err))
        return false;
    path->indexes = in;
    /* Druid writes two ids for a row in which two keys spell one path, and so shifts all later rows. */
    return path->ids.row_count == context->row_count ||
           error_set(err, ERROR_CORRUPT, "it has %zu ids for %zu rows", path->ids.row_count, context->row_count);
}

bool path_column_read(const struct path_context *context, struct slice entry, size_t first_row, size_t row_count,
                      uint32_t **ids, struct error *err)
{
    struct stored_path path;
    struct column_values local = {.row_count = row_count};
    bool ok = parse_path(context, entry, &path, err) &&
              id_array_read(&path.ids, first_row, path.dictionary.count, SIZE_MAX, &local, err);
    for (size_t row = 0; ok && row < row_count; row++)
        local.ids[row] = path.dictionary.ids[local.ids[row]];
    mem_free(path.dictionary.ids);
    if (!ok)
        column_values_free(&local);
    *ids = local.ids;
    return ok;
}

static unsigned types_among(const struct global_dictionary *dictionary, struct id_set set)
{
    unsigned types = 0;
    for (uint32_t i = 0; i < set.count; i++)
        types |= global_type(dictionary, set.ids[i]);
    return types;
}

/* The path's own dictionary, with each id's place in it left in the context's numbering. */
static struct id_set find_used(struct path_context *context, struct row_ids values)
{
    if (values.count < context->row_count)
        id_numbering_mark(&context->numbering, 0);
    for (size_t i = 0; i < values.count; i++)
        id_numbering_mark(&context->numbering, values.ids[i]);
    return id_numbering_take(&context->numbering);
}

/* A row that lacks the path has place 0. */
static struct column_values spread_places(const struct path_context *context, struct row_ids values)
{
    uint32_t *ids = mem_alloc(context->row_count, sizeof *ids);
    for (size_t i = 0; i < values.count; i++)
        ids[values.rows[i]] = context->numbering.places[values.ids[i]];
    return (struct column_values){.row_count = context->row_count, .ids = ids};
}

static union number *spread_numbers(const struct path_context *context, struct row_ids values)
{
    union number *numbers = mem_alloc(context->row_count, sizeof *numbers);
    for (size_t i = 0; i < values.count; i++)
        numbers[values.rows[i]] = global_scalar(context->dictionary, values.ids[i]).number;
    return numbers;
}

/* There are as many as the values leave. */
static uint32_t *find_null_rows(size_t row_count, struct row_ids values)
{
    uint32_t *rows = mem_resize(NULL, row_count - values.count, sizeof *rows);
    for (size_t row = 0, next = 0; row < row_count; row++) {
        if (next < values.count && values.rows[next] == row)
            next++;
        else
            rows[row - next] = (uint32_t)row;
    }
    return rows;
}

static bool check_types(struct path_context *context, unsigned types, struct row_ids values, struct error *err)
{
    struct id_set used = find_used(context, values);
    unsigned found = types_among(context->dictionary, used);
    mem_free(used.ids);
    unsigned allowed = types | ((types & VALUE_ARRAYS) != 0 ? VALUE_TYPELESS_ARRAY : 0);
    return (found & ~allowed) == 0 || error_set(err, ERROR_CORRUPT, "it holds a type that it does not declare");
}

static bool check_numbers(const struct path_context *context, struct stored_path *path, unsigned types,
                          struct row_ids values, struct error *err)
{
    enum column_type type = value_type_to_column(types);
    struct number_array array;
    union number *numbers = mem_resize(NULL, context->row_count, sizeof *numbers);
    bool ok = number_array_parse(type == COLUMN_LONG ? &path->longs : &path->doubles, &context->of_entries, type,
                                 &array, err) &&
              number_array_read(&array, 0, context->row_count, numbers, err);
    union number *expected = spread_numbers(context, values);
    for (size_t row = 0; ok && row < context->row_count; row++) {
        if (number_order_key(type, numbers[row]) != number_order_key(type, expected[row]))
            ok = error_set(err, ERROR_CORRUPT, "that of row %zu is not the one that its id names", row);
    }
    mem_free(expected);
    mem_free(numbers);
    return ok || error_wrap(err, "numbers");
}

static bool check_null_index(const struct path_context *context, struct cursor *in, struct row_ids values,
                             struct error *err)
{
    struct slice bitmap;
    uint32_t *expected = find_null_rows(context->row_count, values);
    bool ok =
        cursor_sized(in, &bitmap, err) && bitmap_check(context->bitmap_type, bitmap, expected,
                                                       context->row_count - values.count, context->row_count, err);
    mem_free(expected);
    return ok || error_wrap(err, "null rows");
}

static bool check_value_index(struct path_context *context, struct stored_path *path, struct row_ids values,
                              struct error *err)
{
    struct indexed bitmaps;
    if (!indexed_parse(&path->indexes, &context->of_entries, &bitmaps, err))
        return false;
    if (bitmaps.count != path->dictionary.count)
        return error_set(err, ERROR_CORRUPT, "there are %zu bitmaps for %u values", bitmaps.count,
                         path->dictionary.count);
    for (uint32_t i = 0; i < path->dictionary.count; i++)
        context->numbering.places[path->dictionary.ids[i]] = i;
    struct column_values places = spread_places(context, values);
    bool ok = value_index_check(&bitmaps, context->bitmap_type, &places, err);
    column_values_free(&places);
    return ok;
}

static bool check_element_index(struct path_context *context, struct cursor *in, struct row_ids values,
                                struct error *err)
{
    struct id_set elements = {0};
    struct indexed bitmaps = {0};
    bool ok = cursor_left(in) == 0 || (id_set_read(in, context->dictionary->first_array, &elements, err) &&
                                       indexed_parse(in, &context->of_entries, &bitmaps, err));
    ok = ok && element_index_check(&bitmaps, context->bitmap_type, elements, context->dictionary, values,
                                   context->row_count, &context->numbering, err);
    mem_free(elements.ids);
    return ok || error_wrap(err, "element index");
}

bool path_column_check(struct path_context *context, struct slice entry, unsigned types, struct row_ids values,
                       struct error *err)
{
    struct stored_path path;
    bool ok = parse_path(context, entry, &path, err) && check_types(context, types, values, err) &&
              (!has_numbers(types) || check_numbers(context, &path, types, values, err)) &&
              (indexes_only_nulls(context->format, types) ? check_null_index(context, &path.indexes, values, err)
                                                          : check_value_index(context, &path, values, err)) &&
              (!indexes_elements(types) || check_element_index(context, &path.indexes, values, err));
    mem_free(path.dictionary.ids);
    return ok;
}

/* The sizes of the longs and of the doubles, and then whichever the path has. */
static void write_numbers(const struct path_context *context, unsigned types, struct row_ids values, struct buffer *out)
{
    size_t sizes_at = out->size;
    put_le(out, 0, SIZE_BYTES);
    put_le(out, 0, SIZE_BYTES);
    if (!has_numbers(types))
        return;
    const struct auto_column_spec *format = context->format;
    size_t start = out->size;
    union number *numbers = spread_numbers(context, values);
    number_array_write(value_type_to_column(types), numbers, context->row_count,
                       (struct packing){types == VALUE_LONG ? format->long_codec : format->double_codec,
                                        .compression = context->compression},
                       format->pack_longs, out);
    mem_free(numbers);
    store_le((uint8_t *)out->data + sizes_at + (types == VALUE_LONG ? 0 : SIZE_BYTES), out->size - start, SIZE_BYTES);
}

static void write_null_index(const struct path_context *context, struct row_ids values, struct buffer *out)
{
    uint32_t *rows = find_null_rows(context->row_count, values);
    size_t size_at = put_size_begin(out);
    bitmap_write(context->bitmap_type, rows, context->row_count - values.count, out);
    put_size_end(out, size_at);
    mem_free(rows);
}

static void write_element_index(struct path_context *context, struct row_ids values, struct buffer *out)
{
    struct id_set elements = element_index_find_elements(context->dictionary, values, &context->numbering);
    if (elements.count > 0) {
        id_set_write(elements, out);
        element_index_write(elements, context->dictionary, values, &context->numbering, context->bitmap_type, out);
    }
    mem_free(elements.ids);
}

void path_column_write(struct path_context *context, unsigned types, struct row_ids values, struct buffer *out)
{
    const struct auto_column_spec *format = context->format;
    struct id_set used = find_used(context, values);
    put_u8(out, format->has_plain_path_ids ? VERSION_PLAIN : VERSION_COMPRESSED);
    put_be(out, 0, 4); /* flags */
    id_set_write(used, out);
    write_numbers(context, types, values, out);

    struct column_values places = spread_places(context, values);
    enum codec id_codec = format->has_plain_path_ids ? CODEC_UNCOMPRESSED : format->id_codec;
    id_array_write(&places, used.count, (struct packing){id_codec, .compression = context->compression}, out);
    if (indexes_only_nulls(format, types))
        write_null_index(context, values, out);
    else
        value_index_write(&places, used.count, context->bitmap_type, out);
    column_values_free(&places);
    mem_free(used.ids);
    if (indexes_elements(types))
        write_element_index(context, values, out);
}
