/* transform.h: an input's rows as one column of the outputs has them: times floored, types converted, lists sorted, and
 * each metric aggregated over its one row. Rows keep their places. */
#pragma once

#include "compactor/merge/output_schema.h"

/* The start of the bucket that holds the time. `last` remembers the bucket between calls, and starts zeroed. */
static inline int64_t bucket_start_ms(const struct granularity *granularity, int64_t time_ms, struct interval *last)
{
    if (time_ms < last->start_ms || time_ms >= last->end_ms)
        *last = granularity_bucket(granularity, time_ms);
    return last->start_ms;
}

/* The buckets of the last time that was floored. Starts zeroed. */
struct floor_buckets {
    struct interval query, segment;
};

/* A row stays in the segment of its own time, so its floored time goes no lower than that segment's start. */
static inline int64_t transform_floor_time(const struct output_schema *schema, int64_t time_ms,
                                           struct floor_buckets *last)
{
    return MAX_OF(bucket_start_ms(&schema->query_granularity, time_ms, &last->query),
                  bucket_start_ms(&schema->segment_granularity, time_ms, &last->segment));
}

/* As input_read_stored(), with transform_release() in place of input_release(). Safe from any thread. */
bool transform_column(const struct output_schema *schema, const struct output_column *column, const struct input *input,
                      struct row_span span, struct vector *vector, struct error *err);
void transform_release(const struct output_column *column, const struct input *input);

/* The two steps of transform_column(). The second does nothing to another column, and returns how many times it has
 * changed. */
bool transform_all_but_times(const struct output_schema *schema, const struct output_column *column,
                             const struct input *input, struct row_span span, struct vector *vector, struct error *err);
size_t transform_floor_times(const struct output_schema *schema, const struct output_column *column,
                             const struct input *input, struct vector *vector);
/* The first step for some rows of the span, counted from its start. The vector borrows nothing. */
bool transform_chosen_rows(const struct output_schema *schema, const struct output_column *column,
                           const struct input *input, struct row_span span, struct id_list chosen,
                           struct vector *vector, struct error *err);
