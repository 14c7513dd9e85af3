#include "compactor/merge/leading.h"

#include "compactor/merge/fetch.h"

enum {
    BLOCK_ROWS = 8192,           /* of times */
    LEAST_ROWS = 4 * BLOCK_ROWS, /* for fewer, the look at one block costs more than copying may save */
};

bool leading_note_first_block(struct input *input, struct error *err)
{
    if (input->row_count < LEAST_ROWS)
        return true;
    struct vector times;
    bool ok = input_read(input, TIME_COLUMN, (struct row_span){0, BLOCK_ROWS}, &times, err);
    if (ok)
        input->first_block =
            (struct first_block){true, times.values.numbers[0].as_long, times.values.numbers[BLOCK_ROWS - 1].as_long};
    vector_free(&times);
    input_release(input, TIME_COLUMN);
    return ok;
}

static bool read_first_block(const struct batch *batch, const struct output *output, struct first_block *first_block,
                             struct error *err)
{
    const struct output_schema *schema = &batch->merger->schema;
    size_t number = (size_t)(output_column_find(&schema->keys, TIME_COLUMN) - schema->keys.items);
    const uint32_t *written = batch_leaders(batch) + output->first_row;
    uint32_t rows[] = {written[0], written[BLOCK_ROWS - 1]};
    struct selection selection = selection_narrow(&batch->selection, rows, COUNT_OF(rows));
    struct selected_column *times = selection_load(&selection, schema, number, NULL, err);
    bool ok = times != NULL;
    if (ok)
        *first_block = (struct first_block){true, times->vector.values.numbers[rows[0]].as_long,
                                            times->vector.values.numbers[rows[1]].as_long};
    selected_column_free(times);
    selection_free(&selection);
    return ok;
}

/* Coarse times are alike in many inputs, and a spill may have to fetch the chosen one again. So where they tell
 * nothing, it must be most of its shard. */
static bool may_lead(const struct input *input, const struct routing *routing, uint32_t shard)
{
    return input->first_block.is_known && input->only_shard == shard &&
           (input->first_block.first_ms != input->first_block.last_ms ||
            2 * (int64_t)input->row_count > routing->shards[shard].row_count);
}

bool leading_find(const struct batch *batch, const struct output *output, const struct input **leading,
                  struct error *err)
{
    struct merger *merger = batch->merger;
    struct first_block first_block = {0};
    *leading = NULL;
    if (batch->purpose != BATCH_SEGMENTS || output->row_count < BLOCK_ROWS)
        return true;
    for (struct input *input = merger->inputs; input < merger->inputs + merger->input_count; input++) {
        if (!may_lead(input, batch->routing, output->shard))
            continue;
        if (!first_block.is_known && !read_first_block(batch, output, &first_block, err))
            return false;
        if (input->first_block.first_ms == first_block.first_ms && input->first_block.last_ms == first_block.last_ms) {
            input->first_block.is_known = false; /* it begins no other */
            *leading = input;
            return fetch_open_input(merger, input, err);
        }
    }
    return true;
}
