#include "compactor/merge/auto_dimension.h"

#include "common/map.h"
#include "common/text.h"
#include "compactor/merge/column/nested_convert.h"

#include <strings.h>

enum {
    JSON_FORMAT_VERSION = 5
};

static void set_type(struct column_schema *schema, enum value_type type, bool is_nested)
{
    schema->type = is_nested ? COLUMN_NESTED : value_type_to_column(type);
    schema->logical_type = is_nested ? type : VALUE_NULL;
}

/* Of a column that is not complex. VALUE_NULL for json. */
static enum value_type type_of(const struct column_schema *schema)
{
    return schema->type == COLUMN_NESTED ? schema->logical_type : value_type_of_column(schema->type);
}

static bool read_cast(const char *name, struct column_schema *schema, struct error *err)
{
    enum value_type type = strcasecmp(name, "FLOAT") == 0          ? VALUE_DOUBLE
                           : strcasecmp(name, "ARRAY<FLOAT>") == 0 ? VALUE_DOUBLE_ARRAY
                                                                   : value_type_parse(name);
    schema->is_cast = true;
    set_type(schema, type, (type & VALUE_ARRAYS) != 0);
    return type != VALUE_NULL || error_set(err, ERROR_UNSUPPORTED, "the castToType \"%s\" is not supported", name);
}

bool auto_dimension_read(const struct json *json, const struct index_spec *index_spec, struct column_schema *schema,
                         struct error *err)
{
    schema->is_auto = schema->has_format = true;
    schema->format = index_spec->auto_columns;
    if (!auto_column_spec_parse(json_get(json, "columnFormatSpec"), &schema->format, err))
        return error_wrap(err, "columnFormatSpec");
    if (text_equal(json_get_string(json, "type", NULL), "json"))
        return json_get_int64(json, "formatVersion", JSON_FORMAT_VERSION) == JSON_FORMAT_VERSION ||
               error_set(err, ERROR_UNSUPPORTED, "only the formatVersion %d is supported", JSON_FORMAT_VERSION);
    return json_get(json, "castToType") == NULL || read_cast(json_get_string(json, "castToType", ""), schema, err);
}

/* What the inputs hold under one name. */
struct held_types {
    unsigned types; /* but for json */
    bool has_variant;
    const struct input *with_json; /* may be NULL */
    bool has_documents;
    bool has_new_spelling;
};

static struct held_types find_types(const char *name, const struct input *const *inputs, size_t count)
{
    struct held_types held = {0};
    for (size_t i = 0; i < count; i++) {
        const struct column_info *column = segment_reader_find(inputs[i]->reader, name);
        if (column == NULL || column_holds_only_nulls(column))
            continue;
        held.types |= type_of(&column->schema) | (column->is_multi_value ? VALUE_STRING_ARRAY : 0);
        held.has_variant |= column->schema.is_variant;
        if (column_is_json(&column->schema)) {
            held.with_json = inputs[i];
            held.has_documents |= !column->schema.format.lacks_documents;
            held.has_new_spelling |= !column->schema.has_old_spelling;
        }
    }
    return held;
}

/* The inputs are all that tells which releases will read the outputs. */
static enum stated_since find_release(const struct input *const *inputs, size_t count)
{
    enum stated_since newest = STATED_NEVER;
    for (size_t i = 0; i < count; i++) {
        const struct segment_info *info = segment_reader_info(inputs[i]->reader);
        for (size_t c = 0; c < info->column_count; c++)
            newest = MAX_OF(newest, info->columns[c].schema.format.stated_since);
    }
    return newest;
}

/* A cast that only the first input declares stays if it changes nothing. */
static bool settle_type(struct output_column *key, const struct held_types *held, struct error *err)
{
    struct column_schema *schema = &key->schema;
    if (schema->is_cast && key->asked != NULL) {
        return held->with_json == NULL ||
               error_set(err, ERROR_UNSUPPORTED, "column \"%s\" is json in segment %s, which castToType can't convert",
                         schema->name, held->with_json->id);
    }
    bool is_mixed = held->with_json != NULL || held->has_variant;
    if (schema->is_cast && !is_mixed && (held->types & ~(unsigned)type_of(schema)) == 0)
        return true;
    enum value_type widest = held->with_json != NULL ? VALUE_NULL : value_types_widest(held->types);
    schema->is_cast = false;
    schema->is_variant = held->has_variant || (held->types & (held->types - 1)) != 0;
    set_type(schema, widest, is_mixed || schema->is_variant || (widest & VALUE_ARRAYS) != 0);
    return true;
}

