/* worker_task.h: one task of the extension in Druid, and the jobs that it merges or whose files it removes. For the
 * files of this folder. A function returns false if a server failed; any other failure ends the jobs. */
#pragma once

#include "compactor/runner/job.h"
#include "compactor/runner/worker/extension.h"

struct worker_job {
    struct job job;
    struct json *merge;          /* from its inputs' rows, until it is sent */
    struct worker_task *merger;  /* never NULL */
    struct worker_task *remover; /* while its files are being removed */
    bool may_have_files;
    size_t known_outputs;
    unsigned failed_removals;
};

enum worker_task_state {
    WORKER_TASK_NEW,     /* its jobs are `intent`s */
    WORKER_TASK_SENDING, /* Druid may or may not have it */
    WORKER_TASK_AT_WORK, /* or is queued */
    WORKER_TASK_WAITING, /* its results are read, and it pushes no more */
    WORKER_TASK_ENDED,
};

struct worker_task {
    char *id;
    bool removes;
    enum worker_task_state state;
    struct {
        struct worker_job **items;
        size_t count, capacity;
    } jobs;
    struct json *payload; /* while it is being sent */
    unsigned send_errors;
    struct lock_holder holder;
    bool has_reported;
    bool is_dismissed;              /* it was shut down, or will end by itself */
    int64_t since_at, next_look_at; /* on the monotonic clock */
};

struct worker_task *worker_task_new(const char *id);
void worker_task_free(struct worker_task *task);
/* Sets the time of the next look. A task is asked about less often as it ages. False if this one is not yet due. */
bool worker_task_take_turn(struct worker_task *task);
/* One try at handing the payload to Druid. Once that has refused it for good, the task has ended and `refusal` says
 * why.
 */
bool worker_task_send(const struct runner_context *context, struct worker_task *task, struct error *refusal,
                      struct error *err);

/* Makes the merge of a queued job from the rows of its inputs. */
bool worker_job_prepare(const struct runner_context *context, struct worker_job *job, struct error *err);
/* Sends a task that merges, or takes in its news. */
bool worker_task_advance(const struct runner_context *context, struct worker_task *task, struct error *err);
/* Sees to the end of a task that merges, once none of its jobs needs it. */
bool worker_task_dismiss(const struct runner_context *context, struct worker_task *task, struct error *err);

/* A task that removes the files of those of the merger's jobs that have ended without a commit. `*remover` is NULL if
 * there are none. */
bool removal_begin(const struct runner_context *context, const struct worker_task *merger, struct worker_task **remover,
                   struct error *err);
/* Sends it, or takes in its news. It has no jobs left once it has ended. */
bool removal_advance(const struct runner_context *context, struct worker_task *remover, struct error *err);
