/* manifest.h: what a segment says about itself, in a form that is the same for every container. */
#pragma once

#include "common/json.h"
#include "segment/file/index_spec.h"

struct listed_column {
    const char *name;
    bool is_dimension;
    bool is_null_only; /* only for writing */
};

struct manifest {
    int64_t start_ms;
    int64_t end_ms;
    /* The base table's, without __time. When read, the dimensions come first; to be written, the metrics do, sorted. */
    struct {
        struct listed_column *items;
        size_t count;
        size_t capacity;
    } columns;
    int64_t row_count; /* of the base table; -1 if only __time tells */
    /* In the form of v9's metadata.drd: aggregators, ordering, rollup, queryGranularity, projections. May be NULL. */
    const struct json *metadata;
};

/* ERROR_UNSUPPORTED if the object sets a key that is not among `known`, which end with NULL. Such a key comes from a
 * later release of Druid: it may change what the bytes mean, and a rewritten segment would lack it. */
bool manifest_check_keys(const struct json *object, const char *const *known, struct error *err);
/* The column that an aggregator of the metadata writes; NULL if it names none. */
const char *manifest_metric_name(const struct json *aggregator);
