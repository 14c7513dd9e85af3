/* tampctl: shows what is due and why, and passes an operator's commands to tampd. */
#include "cli/control/commands.h"
#include "common/log.h"

static bool (*const commands[COMMAND_COUNT])(struct query_client *, struct error *) = {
    [COMMAND_STATUS] = command_read,     [COMMAND_CANDIDATES] = command_read, [COMMAND_EXPLAIN] = command_read,
    [COMMAND_STATES] = command_read,     [COMMAND_TASKS] = command_read,      [COMMAND_RUN] = command_control,
    [COMMAND_CANCEL] = command_control,  [COMMAND_RETRY] = command_control,   [COMMAND_PAUSE] = command_control,
    [COMMAND_RESUME] = command_control,  [COMMAND_CHECK] = command_check,     [COMMAND_IMPORT] = command_import,
    [COMMAND_PREVIEW] = command_preview,
};

static bool run(int argc, char **argv, struct error *err)
{
    struct arguments arguments;
    if (!arguments_parse(argc, argv, &arguments, err))
        return false;
    if (arguments_have(&arguments, OPTION_HELP) || arguments_have(&arguments, OPTION_VERSION))
        return arguments_print_about(&arguments, err);

    struct query_client client;
    bool ok = query_client_begin(&client, &arguments, err) && commands[arguments.command](&client, err);
    query_client_end(&client);
    return ok;
}

int main(int argc, char **argv)
{
    /* What the libraries below would log, a command reports in its own words. */
    log_configure(&(struct log_options){.level = LOG_LEVEL_ERROR});
    struct error err = {0};
    if (run(argc, argv, &err))
        return EXIT_SUCCESS;
    return command_line_report(&err, false);
}
