/* merger.h: what the steps of one merge share. Only merge_run()'s own thread and ordered stages change it. */
#pragma once

#include "compactor/merge/merge.h"
#include "compactor/merge/output_schema.h"

#include <pthread.h>

struct merger {
    const struct merge_request *request;
    struct merge_hooks hooks;
    struct merge_result *result;
    struct arena arena;
    struct input *inputs; /* the request's, without its tombstones */
    size_t input_count;
    size_t fetched_count; /* of the first of them */
    double fetched_share; /* of all their bytes, by which what those show is scaled up */
    /* Open copies of them, for what headers tell, until the rows are routed. Where memory is short, an input is left
     * out if an earlier one of its interval has the same columns and metadata. */
    struct input *headers;
    size_t header_count;
    struct interval span; /* the umbrella of all the request's inputs */
    struct output_schema schema;
    size_t *column_order; /* in which they are written: the heaviest first, so that the threads finish together */
    struct pool *pool;
    struct pager *pager;
    struct syncer *syncer;            /* NULL unless the outputs will be synced */
    atomic_int_fast64_t header_bytes; /* of all open segments */
    int64_t unzipped_bytes;           /* of the inputs that stay in memory, once that is decided; see fetch.h */
    atomic_bool lists_changed;
    atomic_int_fast64_t retimed_rows;
    bool keeps_input_pages; /* there is memory for the files of all inputs */
    bool uncaches_inputs;   /* each leaves the machine's page cache as it is released */
    bool fetches_again;     /* there is no scratch space for them; see fetch.h */
    bool spills_early;      /* just now; see spill/early.h */
    atomic_int_fast64_t scratch_used_bytes;
    pthread_mutex_t scratch_mutex; /* makes checking and raising that one step, and guards the next two */
    bool is_pushing;
    pthread_cond_t push_ended;
    struct stage_stats stats[MERGE_STAGE_COUNT]; /* the pool's to change during a run */
    struct merge_progress progress;
};

/* Reads the request, and checks it against the limits. Touches no file. Free the merger either way. */
bool merger_prepare(struct merger *merger, const struct merge_request *request, const struct merge_hooks *hooks,
                    struct merge_result *result, struct error *err);
/* Starts the pool, the pager and the syncer. */
void merger_start(struct merger *merger);
void merger_free(struct merger *merger);
/* Makes the output schema anew, from the headers so far. */
bool merger_complete_schema(struct merger *merger, struct error *err);

/* Reports that the stage begins, and runs the pipeline. */
bool merger_run(struct merger *merger, enum merge_stage stage, const struct pipeline *pipeline, struct error *err);
/* The same on another pool. */
bool merger_run_on(struct merger *merger, struct pool *pool, enum merge_stage stage, const struct pipeline *pipeline,
                   struct error *err);
/* Reports that a further share of the whole merge is done. Not from an unordered stage. */
void merger_advance(struct merger *merger, double share);
/* Of all the rows to rewrite, as far as they can be foreseen. */
double merger_share_of_rows(const struct merger *merger, size_t row_count);
/* The most rows that are sorted at once, whatever the memory. */
size_t merger_piece_rows(const struct merger *merger);
/* The most of one input's column that is read at once to sample its rows. */
int64_t merger_span_bytes(const struct merger *merger);
/* The rows after which a shard's next segment begins. */
int64_t merger_segment_rows(const struct merger *merger);
/* How many segments a shard with so many rows becomes, unless rollup leaves fewer. */
static inline int64_t merger_count_segments(const struct merger *merger, int64_t row_count)
{
    return row_count > 0 ? 1 + (row_count - 1) / merger_segment_rows(merger) : 0;
}

/* Opens the segment in the input's folder, unless it is open, and counts its memory. Safe from any thread that has the
 * input to itself, as is the next. */
bool merger_open_input(struct merger *merger, struct input *input, struct error *err);
void merger_close_input(struct merger *merger, struct input *input);
/* Closes it, and removes what it has in memory or in the scratch folder. fetch_open_input() brings that back. */
bool merger_release_input(struct merger *merger, struct input *input, struct error *err);
/* What it takes to keep a segment with so many columns open. */
int64_t merger_header_bytes(size_t column_count);

/* Counts bytes put into the scratch folder. ERROR_LIMIT when it is over its size, with the pager's files, and no push
 * is about to make room. Safe from any thread. */
bool merger_use_scratch(struct merger *merger, int64_t bytes, struct error *err);
/* The same for bytes that the pager will count. */
bool merger_await_scratch(struct merger *merger, int64_t bytes, struct error *err);
/* ERROR_LIMIT if it would be over its size with so many more. */
bool merger_check_scratch(const struct merger *merger, int64_t bytes, struct error *err);
/* How many more it can take. */
int64_t merger_spare_scratch(const struct merger *merger);
void merger_begin_push(struct merger *merger);
/* Gives back the scratch space that the push had. Safe from any thread. */
void merger_end_push(struct merger *merger, int64_t bytes);

/* The heap that is left for rows: the limit, less the process itself, the open segments and the pager's share. */
double merger_room_bytes(const struct merger *merger);
/* ERROR_LIMIT if `what` needs more than that. */
bool merger_check_memory(const struct merger *merger, double bytes, const char *what, struct error *err);
/* Sets that error, which names a limit that would do. */
void merger_lack_memory(const struct merger *merger, double bytes, const char *what, struct error *err);
/* Lets the pager's buffers have so much of the room, beside their own share. */
void merger_lend_to_buffers(struct merger *merger, double bytes);

/* Shares of the whole merge, for progress. */
#define SHARE_OF_FETCH 0.1
#define SHARE_OF_ROUTE 0.05
#define SHARE_OF_REWRITE 0.85
