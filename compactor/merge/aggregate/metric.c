#include "compactor/merge/aggregate/metric.h"

#include "common/text.h"
#include "compactor/merge/aggregate/operations.h"
#include "compactor/merge/filter/row_filter.h"

bool metric_needs_times(const struct aggregator *aggregator)
{
    return metric_operations_of(aggregator)->needs_times;
}

void metric_sources_free(const struct aggregator *aggregator, struct metric_sources *sources)
{
    vector_free(&sources->own);
    vector_free(&sources->field);
    vector_free(&sources->times);
    for (size_t i = 0; sources->values != NULL && i < aggregator->value_count; i++)
        vector_free(&sources->values[i]);
    mem_free(sources->values);
    mem_free(sources->matches);
}

bool metric_lift(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                 struct error *err)
{
    *lifted = (struct vector){0};
    return metric_operations_of(aggregator)->lift(aggregator, sources, lifted, err);
}

bool metric_sources_match(const struct aggregator *aggregator, const struct column_source *columns,
                          struct metric_sources *sources, struct error *err)
{
    if (aggregator->filter == NULL)
        return true;
    struct arena arena = {0};
    const struct row_filter *filter = row_filter_prepare(filter_read(aggregator->filter, &arena), &arena, err);
    sources->matches = mem_alloc(columns->row_count, sizeof *sources->matches);
    bool ok = filter != NULL && row_filter_apply(filter, columns, sources->matches, err);
    for (size_t row = 0; row < columns->row_count; row++)
        sources->matches[row] = sources->matches[row] == TRUTH_TRUE;
    arena_free(&arena);
    return ok || error_wrap(err, "the filter of metric \"%s\"", aggregator->name);
}

/* What the rows that lack the metric are aggregated from. */
static bool read_raw_sources(const struct aggregator *aggregator, const struct input *input, struct row_span span,
                             struct metric_sources *sources, struct error *err)
{
    if (aggregator->field != NULL && !input_read(input, aggregator->field, span, &sources->field, err))
        return false;
    if (aggregator->value_columns == NULL)
        return true;
    sources->values = mem_alloc(aggregator->value_count, sizeof *sources->values);
    for (size_t i = 0; i < aggregator->value_count; i++)
        if (!input_read(input, aggregator->value_columns[i], span, &sources->values[i], err))
            return false;
    return true;
}

static bool read_sources(const struct aggregator *aggregator, bool keeps_metrics, const struct input *input,
                         struct row_span span, struct metric_sources *sources, struct error *err)
{
    if (!keeps_metrics)
        sources->own = vector_of_nulls(span.count);
    else if (!input_read(input, aggregator->name, span, &sources->own, err))
        return false;
    bool has_other_source = !keeps_metrics || !text_equal(aggregator->name, aggregator->field);
    struct input_rows rows = {input, span};
    struct column_source columns = column_source_of_input(&rows);
    if (vector_count_nulls(&sources->own) > 0 &&
        (!metric_sources_match(aggregator, &columns, sources, err) ||
         (has_other_source && !read_raw_sources(aggregator, input, span, sources, err))))
        return false;
    return !metric_needs_times(aggregator) || input_read(input, TIME_COLUMN, span, &sources->times, err);
}

bool metric_read(const struct aggregator *aggregator, bool keeps_metrics, const struct input *input,
                 struct row_span span, struct vector *lifted, struct error *err)
{
    *lifted = (struct vector){0};
    struct metric_sources sources = {0};
    bool ok = read_sources(aggregator, keeps_metrics, input, span, &sources, err) &&
              (metric_lift(aggregator, &sources, lifted, err) || input_blame(input, aggregator->name, err));
    metric_sources_free(aggregator, &sources);
    return ok;
}

void metric_release(const struct aggregator *aggregator, const struct input *input)
{
    input_release(input, aggregator->name);
    if (!text_equal(aggregator->field, aggregator->name))
        input_release(input, aggregator->field);
    for (size_t i = 0; aggregator->value_columns != NULL && i < aggregator->value_count; i++)
        input_release(input, aggregator->value_columns[i]);
    if (metric_needs_times(aggregator))
        input_release(input, TIME_COLUMN);
}

bool metric_combine(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                    struct vector *combined, struct error *err)
{
    *combined = (struct vector){0};
    return metric_operations_of(aggregator)->combine(aggregator, lifted, groups, combined, err);
}
