/* Histograms, which the merge copies, and neither builds nor unites. */
#include "compactor/merge/aggregate/operations.h"

#include <strings.h>

/* Druid's task gives a row without the column a histogram of its own making, and may count it as a missing value. */
static bool lift_copies(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                        struct error *err)
{
    if (sources->own.complex_type != aggregator_column(aggregator).complex_type ||
        vector_count_nulls(&sources->own) > 0)
        return error_set(err, ERROR_UNSUPPORTED, "a row lacks it, and building the values of %s is not supported",
                         aggregator->type);
    metric_take_own(sources, lifted);
    return true;
}

static bool copy_lone_rows(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                           struct vector *combined, struct error *err)
{
    if (groups.starts[groups.count] - groups.starts[0] > groups.count)
        return error_set(err, ERROR_UNSUPPORTED,
                         "rollup would combine rows, and uniting the values of %s is not supported", aggregator->type);
    *combined = vector_gather(lifted, groups.rows + groups.starts[0], groups.count);
    return true;
}

/* Where these differ, Druid's task moves the values into other buckets. An infinite limit is stored as text, and so
 * reads as the default that it is. `b` is from metadata, and so has no filter. */
static bool have_one_shape(const struct aggregator *a, const struct aggregator *b)
{
    static const struct {
        enum aggregation aggregation;
        const char *key;
        double fallback;
    } settings[] = {
        {AGGREGATE_FIXED_HISTOGRAM, "numBuckets", 10},
        {AGGREGATE_FIXED_HISTOGRAM, "lowerLimit", 0},
        {AGGREGATE_FIXED_HISTOGRAM, "upperLimit", 0},
        {AGGREGATE_APPROXIMATE_HISTOGRAM, "resolution", 50},
        {AGGREGATE_APPROXIMATE_HISTOGRAM, "lowerLimit", -INFINITY},
        {AGGREGATE_APPROXIMATE_HISTOGRAM, "upperLimit", INFINITY},
    };
    const struct json *x = a->filter != NULL ? json_get(a->json, "aggregator") : a->json, *y = b->json;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i].aggregation == a->aggregation && json_get_double(x, settings[i].key, settings[i].fallback) !=
                                                             json_get_double(y, settings[i].key, settings[i].fallback))
            return false;
    return a->aggregation == b->aggregation && strcasecmp(json_get_string(x, "outlierHandlingMode", ""),
                                                          json_get_string(y, "outlierHandlingMode", "")) == 0;
}

static bool check_stored_alike(struct aggregator *aggregator, bool keeps_metrics __attribute__((unused)),
                               const struct input *const *inputs, size_t input_count, struct error *err)
{
    for (size_t i = 0; i < input_count; i++) {
        struct aggregator stored;
        bool is_alike =
            input_find_aggregator(inputs[i], aggregator->name, &stored) && have_one_shape(aggregator, &stored);
        aggregator_free(&stored);
        if (!is_alike)
            return error_set(err, ERROR_UNSUPPORTED,
                             "segment %s lacks it with these settings, and building the values of %s is not supported",
                             inputs[i]->id, aggregator->type);
    }
    return true;
}

const struct metric_operations copied_operations = {lift_copies, copy_lone_rows, .check_inputs = check_stored_alike};
