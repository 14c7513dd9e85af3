#include "cli/control/arguments.h"
#include "common/spelling.h"
#include "common/text.h"

#include <getopt.h>
#include <string.h>

#define GENERAL_OPTIONS (OPTION_CONFIG | OPTION_DATABASE | OPTION_LOCAL | OPTION_JSON)
#define PAGE_OPTIONS (OPTION_LIMIT | OPTION_OFFSET)

static const struct command_syntax {
    const char *name;
    const char *usage;
    size_t min_operands, max_operands;
    unsigned options; /* beyond the general ones */
    const char *help;
} commands[COMMAND_COUNT] = {
    [COMMAND_STATUS] = {"status", "[DS] [--watch]", 0, 1, OPTION_WATCH | PAGE_OPTIONS,
                        "segments, backlog and forecast"},
    [COMMAND_CANDIDATES] = {"candidates", "[DS] [--all] [--segments]", 0, 1,
                            OPTION_ALL | OPTION_SEGMENTS | PAGE_OPTIONS, "what needs work, and what holds it"},
    [COMMAND_EXPLAIN] = {"explain", "DS INTERVAL [--segments]", 2, 2, OPTION_SEGMENTS | PAGE_OPTIONS,
                         "the verdict, and what is behind it"},
    [COMMAND_STATES] = {"states", "[DS]", 0, 1, PAGE_OPTIONS, "compaction states, and which match"},
    [COMMAND_TASKS] = {"tasks", "[ID] [--watch]", 0, 1, OPTION_WATCH | PAGE_OPTIONS, "all tasks, or the report of one"},
    [COMMAND_RUN] = {"run", "DS INTERVAL [--major|--minor] [--wait]", 2, 2, OPTION_MAJOR | OPTION_MINOR | OPTION_WAIT,
                     "compact an interval now"},
    [COMMAND_CANCEL] = {"cancel", "ID", 1, 1, 0, "stop a task"},
    [COMMAND_RETRY] = {"retry", "DS [INTERVAL]", 1, 2, 0, "lift a quarantine"},
    [COMMAND_PAUSE] = {"pause", "[DS]", 0, 1, 0, "start no more tasks"},
    [COMMAND_RESUME] = {"resume", "[DS]", 0, 1, 0, "undo a pause"},
    [COMMAND_CHECK] = {"check", "[--live]", 0, 0, OPTION_LIVE, "test the config and the servers"},
    [COMMAND_IMPORT] = {"import", "DIR", 1, 1, 0, "write Druid's configs as files"},
};

static const struct option_syntax {
    enum argument_flag flag;
    char letter;
    const char *name;
    const char *value; /* its name in the help; NULL if it takes none */
    const char *help;
} options[] = {
    {OPTION_CONFIG, 'c', "config", "FILE", "default: $TAMP_CONFIG, else " SYSCONFDIR "/tamp/tamp.yaml"},
    {OPTION_DATABASE, 'd', "database", "CONNINFO", "read this database; without a config, use Druid's"},
    {OPTION_LOCAL, 0, "local", NULL, "read the database even if a daemon answers"},
    {OPTION_JSON, 0, "json", NULL, "print JSON"},
    {OPTION_LIMIT, 0, "limit", "N", "list at most N items (tables: 100; JSON: all)"},
    {OPTION_OFFSET, 0, "offset", "N", "leave out the first N items"},
    {OPTION_ALL, 0, "all", NULL, "also list what is compacted or unmanaged"},
    {OPTION_SEGMENTS, 0, "segments", NULL, "also list each interval's segments"},
    {OPTION_WATCH, 0, "watch", NULL, "repeat every 2 seconds, until interrupted"},
    {OPTION_MAJOR, 0, "major", NULL, "rewrite every segment"},
    {OPTION_MINOR, 0, "minor", NULL, "rewrite only the stale segments"},
    {OPTION_WAIT, 0, "wait", NULL, "show progress, and then the report"},
    {OPTION_LIVE, 0, "live", NULL, "also try the database, the Overlord and deep storage"},
    {OPTION_HELP, 'h', "help", NULL, "print this text"},
    {OPTION_VERSION, 'V', "version", NULL, "print the release"},
};

/* What getopt_long() returns for the option at position 0, clear of every letter. */
enum {
    FIRST_OPTION_CODE = 256
};

struct words {
    const char *items[1 + MAX_OPERANDS];
    size_t count; /* may exceed the room */
};

void arguments_print_help(FILE *out)
{
    fputs("Usage: tampctl [-c FILE] [-d CONNINFO] [--local] [--json] COMMAND\n"
          "Shows and steers the compaction of Apache Druid's segments.\n\nCommands:\n",
          out);
    for (const struct command_syntax *command = commands; command < commands + COMMAND_COUNT; command++)
        fprintf(out, "  %s %-*s %s\n", command->name, (int)(42 - strlen(command->name)), command->usage, command->help);

    fputs("\nOptions, before or after the command:\n", out);
    for (const struct option_syntax *option = options; option < options + COUNT_OF(options); option++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        fprintf(out, "  %3s --%s %-*s %s\n", option->letter != 0 ? letter : "", option->name,
                (int)(17 - strlen(option->name)), option->value != NULL ? option->value : "", option->help);
    }
    fputs("\nDS is a datasource. An INTERVAL reads 2026-05-01/2026-05-02 or 2026-05-01T10:00/PT1H.\n"
          "Exit status: 0 success, 1 a failure at run time, 2 wrong usage or config. See tampctl(1).\n",
          out);
}

