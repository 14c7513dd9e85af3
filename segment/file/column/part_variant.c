/* An auto column of arrays, or of mixed types: a global id for each row, a bitmap for each global id, and a bitmap for
 * each value that an array holds. */
#include "segment/file/column/part_nested.h"
#include "segment/file/encoding/element_index.h"
#include "segment/file/encoding/value_index.h"
#include "segment/file/limit.h"

#define ELEMENTS_SUFFIX ".__arrayElementDictionary"
#define ELEMENT_INDEX_SUFFIX ".__arrayElementIndexes"

enum {
    ROW_BYTES = 2 * sizeof(uint32_t) + sizeof(struct path_value)
};

static bool parse_element_index(struct part_input *part, struct slice base, struct error *err)
{
    struct stored_nested *stored = part->column->nested;
    struct cursor in;
    if (part->column->parent == NULL && (!part_open_entry(part, base, ELEMENTS_SUFFIX, &in, err) ||
                                         !cursor_take(&in, cursor_left(&in), &stored->elements, err)))
        return false;
    return part_open_entry(part, base, ELEMENT_INDEX_SUFFIX, &in, err) &&
           indexed_parse(&in, &part->context, &stored->element_bitmaps, err);
}

static bool variant_part_parse(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    struct column_info *info = column->info;
    struct slice base;
    if (!nested_part_start(part, err) || !auto_part_parse_head(part, &base, err) ||
        !nested_part_parse_dictionary(part, base, err))
        return false;
    struct stored_nested *stored = column->nested;
    if (column->parent == NULL && !cursor_take(&part->in, info->schema.is_variant, &stored->types, err))
        return false;

    struct cursor in;
    if (!part_open_entry(part, base, IDS_SUFFIX, &in, err) ||
        !id_array_parse(&in, &part->context, IDS_COMPRESSED, &column->ids, err))
        return error_wrap(err, "ids");
    column->row_count = column->ids.row_count;
    if (!part_open_entry(part, base, INDEX_SUFFIX, &in, err) ||
        !part_parse_index(part, &in, stored->dictionary.count, err))
        return error_wrap(err, "bitmaps");
    if (!parse_element_index(part, base, err))
        return error_wrap(err, "element index");
    info->values_bytes = (int64_t)(column->row_count * ROW_BYTES);
    info->unread_bytes += MAX_OF((int64_t)stored->element_bitmaps.size_bytes - CONTAINER_FAULT_AROUND_BYTES, 0);
    return true;
}

static bool variant_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                              struct column_values *values, struct error *err)
{
    struct nested_values *nested = values->nested = mem_alloc(1, sizeof *nested);
    if (!global_dictionary_read(&column->nested->dictionary, &max_bytes, &nested->dictionary, err))
        return error_wrap(err, "dictionary");
    struct column_values roots = {.row_count = values->row_count};
    bool ok =
        limit_take(&max_bytes, values->row_count, ROW_BYTES, err) &&
        id_array_read(&column->ids, first_row, nested->dictionary.count, SIZE_MAX, &roots, err) &&
        element_index_fits(&nested->dictionary, (struct row_ids){NULL, roots.ids, roots.row_count}, max_bytes, err);
    if (ok)
        nested_set_roots(nested, roots.ids, roots.row_count);
    column_values_free(&roots);
    return ok;
}

static bool check_types(const struct stored_column *column, const struct global_dictionary *dictionary,
                        struct row_ids rows, struct error *err)
{
    const struct slice mask = column->nested->types;
    unsigned allowed = VALUE_TYPELESS_ARRAY | (mask.size > 0 ? mask.data[0] : column->info->schema.logical_type);
    uint8_t *types = global_types(dictionary);
    size_t row = 0;
    while (row < rows.count && (types[rows.ids[row]] & ~allowed) == 0)
        row++;
    mem_free(types);
    return row == rows.count ||
           error_set(err, ERROR_CORRUPT, "row %zu is of a type that the column does not declare", row);
}

