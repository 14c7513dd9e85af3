#include "compactor/merge/checksum.h"

#include "common/cpu.h"
#include "common/pool.h"
#include "compactor/merge/column/kind.h"

#include <pthread.h>

/* Threads that add different columns lock one block of rows at a time, and so seldom meet. */
enum {
    BLOCK_ROWS = 4096,
    LOCK_COUNT = 16,
    THREAD_ROWS = 16 * BLOCK_ROWS, /* worth waking a thread for */
};

struct row_hashes {
    pthread_mutex_t locks[LOCK_COUNT];
    uint64_t *rows;
    size_t row_count;
    bool ignores_key_order;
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

void row_hashes_ignore_key_order(struct row_hashes *hashes, bool is_ignored)
{
    hashes->ignores_key_order = is_ignored;
}

void row_hashes_free(struct row_hashes *hashes)
{
    if (hashes == NULL)
        return;
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_destroy(&hashes->locks[i]);
    mem_free(hashes->rows);
    mem_free(hashes);
}

/* A vector that is ready to have its rows hashed. */
struct hashed_vector {
    const struct vector *vector;
    struct hashing hashing;
    uint64_t *by_id; /* NULL for a kind that has no dictionary */
};

/* The caller frees `by_id`. */
static struct hashed_vector hash_dictionary(const struct vector *vector, struct hashing hashing)
{
    const struct vector_kind *kind = vector_kind_of(vector->type);
    return (struct hashed_vector){vector, hashing,
                                  kind->hash_dictionary != NULL ? kind->hash_dictionary(vector, hashing) : NULL};
}

static void hash_rows(const struct hashed_vector *hashed, size_t first, size_t count, uint64_t *sums)
{
    vector_kind_of(hashed->vector->type)->hash_rows(hashed->vector, hashed->hashing, hashed->by_id, first, count, sums);
}

struct column_hashing {
    struct hashed_vector hashed;
    struct row_hashes *hashes;
    size_t first_row;
};

static bool add_some_rows(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct column_hashing *column = context;
    struct row_hashes *hashes = column->hashes;
    size_t end = MIN_OF((index + 1) * THREAD_ROWS, column->hashed.vector->values.row_count);
    for (size_t first = index * THREAD_ROWS, count; first < end; first += count) {
        size_t row = column->first_row + first;
        pthread_mutex_t *lock = &hashes->locks[row / BLOCK_ROWS % LOCK_COUNT];
        count = MIN_OF(end - first, BLOCK_ROWS - row % BLOCK_ROWS);
        pthread_mutex_lock(lock);
        hash_rows(&column->hashed, first, count, hashes->rows + row);
        pthread_mutex_unlock(lock);
    }
    return true;
}

void row_hashes_add(struct row_hashes *hashes, size_t first_row, size_t column, const struct vector *vector)
{
    struct hashing hashing = {murmur_mix(column + 1), hashes->ignores_key_order};
    struct column_hashing adding = {hash_dictionary(vector, hashing), hashes, first_row};
    struct error never;
    pool_for_each((vector->values.row_count + THREAD_ROWS - 1) / THREAD_ROWS, add_some_rows, &adding, &never);
    mem_free(adding.hashed.by_id);
}

void row_hashes_join(struct row_hashes *hashes, const struct row_hashes *other)
{
    for (size_t row = 0; row < hashes->row_count; row++)
        hashes->rows[row] += other->rows[row];
}

uint64_t row_hashes_get(const struct row_hashes *hashes, size_t row)
{
    return murmur_mix(hashes->rows[row]);
}

VECTORIZED(sum_rows, (const struct row_hashes *hashes, const uint32_t *group_starts, uint64_t *total),
           (hashes, group_starts, total))
{
    const uint64_t *rows = hashes->rows;
    uint64_t sum = 0;
    if (group_starts == NULL) {
#pragma omp simd reduction(+ : sum)
        for (size_t row = 0; row < hashes->row_count; row++)
            sum += murmur_mix(rows[row]);
    } else {
#pragma omp simd reduction(+ : sum)
        for (size_t row = 0; row < hashes->row_count; row++)
            sum += murmur_mix(rows[row]) * (group_starts[row + 1] - group_starts[row]);
    }
    *total = sum;
}

uint64_t row_hashes_sum(const struct row_hashes *hashes, const uint32_t *group_starts)
{
    uint64_t sum;
    sum_rows(hashes, group_starts, &sum);
    return sum;
}

struct ordered_hashing {
    struct hashed_vector hashed;
    size_t first_row;
    atomic_uint_fast64_t sum;
};

/* Each row starts from its number, and so few rows stay in the cache. */
static bool sum_block_in_order(void *context, size_t index, struct error *err)
{
    (void)err;
    struct ordered_hashing *column = context;
    const struct vector *vector = column->hashed.vector;
    uint64_t rows[BLOCK_ROWS];
    size_t first = index * BLOCK_ROWS, first_number = column->first_row + first;
    struct row_hashes block = {.rows = rows, .row_count = MIN_OF(vector->values.row_count - first, BLOCK_ROWS)};
#pragma omp simd
    for (size_t i = 0; i < block.row_count; i++)
        rows[i] = first_number + i;
    hash_rows(&column->hashed, first, block.row_count, rows);
    column->sum += row_hashes_sum(&block, NULL);
    return true;
}

uint64_t checksum_in_order(const struct vector *vector, size_t first_row)
{
    struct ordered_hashing column = {hash_dictionary(vector, (struct hashing){.seed = murmur_mix(1)}), first_row, 0};
    struct error never;
    pool_for_each((vector->values.row_count + BLOCK_ROWS - 1) / BLOCK_ROWS, sum_block_in_order, &column, &never);
    mem_free(column.hashed.by_id);
    return column.sum;
}
