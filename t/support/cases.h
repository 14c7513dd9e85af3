/* cases.h: the compaction cases that a real Druid wrote (t/cases/segments), and segments as JSON rows. */
#pragma once

#include "segment/file/reader.h"
#include "t/support/test.h"

/* Unpacks a case, and returns its folder, which lives as long as the test. The wiki-* cases are not in the source tree:
 * without the shared folder they give NULL, or fail the test if $CI is set. */
const char *test_case_unpack(const char *name);
/* case.json. The caller owns this tree and those below. */
struct json *test_case_json(const char *folder);
/* The lines of the file `name`, which is stored with .gz, as an array. */
struct json *test_case_lines(const char *folder, const char *name);
/* The rows of Druid's output, as an array. */
struct json *test_case_expected_rows(const char *folder);
/* The folder with the files of one of the case's payloads, unzipped if need be; NULL for a tombstone. Free it. */
char *test_case_segment_folder(const char *folder, const struct json *payload);

/* The rows of a segment, as Druid's dump-segment prints them. */
struct json *test_segment_rows(const char *segment_folder);
/* The same of an open table, which may be a projection. */
struct json *test_table_rows(const struct segment_reader *reader);
/* Compares rows, or any JSON. Members may come in any order, and a float equals its shortest digits. */
bool test_rows_equal(const struct json *a, const struct json *b);
