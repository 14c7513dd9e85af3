/* part_nested.h: what the parts of auto columns share: the head of their own entry, and for arrays, variants and json
 * the global dictionary. */
#pragma once

#include "segment/file/column/part.h"
#include "segment/file/encoding/global_dictionary.h"

#define AUTO_PART_TYPE "nestedCommonFormat"
#define IDS_SUFFIX ".__encodedColumn"
#define INDEX_SUFFIX ".__valueIndexes"

extern const char *const auto_part_keys[];

/* Reads the descriptor's settings into the schema, and the name that the column's other entries start with. */
bool auto_part_parse_head(struct part_input *part, struct slice *base, struct error *err);
/* Adds the column's own entry, up to that name. */
struct buffer *auto_part_begin(const struct part_output *part, bool has_nulls);

static inline const struct auto_column_spec *auto_part_format(const struct part_output *part)
{
    return part->schema->has_format ? &part->schema->format : &part->spec->auto_columns;
}

/* The headers of a COLUMN_NESTED. A projection's child has its parent's dictionaries, paths and types. */
struct stored_nested {
    struct stored_global_dictionary dictionary;
    struct slice types; /* a mask for each path; of a variant, one; of an array column, none */

    struct slice elements; /* the id_set of an array or variant column's element index */
    struct indexed element_bitmaps;

    struct string_dictionary paths;
    struct slice *path_entries;
    const struct container *container;
    bool lacks_paths; /* as in nested_values; there are then no paths, and no dictionary */
};

/* Makes the column's `nested`. For a child it is a copy of the parent's, which must be of the same kind. */
bool nested_part_start(struct part_input *part, struct error *err);
/* Both do nothing for a child. */
bool nested_part_parse_dictionary(struct part_input *part, struct slice base, struct error *err);
void nested_part_write_dictionary(const struct part_output *part);

/* Write the layout that the schema names. */
void variant_part_write(const struct part_output *part, unsigned types);
void json_part_write(const struct part_output *part);
