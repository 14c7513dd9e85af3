/* timeline.h: which segments of one datasource are visible at each instant, by Druid's rules.
 * Built in O(n log n) whatever the shape. Never changes once built, so threads may share it. */
#pragma once

#include "segment/chunk.h"

/* A stretch of time in which one chunk is visible. */
struct timeline_slice {
    struct interval interval;
    const struct chunk *chunk;
};

enum hazard_kind {
    HAZARD_INCOMPLETE, /* an incomplete chunk that would be visible somewhere if it were complete */
    HAZARD_OVERLAP,    /* a chunk overlaps another of the same version, where no newer one hides them */
};

/* A place where what is visible can't be trusted. */
struct hazard {
    enum hazard_kind kind;
    const struct chunk *chunk;
    const struct chunk *other; /* HAZARD_OVERLAP only */
};

struct timeline {
    const struct chunk *chunks; /* in the order of segment_compare() */
    size_t chunk_count;
    const struct timeline_slice *slices; /* ascending and disjoint */
    size_t slice_count;
    const struct hazard *hazards; /* in the order of their chunks */
    size_t hazard_count;
};

/* `segments` are in the order of segment_compare(). The result lives in `arena` and borrows them. */
struct timeline timeline_build(struct arena *arena, const struct segment *segments, size_t count);
/* Index of the first slice that ends after the instant; `slice_count` if there is none. */
size_t timeline_seek(const struct timeline *timeline, int64_t instant_ms);
