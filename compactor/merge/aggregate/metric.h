/* metric.h: what aggregators do to values. First each row is lifted, that is aggregated alone; then rollup combines
 * the lifted rows of each group. A group of one needs no combining. */
#pragma once

#include "compactor/merge/aggregate/aggregator.h"
#include "compactor/merge/column_source.h"

/* Lifts some rows of an input. Like Druid's task it takes the metric where a row has it, if `keeps_metrics` is set, and
 * else aggregates the field. As input_read(), with metric_release() in place of input_release(). */
bool metric_read(const struct aggregator *aggregator, bool keeps_metrics, const struct input *input,
                 struct row_span span, struct vector *lifted, struct error *err);
void metric_release(const struct aggregator *aggregator, const struct input *input);

/* The same rows of an input's columns, as stored. A vector that is not needed has no rows. */
struct metric_sources {
    struct vector own;     /* the column of the metric's name */
    struct vector field;   /* for the rows where that is null */
    struct vector times;   /* if metric_needs_times() */
    struct vector *values; /* beside `field`: one for each of a tuple's metricColumns; else NULL */
    uint8_t *matches;      /* for each row, 0 if the aggregator's filter keeps it from `field`; NULL for none */
};

void metric_sources_free(const struct aggregator *aggregator, struct metric_sources *sources);
/* Sets `matches` from the rows' other columns, if the aggregator has a filter. */
bool metric_sources_match(const struct aggregator *aggregator, const struct column_source *columns,
                          struct metric_sources *sources, struct error *err);
bool metric_needs_times(const struct aggregator *aggregator);
/* May change the sources or take them over. The caller frees them and `lifted`, also after a failure. */
bool metric_lift(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                 struct error *err);

/* Group g is the rows rows[starts[g] .. starts[g + 1]), in the order of their arrival. */
struct row_groups {
    const uint32_t *rows;
    const uint32_t *starts;
    size_t count;
};

/* Gives one row for each group, which may borrow from `lifted`, and is a lifted row itself. A group of one stays as it
 * is. Combining a group in parts may give other bytes than combining it whole, for sums of floats and most sketches.
 * The caller frees the result, also after a failure. */
bool metric_combine(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                    struct vector *combined, struct error *err);

/* Numbers aggregated so far. A zeroed total is null. */
struct metric_total {
    bool has_value;
    union number value;
};

/* Adds lifted or combined rows. It leaves the total null for an aggregator whose totals depend on how the rows are
 * grouped and ordered, as sums of floats do, or are no numbers. */
void metric_total_add_all(const struct aggregator *aggregator, struct metric_total *total, const struct vector *vector);
void metric_total_join(const struct aggregator *aggregator, struct metric_total *total, struct metric_total other);
