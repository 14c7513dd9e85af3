/* payload.h: takes the few fields that planning needs out of a segment's JSON, without building a tree.
 * It reads as Druid does: unknown keys are ignored, the last of a repeated key counts, and a number may be quoted. */
#pragma once

#include "common/arena.h"
#include "common/json_scan.h"
#include "segment/segment.h"

enum {
    PAYLOAD_MAX_BYTES = 16 * 1024 * 1024,
    PAYLOAD_MAX_VERSION_BYTES = 1024, /* Druid's column holds 255 characters */
};

/* The text of a lastCompactionState on either side of the value of `intervals`, which differs from task to task.
 * Without `intervals`, all of it is in `head`. */
struct state_text {
    struct span head, tail;
};

/* The values of `dimensions` and `metrics` as they stand in the text. */
struct columns_text {
    struct span dimensions, metrics;
    bool is_clustered;
};

struct payload {
    struct segment segment; /* `created_ms`, `state_index` and `upgraded` are 0, and it has no columns */
    struct columns_text columns;
    const char *datasource;
    const char *fingerprint; /* Druid's; NULL if it has none */
    struct state_text state; /* borrowed from the text; `head.start` is NULL if it has none */
    bool state_is_expected;  /* it has the bytes of `expected`, and `state` is a copy of that */
};

/* Validates the whole text. Strings are copied into `arena`. `expected`, which may be NULL, has the bytes of an earlier
 * result's state: comparing with it is far quicker than scanning. Fails with ERROR_CORRUPT or ERROR_LIMIT. */
bool payload_scan(struct span text, const struct state_text *expected, struct arena *arena, struct payload *payload,
                  struct error *err);
/* Zeroed if the payload names no column. The result lives in `arena`. */
struct segment_columns payload_read_columns(const struct columns_text *text, struct arena *arena);
/* Adds the state as a JSON document in which `intervals` is null. */
void payload_add_state(struct buffer *out, const struct state_text *state);

/* Reads a payload that is already a tree, such as one from the Overlord. Strings are copied into `arena`;
 * `created_ms`, `state_index` and `upgraded` are left 0. Fails as payload_scan() does. */
bool payload_to_segment(const struct json *payload, struct arena *arena, struct segment *segment, struct error *err);
