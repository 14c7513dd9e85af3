#include "compactor/merge/transform.h"

#include "common/text.h"
#include "compactor/merge/aggregate/metric.h"

/* A row stays in the segment of its own time, so its floored time goes no lower than that segment's start. */
static void floor_times(const struct output_schema *schema, struct vector *times)
{
    if (schema->query_granularity.kind == GRANULARITY_NONE)
        return;
    struct interval bucket = {0, 0}, chunk = {0, 0};
    for (size_t row = 0; row < times->values.row_count; row++) {
        int64_t *time_ms = &times->values.numbers[row].as_long;
        *time_ms = MAX_OF(bucket_start_ms(&schema->query_granularity, *time_ms, &bucket),
                          bucket_start_ms(&schema->segment_granularity, *time_ms, &chunk));
    }
}

static void sort_lists(struct vector *vector, enum list_handling handling)
{
    struct column_values *values = &vector->values;
    uint32_t from = 0, to = 0;
    for (size_t row = 0; row < values->row_count; row++) {
        uint32_t start = to, end = values->offsets[row + 1];
        mem_sort(values->ids + from, end - from, sizeof *values->ids, id_compare);
        for (; from < end; from++)
            if (handling != LISTS_SORTED_SET || to == start || values->ids[to - 1] != values->ids[from])
                values->ids[to++] = values->ids[from];
        values->offsets[row + 1] = to;
    }
    vector_settle_lists(vector);
}

static bool shape_key(const struct output_schema *schema, const struct output_column *column, struct vector *vector,
                      struct error *err)
{
    if (column->schema.is_auto && vector->values.offsets != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "its lists would become arrays, which are not supported");
    if (!vector_convert(vector, column->schema.type, CONVERT_AS_DIMENSION, err))
        return false;
    if (output_column_is_time(column))
        floor_times(schema, vector);
    if (vector->values.offsets != NULL && column->lists != LISTS_ARRAY)
        sort_lists(vector, column->lists);
    return true;
}

/* Like Druid's task, takes the metric where a row has it, and else what the aggregator's field holds. */
static bool transform_metric(const struct output_schema *schema, const struct aggregator *aggregator,
                             const struct input *input, struct row_span span, struct vector *vector, struct error *err)
{
    struct metric_sources sources = {0};
    bool reads_own = schema->keeps_metrics || text_equal(aggregator->name, aggregator->field);
    if (!reads_own)
        sources.own = vector_of_nulls(span.count);
    bool ok = !reads_own || input_read(input, aggregator->name, span, &sources.own, err);

    bool has_other_field = aggregator->field != NULL && !text_equal(aggregator->name, aggregator->field);
    if (ok && has_other_field && vector_count_nulls(&sources.own) > 0)
        ok = input_read(input, aggregator->field, span, &sources.field, err);
    if (ok && metric_needs_times(aggregator))
        ok = input_read(input, TIME_COLUMN, span, &sources.times, err);
    ok = ok && (metric_lift(aggregator, &sources, vector, err) || input_blame(input, aggregator->name, err));

    vector_free(&sources.own);
    vector_free(&sources.field);
    vector_free(&sources.times);
    return ok;
}

bool transform_column(const struct output_schema *schema, const struct output_column *column, const struct input *input,
                      struct row_span span, struct vector *vector, struct error *err)
{
    *vector = (struct vector){0};
    if (output_column_is_metric(column))
        return transform_metric(schema, &column->aggregator, input, span, vector, err);
    return input_read(input, column->schema.name, span, vector, err) &&
           (shape_key(schema, column, vector, err) || input_blame(input, column->schema.name, err));
}

void transform_release(const struct output_column *column, const struct input *input)
{
    input_release(input, column->schema.name);
    if (!output_column_is_metric(column))
        return;
    if (!text_equal(column->aggregator.field, column->schema.name))
        input_release(input, column->aggregator.field);
    if (metric_needs_times(&column->aggregator))
        input_release(input, TIME_COLUMN);
}
