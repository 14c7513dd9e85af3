/* changes.h: finds the rows of the segments table that came and went between two snapshots, in one scan.
 *
 * The server reduces each range of blocks to a hash of its rows' xmins. Unused rows count too, since telling them apart
 * would cost a tenth more. A row that has come bears the id of a transaction that the earlier snapshot could not see,
 * and a row that has gone shortens the list, so any change shows. Only the ranges that differ are then listed. Ids are
 * compared for equality alone, so neither the order of commits nor wraparound matters. */
#pragma once

#include "metadata/catalog/source.h"

/* One hash for each range. Empty if the server can't read by ranges. */
struct block_hashes {
    uint64_t *hashes;
    size_t count;
};

/* The caller frees `hashes`, also after a failure. */
bool block_hashes_read(struct session *session, struct block_hashes *block_hashes, struct error *err);

/* Marks in `sources` the rows that have gone, and lists those that have come. */
bool changes_find(struct session *session, const struct block_hashes *before, const struct block_hashes *now,
                  struct map *sources, struct row_version_list *come, struct error *err);
