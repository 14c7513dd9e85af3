/* aggregator.h: the aggregators that the merge knows, as a metricsSpec or a segment's metadata names them. */
#pragma once

#include "common/json.h"
#include "segment/file/column/column.h"

enum aggregation {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_FIRST,
    AGGREGATE_LAST,
    AGGREGATE_HYPER_UNIQUE,
    AGGREGATE_SKETCH, /* copied, never built or united */
};

struct aggregator_type {
    const char *name;
    enum aggregation aggregation;
    enum column_type value_type; /* of the number, or of a pair's value */
    enum complex_type complex_type;
    const char *defaults;       /* a JSON object of its further settings, or NULL */
    const char *combining_name; /* the type that reads what this one wrote, where that is another */
    const char *size_key;       /* a sketch's setting of precision */
};

struct aggregator {
    const struct aggregator_type *type;
    struct json *json; /* owned; with its defaults filled in */
    const char *name;  /* inside `json`, as is the next */
    const char *field; /* NULL for count */
};

/* ERROR_UNSUPPORTED for an unknown type or setting. Free the aggregator either way. */
bool aggregator_read(const struct json *json, struct aggregator *aggregator, struct error *err);
void aggregator_free(struct aggregator *aggregator);
/* The column that it writes. Borrows the name. */
struct column_schema aggregator_column(const struct aggregator *aggregator);
/* The form that a segment's metadata holds. The caller owns it. */
struct json *aggregator_combining_json(const struct aggregator *aggregator);
/* Makes `into` cover the metric of another segment too, as Druid does; false if they are incompatible. */
bool aggregator_unite(struct aggregator *into, const struct aggregator *other);
/* Whether a sketch that `stored` wrote passes through `wanted` unchanged. */
bool aggregator_keeps_sketches(const struct aggregator *wanted, const struct aggregator *stored);