/* As in Druid, a column that the config does not list keeps the format of the first input that has it. */
static bool settle_format(const struct output_schema *output, struct output_column *key, const struct held_types *held,
                          enum stated_since release, struct error *err)
{
    struct column_schema *schema = &key->schema;
    if (!schema->has_format)
        schema->format = output->index_spec.auto_columns;
    else if (key->asked == NULL && held->has_documents)
        schema->format.lacks_documents = false;
    schema->has_format = true;
    schema->format.stated_since = release;
    schema->has_old_spelling = held->with_json != NULL && !held->has_new_spelling;
    return held->with_json == NULL || auto_column_spec_needs(&schema->format) <= release ||
           error_set(err, ERROR_UNSUPPORTED,
                     "column \"%s\": the release of Druid that wrote it can't read what its columnFormatSpec asks for",
                     schema->name);
}

bool auto_dimensions_settle(struct output_schema *schema, const struct input *const *inputs, size_t count,
                            struct error *err)
{
    enum stated_since release = find_release(inputs, count);
    for (size_t i = 0; i < schema->keys.count; i++) {
        struct output_column *key = &schema->keys.items[i];
        if (!key->schema.is_auto)
            continue;
        struct held_types held = find_types(key->schema.name, inputs, count);
        if (!settle_type(key, &held, err) || !settle_format(schema, key, &held, release, err))
            return false;
    }
    return true;
}

/* `key` is what Druid's task makes the column: as the config lists it, or else as the first input has it. */
static void note_column_damage(struct output_schema *schema, const struct column_schema *key, bool is_asked,
                               const struct column_schema *stored)
{
    const char *name = stored->name;
    bool is_open = key->is_auto && !key->is_cast;
    if (column_is_json(stored) && !is_open)
        output_schema_note_damage(schema, "turn the json of column \"%s\" into %s", name,
                                  key->type == COLUMN_STRING && !key->is_auto ? "Java's debugging text" : "nulls");
    else if (column_is_json(stored) && !is_asked && key->format.lacks_documents && !stored->format.lacks_documents)
        output_schema_note_damage(schema, "throw away the raw json of column \"%s\"", name);
    else if (stored->is_variant && (stored->logical_type & VALUE_SCALARS) != 0 && is_open)
        output_schema_note_damage(schema, "turn every number of column \"%s\" into a %s", name,
                                  stored->logical_type == VALUE_STRING ? "string" : "double");
    else if (key->is_cast && !is_asked && type_of(stored) != type_of(key))
        output_schema_note_damage(schema, "cast all of column \"%s\" to %s", name, column_type_name(key));
}

void auto_dimensions_note_damage(struct output_schema *schema, const struct input *const *inputs, size_t count)
{
    struct map keys = {0}; /* of struct column_schema */
    for (size_t i = 0; i < schema->keys.count; i++) {
        struct column_schema *key = &schema->keys.items[i].schema;
        map_put(&keys, key->name, strlen(key->name), key);
    }
    struct map firsts = {0}; /* likewise */
    for (size_t i = 0; i < count; i++) {
        const struct segment_info *info = segment_reader_info(inputs[i]->reader);
        for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++) {
            const struct column_schema *stored = &column->schema;
            size_t size = strlen(stored->name);
            if (!stored->is_dimension || column->unsupported != NULL)
                continue;
            if (map_get(&firsts, stored->name, size) == NULL)
                map_put(&firsts, stored->name, size, (void *)stored);
            const struct column_schema *asked = map_get(&keys, stored->name, size);
            if (!column_holds_only_nulls(column) && (asked != NULL || keys.count == 0 || schema->discovers))
                note_column_damage(schema, asked != NULL ? asked : map_get(&firsts, stored->name, size), asked != NULL,
                                   stored);
        }
    }
    map_free(&keys);
    map_free(&firsts);
}

bool auto_dimension_convert(const struct column_schema *key, struct vector *vector, struct error *err)
{
    if (key->is_cast)
        return vector_cast(vector, type_of(key), err);
    return vector_convert(vector, key->type, CONVERT_AS_DIMENSION, err) &&
           (key->type != COLUMN_NESTED || nested_fit(&vector->values, key, err));
}
