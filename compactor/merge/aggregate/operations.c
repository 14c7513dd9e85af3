#include "compactor/merge/aggregate/operations.h"

static bool convert_source(const struct aggregator *aggregator, struct vector *source, struct error *err)
{
    if (source->values.row_count == 0 ||
        (source->type == COLUMN_COMPLEX && source->complex_type == aggregator_column(aggregator).complex_type))
        return true;
    return vector_convert(source, operand_column_type(aggregator->operand), CONVERT_AS_METRIC, err);
}

bool metric_sources_convert(const struct aggregator *aggregator, struct metric_sources *sources, struct error *err)
{
    return convert_source(aggregator, &sources->own, err) && convert_source(aggregator, &sources->field, err);
}

void metric_take_own(struct metric_sources *sources, struct vector *lifted)
{
    *lifted = sources->own;
    sources->own = (struct vector){0};
}

struct cell_builder cells_start(const struct aggregator *aggregator, size_t row_count, struct vector *vector)
{
    *vector = (struct vector){.type = COLUMN_COMPLEX, .complex_type = aggregator_column(aggregator).complex_type};
    vector->values.row_count = row_count;
    vector->values.cells = mem_alloc(row_count, sizeof *vector->values.cells);
    return (struct cell_builder){.vector = vector};
}

/* Until the buffer has stopped moving, its cells point here. Those of no bytes stay so. */
static const uint8_t in_buffer[1];

void cells_end_one(struct cell_builder *builder)
{
    cells_borrow_one(builder, (struct slice){in_buffer, builder->bytes.size - builder->cell_start});
    builder->cell_start = builder->bytes.size;
}

void *cells_take_bytes(struct cell_builder *builder)
{
    struct slice *cells = builder->vector->values.cells;
    uint8_t *bytes = mem_resize(buffer_take(&builder->bytes), builder->cell_start, 1), *at = bytes;
    for (size_t row = builder->first_row; row < builder->row; row++) {
        if (cells[row].data == in_buffer && cells[row].size > 0) {
            cells[row].data = at;
            at += cells[row].size;
        }
    }
    return bytes;
}

void cells_finish(struct cell_builder *builder)
{
    builder->vector->values.storage = cells_take_bytes(builder);
}
