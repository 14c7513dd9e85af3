/* visible_segments.h: which of some used rows are visible, and where. Pure. */
#pragma once

#include "metadata/ledger/record.h"
#include "metadata/segment_rows.h"
#include "segment/timeline.h"

struct shown {
    const struct segment_row *row;
    const struct interval *slices; /* ascending and disjoint; at least one */
    size_t slice_count;
};

struct listing {
    const struct shown *items; /* in the order of segment_compare() */
    size_t count;
    struct timeline timeline;
};

/* Leaves out unused rows. The result lives in the rows' arena, and holds until more rows are added. */
struct listing listing_build(struct row_list *rows);

/* The visible segment that the input names; NULL if there is none. */
const struct shown *listing_find(const struct listing *listing, const struct task_input *input);
/* Sums up what a task reads: its rewritten inputs, their files, and where they are visible. ERROR_CONFLICT if one of
 * them is no longer visible. */
bool listing_digest(const struct listing *listing, const struct task_record *task, struct digest *digest,
                    struct error *err);

bool shown_is_tombstone(const struct shown *shown);