static bool check_elements(const struct stored_column *column, const struct global_dictionary *dictionary,
                           struct row_ids rows, struct error *err)
{
    const struct stored_nested *stored = column->nested;
    if (column->parent != NULL && stored->element_bitmaps.count == 0)
        return true; /* Druid writes none for a projection */
    struct cursor in = cursor_over(stored->elements);
    struct id_numbering numbering = id_numbering_new(dictionary->count);
    struct id_set elements;
    bool ok = id_set_read(&in, dictionary->first_array, &elements, err) &&
              element_index_check(&stored->element_bitmaps, column->bitmap_type, elements, dictionary, rows,
                                  column->row_count, &numbering, err);
    mem_free(elements.ids);
    id_numbering_free(&numbering);
    return ok || error_wrap(err, "element index");
}

static bool variant_part_check(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                               struct error *err)
{
    (void)max_bytes;
    const struct global_dictionary *dictionary = &values->nested->dictionary;
    struct column_values roots = {.row_count = values->row_count,
                                  .ids = nested_roots(values->nested, values->row_count)};
    struct row_ids rows = {NULL, roots.ids, roots.row_count};
    bool ok = check_types(column, dictionary, rows, err) &&
              value_index_check(&column->index, column->bitmap_type, &roots, err) &&
              check_elements(column, dictionary, rows, err);
    column_values_free(&roots);
    return ok;
}

/* Druid numbers a child's bitmaps by its parent's elements. */
static struct id_set parents_elements(const struct part_output *part)
{
    struct cursor in = cursor_over(part->parent->nested->elements);
    struct id_set elements;
    struct error err;
    if (!id_set_read(&in, part->values->nested->dictionary.first_array, &elements, &err))
        elements.count = 0; /* the parent's own check reports that */
    return elements;
}

static void write_element_index(const struct part_output *part, struct row_ids rows)
{
    const struct global_dictionary *dictionary = &part->values->nested->dictionary;
    struct id_numbering numbering = id_numbering_new(dictionary->count);
    struct id_set elements =
        part->parent != NULL ? parents_elements(part) : element_index_find_elements(dictionary, rows, &numbering);
    if (part->parent == NULL)
        id_set_write(elements, part_add_entry(part, ELEMENTS_SUFFIX));
    element_index_write(elements, dictionary, rows, &numbering, part->spec->bitmap,
                        part_add_entry(part, ELEMENT_INDEX_SUFFIX));
    mem_free(elements.ids);
    id_numbering_free(&numbering);
}

void variant_part_write(const struct part_output *part, unsigned types)
{
    const struct nested_values *nested = part->values->nested;
    size_t row_count = part->values->row_count;
    struct buffer *own = auto_part_begin(part, nested->starts[row_count] < row_count);
    if (part->schema->is_variant)
        put_u8(own, types);
    nested_part_write_dictionary(part);

    struct column_values roots = {.row_count = row_count, .ids = nested_roots(nested, row_count)};
    uint32_t cardinality = nested->dictionary.count;
    id_array_write(&roots, cardinality, part_id_packing(part, auto_part_format(part)->id_codec, true),
                   part_add_entry(part, IDS_SUFFIX));
    value_index_write(&roots, cardinality, part->spec->bitmap, part_add_entry(part, INDEX_SUFFIX));
    write_element_index(part, (struct row_ids){NULL, roots.ids, row_count});
    column_values_free(&roots);
}

static bool is_variant_part(const struct json *json)
{
    return part_has_type(json, AUTO_PART_TYPE) &&
           (json_get_bool(json, "isVariantType", false) ||
            (value_type_parse(json_get_string(json, "logicalType", "")) & VALUE_ARRAYS) != 0);
}

const struct part_kind variant_part = {
    .is_described = is_variant_part,
    .keys = auto_part_keys,
    .parse = variant_part_parse,
    .read = variant_part_read,
    .check_index = variant_part_check,
};
