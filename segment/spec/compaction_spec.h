/* compaction_spec.h: what a compaction is to make of its segments. The planner, a task's payload and the merge all take
 * this one value. It borrows from the tree that it was read from. What it leaves open is inferred from the inputs. */
#pragma once

#include "common/json.h"
#include "segment/granularity.h"

enum partitioning {
    PARTITIONING_DYNAMIC, /* also when the config names none */
    PARTITIONING_HASHED,
    PARTITIONING_RANGE, /* also single_dim */
};

/* Druid's partitionsSpec, with its defaults filled in. A count is 0 where it does not apply. */
struct partitions_spec {
    enum partitioning kind;
    int64_t max_rows;       /* maxRowsPerSegment; under hashed partitioning the target is another name for it */
    int64_t target_rows;    /* range */
    int64_t max_total_rows; /* dynamic */
    int64_t shard_count;    /* hashed: numShards */
    bool assumes_grouped;   /* range */
    bool is_single_dim;
    size_t dimension_count;
    const struct json *json; /* as written, with any keys that tamp passes on unread; NULL if there was none */
};

/* `json` may be NULL. ERROR_UNSUPPORTED for one that no Druid would run; `kind` and the counts are set even then. */
bool partitions_spec_read(const struct json *json, struct partitions_spec *spec, struct error *err);
const char *partitions_spec_dimension(const struct partitions_spec *spec, size_t index);
/* What a full segment holds; 0 with a fixed count of shards. */
int64_t partitions_spec_full_rows(const struct partitions_spec *spec);
/* As Druid's task stores it in a compaction state. The caller owns the result. */
struct json *partitions_spec_to_state(const struct partitions_spec *spec);

/* appendableIndexSpec.preserveExistingMetrics */
enum metrics_preservation {
    METRICS_PRESERVED,
    METRICS_RECOMPUTED,
    METRICS_UNCLEAR, /* neither true nor false */
};

struct compaction_spec {
    struct partitions_spec partitions;
    bool has_segment_granularity;
    bool has_query_granularity;
    bool has_rollup;
    struct granularity segment_granularity;
    struct granularity query_granularity;
    bool rollup;
    enum metrics_preservation preservation;
    bool has_sub_tasks; /* Druid then rounds the count of hash buckets to the nearest, and not up */

    /* Open to Druid's extensions, so each stays a tree for the table that knows its types. NULL if absent. */
    const struct json *granularity_spec;
    const struct json *dimensions_spec;
    const struct json *metrics_spec;
    const struct json *transform_spec;
    const struct json *projections;
    const struct json *base_table;
    const struct json *index_spec;
};

/* From a `compact` task or a compaction config, which have partitionsSpec and indexSpec in their tuningConfig, or from
 * the `specs` of a wanted state, which have them at the top. */
bool compaction_spec_read(const struct json *json, struct compaction_spec *spec, struct error *err);
/* False if its segments will have every row and column of the inputs, apart from what rollup combines. */
static inline bool compaction_spec_may_drop(const struct compaction_spec *spec)
{
    return spec->dimensions_spec != NULL || spec->metrics_spec != NULL || spec->transform_spec != NULL;
}

/* Sets the members of a `compact` task that shape its segments. What its tuningConfig already says of subtasks and of
 * preserving metrics stays. */
void compaction_spec_write(const struct compaction_spec *spec, struct json *task);
