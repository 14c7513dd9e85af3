/* selection.h: some rows of the inputs, numbered from 0 in their order of arrival: by input, then by row. */
#pragma once

#include "compactor/merge/checksum.h"
#include "compactor/merge/output_schema.h"

/* The chosen rows of one input; never none. */
struct selection_part {
    const struct input *input;
    struct row_span span; /* from the first of them to the last */
    uint32_t *rows;       /* ascending, counted from the start of the span; NULL if it is all of the span */
    size_t row_count;
};

/* A zeroed selection is empty. */
struct selection {
    struct selection_part *items;
    size_t count;
    size_t capacity;
    size_t row_count;
};

static inline size_t selection_part_row(const struct selection_part *part, size_t index)
{
    return part->span.first + (part->rows != NULL ? part->rows[index] : index);
}

/* Whether the values of its rows are copied, so that those of the input's other rows can go. Otherwise they stay
 * where reading left them, which for a spilled input is the file. */
static inline bool selection_part_is_copied(const struct selection_part *part)
{
    return part->rows != NULL || (part->row_count < part->input->row_count && !part->input->is_spilled);
}

/* Accepts an empty span. */
void selection_add_span(struct selection *selection, const struct input *input, struct row_span span);
/* Appends rows of an input, which are ascending. */
void selection_add(struct selection *selection, const struct input *input, const uint32_t *rows, size_t count);
/* Some of its rows, given in any order and each once. Changes `rows` to their numbers in the result. */
struct selection selection_narrow(const struct selection *selection, uint32_t *rows, size_t count);
void selection_free(struct selection *selection);

/* One output column over a selection. A dictionary of strings may hold a few that no row uses. */
struct selected_column {
    struct vector vector;
    const struct selection *selection;
    const struct output_column *column;
    struct vector *parts; /* only the bytes that `vector` borrows */
};

/* Transforms the column of this number from each input, and joins the parts. If `hashes` is not NULL, each part is
 * added to it before it is joined, and counts for its input's `retimed_rows`. Safe from any thread. On failure: NULL.
 */
struct selected_column *selection_load(const struct selection *selection, const struct output_schema *schema,
                                       size_t number, struct row_hashes *hashes, struct error *err);
/* Accepts NULL. */
void selected_column_free(struct selected_column *loaded);
