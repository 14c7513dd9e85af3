/* merger.h: what the steps of one merge share. Only merge_run()'s own thread and ordered stages change it. */
#pragma once

#include "compactor/merge/merge.h"
#include "compactor/merge/output_schema.h"

struct merger {
    const struct merge_request *request;
    struct merge_hooks hooks;
    struct merge_result *result;
    struct arena arena;
    struct input *inputs; /* the request's, without its tombstones */
    size_t input_count;
    int64_t open_column_count; /* of all the inputs fetched so far */
    struct interval span;      /* the umbrella of all the request's inputs */
    struct output_schema schema;
    struct pool *pool;
    int64_t scratch_used_bytes;
    struct stage_stats stats[MERGE_STAGE_COUNT]; /* the pool's to change during a run */
    struct merge_progress progress;
};

/* Reads the request, and checks it against the limits. Touches no file. Free the merger either way. */
bool merger_prepare(struct merger *merger, const struct merge_request *request, const struct merge_hooks *hooks,
                    struct merge_result *result, struct error *err);
/* Fetches and opens the inputs. */
bool merger_fetch(struct merger *merger, struct error *err);
void merger_free(struct merger *merger);

/* Reports that the stage begins, and runs the pipeline. */
bool merger_run(struct merger *merger, enum merge_stage stage, const struct pipeline *pipeline, struct error *err);
/* Reports that a further share of the whole merge is done. Not from an unordered stage. */
void merger_advance(struct merger *merger, double share);
/* Counts bytes put into the scratch folder, or taken out if negative. ERROR_LIMIT when it is over its size. */
bool merger_use_scratch(struct merger *merger, int64_t bytes, struct error *err);
/* ERROR_LIMIT if `bytes` are more than the memory limit allows for `what`. */
bool merger_check_memory(const struct merger *merger, int64_t bytes, const char *what, struct error *err);
/* Memory that is held from the first fetch to the end, when `row_count` rows each need a route. */
int64_t merger_fixed_bytes(const struct merger *merger, int64_t row_count);

/* Shares of the whole merge, for progress. */
#define SHARE_OF_FETCH 0.1
#define SHARE_OF_ROUTE 0.05
#define SHARE_OF_REWRITE 0.65
#define SHARE_OF_VERIFY 0.2
