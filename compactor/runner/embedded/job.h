/* job.h: what the embedded runner holds for one open task, from its merge to its end. */
#pragma once

#include "compactor/runner/embedded/child.h"
#include "compactor/runner/embedded/embedded.h"
#include "compactor/runner/embedded/scratch.h"

enum job_phase {
    JOB_QUEUED,   /* waits for a merge slot; has no files */
    JOB_MERGING,  /* its child runs */
    JOB_MERGED,   /* its files are in deep storage, and it waits for a commit */
    JOB_IN_DOUBT, /* a commit may have been sent */
    JOB_ENDING,   /* its outcome is known, and remains to be recorded */
};

struct job {
    char *id;
    char *datasource;
    struct task_record *task; /* valid only during a call from the daemon */
    int32_t priority;         /* of its locks */
    enum job_phase phase;
    bool owns_files; /* it may have pushed files, and has certainly sent no commit */

    struct child child;
    struct child_message latest; /* the last that its child sent */
    struct scratch scratch;
    struct digest basis;
    struct data_segment_list outputs;
    int64_t merged_ms;
    int64_t next_try_at; /* on the monotonic clock */
    unsigned failed_tries;
    char *note; /* what it waits for, or NULL */
    bool has_logged_wait;
    bool is_removing; /* the removal of its files is in the queue of chores */
    unsigned failed_removals;

    enum task_outcome outcome; /* in doubt: what it will be if nothing was published */
    char *error;
};

/* What all jobs of a runner share. */
struct embedded_context {
    const struct runner_context *context;
    struct embedded_options options;
    struct storage *storage;
    struct {
        struct child *items;
        size_t count, capacity;
    } idle_children;        /* just done with a small job, and kept for a queued one */
    int epoll_fd;           /* watches the children's sockets */
    int64_t last_commit_ms; /* how long the last publication took from its first call to its last */
};

/* Picks up from the task's state: only an `intent` can still be merged. */
struct job *job_new(struct task_record *task);
/* Kills its child, and queues the removal of the files that it owns. */
void job_free(const struct embedded_context *shared, struct job *job);

/* These three return false if a server failed. Any other failure ends the job. */
/* Starts the child of a queued job. */
bool job_start(struct embedded_context *shared, struct job *job, struct error *err);
/* Learns how a commit in doubt went, if that can be known yet. */
bool job_resolve(const struct embedded_context *shared, struct job *job, struct error *err);
/* For an ending job: has the files that were not published removed, and once they are, records the outcome. */
bool job_finish(const struct embedded_context *shared, struct job *job, struct error *err);

/* Says in its report what it waits for, by words that complete "it waits for". NULL ends the wait. */
void job_note_wait(struct job *job, const char *what);
/* Takes in the news of a merging job's child. */
void job_listen(struct embedded_context *shared, struct job *job);
/* Stops any child, and makes the job an ending one. `error` may be NULL. */
void job_end(const struct embedded_context *shared, struct job *job, enum task_outcome outcome, const char *error);
/* Sets the outcome and error alone, with the hint behind the message. An ERROR_HELD makes the outcome `held`. */
void job_blame(struct job *job, enum task_outcome outcome, const struct error *why);
/* The same, and ends the job. */
void job_fail(const struct embedded_context *shared, struct job *job, enum task_outcome outcome,
              const struct error *why);

/* Of all the runner's jobs, oldest first, commits one batch that is due: merged jobs of one datasource and priority.
 * Those that must wait stay merged. False if a server failed. */
bool jobs_commit_next(struct embedded_context *shared, struct job *const *jobs, size_t count, struct error *err);
