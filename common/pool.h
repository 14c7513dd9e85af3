/* pool.h: the ordered worker pool. A pipeline's items pass through its stages in parallel and come out in input
 * order. Only a bounded number are in flight, so a slow consumer holds the producer back. A thread takes in a new item
 * only when no earlier one is ready for its next stage. */
#pragma once

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

struct pool;

/* How many CPUs the process may use. */
unsigned pool_usable_cpus(void);
/* `threads` counts the calling thread, which works too; 0 means one for each of those CPUs. */
struct pool *pool_new(unsigned threads);
/* Accepts NULL. */
void pool_free(struct pool *pool);
unsigned pool_threads(const struct pool *pool);

/* What a stage did. Runs add to it, so one struct can total several. Read it only between runs. */
struct stage_stats {
    int64_t items;
    int64_t bytes;
    int64_t wall_ns; /* time during which at least one item was in the stage */
    int64_t cpu_ns;
    int64_t wait_ns; /* summed over items: from being ready for the stage to entering it */
};

struct pool_item {
    size_t index;    /* position in the input */
    unsigned worker; /* below pool_threads(): lets a stage keep scratch space for each thread */
    void *value;     /* handed from stage to stage */
    int64_t bytes;   /* set by a stage, for its stats; 0 on entry */
    bool end;        /* set by an ordered first stage: the input has ended, and this is no item */
};

struct pool_stage {
    bool (*run)(void *context, struct pool_item *item, struct error *err);
    bool ordered;              /* one item at a time, in input order; otherwise any number at once */
    struct stage_stats *stats; /* may be NULL */
};

struct pipeline {
    const struct pool_stage *stages;
    size_t stage_count;
    void *context;
    size_t item_count; /* SIZE_MAX: until the first stage sets `end` */
    size_t window;     /* most items in flight; 0 means twice the threads */
    /* So many idle threads at once may join the stages' pool_for_each(). Each then takes the memory of one call, beside
     * the items. */
    size_t lent_threads;
    /* They are also lent to an earlier item before they go on with a later one. Items then reach the last stage one by
     * one and not side by side, which keeps a slow last stage at work. */
    bool lends_to_earlier;
    /* Frees a non-NULL `value` that a failure kept from passing the last stage. May be NULL. */
    void (*discard)(void *context, void *value);
};

/* Runs the pipeline to its end. An error is an item's result: the run stops, and reports the error of the earliest
 * item that failed, whatever the timing. One run at a time; a stage must not start another on the same pool. */
bool pool_run(struct pool *pool, const struct pipeline *pipeline, struct error *err);

/* Calls `run` with each index below `count`, and reports the error of the lowest that fails. In a stage of a pipeline
 * that lends threads, those with no item of their own take some of the calls, also of the loops within those; anywhere
 * else it is a plain loop. */
bool pool_for_each(size_t count, bool (*run)(void *context, size_t index, struct error *err), void *context,
                   struct error *err);
/* How many threads such a loop may get here, the caller among them. */
size_t pool_lent_threads(void);

struct loop_steps {
    bool (*run)(void *context, size_t index, struct error *err);
    bool (*finish)(void *context, size_t index, struct error *err); /* after that, one at a time and in order */
    void *context;
};

/* The same with a second step. Nothing is finished beyond an index that fails. */
bool pool_for_each_in_order(size_t count, const struct loop_steps *steps, struct error *err);
