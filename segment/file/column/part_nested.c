/* An auto column's layout follows from the values of its one segment, and not from what it was declared as. */
#include "segment/file/column/part_nested.h"

#include "common/pager.h"

static const char *const dictionary_suffixes[GLOBAL_SECTION_COUNT] = {
    [GLOBAL_STRINGS] = ".__stringDictionary",
    [GLOBAL_LONGS] = ".__longDictionary",
    [GLOBAL_DOUBLES] = ".__doubleDictionary",
    [GLOBAL_ARRAYS] = ".__arrayDictionary",
};

bool nested_part_start(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    column->info->schema.type = COLUMN_NESTED;
    column->nested = arena_alloc(part->context.arena, 1, sizeof *column->nested);
    if (column->parent == NULL)
        return true;
    if (column->parent->kind != column->kind || column->parent->info->unsupported != NULL)
        return error_set(err, ERROR_CORRUPT, "it is of another kind than in the base table");
    *column->nested = *column->parent->nested;
    column->info->dictionary_bytes = column->parent->info->dictionary_bytes;
    return true;
}

bool nested_part_parse_dictionary(struct part_input *part, struct slice base, struct error *err)
{
    struct stored_column *column = part->column;
    if (column->parent != NULL)
        return true;
    for (enum global_section section = 0; section < GLOBAL_SECTION_COUNT; section++) {
        struct cursor in;
        if (!part_open_entry(part, base, dictionary_suffixes[section], &in, err) ||
            !global_dictionary_parse(&in, &part->context, section, &column->nested->dictionary, err))
            return error_wrap(err, "dictionary");
    }
    const struct stored_global_dictionary *dictionary = &column->nested->dictionary;
    size_t number_bytes = dictionary->longs.size + dictionary->doubles.size;
    column->info->dictionary_bytes += dictionary->heap_bytes;
    column->info->pageable_dictionary_bytes = number_bytes >= PAGED_PIECE_LEAST_BYTES ? (int64_t)number_bytes : 0;
    return true;
}

void nested_part_write_dictionary(const struct part_output *part)
{
    const struct global_dictionary *dictionary = &part->values->nested->dictionary;
    for (enum global_section section = 0; part->parent == NULL && section < GLOBAL_SECTION_COUNT; section++) {
        struct buffer *out = part_add_entry(part, dictionary_suffixes[section]);
        if (section == GLOBAL_STRINGS)
            part_put_dictionary(part, &dictionary->strings, auto_part_format(part)->dictionary);
        else
            global_dictionary_write(dictionary, section, out);
    }
}

/* False if only a json column can hold the rows. */
static bool find_root_types(const struct part_output *part, unsigned *types)
{
    const struct nested_values *nested = part->values->nested;
    if (nested->documents != NULL && part->spec->keeps_documents)
        return false;
    for (size_t row = 0; row < part->values->row_count; row++)
        if (nested_is_structured(nested, row))
            return false;
    *types = value_types_settle(nested_root_types(nested, part->values->row_count));
    return true;
}

static void write_scalars(struct part_output part, struct column_schema *schema)
{
    struct dictionary dictionary;
    struct column_values values = {.row_count = part.values->row_count};
    nested_to_scalars(part.values->nested, schema->logical_type, &dictionary, &values);
    schema->type = value_type_to_column(schema->logical_type);
    schema->logical_type = VALUE_NULL;
    part.dictionary = &dictionary;
    part.values = &values;
    auto_part.write(&part);
    dictionary_free(&dictionary);
    column_values_free(&values);
}

static void nested_part_write(const struct part_output *given)
{
    struct column_schema schema = *given->schema;
    struct part_output part = *given;
    part.schema = &schema;
    unsigned types = 0;
    if (part.parent == NULL && !schema.is_cast) {
        bool is_flat = find_root_types(given, &types);
        schema.logical_type = is_flat ? value_types_widest(types) : VALUE_NULL;
        schema.is_variant = is_flat && (types & (types - 1)) != 0;
    }
    if (column_is_json(&schema))
        json_part_write(&part);
    else if (schema.is_variant || (schema.logical_type & VALUE_ARRAYS) != 0)
        variant_part_write(&part, types);
    else
        write_scalars(part, &schema);
}

static bool is_nested(const struct column_schema *schema)
{
    return schema->type == COLUMN_NESTED;
}

const struct part_kind nested_part = {.is_wanted = is_nested, .write = nested_part_write};
