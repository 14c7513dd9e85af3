/* row_order.h: rows that are partly sorted, and the two ways to break their ties. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct row_order {
    uint32_t *rows;  /* of the selection, by position. Tied rows stay in their order of arrival */
    uint8_t *starts; /* by position: 0 where a row is tied with the one before. One more, past the end, is 1 */
    size_t count;
};

/* One run of ties, whose `rows` the caller fills. */
struct row_order row_order_new(size_t count);
void row_order_free(struct row_order *order);
/* How many runs start at the positions [start, end); a row that is tied with none is one. */
size_t row_order_count_runs(const struct row_order *order, size_t start, size_t end);
/* Where each of its so many runs starts, and then the end. The caller frees them. */
uint32_t *row_order_list_starts(const struct row_order *order, size_t run_count);
/* How many rows are tied with another. */
size_t row_order_count_tied(const struct row_order *order);
/* Finds the next run of two or more tied rows at or after `*start`, and returns its end; or 0 if there is none. */
size_t row_order_next_ties(const struct row_order *order, size_t *start);

/* Sorts each run of ties by keys[row]. */
void row_order_refine(struct row_order *order, const uint32_t *keys);
/* The same by a comparison, which is slower. */
void row_order_refine_by(struct row_order *order, int (*compare)(void *context, uint32_t left, uint32_t right),
                         void *context);
