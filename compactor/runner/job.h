/* job.h: what a runner holds for one open task that tamp's own merge carries out, wherever that runs: its progress, its
 * outputs, and its way through a commit. Each runner's own struct starts with it. */
#pragma once

#include "common/map.h"
#include "compactor/publish/publication.h"
#include "compactor/runner/embedded/embedded_merge.h"
#include "compactor/runner/merge_process.h"
#include "compactor/runner/runner.h"

enum job_phase {
    JOB_QUEUED, /* its merge has not begun; it has no files */
    JOB_MERGING,
    JOB_MERGED,   /* its files are in deep storage, and it waits for a commit */
    JOB_IN_DOUBT, /* a commit may have been sent */
    JOB_ENDING,   /* its outcome is known, and remains to be recorded */
};

/* An active Druid task in whose name one try at a commit may take its locks, so that it needs no placeholder. */
struct lock_holder {
    const char *id;
    bool is_spent;
};

struct job {
    char *id;
    char *datasource;
    struct task_record *task; /* valid only during a call from the daemon */
    int32_t priority;         /* of its locks */
    enum job_phase phase;
    bool owns_files; /* it may have pushed files, and has certainly sent no commit */

    struct merge_message latest; /* the last that its merge sent */
    struct digest basis;
    struct data_segment_list outputs;
    struct lock_holder *holder; /* may be NULL */
    int64_t merged_ms;
    int64_t next_try_at; /* on the monotonic clock */
    unsigned failed_tries;
    char *note; /* what it waits for, or NULL */
    bool has_logged_wait;

    enum task_outcome outcome; /* in doubt: what it will be if nothing was published */
    char *error;
};

/* Picks up from the task's state, as if only an `intent` could still be merged. */
void job_init(struct job *job, struct task_record *task);
/* Frees what it holds, and not the job itself. */
void job_clear(struct job *job);

/* What a queued job is to merge. Free it after a failure too. */
struct job_order {
    struct row_list rows; /* of its interval */
    struct json *task;
    struct embedded_options options;
    struct embedded_merge merge; /* borrows from those; it lacks a scratch folder */
};

/* Fills the order, and notes the job's basis. False if a server failed; any other failure ends the job. It
 * borrows its rows from `known`, or with NULL reads them. */
bool job_read_order(struct job *job, const struct runner_context *context, const struct embedded_options *options,
                    const struct row_list *known, struct job_order *order, struct error *err);
void job_order_free(struct job_order *order);

/* Sets the task's report from `latest`. */
void job_report(const struct job *job);
/* Says in its report what it waits for, by words that complete "it waits for". NULL ends the wait. */
void job_note_wait(struct job *job, const char *what);

/* Makes the job a merged one that owns the result's segments, or an ending one. */
void job_take_result(struct job *job, const struct runner_context *context, int64_t memory_bytes,
                     struct merge_result *result);
/* Makes the job an ending one. `error` may be NULL. */
void job_end(struct job *job, enum task_outcome outcome, const char *error);
/* Sets the outcome and error alone, with the hint behind the message. An ERROR_HELD makes the outcome `held`. */
void job_blame(struct job *job, enum task_outcome outcome, const struct error *why);
/* The same, and ends the job. */
void job_fail(struct job *job, enum task_outcome outcome, const struct error *why);
/* What an error before or in the merge makes of a task. */
enum task_outcome job_outcome_of(const struct error *why);

/* Records the outcomes of ending jobs that have no files left to remove, all or none. */
bool jobs_finish(const struct runner_context *context, struct job *const *jobs, size_t count, struct error *err);

/* Whether some segment row names the job's files, whose paths hold its id. They must then stay, which this logs. It
 * guards against a ledger that was restored from a backup. */
bool job_files_are_named(const struct job *job, const struct runner_context *context, bool *named, struct error *err);

/* A runner's jobs, oldest first. Starts zeroed. */
struct job_list {
    struct job **items;
    size_t count, capacity;
    struct map by_id;
};

/* NULL if the task has none yet. */
struct job *job_list_find(const struct job_list *jobs, const struct task_record *task);
void job_list_add(struct job_list *jobs, struct job *job);
/* Call as a poll begins, and then give each job its task again. */
void job_list_forget_tasks(struct job_list *jobs);
/* Takes out the jobs whose tasks have finished, or were not given again, and hands each to `free_job`. */
void job_list_drop_closed(struct job_list *jobs, void (*free_job)(void *context, struct job *job), void *context);
/* For a list with no job left. */
void job_list_free(struct job_list *jobs);

/* How one runner's jobs are committed. */
struct committer {
    const struct runner_context *context;
    int64_t placeholder_ms;
    unsigned max_tasks;              /* in one commit */
    int64_t last_commit_ms;          /* how long the last publication took from its first call to its last */
    struct placeholder_list running; /* the runner's to free */
};

/* These two return false if a server failed. Any other failure ends a job. */
/* Commits one batch that is due: merged jobs of one datasource, priority and lock holder. Those that must wait stay
 * merged. */
bool jobs_commit_next(struct committer *committer, const struct job_list *list, struct error *err);
/* Learns how a commit in doubt went, if that can be known yet. */
bool job_resolve(const struct runner_context *context, struct job *job, struct error *err);
