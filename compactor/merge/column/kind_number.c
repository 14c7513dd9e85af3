/* Longs, floats and doubles: eight bytes for each row, and perhaps a byte that says it is null. */
#include "common/cpu.h"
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

struct key_range {
    uint64_t least, greatest;
};

VECTORIZED(find_key_range, (const struct vector *vector, struct key_range *range), (vector, range))
{
    const union number *numbers = vector->values.numbers;
    enum column_type type = vector->type;
    uint64_t least = UINT64_MAX, greatest = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest)
    for (size_t row = 0; row < vector->values.row_count; row++) {
        uint64_t key = number_order_key(type, numbers[row]);
        least = MIN_OF(least, key);
        greatest = MAX_OF(greatest, key);
    }
    *range = (struct key_range){least, greatest};
}

VECTORIZED(make_keys, (const struct vector *vector, uint64_t least, int shift, uint32_t *keys),
           (vector, least, shift, keys))
{
    const union number *numbers = vector->values.numbers;
    enum column_type type = vector->type;
#pragma omp simd
    for (size_t row = 0; row < vector->values.row_count; row++)
        keys[row] = (uint32_t)((number_order_key(type, numbers[row]) - least) >> shift);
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
    struct key_range range;
    find_key_range(vector, &range);
    for (int shift = range.greatest - range.least > UINT32_MAX ? 32 : 0; shift >= 0; shift -= 32) {
        make_keys(vector, range.least, shift, keys);
        row_order_refine(order, keys);
    }
    mem_free(keys);
}

static void hash_numbers(const struct vector *vector, struct hashing hashing, const uint64_t *by_id, size_t first,
                         size_t count, uint64_t *restrict sums)
{
    (void)by_id;
    const struct column_values *values = &vector->values;
    hash_add_numbers(vector->type, values->numbers + first, values->nulls != NULL ? values->nulls + first : NULL, count,
                     hashing.seed, sums);
}

const struct vector_kind number_kind = {
    .gather = gather_numbers,
    .append = append_numbers,
    .break_ties = break_number_ties,
    .hash_rows = hash_numbers,
    .made_row_bytes = 32,
};
