/* The half of an output schema that the task states; output_schema_infer.c has the other. */
#include "compactor/merge/output_schema.h"

#include "common/text.h"
#include "compactor/merge/auto_dimension.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const list_handling_names[] = {
    [LISTS_SORTED_ARRAY] = "SORTED_ARRAY", [LISTS_SORTED_SET] = "SORTED_SET", [LISTS_ARRAY] = "ARRAY"};

static const char *const dimension_type_names[] = {
    [COLUMN_STRING] = "string", [COLUMN_LONG] = "long", [COLUMN_FLOAT] = "float", [COLUMN_DOUBLE] = "double"};

const char *dimension_type_name(const struct column_schema *schema)
{
    if (schema->is_spatial)
        return "spatial";
    return dimension_type_names[schema->type];
}

const char *list_handling_name(enum list_handling handling)
{
    return list_handling_names[handling];
}

struct output_column *output_column_find(const struct output_column_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].schema.name, name))
            return &list->items[i];
    return NULL;
}

int output_column_compare(const void *left, const void *right)
{
    const struct output_column *a = left, *b = right;
    return slice_compare(slice_of_text(a->schema.name), slice_of_text(b->schema.name));
}

/* Declines an object that sets any key but the known ones. Null, false and empty values set nothing. */
static bool check_known_keys(const struct json *object, const char *const *known, size_t count, struct error *err)
{
    JSON_EACH(member, object) {
        bool is_empty = (json_is_array(member) || json_is_object(member)) && json_first(member) == NULL;
        if (json_key(member) != NULL && !json_is_null(member) && !json_is_false(member) && !is_empty &&
            text_find(json_key(member), known, count) < 0)
            return error_set(err, ERROR_UNSUPPORTED, "the setting \"%s\" is not supported", json_key(member));
    }
    return true;
}

static bool read_dimension_type(const struct json *json, const struct index_spec *index_spec,
                                struct column_schema *schema, struct error *err)
{
    const char *name = json_get_string(json, "type", "string");
    if (text_equal(name, "auto") || text_equal(name, "json"))
        return auto_dimension_read(json, index_spec, schema, err);
    schema->is_spatial = text_equal(name, "spatial");
    if (schema->is_spatial) {
        schema->has_bitmaps = true;
        return true;
    }
    int type = text_find(name, dimension_type_names, COUNT_OF(dimension_type_names));
    if (type < 0)
        return error_set(err, ERROR_UNSUPPORTED, "the type \"%s\" is not supported", name);
    schema->type = (enum column_type)type;
    schema->has_bitmaps = type == COLUMN_STRING && json_get_bool(json, "createBitmapIndex", true);
    JSON_EACH(setting, json_get(json, "columnFormatSpec")) {
        if (!json_is_null(setting))
            return error_set(err, ERROR_UNSUPPORTED, "its columnFormatSpec is not supported");
    }
    return true;
}

static bool read_dimension(const struct json *json, const struct index_spec *index_spec, struct output_column *column,
                           struct error *err)
{
    static const char *const known[] = {"type",       "name", "multiValueHandling", "createBitmapIndex",
                                        "castToType", "dims", "columnFormatSpec",   "formatVersion"};
    const char *name = json_is_string(json) ? json_text(json) : json_get_string(json, "name", "");
    *column = (struct output_column){.schema = {.name = name, .is_dimension = true}, .asked = json};
    if (!check_known_keys(json, known, COUNT_OF(known), err) ||
        !read_dimension_type(json, index_spec, &column->schema, err))
        return error_wrap(err, "dimension \"%s\"", name);
    int lists = text_find(json_get_string(json, "multiValueHandling", "SORTED_ARRAY"), list_handling_names,
                          COUNT_OF(list_handling_names));
    bool is_time = text_equal(name, TIME_COLUMN);
    if (lists < 0 || name[0] == '\0' || (is_time && (column->schema.type != COLUMN_LONG || column->schema.is_auto)))
        return error_set(err, ERROR_UNSUPPORTED, "dimension \"%s\": its name, type or multiValueHandling is not valid",
                         name);
    if (column->schema.is_spatial)
        column->coordinates = json_get(json, "dims");
    else if (column->schema.type == COLUMN_STRING && !column->schema.is_auto)
        column->lists = (enum list_handling)lists;
    column->schema.is_dimension = !is_time;
    return true;
}

