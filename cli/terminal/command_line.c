#include "cli/terminal/command_line.h"

#include "cli/terminal/screen.h"
#include "common/buffer.h"
#include "common/spelling.h"
#include "common/text.h"
#include "coordinator/daemon/api/protocol.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
    FIRST_OPTION_CODE = 256, /* what getopt_long() returns for the option at position 0, clear of every letter */
    MAX_NAMES = 64,          /* of commands or options */
    USAGE_WIDTH = 42,
    OPTION_WIDTH = 17,
};

static void print_help(const struct program_syntax *program)
{
    printf("%s\nCommands:\n", program->help_head);
    for (size_t i = 0; i < program->command_count; i++) {
        const struct command_syntax *command = &program->commands[i];
        int width = USAGE_WIDTH - (int)strlen(command->name);
        printf("  %s %-*s", command->name, width, command->usage);
        if ((int)strlen(command->usage) > width)
            printf("\n   %*s", USAGE_WIDTH, "");
        printf(" %s\n", command->help);
    }
    puts("\nOptions, before or after the command:");
    for (size_t i = 0; i < program->option_count; i++) {
        const struct option_syntax *option = &program->options[i];
        char letter[] = {'-', option->letter, ',', '\0'};
        printf("  %3s --%s %-*s %s\n", option->letter != 0 ? letter : "", option->name,
               OPTION_WIDTH - (int)strlen(option->name), option->value != NULL ? option->value : "", option->help);
    }
    printf("\n%s", program->help_foot);
}

bool command_line_print_about(const struct program_syntax *program, const struct command_line *line, struct error *err)
{
    if (line->wants_help)
        print_help(program);
    else
        printf("%s " PACKAGE_VERSION "\n", program->name);
    return fflush(stdout) == 0 || error_errno(err, "can't write the output");
}

static bool suggest(const struct program_syntax *program, const char *closest, const char *prefix, struct error *err)
{
    if (closest != NULL)
        return error_hint(err, "did you mean \"%s%s\"?", prefix, closest);
    return error_hint(err, "try \"%s --help\"", program->name);
}

static const struct option_syntax *find_option(const struct program_syntax *program, int code)
{
    for (size_t i = 0; i < program->option_count; i++)
        if (code == FIRST_OPTION_CODE + (int)i || (code != 0 && code == program->options[i].letter))
            return &program->options[i];
    return NULL;
}

/* Only the option's name is repeated: its value may be a password. */
static bool refuse_option(const struct program_syntax *program, int code, const char *word, struct error *err)
{
    const struct option_syntax *option = find_option(program, code);
    if (option != NULL && option->value != NULL)
        return error_set(err, ERROR_CONFIG, "--%s must be followed by %s", option->name, option->value);
    if (option != NULL)
        return error_set(err, ERROR_CONFIG, "--%s takes no value", option->name);
    if (code != 0) {
        error_fill(err, ERROR_CONFIG, "unknown option -%c", code);
        return error_hint(err, "try \"%s --help\"; write \"--\" before an operand that starts with \"-\"",
                          program->name);
    }

    const char *names[MAX_NAMES];
    for (size_t i = 0; i < program->option_count; i++)
        names[i] = program->options[i].name;
    char *name = mem_strndup(word + 2, strcspn(word + 2, "="));
    error_fill(err, ERROR_CONFIG, "unknown option --%s", name);
    suggest(program, spelling_closest(name, names, program->option_count), "--", err);
    mem_free(name);
    return false;
}

/* Gathers the words that are no options in argv[1] to argv[*word_count]. It reads on after a fault, so that a later
 * --json still decides how the first fault is printed. */
static bool read_options(const struct program_syntax *program, int argc, char **argv, void *context,
                         struct command_line *line, size_t *word_count, struct error *err)
{
    struct option table[MAX_NAMES + 1] = {{0}};
    /* The "-" hands operands over in order, as code 1, whatever POSIXLY_CORRECT says; the ":" keeps getopt quiet. */
    struct buffer letters = {0};
    buffer_add_text(&letters, "-:");
    for (size_t i = 0; i < program->option_count; i++) {
        const struct option_syntax *option = &program->options[i];
        table[i] = (struct option){option->name, option->value != NULL ? required_argument : no_argument, NULL,
                                   FIRST_OPTION_CODE + (int)i};
        if (option->letter != 0)
            buffer_printf(&letters, "%c%s", option->letter, option->value != NULL ? ":" : "");
    }

