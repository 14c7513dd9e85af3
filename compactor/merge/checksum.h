/* checksum.h: an order-free checksum of rows, built column by column. Each row has a hash, to which every column adds
 * the hash of its value. The checksum is the sum of the rows' hashes, each scrambled first: so it ignores the order of
 * rows and of columns, but changes if two rows trade a value. It sees values, never dictionary ids. */
#pragma once

#include "compactor/merge/column/vector.h"

struct row_hashes;

struct row_hashes *row_hashes_new(size_t row_count);
/* For rows that rollup combines: json documents then hash alike if they differ only in the order of their keys. */
void row_hashes_ignore_key_order(struct row_hashes *hashes, bool is_ignored);
/* Accepts NULL. */
void row_hashes_free(struct row_hashes *hashes);
/* Adds the vector's rows from `first_row` on. `column` is any number that tells the column from the others. Safe from
 * any thread. */
void row_hashes_add(struct row_hashes *hashes, size_t first_row, size_t column, const struct vector *vector);
/* The scrambled hash of one row, once all columns are in. */
uint64_t row_hashes_get(const struct row_hashes *hashes, size_t row);
/* Adds all the columns of `other`, which has the same rows. */
void row_hashes_join(struct row_hashes *hashes, const struct row_hashes *other);
/* With `group_starts`, row r counts group_starts[r + 1] - group_starts[r] times. */
uint64_t row_hashes_sum(const struct row_hashes *hashes, const uint32_t *group_starts);

/* For a metric that rollup has combined, whose rows no longer are those that were read: a checksum of the one column
 * that does change with the order. Those of its parts add up, given where each begins. */
uint64_t checksum_in_order(const struct vector *vector, size_t first_row);
