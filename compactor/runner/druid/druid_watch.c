#include "compactor/runner/druid/druid_watch.h"

#include "compactor/overlord/link.h"
#include "compactor/runner/druid/druid_failure.h"
#include "compactor/runner/druid/druid_report.h"

#include <string.h>

#define LOG_TAIL "/log?offset=-262144"

enum {
    LIVE_BUDGET_MS = 200, /* for the reports of subtasks, of which there may be thousands */
    FINAL_BUDGET_MS = 5000,
    SILENCE_WORTH_A_NOTE_MS = 20000,
    AVERAGE_SPAN_MS = 30000,
};

struct druid_watch {
    struct arena arena;
    struct druid_observation seen;
    struct map subtasks_by_id;
    const char *cause;
    int64_t heartbeat_ms; /* 0 before the first, as is the next */
    int64_t rows_at_heartbeat;
    double rows_per_second;
};

/* One round of calls, which ends with the first that gets no answer. */
struct call_round {
    struct druid_watch *watch;
    struct overlord *overlord;
    bool unanswered;
};

struct druid_watch *druid_watch_new(const struct task_record *task)
{
    struct druid_watch *watch = mem_alloc(1, sizeof *watch);
    struct json *payload = json_parse_or_null(task->payload);
    watch->seen.shape = task_shape_of_payload(payload);
    json_free(payload);
    watch->seen.input_rows = task_input_rows(task);
    watch->seen.input_bytes = task->input_bytes;
    watch->seen.created_ms = task->created_ms;
    watch->rows_per_second = -1;
    return watch;
}

void druid_watch_free(struct druid_watch *watch)
{
    if (watch == NULL)
        return;
    json_free(watch->seen.reports);
    mem_free(watch->seen.subtasks.items);
    map_free(&watch->subtasks_by_id);
    arena_free(&watch->arena);
    mem_free(watch);
}

/* Takes `path`. The body is empty if there is none to be had. */
static struct buffer fetch(struct call_round *round, char *path)
{
    struct http_reply reply = {0};
    struct buffer body = {0};
    struct error err;
    struct overlord_call call = {.path = path, .optional = true};
    if (!round->unanswered && overlord_call(round->overlord, &call, &reply, &err)) {
        body = reply.body;
        reply.body = (struct buffer){0};
    } else if (!round->unanswered) {
        round->unanswered = err.kind == ERROR_UNAVAILABLE && reply.status == 0;
    }
    http_reply_free(&reply);
    mem_free(path);
    return body;
}

static struct json *fetch_json(struct call_round *round, char *path)
{
    struct buffer body = fetch(round, path);
    struct error ignored;
    struct json *json = json_parse(buffer_text(&body), body.size, &ignored);
    buffer_free(&body);
    return json;
}

static void take_heartbeat(struct druid_watch *watch, const struct druid_stats *stats)
{
    int64_t now_ms = clock_now_ms();
    int64_t rows = report_sum(stats->figures[FIGURE_ROWS_IN], stats->rows_scanned);
    if (watch->heartbeat_ms > 0 && now_ms > watch->heartbeat_ms && rows >= 0) {
        double elapsed_ms = (double)(now_ms - watch->heartbeat_ms);
        double rate = (double)MAX_OF(rows - watch->rows_at_heartbeat, 0) * (double)SECOND_MS / elapsed_ms;
        double weight = watch->rows_per_second <= 0 ? 1 : elapsed_ms / (elapsed_ms + AVERAGE_SPAN_MS);
        watch->rows_per_second = weight * rate + (1 - weight) * watch->rows_per_second;
    }
    watch->heartbeat_ms = now_ms;
    watch->rows_at_heartbeat = MAX_OF(rows, 0);
    if (stats->building && watch->seen.build_began_ms == 0)
        watch->seen.build_began_ms = now_ms;
}

