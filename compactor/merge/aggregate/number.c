/* Counts, and the sums, minima and maxima of longs, floats and doubles. */
#include "compactor/merge/aggregate/operations.h"

enum {
    PREFETCH_ROWS = 64,
    STEP_ROWS = 1024,
};

static bool lift_numbers(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                         struct error *err)
{
    if (!metric_sources_convert(aggregator, sources, err))
        return false;
    struct column_values *own = &sources->own.values;
    bool has_field = sources->field.values.row_count > 0;
    for (size_t row = 0; own->nulls != NULL && row < own->row_count; row++) {
        if (own->nulls[row] == 0)
            continue;
        if (aggregator->aggregation == AGGREGATE_COUNT) {
            own->numbers[row].as_long = metric_row_matches(sources, row);
            own->nulls[row] = 0;
        } else if (has_field && metric_row_matches(sources, row)) {
            own->numbers[row] = sources->field.values.numbers[row];
            own->nulls[row] = vector_is_null(&sources->field, row);
        }
    }
    /* A sum starts at 0.0, which -0.0 leaves as it is. */
    if (aggregator->aggregation == AGGREGATE_SUM && aggregator->operand != OPERAND_LONG)
        for (size_t row = 0; row < own->row_count; row++)
            own->numbers[row].as_double += 0.0;
    metric_take_own(sources, lifted);
    return true;
}

static union number combine_two(const struct aggregator *aggregator, union number a, union number b)
{
    enum column_type type = operand_column_type(aggregator->operand);
    if (aggregator->aggregation == AGGREGATE_COUNT || aggregator->aggregation == AGGREGATE_SUM) {
        if (type == COLUMN_LONG)
            return (union number){.bits = a.bits + b.bits}; /* wraps, as in Java */
        if (type == COLUMN_FLOAT)
            return (union number){.as_double = (float)a.as_double + (float)b.as_double};
        return (union number){.as_double = a.as_double + b.as_double};
    }
    if (type != COLUMN_LONG && (isnan(a.as_double) || isnan(b.as_double)))
        return (union number){.as_double = NAN};
    bool a_is_less = number_order_key(type, a) < number_order_key(type, b);
    return a_is_less == (aggregator->aggregation == AGGREGATE_MIN) ? a : b;
}

void metric_total_join(const struct aggregator *aggregator, struct metric_total *total, struct metric_total other)
{
    if (other.has_value)
        total->value = total->has_value ? combine_two(aggregator, total->value, other.value) : other.value;
    total->has_value |= other.has_value;
}

static struct metric_total total_of_row(const struct vector *vector, size_t row)
{
    return (struct metric_total){!vector_is_null(vector, row), vector->values.numbers[row]};
}

/* The usual metric, which needs no look at the aggregator for each row. */
static bool is_plain_long_sum(const struct aggregator *aggregator, const struct vector *vector)
{
    bool is_sum = aggregator->aggregation == AGGREGATE_COUNT || aggregator->aggregation == AGGREGATE_SUM;
    const struct column_values *values = &vector->values;
    return is_sum && vector->type == COLUMN_LONG &&
           (values->nulls == NULL || memchr(values->nulls, 1, values->row_count) == NULL);
}

void metric_total_add_all(const struct aggregator *aggregator, struct metric_total *total, const struct vector *vector)
{
    if (!vector_is_numeric(vector) || (vector->type != COLUMN_LONG && aggregator->aggregation == AGGREGATE_SUM))
        return;
    struct metric_total all = {0};
    if (is_plain_long_sum(aggregator, vector)) {
        all.has_value = vector->values.row_count > 0;
        uint64_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t row = 0; row < vector->values.row_count; row++)
            sum += vector->values.numbers[row].bits;
        all.value.bits = sum;
    } else {
        for (size_t row = 0; row < vector->values.row_count; row++)
            metric_total_join(aggregator, &all, total_of_row(vector, row));
    }
    metric_total_join(aggregator, total, all);
}

/* Each sum is the difference of two running totals, which spares a branch where a group ends. */
static void sum_longs(const union number *numbers, struct row_groups groups, union number *sums)
{
    uint64_t totals[STEP_ROWS + 1], total = 0, before = 0;
    const uint32_t *rows = groups.rows;
    for (size_t at = groups.starts[0], end = groups.starts[groups.count], group = 0; group < groups.count;) {
        size_t count = MIN_OF(end - at, STEP_ROWS);
        totals[0] = total;
        for (size_t i = 0; i < count; i++) {
            if (at + i + PREFETCH_ROWS < end)
                __builtin_prefetch(&numbers[rows[at + i + PREFETCH_ROWS]]);
            totals[i + 1] = total += numbers[rows[at + i]].bits;
        }
        for (; group < groups.count && groups.starts[group + 1] <= at + count; group++) {
            uint64_t after = totals[groups.starts[group + 1] - at];
            sums[group].bits = after - before;
            before = after;
        }
        at += count;
    }
}

static bool combine_numbers(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                            struct vector *combined, struct error *err __attribute__((unused)))
{
    *combined = (struct vector){.type = lifted->type, .values.row_count = groups.count};
    combined->values.numbers = mem_resize(NULL, groups.count, sizeof *combined->values.numbers);
    combined->values.nulls = mem_alloc(groups.count, sizeof *combined->values.nulls);
    const union number *numbers = lifted->values.numbers;
    if (is_plain_long_sum(aggregator, lifted)) {
        sum_longs(numbers, groups, combined->values.numbers);
        return true;
    }
    for (size_t group = 0; group < groups.count; group++) {
        struct metric_total total = {0};
        for (uint32_t at = groups.starts[group]; at < groups.starts[group + 1]; at++) {
            if (at + PREFETCH_ROWS < groups.starts[groups.count])
                __builtin_prefetch(&numbers[groups.rows[at + PREFETCH_ROWS]]);
            metric_total_join(aggregator, &total, total_of_row(lifted, groups.rows[at]));
        }
        combined->values.numbers[group] = total.value;
        combined->values.nulls[group] = !total.has_value;
    }
    return true;
}

const struct metric_operations number_operations = {.lift = lift_numbers, .combine = combine_numbers};
