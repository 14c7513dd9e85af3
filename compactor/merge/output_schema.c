/* The half of an output schema that the task states; output_schema_infer.c has the other. */
#include "compactor/merge/output_schema.h"

#include "common/text.h"

enum {
    DEFAULT_ROWS_PER_SEGMENT = 5000000,
};

static const char *const list_handling_names[] = {
    [LISTS_SORTED_ARRAY] = "SORTED_ARRAY", [LISTS_SORTED_SET] = "SORTED_SET", [LISTS_ARRAY] = "ARRAY"};

static const char *const dimension_type_names[] = {
    [COLUMN_STRING] = "string", [COLUMN_LONG] = "long", [COLUMN_FLOAT] = "float", [COLUMN_DOUBLE] = "double"};

const char *dimension_type_name(const struct column_schema *schema)
{
    return schema->is_auto ? "auto" : dimension_type_names[schema->type];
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

static bool read_dimension_type(const struct json *json, struct column_schema *schema, struct error *err)
{
    const char *name = json_get_string(json, "type", "string");
    schema->is_auto = text_equal(name, "auto");
    if (schema->is_auto) {
        schema->is_cast = json_get(json, "castToType") != NULL;
        name = json_get_string(json, "castToType", schema->is_cast ? "" : "string");
    }
    int type = text_find(name, dimension_type_names, COUNT_OF(dimension_type_names));
    if (type < 0)
        return error_set(err, ERROR_UNSUPPORTED, "the type \"%s\" is not supported", name);
    schema->type = schema->is_auto && type == COLUMN_FLOAT ? COLUMN_DOUBLE : (enum column_type)type;
    schema->has_bitmaps = type == COLUMN_STRING && !schema->is_auto && json_get_bool(json, "createBitmapIndex", true);
    return true;
}

static bool read_dimension(const struct json *json, struct output_column *column, struct error *err)
{
    static const char *const known[] = {"type", "name", "multiValueHandling", "createBitmapIndex", "castToType"};
    const char *name = json_is_string(json) ? json_text(json) : json_get_string(json, "name", "");
    *column = (struct output_column){.schema = {.name = name, .is_dimension = true}};
    if (!check_known_keys(json, known, COUNT_OF(known), err) || !read_dimension_type(json, &column->schema, err))
        return error_wrap(err, "dimension \"%s\"", name);
    int lists = text_find(json_get_string(json, "multiValueHandling", "SORTED_ARRAY"), list_handling_names,
                          COUNT_OF(list_handling_names));
    bool is_time = text_equal(name, TIME_COLUMN);
    if (lists < 0 || name[0] == '\0' || (is_time && (column->schema.type != COLUMN_LONG || column->schema.is_auto)))
        return error_set(err, ERROR_UNSUPPORTED, "dimension \"%s\": its name, type or multiValueHandling is not valid",
                         name);
    if (column->schema.type == COLUMN_STRING && !column->schema.is_auto)
        column->lists = (enum list_handling)lists;
    column->schema.is_dimension = !is_time;
    return true;
}

static bool read_dimensions(struct output_schema *schema, const struct json *spec, struct error *err)
{
    static const char *const known[] = {"dimensions", "forceSegmentSortByTime"};
    if (spec == NULL)
        return true;
    if (!check_known_keys(spec, known, COUNT_OF(known), err))
        return error_wrap(err, "dimensionsSpec");
    struct output_column_list *keys = &schema->keys;
    JSON_EACH(dimension, json_get(spec, "dimensions")) {
        if (!read_dimension(dimension, LIST_PUSH(keys), err))
            return false;
    }
    if (keys->count == 0)
        return error_set(err, ERROR_UNSUPPORTED,
                         "a dimensionsSpec with no dimensions asks for discovery, which is not supported");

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

static bool read_metrics(struct output_schema *schema, const struct json *spec, const struct json *tuning,
                         struct error *err)
{
    const struct json *appendable = json_get(tuning, "appendableIndexSpec");
    const struct json *preserve = json_get(appendable, "preserveExistingMetrics");
    /* Druid takes "true" and 1 for true. Taken for false, they would turn every count into 1. */
    if (spec != NULL && preserve != NULL && !json_is_bool(preserve))
        return error_set(err, ERROR_UNSUPPORTED, "preserveExistingMetrics must be true or false, without quotes");
    schema->keeps_metrics = spec == NULL || appendable == NULL || json_is_true(preserve);
    JSON_EACH(json, spec) {
        struct output_column *metric = LIST_PUSH(&schema->metrics);
        if (!aggregator_accept(json, &metric->aggregator, err))
            return false;
        metric->schema = aggregator_column(&metric->aggregator);
    }
    return true;
}

static bool read_granularities(struct output_schema *schema, const struct json *spec, struct interval span,
                               struct error *err)
{
    const struct json *segment = json_get(spec, "segmentGranularity"), *query = json_get(spec, "queryGranularity");
    schema->rollup = json_get_bool(spec, "rollup", false);
    if (segment == NULL)
        schema->segment_granularity = granularity_of_interval(span);
    return (segment == NULL || granularity_parse(segment, &schema->segment_granularity, err)) &&
           (query == NULL || granularity_parse(query, &schema->query_granularity, err));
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

/* Druid reads -1 as unset. */
static int64_t positive_or(const struct json *spec, const char *key, int64_t fallback)
{
    int64_t value = json_get_int64(spec, key, 0);
    return value > 0 ? value : fallback;
}

static void set_positive_or_null(struct json *json, const char *key, int64_t value)
{
    json_set(json, key, value > 0 ? json_new_int64(value) : NULL);
}

static void read_dynamic(struct partition_rule *rule, const struct json *spec)
{
    int64_t max_rows = positive_or(spec, "maxRowsPerSegment", DEFAULT_ROWS_PER_SEGMENT);
    int64_t max_total_rows = positive_or(spec, "maxTotalRows", INT64_MAX);
    rule->kind = PARTITIONING_DYNAMIC;
    rule->rows_per_segment = MIN_OF(MIN_OF(max_rows, max_total_rows), INT32_MAX);
    json_set_int64(rule->json, "maxRowsPerSegment", max_rows);
    json_set_int64(rule->json, "maxTotalRows", max_total_rows);
}

static bool read_partition_dimensions(struct output_schema *schema, const struct json *spec, struct error *err)
{
    struct partition_rule *rule = &schema->partitions;
    const struct json *names = json_get(spec, "partitionDimensions");
    rule->dimensions = arena_alloc(&schema->arena, json_count(names) + 1, sizeof *rule->dimensions);
    if (text_equal(json_get_string(spec, "type", NULL), "single_dim")) {
        rule->dimensions[rule->dimension_count++] = json_get_string(spec, "partitionDimension", NULL);
        json_set_string(rule->json, "partitionDimension", rule->dimensions[0]);
    } else {
        JSON_EACH(name, names) {
            rule->dimensions[rule->dimension_count++] = json_string(name);
        }
        json_set(rule->json, "partitionDimensions", names != NULL ? json_copy(names) : json_new_array());
    }
    for (size_t i = 0; i < rule->dimension_count; i++)
        if (rule->dimensions[i] == NULL)
            return error_set(err, ERROR_UNSUPPORTED, "a partition dimension has no name");
    return true;
}

static bool read_hashed(struct output_schema *schema, const struct json *spec, const struct json *tuning,
                        struct error *err)
{
    struct partition_rule *rule = &schema->partitions;
    const char *function = json_get_string(spec, "partitionFunction", "murmur3_32_abs");
    if (!text_equal(function, "murmur3_32_abs"))
        return error_set(err, ERROR_UNSUPPORTED, "the partitionFunction \"%s\" is not supported", function);
    rule->kind = PARTITIONING_HASHED;
    rule->bucket_count = positive_or(spec, "numShards", 0);
    if (rule->bucket_count == 0)
        rule->rows_per_segment =
            positive_or(spec, "maxRowsPerSegment", positive_or(spec, "targetRowsPerSegment", DEFAULT_ROWS_PER_SEGMENT));
    rule->rounds_up = json_get_int64(tuning, "maxNumConcurrentSubTasks", 1) < 2;

    set_positive_or_null(rule->json, "numShards", rule->bucket_count);
    bool ok = read_partition_dimensions(schema, spec, err);
    json_set_string(rule->json, "partitionFunction", function);
    set_positive_or_null(rule->json, "maxRowsPerSegment", rule->rows_per_segment);
    return ok;
}

static bool read_range(struct output_schema *schema, const struct json *spec, struct error *err)
{
    struct partition_rule *rule = &schema->partitions;
    int64_t target_rows = positive_or(spec, "targetRowsPerSegment", 0),
            max_rows = positive_or(spec, "maxRowsPerSegment", 0);
    rule->kind = PARTITIONING_RANGE;
    rule->rounds_up = target_rows == 0;
    rule->rows_per_segment = MIN_OF(rule->rounds_up ? max_rows : target_rows, INT32_MAX);
    rule->assumes_grouped = json_get_bool(spec, "assumeGrouped", false);

    set_positive_or_null(rule->json, "targetRowsPerSegment", target_rows);
    set_positive_or_null(rule->json, "maxRowsPerSegment", max_rows);
    if (!read_partition_dimensions(schema, spec, err))
        return false;
    json_set_bool(rule->json, "assumeGrouped", rule->assumes_grouped);
    if (rule->dimension_count == 0 || (target_rows == 0) == (max_rows == 0))
        return error_set(err, ERROR_UNSUPPORTED,
                         "range partitioning needs dimensions, and one of targetRowsPerSegment and maxRowsPerSegment");
    return true;
}

static bool read_partitions(struct output_schema *schema, const struct json *tuning, struct error *err)
{
    const struct json *spec = json_get(tuning, "partitionsSpec");
    const char *type = json_get_string(spec, "type", spec == NULL ? "dynamic" : "hashed");
    schema->partitions.json = json_new_object();
    json_set_string(schema->partitions.json, "type", type);
    if (text_equal(type, "hashed"))
        return read_hashed(schema, spec, tuning, err);
    if (text_equal(type, "range") || text_equal(type, "single_dim"))
        return read_range(schema, spec, err);
    if (!text_equal(type, "dynamic"))
        return error_set(err, ERROR_UNSUPPORTED, "the partitionsSpec \"%s\" is not supported", type);
    read_dynamic(&schema->partitions, spec != NULL ? spec : tuning);
    return true;
}

bool output_schema_read(struct output_schema *schema, const struct json *task, struct interval span, struct error *err)
{
    *schema = (struct output_schema){.task = task, .query_granularity.kind = GRANULARITY_NONE};
    const struct json *tuning = json_get(task, "tuningConfig");
    if (json_count(json_get(task, "projections")) > 0)
        return error_set(err, ERROR_UNSUPPORTED, "projections are not supported");
    if (json_get(task, "baseTable") != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "a baseTable is not supported");
    if (json_get_bool(json_get(task, "context"), "buildV10", false))
        return error_set(err, ERROR_UNSUPPORTED, "writing the v10 format is not supported");
    return read_granularities(schema, json_get(task, "granularitySpec"), span, err) &&
           read_dimensions(schema, json_get(task, "dimensionsSpec"), err) &&
           read_metrics(schema, json_get(task, "metricsSpec"), tuning, err) &&
           read_transform(schema, json_get(task, "transformSpec"), err) && read_partitions(schema, tuning, err) &&
           index_spec_parse(json_get(tuning, "indexSpec"), &schema->index_spec, err);
}

void output_schema_free(struct output_schema *schema)
{
    for (size_t i = 0; i < schema->metrics.count; i++)
        aggregator_free(&schema->metrics.items[i].aggregator);
    free(schema->metrics.items);
    free(schema->keys.items);
    json_free(schema->partitions.json);
    arena_free(&schema->arena);
}
