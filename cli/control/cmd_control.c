/* cmd_control.c: the commands that change something. Each stores a request in the ledger, for the leader to carry out.
 */
#include "cli/control/commands.h"
#include "cli/control/fields.h"
#include "cli/control/request_wait.h"
#include "cli/control/show.h"

#include <inttypes.h>
#include <string.h>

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

static bool make_request(const struct arguments *arguments, struct request *request, struct error *err)
{
    *request = (struct request){.kind = kind_of_command(arguments->command),
                                .datasource = "",
                                .interval = INTERVAL_ETERNITY,
                                .created_ms = clock_now_ms()};
    if (arguments_have(arguments, OPTION_MAJOR))
        request->mode = REQUEST_MAJOR;
    if (arguments_have(arguments, OPTION_MINOR))
        request->mode = REQUEST_MINOR;
    if (request->kind == REQUEST_CANCEL)
        request->task_id = arguments->operands[0];
    else if (arguments->operands[0] != NULL)
        request->datasource = arguments->operands[0];
    return arguments->operands[1] == NULL || view_parse_interval(arguments->operands[1], &request->interval, err);
}

/* Catches a misspelt name here, since the request may lie in the ledger for a long time before a leader sees it. */
static bool check_subject(struct query_client *client, const struct request *request, struct error *err)
{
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
    struct history *history = ledger_read(request_wait->db, request_wait->schema, err);
    if (history == NULL)
        return false;
    for (struct json *task = json_first(list); task != NULL; task = json_next(task)) {
        const struct task_record *record = history_find_task(history, field_text(task, "id"));
        json_set(task, "report", record != NULL ? report_to_json(record->report) : NULL);
    }
    history_release(history);
    return true;
}

static struct json *describe_answer(const struct request_wait *request_wait)
{
    const struct request_answer *answer = &request_wait->answer;
    const char *queued = request_wait->has_leader ? "queued: tampd will carry it out as soon as it can"
                                                  : "queued: no tampd is leading, so it stays queued until one does";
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
    if (arguments_have(request_wait->client->arguments, OPTION_JSON))
        return stdout_write_json(json_copy(result), err);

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

bool command_control(struct query_client *client, struct error *err)
{
    const struct db_options *database = &client->config->database;
    struct request_wait request_wait = {.client = client, .schema = database->ledger_schema};
    if (!make_request(client->arguments, &request_wait.request, err) || !query_client_knows_database(client, err) ||
        !check_subject(client, &request_wait.request, err))
        return false;
    request_wait.db = db_open(database, err);
    bool ok = request_wait.db != NULL && carry_out(&request_wait, err);
    db_close(request_wait.db);
    json_free(request_wait.tasks);
    return ok;
}
