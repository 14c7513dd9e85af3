#include "cli/control/arguments.h"
#include "common/text.h"
#include "coordinator/view/view.h"

#include <string.h>

#define GENERAL_OPTIONS (OPTION_CONFIG | OPTION_DATABASE | OPTION_LOCAL | OPTION_JSON)
#define PAGE_OPTIONS (OPTION_LIMIT | OPTION_OFFSET)

static const struct command_syntax commands[COMMAND_COUNT] = {
    [COMMAND_STATUS] = {"status", "[DS] [--watch]", 0, 1, OPTION_WATCH | PAGE_OPTIONS,
                        "segments, backlog and forecast"},
    [COMMAND_CANDIDATES] = {"candidates", "[DS] [--all] [--segments]", 0, 1,
                            OPTION_ALL | OPTION_SEGMENTS | PAGE_OPTIONS, "what needs work, and what holds it"},
    [COMMAND_EXPLAIN] = {"explain", "DS INTERVAL [--segments]", 2, 2, OPTION_SEGMENTS | PAGE_OPTIONS,
                         "the verdict, and what is behind it"},
    [COMMAND_STATES] = {"states", "[DS]", 0, 1, PAGE_OPTIONS, "compaction states, and which match"},
    [COMMAND_TASKS] = {"tasks", "[ID] [--datasource DS] [--outcome OUTCOME] [--watch]", 0, 1,
                       OPTION_DATASOURCE | OPTION_OUTCOME | OPTION_REQUEST | OPTION_WATCH | PAGE_OPTIONS,
                       "all tasks, or the report of one"},
    [COMMAND_REQUESTS] = {"requests", "[--watch]", 0, 0, OPTION_WATCH | PAGE_OPTIONS,
                          "commands: who, when, and how far"},
    [COMMAND_GAINS] = {"gains", "[DS] [--since TIME]", 0, 1, OPTION_SINCE | PAGE_OPTIONS, "what compaction has saved"},
    [COMMAND_ADVISE] = {"advise", "[DS] [--yaml] [--budget PERIOD]", 0, 1, OPTION_YAML | OPTION_BUDGET,
                        "find the settings that suit the data"},
    [COMMAND_PREVIEW] = {"preview", "[DS [INTERVAL]] [--sample N] [--fail-on-loss]", 0, 2,
                         OPTION_SAMPLE | OPTION_FAIL_ON_LOSS, "merge a sample, and publish nothing"},
    [COMMAND_RUN] = {"run", "DS INTERVAL [--major|--minor] [--wait|--dry-run]", 2, 2,
                     OPTION_MAJOR | OPTION_MINOR | OPTION_WAIT | OPTION_DRY_RUN | PAGE_OPTIONS,
                     "compact an interval now"},
    [COMMAND_CANCEL] = {"cancel", "ID | --request N", 0, 1, OPTION_REQUEST, "stop a task, or a run"},
    [COMMAND_RETRY] = {"retry", "DS [INTERVAL]", 1, 2, 0, "lift a quarantine"},
    [COMMAND_PAUSE] = {"pause", "[DS] [--for PERIOD] [--reason TEXT]", 0, 1, OPTION_FOR | OPTION_REASON,
                       "start no more tasks"},
    [COMMAND_RESUME] = {"resume", "[DS]", 0, 1, 0, "undo a pause"},
    [COMMAND_UNDO] = {"undo", "ID | DS --since TIME [--wait|--dry-run]", 1, 1,
                      OPTION_SINCE | OPTION_DRY_RUN | OPTION_WAIT | OPTION_NO_FILE_CHECK, "take compactions back"},
    [COMMAND_CHECK] = {"check", "[--live]", 0, 0, OPTION_LIVE, "test the config and the servers"},
    [COMMAND_IMPORT] = {"import", "DIR", 1, 1, 0, "write Druid's configs as files"},
};

