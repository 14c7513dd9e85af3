/* child.h: the process in which one task merges, and how it talks with its parent.
 * Its standard input is a file in memory that holds the request, and at the end the outputs. Its standard output is a
 * socket for messages, whose closing tells it that the parent is gone. Both sides are one executable, so a message is
 * simply a struct. */
#pragma once

#include "compactor/embedded/merge/merge.h"

#include <sys/types.h>

struct child_message {
    struct merge_progress progress;
    int64_t stage_began_ms[MERGE_STAGE_COUNT]; /* when each was first seen at work, or 0 */
    bool is_last;
    struct error error; /* of the last one; ERROR_NONE if the outputs are ready */
};

struct child {
    pid_t pid; /* 0 when there is none */
    int socket_fd;
    int file_fd;
    struct child_message news; /* the latest */
};

/* Copies the job but for its storage, which the child opens by the options, and its callback. */
bool child_start(struct child *child, const struct merge_job *job, const struct storage_options *storage,
                 struct error *err);
/* Takes in what the child has sent, without waiting. True if there was something. */
bool child_listen(struct child *child, bool *ended);
/* For a child that has ended: reaps it, and returns its outputs, which the caller owns. On failure: NULL. */
cJSON *child_collect(struct child *child, struct error *err);
/* Kills and reaps it, if there is one. */
void child_kill(struct child *child);

/* Replaces the contents of the file in memory, and reads them. */
bool child_file_write(int fd, const cJSON *json, struct error *err);
cJSON *child_file_read(int fd, struct error *err);
