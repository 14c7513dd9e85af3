#include "compactor/runner/merge_process.h"

#include "common/clock.h"
#include "common/pager.h"
#include "compactor/merge/document.h"
#include "metadata/ledger/record.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    PROGRESS_PERIOD_MS = 200,
    HEAP_CHECK_PERIOD_MS = 20,
};

/* A sanitizer's heap is many times the program's. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CHECKS_HEAP false
#else
#define CHECKS_HEAP true
#endif

static atomic_int_fast64_t max_heap_bytes = INT64_MAX;

struct json *merge_message_to_json(const struct merge_message *message)
{
    struct json *json = json_new_object();
    json_set_int64(json, "version", MERGE_MESSAGE_VERSION);
    json_set_bool(json, "last", message->is_last);
    json_set(json, "progress", merge_progress_to_json(&message->progress));
    struct json *began = json_set(json, "stageBegan", json_new_object());
    for (enum merge_stage stage = 0; stage < MERGE_STAGE_COUNT; stage++)
        json_set_int64(began, merge_stage_name(stage), message->stage_began_ms[stage]);
    return json;
}

bool merge_message_from_json(const struct json *json, struct merge_message *message)
{
    if (json_get_int64(json, "version", 0) != MERGE_MESSAGE_VERSION)
        return false;
    message->is_last = json_get_bool(json, "last", false);
    merge_progress_from_json(json_get(json, "progress"), &message->progress);
    for (enum merge_stage stage = 0; stage < MERGE_STAGE_COUNT; stage++)
        message->stage_began_ms[stage] = json_get_int64(json_get(json, "stageBegan"), merge_stage_name(stage), 0);
    return true;
}

bool merge_reporter_take(struct merge_reporter *reporter, const struct merge_progress *progress)
{
    reporter->message.progress = *progress;
    if (reporter->message.stage_began_ms[progress->stage] == 0)
        reporter->message.stage_began_ms[progress->stage] = clock_now_ms();
    if (clock_monotonic_ms() - reporter->sent_at < PROGRESS_PERIOD_MS)
        return false;
    reporter->sent_at = clock_monotonic_ms();
    return true;
}

void merge_process_explain_end(int signal_number, int64_t exit_status, const char *hint, struct error *err)
{
    if (signal_number == SIGKILL) {
        error_fill(err, ERROR_FAILED, TASK_ERROR_KILLED);
        error_add_hint(err, "%s", hint);
    } else if (signal_number != 0) {
        error_fill(err, ERROR_FAILED, "the merge process died: %s", strsignal(signal_number));
    } else {
        error_fill(err, ERROR_FAILED, "the merge process exited with status %lld", (long long)exit_status);
    }
}

void merge_process_limit_heap(int64_t max_bytes)
{
    max_heap_bytes = max_bytes;
}

/* The pager puts what would pass the limit into files, but can't if the blocks are small or the disk is full. The merge
 * then ends as the kernel would end it, and so is tried again with less. */
static void check_heap(void)
{
    if (!CHECKS_HEAP || pager_resident_heap_bytes() <= max_heap_bytes)
        return;
    fputs("the merge process has passed embedded.memory, and kills itself\n", stderr);
    raise(SIGKILL);
}

/* With no event asked for, only the closing of the other end stops the wait. */
void merge_process_watch(int fd)
{
    for (int ready;
         (ready = poll(&(struct pollfd){.fd = fd}, 1, HEAP_CHECK_PERIOD_MS)) == 0 || (ready < 0 && errno == EINTR);)
        check_heap();
}
