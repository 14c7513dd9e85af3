/* payload.h: takes the few fields that planning needs out of a segment's JSON, without building a tree. */
#pragma once

#include "common/arena.h"
#include "common/json.h"
#include "segment/segment.h"

enum {
    PAYLOAD_MAX_BYTES = 16 * 1024 * 1024
};

/* Reads a payload that is already a tree, such as one from the Overlord. Strings are copied into `arena`;
 * `created_ms`, `state_index` and `upgraded` are left 0. Fails with ERROR_CORRUPT. */
bool payload_to_segment(const cJSON *payload, struct arena *arena, struct segment *segment, struct error *err);
