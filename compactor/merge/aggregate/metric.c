#include "compactor/merge/aggregate/metric.h"

#include "common/time/instant.h"
#include "compactor/merge/aggregate/hyper_unique.h"
#include "segment/file/column/pair.h"

/* Collects cells in one buffer. Until the end, a cell holds only its size, and any address if it is not null. */
struct cell_builder {
    struct vector *vector;
    struct buffer bytes;
    size_t row;
    size_t cell_start;
};

static struct cell_builder start_cells(const struct aggregator *aggregator, size_t row_count, struct vector *vector)
{
    *vector = (struct vector){.type = COLUMN_COMPLEX, .complex_type = aggregator->type->complex_type};
    vector->values.row_count = row_count;
    vector->values.cells = mem_alloc(row_count, sizeof *vector->values.cells);
    return (struct cell_builder){.vector = vector};
}

/* The bytes added since the last cell become the next. */
static void end_cell(struct cell_builder *builder)
{
    builder->vector->values.cells[builder->row++] =
        (struct slice){(const uint8_t *)"", builder->bytes.size - builder->cell_start};
    builder->cell_start = builder->bytes.size;
}

static void finish_cells(struct cell_builder *builder)
{
    struct column_values *values = &builder->vector->values;
    const uint8_t *at = values->storage = buffer_take(&builder->bytes);
    for (size_t row = 0; row < builder->row; row++) {
        values->cells[row].data = at;
        at += values->cells[row].size;
    }
}

static bool is_pair(const struct aggregator *aggregator)
{
    return aggregator->type->aggregation == AGGREGATE_FIRST || aggregator->type->aggregation == AGGREGATE_LAST;
}

bool metric_needs_times(const struct aggregator *aggregator)
{
    return is_pair(aggregator);
}

static bool lift_numbers(const struct aggregator *aggregator, struct metric_sources *sources, struct error *err)
{
    const struct aggregator_type *type = aggregator->type;
    struct column_values *own = &sources->own.values;
    bool has_field = sources->field.values.row_count > 0;
    if (!vector_convert(&sources->own, type->value_type, CONVERT_AS_METRIC, err) ||
        (has_field && !vector_convert(&sources->field, type->value_type, CONVERT_AS_METRIC, err)))
        return false;
    for (size_t row = 0; own->nulls != NULL && row < own->row_count; row++) {
        if (own->nulls[row] != 0 && (has_field || type->aggregation == AGGREGATE_COUNT)) {
            own->numbers[row] = has_field ? sources->field.values.numbers[row] : (union number){.as_long = 1};
            own->nulls[row] = has_field && vector_is_null(&sources->field, row);
        }
    }
    /* A sum starts at 0.0, which -0.0 leaves as it is. */
    if (type->aggregation == AGGREGATE_SUM && type->value_type != COLUMN_LONG)
        for (size_t row = 0; row < own->row_count; row++)
            own->numbers[row].as_double += 0.0;
    return true;
}

/* The longest prefix of whole characters that fits. */
static struct slice chop(struct slice text, size_t max_bytes)
{
    if (text.size <= max_bytes)
        return text;
    while (max_bytes > 0 && (text.data[max_bytes] & 0xC0) == 0x80)
        max_bytes--;
    return (struct slice){text.data, max_bytes};
}

static bool lift_pair(const struct aggregator *aggregator, const struct vector *source, size_t row, int64_t time_ms,
                      size_t max_text_bytes, struct buffer *out, struct error *err)
{
    struct pair pair = {.time_ms = time_ms, .is_null = vector_is_null(source, row)};
    if (pair.is_null) {
        /* A string aggregator passes over a null, and so stays as it began; a numeric one records it. */
        if (aggregator->type->value_type == COLUMN_STRING)
            pair.time_ms = aggregator->type->aggregation == AGGREGATE_FIRST ? INSTANT_MAX : INSTANT_MIN;
    } else if (source->type == COLUMN_COMPLEX) {
        pair = pair_unpack(source->complex_type, source->values.cells[row]);
    } else if (vector_is_numeric(source)) {
        pair.number = source->values.numbers[row];
    } else if (vector_list(source, row).count == 1) {
        pair.text = source->dictionary.values[vector_list(source, row).ids[0]];
    } else {
        return error_set(err, ERROR_UNSUPPORTED, "%s of a list is not supported", aggregator->type->name);
    }
    pair.text = chop(pair.text, max_text_bytes);
    pair_pack(aggregator->type->complex_type, &pair, out);
    return true;
}

