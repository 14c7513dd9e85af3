/* Hands a column to the code for its kind of part. */
#include "common/text.h"
#include "segment/file/column/part_nested.h"

#include <assert.h>

/* The first that fits is taken. */
static const struct part_kind *const part_kinds[] = {
    &string_part,  &null_part, &number_part,   &nested_part,  &json_part,
    &variant_part, &auto_part, &old_json_part, &complex_part,
};

static bool check_keys(const struct json *json, const char *const *known, struct error *err)
{
    return manifest_check_keys(json, known, err) || error_wrap(err, "its descriptor");
}

static const char *query_type_of(const struct json *part, const char *value_type, struct arena *arena)
{
    const char *complex_name = json_get_string(part, "typeName", NULL);
    if (complex_name != NULL)
        return arena_printf(arena, "COMPLEX<%s>", complex_name);
    return arena_strdup(arena, json_get_string(part, "logicalType", value_type));
}

static bool parse_part(struct part_input *part, const struct json *descriptor, struct error *err)
{
    static const char *const keys[] = {"valueType", "hasMultipleValues", "parts", NULL};
    const struct json *parts = json_get(descriptor, "parts");
    part->json = json_at(parts, 0);
    const char *type = json_get_string(part->json, "type", NULL);
    const char *value_type = json_get_string(descriptor, "valueType", NULL);
    if (type == NULL || value_type == NULL)
        return error_set(err, ERROR_CORRUPT, "its descriptor gives no type");
    part->column->info->query_type = query_type_of(part->json, value_type, part->context.arena);
    if (json_count(parts) > 1)
        return error_set(err, ERROR_UNSUPPORTED, "it has several parts");
    for (size_t i = 0; i < COUNT_OF(part_kinds); i++) {
        const struct part_kind *kind = part_kinds[i];
        if (kind->is_described == NULL || !kind->is_described(part->json) ||
            (kind == &null_part && !text_equal(value_type, "STRING")))
            continue;
        part->column->kind = kind;
        return check_keys(descriptor, keys, err) && check_keys(part->json, kind->keys, err) && kind->parse(part, err);
    }
    return error_set(err, ERROR_UNSUPPORTED, "it is a %s column in the unknown format \"%s\"", value_type, type);
}

bool stored_column_parse(const struct parse_context *context, struct stored_column *column,
                         struct last_descriptor *last, struct error *err)
{
    struct column_info *info = column->info;
    struct part_input part = {.context = *context, .column = column};
    const char *entry_name = arena_printf(context->arena, "%s%s", context->prefix, info->schema.name);
    if (!part_open_entry(&part, slice_of_text(entry_name), "", &part.in, err))
        return false;
    struct last_descriptor own = {0};
    const struct json *descriptor =
        container_read_descriptor(context->container, entry_name, &part.in, last != NULL ? last : &own, err);
    bool ok = descriptor != NULL && parse_part(&part, descriptor, err);
    json_free(own.json);
    if (!ok)
        return false;
    info->is_multi_value = id_layout_has_lists(column->ids.layout);
    info->cardinality = column->nested != NULL ? column->nested->dictionary.count : column->dictionary.count;
    info->unread_bytes += MAX_OF((int64_t)column->index.size_bytes - CONTAINER_FAULT_AROUND_BYTES, 0);
    info->dictionary_bytes += column->dictionary.heap_bytes;
    return true;
}

bool stored_column_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                        struct column_values *values, struct error *err)
{
    return column->kind->read(column, first_row, max_bytes, values, err);
}

bool stored_column_check_index(const struct stored_column *column, const struct column_values *values, size_t max_bytes,
                               struct error *err)
{
    return column->kind->check_index == NULL || column->kind->check_index(column, values, max_bytes, err);
}

void part_write(const struct part_output *part)
{
    size_t i = 0;
    while (part_kinds[i]->is_wanted == NULL || !part_kinds[i]->is_wanted(part->schema)) {
        i++;
        assert(i < COUNT_OF(part_kinds));
    }
    part_kinds[i]->write(part);
}
