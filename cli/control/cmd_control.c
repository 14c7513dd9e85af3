/* cmd_control.c: the commands that change something. Each stores a request in the ledger, for the leader to carry out.
 */
#include "cli/control/commands.h"
#include "cli/control/fields.h"
#include "cli/control/request_wait.h"
#include "cli/control/show.h"

#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_REPORTS_SHOWN = 5 /* more tasks than this end with a table instead */
};

static enum request_kind kind_of_command(enum command command)
{
    switch (command) {
    case COMMAND_CANCEL:
        return REQUEST_CANCEL;
    case COMMAND_RETRY:
        return REQUEST_RETRY;
    case COMMAND_PAUSE:
        return REQUEST_PAUSE;
    case COMMAND_RESUME:
        return REQUEST_RESUME;
    default:
        return REQUEST_RUN;
    }
}

/* "user@host", since all operators may share one database role. It is their word, and proves nothing. */
static const char *name_author(struct arena *arena)
{
    const char *user = getenv("SUDO_USER");
    const struct passwd *account = user == NULL ? getpwuid(getuid()) : NULL;
    if (user == NULL)
        user = account != NULL ? account->pw_name : arena_printf(arena, "uid %u", (unsigned)getuid());
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    return arena_printf(arena, "%s@%s", user, host);
}

static bool read_pause_end(const char *text, struct request *request, struct error *err)
{
    struct period period;
    if (!period_parse(text, strlen(text), &period, err) || period_is_zero(&period)) {
        error_fill(err, ERROR_CONFIG, "--for: \"%s\" is not a period above zero", text);
        return error_hint(err, "write it as in ISO 8601: PT30M, PT2H or P1D");
    }
    request->until_ms = period_add(&period, 1, request->created_ms, NULL);
    return true;
}

static bool make_request(const struct arguments *arguments, struct request *request, struct error *err)
{
    *request = (struct request){.kind = kind_of_command(arguments->command),
                                .datasource = "",
                                .interval = INTERVAL_ETERNITY,
                                .mode = arguments_mode(arguments),
                                .target_id = arguments->request_id,
                                .reason = arguments->reason,
                                .created_ms = clock_now_ms()};
    if (arguments->period != NULL && !read_pause_end(arguments->period, request, err))
        return false;
    if (request->kind == REQUEST_CANCEL)
        request->task_id = arguments->operands[0];
    else if (arguments->operands[0] != NULL)
        request->datasource = arguments->operands[0];
    return arguments->operands[1] == NULL || view_parse_interval(arguments->operands[1], &request->interval, err);
}

static bool check_target(struct query_client *client, int64_t id, struct error *err)
{
    struct view_query query = view_query_of(VIEW_REQUESTS);
    query.request_id = id;
    struct json *document = query_client_get(client, &query, err);
    if (document == NULL)
        return false;
    const struct json *target = field_first(document, "requests");
    static const char *const open_states[] = {"queued", "running", "paused"};
    bool ok = true;
    if (text_find(field_text(target, "state"), open_states, COUNT_OF(open_states)) < 0) {
        ok = error_set(err, ERROR_CONFLICT, "request %" PRId64 " has already ended: %s", id,
                       field_text(target, "state"));
    }
    if (text_equal(field_text(target, "kind"), request_kind_names[REQUEST_PAUSE])) {
        error_fill(err, ERROR_CONFLICT, "request %" PRId64 " is a pause, which has no tasks to stop", id);
        ok = error_hint(err, "\"tampctl resume\" ends a pause");
    }
    json_free(document);
    return ok;
}

/* Catches a misspelt name here, since the request may lie in the ledger for a long time before a leader sees it. */
static bool check_subject(struct query_client *client, const struct request *request, struct error *err)
{
    if (request->target_id != 0)
        return check_target(client, request->target_id, err);
    struct view_query query = view_query_of(request->kind == REQUEST_CANCEL ? VIEW_TASK : VIEW_STATUS);
    if (request->kind == REQUEST_CANCEL)
        query.task_id = request->task_id;
    else if (request->datasource[0] != '\0' && config_find_policy(client->config, request->datasource) == NULL)
        query.datasource = request->datasource;
    else
        return true;

    struct json *document = query_client_get(client, &query, err);
    bool ok = document != NULL;
    if (json_get(document, "outcome") != NULL)
        ok = error_set(err, ERROR_CONFLICT, "task %s has already ended: %s", request->task_id,
                       field_text(document, "outcome"));
    json_free(document);
    return ok;
}

/* Adds the request's tasks, each with its report, to `result`. */
static bool add_reports(struct request_wait *request_wait, struct json *result, struct error *err)
{
    struct json *list = json_set(result, "tasks", json_copy(json_get(request_wait->tasks, "tasks")));
    struct archive *archive = archive_new(&request_wait->client->config->database);
    bool ok = true;
    for (struct json *task = json_first(list); ok && task != NULL; task = json_next(task)) {
        struct task_list found = {0};
        ok = archive_list_tasks(archive, &(struct task_filter){.id = field_text(task, "id")},
                                (struct task_page){.limit = 1, .with_reports = true}, &found, err);
        json_set(task, "report", found.count > 0 ? report_to_json(found.items[0]->report) : NULL);
        task_list_free(&found);
    }
    archive_free(archive);
    return ok;
}