    bool ok = true;
    for (int code; (code = getopt_long(argc, argv, buffer_text(&letters), table, NULL)) != -1;) {
        const struct option_syntax *option = find_option(program, code);
        if (code == 1) {
            argv[++*word_count] = optarg;
        } else if (option == NULL) {
            ok = ok && refuse_option(program, optopt, argv[optind - 1], err);
        } else {
            line->options |= option->flag;
            line->wants_help |= text_equal(option->name, "help");
            line->wants_version |= text_equal(option->name, "version");
            ok = ok && program->take_option(option, optarg, context, err);
        }
    }
    while (optind < argc)
        argv[++*word_count] = argv[optind++];
    buffer_free(&letters);
    return ok;
}

static bool find_command(const struct program_syntax *program, const char *word, size_t *command, struct error *err)
{
    if (word == NULL) {
        error_fill(err, ERROR_CONFIG, "a command is missing");
        return error_hint(err, "usage: %s [OPTION]... COMMAND; try \"%s %s\" or \"%s --help\"", program->name,
                          program->name, program->commands[0].name, program->name);
    }
    const char *names[MAX_NAMES];
    for (*command = 0; *command < program->command_count; (*command)++) {
        names[*command] = program->commands[*command].name;
        if (text_equal(names[*command], word))
            return true;
    }
    error_fill(err, ERROR_CONFIG, "unknown command \"%s\"", word);
    return suggest(program, spelling_closest(word, names, program->command_count), "", err);
}

static bool check_syntax(const struct program_syntax *program, const struct command_line *line, struct error *err)
{
    const struct command_syntax *command = &program->commands[line->command];
    for (size_t i = 0; i < program->option_count; i++) {
        const struct option_syntax *option = &program->options[i];
        if ((line->options & option->flag & ~(command->options | program->general_options)) != 0)
            return error_set(err, ERROR_CONFIG, "--%s does not go with \"%s\"", option->name, command->name);
    }
    if (line->operand_count < command->min_operands || line->operand_count > command->max_operands)
        return error_set(err, ERROR_CONFIG, "too %s operands for \"%s\"",
                         line->operand_count < command->min_operands ? "few" : "many", command->name);
    /* An unset shell variable must not turn `pause "$ds"` into a pause of everything. */
    for (size_t i = 0; i < line->operand_count; i++)
        if (text_equal(line->operands[i], ""))
            return error_set(err, ERROR_CONFIG, "an operand of \"%s\" is empty", command->name);
    return true;
}

bool command_line_refuse(const struct program_syntax *program, size_t command, struct error *err)
{
    return error_hint(err, "usage: %s %s %s", program->name, program->commands[command].name,
                      program->commands[command].usage);
}

bool command_line_parse(const struct program_syntax *program, int argc, char **argv, void *context,
                        struct command_line *line, struct error *err)
{
    assert(program->option_count <= MAX_NAMES && program->command_count <= MAX_NAMES);
    *line = (struct command_line){0};
    size_t word_count = 0;
    if (!read_options(program, argc, argv, context, line, &word_count, err))
        return false;
    const char *first_word = word_count > 0 ? argv[1] : NULL;
    line->wants_help |= text_equal(first_word, "help");
    if (line->wants_help || line->wants_version)
        return true;

    if (!find_command(program, first_word, &line->command, err))
        return false;
    line->operands = (const char *const *)argv + 2;
    line->operand_count = word_count - 1;
    return check_syntax(program, line, err) || command_line_refuse(program, line->command, err);
}

int command_line_report(const struct error *err, bool as_json)
{
    if (as_json) {
        struct buffer text = {0};
        protocol_write_error(&text, err);
        fputs(buffer_text(&text), stdout);
        buffer_free(&text);
    }
    stderr_say("%s", err->message);
    if (err->hint[0] != '\0')
        stderr_say("hint: %s", err->hint);
    return err->kind == ERROR_CONFIG ? EXIT_USAGE : EXIT_FAILURE;
}