static const struct option_syntax options[] = {
    {OPTION_CONFIG, 'c', "config", "FILE", "default: $TAMP_CONFIG, else " SYSCONFDIR "/tamp/tamp.yaml"},
    {OPTION_DATABASE, 'd', "database", "CONNINFO", "read this database; without a config, use Druid's"},
    {OPTION_LOCAL, 0, "local", NULL, "read the database even if a daemon answers"},
    {OPTION_JSON, 0, "json", NULL, "print JSON"},
    {OPTION_LIMIT, 0, "limit", "N", "list at most N items (tables: 100; JSON: all)"},
    {OPTION_OFFSET, 0, "offset", "N", "leave out the first N items"},
    {OPTION_ALL, 0, "all", NULL, "also list what is compacted or unmanaged"},
    {OPTION_SEGMENTS, 0, "segments", NULL, "also list each interval's segments"},
    {OPTION_WATCH, 0, "watch", NULL, "repeat every 2 seconds, until interrupted"},
    {OPTION_YAML, 0, "yaml", NULL, "print the advice as a datasource's file"},
    {OPTION_BUDGET, 0, "budget", "PERIOD", "merge samples for at most this long (PT2M)"},
    {OPTION_SAMPLE, 0, "sample", "N", "merge N intervals (3)"},
    {OPTION_FAIL_ON_LOSS, 0, "fail-on-loss", NULL, "exit with 1 if the config loses data"},
    {OPTION_MAJOR, 0, "major", NULL, "rewrite every segment"},
    {OPTION_MINOR, 0, "minor", NULL, "rewrite only the stale segments"},
    {OPTION_WAIT, 0, "wait", NULL, "show progress, and then the report"},
    {OPTION_DRY_RUN, 0, "dry-run", NULL, "show what would be done, and do nothing"},
    {OPTION_DATASOURCE, 0, "datasource", "DS", "only the tasks of this datasource"},
    {OPTION_OUTCOME, 0, "outcome", "OUTCOME", "only the tasks that ended so, such as \"failed\""},
    {OPTION_REQUEST, 0, "request", "N", "the run with this number, and its tasks"},
    {OPTION_FOR, 0, "for", "PERIOD", "end the pause after this long, such as PT2H"},
    {OPTION_REASON, 0, "reason", "TEXT", "say why, for those who find the pause"},
    {OPTION_SINCE, 0, "since", "TIME", "from 2026-05-01T10:00 on, or from PT2H ago"},
    {OPTION_NO_FILE_CHECK, 0, "no-file-check", NULL, "undo without looking for the files"},
    {OPTION_LIVE, 0, "live", NULL, "also try the database, the Overlord and deep storage"},
    {OPTION_HELP, 'h', "help", NULL, "print this text"},
    {OPTION_VERSION, 'V', "version", NULL, "print the release"},
};

static bool parse_budget(const char *text, int64_t *budget_ms, struct error *err)
{
    struct period period;
    if (!period_parse(text, strlen(text), &period, err)) {
        err->kind = ERROR_CONFIG;
        return error_wrap(err, "--budget");
    }
    *budget_ms = MIN_OF(period_nominal_ms(&period), DAY_MS);
    return true;
}

