#include "compactor/merge/aggregate/operations.h"

#define MOST_GUESSED_BYTES ((size_t)32 << 20)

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

void cells_join(struct cell_builder *builder, struct cell_builder *other)
{
    /* Room for all spares the bytes being copied as they grow. The first rows may mislead, hence the limit. */
    size_t guessed_bytes = other->cell_start * 5 / 4 / MAX_OF(other->row, 1) * builder->vector->values.row_count;
    if (builder->row == 0)
        buffer_grow(&builder->bytes, MIN_OF(guessed_bytes, MOST_GUESSED_BYTES));
    buffer_add(&builder->bytes, other->bytes.data, other->cell_start);
    buffer_free(&other->bytes);
    builder->row = other->row;
}

void cells_finish(struct cell_builder *builder)
{
    struct column_values *values = &builder->vector->values;
    const uint8_t *at = values->storage = buffer_take(&builder->bytes);
    for (size_t row = 0; row < builder->row; row++) {
        if (values->cells[row].data == in_buffer && values->cells[row].size > 0) {
            values->cells[row].data = at;
            at += values->cells[row].size;
        }
    }
}
