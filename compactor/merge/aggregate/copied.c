/* Complex metrics that the merge copies, and neither builds nor unites. */
#include "compactor/merge/aggregate/operations.h"

/* A row that saw no value holds null for HLL, and no bytes for the other sketches. */
static bool lift_copies(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                        struct error *err)
{
    struct vector *own = &sources->own;
    size_t row_count = own->values.row_count;
    bool is_stored = own->complex_type == aggregator_column(aggregator).complex_type;
    if ((!is_stored && vector_count_nulls(own) < row_count) ||
        vector_count_nulls(&sources->field) < sources->field.values.row_count)
        return error_set(err, ERROR_UNSUPPORTED, "building sketches is not supported");
    if (!is_stored) {
        vector_free(own);
        cells_start(aggregator, row_count, own);
    }
    for (size_t row = 0; own->complex_type != COMPLEX_HLL_SKETCH && row < row_count; row++)
        if (vector_is_null(own, row))
            own->values.cells[row] = slice_of_text("");
    metric_take_own(sources, lifted);
    return true;
}

static bool refuse_to_combine(const struct aggregator *aggregator, const struct vector *lifted __attribute__((unused)),
                              struct row_groups groups __attribute__((unused)),
                              struct vector *combined __attribute__((unused)), struct error *err)
{
    return error_set(err, ERROR_UNSUPPORTED, "rollup would combine rows, and uniting %s sketches is not supported",
                     aggregator->type);
}

static bool check_stored_alike(struct aggregator *aggregator, bool keeps_metrics __attribute__((unused)),
                               const struct input *const *inputs, size_t input_count, struct error *err)
{
    for (size_t i = 0; i < input_count; i++) {
        struct aggregator stored;
        bool is_alike = input_find_aggregator(inputs[i], aggregator->name, &stored) &&
                        stored.aggregation == aggregator->aggregation && stored.precision == aggregator->precision &&
                        stored.hll_width == aggregator->hll_width;
        aggregator_free(&stored);
        if (!is_alike)
            return error_set(err, ERROR_UNSUPPORTED,
                             "segment %s lacks this sketch with these settings, and building sketches is not supported",
                             inputs[i]->id);
    }
    return true;
}

const struct metric_operations copied_operations = {lift_copies, refuse_to_combine, .check_inputs = check_stored_alike};