static bool take_option(const struct option_syntax *option, const char *value, void *context, struct error *err)
{
    struct arguments *arguments = context;
    if (option->flag == OPTION_CONFIG)
        arguments->config_file = value;
    if (option->flag == OPTION_DATABASE)
        arguments->conninfo = value;
    if (option->flag == OPTION_SAMPLE && (!text_to_int64(value, &arguments->sample) || arguments->sample < 1))
        return error_set(err, ERROR_CONFIG, "--sample: \"%s\" is not a whole number from 1", value);
    if (option->flag == OPTION_DATASOURCE)
        arguments->datasource = value;
    if (option->flag == OPTION_OUTCOME)
        arguments->outcome = value;
    if (option->flag == OPTION_FOR)
        arguments->period = value;
    if (option->flag == OPTION_REASON)
        arguments->reason = value;
    if (option->flag == OPTION_REQUEST && (!text_to_int64(value, &arguments->request_id) || arguments->request_id < 1))
        return error_set(err, ERROR_CONFIG, "--request: \"%s\" is not the number of a request", value);
    if (option->flag == OPTION_SINCE && !view_parse_since(value, &arguments->since_ms, err))
        return error_wrap(err, "--since");
    if (option->flag == OPTION_BUDGET)
        return parse_budget(value, &arguments->budget_ms, err);
    int64_t *count = option->flag == OPTION_LIMIT ? &arguments->limit : &arguments->offset;
    if ((option->flag & PAGE_OPTIONS) != 0 && (!text_to_int64(value, count) || *count < 0))
        return error_set(err, ERROR_CONFIG, "--%s: \"%s\" is not a whole number from 0", option->name, value);
    return true;
}

static const struct program_syntax program = {
    .name = "tampctl",
    .help_head = "Usage: tampctl [-c FILE] [-d CONNINFO] [--local] [--json] COMMAND\n"
                 "Shows and steers the compaction of Apache Druid's segments.\n",
    .help_foot = "DS is a datasource. An INTERVAL reads 2026-05-01, 2026-05-01/2026-05-08 or 2026-05-01T10:00/PT1H.\n"
                 "Exit status: 0 success, 1 a failure at run time, 2 wrong usage or config. See tampctl(1).\n",
    .commands = commands,
    .command_count = COMMAND_COUNT,
    .options = options,
    .option_count = COUNT_OF(options),
    .general_options = GENERAL_OPTIONS,
    .take_option = take_option,
};

static bool check_combination(const struct arguments *arguments, struct error *err)
{
    if (arguments_have(arguments, OPTION_MAJOR) && arguments_have(arguments, OPTION_MINOR))
        return error_set(err, ERROR_CONFIG, "--major and --minor exclude each other");
    if (arguments_have(arguments, OPTION_WAIT) && arguments_have(arguments, OPTION_DRY_RUN))
        return error_set(err, ERROR_CONFIG, "--wait and --dry-run exclude each other");
    if (arguments_have(arguments, OPTION_YAML) && arguments_have(arguments, OPTION_JSON))
        return error_set(err, ERROR_CONFIG, "--yaml and --json exclude each other");
    if (arguments->command == COMMAND_RUN && arguments_have(arguments, PAGE_OPTIONS) &&
        !arguments_have(arguments, OPTION_DRY_RUN))
        return error_set(err, ERROR_CONFIG, "--limit and --offset go with \"run\" only under --dry-run");
    bool has_operand = arguments->operands[0] != NULL;
    if (arguments->command == COMMAND_CANCEL && has_operand == arguments_have(arguments, OPTION_REQUEST))
        return error_set(err, ERROR_CONFIG, "too %s operands for \"cancel\"", has_operand ? "many" : "few");
    if (arguments->command == COMMAND_TASKS && has_operand &&
        arguments_have(arguments, OPTION_DATASOURCE | OPTION_OUTCOME | OPTION_REQUEST))
        return error_set(err, ERROR_CONFIG, "--datasource, --outcome and --request do not go with a task's ID");
    return true;
}

bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *err)
{
    *arguments = (struct arguments){0};
    struct command_line line;
    bool ok = command_line_parse(&program, argc, argv, arguments, &line, err);
    arguments->options = line.options | (line.wants_help ? OPTION_HELP : 0);
    if (!ok || line.wants_help || line.wants_version)
        return ok;
    arguments->command = (enum command)line.command;
    memcpy(arguments->operands, line.operands, line.operand_count * sizeof *line.operands);
    return check_combination(arguments, err) || command_line_refuse(&program, line.command, err);
}

bool arguments_print_about(const struct arguments *arguments, struct error *err)
{
    return command_line_print_about(&program,
                                    &(struct command_line){.wants_help = arguments_have(arguments, OPTION_HELP)}, err);
}
