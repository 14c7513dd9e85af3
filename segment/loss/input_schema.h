/* input_schema.h: what is known of the contents of one input of a compaction. Its files tell everything. Its row tells
 * the names of its columns, and if it was compacted before, most of the rest. Zeroed, it says that nothing is known. */
#pragma once

#include "segment/columns.h"
#include "segment/granularity.h"
#include "segment/state.h"

/* Druid's schema for a dimension that takes values of any type. */
#define DIMENSION_AUTO "auto"

enum certainty {
    CERTAINLY_NOT,
    PERHAPS,
    CERTAINLY,
};

/* From the loosest. */
enum list_order {
    LIST_ORDER_ANY,
    LIST_ORDER_SORTED,
    LIST_ORDER_SORTED_SET, /* also where no row has more than one value */
};

struct known_column {
    const char *name;
    bool is_metric;
    /* In lower case, or NULL if unknown. A dimension's is that of its schema, such as "long", "array<string>" or
     * DIMENSION_AUTO. A metric's is that of the aggregator which combines its values. */
    const char *type;
    const char *value_type; /* what a dimension holds: the same, unless that is DIMENSION_AUTO */
    const char *field;      /* that a metric was aggregated from; NULL for a count, or if unknown */
    enum list_order list_order;
    bool may_have_lists;
    bool has_lists;        /* it is known to */
    bool is_null_only;     /* likewise */
    bool lacks_aggregator; /* likewise */
    int64_t precision;     /* of a sketch, or the bytes that a metric keeps of a string; else 0 */
};

struct input_schema {
    struct known_column *columns; /* by name; without __time */
    size_t column_count;
    bool has_all_columns;
    bool has_query_granularity;
    struct granularity query_granularity;
    bool lacks_query_granularity; /* its metadata is known to name none; it then counts as NONE */
    bool has_segment_granularity;
    struct granularity segment_granularity;
    bool is_rolled_up;  /* it is known to be */
    const char *filter; /* that its rows have passed, as JSON in a state's normal form; NULL if none is known */
};

/* Either may be NULL. The result lives in `arena`. */
struct input_schema input_schema_of_row(const struct segment_columns *columns, const struct compaction_state *state,
                                        struct arena *arena);
/* For one whose columns were filled in by hand. */
void input_schema_sort(struct input_schema *schema);
/* NULL if absent. */
const struct known_column *input_schema_find(const struct input_schema *schema, const char *name);

/* One of Druid's names of a type, as a known column spells it. It lives in `arena`. */
const char *known_type_name(const char *text, struct arena *arena);
/* From an item of a dimensionsSpec or a metricsSpec, in a state or as a task gets it. The result lives in `arena`. */
struct known_column known_column_of_dimension(const struct json *dimension, struct arena *arena);
struct known_column known_column_of_aggregator(const struct json *json, struct arena *arena);
/* Whether the dimension's values change when a task reads them as the dimension type `type`. */
enum certainty known_column_is_converted(const struct known_column *column, const char *type);
