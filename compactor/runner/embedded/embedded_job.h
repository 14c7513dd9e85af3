/* embedded_job.h: a job that merges in a child of tampd, from the start of that child to the removal of its files. */
#pragma once

#include "compactor/runner/embedded/child.h"
#include "compactor/runner/embedded/embedded.h"
#include "compactor/runner/embedded/scratch.h"
#include "compactor/runner/job.h"

struct embedded_job {
    struct job job;
    struct child child;
    struct scratch scratch;
    bool is_removing; /* the removal of its files is in the queue of chores */
    unsigned failed_removals;
};

/* What all jobs of a runner share. */
struct embedded_context {
    const struct runner_context *context;
    struct embedded_options options;
    struct storage *storage;
    /* Both last until the end of a poll, so that a commit waits for no exit. */
    struct child_list idle_children;    /* new, or just done with a small job and kept for a queued one */
    struct child_list exiting_children; /* just done with a large one */
    int epoll_fd;                       /* watches the children's sockets */
};

struct embedded_job *embedded_job_new(struct task_record *task);
/* Kills its child, if it has one. */
void embedded_job_stop(const struct embedded_context *shared, struct embedded_job *embedded);
/* Stops it, and queues the removal of the files that it owns. */
void embedded_job_free(const struct embedded_context *shared, struct embedded_job *embedded);
/* Takes in the news of a merging job's child. */
void embedded_job_listen(struct embedded_context *shared, struct embedded_job *embedded);

/* These two return false if a server failed. Any other failure ends the job. */
/* Starts the child of a queued job. `known` is as in job_read_order(). */
bool embedded_job_start(struct embedded_context *shared, struct embedded_job *embedded, const struct row_list *known,
                        struct error *err);
/* For an ending job: has the files that were not published removed. Call it again while the job `is_removing`. */
bool embedded_job_remove_files(const struct embedded_context *shared, struct embedded_job *embedded, struct error *err);
