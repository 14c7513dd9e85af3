/* child_main.c: the child's side. */
#include "compactor/runner/embedded/child.h"

#include "common/file.h"
#include "compactor/runner/embedded/embedded.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PROGRESS_PERIOD_MS = 200
};

struct reporter {
    struct child_message message;
    int64_t sent_at; /* on the monotonic clock */
};

/* Never waits: a busy parent misses some progress, and the merge goes on. */
static void report_progress(void *context, const struct merge_progress *progress)
{
    struct reporter *reporter = context;
    reporter->message.progress = *progress;
    if (reporter->message.stage_began_ms[progress->stage] == 0)
        reporter->message.stage_began_ms[progress->stage] = clock_now_ms();
    if (clock_monotonic_ms() - reporter->sent_at < PROGRESS_PERIOD_MS)
        return;
    reporter->sent_at = clock_monotonic_ms();
    send(STDOUT_FILENO, &reporter->message, sizeof reporter->message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* What the thread that watches the parent must clean up. */
static struct {
    pthread_mutex_t mutex;
    const char *folder; /* NULL between requests */
} scratch = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void note_scratch(const char *folder)
{
    pthread_mutex_lock(&scratch.mutex);
    scratch.folder = folder;
    pthread_mutex_unlock(&scratch.mutex);
}

/* With no event asked for, only a closed socket ends the wait. The next runner sweeps up what is missed here. */
static void *die_with_parent(void *unused)
{
    while (poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, -1) < 0 && errno == EINTR)
        continue;
    pthread_mutex_lock(&scratch.mutex);
    struct error ignored;
    if (scratch.folder != NULL)
        file_remove_tree(scratch.folder, &ignored);
    kill(0, SIGKILL);
    pthread_mutex_unlock(&scratch.mutex);
    return unused;
}

static bool read_interval(const struct json *json, struct interval *interval, struct error *err)
{
    const char *text = json_is_string(json) ? json_text(json) : "";
    return interval_parse(text, strlen(text), interval, err);
}

static bool read_inputs(const struct json *list, struct arena *arena, struct merge_job *job, struct error *err)
{
    struct merge_input *inputs = arena_alloc(arena, json_count(list), sizeof *inputs);
    job->inputs = inputs;
    JSON_EACH(entry, list) {
        const struct json *slices = json_get(entry, "visible");
        struct interval *visible = arena_alloc(arena, json_count(slices), sizeof *visible);
        size_t count = 0;
        JSON_EACH(slice, slices) {
            if (!read_interval(slice, &visible[count++], err))
                return false;
        }
        inputs[job->input_count++] = (struct merge_input){json_get(entry, "payload"), visible, count};
    }
    return true;
}

static struct json *merge(const struct json *request, struct reporter *reporter, struct error *err)
{
    struct arena arena = {0};
    struct storage_options storage = storage_options_from_json(json_get(request, "storage"));
    struct merge_job job = {
        .task_id = json_get_string(request, "id", ""),
        .datasource = json_get_string(request, "dataSource", ""),
        .task = json_get(request, "task"),
        .limits.threads = (unsigned)json_get_int64(request, "threads", 0),
        .limits.memory_bytes = json_get_int64(request, "memory", 0),
        .limits.scratch_bytes = json_get_int64(request, "scratchSize", 0),
        .scratch_folder = json_get_string(request, "scratchFolder", ""),
        .on_progress = report_progress,
        .context = reporter,
    };
    struct json *outputs = NULL;
    if (read_interval(json_get(request, "interval"), &job.interval, err) &&
        read_inputs(json_get(request, "inputs"), &arena, &job, err) &&
        (job.storage = storage_open(&storage, err)) != NULL) {
        struct merge_progress totals = {0};
        note_scratch(job.scratch_folder);
        outputs = merge_run(&job, &totals, err);
        note_scratch(NULL);
        reporter->message.progress = totals;
        storage_close(job.storage);
    }
    arena_free(&arena);
    return outputs;
}

/* False if the parent can't be told. */
static bool serve_request(void)
{
    struct reporter reporter = {.sent_at = clock_monotonic_ms()};
    struct error err;
    struct json *request = child_file_read(STDIN_FILENO, &err);
    struct json *outputs = request != NULL ? merge(request, &reporter, &err) : NULL;
    if (outputs == NULL || !child_file_write(STDIN_FILENO, outputs, &err))
        reporter.message.error = err;
    json_free(outputs);
    json_free(request);
    reporter.message.is_last = true;
    return send(STDOUT_FILENO, &reporter.message, sizeof reporter.message, MSG_NOSIGNAL) >= 0;
}

static bool await_request(void)
{
    char byte;
    return TEMP_FAILURE_RETRY(recv(STDOUT_FILENO, &byte, 1, 0)) == 1;
}

int embedded_child_main(void)
{
    int type = 0;
    if (getsockopt(STDOUT_FILENO, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0 ||
        type != SOCK_SEQPACKET || getpgrp() != getpid()) {
        fputs(EMBEDDED_CHILD_ARGUMENT " is only for tampd's own use\n", stderr);
        return 2;
    }
    /* A service manager signals every process, but stopping is the parent's to decide. The others become errors. */
    static const int ignored[] = {SIGTERM, SIGINT, SIGHUP, SIGTTOU, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    prctl(PR_SET_NAME, "tampd-merge");

    pthread_t watcher;
    if (pthread_create(&watcher, NULL, die_with_parent, NULL) != 0 || pthread_detach(watcher) != 0) {
        fputs("the merge process can't start a thread\n", stderr);
        return 1;
    }
    while (await_request()) {
        if (!serve_request())
            return 1;
    }
    return 0;
}
