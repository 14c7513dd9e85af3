/* snapshot.h: the used segments of one datasource at one moment. Never changes once built; shared by reference.
 * While its rows stay the same a datasource keeps the same snapshot, so equal pointers mean "nothing changed". */
#pragma once

#include "common/arena.h"
#include "segment/segment.h"
#include "segment/state.h"

/* A used row that can't be read. */
struct bad_row {
    const char *id;
    struct interval interval; /* from the row's columns; eternity if those can't be read either */
    const char *message;
};

struct snapshot {
    struct refcount refs;
    const char *datasource;
    const struct segment *segments; /* in the order of segment_compare(); overshadowed ones too */
    size_t segment_count;
    const struct compaction_state *const *states; /* the distinct states in use; entry 0 is NULL */
    size_t state_count;                           /* counts entry 0 */
    const struct bad_row *bad_rows;
    size_t bad_row_count;
};

/* Copies all that it is given, sorts the segments, and retains the states. For tests and simulations. */
const struct snapshot *snapshot_new(const struct snapshot *contents);
/* The same, but takes over `segments`, a heap array of `segment_count` that is in order already. */
const struct snapshot *snapshot_adopt(const struct snapshot *contents, struct segment *segments);
const struct snapshot *snapshot_retain(const struct snapshot *snapshot);
/* Accepts NULL. */
void snapshot_release(const struct snapshot *snapshot);
/* Whether two snapshots of one datasource say the same. Their states must come from one pool. */
bool snapshot_equal(const struct snapshot *a, const struct snapshot *b);

/* Copies all but the text of the columns. NULL for NULL. */
const struct segment_detail *shard_detail_copy(struct arena *arena, const struct segment_detail *detail);
