/* options.h: the limits of the embedded runner. */
#pragma once

#include "segment/file/options.h"

#include <stdbool.h>
#include <stdint.h>

/* `embedded:` in tamp.yaml. */
struct embedded_options {
    unsigned threads;                /* `threads`, for each task; 0 means one for each CPU */
    unsigned max_tasks;              /* `maxTasks`, merging at once; 2 */
    int64_t memory_bytes;            /* `memory`, for each task; 1 GiB */
    const char *scratch_directory;   /* `scratchDir`; NULL means a private folder under $TMPDIR */
    int64_t scratch_bytes;           /* `scratchSize`, for each task; 20 GiB */
    struct file_options files;       /* `segmentFormat` and `compression` */
    int64_t placeholder_ms;          /* `placeholderRunTime`; PT5S */
    const char *placeholder_context; /* `placeholderContext` as JSON, or NULL. Runners read it from their context. */
    unsigned max_commit_tasks;       /* `maxTasksPerCommit`; 200 */
    bool allow_untested_druid;       /* `allowUntestedDruid`; false */
};
