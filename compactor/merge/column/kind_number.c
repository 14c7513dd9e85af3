/* Longs, floats and doubles: eight bytes for each row, and perhaps a byte that says it is null. */
#include "compactor/merge/column/kind.h"

static void gather_numbers(const struct vector *vector, const uint32_t *rows, struct vector *out)
{
    const struct column_values *values = &vector->values;
    out->values.numbers = gather_items(values->numbers, sizeof *values->numbers, rows, out->values.row_count);
    out->values.nulls = gather_items(values->nulls, sizeof *values->nulls, rows, out->values.row_count);
}

static bool append_numbers(struct vector_join *join, size_t number, struct error *err)
{
    (void)err;
    struct column_values *whole = &join->whole->values, *part = &join->parts[number].values;
    whole->numbers = join_items(join, whole->numbers, part->numbers, part->row_count, sizeof *part->numbers);
    whole->nulls = join_items(join, whole->nulls, part->nulls, part->row_count, sizeof *part->nulls);
    column_values_free(part);
    return true;
}

/* By being null, then by each half of the distance from the least value. Mostly only the last of these varies. */
static void break_number_ties(const struct vector *vector, struct row_order *order)
{
    const struct column_values *values = &vector->values;
    uint32_t *keys = mem_resize(NULL, values->row_count, sizeof *keys);
    if (values->nulls != NULL) {
        for (size_t row = 0; row < values->row_count; row++)
            keys[row] = values->nulls[row] == 0;
        row_order_refine(order, keys);
    }
    uint64_t least = UINT64_MAX, greatest = 0;
    for (size_t row = 0; row < values->row_count; row++) {
        uint64_t key = number_order_key(vector->type, values->numbers[row]);
        least = MIN_OF(least, key);
        greatest = MAX_OF(greatest, key);
    }
    for (int shift = greatest - least > UINT32_MAX ? 32 : 0; shift >= 0; shift -= 32) {
        for (size_t row = 0; row < values->row_count; row++)
            keys[row] = (uint32_t)((number_order_key(vector->type, values->numbers[row]) - least) >> shift);
        row_order_refine(order, keys);
    }
    free(keys);
}

static void hash_numbers(const struct vector *vector, struct hashing hashing, const uint64_t *by_id, size_t first,
                         size_t count, uint64_t *restrict sums)
{
    (void)by_id;
    const struct column_values *values = &vector->values;
    const union number *numbers = values->numbers + first;
    if (vector->type == COLUMN_LONG && values->nulls == NULL) {
        for (size_t i = 0; i < count; i++)
            sums[i] += hash_of_number(COLUMN_LONG, numbers[i], hashing.seed);
        return;
    }
    for (size_t i = 0; i < count; i++)
        sums[i] += values->nulls != NULL && values->nulls[first + i]
                       ? HASH_OF_NULL
                       : hash_of_number(vector->type, numbers[i], hashing.seed);
}

const struct vector_kind number_kind = {
    .gather = gather_numbers,
    .append = append_numbers,
    .break_ties = break_number_ties,
    .hash_rows = hash_numbers,
    .made_row_bytes = 32,
};
