/* embedded.h: tamp's own runner. A child process merges and uploads with no lock; the parent locks and commits. */
#pragma once

#include "compactor/embedded/storage/storage.h"
#include "compactor/publish/publication.h"

/* `embedded:` in tamp.yaml. */
struct embedded_options {
    unsigned threads;              /* `threads`, for each task; 0 means one for each CPU */
    unsigned max_tasks;            /* `maxTasks`, merging at once; 2 */
    int64_t memory_bytes;          /* `memory`, for each task; 1 GiB */
    const char *scratch_directory; /* `scratchDir`; NULL means a private folder under $TMPDIR */
    int64_t scratch_bytes;         /* `scratchSize`, for each task; 20 GiB */
    int64_t placeholder_ms;        /* `placeholderRunTime`; PT5S */
    unsigned max_commit_tasks;     /* `maxTasksPerCommit`; 200 */
    bool allow_untested_druid;     /* `allowUntestedDruid`; false */
};

/* Copies the options. It publishes through the Overlord if the context has one, and else only into a sandbox. */
struct runner *embedded_runner_new(const struct runner_context *context, const struct embedded_options *options,
                                   const struct storage_options *storage, struct error *err);

/* Whether the publishing protocol has been run on this release of Druid. */
static inline bool embedded_knows_release(int release)
{
    return publication_knows_release(release);
}

/* The runner starts its own program again with this as the only argument; main() then calls embedded_child_main(). */
#define EMBEDDED_CHILD_ARGUMENT "--embedded-task"

int embedded_child_main(void);