static bool lift_hyper_unique(const struct aggregator *aggregator, const struct vector *source, size_t row,
                              struct buffer *out, struct error *err)
{
    if (source->type == COLUMN_COMPLEX && !vector_is_null(source, row)) {
        /* Checked here, where an error can still name the segment. */
        buffer_add(out, source->values.cells[row].data, source->values.cells[row].size);
        return hyper_unique_check(source->values.cells[row], err);
    }
    struct hyper_unique sketch = {0};
    if (!vector_is_null(source, row)) {
        struct id_list list = vector_list(source, row);
        for (size_t i = 0; i < list.count; i++) {
            struct slice text = source->dictionary.values[list.ids[i]];
            if (text.data == NULL || json_get_bool(aggregator->json, "isInputHyperUnique", false))
                return error_set(err, ERROR_UNSUPPORTED,
                                 "a hyperUnique of a null in a list, or parsed from text, is not supported");
            hyper_unique_add(&sketch, text);
        }
    }
    hyper_unique_pack(&sketch, out);
    return true;
}

static bool lift_cells(const struct aggregator *aggregator, const struct metric_sources *sources, struct vector *lifted,
                       struct error *err)
{
    size_t row_count = sources->own.values.row_count;
    size_t max_text_bytes = (size_t)json_get_int64(aggregator->json, "maxStringBytes", 0);
    struct cell_builder builder = start_cells(aggregator, row_count, lifted);
    bool ok = true;
    for (size_t row = 0; ok && row < row_count; row++) {
        bool uses_field = sources->field.values.row_count > 0 && vector_is_null(&sources->own, row);
        const struct vector *source = uses_field ? &sources->field : &sources->own;
        if (is_pair(aggregator))
            ok = lift_pair(aggregator, source, row, sources->times.values.numbers[row].as_long, max_text_bytes,
                           &builder.bytes, err);
        else
            ok = lift_hyper_unique(aggregator, source, row, &builder.bytes, err);
        end_cell(&builder);
    }
    finish_cells(&builder);
    return ok;
}

/* Leaves the source either in the aggregator's complex type or in the type of its values. */
static bool prepare_source(const struct aggregator *aggregator, struct vector *source, struct error *err)
{
    if (source->values.row_count == 0 || source->complex_type == aggregator->type->complex_type)
        return true;
    return vector_convert(source, aggregator->type->value_type, CONVERT_AS_METRIC, err);
}

/* A row that saw no value holds null for HLL, and no bytes for the other sketches. */
static bool lift_sketches(const struct aggregator *aggregator, struct metric_sources *sources, struct error *err)
{
    struct vector *own = &sources->own;
    size_t row_count = own->values.row_count;
    bool is_stored = own->complex_type == aggregator->type->complex_type;
    if ((!is_stored && vector_count_nulls(own) < row_count) ||
        vector_count_nulls(&sources->field) < sources->field.values.row_count)
        return error_set(err, ERROR_UNSUPPORTED, "building sketches is not supported");
    if (!is_stored) {
        vector_free(own);
        start_cells(aggregator, row_count, own);
    }
    for (size_t row = 0; own->complex_type != COMPLEX_HLL_SKETCH && row < row_count; row++)
        if (vector_is_null(own, row))
            own->values.cells[row] = slice_of_text("");
    return true;
}

bool metric_lift(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                 struct error *err)
{
    bool ok;
    if (aggregator->type->complex_type == COMPLEX_NONE)
        ok = lift_numbers(aggregator, sources, err);
    else if (aggregator->type->aggregation == AGGREGATE_SKETCH)
        ok = lift_sketches(aggregator, sources, err);
    else
        return prepare_source(aggregator, &sources->own, err) && prepare_source(aggregator, &sources->field, err) &&
               lift_cells(aggregator, sources, lifted, err);
    *lifted = sources->own;
    sources->own = (struct vector){0};
    return ok;
}

