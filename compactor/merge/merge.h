/* merge.h: does what Druid's `compact` task would do, from fetching the inputs to verified files in deep storage.
 * It takes no lock and publishes nothing. It runs in a task's child process, and uses threads of its own. */
#pragma once

#include "common/pool.h"
#include "compactor/storage/storage.h"
#include "segment/interval.h"

struct merge_limits {
    unsigned threads; /* 0: one for each CPU, or fewer for little input */
    int64_t memory_bytes;
    int64_t scratch_bytes;
};

struct merge_input {
    const struct json *payload;     /* Druid's segment JSON; may be a tombstone */
    const struct interval *visible; /* rows outside these are overshadowed; ascending and disjoint */
    size_t visible_count;
};

enum merge_stage {
    MERGE_STAGE_FETCH,
    MERGE_STAGE_DECODE, /* reads the inputs' columns, and brings each onto one dictionary */
    MERGE_STAGE_MERGE,  /* sorts, gathers and combines rows */
    MERGE_STAGE_ENCODE,
    MERGE_STAGE_WRITE,
    MERGE_STAGE_VERIFY,
    MERGE_STAGE_PUSH,
    MERGE_STAGE_COUNT,
};

const char *merge_stage_name(enum merge_stage stage);

struct merge_progress {
    enum merge_stage stage; /* the one at work */
    double fraction;        /* of the whole job, 0 to 1 */
    struct stage_stats stages[MERGE_STAGE_COUNT];
    int64_t bytes_in;
    int64_t bytes_out;
    int64_t rows_in; /* visible rows: in the end, rows_out + rows_filtered + rows_combined */
    int64_t rows_filtered;
    int64_t rows_combined;
    int64_t rows_out;
    int64_t segments_out;
    int64_t spills; /* pieces beyond the first, in which the work was done to fit into memory */
};

struct merge_job {
    const char *task_id;
    const char *datasource;
    struct interval interval;
    /* Druid's `compact` task. Its granularitySpec, tuningConfig, dimensionsSpec, metricsSpec, transformSpec and
     * projections are read, which a compaction config has too. */
    const struct json *task;
    const struct merge_input *inputs; /* the segments to rewrite, in the order of segment_compare() */
    size_t input_count;
    struct merge_limits limits;
    struct storage *storage;
    const char *scratch_folder; /* exists, is empty, and is the caller's to remove */
    /* Called as each step begins and now and then, from one thread at a time. May be NULL. */
    void (*on_progress)(void *context, const struct merge_progress *progress);
    void *context;
};

/* ERROR_UNSUPPORTED or ERROR_LIMIT if the task and the payloads alone show that merge_run() would decline. Quick: it
 * reads no file, and ignores `scratch_folder`. */
bool merge_accepts(const struct merge_job *job, struct error *err);

/* Returns an array of segment payloads, which the caller owns. They lack only `version` and `identifier`; each chunk's
 * partitions count from 0. A bucket that ends up with no row gets a tombstone if an input is visible in it, so that the
 * outputs hide all that was read. On failure: NULL; ERROR_UNSUPPORTED and ERROR_LIMIT mean "declined", and the caller
 * removes what was pushed. `totals` is filled either way. */
struct json *merge_run(const struct merge_job *job, struct merge_progress *totals, struct error *err);
