/* segment.h: one used row of Druid's segments table, reduced to what planning needs. Millions are held at once. */
#pragma once

#include "common/buffer.h"
#include "segment/columns.h"
#include "segment/interval.h"

enum shard_type {
    SHARD_NUMBERED,
    SHARD_HASHED,
    SHARD_DIM_VALUE_SET,
    SHARD_RANGE,
    SHARD_SINGLE,
    SHARD_LINEAR,
    SHARD_NONE,
    SHARD_TOMBSTONE,
    SHARD_NUMBERED_OVERWRITE,
};

/* As a shardSpec spells them. */
extern const char *const shard_type_names[SHARD_NUMBERED_OVERWRITE + 1];

/* What is kept apart from a segment: the columns, which many share, and what only rare shard specs need. */
struct segment_detail {
    /* range and single without a core count: the boundaries as comparable text; NULL where open */
    const char *start;
    const char *end;
    /* numbered_overwrite */
    int32_t root_start;
    int32_t root_end;
    int32_t minor_version;
    int32_t group_size;
    struct segment_columns columns;
};

enum {
    SEGMENT_STATE_BITS = 27,
    SEGMENT_SHARD_BITS = 4,
};

struct segment {
    struct interval interval;
    const char *version;
    const struct segment_detail *detail; /* may be NULL, but for a shard that needs one */
    int64_t size_bytes;
    int64_t created_ms; /* the row's created_date; 0 if that can't be read */
    int32_t rows;       /* -1 if unknown */
    int32_t partition;
    int32_t core_count;                        /* -1: a range or single shard that is complete by its boundaries */
    uint32_t state_index : SEGMENT_STATE_BITS; /* into its datasource's `states`; 0 means never compacted */
    uint32_t shard_type : SEGMENT_SHARD_BITS;  /* enum shard_type */
    uint32_t upgraded : 1;                     /* it has an upgraded_from_segment_id: a replace carried its file over */
};

static inline bool shard_needs_detail(const struct segment *segment)
{
    return segment->core_count < 0 || segment->shard_type == SHARD_NUMBERED_OVERWRITE;
}

/* NULL if its payload names no column, as a tombstone's does. In a snapshot, segments with equal columns mostly give
 * the same pointer. */
static inline const struct segment_columns *segment_columns(const struct segment *segment)
{
    return segment->detail != NULL && segment->detail->columns.dimensions != NULL ? &segment->detail->columns : NULL;
}

/* Orders versions as Druid does: as text, by UTF-16 code units. */
int segment_version_compare(const char *a, const char *b);
/* By interval, version and partition: the order that a timeline needs. Takes `const struct segment *`, for qsort. */
int segment_compare(const void *left, const void *right);
/* Adds Druid's id for the segment. */
void segment_add_id(struct buffer *out, const char *datasource, struct interval interval, const char *version,
                    int32_t partition);
/* Whether Druid can carry such a shard into a new version unchanged, as a minor compaction does with those it keeps. */
bool shard_can_upgrade(enum shard_type type);
