/* visible_segments.h: which of some used rows are visible, and where. Pure. */
#pragma once

#include "metadata/ledger/record.h"
#include "metadata/segment_rows.h"
#include "segment/timeline.h"

struct visible_segment {
    const struct segment_row *row;
    const struct interval *slices; /* ascending and disjoint; at least one */
    size_t slice_count;
};

struct visible_segments {
    const struct visible_segment *items; /* in the order of segment_compare() */
    size_t count;
    struct timeline timeline;
};

/* Leaves out unused rows. The result lives in the rows' arena, and holds until more rows are added. */
struct visible_segments visible_segments_build(struct row_list *rows);

/* The visible segment that the input names; NULL if there is none. */
const struct visible_segment *visible_segments_find(const struct visible_segments *visible,
                                                    const struct task_input *input);
/* Sums up what a task reads: its rewritten inputs, their files, and where they are visible. ERROR_CONFLICT if one of
 * them is no longer visible. */
bool visible_segments_digest(const struct visible_segments *visible, const struct task_record *task,
                             struct digest *digest, struct error *err);

bool visible_segment_is_tombstone(const struct visible_segment *segment);
