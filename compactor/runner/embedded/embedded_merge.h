/* embedded_merge.h: a merge of segments in deep storage. It turns Druid's task and segments into the merge's request,
 * fetches and pushes for the merge, and names the settings in its errors. It takes no lock and publishes nothing. */
#pragma once

#include "compactor/merge/merge.h"
#include "compactor/publish/visible_segments.h"
#include "compactor/runner/embedded/options.h"
#include "compactor/storage/location.h"
#include "compactor/storage/storage.h"

struct embedded_input {
    const struct data_segment *segment; /* may be a tombstone */
    const struct interval *visible;     /* rows outside these are overshadowed; ascending and disjoint */
    size_t visible_count;
};

struct embedded_merge {
    const char *task_id;
    const char *datasource;
    struct interval interval;
    const struct json *task;             /* Druid's `compact` task */
    const struct embedded_input *inputs; /* the segments to rewrite, in the order of segment_compare() */
    size_t input_count;
    const struct embedded_options *options;
    const struct location_query *location; /* if the child must check where it writes; else NULL */
    const char *scratch_folder;            /* exists, is empty, and is the caller's to remove */
    bool inspect_only;                     /* as in the merge's request */
};

/* The merge that a task asks for, but for `task`, `options` and `scratch_folder`. It lives in `arena`, and borrows from
 * both. visible_segments_digest() has found all of the task's inputs. */
struct embedded_merge embedded_merge_of_task(const struct task_record *task, const struct visible_segments *visible,
                                             struct arena *arena);
/* The request lives in `arena`, and borrows from `merge`. Touches no file. ERROR_UNSUPPORTED means "declined". */
bool embedded_merge_request(const struct embedded_merge *merge, struct arena *arena, struct merge_request *request,
                            struct error *err);

/* Where a merge's inputs come from, and where its outputs go. */
struct merge_transfer {
    struct storage *storage;
    const char *task_id;                   /* under which the outputs are pushed; NULL to discard them */
    const struct location_query *location; /* checked before any work, unless it is NULL */
    bool zips_in_scratch;                  /* the storage zips an output beside its files */
    bool will_be_synced;                   /* the storage keeps the very files, on a disk */
    void (*on_progress)(void *context, const struct merge_progress *progress); /* may be NULL */
    void *context;
};

/* As merge_run(), and each pushed output has its `schema`. After a failure, the caller removes what was pushed. */
bool embedded_merge_run(const struct merge_request *request, const struct merge_transfer *transfer,
                        struct merge_result *result);
