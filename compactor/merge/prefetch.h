/* prefetch.h: downloads some inputs on threads of its own, while the merge works on earlier ones. It is only a head
 * start: an input that is larger than its payload says is left for fetch.c. */
#pragma once

#include "compactor/merge/merger.h"

/* Set the first two, and zero the rest. */
struct prefetch {
    struct merger *merger;
    struct buffer *folders; /* for each input: gets where its files are. Read it only after prefetch_wait() */

    size_t first, end;
    int64_t scratch_bytes; /* that are counted for them until then */
    struct pool *pool;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled;
    struct stage_stats stats;
    struct error failure;
};

/* How many inputs are downloaded at once. */
unsigned prefetch_threads(const struct merger *merger);
/* A pool of so many, which the prefetch owns. Others may use it while nothing is under way. */
struct pool *prefetch_pool(struct prefetch *prefetch);

/* The folder that an input is fetched into, if it has none of its own. The caller frees it. */
char *input_scratch_folder(const struct merger *merger, size_t number);

/* Begins with the inputs [first, end). ERROR_LIMIT if the scratch folder has no room for them. A merge on one thread
 * only has that checked. */
bool prefetch_begin(struct prefetch *prefetch, size_t first, size_t end, struct error *err);
/* Reports a download that has failed. Does nothing if none is under way. */
bool prefetch_wait(struct prefetch *prefetch, struct error *err);
/* Waits only for the downloads that have begun. */
void prefetch_free(struct prefetch *prefetch);
