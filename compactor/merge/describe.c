#include "compactor/merge/describe.h"

#include "segment/file/container/container.h"

static struct json *add_object(struct json *array)
{
    struct json *object = json_new_object();
    json_append(array, object);
    return object;
}

static struct json *new_typed(const char *type)
{
    struct json *object = json_new_object();
    json_set_string(object, "type", type);
    return object;
}

struct json *describe_metadata(const struct output_schema *schema)
{
    struct json *metadata = json_new_object();
    json_set(metadata, "container", json_new_object());

    struct json *aggregators = json_set(metadata, "aggregators", json_new_array());
    struct output_column *by_name = mem_copy(schema->metrics.items, schema->metrics.count, sizeof *by_name);
    mem_sort(by_name, schema->metrics.count, sizeof *by_name, output_column_compare);
    for (size_t i = 0; i < schema->metrics.count; i++)
        json_append(aggregators, aggregator_combining_json(&by_name[i].aggregator));
    mem_free(by_name);

    struct json *timestamps = json_set(metadata, "timestampSpec", json_new_object());
    json_set_string(timestamps, "column", TIME_COLUMN);
    json_set_string(timestamps, "format", "millis");
    json_set(timestamps, "missingValue", NULL);
    json_set(metadata, "queryGranularity", granularity_to_json(&schema->query_granularity));
    json_set_bool(metadata, "rollup", schema->rollup);

    struct json *ordering = json_set(metadata, "ordering", json_new_array());
    for (size_t i = 0; i < schema->keys.count; i++) {
        struct json *order = add_object(ordering);
        json_set_string(order, "columnName", schema->keys.items[i].schema.name);
        json_set_string(order, "order", "ascending");
    }
    return metadata;
}

static struct json *describe_dimensions(const struct output_schema *schema)
{
    struct json *spec = json_new_object(), *dimensions = json_set(spec, "dimensions", json_new_array());
    for (size_t i = schema->lists_time ? 0 : 1; i < schema->keys.count; i++) {
        const struct output_column *key = &schema->keys.items[i];
        if (schema->discovers && key->asked == NULL)
            continue;
        struct json *dimension = add_object(dimensions);
        json_set_string(dimension, "type",
                        key->schema.is_auto ? json_get_string(key->asked, "type", "auto")
                                            : dimension_type_name(&key->schema));
        json_set_string(dimension, "name", key->schema.name);
        if (key->coordinates != NULL)
            json_set(dimension, "dims", json_copy(key->coordinates));
        else if (key->schema.is_spatial)
            json_append(json_set(dimension, "dims", json_new_array()), json_new_string(key->schema.name));
        if (key->schema.is_cast)
            json_set_string(dimension, "castToType", column_type_name(&key->schema));
        if (json_get(key->asked, "columnFormatSpec") != NULL)
            json_set(dimension, "columnFormatSpec", json_copy(json_get(key->asked, "columnFormatSpec")));
        json_set_string(dimension, "multiValueHandling", list_handling_name(key->lists));
        json_set_bool(dimension, "createBitmapIndex", key->schema.is_auto || key->schema.has_bitmaps);
    }
    json_set(spec, "dimensionExclusions", json_new_array());
    json_set_bool(spec, "includeAllDimensions", false);
    json_set_bool(spec, "useSchemaDiscovery", false);
    const struct json *asked = json_get(schema->spec->dimensions_spec, "forceSegmentSortByTime");
    if (asked != NULL || !output_column_is_time(&schema->keys.items[0]))
        json_set_bool(spec, "forceSegmentSortByTime", json_is_true(asked));
    return spec;
}

