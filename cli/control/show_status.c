/* show_status.c: `status`: a row for each datasource, and a summary of the whole. */
#include "cli/control/fields.h"
#include "cli/control/show.h"

#include <inttypes.h>

static int64_t count_of_verdict(const struct json *counts, const char *verdict)
{
    return json_get_int64(json_get(json_get(counts, "verdicts"), verdict), "intervals", 0);
}

/* Adds "2 running, 40 due", and returns the style of the most pressing of them. */
static enum style add_verdict_counts(struct buffer *out, const struct json *counts, bool with_compacted)
{
    enum style style = STYLE_PLAIN;
    FOR_EACH_ITEM(tally, counts, "verdicts") {
        int64_t count = json_get_int64(tally, "intervals", 0);
        if (count == 0 || (!with_compacted && text_equal(json_key(tally), "compacted")))
            continue;
        buffer_printf(out, "%s%s %s", out->size > 0 ? ", " : "", text_count(count).text, json_key(tally));
        style = MAX_OF(style, style_of_code(json_key(tally)));
    }
    return style;
}

static void add_backlog(struct table *table, const struct json *datasource)
{
    struct buffer backlog = {0};
    enum style style = add_verdict_counts(&backlog, datasource, false);
    if (backlog.size == 0) {
        bool empty = json_get_int64(datasource, "intervals", 0) == 0;
        buffer_add_text(&backlog, empty ? "no data" : "none");
        style = empty ? STYLE_FAINT : STYLE_GOOD;
    }
    if (json_get(datasource, "error") != NULL)
        buffer_add_text(&backlog, " (broken config)");
    if (json_get_bool(datasource, "shadow", false))
        buffer_add_text(&backlog, " (shadow)");
    if (json_get_bool(datasource, "paused", false) && count_of_verdict(datasource, "paused") == 0)
        buffer_add_text(&backlog, " (paused)");
    table_cell(table, style, "%s", buffer_text(&backlog));
    buffer_free(&backlog);
}

/* `pause` is NULL in the answer of an older daemon. */
static void add_pause(struct buffer *out, const struct json *pause)
{
    if (json_get(pause, "by") != NULL)
        buffer_printf(out, "by %s %s, ", field_text(pause, "by"), field_relative_time(pause, "since").text);
    if (json_get(pause, "until") != NULL)
        buffer_printf(out, "until it ends %s", field_relative_time(pause, "until").text);
    else
        buffer_add_text(out, "until \"tampctl resume\"");
    if (json_get(pause, "reason") != NULL)
        buffer_printf(out, ": %s", field_text(pause, "reason"));
}

static void add_datasource(struct table *table, const struct json *datasource)
{
    const struct json *forecast = json_get(datasource, "forecast");
    const struct json *work = json_get_int64(forecast, "tasks", 0) > 0 ? forecast : NULL;
    table_cell(table, STYLE_PLAIN, "%s", field_text(datasource, "dataSource"));
    table_cell(table, STYLE_PLAIN, "%s", field_count(datasource, "segments").text);
    table_cell(table, STYLE_PLAIN, "%s", field_bytes(datasource, "bytes").text);
    table_cell(table, STYLE_PLAIN, "%s/%s", text_count(count_of_verdict(datasource, "compacted")).text,
               field_count(datasource, "intervals").text);
    table_cell(table, STYLE_PLAIN, "%s", field_count(work, "tasks").text);
    table_cell(table, STYLE_PLAIN, "%s", field_bytes(work, "rewriteBytes").text);
    table_cell(table, STYLE_PLAIN, "%s", field_count(work, "segmentsAfter").text);
    table_cell(table, STYLE_PLAIN, "%s", field_duration(work, "durationMs").text);
    add_backlog(table, datasource);

    FOR_EACH_ITEM(loss, datasource, "losses")
        table_note(table, style_of_loss(loss), "drops data: %s", field_text(loss, "message"));
    if (json_get_int64(datasource, "rowsFiltered", 0) > 0)
        table_note(table, STYLE_FAINT, "filters have dropped %s so far",
                   counted(json_get_int64(datasource, "rowsFiltered", 0), "row").text);
    if (json_get(datasource, "pause") != NULL) {
        struct buffer pause = {0};
        add_pause(&pause, json_get(datasource, "pause"));
        table_note(table, STYLE_WARNING, "paused %s", buffer_text(&pause));
        buffer_free(&pause);
    }
    FOR_EACH_ITEM(note, datasource, "notes")
        table_note(table, STYLE_WARNING, "note: %s", json_string(note));
}

static void add_intervals(struct table *summary, const struct json *document)
{
    struct buffer counts = {0};
    add_verdict_counts(&counts, document, true);
    table_fact(summary, "Intervals", STYLE_PLAIN, "%s%s%s", field_count(document, "intervals").text,
               counts.size > 0 ? ": " : "", buffer_text(&counts));
    buffer_free(&counts);
}

