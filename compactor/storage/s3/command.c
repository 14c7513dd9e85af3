#include "compactor/storage/s3/command.h"

#include "common/clock.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_STEP_BYTES = 4096,
    EXIT_POLL_MS = 2,
};

static bool spawn_shell(const char *command, int output_fd, pid_t *pid, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    /* The daemon blocks and ignores signals, and a child would inherit that. */
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    char *const arguments[] = {(char *)"sh", (char *)"-c", (char *)command, NULL};
    int code = posix_spawn(pid, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = code;
    return code == 0 || error_errno(err, "can't start /bin/sh");
}

static bool read_output(int fd, int64_t deadline_ms, size_t max_bytes, struct buffer *output, struct error *err)
{
    while (output->size <= max_bytes) {
        int64_t left_ms = MIN_OF(deadline_ms - clock_monotonic_ms(), HOUR_MS);
        if (left_ms <= 0)
            return error_set(err, ERROR_UNAVAILABLE, "it did not finish in time");
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left_ms) <= 0)
            continue;
        ssize_t got = read(fd, buffer_reserve(output, READ_STEP_BYTES), READ_STEP_BYTES);
        if (got == 0)
            return true;
        if (got > 0)
            buffer_set_size(output, output->size + (size_t)got);
        else if (errno != EINTR)
            return error_errno(err, "can't read its output");
    }
    return error_set(err, ERROR_LIMIT, "it printed more than %s", text_bytes((int64_t)max_bytes).text);
}

static bool wait_for_exit(pid_t pid, int64_t deadline_ms, int *status, struct error *err)
{
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (clock_monotonic_ms() >= deadline_ms)
            return error_set(err, ERROR_UNAVAILABLE, "it did not finish in time");
        clock_sleep_ms(EXIT_POLL_MS);
    }
    return true;
}

static bool collect(pid_t pid, int fd, int64_t timeout_ms, size_t max_bytes, struct buffer *output, struct error *err)
{
    int64_t deadline_ms = clock_monotonic_ms() + timeout_ms;
    int status = 0;
    if (!read_output(fd, deadline_ms, max_bytes, output, err) || !wait_for_exit(pid, deadline_ms, &status, err)) {
        kill(-pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return false;
    }
    if (WIFSIGNALED(status))
        return error_set(err, ERROR_FAILED, "it was killed by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 || error_set(err, ERROR_FAILED, "it exited with status %d", WEXITSTATUS(status));
}

bool command_run(const char *command, int64_t timeout_ms, size_t max_bytes, struct buffer *output, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, "can't make a pipe");
    pid_t pid;
    bool ok = spawn_shell(command, ends[1], &pid, err);
    close(ends[1]);
    ok = ok && collect(pid, ends[0], timeout_ms, max_bytes, output, err);
    close(ends[0]);
    return ok;
}
