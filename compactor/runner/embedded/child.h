/* child.h: the process in which tasks merge, one at a time, and how it talks with its parent.
 * Its standard input is a file in memory that holds a request, and then its result. Its standard output is a socket.
 * On that the parent sends a byte for each request, and the child sends messages; each of these
 * is JSON with a version. The child exits at the end of its requests, and at once if the parent is gone. */
#pragma once

#include "compactor/runner/embedded/embedded_merge.h"
#include "compactor/runner/merge_process.h"

#include <sys/types.h>

enum {
    CHILD_PROTOCOL_VERSION = 1,
    CHILD_MESSAGE_MAX_BYTES = 4096,
};

/* Start zeroed. */
struct child {
    pid_t pid; /* 0 when there is none */
    int socket_fd;
    int file_fd;
};

struct child_list {
    struct child *items;
    size_t count, capacity;
};

/* Starts an idle child. */
bool child_start(struct child *child, struct error *err);
/* Hands the merge to an idle child, which it starts if there is none. The child opens the same storage, with any
 * credentials that it has. After a failure there is no child. */
bool child_assign(struct child *child, const struct embedded_merge *merge, struct storage *storage, struct error *err);

enum child_state {
    CHILD_SILENT,
    CHILD_AT_WORK,
    CHILD_DONE, /* it has sent its last message, or has died */
};

/* Leaves in `latest` the last message that the child has sent, without waiting. */
enum child_state child_listen(struct child *child, struct merge_message *latest);
/* For a child that is done: its result, to be freed either way. It is then idle; after a failure there is no child.
 * `storage` gets the credentials that it has found. */
bool child_collect(struct child *child, const struct merge_message *latest, struct storage *storage,
                   struct merge_result *result);
/* Does not wait for that, so the idle child is still to be dismissed. False if there is nothing to wait for. This and
 * the next two accept a child that is no more. */
bool child_ask_to_exit(const struct child *child);
/* Lets an idle child exit, and reaps it. */
void child_dismiss(struct child *child);
void child_kill(struct child *child);
/* Dismisses each, and leaves the list empty and freed. */
void child_list_dismiss(struct child_list *children);

/* Replaces the contents of the file in memory, and reads them. */
bool child_file_write(int fd, const struct json *json, struct error *err);
struct json *child_file_read(int fd, struct error *err);
