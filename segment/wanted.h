/* wanted.h: the state that a config asks for, and how a stored state differs from it. Never changes once built. */
#pragma once

#include "common/arena.h"
#include "segment/spec/compaction_spec.h"
#include "segment/spec/filter.h"
#include "segment/spec/spec.h"
#include "segment/state.h"

struct wanted_state {
    /* Equal for configs that ask for the same segments, however they are spelt. The ledger keeps it. */
    struct digest fingerprint;
    /* What a task must be given so that it writes a matching state, in the spelling that every Druid takes: an object
     * with partitionsSpec and indexSpec, and whichever of granularitySpec, dimensionsSpec, metricsSpec, transformSpec,
     * projections and baseTable the config sets. Defaults that moved between Druid's releases are left to Druid. */
    const struct json *specs;
    struct compaction_spec spec;                   /* read from `specs`; the next six fields sum it up for planning */
    const struct granularity *segment_granularity; /* NULL if the config leaves it open */
    enum partitioning partitioning;
    int64_t rows_per_segment; /* what a full segment holds; 0 with a fixed count of shards */
    int64_t shard_count;      /* hashed `numShards`, or 0 */
    bool has_filter;
    const struct filter *filter;      /* NULL without one, as is the next */
    const struct json *normal_filter; /* as a state holds it */
    bool may_combine_rows;            /* the config asks for rollup */
    struct unknown_list unknown;      /* keys and types that no table has */
    const struct criteria *criteria;  /* what wanted_state_compare() goes by */
};

/* Reads and validates the keys of a Druid compaction config that shape segments, ignoring the others. Takes numbers
 * and booleans also as strings, as Druid does. `cluster_index_spec` may be NULL. Borrows nothing.
 * On failure: NULL, with ERROR_CONFIG and `where` set. */
struct wanted_state *wanted_state_new(const char *datasource, const struct json *config,
                                      const struct json *cluster_index_spec, struct key_path *where, struct error *err);
/* Whether it has a filter of its own. */
bool wanted_state_can_lend(const struct wanted_state *wanted);
/* The same, with the filter of `lender` (or NULL) in place of the config's transformSpec, and without a copy of it: a
 * filter may list very many values. The result must not be used after the lender is freed. */
struct wanted_state *wanted_state_borrowing(const struct wanted_state *lender, const char *datasource,
                                            const struct json *config, const struct json *cluster_index_spec,
                                            struct key_path *where, struct error *err);
/* Accepts NULL. */
void wanted_state_free(struct wanted_state *wanted);

#define SEGMENT_GRANULARITY_FIELD "granularitySpec.segmentGranularity"

/* Reads as "partitionsSpec.targetRowsPerSegment: 1000 -> 1200". */
struct difference {
    const char *field;
    const char *actual; /* compact JSON; "null" if absent */
    const char *wanted;
};

struct difference_list {
    const struct difference *items;
    size_t count;
};

/* Every way in which `state` (not NULL) fails the config; empty if it passes. The result lives in `arena`. This parses
 * the state, so remember the answer for each state. It does not look at the segment's interval: the caller also counts
 * as stale a segment that is not exactly one bucket of `segment_granularity`. */
struct difference_list wanted_state_compare(const struct wanted_state *wanted, const struct compaction_state *state,
                                            struct arena *arena);
/* The difference of such a segment, whatever its state claims. The result lives in `arena`. */
struct difference wanted_state_misfit(const struct wanted_state *wanted, struct interval interval, struct arena *arena);
