/* operations.h: what a family of aggregators gives the merge, and the helpers that the families share. To add one,
 * write its operations in a file of this folder, and give it a row in aggregator.c. */
#pragma once

#include "common/buffer.h"
#include "compactor/merge/aggregate/metric.h"

/* Each has the contract of the function of metric.h or aggregator.h that calls it. */
struct metric_operations {
    bool (*lift)(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                 struct error *err);
    bool (*combine)(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                    struct vector *combined, struct error *err);
    /* The rest may be left out. */
    bool (*check_inputs)(struct aggregator *aggregator, bool keeps_metrics, const struct input *const *inputs,
                         size_t input_count, struct error *err);
    bool needs_times;
};

extern const struct metric_operations number_operations, first_last_operations, hyper_unique_operations,
    sketch_operations, copied_operations;

/* NULL if the merge can't run it. */
const struct metric_operations *metric_operations_of(const struct aggregator *aggregator);
/* The aggregator of that name in the input's metadata; false if there is none to be read. Free it either way. */
bool input_find_aggregator(const struct input *input, const char *name, struct aggregator *aggregator);

static inline enum column_type operand_column_type(enum operand_type operand)
{
    static const enum column_type types[] = {[OPERAND_STRING] = COLUMN_STRING,
                                             [OPERAND_LONG] = COLUMN_LONG,
                                             [OPERAND_FLOAT] = COLUMN_FLOAT,
                                             [OPERAND_DOUBLE] = COLUMN_DOUBLE};
    return types[operand];
}

static inline bool metric_row_matches(const struct metric_sources *sources, size_t row)
{
    return sources->matches == NULL || sources->matches[row] != 0;
}

/* The vector that holds the row's value, which is not null; NULL if the row adds nothing. */
static inline const struct vector *metric_source_of_row(const struct metric_sources *sources, size_t row)
{
    if (!vector_is_null(&sources->own, row))
        return &sources->own;
    bool uses_field = sources->field.values.row_count > 0 && metric_row_matches(sources, row);
    return uses_field && !vector_is_null(&sources->field, row) ? &sources->field : NULL;
}

/* Leaves `own` and `field` each either in the aggregator's complex type or in the type of its operand. */
bool metric_sources_convert(const struct aggregator *aggregator, struct metric_sources *sources, struct error *err);
/* Makes `own` the lifted rows, without a copy. */
void metric_take_own(struct metric_sources *sources, struct vector *lifted);

/* Fills a complex vector with new cells, row after row. */
struct cell_builder {
    struct vector *vector;
    struct buffer bytes;
    size_t first_row; /* 0 unless several builders share the vector */
    size_t row;
    size_t cell_start;
};

/* The cells start out null. */
struct cell_builder cells_start(const struct aggregator *aggregator, size_t row_count, struct vector *vector);
/* The bytes added since the last cell become the next. */
void cells_end_one(struct cell_builder *builder);
/* The next cell is this one, which may be null, and whose bytes stay where they are. */
static inline void cells_borrow_one(struct cell_builder *builder, struct slice cell)
{
    builder->vector->values.cells[builder->row++] = cell;
}
/* Ends the builder, also after a failure, and returns what its cells point into. */
NEVER_NULL void *cells_take_bytes(struct cell_builder *builder);
/* The same, with that as the vector's `storage`. */
void cells_finish(struct cell_builder *builder);
