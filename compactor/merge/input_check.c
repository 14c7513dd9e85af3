#include "compactor/merge/input_check.h"

#include "common/text.h"
#include "segment/loss/inference.h"

static bool has_aggregator(const struct json *metadata, const char *name)
{
    JSON_EACH(aggregator, json_get(metadata, "aggregators")) {
        if (text_equal(json_get_string(aggregator, "name", NULL), name))
            return true;
    }
    return false;
}

static struct known_column describe_column(const struct column_info *column, const struct json *metadata,
                                           struct arena *arena)
{
    const struct column_schema *schema = &column->schema;
    if (!schema->is_dimension)
        return (struct known_column){
            .name = schema->name, .is_metric = true, .lacks_aggregator = !has_aggregator(metadata, schema->name)};
    if (column->unsupported != NULL)
        return (struct known_column){.name = schema->name};
    /* It holds no value, but Druid's task takes its type all the same. */
    if (column->is_null_only)
        return (struct known_column){
            .name = schema->name, .type = known_type_name(column->query_type, arena), .is_null_only = true};
    const char *value_type = known_type_name(column_type_name(schema), arena);
    return (struct known_column){
        .name = schema->name,
        .type = schema->is_auto && !schema->is_cast ? DIMENSION_AUTO : value_type,
        .value_type = value_type,
        .has_lists = column->is_multi_value,
        .is_null_only = schema->is_auto && schema->type == COLUMN_STRING && column->cardinality <= 1,
    };
}

/* Nothing is known of a segment without metadata. Neither the merge nor Druid infers anything from one. */
static struct input_schema describe_input(const struct segment_info *info, struct arena *arena)
{
    if (info->metadata == NULL)
        return (struct input_schema){0};
    const struct json *granularity = json_get(info->metadata, "queryGranularity");
    struct input_schema schema = {
        .columns = arena_alloc(arena, info->column_count, sizeof *schema.columns),
        .has_all_columns = true,
        .lacks_query_granularity = granularity == NULL,
        .query_granularity.kind = GRANULARITY_NONE,
    };
    struct error ignored;
    schema.has_query_granularity =
        granularity == NULL || granularity_parse(granularity, &schema.query_granularity, &ignored);
    for (size_t i = 1; i < info->column_count; i++)
        schema.columns[schema.column_count++] = describe_column(&info->columns[i], info->metadata, arena);
    input_schema_sort(&schema);
    return schema;
}

bool input_check_inference(const struct compaction_spec *spec, const struct input *inputs, size_t count,
                           struct error *err)
{
    if (!inference_is_needed(spec))
        return true;
    struct arena arena = {0};
    struct input_schema *schemas = arena_alloc(&arena, count, sizeof *schemas);
    struct inferred_input *described = arena_alloc(&arena, count, sizeof *described);
    for (size_t i = 0; i < count; i++) {
        schemas[i] = describe_input(segment_reader_info(inputs[i].reader), &arena);
        described[i] = (struct inferred_input){inputs[i].id, inputs[i].interval, &schemas[i]};
    }
    bool ok = inference_check(spec, described, count, err);
    arena_free(&arena);
    return ok;
}
