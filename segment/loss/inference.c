#include "segment/loss/inference.h"

#include "common/map.h"
#include "segment/hold.h"

#include <string.h>

/* Druid visits the latest interval first, and within an interval goes by partition. What it meets first wins. */
static int compare_visits(const void *left, const void *right)
{
    const struct inferred_input *a = *(const struct inferred_input *const *)left;
    const struct inferred_input *b = *(const struct inferred_input *const *)right;
    int order = interval_compare(b->interval, a->interval);
    return order != 0 ? order : (a > b) - (a < b);
}

/* Druid tells the finest by the length of the bucket that holds 1970-01-01. */
static uint64_t first_bucket_ms(const struct granularity *granularity)
{
    struct interval bucket = granularity_bucket(granularity, 0);
    return (uint64_t)bucket.end_ms - (uint64_t)bucket.start_ms;
}

/* NULL if no input names one, or if an input whose granularity is not known could be finer. */
static const struct inferred_input *find_finest(const struct inferred_input *const *visits, size_t count)
{
    const struct inferred_input *finest = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!visits[i]->schema->has_query_granularity)
            return NULL;
        if (visits[i]->schema->lacks_query_granularity)
            continue;
        if (finest == NULL || first_bucket_ms(&visits[i]->schema->query_granularity) <
                                  first_bucket_ms(&finest->schema->query_granularity))
            finest = visits[i];
    }
    return finest;
}

/* Beside the starts of its buckets, an input may hold the start of its own chunk: Druid moves no row before that. */
static bool keeps_chunk_start(const struct compaction_spec *spec, const struct granularity *query, int64_t start_ms,
                              int64_t earliest_ms)
{
    int64_t chunk_start_ms =
        spec->has_segment_granularity ? granularity_bucket(&spec->segment_granularity, start_ms).start_ms : earliest_ms;
    return chunk_start_ms == start_ms || granularity_bucket(query, start_ms).start_ms == start_ms;
}

static bool hold_for_timestamps(const struct inferred_input *input, const struct inferred_input *finest,
                                struct error *err)
{
    struct json *own = granularity_to_json(&input->schema->query_granularity);
    struct json *chosen = granularity_to_json(&finest->schema->query_granularity);
    char *own_text = json_print(own), *chosen_text = json_print(chosen);
    error_hold(err, HOLD_MIXED_GRANULARITIES,
               "timestamps would move: segment %s has the queryGranularity %s, and the task would cut its rows "
               "anew to %s",
               input->id, own_text, chosen_text);
    mem_free(own_text);
    mem_free(chosen_text);
    json_free(own);
    json_free(chosen);
    return error_hint(err, "set granularitySpec.queryGranularity; NONE keeps every timestamp");
}

static bool check_timestamps(const struct compaction_spec *spec, const struct inferred_input *const *visits,
                             size_t count, struct error *err)
{
    const struct inferred_input *finest = find_finest(visits, count);
    for (size_t i = 0; finest != NULL && i < count; i++) {
        const struct granularity *chosen = &finest->schema->query_granularity;
        if (!granularity_keeps(chosen, &visits[i]->schema->query_granularity) ||
            !keeps_chunk_start(spec, chosen, visits[i]->interval.start_ms, visits[count - 1]->interval.start_ms))
            return hold_for_timestamps(visits[i], finest, err);
    }
    return true;
}

/* An auto column takes any values, but one of two types reads as the wider: its numbers then come as text. Between auto
 * columns that is what their ingestion asked for. */
static bool is_converted(const struct known_column *column, const struct known_column *first)
{
    if (first->type == NULL)
        return false;
    bool is_mixed = strcmp(first->type, DIMENSION_AUTO) == 0 && strcmp(column->type, DIMENSION_AUTO) != 0 &&
                    !first->is_null_only && !column->is_null_only && first->value_type != NULL &&
                    strcmp(first->value_type, column->type) != 0;
    return is_mixed || known_column_is_converted(column, first->type) == CERTAINLY;
}

/* `first_met` maps a dimension's name to the input whose type it gets. */
static bool check_types_of(const struct inferred_input *input, struct map *first_met, struct error *err)
{
    for (size_t i = 0; i < input->schema->column_count; i++) {
        const struct known_column *column = &input->schema->columns[i];
        if (column->is_metric || column->type == NULL)
            continue;
        const struct inferred_input *first = map_get(first_met, column->name, strlen(column->name));
        if (first == NULL) {
            map_put(first_met, column->name, strlen(column->name), (void *)input);
            continue;
        }
        const struct known_column *model = input_schema_find(first->schema, column->name);
        if (!is_converted(column, model))
            continue;
        error_hold(err, HOLD_CONFLICTING_TYPES,
                   "column \"%.200s\" has conflicting types: it is %s in segment %s, and the task would convert it to "
                   "%s, as in segment %s, and may lose values",
                   column->name, column->has_lists ? "a list of strings" : column->value_type, input->id, model->type,
                   first->id);
        return error_hint(err, "list the dimensions in dimensionsSpec.dimensions, and give this one a type that holds "
                               "all its values");
    }
    return true;
}

static bool check_types(const struct inferred_input *const *visits, size_t count, struct error *err)
{
    /* Planning asks this of every interval, and in most of them all inputs share one schema. */
    size_t second = 1;
    while (second < count && visits[second]->schema == visits[0]->schema)
        second++;
    if (second >= count)
        return true;
    struct map first_met = {0};
    bool ok = check_types_of(visits[0], &first_met, err);
    for (size_t i = second; ok && i < count; i++)
        ok = check_types_of(visits[i], &first_met, err);
    map_free(&first_met);
    return ok;
}

static bool has_aggregator_for(const struct inferred_input *inputs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        const struct known_column *column = input_schema_find(inputs[i].schema, name);
        if (column != NULL && !column->lacks_aggregator)
            return true;
    }
    return false;
}

/* The task keeps the metrics that the inputs' metadata has aggregators for. */
static bool check_metrics(const struct inferred_input *inputs, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < inputs[i].schema->column_count; k++) {
            const struct known_column *column = &inputs[i].schema->columns[k];
            if (!column->lacks_aggregator || has_aggregator_for(inputs, count, column->name))
                continue;
            error_hold(err, HOLD_METRIC_WITHOUT_AGGREGATOR,
                       "metric \"%.200s\" of segment %s has no aggregator, so the task would drop it", column->name,
                       inputs[i].id);
            return error_hint(err, "list the metrics in metricsSpec");
        }
    }
    return true;
}

bool inference_is_needed(const struct compaction_spec *spec)
{
    return !spec->has_query_granularity || spec->dimensions_spec == NULL || spec->metrics_spec == NULL;
}

bool inference_check(const struct compaction_spec *spec, const struct inferred_input *inputs, size_t count,
                     struct error *err)
{
    const struct inferred_input **visits = (const struct inferred_input **)mem_alloc(count, sizeof *visits);
    for (size_t i = 0; i < count; i++)
        visits[i] = &inputs[i];
    mem_sort((void *)visits, count, sizeof *visits, compare_visits);
    bool ok = (spec->has_query_granularity || check_timestamps(spec, visits, count, err)) &&
              (spec->dimensions_spec != NULL || check_types(visits, count, err)) &&
              (spec->metrics_spec != NULL || check_metrics(inputs, count, err));
    mem_free((void *)visits);
    return ok;
}
