/* child.c: the parent's side. */
#include "compactor/runner/embedded/child.h"

#include "common/fault.h"
#include "common/file.h"
#include "compactor/merge/document.h"
#include "compactor/runner/embedded/embedded.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_WAIT_MS = 5000
};

bool child_file_write(int fd, const struct json *json, struct error *err)
{
    const char *name = "the task's file in memory";
    char *text = json_print(json);
    bool ok = ((ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0) || error_errno(err, "%s", name)) &&
              file_write_all(fd, text, strlen(text), name, err);
    mem_free(text);
    return ok;
}

struct json *child_file_read(int fd, struct error *err)
{
    struct stat status;
    void *text =
        fstat(fd, &status) == 0 ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (text == MAP_FAILED) {
        error_errno(err, "can't read the task's file in memory");
        return NULL;
    }
    struct json *json = json_parse(text, (size_t)status.st_size, err);
    munmap(text, (size_t)status.st_size);
    return json;
}

static bool parse_message(const char *text, size_t size, struct merge_message *message)
{
    struct error ignored;
    struct json *json = json_parse(text, size, &ignored);
    bool ok = merge_message_from_json(json, message);
    json_free(json);
    return ok;
}

/* The caller owns it. */
static struct json *make_request(const struct embedded_merge *merge, struct storage *storage, struct error *err)
{
    struct arena arena = {0};
    struct merge_request request;
    struct json *json = NULL;
    if (embedded_merge_request(merge, &arena, &request, err)) {
        json = json_new_object();
        json_set_int64(json, "version", CHILD_PROTOCOL_VERSION);
        json_set_string(json, "taskId", merge->task_id);
        json_set(json, "storage", storage_options_to_json(storage_options_of(storage)));
        json_set(json, "credentials", storage_export_credentials(storage));
        if (merge->location != NULL) {
            struct json *location = json_set(json, "location", json_new_object());
            json_set(location, "loadSpecs", json_copy(merge->location->load_specs));
            json_set_bool(location, "anyFolder", merge->location->any_folder);
        }
        json_set(json, "merge", merge_request_to_json(&request));
    }
    arena_free(&arena);
    return json;
}

/* In a process group of its own, so that a terminal's Ctrl-C misses it and a kill reaches whatever it starts. */
static bool spawn(struct child *child, int its_socket_fd, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, child->file_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, its_socket_fd, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    char argument[] = EMBEDDED_CHILD_ARGUMENT;
    char *arguments[] = {program_invocation_name, argument, NULL};
    errno = posix_spawn(&child->pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    bool ok = errno == 0 || error_errno(err, "can't start the merge process");
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return ok;
}

bool child_start(struct child *child, struct error *err)
{
    *child = (struct child){.file_fd = memfd_create("tamp-task", MFD_CLOEXEC)};
    if (child->file_fd < 0)
        return error_errno(err, "can't make a file in memory");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        error_errno(err, "can't make a socket for the merge process");
        close(child->file_fd);
        return false;
    }
    child->socket_fd = ends[0];
    bool ok = spawn(child, ends[1], err);
    close(ends[1]);
    if (!ok) {
        close(child->socket_fd);
        close(child->file_fd);
        child->pid = 0;
    }
    return ok;
}

bool child_assign(struct child *child, const struct embedded_merge *merge, struct storage *storage, struct error *err)
{
    struct json *request = make_request(merge, storage, err);
    bool ok = request != NULL && fault_point("spawn", ERROR_FAILED, err) &&
              (child->pid != 0 || child_start(child, err)) && child_file_write(child->file_fd, request, err) &&
              (send(child->socket_fd, "", 1, MSG_NOSIGNAL) == 1 || error_errno(err, "can't reach the merge process"));
    json_free(request);
    if (!ok)
        child_kill(child);
    return ok;
}

enum child_state child_listen(struct child *child, struct merge_message *latest)
{
    enum child_state state = CHILD_SILENT;
    char text[CHILD_MESSAGE_MAX_BYTES];
    ssize_t size;
    while ((size = recv(child->socket_fd, text, sizeof text, MSG_DONTWAIT)) > 0 &&
           parse_message(text, (size_t)size, latest))
        state = latest->is_last ? CHILD_DONE : CHILD_AT_WORK;
    return size >= 0 || (errno != EAGAIN && errno != EINTR) ? CHILD_DONE : state;
}

/* Gives its status. A process that has closed the socket is already exiting, so the kill can't change that. */
static int reap(struct child *child)
{
    int status = 0;
    kill(-child->pid, SIGKILL);
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(child->socket_fd);
    close(child->file_fd);
    child->pid = 0;
    return status;
}

bool child_collect(struct child *child, const struct merge_message *latest, struct storage *storage,
                   struct merge_result *result)
{
    *result = (struct merge_result){0};
    if (!latest->is_last) {
        int status = reap(child);
        merge_process_explain_end(WIFSIGNALED(status) ? WTERMSIG(status) : 0, WEXITSTATUS(status),
                                  "if the kernel ran out of memory, lower embedded.memory or embedded.maxTasks",
                                  &result->error);
        return false;
    }
    struct error err;
    struct json *json = child_file_read(child->file_fd, &err);
    storage_import_credentials(storage, json_get(json, "credentials"));
    if (json == NULL || !merge_result_from_json(json_get(json, "merge"), result, &err))
        result->error = err;
    json_free(json);
    if (result->error.kind != ERROR_NONE)
        child_dismiss(child);
    return result->error.kind == ERROR_NONE;
}

bool child_ask_to_exit(const struct child *child)
{
    return child->pid != 0 && shutdown(child->socket_fd, SHUT_WR) == 0;
}

/* A kill would be quicker, but only an exit lets a sanitizer look for leaks. */
void child_dismiss(struct child *child)
{
    if (child_ask_to_exit(child))
        poll(&(struct pollfd){.fd = child->socket_fd, .events = POLLIN}, 1, EXIT_WAIT_MS);
    child_kill(child);
}

void child_kill(struct child *child)
{
    if (child->pid != 0)
        reap(child);
}

void child_list_dismiss(struct child_list *children)
{
    for (size_t i = 0; i < children->count; i++)
        child_dismiss(&children->items[i]);
    mem_free(children->items);
    *children = (struct child_list){0};
}
