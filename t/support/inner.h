/* inner.h: what dump-segment leaves out of a segment: the columns' types, json's path columns, and projections.
 * t/cases/segments-nested/README.md describes the lines, which DumpInner.java printed for Druid's outputs. */
#pragma once

#include "t/support/cases.h"

/* The `column`, `schema` and `row` lines of a segment, as an array. Fails the test if an index is wrong. */
struct json *test_segment_inner(const char *segment_folder);
/* Those that a case expects, as one such array for each of Druid's outputs. */
struct json *test_case_expected_inner(const char *folder);

/* The member `name` of each row as a json column, cut into paths. The caller frees the values. */
struct column_values test_json_values(const struct json *rows, const char *name);
