/* routing.h: where each row of the inputs goes. A chunk is a bucket of the segment granularity. A shard is a chunk's
 * hash bucket or key range, which becomes one segment, or under dynamic partitioning the whole chunk. */
#pragma once

#include "compactor/merge/merger.h"

#define ROUTE_NOWHERE UINT32_MAX /* overshadowed or filtered out */

enum {
    ROUTING_MAX_SHARDS = 10000, /* also the most segments that a task writes */
};

struct target_chunk {
    struct interval interval;
    int64_t row_count;
    uint32_t first_shard;
    uint32_t shard_count;
    uint64_t reciprocal; /* of that count, for chunk_shard_of_hash() */
    /* Range: the least key of each shard but the first, one after another, with a value for each dimension. */
    const struct slice *boundaries;
};

/* A remainder is the fraction of the quotient times the divisor. A fraction of so many bits gives it exactly. */
#define RECIPROCAL_ONE (UINT64_C(1) << 48)
_Static_assert(ROUTING_MAX_SHARDS <= RECIPROCAL_ONE >> 32, "the error of a reciprocal would show");

static inline uint64_t reciprocal_of_shard_count(uint32_t count)
{
    return (RECIPROCAL_ONE - 1) / count + 1;
}

/* By Java's Math.abs(hash % count), but with no division. */
static inline uint32_t chunk_shard_of_hash(const struct target_chunk *chunk, uint32_t hash)
{
    uint64_t fraction = (uint64_t)llabs((int32_t)hash) * chunk->reciprocal % RECIPROCAL_ONE;
    return chunk->first_shard + (uint32_t)(fraction * chunk->shard_count / RECIPROCAL_ONE);
}

struct shard {
    uint32_t chunk;
    int64_t row_count;
    int64_t combined_count; /* of those, how many rollup has combined away before they were spilled */
};

/* The shards [first, end). */
struct shard_range {
    uint32_t first, end;
};

static inline bool shard_range_has(struct shard_range shards, uint32_t route)
{
    return route - shards.first < shards.end - shards.first;
}

/* The shard of each row of an input. */
struct routes {
    const uint32_t *by_row; /* NULL if all rows go to `common` */
    uint32_t common;
    size_t row_count; /* of those that go somewhere */
};

struct routing {
    struct arena arena;
    struct {
        struct target_chunk *items; /* every bucket in which an input is visible, ascending */
        size_t count;
        size_t capacity;
    } chunks;
    struct shard *shards; /* chunk by chunk */
    size_t shard_count;
    struct routes *routes;             /* for each input */
    size_t routed_count;               /* of the first inputs, which have routes to chunks at least */
    struct buffer by_rows;             /* holds every `by_row` */
    size_t *offsets;                   /* for each input: of its routes in that, or SIZE_MAX */
    atomic_int_fast64_t *column_bytes; /* see weigh_stored_columns() */
    size_t survey_window;              /* how many inputs may have their times or partition keys read at once */
    bool keeps_keys;                   /* see partition_keeps_keys() */
};

static inline uint32_t routes_get(const struct routes *routes, size_t row)
{
    return routes->by_row != NULL ? routes->by_row[row] : routes->common;
}

static inline const struct target_chunk *routing_chunk_of(const struct routing *routing, uint32_t shard)
{
    return &routing->chunks.items[routing->shards[shard].chunk];
}

/* Starts a zeroed routing with its chunks, which the payloads alone decide. */
bool routing_find_chunks(struct routing *routing, const struct merger *merger, struct error *err);
/* Whether the config alone gives the shards: under dynamic partitioning, and mostly with numShards. */
bool routing_knows_shards(const struct routing *routing, const struct merger *merger);
/* Sends the rows of the inputs that have been fetched since the last call to their chunks, by their times and the
 * filter. Counts `rows_in` and `rows_filtered`, and weighs the inputs. If the shards are known, it sends them on to
 * those. */
bool routing_add_inputs(struct routing *routing, struct merger *merger, struct error *err);
/* Takes all that back. */
void routing_forget_inputs(struct routing *routing, struct merger *merger);
/* Adds the remaining inputs, which must be fetched, and sends all rows on to their shards if that is left to do. */
bool routing_assign(struct routing *routing, struct merger *merger, struct error *err);
/* Once no more rows of the inputs are to be selected. */
void routing_drop_routes(struct routing *routing);
void routing_free(struct routing *routing);
