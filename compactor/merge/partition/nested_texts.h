/* nested_texts.h: the strings that Druid's task takes a row of arrays or json for when it chooses the row's partition.
 */
#pragma once

#include "common/arena.h"
#include "segment/file/encoding/smile.h"

/* Start it zeroed, and use it for one row after another. */
struct nested_texts {
    struct slice *items; /* they live until the next row */
    size_t count;
    size_t capacity;

    struct arena arena;
    struct smile_tree tree;
    struct buffer text;
};

/* None for null, one for each element of an array, and one for a scalar or a row of json. ERROR_UNSUPPORTED if the text
 * depends on the release of Java, or on where an object lies in its memory. */
bool nested_texts_of_row(struct nested_texts *texts, const struct nested_values *nested, size_t row, struct error *err);
void nested_texts_free(struct nested_texts *texts);
