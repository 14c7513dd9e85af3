/* chunk.h: all segments of one interval and one version, and whether they make a whole. */
#pragma once

#include "common/arena.h"
#include "segment/segment.h"

struct chunk {
    struct interval interval;
    const char *version;
    const struct segment *segments; /* by partition; without those that a numbered_overwrite group hides */
    uint32_t segment_count;
    bool complete; /* an incomplete chunk is invisible and hides nothing */
    bool visible;  /* in at least one slice of its timeline */
};

/* `segments` are at least one, of one interval and version, by partition. The result borrows them and `arena`. */
struct chunk chunk_build(struct arena *arena, const struct segment *segments, size_t count);