static void add_caveats(struct buffer *text, const struct json *document)
{
    const struct json *forecast = json_get(document, "forecast");
    int64_t retries = count_of_verdict(document, "backing_off");
    bool has_time = json_get(forecast, "durationMs") != NULL;
    if (has_time && json_get_int64(forecast, "untimedBytes", 0) > 0)
        buffer_printf(text, "; without %s that is paused", field_bytes(forecast, "untimedBytes").text);
    if (has_time && retries > 0)
        buffer_printf(text, "; without the wait to retry %s", counted(retries, "interval").text);
    if (json_get_int64(forecast, "shadowBytes", 0) > 0)
        buffer_printf(text, "; with %s in shadow, which will not run", field_bytes(forecast, "shadowBytes").text);
}

static void add_forecast(struct table *summary, const struct json *document)
{
    const struct json *forecast = json_get(document, "forecast");
    int64_t tasks = json_get_int64(forecast, "tasks", 0);
    if (tasks == 0)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s to rewrite %s and leave %s of %s segments", counted(tasks, "task").text,
                  field_bytes(forecast, "rewriteBytes").text, field_count(forecast, "segmentsAfter").text,
                  field_count(document, "segments").text);
    if (json_get(forecast, "durationMs") != NULL)
        buffer_printf(&text, ", in about %s%s", field_duration(forecast, "durationMs").text,
                      json_get_bool(forecast, "fromHistory", false) ? "" : " (a cautious guess until tasks have run)");
    add_caveats(&text, document);
    table_fact(summary, "Forecast", STYLE_PLAIN, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void add_capacity(struct table *summary, const struct json *document)
{
    const struct json *slots = json_get(document, "slots");
    table_fact(summary, "Slots", STYLE_PLAIN, "%s of %s in use", field_count(slots, "used").text,
               field_count(slots, "total").text);
    const char *heading = "Runners";
    FOR_EACH_ITEM(runner, document, "runners") {
        if (json_get_bool(runner, "enabled", false))
            table_fact(summary, heading, STYLE_PLAIN, "%s: on", field_text(runner, "name"));
        else
            table_fact(summary, heading, STYLE_FAINT, "%s: off (%s)", field_text(runner, "name"),
                       field_text(runner, "reason"));
        heading = "";
    }
}

static void add_runs(struct table *summary, const struct json *document)
{
    const char *heading = "Requests";
    FOR_EACH_ITEM(run, document, "runs") {
        struct buffer command = {0};
        show_add_command(&command, run);
        int64_t id = json_get_int64(run, "id", 0);
        table_fact(summary, heading, STYLE_ACTIVE,
                   "%s: %s waiting%s (\"tampctl cancel --request %" PRId64 "\" stops it)", buffer_text(&command),
                   counted(json_get_int64(run, "waiting", 0), "interval").text,
                   json_get_bool(run, "held", false) ? " for a pause to end" : "", id);
        buffer_free(&command);
        heading = "";
    }
}

static void add_holds(struct table *summary, const struct json *document)
{
    if (json_get_bool(document, "paused", false)) {
        struct buffer pause = {0};
        add_pause(&pause, json_get(document, "pause"));
        table_fact(summary, "Paused", STYLE_WARNING, "for all datasources, %s", buffer_text(&pause));
        buffer_free(&pause);
    }
    if (json_get(document, "outageSince") != NULL)
        table_fact(summary, "Outage", STYLE_BAD,
                   "unrelated tasks began to fail %s; only probes start until one succeeds",
                   field_relative_time(document, "outageSince").text);
}

static void add_source(struct table *summary, const struct json *document)
{
    const struct json *daemon = json_get(document, "daemon");
    if (daemon != NULL)
        table_fact(summary, "Source", STYLE_PLAIN, "tampd (%s), which read the database %s",
                   field_text(daemon, "status"), field_relative_time(document, "snapshotTime").text);
    else
        table_fact(summary, "Source", STYLE_PLAIN, "the database, read just now");
}

void show_status(struct screen *screen, const struct json *document, int64_t offset)
{
    if (json_get_int64(document, "total", 0) == 0)
        screen_line(screen, STYLE_PLAIN, "No datasource has used segments or a config.");
    struct table table = TABLE_OF("DATASOURCE", ">SEGMENTS", ">SIZE", ">COMPACTED", ">TASKS", ">TO REWRITE",
                                  ">SEGMENTS AFTER", ">TIME LEFT", "BACKLOG");
    FOR_EACH_ITEM(datasource, document, "dataSources")
        add_datasource(&table, datasource);
    table_finish(&table, screen);
    show_rest(screen, document, "dataSources", offset);
    screen_end_line(screen);

    struct table summary = table_of_facts(STYLE_HEADING, 0);
    add_intervals(&summary, document);
    add_forecast(&summary, document);
    add_capacity(&summary, document);
    add_runs(&summary, document);
    add_holds(&summary, document);
    add_source(&summary, document);
    table_finish(&summary, screen);
}
