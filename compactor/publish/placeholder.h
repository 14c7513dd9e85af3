/* placeholder.h: the end of a placeholder, the `noop` task that holds the locks of a commit. */
#pragma once

#include "compactor/publish/context.h"

struct placeholder {
    struct json *task;
    struct interval_list locks; /* that it was granted */
    int64_t submitted_at;       /* on the monotonic clock */
    int64_t run_ms;
};

/* Those that still ran when they were dismissed, and were left their locks for the time being. Starts zeroed. */
struct placeholder_list {
    struct placeholder *items;
    size_t count, capacity;
};

/* Takes a placeholder under which no commit can still arrive, and sees to it that it is in nobody's way for long. One
 * with many locks goes into `running`, unless that is NULL. Only a courtesy, so failures are ignored. */
void placeholder_dismiss(const struct runner_context *context, struct placeholder placeholder,
                         struct placeholder_list *running);
/* Takes out those whose run time is over, and releases the locks of any that has not ended by itself. */
void placeholder_list_release_overdue(const struct runner_context *context, struct placeholder_list *running);
/* They keep their locks until they end. */
void placeholder_list_free(struct placeholder_list *running);

/* Whether a commit under this placeholder can no longer happen. Shuts down one that waits long for a worker. */
bool placeholder_has_ended(struct overlord *overlord, const char *datasource, const char *placeholder_id, bool *ended,
                           struct error *err);
