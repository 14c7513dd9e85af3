/* command_line.h: reads the command line of a program that has commands, and prints its help, both from tables. */
#pragma once

#include "common/error.h"

#include <stddef.h>
#include <stdio.h>

struct command_syntax {
    const char *name;
    const char *usage;
    size_t min_operands, max_operands;
    unsigned options; /* the flags of those that it takes beyond the general ones */
    const char *help;
};

struct option_syntax {
    unsigned flag; /* one bit */
    char letter;
    const char *name;
    const char *value; /* its name in the help; NULL if it takes none */
    const char *help;
};

struct program_syntax {
    const char *name;
    const char *help_head, *help_foot;
    const struct command_syntax *commands; /* the first is the one to try first */
    size_t command_count;
    const struct option_syntax *options; /* --help and --version among them */
    size_t option_count;
    unsigned general_options;
    /* Called for each option that is given. `value` borrows from argv. */
    bool (*take_option)(const struct option_syntax *option, const char *value, void *context, struct error *err);
};

struct command_line {
    unsigned options;               /* the flags of all that were given, even after a failure */
    bool wants_help, wants_version; /* with either, the rest means nothing */
    size_t command;                 /* its position in the table */
    const char *const *operands;    /* borrows from argv */
    size_t operand_count;
};

/* Options may stand anywhere before a "--". Reorders `argv`. Fails with ERROR_CONFIG. */
bool command_line_parse(const struct program_syntax *program, int argc, char **argv, void *context,
                        struct command_line *line, struct error *err);
/* Prints the help or the version, whichever the line wants. */
bool command_line_print_about(const struct program_syntax *program, const struct command_line *line, struct error *err);
/* Adds the command's usage as the error's hint, and returns false. */
bool command_line_refuse(const struct program_syntax *program, size_t command, struct error *err);
/* Says why the program failed: on stderr, and with `as_json` also on stdout, as the API would. Returns the exit status.
 */
int command_line_report(const struct error *err, bool as_json);
