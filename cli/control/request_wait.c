#include "cli/control/request_wait.h"
#include "cli/control/fields.h"
#include "cli/control/show.h"
#include "cli/terminal/progress_line.h"

#include <inttypes.h>
#include <unistd.h>

#define ANSWER_POLL_MS INT64_C(25)
#define ANSWER_WAIT_MS (5 * SECOND_MS)
#define PROGRESS_POLL_MS INT64_C(300)
#define FAILOVER_WAIT_MS (10 * SECOND_MS) /* how long --wait goes on without a leader */

static bool look_for_answer(struct request_wait *request_wait, struct error *err)
{
    /* In this order: a leader that answers and then exits must not be taken for one that never came. */
    return request_has_leader(request_wait->db, request_wait->schema, &request_wait->has_leader, err) &&
           request_read_answer(request_wait->db, request_wait->schema, request_wait->request.id, &request_wait->answer,
                               err);
}

bool request_wait_await_answer(struct request_wait *request_wait, struct error *err)
{
    int64_t deadline_ms = clock_monotonic_ms() + ANSWER_WAIT_MS;
    while (look_for_answer(request_wait, err)) {
        if (request_wait->answer.answered || !request_wait->has_leader || clock_monotonic_ms() >= deadline_ms)
            return true;
        clock_sleep_ms(ANSWER_POLL_MS);
    }
    return false;
}

static const struct json *oldest_open_task(const struct json *tasks, int *open_count)
{
    const struct json *oldest = NULL;
    *open_count = 0;
    FOR_EACH_ITEM(task, tasks, "tasks") {
        if (!text_equal(field_text(task, "state"), task_state_names[TASK_SETTLED])) {
            oldest = task;
            ++*open_count;
        }
    }
    return oldest;
}

static void describe_progress(const struct request_wait *request_wait, struct buffer *line)
{
    int open_count = 0, count = (int)json_count(json_get(request_wait->tasks, "tasks"));
    const struct json *task = oldest_open_task(request_wait->tasks, &open_count);
    if (count > 1)
        buffer_printf(line, "%d of %d tasks done; ", count - open_count, count);
    if (!request_wait->has_leader) {
        buffer_add_text(line, "waiting for a tampd to lead");
    } else if (task == NULL) {
        buffer_add_text(line, request_wait->request.kind == REQUEST_UNDO
                                  ? "waiting for its turn, and for any task there to stop"
                                  : "waiting for a free slot");
    } else {
        buffer_printf(line, "%s ", field_short_interval(task).text);
        show_add_task_state(line, task);
    }
}

/* One line that is redrawn on a terminal; elsewhere a new line whenever it differs from `shown`. */
static void show_progress(const struct request_wait *request_wait, struct buffer *shown)
{
    struct buffer raw = {0}, line = {0};
    describe_progress(request_wait, &raw);
    text_add_printable(&line, buffer_text(&raw));
    if (!text_equal(buffer_text(&line), buffer_text(shown)))
        fprintf(stderr, isatty(STDERR_FILENO) ? ERASE_LINE "%s" : "tampctl: %s\n", buffer_text(&line));
    buffer_free(&raw);
    buffer_free(shown);
    *shown = line;
}

static bool list_tasks(struct request_wait *request_wait, bool *all_settled, struct error *err)
{
    struct view_query query = view_query_of(VIEW_TASKS);
    query.request_id = request_wait->request.id;
    json_free(request_wait->tasks);
    request_wait->tasks = query_client_get(request_wait->client, &query, err);
    int open_count = 0;
    *all_settled = oldest_open_task(request_wait->tasks, &open_count) == NULL;
    return request_wait->tasks != NULL;
}

/* The daemon has the live progress, but may not yet have published the newest task. So the ledger has the last word. */
static bool check_tasks(struct request_wait *request_wait, bool *done, struct error *err)
{
    bool all_settled = false, skip_daemon = request_wait->client->skip_daemon;
    bool ok = look_for_answer(request_wait, err) && list_tasks(request_wait, &all_settled, err);
    if (ok && all_settled && request_wait->answer.answered && !skip_daemon) {
        request_wait->client->skip_daemon = true;
        ok = list_tasks(request_wait, &all_settled, err);
        request_wait->client->skip_daemon = ok && all_settled;
    }
    *done = ok && all_settled && request_wait->answer.answered;
    return ok;
}

bool request_wait_await_tasks(struct request_wait *request_wait, struct error *err)
{
    int64_t led_ms = clock_monotonic_ms();
    struct buffer shown = {0};
    bool ok = true, done = false;
    while ((ok = check_tasks(request_wait, &done, err)) && !done) {
        if (request_wait->has_leader)
            led_ms = clock_monotonic_ms();
        if (clock_monotonic_ms() - led_ms > FAILOVER_WAIT_MS) {
            error_fill(err, ERROR_UNAVAILABLE, "no tampd is leading, so there is nothing to wait for");
            ok = error_hint(err, "start tampd: request %" PRId64 " stays queued", request_wait->request.id);
            break;
        }
        show_progress(request_wait, &shown);
        clock_sleep_ms(PROGRESS_POLL_MS);
    }
    if (isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
    buffer_free(&shown);
    return ok;
}
