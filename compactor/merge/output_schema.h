/* output_schema.h: what the outputs are to be. As in Druid, the task's settings win and the rest is inferred from the
 * inputs. Never changes once complete, so threads may share it. Whatever is beyond the merge is ERROR_UNSUPPORTED. */
#pragma once

#include "compactor/merge/aggregate/aggregator.h"
#include "compactor/merge/filter/row_filter.h"
#include "compactor/merge/projection/projection.h"
#include "segment/file/index_spec.h"
#include "segment/file/options.h"
#include "segment/spec/compaction_spec.h"

/* Druid's multiValueHandling. */
enum list_handling {
    LISTS_SORTED_ARRAY,
    LISTS_SORTED_SET,
    LISTS_ARRAY,
};

const char *list_handling_name(enum list_handling handling);
/* The `type` of a classic dimension in a dimensionsSpec. */
const char *dimension_type_name(const struct column_schema *schema);

/* __time, a dimension or a metric. */
struct output_column {
    struct column_schema schema;
    enum list_handling lists;
    const struct json *asked;       /* its item in the dimensionsSpec; may be NULL */
    const struct json *coordinates; /* the `dims` that the config gives a spatial dimension; may be NULL */
    struct aggregator aggregator;   /* zeroed unless it is a metric */
};

struct output_column_list {
    struct output_column *items;
    size_t count;
    size_t capacity;
};

struct partition_rule {
    enum partitioning kind;
    int64_t rows_per_segment; /* 0 with a fixed `bucket_count` */
    bool rounds_up;           /* rows / rows_per_segment gives the count of segments: rounded up, or to the nearest */
    int64_t bucket_count;     /* hashed: numShards, or 0 */
    bool assumes_grouped;
    const char **dimensions;
    size_t dimension_count;
    struct json *json; /* the partitionsSpec as Druid stores it */
};

struct output_schema {
    struct arena arena;
    const struct compaction_spec *spec;
    struct granularity segment_granularity;
    struct granularity query_granularity;
    bool rollup;
    struct output_column_list keys; /* __time and the dimensions, in the order that sorts the rows */
    struct output_column_list metrics;
    bool lists_time;                 /* the dimensionsSpec names __time */
    bool discovers;                  /* it asks for the dimensions that it does not list, too */
    bool keeps_metrics;              /* preserveExistingMetrics */
    const struct row_filter *filter; /* may be NULL */
    struct partition_rule partitions;
    struct index_spec index_spec;
    struct projection_list projections;
    const char *damage; /* NULL, or what Druid's own task would do to these inputs; see output_schema_note_damage() */
};

/* Reads what the spec says, and borrows it. `span` is the umbrella of the inputs. Free the output schema either way. */
bool output_schema_read(struct output_schema *schema, const struct compaction_spec *spec, struct interval span,
                        struct error *err);
/* Infers the rest from the open inputs, which are in the order of segment_compare(). */
bool output_schema_complete(struct output_schema *schema, const struct input *inputs, size_t input_count,
                            struct error *err);
/* Settles how the files are written, once the inputs are open. */
void output_schema_choose_files(struct output_schema *schema, struct file_options options, const struct input *inputs,
                                size_t input_count);
/* Notes that Druid's own task would do harm, in words that follow "would". If the merge then declines, the task is held
 * and not handed over. The first note stays. */
PRINTF_LIKE(2) void output_schema_note_damage(struct output_schema *schema, const char *format, ...);
void output_schema_free(struct output_schema *schema);

/* NULL if there is none of that name. */
struct output_column *output_column_find(const struct output_column_list *list, const char *name);

/* By name, as Druid sorts them. For qsort. */
int output_column_compare(const void *left, const void *right);

/* Columns are numbered through the keys and on through the metrics. */
static inline size_t output_schema_column_count(const struct output_schema *schema)
{
    return schema->keys.count + schema->metrics.count;
}

static inline const struct output_column *output_schema_column(const struct output_schema *schema, size_t number)
{
    return number < schema->keys.count ? &schema->keys.items[number]
                                       : &schema->metrics.items[number - schema->keys.count];
}

static inline bool output_column_is_metric(const struct output_column *column)
{
    return column->aggregator.type != NULL;
}

static inline bool output_column_is_time(const struct output_column *column)
{
    return !column->schema.is_dimension && !output_column_is_metric(column);
}

#define OUTPUT_COLUMN_TIME ((struct output_column){.schema = {.name = TIME_COLUMN, .type = COLUMN_LONG}})