static bool suggest(const char *word, const char *const *names, size_t count, const char *prefix, struct error *err)
{
    const char *closest = spelling_closest(word, names, count);
    if (closest != NULL)
        return error_hint(err, "did you mean \"%s%s\"?", prefix, closest);
    return error_hint(err, "try \"tampctl --help\"");
}

static const struct option_syntax *find_option(int code)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (code == FIRST_OPTION_CODE + (int)i || (code != 0 && code == options[i].letter))
            return &options[i];
    return NULL;
}

/* Only the option's name is repeated: its value may be a password. */
static bool refuse_option(int code, const char *word, struct error *err)
{
    const struct option_syntax *option = find_option(code);
    if (option != NULL && option->value != NULL)
        return error_set(err, ERROR_CONFIG, "--%s must be followed by %s", option->name, option->value);
    if (option != NULL)
        return error_set(err, ERROR_CONFIG, "--%s takes no value", option->name);
    if (code != 0) {
        error_fill(err, ERROR_CONFIG, "unknown option -%c", code);
        return error_hint(err, "try \"tampctl --help\"; write \"--\" before an operand that starts with \"-\"");
    }

    const char *names[COUNT_OF(options)];
    for (size_t i = 0; i < COUNT_OF(options); i++)
        names[i] = options[i].name;
    char *name = mem_strndup(word + 2, strcspn(word + 2, "="));
    error_fill(err, ERROR_CONFIG, "unknown option --%s", name);
    suggest(name, names, COUNT_OF(names), "--", err);
    free(name);
    return false;
}

static bool take_option(const struct option_syntax *option, const char *value, struct arguments *arguments,
                        struct error *err)
{
    arguments->options |= option->flag;
    if (option->flag == OPTION_CONFIG)
        arguments->config_file = value;
    if (option->flag == OPTION_DATABASE)
        arguments->conninfo = value;
    int64_t *count = option->flag == OPTION_LIMIT ? &arguments->limit : &arguments->offset;
    if ((option->flag & PAGE_OPTIONS) != 0 && (!text_to_int64(value, count) || *count < 0))
        return error_set(err, ERROR_CONFIG, "--%s: \"%s\" is not a whole number from 0", option->name, value);
    return true;
}

static void add_word(struct words *words, const char *word)
{
    if (words->count < COUNT_OF(words->items))
        words->items[words->count] = word;
    words->count++;
}

static bool read_options(int argc, char **argv, struct arguments *arguments, struct words *words, struct error *err)
{
    struct option table[COUNT_OF(options) + 1] = {{0}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        table[i] = (struct option){options[i].name, options[i].value != NULL ? required_argument : no_argument, NULL,
                                   FIRST_OPTION_CODE + (int)i};

    /* The "-" hands operands over in order, as code 1, whatever POSIXLY_CORRECT says; the ":" keeps getopt quiet. */
    for (int code; (code = getopt_long(argc, argv, "-:c:d:hV", table, NULL)) != -1;) {
        const struct option_syntax *option = find_option(code);
        if (code == 1)
            add_word(words, optarg);
        else if (option == NULL)
            return refuse_option(optopt, argv[optind - 1], err);
        else if (!take_option(option, optarg, arguments, err))
            return false;
    }
    while (optind < argc)
        add_word(words, argv[optind++]);
    return true;
}

static bool find_command(const struct words *words, enum command *command, struct error *err)
{
    if (words->count == 0) {
        error_fill(err, ERROR_CONFIG, "a command is missing");
        return error_hint(err, "usage: tampctl [OPTION]... COMMAND; try \"tampctl status\" or \"tampctl --help\"");
    }
    const char *names[COMMAND_COUNT];
    for (*command = 0; *command < COMMAND_COUNT; (*command)++) {
        names[*command] = commands[*command].name;
        if (text_equal(names[*command], words->items[0]))
            return true;
    }
    error_fill(err, ERROR_CONFIG, "unknown command \"%s\"", words->items[0]);
    return suggest(words->items[0], names, COMMAND_COUNT, "", err);
}

static bool check_syntax(const struct command_syntax *command, size_t operand_count, const struct arguments *arguments,
                         struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if ((arguments->options & options[i].flag & ~(command->options | GENERAL_OPTIONS)) != 0)
            return error_set(err, ERROR_CONFIG, "--%s does not go with \"%s\"", options[i].name, command->name);
    if (arguments_have(arguments, OPTION_MAJOR) && arguments_have(arguments, OPTION_MINOR))
        return error_set(err, ERROR_CONFIG, "--major and --minor exclude each other");
    if (operand_count < command->min_operands || operand_count > command->max_operands)
        return error_set(err, ERROR_CONFIG, "too %s operands for \"%s\"",
                         operand_count < command->min_operands ? "few" : "many", command->name);
    /* An unset shell variable must not turn `pause "$ds"` into a pause of everything. */
    for (size_t i = 0; i < operand_count; i++)
        if (text_equal(arguments->operands[i], ""))
            return error_set(err, ERROR_CONFIG, "an operand of \"%s\" is empty", command->name);
    return true;
}

bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *err)
{
    *arguments = (struct arguments){0};
    struct words words = {0};
    if (!read_options(argc, argv, arguments, &words, err))
        return false;
    if (text_equal(words.items[0], "help"))
        arguments->options |= OPTION_HELP;
    if (arguments_have(arguments, OPTION_HELP) || arguments_have(arguments, OPTION_VERSION))
        return true;

    if (!find_command(&words, &arguments->command, err))
        return false;
    memcpy(arguments->operands, words.items + 1, sizeof arguments->operands);
    const struct command_syntax *command = &commands[arguments->command];
    return check_syntax(command, words.count - 1, arguments, err) ||
           error_hint(err, "usage: tampctl %s %s", command->name, command->usage);
}
