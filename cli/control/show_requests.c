/* show_requests.c: `requests`, and `run --dry-run`. */
#include "cli/control/fields.h"
#include "cli/control/show.h"

#include <inttypes.h>

void show_add_command(struct buffer *out, const struct json *request)
{
    buffer_add_text(out, field_text(request, "kind"));
    if (json_get(request, "dataSource") != NULL)
        buffer_printf(out, " %s", field_text(request, "dataSource"));
    if (json_get(request, "interval") != NULL)
        buffer_printf(out, " %s", field_short_interval(request).text);
    if (json_get(request, "mode") != NULL)
        buffer_printf(out, " --%s", field_text(request, "mode"));
    if (json_get(request, "taskId") != NULL)
        buffer_printf(out, " %s", field_text(request, "taskId"));
    if (json_get(request, "since") != NULL)
        buffer_printf(out, " --since %s", field_text(request, "since"));
    if (json_get(request, "target") != NULL)
        buffer_printf(out, " --request %" PRId64, json_get_int64(request, "target", 0));
}

static void add_count(struct buffer *out, int64_t count, const char *what)
{
    if (count > 0)
        buffer_printf(out, "%s%s %s", out->size > 0 ? ", " : "", text_count(count).text, what);
}

/* "40 succeeded, 1 failed, 2 open, 5 waiting". */
static void add_progress(struct buffer *out, const struct json *request)
{
    int64_t pruned = json_get_int64(request, "settledTasks", 0);
    FOR_EACH_ITEM(outcome, request, "outcomes") {
        int64_t count = 0;
        json_to_int64(outcome, &count);
        add_count(out, count, json_key(outcome));
        pruned -= count;
    }
    add_count(out, pruned, "no longer in the ledger");
    add_count(out, json_get_int64(request, "openTasks", 0), "open");
    add_count(out, json_get_int64(request, "waiting", 0), "waiting");
}

void show_requests(struct screen *screen, const struct json *document, int64_t offset)
{
    if (json_get_int64(document, "total", 0) == 0)
        screen_line(screen, STYLE_PLAIN, "The ledger has no requests.");
    struct table table = TABLE_OF(">REQUEST", "COMMAND", "BY", ">SENT", "STATE", "TASKS");
    FOR_EACH_ITEM(request, document, "requests") {
        struct buffer command = {0}, progress = {0};
        show_add_command(&command, request);
        add_progress(&progress, request);
        const char *state = field_text(request, "state");
        table_cell(&table, STYLE_PLAIN, "%" PRId64, json_get_int64(request, "id", 0));
        table_cell(&table, STYLE_PLAIN, "%s", buffer_text(&command));
        table_cell(&table, STYLE_PLAIN, "%s", json_get_string(request, "by", field_text(request, "role")));
        table_cell(&table, STYLE_PLAIN, "%s", field_relative_time(request, "created").text);
        table_cell(&table, style_of_code(state), "%s", state);
        table_cell(&table, STYLE_PLAIN, "%s", progress.size > 0 ? progress.data : "-");
        if (json_get(request, "reason") != NULL)
            table_note(&table, STYLE_PLAIN, "reason: %s", field_text(request, "reason"));
        if (json_get(request, "message") != NULL)
            table_note(&table, text_equal(state, "refused") ? STYLE_WARNING : STYLE_FAINT, "%s",
                       field_text(request, "message"));
        buffer_free(&command);
        buffer_free(&progress);
    }
    table_finish(&table, screen);
    show_rest(screen, document, "requests", offset);
}

void show_dry_run(struct screen *screen, const struct json *document, int64_t offset)
{
    if (json_get(document, "refusal") != NULL) {
        screen_line(screen, STYLE_BAD, "tampd would refuse this run: %s", field_text(document, "refusal"));
        return;
    }
    struct table table = TABLE_OF("INTERVAL", "ACTION", "RUNNER", ">SEGMENTS", ">TO REWRITE", "REASON");
    FOR_EACH_ITEM(item, document, "intervals") {
        const char *action = field_text(item, "action");
        const struct json *work = json_get(item, "mode") != NULL ? item : NULL;
        table_cell(&table, STYLE_PLAIN, "%s", field_short_interval(item).text);
        if (text_equal(action, "leave_out"))
            table_cell(&table, STYLE_WARNING, "leave out");
        else
            table_cell(&table, STYLE_PLAIN, "%s", json_get_string(item, "mode", action));
        table_cell(&table, STYLE_PLAIN, "%s", field_text(work, "runner"));
        table_cell(&table, STYLE_PLAIN, "%s", field_count(work, "rewriteSegments").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_bytes(work, "rewriteBytes").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_text(item, "message"));
    }
    table_finish(&table, screen);
    show_rest(screen, document, "intervals", offset);
    screen_end_line(screen);
    screen_add(screen, STYLE_PLAIN, "The run would start %s, to rewrite %s",
               counted(json_get_int64(document, "tasks", 0), "task").text, field_bytes(document, "rewriteBytes").text);
    if (json_get_int64(document, "waiting", 0) > 0)
        screen_add(screen, STYLE_PLAIN, "; wait for the tasks on %s",
                   counted(json_get_int64(document, "waiting", 0), "interval").text);
    if (json_get_int64(document, "leftOut", 0) > 0)
        screen_add(screen, STYLE_WARNING, "; leave out %s",
                   counted(json_get_int64(document, "leftOut", 0), "interval").text);
    screen_line(screen, STYLE_PLAIN, ". Nothing was started.");
}
