/* document.h: the JSON of a merge's request, progress and result, by which they pass between processes.
 * The caller owns each tree. A document of another version is ERROR_UNSUPPORTED, and a broken one ERROR_CORRUPT. */
#pragma once

#include "compactor/merge/merge.h"

enum {
    MERGE_DOCUMENT_VERSION = 1
};

struct json *merge_request_to_json(const struct merge_request *request);
/* The request lives in `arena`, and borrows from `json`. */
bool merge_request_from_json(const struct json *json, struct arena *arena, struct merge_request *request,
                             struct error *err);

struct json *merge_progress_to_json(const struct merge_progress *progress);
void merge_progress_from_json(const struct json *json, struct merge_progress *progress);

struct json *merge_result_to_json(const struct merge_result *result);
/* Fails only if the document can't be read; the merge's own failure is in the result. Free that either way. */
bool merge_result_from_json(const struct json *json, struct merge_result *result, struct error *err);
