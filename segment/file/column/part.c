#include "segment/file/column/part.h"

#include "common/text.h"
#include "segment/file/encoding/bitmap.h"

#define BYTE_ORDER_NAME "LITTLE_ENDIAN"

bool part_open_entry(struct part_input *part, struct slice base, const char *suffix, struct cursor *entry,
                     struct error *err)
{
    struct stored_column *column = part->column;
    struct slice bytes;
    if (!container_need(part->context.container, base, suffix, &bytes, err))
        return false;
    size_t count = column->entry_count;
    if ((count & (count - 1)) == 0) { /* the array is full at each power of two */
        struct slice *grown = arena_alloc(part->context.arena, MAX_OF(2 * count, 1), sizeof *grown);
        column->entries = count == 0 ? grown : memcpy(grown, column->entries, count * sizeof *grown);
    }
    column->entries[column->entry_count++] = bytes;
    column->info->stored_bytes += (int64_t)bytes.size;
    *entry = cursor_over(bytes);
    return true;
}

bool part_parse_settings(const struct json *json, struct stored_column *column, struct error *err)
{
    const char *order = json_get_string(json, "byteOrder", "not given");
    if (!text_equal(order, BYTE_ORDER_NAME))
        return error_set(err, ERROR_UNSUPPORTED, "its byte order is %s", order);
    return bitmap_type_from_json(json_get(json, "bitmapSerdeFactory"), &column->bitmap_type, err);
}

bool part_parse_index(struct part_input *part, struct cursor *in, size_t cardinality, struct error *err)
{
    struct indexed *index = &part->column->index;
    if (!indexed_parse(in, &part->context, index, err))
        return false;
    return index->count == cardinality ||
           cursor_fail(in, err, "there are %zu bitmaps for %zu values", index->count, cardinality);
}

bool part_read_nulls(const struct stored_column *column, size_t first_row, struct column_values *values,
                     struct error *err)
{
    if (column->null_rows.size == 0)
        return true;
    struct row_window window = {
        .first = (uint32_t)first_row,
        .end = (uint32_t)(first_row + values->row_count),
        .row_count = (uint32_t)column->row_count,
        .rows = mem_resize(NULL, values->row_count, sizeof *window.rows),
    };
    bool ok = bitmap_read(column->bitmap_type, column->null_rows, &window, err) || error_wrap(err, "null rows");
    if (ok && window.count > 0) {
        values->nulls = mem_alloc(values->row_count, sizeof *values->nulls);
        for (size_t i = 0; i < window.count; i++)
            values->nulls[window.rows[i] - first_row] = 1;
    }
    mem_free(window.rows);
    return ok;
}

struct buffer *part_add_entry(const struct part_output *part, const char *suffix)
{
    struct encoded_column *column = part->column;
    column->entries = mem_grow(column->entries, column->entry_count, &column->entry_capacity, sizeof *column->entries);
    struct encoded_entry *entry = &column->entries[column->entry_count++];
    entry->name = mem_printf("%s%s", part->entry_name, suffix);
    entry->bytes.pager = part->spec->pager;
    return &entry->bytes;
}

void part_put_list(const struct part_output *part, const struct slice *items, size_t count, bool is_sorted)
{
    struct encoded_entry *entry = part_last_entry(part);
    if (!part->spec->streams_columns) {
        indexed_write(&entry->bytes, items, count, is_sorted);
        return;
    }
    entry->list = (struct indexed_stream){items, count, INDEXED_HEADER_BYTES + indexed_bytes(items, count), is_sorted};
    entry->list_at = entry->bytes.size;
}

void part_put_dictionary(const struct part_output *part, const struct dictionary *dictionary,
                         struct dictionary_spec spec)
{
    if (spec.bucket_size > 0)
        string_dictionary_write(dictionary, spec, &part_last_entry(part)->bytes);
    else
        part_put_list(part, dictionary->values, dictionary->count, true);
}

struct json *part_new_json(const char *type, const struct index_spec *spec)
{
    struct json *json = json_new_object();
    if (type != NULL)
        json_set_string(json, "type", type);
    json_set_string(json, "byteOrder", BYTE_ORDER_NAME);
    json_set(json, "bitmapSerdeFactory", bitmap_type_to_json(spec->bitmap));
    return json;
}

struct buffer *part_begin(const struct part_output *part, const char *value_type, struct json *json)
{
    struct json *descriptor = json_new_object();
    json_set_string(descriptor, "valueType", value_type);
    json_set_bool(descriptor, "hasMultipleValues", part->values->offsets != NULL);
    json_append(json_set(descriptor, "parts", json_new_array()), json);
    part->column->descriptor = descriptor;
    return part_add_entry(part, "");
}

void part_put_json(struct buffer *out, struct json *json)
{
    char *text = json_print(json);
    put_be(out, strlen(text), 4);
    buffer_add_text(out, text);
    mem_free(text);
    json_free(json);
}

static bool is_null(const struct part_output *part, size_t row)
{
    const struct column_values *values = part->values;
    if (part->schema->type == COLUMN_COMPLEX)
        return values->cells[row].data == NULL;
    return values->nulls != NULL && values->nulls[row];
}

bool part_has_nulls(const struct part_output *part)
{
    if (part->schema->type != COLUMN_COMPLEX && part->values->nulls == NULL)
        return false;
    for (size_t row = 0; row < part->values->row_count; row++) {
        if (is_null(part, row))
            return true;
    }
    return false;
}

void part_put_nulls(const struct part_output *part, struct buffer *out)
{
    if (!part_has_nulls(part))
        return;
    uint32_t *rows = mem_resize(NULL, part->values->row_count, sizeof *rows);
    size_t count = 0;
    for (uint32_t row = 0; row < part->values->row_count; row++) {
        if (is_null(part, row))
            rows[count++] = row;
    }
    size_t size_at = put_size_begin(out);
    bitmap_write(part->spec->bitmap, rows, count, out);
    put_size_end(out, size_at);
    mem_free(rows);
}
