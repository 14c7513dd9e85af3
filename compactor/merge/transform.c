#include "compactor/merge/transform.h"

#include "compactor/merge/aggregate/metric.h"
#include "compactor/merge/auto_dimension.h"

size_t transform_floor_times(const struct output_schema *schema, const struct output_column *column,
                             const struct input *input, struct vector *vector)
{
    if (!output_column_is_time(column) || input->is_spilled || schema->query_granularity.kind == GRANULARITY_NONE)
        return 0;
    struct floor_buckets last = {0};
    size_t changed_count = 0;
    for (union number *time = vector->values.numbers, *end = time + vector->values.row_count; time < end; time++) {
        int64_t floored_ms = transform_floor_time(schema, time->as_long, &last);
        changed_count += floored_ms != time->as_long;
        time->as_long = floored_ms;
    }
    return changed_count;
}

static bool are_lists_handled(const struct vector *vector, enum list_handling handling)
{
    for (size_t row = 0; row < vector->values.row_count; row++) {
        struct id_list list = vector_list(vector, row);
        for (size_t i = 1; i < list.count; i++)
            if (list.ids[i - 1] > list.ids[i] || (list.ids[i - 1] == list.ids[i] && handling == LISTS_SORTED_SET))
                return false;
    }
    return true;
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

static bool shape_key(const struct output_column *column, const struct input *input, struct vector *vector,
                      struct error *err)
{
    if (column->schema.is_auto)
        return auto_dimension_convert(&column->schema, vector, err);
    if (!vector_convert(vector, column->schema.type, CONVERT_AS_DIMENSION, err))
        return false;
    if (vector->values.offsets != NULL && column->lists != LISTS_ARRAY && !are_lists_handled(vector, column->lists)) {
        sort_lists(vector, column->lists);
        if (input->lists_changed != NULL)
            *input->lists_changed = true;
    }
    return true;
}

/* An auto column was stored in the narrowest type that holds the values of its block. */
static bool read_spilled(const struct column_schema *schema, const struct input *input, struct row_span span,
                         struct vector *vector, struct error *err)
{
    return input_read_stored(input, schema->name, span, vector, err) &&
           (!schema->is_auto || auto_dimension_convert(schema, vector, err) || input_blame(input, schema->name, err));
}

bool transform_all_but_times(const struct output_schema *schema, const struct output_column *column,
                             const struct input *input, struct row_span span, struct vector *vector, struct error *err)
{
    *vector = (struct vector){0};
    if (input->is_spilled)
        return read_spilled(&column->schema, input, span, vector, err);
    if (output_column_is_metric(column))
        return metric_read(&column->aggregator, schema->keeps_metrics, input, span, vector, err);
    return input_read_stored(input, column->schema.name, span, vector, err) &&
           (!output_column_is_time(column) || input_check_times(input, span.first, vector, err)) &&
           (shape_key(column, input, vector, err) || input_blame(input, column->schema.name, err));
}

/* The input's column, if it holds strings that stay strings; else NULL. */
static const struct column_info *find_strings(const struct output_column *column, const struct input *input)
{
    if (column->schema.type != COLUMN_STRING || column->schema.is_auto || output_column_is_metric(column))
        return NULL;
    const struct column_info *stored = segment_reader_find(input->reader, column->schema.name);
    return stored != NULL && stored->schema.type == COLUMN_STRING ? stored : NULL;
}

bool transform_chosen_rows(const struct output_schema *schema, const struct output_column *column,
                           const struct input *input, struct row_span span, struct id_list chosen,
                           struct vector *vector, struct error *err)
{
    const struct column_info *strings = find_strings(column, input);
    if (strings != NULL) {
        if (!input_read_strings(input, strings, span, &chosen, vector, err))
            return false;
        vector_detach(vector);
        return shape_key(column, input, vector, err) || input_blame(input, column->schema.name, err);
    }
    *vector = (struct vector){0};
    struct vector all;
    bool ok = transform_all_but_times(schema, column, input, span, &all, err);
    if (ok) {
        *vector = vector_gather(&all, chosen.ids, chosen.count);
        vector_detach(vector);
    }
    vector_free(&all);
    return ok;
}

bool transform_column(const struct output_schema *schema, const struct output_column *column, const struct input *input,
                      struct row_span span, struct vector *vector, struct error *err)
{
    if (!transform_all_but_times(schema, column, input, span, vector, err))
        return false;
    transform_floor_times(schema, column, input, vector);
    return true;
}

void transform_release(const struct output_column *column, const struct input *input)
{
    if (output_column_is_metric(column) && !input->is_spilled)
        metric_release(&column->aggregator, input);
    else
        input_release(input, column->schema.name);
}
