/* nested_convert.h: changes to the form of a vector of arrays, variants or json. Each ERROR_UNSUPPORTED is for a value
 * whose fate in Druid's task is not certain. The caller frees the vector, also after a failure. */
#pragma once

#include "common/arena.h"
#include "compactor/merge/column/vector.h"

/* From strings or numbers. A list of several strings becomes an array, and a float a double. */
void vector_to_nested(struct vector *vector);
/* To a classic column: an array becomes a list of strings. */
bool vector_from_nested(struct vector *vector, enum column_type type, enum conversion conversion, struct error *err);
/* Druid's castToType, on a vector of any type but complex. A scalar type gives a vector of strings or numbers. */
bool vector_cast(struct vector *vector, enum value_type type, struct error *err);
/* The same for one value and a scalar type. New text lives in `arena`. */
bool scalar_cast(struct scalar *value, enum value_type type, struct arena *arena, struct error *err);

/* Gives the rows the documents, and the spelling of paths, with which a column of this schema is written. */
bool nested_fit(struct column_values *values, const struct column_schema *schema, struct error *err);
/* Makes the paths and the dictionary anew from the documents, as Druid's ingestion does. Every row that is not null has
 * its Smile. ERROR_LIMIT past NESTED_MAX_PATHS and NESTED_MAX_PATH_BYTES. */
bool nested_cut_paths(struct column_values *values, bool has_old_spelling, struct error *err);
