/* projection.h: the aggregate projections of the outputs. A projection is a rolled-up table inside a segment:
 * SELECT grouping columns, aggregators FROM the base table WHERE filter GROUP BY grouping columns.
 * Each is built anew from its segment's base table, once that is written; the inputs' own only say which to keep.
 * A list never changes once complete, so threads may share it. */
#pragma once

#include "compactor/merge/input.h"
#include "segment/file/writer.h"

struct output_schema;

/* Starts zeroed. It borrows nothing. */
struct projection_list {
    struct projection *items;
    size_t count;
    size_t capacity;
    struct arena arena;
};

/* Reads the `projections` of a compaction spec, which may be NULL. ERROR_UNSUPPORTED for what can't be evaluated. */
bool projections_read(struct projection_list *list, const struct json *specs, struct error *err);
/* Notes in the schema what Druid's own task would do wrong to the projections. It needs only the schema's spec.
 * Here and below, the inputs are open, and in the order in which Druid visits them. */
void projections_note_damage(struct output_schema *schema, const struct input *const *inputs, size_t input_count);
/* Once the schema has its columns: adds the inputs' projections unless the spec has a list, and checks that each can be
 * built from those columns. One that can't is a hold, since Druid's task would fail or lose it. */
bool projections_complete(struct output_schema *schema, const struct input *const *inputs, size_t input_count,
                          struct error *err);
void projections_free(struct projection_list *list);

const char *projections_name(const struct projection_list *list, size_t index);
/* As a compaction state has them. The caller owns the array. */
struct json *projections_to_state(const struct projection_list *list);

/* About how much memory the two calls below take for each row of the base table, beside one of its columns. */
enum {
    PROJECTION_ROW_BYTES = 48
};

/* Adds the projections to a segment that has all of its base table, and sets `projections` in its `metadata`. */
bool projections_write(const struct projection_list *list, struct segment_writer *writer, const struct index_spec *spec,
                       struct interval interval, int64_t max_read_bytes, struct json *metadata, struct error *err);
/* Fails unless each projection of a finished segment holds exactly what its base table gives, in order. */
bool projections_verify(const struct projection_list *list, const struct input *segment, struct error *err);
