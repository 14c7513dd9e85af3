/* tampctl: shows what is due and why, and passes an operator's commands to tampd. */
#include "cli/control/commands.h"
#include "cli/terminal/screen.h"
#include "common/log.h"

static bool (*const commands[COMMAND_COUNT])(struct query_client *, struct error *) = {
    [COMMAND_STATUS] = command_read,    [COMMAND_CANDIDATES] = command_read, [COMMAND_EXPLAIN] = command_read,
    [COMMAND_STATES] = command_read,    [COMMAND_TASKS] = command_read,      [COMMAND_RUN] = command_control,
    [COMMAND_CANCEL] = command_control, [COMMAND_RETRY] = command_control,   [COMMAND_PAUSE] = command_control,
    [COMMAND_RESUME] = command_control, [COMMAND_CHECK] = command_check,     [COMMAND_IMPORT] = command_import,
    [COMMAND_REQUESTS] = command_read,  [COMMAND_PREVIEW] = command_preview, [COMMAND_UNDO] = command_undo,
    [COMMAND_GAINS] = command_read,     [COMMAND_ADVISE] = command_advise,
};

/* Returns the exit status. `failure` is NULL after a success. */
static int print_result(struct json *result, const struct error *failure)
{
    if (failure != NULL) {
        struct json *error = json_set(result, "error", json_new_object());
        json_set_string(error, "code", error_kind_name(failure->kind));
        json_set_string(error, "message", failure->message);
        json_set_string(error, "hint", failure->hint[0] != '\0' ? failure->hint : NULL);
    }
    struct error err = {0};
    if (!stdout_write_json(result, &err))
        failure = &err;
    return failure != NULL ? command_line_report(failure, false) : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    /* What the libraries below would log, a command reports in its own words. */
    log_configure(&(struct log_options){.level = LOG_LEVEL_ERROR});
    struct error err = {0};
    struct arguments arguments;
    if (!arguments_parse(argc, argv, &arguments, &err))
        return command_line_report(&err, arguments_have(&arguments, OPTION_JSON));
    if (arguments_have(&arguments, OPTION_HELP) || arguments_have(&arguments, OPTION_VERSION))
        return arguments_print_about(&arguments, &err) ? EXIT_SUCCESS : command_line_report(&err, false);

    struct query_client client;
    bool ok = query_client_begin(&client, &arguments, &err) && commands[arguments.command](&client, &err);
    struct json *result = client.result;
    query_client_end(&client);
    if (result != NULL)
        return print_result(result, ok ? NULL : &err);
    return ok ? EXIT_SUCCESS : command_line_report(&err, arguments_have(&arguments, OPTION_JSON));
}