static union number combine_two(const struct aggregator_type *type, union number a, union number b)
{
    if (type->aggregation == AGGREGATE_COUNT || type->aggregation == AGGREGATE_SUM) {
        if (type->value_type == COLUMN_LONG)
            return (union number){.bits = a.bits + b.bits}; /* wraps, as in Java */
        if (type->value_type == COLUMN_FLOAT)
            return (union number){.as_double = (float)a.as_double + (float)b.as_double};
        return (union number){.as_double = a.as_double + b.as_double};
    }
    if (type->value_type != COLUMN_LONG && (isnan(a.as_double) || isnan(b.as_double)))
        return (union number){.as_double = NAN};
    bool a_is_less = number_order_key(type->value_type, a) < number_order_key(type->value_type, b);
    return a_is_less == (type->aggregation == AGGREGATE_MIN) ? a : b;
}

void metric_total_join(const struct aggregator *aggregator, struct metric_total *total, struct metric_total other)
{
    if (other.has_value)
        total->value = total->has_value ? combine_two(aggregator->type, total->value, other.value) : other.value;
    total->has_value |= other.has_value;
}

static struct metric_total total_of_row(const struct vector *vector, size_t row)
{
    return (struct metric_total){!vector_is_null(vector, row), vector->values.numbers[row]};
}

void metric_total_add_all(const struct aggregator *aggregator, struct metric_total *total, const struct vector *vector)
{
    if (!vector_is_numeric(vector) || (vector->type != COLUMN_LONG && aggregator->type->aggregation == AGGREGATE_SUM))
        return;
    for (size_t row = 0; row < vector->values.row_count; row++)
        metric_total_join(aggregator, total, total_of_row(vector, row));
}

static void combine_numbers(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                            struct vector *combined)
{
    *combined = (struct vector){.type = lifted->type, .values.row_count = groups.count};
    combined->values.numbers = mem_alloc(groups.count, sizeof *combined->values.numbers);
    combined->values.nulls = mem_alloc(groups.count, sizeof *combined->values.nulls);
    for (size_t group = 0; group < groups.count; group++) {
        struct metric_total total = {0};
        for (uint32_t at = groups.starts[group]; at < groups.starts[group + 1]; at++)
            metric_total_join(aggregator, &total, total_of_row(lifted, groups.rows[at]));
        combined->values.numbers[group] = total.value;
        combined->values.nulls[group] = !total.has_value;
    }
}

/* Among pairs of one time, the first to arrive is first and the last is last. */
static void combine_pairs(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                          struct vector *combined)
{
    bool wants_first = aggregator->type->aggregation == AGGREGATE_FIRST;
    start_cells(aggregator, groups.count, combined);
    for (size_t group = 0; group < groups.count; group++) {
        struct slice *best = &combined->values.cells[group];
        int64_t best_ms = 0;
        for (uint32_t at = groups.starts[group]; at < groups.starts[group + 1]; at++) {
            struct slice cell = lifted->values.cells[groups.rows[at]];
            int64_t time_ms = pair_unpack(lifted->complex_type, cell).time_ms;
            if (best->data == NULL || (time_ms < best_ms) == wants_first) {
                *best = cell;
                best_ms = time_ms;
            }
        }
    }
}

static void combine_hyper_uniques(const struct aggregator *aggregator, const struct vector *lifted,
                                  struct row_groups groups, struct vector *combined)
{
    struct cell_builder builder = start_cells(aggregator, groups.count, combined);
    for (size_t group = 0; group < groups.count; group++) {
        struct hyper_unique sketch = {0};
        for (uint32_t at = groups.starts[group]; at < groups.starts[group + 1]; at++)
            hyper_unique_fold(&sketch, lifted->values.cells[groups.rows[at]]);
        hyper_unique_pack(&sketch, &builder.bytes);
        end_cell(&builder);
    }
    finish_cells(&builder);
}

bool metric_combine(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                    struct vector *combined, struct error *err)
{
    *combined = (struct vector){0};
    if (aggregator->type->aggregation == AGGREGATE_SKETCH)
        return error_set(err, ERROR_UNSUPPORTED, "rollup would combine rows, and uniting %s sketches is not supported",
                         aggregator->type->name);
    if (aggregator->type->aggregation == AGGREGATE_HYPER_UNIQUE)
        combine_hyper_uniques(aggregator, lifted, groups, combined);
    else if (is_pair(aggregator))
        combine_pairs(aggregator, lifted, groups, combined);
    else
        combine_numbers(aggregator, lifted, groups, combined);
    return true;
}
