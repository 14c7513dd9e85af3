/* arguments.h: tampctl's command line. */
#pragma once

#include "cli/terminal/command_line.h"
#include "metadata/ledger/history.h"

#include <stdint.h>

enum command {
    COMMAND_STATUS,
    COMMAND_CANDIDATES,
    COMMAND_EXPLAIN,
    COMMAND_STATES,
    COMMAND_TASKS,
    COMMAND_REQUESTS,
    COMMAND_GAINS,
    COMMAND_ADVISE,
    COMMAND_PREVIEW,
    COMMAND_RUN,
    COMMAND_CANCEL,
    COMMAND_RETRY,
    COMMAND_PAUSE,
    COMMAND_RESUME,
    COMMAND_UNDO,
    COMMAND_CHECK,
    COMMAND_IMPORT,
    COMMAND_COUNT,
};

enum argument_flag {
    OPTION_CONFIG = 1 << 0,
    OPTION_DATABASE = 1 << 1,
    OPTION_LOCAL = 1 << 2,
    OPTION_JSON = 1 << 3,
    OPTION_HELP = 1 << 4,
    OPTION_VERSION = 1 << 5,
    OPTION_ALL = 1 << 6,
    OPTION_SEGMENTS = 1 << 7,
    OPTION_LIMIT = 1 << 8,
    OPTION_OFFSET = 1 << 9,
    OPTION_WATCH = 1 << 10,
    OPTION_MAJOR = 1 << 11,
    OPTION_MINOR = 1 << 12,
    OPTION_WAIT = 1 << 13,
    OPTION_LIVE = 1 << 14,
    OPTION_DRY_RUN = 1 << 15,
    OPTION_DATASOURCE = 1 << 16,
    OPTION_OUTCOME = 1 << 17,
    OPTION_REQUEST = 1 << 18,
    OPTION_FOR = 1 << 19,
    OPTION_REASON = 1 << 20,
    OPTION_SAMPLE = 1 << 21,
    OPTION_FAIL_ON_LOSS = 1 << 22,
    OPTION_SINCE = 1 << 23,
    OPTION_NO_FILE_CHECK = 1 << 24,
    OPTION_YAML = 1 << 25,
    OPTION_BUDGET = 1 << 26,
};

enum {
    MAX_OPERANDS = 2
};

/* Strings borrow from argv, and are NULL where nothing was given. */
struct arguments {
    enum command command; /* means nothing with --help or --version */
    const char *operands[MAX_OPERANDS];
    unsigned options; /* enum argument_flag */
    const char *config_file;
    const char *conninfo;
    const char *datasource, *outcome, *period, *reason;
    int64_t request_id;
    int64_t limit;
    int64_t offset;
    int64_t sample;
    int64_t since_ms;
    int64_t budget_ms;
};

/* `option` is one flag, or several of which any will do. */
static inline bool arguments_have(const struct arguments *arguments, unsigned option)
{
    return (arguments->options & option) != 0;
}

static inline enum request_mode arguments_mode(const struct arguments *arguments)
{
    if (arguments_have(arguments, OPTION_MAJOR))
        return REQUEST_MAJOR;
    return arguments_have(arguments, OPTION_MINOR) ? REQUEST_MINOR : REQUEST_ANY_MODE;
}

/* Options may stand anywhere before a "--". Fails with ERROR_CONFIG. */
bool arguments_parse(int argc, char **argv, struct arguments *arguments, struct error *err);
/* For --help or --version. */
bool arguments_print_about(const struct arguments *arguments, struct error *err);
