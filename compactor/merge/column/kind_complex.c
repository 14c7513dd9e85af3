/* Complex values, such as sketches: bytes for each row, whose meaning only an aggregator knows. */
#include "compactor/merge/column/kind.h"

enum {
    HASHED_AT_ONCE = 1024 /* cells */
};

/* Druid reads an HLL sketch of no bytes as null, which lets a metricsSpec build the row from its field. */
static bool load_cells(const struct segment_reader *reader, const struct column_info *column, struct vector *vector,
                       struct error *err)
{
    (void)reader, (void)column, (void)err;
    for (size_t row = 0; vector->complex_type == COMPLEX_HLL_SKETCH && row < vector->values.row_count; row++)
        if (vector->values.cells[row].size == 0)
            vector->values.cells[row].data = NULL;
    return true;
}

static void gather_cells(const struct vector *vector, const uint32_t *rows, struct vector *out)
{
    out->values.cells = gather_items(vector->values.cells, sizeof(struct slice), rows, out->values.row_count);
}

static void detach_cells(struct vector *vector)
{
    detach_slices(vector->values.cells, vector->values.row_count, &vector->values.storage);
    storage_pieces_free(&vector->values.pieces);
}

static bool append_cells(struct vector_join *join, size_t number, struct error *err)
{
    (void)err;
    struct column_values *whole = &join->whole->values, *part = &join->parts[number].values;
    whole->cells = join_items(join, whole->cells, part->cells, part->row_count, sizeof *part->cells);
    mem_free(part->cells);
    part->cells = NULL;
    return true;
}

static void hash_cells(const struct vector *vector, struct hashing hashing, const uint64_t *by_id, size_t first,
                       size_t count, uint64_t *restrict sums)
{
    (void)by_id;
    uint64_t hashes[HASHED_AT_ONCE];
    for (size_t done = 0, step; done < count; done += step) {
        step = MIN_OF(count - done, COUNT_OF(hashes));
        hash_slices(vector->values.cells + first + done, step, hashing.seed, hashes);
        for (size_t i = 0; i < step; i++)
            sums[done + i] += hashes[i];
    }
}

const struct vector_kind complex_kind = {
    .load = load_cells,
    .gather = gather_cells,
    .detach = detach_cells,
    .append = append_cells,
    .hash_rows = hash_cells,
    .made_row_bytes = 96,
};
