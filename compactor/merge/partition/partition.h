/* partition.h: hashed and range partitioning inside a chunk. Safe from any thread, but for partition_plan(). */
#pragma once

#include "compactor/merge/partition/routing.h"

/* Sets each chunk's `shard_count` and `boundaries`, from a sample where that is needed. The routes name chunks as yet.
 */
bool partition_plan(struct routing *routing, struct merger *merger, struct error *err);

/* Whether the partition dimensions are written as they were read. Druid hashes a value before the dimensionsSpec
 * converts it or sorts its list, so otherwise a written row no longer tells its bucket. */
bool partition_keeps_keys(const struct merger *merger);
/* Reads the partition keys of a written segment, and fails with ERROR_FAILED if a row does not belong into the shard:
 * the Broker would skip the segment in a query that wants that row. */
bool partition_check_hash(const struct routing *routing, const struct merger *merger, uint32_t shard,
                          const struct input *segment, struct error *err);
/* The same where the key is one column of single strings, which that leaves out. Call it with each column as it is read
 * back, which spares reading it again. */
bool partition_check_column(const struct routing *routing, const struct merger *merger, uint32_t shard,
                            const struct input *segment, const struct column_info *column, const struct vector *vector,
                            struct error *err);
bool partition_check_range(const struct routing *routing, const struct merger *merger, uint32_t shard,
                           const struct input *segment, struct error *err);

/* Both change the route of each of an input's rows from its chunk to its shard. */
bool partition_by_hash(const struct routing *routing, const struct output_schema *schema, const struct input *input,
                       uint32_t *routes, struct error *err);
bool partition_by_range(const struct routing *routing, const struct output_schema *schema, const struct input *input,
                        uint32_t *routes, struct error *err);
