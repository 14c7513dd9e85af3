/* definition.h: one projection, and what it takes from a base table. For the files of this folder. */
#pragma once

#include "compactor/merge/aggregate/metric.h"
#include "compactor/merge/column/row_order.h"
#include "compactor/merge/filter/row_filter.h"
#include "compactor/merge/projection/projection.h"
#include "compactor/merge/projection/virtual_column.h"
#include "segment/granularity.h"

struct grouping_column {
    const char *name;
    const struct json *json;                     /* its dimension in the spec */
    const struct virtual_column *virtual_column; /* NULL if it is a column of the base table */
    struct column_schema schema;                 /* only for a virtual column */
};

struct projected_metric {
    struct aggregator aggregator;
    bool is_base_metric; /* it combines the base table's metric of its name; else it aggregates dimensions */
};

struct projection {
    const char *name;
    struct json *spec;           /* as Druid writes it into a compaction state */
    const struct filter *filter; /* may be NULL, as is then the next */
    const struct row_filter *row_filter;
    struct virtual_column *virtual_columns;
    size_t virtual_count;
    struct grouping_column *keys;
    size_t key_count;
    struct projected_metric *metrics;
    size_t metric_count;
    const struct grouping_column *time_key; /* the one that queries take for __time; may be NULL */
    struct granularity granularity;         /* of that */
};

/* Appends the projection that Druid's spec describes. */
bool projection_read(struct projection_list *list, const struct json *spec, struct error *err);
/* Finds the time key. The keys know by now which of them are virtual. */
void projection_find_time(struct projection *projection);
/* NULL if there is none of that name. */
const struct virtual_column *projection_find_virtual(const struct projection *projection, const char *name);
/* Its entry in the `projections` of a segment's metadata. The caller owns it. */
struct json *projection_to_metadata(const struct projection *projection, size_t row_count);

/* Below, `table` is a base table. The caller frees each result, also after a failure. */

/* The rows that pass the filter, all tied. */
bool projection_select(const struct projection *projection, const struct input *table, struct row_order *order,
                       struct error *err);
/* The same rows, sorted by the grouping columns. A run of ties is one row of the projection. */
bool projection_sort(const struct projection *projection, const struct input *table, struct row_order *order,
                     struct error *err);
/* A grouping column for every row. Call projection_key_done() to free it. */
bool projection_read_key(const struct projection *projection, const struct grouping_column *key,
                         const struct input *table, struct vector *vector, struct error *err);
void projection_key_done(const struct grouping_column *key, const struct input *table, struct vector *vector);
/* One row for each group. It borrows nothing. */
bool projection_aggregate(const struct projected_metric *metric, const struct input *table, struct row_groups groups,
                          struct vector *combined, struct error *err);
