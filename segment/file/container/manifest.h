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
