#include "compactor/merge/checksum.h"

#include "common/map.h"
#include "common/memory.h"
#include "compactor/merge/java/murmur.h"

#include <pthread.h>

/* Threads that add different columns lock one block of rows at a time, and so seldom meet. */
enum {
    BLOCK_ROWS = 4096,
    LOCK_COUNT = 16,
};

/* The same in every type, as an auto column of nulls changes its type. */
#define HASH_OF_NULL UINT64_C(0)

struct row_hashes {
    pthread_mutex_t locks[LOCK_COUNT];
    uint64_t *rows;
    size_t row_count;
};

struct row_hashes *row_hashes_new(size_t row_count)
{
    struct row_hashes *hashes = mem_alloc(1, sizeof *hashes);
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_init(&hashes->locks[i], NULL);
    hashes->rows = mem_alloc(row_count, sizeof *hashes->rows);
    hashes->row_count = row_count;
    return hashes;
}

void row_hashes_free(struct row_hashes *hashes)
{
    if (hashes == NULL)
        return;
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_destroy(&hashes->locks[i]);
    free(hashes->rows);
    free(hashes);
}

static uint64_t hash_slice(struct slice value, uint64_t seed)
{
    return value.data == NULL ? HASH_OF_NULL : hash_bytes(value.data, value.size, seed);
}

static uint64_t hash_list(struct id_list list, const uint64_t *by_id, uint64_t seed)
{
    uint64_t hash = by_id[list.ids[0]];
    for (size_t i = 1; i < list.count; i++)
        hash = murmur_mix(hash + seed) + by_id[list.ids[i]];
    return hash;
}

static void add_rows(const struct vector *vector, const uint64_t *by_id, uint64_t seed, size_t first, size_t count,
                     uint64_t *restrict sums)
{
    const struct column_values *values = &vector->values;
    if (vector->type == COLUMN_COMPLEX) {
        for (size_t i = 0; i < count; i++)
            sums[i] += hash_slice(values->cells[first + i], seed);
    } else if (vector->type != COLUMN_STRING) {
        for (size_t i = 0; i < count; i++)
            sums[i] += vector_is_null(vector, first + i)
                           ? HASH_OF_NULL
                           : murmur_mix(number_order_key(vector->type, values->numbers[first + i]) + seed);
    } else if (values->offsets != NULL) {
        for (size_t i = 0; i < count; i++)
            sums[i] += hash_list(vector_list(vector, first + i), by_id, seed);
    } else {
        for (size_t i = 0; i < count; i++)
            sums[i] += by_id[values->ids[first + i]];
    }
}

void row_hashes_add(struct row_hashes *hashes, size_t first_row, size_t column, const struct vector *vector)
{
    uint64_t seed = murmur_mix(column + 1);
    uint64_t *by_id = mem_resize(NULL, vector->dictionary.count, sizeof *by_id);
    for (uint32_t id = 0; id < vector->dictionary.count; id++)
        by_id[id] = hash_slice(vector->dictionary.values[id], seed);

    for (size_t first = 0, count; first < vector->values.row_count; first += count) {
        size_t row = first_row + first;
        pthread_mutex_t *lock = &hashes->locks[row / BLOCK_ROWS % LOCK_COUNT];
        count = MIN_OF(vector->values.row_count - first, BLOCK_ROWS - row % BLOCK_ROWS);
        pthread_mutex_lock(lock);
        add_rows(vector, by_id, seed, first, count, hashes->rows + row);
        pthread_mutex_unlock(lock);
    }
    free(by_id);
}

uint64_t row_hashes_get(const struct row_hashes *hashes, size_t row)
{
    return murmur_mix(hashes->rows[row]);
}

uint64_t row_hashes_sum(const struct row_hashes *hashes, const uint32_t *group_starts)
{
    uint64_t sum = 0;
    for (size_t row = 0; row < hashes->row_count; row++)
        sum += row_hashes_get(hashes, row) * (group_starts != NULL ? group_starts[row + 1] - group_starts[row] : 1);
    return sum;
}