static void gather_own_report(struct call_round *round, const char *task_id, bool live)
{
    struct druid_observation *seen = &round->watch->seen;
    struct json *reports = fetch_json(round, overlord_task_path(task_id, "/reports"));
    struct druid_stats stats = druid_stats_read(reports);
    if (stats.present && live)
        take_heartbeat(round->watch, &stats);
    if (!stats.present) {
        json_free(reports);
        reports = NULL;
    }
    /* Figures from part of the way are no totals for a task that went all of it. */
    if (reports != NULL || seen->status == DRUID_SUCCESS) {
        json_free(seen->reports);
        seen->reports = reports;
    }
}

static struct druid_subtask *find_or_add_subtask(struct druid_watch *watch, const char *id, const char *type)
{
    struct druid_subtask *subtask = map_get(&watch->subtasks_by_id, id, strlen(id));
    if (subtask != NULL)
        return subtask;
    subtask = arena_alloc(&watch->arena, 1, sizeof *subtask);
    subtask->id = arena_strdup(&watch->arena, id);
    subtask->phase = druid_phase_of_type(type);
    subtask->report_to_get = text_equal(type, "single_phase_sub_task"); /* the others leave none behind */
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        subtask->figures[i] = REPORT_UNKNOWN;
    map_put(&watch->subtasks_by_id, subtask->id, strlen(id), subtask);
    *LIST_PUSH(&watch->seen.subtasks) = subtask;
    return subtask;
}

static void update_subtask(struct druid_watch *watch, const struct json *json)
{
    struct druid_task status;
    struct error ignored;
    if (!druid_task_parse(json, &status, &ignored))
        return;
    struct druid_subtask *subtask =
        find_or_add_subtask(watch, json_get_string(json, "id", ""), json_get_string(json, "type", ""));
    /* A task that gives up shuts down its other subtasks, which tells nothing. */
    if (status.status == DRUID_FAILED && subtask->status != DRUID_FAILED &&
        failure_outcome(status.error) != OUTCOME_CANCELLED)
        subtask->cause = failure_in_message(status.error, &watch->arena);
    subtask->status = status.status;
    subtask->created_ms = status.created_ms;
    subtask->duration_ms = status.duration_ms;
}

/* Druid takes only the length of createdTimeInterval, and counts it back from its own clock. */
static char *recent_tasks_path(const struct task_record *task)
{
    struct buffer path = {0};
    buffer_add_text(&path, OVERLORD_API "/tasks?datasource=");
    text_add_url_encoded(&path, task->datasource, "");
    int64_t now_ms = MAX_OF(clock_now_ms(), task->created_ms);
    buffer_printf(&path, "&createdTimeInterval=%s_%s", instant_format(task->created_ms - MINUTE_MS).text,
                  instant_format(now_ms).text);
    return buffer_take(&path);
}

static void gather_subtasks(struct call_round *round, const struct task_record *task, int64_t budget_ms)
{
    struct druid_watch *watch = round->watch;
    struct json *statuses = fetch_json(round, recent_tasks_path(task));
    JSON_EACH(status, statuses) {
        if (text_equal(json_get_string(status, "groupId", NULL), task->id) &&
            druid_phase_of_type(json_get_string(status, "type", "")) != PHASE_COUNT)
            update_subtask(watch, status);
    }
    json_free(statuses);

    int64_t deadline_ms = clock_monotonic_ms() + budget_ms;
    for (size_t i = 0; i < watch->seen.subtasks.count && clock_monotonic_ms() < deadline_ms; i++) {
        struct druid_subtask *subtask = watch->seen.subtasks.items[i];
        if (!subtask->report_to_get || subtask->status != DRUID_SUCCESS)
            continue;
        struct json *reports = fetch_json(round, overlord_task_path(subtask->id, "/reports"));
        struct druid_stats stats = druid_stats_read(reports);
        memcpy(subtask->figures, stats.figures, sizeof subtask->figures);
        subtask->report_to_get = round->unanswered;
        json_free(reports);
    }
}

static const char *cause_in_log(struct call_round *round, const char *task_id)
{
    struct buffer log = fetch(round, overlord_task_path(task_id, LOG_TAIL));
    const char *cause = failure_in_log(buffer_text(&log), &round->watch->arena);
    buffer_free(&log);
    return cause;
}

