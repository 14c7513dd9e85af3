/* element_index.h: for each value that some array holds, a bitmap of the rows with such an array. */
#pragma once

#include "segment/file/encoding/bitmap.h"
#include "segment/file/encoding/global_dictionary.h"

/* Global ids, and the rows that have them, ascending. Without `rows`, every row has one. */
struct row_ids {
    const uint32_t *rows;
    const uint32_t *ids;
    size_t count;
};

/* An array is stored once, however many rows have it, but the index has each of its elements for each of them.
 * ERROR_LIMIT if building that would take more than `max_bytes`. */
bool element_index_fits(const struct global_dictionary *dictionary, struct row_ids values, size_t max_bytes,
                        struct error *err);

/* Below, `numbering` is scratch space for the dictionary's ids. */

/* The caller frees the result's ids. */
struct id_set element_index_find_elements(const struct global_dictionary *dictionary, struct row_ids values,
                                          struct id_numbering *numbering);
/* Appends a bitmap for each of `elements`, among which are all that the values hold. */
void element_index_write(struct id_set elements, const struct global_dictionary *dictionary, struct row_ids values,
                         struct id_numbering *numbering, enum bitmap_type type, struct buffer *out);
/* ERROR_CORRUPT unless the bitmaps are those. */
bool element_index_check(const struct indexed *bitmaps, enum bitmap_type type, struct id_set elements,
                         const struct global_dictionary *dictionary, struct row_ids values, size_t row_count,
                         struct id_numbering *numbering, struct error *err);
