/* number_dictionary.h: the sorted distinct values of an auto long or double column. Id 0 is null, and is not stored. */
#pragma once

#include "common/buffer.h"
#include "segment/file/column/column.h"
#include "segment/file/cursor.h"

/* `stored` receives the values, 8 bytes each. */
bool number_dictionary_parse(struct cursor *in, struct slice *stored, struct error *err);
/* ERROR_CORRUPT unless the values ascend and `ids`, which are in range, name the numbers and nulls of `values`. */
bool number_dictionary_check(struct slice stored, enum column_type type, const uint32_t *ids,
                             const struct column_values *values, struct error *err);
/* Sets the id of each row, whose value is in the dictionary. */
void number_dictionary_find(struct slice stored, enum column_type type, const struct column_values *values,
                            uint32_t *ids);
/* Also sets the id of each row, and returns how many ids there are. */
uint32_t number_dictionary_write(enum column_type type, const struct column_values *values, uint32_t *ids,
                                 struct buffer *out);
