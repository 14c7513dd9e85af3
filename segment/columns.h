/* columns.h: the columns that a segment's payload names. Druid joins the names with commas and escapes none, so a name
 * that holds a comma counts as the names between its commas. */
#pragma once

#include "common/arena.h"

/* Each list is comma-joined, sorted and without repeats, so that segments with the same columns have the same text. */
struct segment_columns {
    const char *dimensions;
    const char *metrics;
    bool is_clustered; /* it has clusterGroups, inside which Druid keeps the real columns */
};

struct column_names {
    const char **items;
    size_t count, capacity;
};

/* Adds the names of a comma-joined list. They live in `arena`; the caller frees `items`. */
void column_names_split(struct column_names *list, const char *joined, struct arena *arena);
/* The same for a sorted list, which stays so, and takes memory only for the names that are new to it. */
void column_names_add_new(struct column_names *list, const char *joined, struct arena *arena);
/* Sorts by strcmp, and drops repeats. */
void column_names_sort(struct column_names *list);
/* Of a sorted list. */
bool column_names_has(const struct column_names *list, const char *name);

/* The comma-joined list in the form that struct segment_columns asks for. The caller frees it. */
char *column_list_normalize(const char *joined);
bool column_list_has(const char *joined, const char *name);
/* As a dimension, as a metric, or because it is __time. */
bool segment_columns_have(const struct segment_columns *columns, const char *name);
/* A text that is equal for equal columns, and for no others. */
const char *segment_columns_key(const struct segment_columns *columns, struct arena *arena);
struct segment_columns segment_columns_copy(const struct segment_columns *columns, struct arena *arena);
