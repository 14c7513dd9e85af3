/* auto_dimension.h: the part of an output schema that is about `auto` and `json` dimensions, which are one and the
 * same. Below, `inputs` are open, and in the order in which Druid's task visits them. */
#pragma once

#include "compactor/merge/output_schema.h"

/* Fills in the schema from an item of a dimensionsSpec. */
bool auto_dimension_read(const struct json *json, const struct index_spec *index_spec, struct column_schema *schema,
                         struct error *err);
/* Settles the type and the format of each auto key. The type is nested unless all inputs have one scalar type. */
bool auto_dimensions_settle(struct output_schema *schema, const struct input *const *inputs, size_t count,
                            struct error *err);
/* Notes the values that Druid's own task would change unasked. Call it before the keys are inferred. */
void auto_dimensions_note_damage(struct output_schema *schema, const struct input *const *inputs, size_t count);
/* Gives an input's rows the form of the key. The caller frees the vector, also after a failure. */
bool auto_dimension_convert(const struct column_schema *key, struct vector *vector, struct error *err);

static inline bool column_holds_only_nulls(const struct column_info *column)
{
    const struct column_schema *schema = &column->schema;
    return column->is_null_only || (schema->is_auto && schema->type == COLUMN_STRING && column->cardinality <= 1);
}
