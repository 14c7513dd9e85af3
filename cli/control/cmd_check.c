/* cmd_check.c: `tampctl check`. What passes goes to stdout, and what doesn't to stderr. */
#include "cli/control/commands.h"
#include "cli/terminal/table.h"
#include "coordinator/view/checkup.h"

static struct json *checkup_to_json(const struct checkup *checkup)
{
    struct json *json = json_new_object();
    json_set_int64(json, "version", VIEW_FORMAT_VERSION);
    json_set_bool(json, "ok", checkup->failures == 0);
    struct json *list = json_set(json, "checks", json_new_array());
    for (size_t i = 0; i < checkup->count; i++) {
        const struct check *check = &checkup->items[i];
        struct json *item = json_new_object();
        json_set_string(item, "subject", check->subject);
        json_set_string(item, "status", check_status_names[check->status]);
        json_set_string(item, "message", check->message);
        json_set_string(item, "hint", check->hint);
        json_append(list, item);
    }
    return json;
}

static bool print_passes(const struct checkup *checkup, struct error *err)
{
    struct table table = TABLE_OF("", "", "");
    for (size_t i = 0; i < checkup->count; i++) {
        if (checkup->items[i].status != CHECK_OK)
            continue;
        table_cell(&table, STYLE_GOOD, "%s", check_status_names[CHECK_OK]);
        table_cell(&table, STYLE_PLAIN, "%s", checkup->items[i].subject);
        table_cell(&table, STYLE_PLAIN, "%s", checkup->items[i].message);
    }
    struct screen screen = screen_for_stdout();
    table_finish(&table, &screen);
    return screen_flush(&screen, err);
}

static void say_problems(const struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->count; i++) {
        const struct check *check = &checkup->items[i];
        if (check->status == CHECK_OK)
            continue;
        stderr_say("%s: %s: %s", check->status == CHECK_FAILED ? "error" : "warning", check->subject, check->message);
        if (check->hint != NULL)
            stderr_say("hint: %s", check->hint);
    }
}

bool command_check(struct query_client *client, struct error *err)
{
    if (!query_client_knows_database(client, err))
        return false;
    struct checkup checkup = {0};
    checkup_config(&checkup, client->config);
    if (!arguments_have(client->arguments, OPTION_LIVE))
        checkup_offline(&checkup, client->config);
    enum error_kind kind = checkup.failures > 0 ? ERROR_CONFIG : ERROR_FAILED;
    if (arguments_have(client->arguments, OPTION_LIVE))
        checkup_servers(&checkup, client->config);
    else
        checkup_possible_losses(&checkup, client->config);

    bool ok = true;
    if (arguments_have(client->arguments, OPTION_JSON))
        client->result = checkup_to_json(&checkup);
    else
        ok = print_passes(&checkup, err);
    say_problems(&checkup);
    if (ok && checkup.failures > 0)
        ok = error_set(err, kind, "the check found %zu error%s", checkup.failures, checkup.failures == 1 ? "" : "s");
    checkup_free(&checkup);
    return ok;
}
