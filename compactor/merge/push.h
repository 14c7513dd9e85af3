/* push.h: hands verified segments to the `take` hook, while the merge goes on with the next ones. */
#pragma once

#include "compactor/merge/merger.h"

/* A segment to write. */
struct output {
    uint32_t shard;   /* unless it is a block of a run, which may hold several */
    size_t first_row; /* among all the rows that its batch writes */
    size_t row_count;
    char *folder;
    int64_t size_bytes;
    int64_t scratch_bytes;  /* that the merger has counted for it */
    struct json *load_spec; /* once it is pushed */
};

struct output_list {
    struct output *items;
    size_t count;
    size_t capacity;
};

void output_list_free(struct output_list *outputs);

/* Set the merger, and zero the rest. */
struct pusher {
    struct merger *merger;
    struct output_list outputs; /* all so far; read them only after pusher_wait() */

    /* The push under way, of the outputs from `first_number` on. */
    size_t first_number;
    size_t window;
    int64_t scratch_bytes; /* that it gives back when it ends */
    struct pool *pool;
    pthread_t thread;
    bool has_thread;
    struct stage_stats stats;
    struct error failure;
};

/* Takes the outputs from their list. It waits for the push before, whose failure it reports, and for this one too
 * unless `more_follow`. */
bool pusher_add(struct pusher *pusher, struct output_list *outputs, bool more_follow, struct error *err);
bool pusher_wait(struct pusher *pusher, struct error *err);
/* Waits too, so that the caller may then remove what was pushed. */
void pusher_free(struct pusher *pusher);
