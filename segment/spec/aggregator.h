/* aggregator.h: one of Druid's aggregators, as a metricsSpec, a projection or a segment's metadata names it. This is
 * the only reader of their JSON. It takes every type; what the typed fields can't express is named in `unsupported`. */
#pragma once

#include "common/arena.h"
#include "common/json.h"

enum aggregation {
    AGGREGATE_OTHER,
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_FIRST,
    AGGREGATE_LAST,
    AGGREGATE_HYPER_UNIQUE,
    AGGREGATE_THETA,
    AGGREGATE_HLL,
    AGGREGATE_QUANTILES,
    AGGREGATE_KLL,
    AGGREGATE_TUPLE, /* arrayOfDoublesSketch */
    AGGREGATE_VARIANCE,
    AGGREGATE_FIXED_HISTOGRAM,
    AGGREGATE_APPROXIMATE_HISTOGRAM,
};

/* The type in which an aggregator takes its values. */
enum operand_type {
    OPERAND_STRING,
    OPERAND_LONG,
    OPERAND_FLOAT,
    OPERAND_DOUBLE,
};

/* Druid's tgtHllType, from the narrowest. The values are those of the stored form. */
enum hll_width {
    HLL_4,
    HLL_6,
    HLL_8,
};

/* A `filtered` aggregator is its inner one, under the outer name and with a filter. May be moved by assignment. */
struct aggregator {
    const char *type; /* as Druid spells it; NULL only in a zeroed aggregator */
    enum aggregation aggregation;
    enum operand_type operand;
    const char *name;
    const char *field;       /* NULL for a count, or where there is an expression instead */
    const char *unsupported; /* NULL, or a sentence on the type or setting that these fields leave out */
    bool takes_raw_values;   /* false for the types whose field must hold finished sketches */

    const struct json *filter; /* NULL unless it is filtered */
    const char *inner_name;    /* likewise. Where it is not `name`, Druid's own task loses the metric's old values */

    uint32_t precision;      /* a sketch's size, lgK, k or nominalEntries */
    size_t max_string_bytes; /* stringFirst and stringLast */
    enum hll_width hll_width;
    bool hashes_utf8;           /* HLL; otherwise it hashes strings as UTF-16 */
    size_t value_count;         /* a tuple's numberOfValues */
    const char **value_columns; /* its metricColumns, as many; NULL if it has none */

    struct json *json; /* as Druid writes it into a compaction state, with its defaults */
    struct arena arena;
};

/* ERROR_CONFIG for what Druid would refuse. Borrows nothing. Free the aggregator either way. */
bool aggregator_read(const struct json *json, struct aggregator *aggregator, struct error *err);
void aggregator_free(struct aggregator *aggregator);

/* Whether it takes values from that column. Its filter and its own old values don't count. */
bool aggregator_reads(const struct aggregator *aggregator, const char *column);
/* Whether it can run over its own results: it reads the column that it writes, in the form that it writes. */
bool aggregator_combines_itself(const struct aggregator *aggregator);
/* The aggregator that does, as a segment's metadata holds it. The caller owns the tree. */
struct json *aggregator_combining_json(const struct aggregator *aggregator);
/* Makes `into` cover the metric of another segment too, as Druid does: it takes the finer precision. Both come from
 * metadata. ERROR_FAILED if no union of the two could be right, and ERROR_UNSUPPORTED for any other conflict. */
bool aggregator_unite(struct aggregator *into, const struct aggregator *other, struct error *err);
