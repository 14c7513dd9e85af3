/* cmd_serve.c: one merge for tamp's extension on a Druid worker. Each line of standard input and output is JSON.
 * It says which versions it speaks, reads a request, and sends messages, the last with the result. It ends at once when
 * its input is closed, since that is all it learns of the death of a JVM. */
#include "cli/segments/commands.h"
#include "compactor/merge/document.h"
#include "compactor/runner/worker/extension.h"
#include "segment/file/schema_payload.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Takes `json`. */
static bool send_line(struct json *json, struct error *err)
{
    char *text = json_print(json);
    bool ok = (puts(text) >= 0 && fflush(stdout) == 0) || error_errno(err, "standard output");
    mem_free(text);
    json_free(json);
    return ok;
}

static void report_progress(void *context, const struct merge_progress *progress)
{
    struct merge_reporter *reporter = context;
    struct error ignored;
    if (merge_reporter_take(reporter, progress))
        send_line(merge_message_to_json(&reporter->message), &ignored);
}

static void *watch_parent_and_heap(void *unused)
{
    merge_process_watch(STDIN_FILENO);
    _exit(EXIT_FAILURE);
    return unused;
}

static bool attach_schemas(struct data_segment_list *outputs, struct error *err)
{
    for (struct data_segment *output = outputs->items; output < outputs->items + outputs->count; output++) {
        if (data_segment_is_tombstone(output))
            continue;
        struct json *load_spec = json_parse_or_null(output->load_spec);
        char *schema = schema_payload_read(json_get_string(load_spec, "path", ""), err);
        output->schema = arena_strdup(&outputs->arena, schema);
        mem_free(schema);
        json_free(load_spec);
        if (output->schema == NULL)
            return false;
    }
    return true;
}

static void merge(const char *text, size_t size, struct merge_reporter *reporter, struct merge_result *result)
{
    struct arena arena = {0};
    struct merge_request request;
    struct json *json = json_parse(text, size, &result->error);
    if (json != NULL && merge_request_from_json(json, &arena, &request, &result->error)) {
        merge_process_limit_heap(request.limits.memory_bytes);
        if (request.output_folder == NULL)
            error_fill(&result->error, ERROR_CORRUPT, "the merge's request needs an outputFolder");
        else if (merge_run(&request, &(struct merge_hooks){reporter, .on_progress = report_progress}, result))
            attach_schemas(&result->segments, &result->error);
        merge_process_limit_heap(INT64_MAX);
    }
    json_free(json);
    arena_free(&arena);
}

static bool serve(const char *text, size_t size, struct error *err)
{
    pthread_t watcher;
    if ((errno = pthread_create(&watcher, NULL, watch_parent_and_heap, NULL)) != 0)
        return error_errno(err, "can't start a thread");
    pthread_detach(watcher);

    struct merge_reporter reporter = {.sent_at = clock_monotonic_ms()};
    struct merge_result result = {0};
    merge(text, size, &reporter, &result);
    reporter.message.progress = result.totals;
    reporter.message.is_last = true;
    struct json *last = merge_message_to_json(&reporter.message);
    json_set(last, "result", merge_result_to_json(&result));
    merge_result_free(&result);
    return send_line(last, err);
}

bool command_serve(const struct segment_arguments *arguments, struct segment_files *files, struct error *err)
{
    (void)arguments;
    (void)files;
    struct json *greeting = json_new_object();
    json_set_int64(greeting, "version", EXTENSION_PROTOCOL_VERSION);
    json_set_string(greeting, "release", PACKAGE_VERSION);
    if (!send_line(greeting, err))
        return false;
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size = getline(&line, &capacity, stdin);
    bool ok = size <= 0 || serve(line, (size_t)size, err);
    mem_free(line);
    return ok;
}
