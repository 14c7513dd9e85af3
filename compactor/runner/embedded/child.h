/* child.h: the process in which tasks merge, one at a time, and how it talks with its parent.
 * Its standard input is a file in memory that holds a request, and then its outputs. Its standard output is a socket.
 * On that the parent sends a byte for each request, and the child sends messages; both sides are one executable, so a
 * message is simply a struct. The child exits at the end of its requests, and at once if the parent is gone. */
#pragma once

#include "compactor/merge/merge.h"

#include <sys/types.h>

struct child_message {
    struct merge_progress progress;
    int64_t stage_began_ms[MERGE_STAGE_COUNT]; /* when each was first seen at work, or 0 */
    bool is_last;
    struct error error; /* of the last one; ERROR_NONE if the outputs are ready */
};

/* Start zeroed. */
struct child {
    pid_t pid; /* 0 when there is none */
    int socket_fd;
    int file_fd;
};

/* Hands the job to an idle child, which it starts if there is none. Copies the job but for its storage, which the child
 * opens by the options, and its callback. After a failure there is no child. */
bool child_assign(struct child *child, const struct merge_job *job, const struct storage_options *storage,
                  struct error *err);

enum child_state {
    CHILD_SILENT,
    CHILD_AT_WORK,
    CHILD_DONE, /* it has sent its last message, or has died */
};

/* Leaves in `latest` the last message that the child has sent, without waiting. */
enum child_state child_listen(struct child *child, struct child_message *latest);
/* For a child that is done: its outputs, which the caller owns; it is then idle. On failure: NULL, and no child. */
struct json *child_collect(struct child *child, const struct child_message *latest, struct error *err);
/* Lets an idle child exit, and reaps it. This and the next accept one that is no more. */
void child_dismiss(struct child *child);
void child_kill(struct child *child);

/* Replaces the contents of the file in memory, and reads them. */
bool child_file_write(int fd, const struct json *json, struct error *err);
struct json *child_file_read(int fd, struct error *err);
