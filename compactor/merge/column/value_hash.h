/* value_hash.h: hashes of single values, for checksums and tables. They are the same on every machine, as samples of
 * rows are chosen by them. Not for secrets. */
#pragma once

#include "compactor/merge/java/murmur.h"
#include "segment/file/column/column.h"

/* The same in every type, as an auto column of nulls changes its type. */
#define HASH_OF_NULL UINT64_C(0)

uint64_t hash_of_slice(struct slice value, uint64_t seed);
/* Sets that of each. */
void hash_slices(const struct slice *values, size_t count, uint64_t seed, uint64_t *hashes);

static inline uint64_t hash_of_number(enum column_type type, union number number, uint64_t seed)
{
    return murmur_mix(number_order_key(type, number) + seed);
}

/* Adds that of each to its place in `sums`. `nulls` may be NULL. */
void hash_add_numbers(enum column_type type, const union number *numbers, const uint8_t *nulls, size_t count,
                      uint64_t seed, uint64_t *sums);
