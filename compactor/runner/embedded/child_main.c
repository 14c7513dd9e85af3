/* child_main.c: the child's side. */
#include "compactor/runner/embedded/child.h"

#include "common/file.h"
#include "compactor/merge/document.h"
#include "compactor/runner/embedded/embedded.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static bool send_message(const struct merge_message *message, int flags)
{
    struct json *json = merge_message_to_json(message);
    char *text = json_print(json);
    bool ok = send(STDOUT_FILENO, text, strlen(text), flags | MSG_NOSIGNAL) >= 0;
    mem_free(text);
    json_free(json);
    return ok;
}

/* Never waits: a busy parent misses some progress, and the merge goes on. */
static void report_progress(void *context, const struct merge_progress *progress)
{
    struct merge_reporter *reporter = context;
    if (merge_reporter_take(reporter, progress))
        send_message(&reporter->message, MSG_DONTWAIT);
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

/* The next runner sweeps up what is missed here. */
static void *watch_parent_and_heap(void *unused)
{
    merge_process_watch(STDOUT_FILENO);
    pthread_mutex_lock(&scratch.mutex);
    struct error ignored;
    if (scratch.folder != NULL)
        file_remove_tree(scratch.folder, &ignored);
    kill(0, SIGKILL);
    pthread_mutex_unlock(&scratch.mutex);
    return unused;
}

/* Adds to `reply` what is no part of the merge's result. */
static void merge(const struct json *json, struct merge_reporter *reporter, struct merge_result *result,
                  struct json *reply)
{
    if (json_get_int64(json, "version", 0) != CHILD_PROTOCOL_VERSION) {
        error_fill(&result->error, ERROR_FAILED, "the merge process got a request of a version that it can't read");
        return;
    }
    struct arena arena = {0};
    struct merge_request request;
    struct storage_options options = storage_options_from_json(json_get(json, "storage"));
    struct merge_transfer transfer = {
        .task_id = json_get_string(json, "taskId", ""),
        .zips_in_scratch = options.type == STORAGE_S3 && options.zip,
        .will_be_synced = options.type == STORAGE_LOCAL && !options.zip,
        .on_progress = report_progress,
        .context = reporter,
    };
    if (merge_request_from_json(json_get(json, "merge"), &arena, &request, &result->error))
        transfer.storage = storage_open(&options, &result->error);
    if (transfer.storage != NULL) {
        const struct json *asked = json_get(json, "location");
        struct location_query location = {&options, request.datasource, json_get(asked, "loadSpecs"),
                                          json_get_bool(asked, "anyFolder", false), .follows_links = true};
        transfer.location = &location;
        storage_import_credentials(transfer.storage, json_get(json, "credentials"));
        note_scratch(request.scratch_folder);
        merge_process_limit_heap(request.limits.memory_bytes);
        embedded_merge_run(&request, &transfer, result);
        merge_process_limit_heap(INT64_MAX);
        note_scratch(NULL);
        json_set(reply, "credentials", storage_export_credentials(transfer.storage));
        storage_close(transfer.storage);
    }
    arena_free(&arena);
}

/* False if the parent can't be told. */
static bool serve_request(void)
{
    struct merge_reporter reporter = {.sent_at = clock_monotonic_ms()};
    struct merge_result result = {0};
    struct json *request = child_file_read(STDIN_FILENO, &result.error);
    struct json *reply = json_new_object();
    if (request != NULL)
        merge(request, &reporter, &result, reply);
    reporter.message.progress = result.totals;
    reporter.message.is_last = true;

    struct error err;
    json_set(reply, "merge", merge_result_to_json(&result));
    bool ok = child_file_write(STDIN_FILENO, reply, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    json_free(reply);
    json_free(request);
    merge_result_free(&result);
    return ok && send_message(&reporter.message, 0);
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
    if (pthread_create(&watcher, NULL, watch_parent_and_heap, NULL) != 0 || pthread_detach(watcher) != 0) {
        fputs("the merge process can't start a thread\n", stderr);
        return 1;
    }
    while (await_request()) {
        if (!serve_request())
            return 1;
    }
    return 0;
}