static struct json *describe_answer(const struct request_wait *request_wait)
{
    const struct request_answer *answer = &request_wait->answer;
    const char *queued = "queued: no tampd is leading, so it stays queued until one does";
    if (request_wait->has_leader && request_wait->request.kind == REQUEST_RUN)
        queued = "queued: its tasks start as slots come free; \"tampctl requests\" shows how far it is";
    else if (request_wait->has_leader && request_wait->request.kind == REQUEST_UNDO)
        queued = "queued: it has not ended yet; \"tampctl requests\" shows how far it is";
    else if (request_wait->has_leader)
        queued = "queued: tampd will carry it out as soon as it can";
    struct json *result = json_new_object();
    json_set_int64(result, "version", VIEW_FORMAT_VERSION);
    json_set_int64(result, "request", request_wait->request.id);
    json_set_string(result, "state", !answer->answered ? "queued" : answer->accepted ? "accepted" : "refused");
    json_set_string(result, "message", answer->answered ? answer->message : queued);
    return result;
}

static bool print_result(const struct request_wait *request_wait, const struct json *result, struct error *err)
{
    if (!request_wait->answer.answered)
        stderr_say("request %" PRId64 " is %s", request_wait->request.id, field_text(result, "message"));
    if (arguments_have(request_wait->client->arguments, OPTION_JSON)) {
        request_wait->client->result = json_copy(result);
        return true;
    }

    struct screen screen = screen_for_stdout();
    int count = (int)json_count(json_get(result, "tasks"));
    if (request_wait->answer.accepted)
        screen_line(&screen, STYLE_PLAIN, "%s", request_wait->answer.message);
    if (count > MAX_REPORTS_SHOWN) {
        show_task_table(&screen, result, "tasks", 0);
        return screen_flush(&screen, err);
    }
    FOR_EACH_ITEM(task, result, "tasks") {
        screen_end_line(&screen);
        show_task(&screen, task, 0);
    }
    return screen_flush(&screen, err);
}

/* A task that one runner declined does not count if a newer one, listed before it, took over. */
static bool was_handed_over(const struct json *result, const struct json *task)
{
    if (!text_equal(field_text(task, "outcome"), task_outcome_names[OUTCOME_DECLINED]))
        return false;
    for (const struct json *newer = field_first(result, "tasks"); newer != task; newer = json_next(newer))
        if (text_equal(field_text(newer, "interval"), field_text(task, "interval")))
            return true;
    return false;
}

static bool judge_result(const struct request_wait *request_wait, const struct json *result, struct error *err)
{
    if (request_wait->answer.answered && !request_wait->answer.accepted)
        return error_set(err, ERROR_FAILED, "tampd refused: %s", request_wait->answer.message);
    if (request_wait->request.kind == REQUEST_UNDO) /* it repeats lost tasks, and is answered only at its end */
        return true;
    FOR_EACH_ITEM(task, result, "tasks") {
        const char *outcome = field_text(task, "outcome"), *cause = json_get_string(task, "error", NULL);
        if (!text_equal(outcome, task_outcome_names[OUTCOME_SUCCEEDED]) && !was_handed_over(result, task))
            return error_set(err, ERROR_FAILED, "task %s ended as %s%s%s", field_text(task, "id"), outcome,
                             cause != NULL ? ": " : "", cause != NULL ? cause : "");
    }
    return true;
}

static bool carry_out(struct request_wait *request_wait, struct error *err)
{
    bool wait = arguments_have(request_wait->client->arguments, OPTION_WAIT);
    if (!request_send(request_wait->db, request_wait->schema, &request_wait->request, err) ||
        !(wait ? request_wait_await_tasks(request_wait, err) : request_wait_await_answer(request_wait, err)))
        return false;
    struct json *result = describe_answer(request_wait);
    bool ok = (!wait || add_reports(request_wait, result, err)) && print_result(request_wait, result, err) &&
              judge_result(request_wait, result, err);
    json_free(result);
    return ok;
}

bool command_send(struct query_client *client, struct db *db, const struct request *request, struct error *err)
{
    struct arena arena = {0};
    struct request_wait request_wait = {client, db, client->config->database.ledger_schema, .request = *request};
    request_wait.request.author = name_author(&arena);
    bool ok = carry_out(&request_wait, err);
    json_free(request_wait.tasks);
    arena_free(&arena);
    return ok;
}

bool command_control(struct query_client *client, struct error *err)
{
    if (arguments_have(client->arguments, OPTION_DRY_RUN))
        return command_read(client, err);
    struct request request;
    if (!make_request(client->arguments, &request, err) || !query_client_knows_database(client, err) ||
        !check_subject(client, &request, err))
        return false;
    struct db *db = db_open(&client->config->database, err);
    bool ok = db != NULL && command_send(client, db, &request, err);
    db_close(db);
    return ok;
}