/* The defaults that moved between releases of Druid stay out, and each release then reads in its own. */
static struct json *describe_index_spec(const struct output_schema *schema)
{
    struct json *spec = json_new_object();
    json_set(spec, "bitmap", new_typed("roaring"));
    json_set_string(spec, "dimensionCompression", "lz4");
    json_set(spec, "stringDictionaryEncoding", new_typed("utf8"));
    json_set_string(spec, "metricCompression", "lz4");
    json_set_string(spec, "longEncoding", "longs");
    JSON_EACH(asked, schema->spec->index_spec) {
        if (!json_is_null(asked))
            json_set(spec, json_key(asked), json_copy(asked));
    }
    return spec;
}

static struct json *describe_state(const struct merger *merger)
{
    const struct output_schema *schema = &merger->schema;
    struct json *state = json_new_object();
    json_set(state, "partitionsSpec", json_copy(schema->partitions.json));
    json_set(state, "dimensionsSpec", describe_dimensions(schema));
    struct json *metrics = json_set(state, "metricsSpec", json_new_array());
    for (size_t i = 0; i < schema->metrics.count; i++)
        json_append(metrics, json_copy(schema->metrics.items[i].aggregator.json));

    struct json *transform = json_set(state, "transformSpec", schema->filter != NULL ? json_new_object() : NULL);
    if (schema->filter != NULL)
        json_set(transform, "filter", json_copy(json_get(schema->spec->transform_spec, "filter")));
    json_set(state, "indexSpec", describe_index_spec(schema));

    struct json *granularities = json_set(state, "granularitySpec", new_typed("uniform"));
    json_set(granularities, "segmentGranularity", granularity_to_json(&schema->segment_granularity));
    json_set(granularities, "queryGranularity", granularity_to_json(&schema->query_granularity));
    json_set_bool(granularities, "rollup", schema->rollup);
    json_append(json_set(granularities, "intervals", json_new_array()),
                json_new_string(interval_format(merger->span).text));
    if (schema->spec->projections != NULL || schema->projections.count > 0)
        json_set(state, "projections", projections_to_state(&schema->projections));
    return state;
}

static struct json *describe_value(struct slice value)
{
    if (value.data == NULL)
        return json_new_null();
    struct buffer text = {0};
    for (size_t i = 0; i < value.size; i++) {
        if (value.data[i] == 0)
            buffer_add_text(&text, "\xC0\x80"); /* how a tree holds U+0000 */
        else
            buffer_add(&text, &value.data[i], 1);
    }
    struct json *json = json_new_string(buffer_text(&text));
    buffer_free(&text);
    return json;
}

/* The least key of a chunk's shard. NULL before the first and after the last, where the range is open. */
static struct json *describe_boundary(const struct partition_rule *rule, const struct target_chunk *chunk,
                                      uint32_t shard)
{
    if (shard == 0 || shard == chunk->shard_count)
        return NULL;
    const struct slice *key = &chunk->boundaries[(shard - 1) * rule->dimension_count];
    if (rule->dimension_count == 1)
        return describe_value(key[0]);
    struct json *tuple = json_new_array();
    for (size_t i = 0; i < rule->dimension_count; i++)
        json_append(tuple, describe_value(key[i]));
    return tuple;
}

static struct json *describe_range(const struct partition_rule *rule, const struct target_chunk *chunk, uint32_t shard)
{
    struct json *spec = new_typed(rule->dimension_count == 1 ? "single" : "range");
    if (rule->dimension_count == 1)
        json_set_string(spec, "dimension", rule->dimensions[0]);
    else
        json_set(spec, "dimensions", json_copy(json_get(rule->json, "partitionDimensions")));
    json_set(spec, "start", describe_boundary(rule, chunk, shard));
    json_set(spec, "end", describe_boundary(rule, chunk, shard + 1));
    return spec;
}

static struct json *describe_bucket(const struct partition_rule *rule, const struct target_chunk *chunk, uint32_t shard)
{
    struct json *spec = new_typed("hashed");
    json_set_int64(spec, "bucketId", shard);
    json_set_int64(spec, "numBuckets", chunk->shard_count);
    json_set(spec, "partitionDimensions", json_copy(json_get(rule->json, "partitionDimensions")));
    json_set(spec, "partitionFunction", json_copy(json_get(rule->json, "partitionFunction")));
    return spec;
}