/* The last to fail, of those that say why if there are any. */
static struct druid_subtask *find_culprit(const struct druid_observation *seen)
{
    struct druid_subtask *culprit = NULL;
    for (size_t i = 0; i < seen->subtasks.count; i++) {
        struct druid_subtask *subtask = seen->subtasks.items[i];
        if (subtask->status != DRUID_FAILED)
            continue;
        int says_more = culprit == NULL ? 1 : (subtask->cause != NULL) - (culprit->cause != NULL);
        if (says_more > 0 || (says_more == 0 && subtask->created_ms > culprit->created_ms))
            culprit = subtask;
    }
    return culprit;
}

static const char *find_cause(struct call_round *round, const char *task_id, const char *message)
{
    struct druid_watch *watch = round->watch;
    const char *cause = failure_in_message(message, &watch->arena);
    if (cause == NULL)
        cause = failure_in_message(druid_stats_read(watch->seen.reports).error, &watch->arena);
    struct druid_subtask *culprit = find_culprit(&watch->seen);
    if (cause == NULL && culprit != NULL) {
        if (culprit->cause == NULL)
            culprit->cause = cause_in_log(round, culprit->id);
        cause = culprit->cause;
    }
    return cause != NULL ? cause : cause_in_log(round, task_id);
}

bool druid_watch_gather(struct druid_watch *watch, struct overlord *overlord, const struct task_record *task,
                        const struct druid_task *status)
{
    struct call_round round = {.watch = watch, .overlord = overlord};
    watch->seen.status = status->status;
    if (status->status == DRUID_QUEUED || status->status == DRUID_UNKNOWN)
        return true;
    bool live = status->status == DRUID_RUNNING;
    if (watch->seen.shape.engine == ENGINE_NATIVE && watch->seen.shape.slots > 1)
        gather_subtasks(&round, task, live ? LIVE_BUDGET_MS : FINAL_BUDGET_MS);
    gather_own_report(&round, task->id, live);
    if (status->status == DRUID_FAILED)
        watch->cause = find_cause(&round, task->id, status->error);
    return !round.unanswered;
}

static const char *make_note(const struct druid_watch *watch, struct arena *arena)
{
    const struct druid_observation *seen = &watch->seen;
    int64_t silence_ms = seen->now_ms - MAX_OF(watch->heartbeat_ms, seen->started_ms);
    if (seen->status == DRUID_QUEUED)
        return "it waits in Druid for a lock or a worker";
    if (seen->status == DRUID_RUNNING && silence_ms >= SILENCE_WORTH_A_NOTE_MS)
        return arena_printf(arena, "no live report for %s, but the Overlord says that the task is running",
                            text_duration(silence_ms).text);
    if (seen->status == DRUID_SUCCESS && seen->reports == NULL)
        return "the Overlord has no report of this task; check that it can read the task logs";
    return NULL;
}

void druid_watch_report(struct druid_watch *watch, struct task_record *task, const struct druid_task *status)
{
    struct druid_observation *seen = &watch->seen;
    seen->status = status->status;
    seen->started_ms = task->started_ms;
    seen->now_ms = clock_now_ms();
    struct arena scratch = {0};
    struct report report;
    druid_report_assemble(seen, &scratch, &report);
    report.updated_ms = report.complete ? seen->now_ms : watch->heartbeat_ms;
    report.rows_per_second = watch->rows_per_second;
    int64_t rows = report.totals[FIGURE_ROWS_IN];
    if (status->status == DRUID_SUCCESS && status->duration_ms > 0 && rows >= 0)
        report.rows_per_second = (double)rows * (double)SECOND_MS / (double)status->duration_ms;
    report.note = make_note(watch, &scratch);
    report.error = report.complete ? task->error : NULL;
    task_record_set_report(task, &report);
    arena_free(&scratch);
}

const char *druid_watch_cause(const struct druid_watch *watch)
{
    return watch->cause;
}
