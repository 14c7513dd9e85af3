#include "segment/spec/compaction_spec.h"

#include "common/text.h"
#include "segment/spec/spec.h"

#define HASH_FUNCTION "murmur3_32_abs"

/* Druid reads -1 as unset. */
static int64_t positive_or(const struct json *json, const char *key, int64_t fallback)
{
    int64_t value = json_get_int64(json, key, 0);
    return value > 0 ? value : fallback;
}

/* A tuningConfig with no partitionsSpec has the same two keys. */
static void read_dynamic(const struct json *json, struct partitions_spec *spec)
{
    spec->kind = PARTITIONING_DYNAMIC;
    spec->max_rows = positive_or(json, "maxRowsPerSegment", SPEC_DEFAULT_ROWS);
    spec->max_total_rows = positive_or(json, "maxTotalRows", INT64_MAX);
}

static bool read_dimensions(struct partitions_spec *spec, struct error *err)
{
    spec->dimension_count = spec->is_single_dim ? 1 : json_count(json_get(spec->json, "partitionDimensions"));
    bool are_named = !spec->is_single_dim || partitions_spec_dimension(spec, 0) != NULL;
    JSON_EACH(name, json_get(spec->json, "partitionDimensions"))
        are_named &= json_is_string(name);
    return are_named || error_set(err, ERROR_UNSUPPORTED, "a partition dimension has no name");
}

static bool read_hashed(struct partitions_spec *spec, struct error *err)
{
    spec->kind = PARTITIONING_HASHED;
    spec->shard_count = positive_or(spec->json, "numShards", 0);
    if (spec->shard_count == 0)
        spec->max_rows = positive_or(spec->json, "maxRowsPerSegment",
                                     positive_or(spec->json, "targetRowsPerSegment", SPEC_DEFAULT_ROWS));
    const char *function = json_get_string(spec->json, "partitionFunction", HASH_FUNCTION);
    if (!text_equal(function, HASH_FUNCTION))
        return error_set(err, ERROR_UNSUPPORTED, "the partitionFunction \"%s\" is not supported", function);
    return read_dimensions(spec, err);
}

static bool read_range(struct partitions_spec *spec, struct error *err)
{
    spec->kind = PARTITIONING_RANGE;
    spec->target_rows = positive_or(spec->json, "targetRowsPerSegment", 0);
    spec->max_rows = positive_or(spec->json, "maxRowsPerSegment", 0);
    spec->assumes_grouped = json_get_bool(spec->json, "assumeGrouped", false);
    if (!read_dimensions(spec, err))
        return false;
    if (spec->dimension_count == 0 || (spec->target_rows == 0) == (spec->max_rows == 0))
        return error_set(err, ERROR_UNSUPPORTED,
                         "range partitioning needs dimensions, and one of targetRowsPerSegment and maxRowsPerSegment");
    return true;
}

bool partitions_spec_read(const struct json *json, struct partitions_spec *spec, struct error *err)
{
    static const char *const range_types[] = {"range", "single_dim", "dimension"};
    *spec = (struct partitions_spec){.json = json};
    const char *type = json_get_string(json, "type", json == NULL ? "dynamic" : "hashed");
    int range_type = text_find(type, range_types, COUNT_OF(range_types));
    spec->is_single_dim = range_type > 0;
    if (range_type >= 0)
        return read_range(spec, err);
    if (text_equal(type, "hashed"))
        return read_hashed(spec, err);
    read_dynamic(json, spec);
    return text_equal(type, "dynamic") ||
           error_set(err, ERROR_UNSUPPORTED, "the partitionsSpec \"%s\" is not supported", type);
}

const char *partitions_spec_dimension(const struct partitions_spec *spec, size_t index)
{
    return spec->is_single_dim ? json_get_string(spec->json, "partitionDimension", NULL)
                               : json_string(json_at(json_get(spec->json, "partitionDimensions"), index));
}

int64_t partitions_spec_full_rows(const struct partitions_spec *spec)
{
    return spec->target_rows > 0 ? spec->target_rows : spec->max_rows;
}

static void set_count(struct json *json, const char *key, int64_t count)
{
    json_set(json, key, count > 0 ? json_new_int64(count) : NULL);
}

static void set_dimensions(struct json *json, const struct partitions_spec *spec)
{
    const struct json *names = json_get(spec->json, "partitionDimensions");
    if (spec->is_single_dim)
        json_set_string(json, "partitionDimension", partitions_spec_dimension(spec, 0));
    else
        json_set(json, "partitionDimensions", names != NULL ? json_copy(names) : json_new_array());
}

struct json *partitions_spec_to_state(const struct partitions_spec *spec)
{
    struct json *json = json_new_object();
    switch (spec->kind) {
    case PARTITIONING_DYNAMIC:
        json_set_string(json, "type", "dynamic");
        set_count(json, "maxRowsPerSegment", spec->max_rows);
        set_count(json, "maxTotalRows", spec->max_total_rows);
        break;
    case PARTITIONING_HASHED:
        json_set_string(json, "type", "hashed");
        set_count(json, "numShards", spec->shard_count);
        set_dimensions(json, spec);
        json_set_string(json, "partitionFunction", HASH_FUNCTION);
        set_count(json, "maxRowsPerSegment", spec->max_rows);
        break;
    case PARTITIONING_RANGE:
        json_set_string(json, "type", spec->is_single_dim ? "single_dim" : "range");
        set_count(json, "targetRowsPerSegment", spec->target_rows);
        set_count(json, "maxRowsPerSegment", spec->max_rows);
        set_dimensions(json, spec);
        json_set_bool(json, "assumeGrouped", spec->assumes_grouped);
        break;
    }
    return json;
}

