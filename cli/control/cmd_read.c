/* cmd_read.c: the commands that only read. */
#include "cli/control/commands.h"
#include "cli/control/fields.h"
#include "cli/control/show.h"

#include <signal.h>
#include <unistd.h>

#define WATCH_PERIOD_MS (2 * SECOND_MS)
#define CLEAR_TERMINAL "\033[H\033[2J"

enum {
    TABLE_ROWS = 100,
    MAX_TABLE_ROWS = 10000, /* a table is made from a tree, which JSON output does without */
    TABLE_SEGMENTS = 50,    /* for each interval */
    MAX_PROBLEMS_SHOWN = 20,
};

static void (*const show_of_kind[])(struct screen *, const struct json *, int64_t) = {
    [VIEW_STATUS] = show_status,     [VIEW_CANDIDATES] = show_candidates, [VIEW_EXPLAIN] = show_explanation,
    [VIEW_STATES] = show_states,     [VIEW_TASKS] = show_tasks,           [VIEW_TASK] = show_task,
    [VIEW_REQUESTS] = show_requests, [VIEW_DRY_RUN] = show_dry_run,       [VIEW_GAINS] = show_gains,
};

static enum view_kind kind_of_command(const struct arguments *arguments)
{
    switch (arguments->command) {
    case COMMAND_CANDIDATES:
        return VIEW_CANDIDATES;
    case COMMAND_EXPLAIN:
        return VIEW_EXPLAIN;
    case COMMAND_STATES:
        return VIEW_STATES;
    case COMMAND_TASKS:
        return arguments->operands[0] != NULL ? VIEW_TASK : VIEW_TASKS;
    case COMMAND_REQUESTS:
        return VIEW_REQUESTS;
    case COMMAND_GAINS:
        return VIEW_GAINS;
    case COMMAND_RUN:
        return VIEW_DRY_RUN;
    default:
        return VIEW_STATUS;
    }
}

static bool make_query(const struct arguments *arguments, struct view_query *query, struct error *err)
{
    *query = view_query_of(kind_of_command(arguments));
    if (query->kind == VIEW_TASK)
        query->task_id = arguments->operands[0];
    else
        query->datasource = query->kind == VIEW_TASKS ? arguments->datasource : arguments->operands[0];
    query->since_ms = arguments->since_ms;
    query->request_id = arguments->request_id;
    query->mode = arguments_mode(arguments);
    if (arguments->outcome != NULL && !view_parse_outcome(arguments->outcome, &query->outcome, err))
        return false;
    query->all = arguments_have(arguments, OPTION_ALL);
    query->segments = arguments_have(arguments, OPTION_SEGMENTS);
    query->offset = arguments->offset;

    bool limited = arguments_have(arguments, OPTION_LIMIT);
    if (!arguments_have(arguments, OPTION_JSON)) {
        query->limit = limited ? MIN_OF(arguments->limit, MAX_TABLE_ROWS) : TABLE_ROWS;
        query->segment_limit = TABLE_SEGMENTS;
        query->managed_first = true;
    } else if (limited) {
        query->limit = arguments->limit;
    }
    return arguments->operands[1] == NULL || view_parse_interval(arguments->operands[1], &query->interval, err);
}

static void say_problems(const struct json *document, const char *key, const char *label)
{
    int count = 0;
    FOR_EACH_ITEM(problem, document, key)
        if (count++ < MAX_PROBLEMS_SHOWN)
            stderr_say("%s: %s", label, field_text(problem, "message"));
    if (count > MAX_PROBLEMS_SHOWN)
        stderr_say("... and %s more %s (--json lists them all)", text_count(count - MAX_PROBLEMS_SHOWN).text, key);
}

static bool print_once(struct query_client *client, const struct view_query *query, struct error *err)
{
    if (arguments_have(client->arguments, OPTION_JSON))
        return query_client_stream(client, query, &(struct sink){stdout_write, NULL}, err);

    struct json *document = query_client_get(client, query, err);
    if (document == NULL)
        return false;
    struct screen screen = screen_for_stdout();
    bool watching = arguments_have(client->arguments, OPTION_WATCH), redraw = watching && isatty(STDOUT_FILENO);
    if (redraw)
        buffer_add_text(&screen.text, CLEAR_TERMINAL);
    bool is_filtered = arguments_have(client->arguments, OPTION_DATASOURCE | OPTION_OUTCOME | OPTION_REQUEST);
    if (is_filtered && json_get_int64(document, "total", 0) == 0)
        screen_line(&screen, STYLE_PLAIN, "The ledger has no such task.");
    else
        show_of_kind[query->kind](&screen, document, query->offset);
    if (watching && !redraw)
        screen_end_line(&screen);

    bool ok = screen_flush(&screen, err);
    say_problems(document, "errors", "error");
    say_problems(document, "warnings", "warning");
    json_free(document);
    return ok;
}

static void end_watch(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

/* Outlasts a restart of the daemon or the database. */
static bool watch(struct query_client *client, const struct view_query *query, struct error *err)
{
    signal(SIGINT, end_watch);
    signal(SIGTERM, end_watch);
    if (!print_once(client, query, err))
        return false;
    for (;;) {
        clock_sleep_ms(WATCH_PERIOD_MS);
        if (print_once(client, query, err))
            continue;
        if (err->kind != ERROR_UNAVAILABLE)
            return false;
        stderr_say("%s", err->message);
    }
}

bool command_read(struct query_client *client, struct error *err)
{
    struct view_query query;
    if (!make_query(client->arguments, &query, err))
        return false;
    if (arguments_have(client->arguments, OPTION_WATCH))
        return watch(client, &query, err);
    return print_once(client, &query, err);
}
