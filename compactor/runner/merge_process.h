/* merge_process.h: what any process that merges for a parent needs, be that tampd or a task on a Druid worker: the
 * messages that it sends, and a watch on its parent and its own heap. */
#pragma once

#include "compactor/merge/merge.h"

enum {
    MERGE_MESSAGE_VERSION = 1
};

struct merge_message {
    struct merge_progress progress;
    int64_t stage_began_ms[MERGE_STAGE_COUNT]; /* when each was first seen at work, or 0 */
    bool is_last;                              /* the merge has its result */
};

/* The caller owns the tree. */
struct json *merge_message_to_json(const struct merge_message *message);
/* False, with the message as it was, for JSON of another version. */
bool merge_message_from_json(const struct json *json, struct merge_message *message);

struct merge_reporter {
    struct merge_message message;
    int64_t sent_at; /* on the monotonic clock */
};

/* Puts the progress into the message. True if it is time to send that. */
bool merge_reporter_take(struct merge_reporter *reporter, const struct merge_progress *progress);

/* For the parent: why the process gave no result. `signal_number` is 0 if it exited. `hint` is for a kill, which most
 * likely was for memory. */
void merge_process_explain_end(int signal_number, int64_t exit_status, const char *hint, struct error *err);

/* INT64_MAX lifts the limit. Safe from any thread. */
void merge_process_limit_heap(int64_t max_bytes);
/* Returns once the other end of `fd` is closed. Until then, it kills the process if its heap passes the limit. */
void merge_process_watch(int fd);
