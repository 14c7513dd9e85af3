/* values_by_path.h: a json column's values in the order in which they are stored, and the way to and from rows. */
#pragma once

#include "segment/file/column/nested.h"
#include "segment/file/encoding/element_index.h"

/* Those of path p are at [starts[p], starts[p + 1]) of both arrays, ascending by row. */
struct values_by_path {
    uint32_t *starts;
    uint32_t *rows;
    uint32_t *ids;
};

static inline struct row_ids values_of_path(const struct values_by_path *all, size_t path)
{
    uint32_t start = all->starts[path];
    return (struct row_ids){all->rows + start, all->ids + start, all->starts[path + 1] - start};
}

struct values_by_path values_by_path_of(const struct nested_values *nested, size_t row_count);
/* Sets the `starts` and `values` of `nested`, which has its paths. */
void values_by_path_to_rows(const struct values_by_path *all, size_t row_count, struct nested_values *nested);
void values_by_path_free(struct values_by_path *all);