static bool read_dimensions(struct output_schema *schema, const struct json *spec, struct error *err)
{
    static const char *const known[] = {"dimensions", "forceSegmentSortByTime", "useSchemaDiscovery",
                                        "includeAllDimensions"};
    if (spec == NULL)
        return true;
    if (!check_known_keys(spec, known, COUNT_OF(known), err))
        return error_wrap(err, "dimensionsSpec");
    struct output_column_list *keys = &schema->keys;
    JSON_EACH(dimension, json_get(spec, "dimensions")) {
        if (!read_dimension(dimension, &schema->index_spec, LIST_PUSH(keys), err))
            return false;
    }
    schema->discovers = keys->count == 0 || json_get_bool(spec, "useSchemaDiscovery", false) ||
                        json_get_bool(spec, "includeAllDimensions", false);

    const struct output_column *time = output_column_find(keys, TIME_COLUMN);
    schema->lists_time = time != NULL;
    if (json_get_bool(spec, "forceSegmentSortByTime", true) ? time != NULL && time != keys->items : time == NULL)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the place of __time in dimensionsSpec contradicts forceSegmentSortByTime");
    if (time == NULL) {
        (void)LIST_PUSH(keys);
        memmove(keys->items + 1, keys->items, (keys->count - 1) * sizeof *keys->items);
        keys->items[0] = OUTPUT_COLUMN_TIME;
    }
    return true;
}

static bool read_metrics(struct output_schema *schema, const struct json *spec, struct error *err)
{
    /* Druid takes "true" and 1 for true. Taken for false, they would turn every count into 1. */
    if (spec != NULL && schema->spec->preservation == METRICS_UNCLEAR)
        return error_set(err, ERROR_UNSUPPORTED, "preserveExistingMetrics must be true or false, without quotes");
    schema->keeps_metrics = spec == NULL || schema->spec->preservation == METRICS_PRESERVED;
    JSON_EACH(json, spec) {
        struct output_column *metric = LIST_PUSH(&schema->metrics);
        if (!aggregator_accept(json, &metric->aggregator, err))
            return false;
        metric->schema = aggregator_column(&metric->aggregator);
    }
    return true;
}

static bool read_transform(struct output_schema *schema, const struct json *spec, struct error *err)
{
    static const char *const known[] = {"filter"};
    if (!check_known_keys(spec, known, COUNT_OF(known), err))
        return error_wrap(err, "transformSpec");
    if (json_get(spec, "filter") == NULL)
        return true;
    schema->filter = row_filter_prepare(filter_read(json_get(spec, "filter"), &schema->arena), &schema->arena, err);
    return schema->filter != NULL;
}

static void make_partition_rule(struct output_schema *schema)
{
    const struct partitions_spec *spec = &schema->spec->partitions;
    struct partition_rule *rule = &schema->partitions;
    int64_t full_rows = partitions_spec_full_rows(spec);
    if (spec->kind == PARTITIONING_DYNAMIC)
        full_rows = MIN_OF(full_rows, spec->max_total_rows);
    *rule = (struct partition_rule){
        .kind = spec->kind,
        .rows_per_segment = MIN_OF(full_rows, INT32_MAX),
        .rounds_up = spec->kind == PARTITIONING_HASHED ? !schema->spec->has_sub_tasks : spec->target_rows == 0,
        .bucket_count = spec->shard_count,
        .assumes_grouped = spec->assumes_grouped,
        .dimensions = arena_alloc(&schema->arena, spec->dimension_count, sizeof *rule->dimensions),
        .dimension_count = spec->dimension_count,
        .json = partitions_spec_to_state(spec),
    };
    for (size_t i = 0; i < spec->dimension_count; i++)
        rule->dimensions[i] = partitions_spec_dimension(spec, i);
}

bool output_schema_read(struct output_schema *schema, const struct compaction_spec *spec, struct interval span,
                        struct error *err)
{
    *schema = (struct output_schema){
        .spec = spec,
        .segment_granularity =
            spec->has_segment_granularity ? spec->segment_granularity : granularity_of_interval(span),
        .query_granularity = spec->query_granularity,
        .rollup = spec->rollup,
    };
    make_partition_rule(schema);
    if (spec->base_table != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "a baseTable is not supported");
    return index_spec_parse(spec->index_spec, &schema->index_spec, err) &&
           read_dimensions(schema, spec->dimensions_spec, err) && read_metrics(schema, spec->metrics_spec, err) &&
           read_transform(schema, spec->transform_spec, err) &&
           projections_read(&schema->projections, spec->projections, err);
}

void output_schema_note_damage(struct output_schema *schema, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (schema->damage == NULL)
        schema->damage = arena_strdup(&schema->arena, text);
}

void output_schema_free(struct output_schema *schema)
{
    for (size_t i = 0; i < schema->metrics.count; i++)
        aggregator_free(&schema->metrics.items[i].aggregator);
    mem_free(schema->metrics.items);
    mem_free(schema->keys.items);
    json_free(schema->partitions.json);
    projections_free(&schema->projections);
    arena_free(&schema->arena);
}