/* Where there is no appendableIndexSpec, as in a config, tamp's task gets one that preserves. */
static enum metrics_preservation read_preservation(const struct json *tuning)
{
    const struct json *appendable = json_get(tuning, "appendableIndexSpec");
    const struct json *preserve = json_get(appendable, "preserveExistingMetrics");
    if (preserve != NULL && !json_is_bool(preserve))
        return METRICS_UNCLEAR;
    return appendable == NULL || json_is_true(preserve) ? METRICS_PRESERVED : METRICS_RECOMPUTED;
}

bool compaction_spec_read(const struct json *json, struct compaction_spec *spec, struct error *err)
{
    const struct json *tuning = json_get(json, "tuningConfig") != NULL ? json_get(json, "tuningConfig") : json;
    const struct json *granularities = json_get(json, "granularitySpec");
    const struct json *segment = json_get(granularities, "segmentGranularity");
    const struct json *query = json_get(granularities, "queryGranularity");
    *spec = (struct compaction_spec){
        .has_segment_granularity = segment != NULL,
        .has_query_granularity = query != NULL,
        .has_rollup = json_get(granularities, "rollup") != NULL,
        .query_granularity.kind = GRANULARITY_NONE,
        .rollup = json_get_bool(granularities, "rollup", false),
        .preservation = read_preservation(tuning),
        .has_sub_tasks = json_get_int64(tuning, "maxNumConcurrentSubTasks", 1) > 1,
        .granularity_spec = granularities,
        .dimensions_spec = json_get(json, "dimensionsSpec"),
        .metrics_spec = json_get(json, "metricsSpec"),
        .transform_spec = json_get(json, "transformSpec"),
        .projections = json_get(json, "projections"),
        .base_table = json_get(json, "baseTable"),
        .index_spec = json_get(tuning, "indexSpec"),
    };
    if (!partitions_spec_read(json_get(tuning, "partitionsSpec"), &spec->partitions, err))
        return false;
    if (spec->partitions.json == NULL)
        read_dynamic(tuning, &spec->partitions);
    if (segment != NULL && !granularity_parse(segment, &spec->segment_granularity, err))
        return false;
    return query == NULL || granularity_parse(query, &spec->query_granularity, err);
}

static struct json *object_at(struct json *parent, const char *key)
{
    struct json *member = json_member(parent, key);
    return json_is_object(member) ? member : json_set(parent, key, json_new_object());
}

static void set_copy(struct json *object, const char *key, const struct json *value)
{
    if (value != NULL)
        json_set(object, key, json_copy(value));
}

static void write_tuning(const struct compaction_spec *spec, struct json *tuning)
{
    const struct partitions_spec *partitions = &spec->partitions;
    json_set(tuning, "partitionsSpec",
             partitions->json != NULL ? json_copy(partitions->json) : partitions_spec_to_state(partitions));
    set_copy(tuning, "indexSpec", spec->index_spec);
    json_set_bool(tuning, "forceGuaranteedRollup", partitions->kind != PARTITIONING_DYNAMIC);

    /* Unless they are preserved, metrics are computed afresh from rows that already hold them: every count becomes 1.
     */
    struct json *appendable = object_at(tuning, "appendableIndexSpec");
    if (json_get(appendable, "type") == NULL)
        json_set_string(appendable, "type", "onheap");
    if (json_get(appendable, "preserveExistingMetrics") == NULL)
        json_set(appendable, "preserveExistingMetrics",
                 spec->preservation == METRICS_UNCLEAR
                     ? json_new_string("unclear")
                     : json_new_bool(spec->metrics_spec != NULL && spec->preservation == METRICS_PRESERVED));
    if (spec->has_sub_tasks && json_get(tuning, "maxNumConcurrentSubTasks") == NULL)
        json_set_int64(tuning, "maxNumConcurrentSubTasks", 2);
}

void compaction_spec_write(const struct compaction_spec *spec, struct json *task)
{
    write_tuning(spec, object_at(task, "tuningConfig"));
    set_copy(task, "granularitySpec", spec->granularity_spec);
    struct json *granularities = object_at(task, "granularitySpec");
    if (spec->has_segment_granularity)
        json_set(granularities, "segmentGranularity", granularity_to_json(&spec->segment_granularity));
    if (spec->has_query_granularity)
        json_set(granularities, "queryGranularity", granularity_to_json(&spec->query_granularity));
    if (spec->has_rollup)
        json_set_bool(granularities, "rollup", spec->rollup);
    set_copy(task, "dimensionsSpec", spec->dimensions_spec);
    set_copy(task, "metricsSpec", spec->metrics_spec);
    set_copy(task, "transformSpec", spec->transform_spec);
    set_copy(task, "projections", spec->projections);
    set_copy(task, "baseTable", spec->base_table);
}