/* Takes the tree. */
static const char *keep_text(struct arena *arena, struct json *json)
{
    char *text = json_print(json);
    const char *kept = arena_strdup(arena, text);
    mem_free(text);
    json_free(json);
    return kept;
}

/* `shard` counts within the chunk. */
static void describe_shard(const struct partition_rule *rule, const struct target_chunk *chunk, uint32_t shard,
                           struct data_segment *segment, struct arena *arena)
{
    if (rule->kind == PARTITIONING_RANGE) {
        segment->segment.shard_type = rule->dimension_count == 1 ? SHARD_SINGLE : SHARD_RANGE;
        segment->shard_spec = keep_text(arena, describe_range(rule, chunk, shard));
    } else if (rule->kind == PARTITIONING_HASHED) {
        segment->segment.shard_type = SHARD_HASHED;
        segment->shard_spec = keep_text(arena, describe_bucket(rule, chunk, shard));
    }
}

static struct segment_names describe_names(const struct output_column_list *columns, struct arena *arena)
{
    const char **names = arena_alloc(arena, columns->count, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < columns->count; i++)
        if (!output_column_is_time(&columns->items[i]))
            names[count++] = arena_strdup(arena, columns->items[i].schema.name);
    return (struct segment_names){names, count};
}

static struct segment_names describe_projections(const struct projection_list *projections, struct arena *arena)
{
    const char **names = arena_alloc(arena, projections->count, sizeof *names);
    for (size_t i = 0; i < projections->count; i++)
        names[i] = arena_strdup(arena, projections_name(projections, i));
    return (struct segment_names){names, projections->count};
}

void describe_outputs(const struct merger *merger, const struct routing *routing, const struct output_list *outputs,
                      struct data_segment_list *segments)
{
    struct arena *arena = &segments->arena;
    const struct data_segment tombstone = {
        .segment = {.version = "", .size_bytes = 1, .shard_type = SHARD_TOMBSTONE},
        .datasource = arena_strdup(arena, merger->request->datasource),
        .load_spec = "{\"path\":null,\"type\":\"tombstone\"}",
        .state = keep_text(arena, describe_state(merger)),
    };
    const struct data_segment written = {
        .segment = {.version = "", .shard_type = SHARD_NUMBERED},
        .datasource = tombstone.datasource,
        .dimensions = describe_names(&merger->schema.keys, arena),
        .metrics = describe_names(&merger->schema.metrics, arena),
        .projections = describe_projections(&merger->schema.projections, arena),
        .binary_version = merger->schema.index_spec.format->binary_version,
        .state = tombstone.state,
    };
    for (size_t c = 0, first = 0, end = 0; c < routing->chunks.count; c++, first = end) {
        const struct target_chunk *chunk = &routing->chunks.items[c];
        while (end < outputs->count && routing_chunk_of(routing, outputs->items[end].shard) == chunk)
            end++;
        if (end == first) {
            struct data_segment *segment = LIST_PUSH(segments);
            *segment = tombstone;
            segment->segment.interval = chunk->interval;
        }
        for (size_t i = first; i < end; i++) {
            const struct output *output = &outputs->items[i];
            struct data_segment *segment = LIST_PUSH(segments);
            *segment = written;
            segment->segment.interval = chunk->interval;
            segment->segment.size_bytes = output->size_bytes;
            segment->segment.rows = (int32_t)output->row_count;
            segment->segment.partition = (int32_t)(i - first); /* which skips the empty shards */
            segment->segment.core_count = (int32_t)(end - first);
            segment->load_spec = data_segment_load_spec(output->load_spec, arena);
            describe_shard(&merger->schema.partitions, chunk, output->shard - chunk->first_shard, segment, arena);
        }
    }
}
