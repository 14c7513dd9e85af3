#include "compactor/merge/aggregate/aggregator.h"

#include "common/text.h"
#include "compactor/merge/aggregate/operations.h"
#include "compactor/merge/filter/row_filter.h"

#define ALWAYS(type)                                                                                                   \
    {                                                                                                                  \
        type, type, type, type                                                                                         \
    }
#define PAIRS                                                                                                          \
    {                                                                                                                  \
        COMPLEX_PAIR_STRING, COMPLEX_PAIR_LONG, COMPLEX_PAIR_FLOAT, COMPLEX_PAIR_DOUBLE                                \
    }

static const struct {
    const struct metric_operations *operations;
    enum complex_type complex_types[OPERAND_DOUBLE + 1]; /* of its column, by its operand */
} aggregations[] = {
    [AGGREGATE_COUNT] = {&number_operations, ALWAYS(COMPLEX_NONE)},
    [AGGREGATE_SUM] = {&number_operations, ALWAYS(COMPLEX_NONE)},
    [AGGREGATE_MIN] = {&number_operations, ALWAYS(COMPLEX_NONE)},
    [AGGREGATE_MAX] = {&number_operations, ALWAYS(COMPLEX_NONE)},
    [AGGREGATE_FIRST] = {&first_last_operations, PAIRS},
    [AGGREGATE_LAST] = {&first_last_operations, PAIRS},
    [AGGREGATE_HYPER_UNIQUE] = {&hyper_unique_operations, ALWAYS(COMPLEX_HYPER_UNIQUE)},
    [AGGREGATE_THETA] = {&sketch_operations, ALWAYS(COMPLEX_THETA_SKETCH)},
    [AGGREGATE_HLL] = {&sketch_operations, ALWAYS(COMPLEX_HLL_SKETCH)},
    [AGGREGATE_QUANTILES] = {&sketch_operations, ALWAYS(COMPLEX_QUANTILES_SKETCH)},
    [AGGREGATE_KLL] = {&sketch_operations, {[OPERAND_FLOAT] = COMPLEX_KLL_FLOATS_SKETCH, COMPLEX_KLL_DOUBLES_SKETCH}},
    [AGGREGATE_TUPLE] = {&sketch_operations, ALWAYS(COMPLEX_TUPLE_SKETCH)},
    [AGGREGATE_VARIANCE] = {&sketch_operations, ALWAYS(COMPLEX_VARIANCE)},
    [AGGREGATE_FIXED_HISTOGRAM] = {&copied_operations, ALWAYS(COMPLEX_FIXED_HISTOGRAM)},
    [AGGREGATE_APPROXIMATE_HISTOGRAM] = {&copied_operations, ALWAYS(COMPLEX_APPROXIMATE_HISTOGRAM)},
};

const struct metric_operations *metric_operations_of(const struct aggregator *aggregator)
{
    return aggregator->aggregation < COUNT_OF(aggregations) ? aggregations[aggregator->aggregation].operations : NULL;
}

struct column_schema aggregator_column(const struct aggregator *aggregator)
{
    enum complex_type complex_type = aggregations[aggregator->aggregation].complex_types[aggregator->operand];
    return (struct column_schema){
        .name = aggregator->name,
        .type = complex_type != COMPLEX_NONE ? COLUMN_COMPLEX : operand_column_type(aggregator->operand),
        .complex_type = complex_type,
    };
}

static bool check_filter(const struct json *json, struct error *err)
{
    struct arena arena = {0};
    bool ok = row_filter_prepare(filter_read(json, &arena), &arena, err) != NULL;
    arena_free(&arena);
    return ok;
}

bool aggregator_check(const struct aggregator *aggregator, struct error *err)
{
    if (aggregator->unsupported != NULL)
        error_fill(err, ERROR_UNSUPPORTED, "%s", aggregator->unsupported);
    else if (metric_operations_of(aggregator) == NULL)
        error_fill(err, ERROR_UNSUPPORTED, "the aggregator \"%s\" is not supported", aggregator->type);
    else if (aggregator->filter == NULL || check_filter(aggregator->filter, err))
        return true;
    return error_wrap(err, "metric \"%s\"", aggregator->name);
}

bool aggregator_accept(const struct json *json, struct aggregator *aggregator, struct error *err)
{
    if (aggregator_read(json, aggregator, err))
        return aggregator_check(aggregator, err);
    err->kind = ERROR_UNSUPPORTED;
    return false;
}

bool input_find_aggregator(const struct input *input, const char *name, struct aggregator *aggregator)
{
    *aggregator = (struct aggregator){0};
    struct error ignored;
    JSON_EACH(json, json_get(segment_reader_info(input->reader)->metadata, "aggregators"))
        if (text_equal(json_get_string(json, "name", NULL), name))
            return aggregator_read(json, aggregator, &ignored);
    return false;
}

bool aggregator_check_inputs(struct aggregator *aggregator, bool keeps_metrics, const struct input *const *inputs,
                             size_t input_count, struct error *err)
{
    const struct metric_operations *operations = metric_operations_of(aggregator);
    return operations->check_inputs == NULL ||
           operations->check_inputs(aggregator, keeps_metrics, inputs, input_count, err) ||
           error_wrap(err, "metric \"%s\"", aggregator->name);
}
