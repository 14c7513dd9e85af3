/* show_tasks.c: the list of tasks, and one task's report. */
#include "cli/control/fields.h"
#include "cli/control/show.h"

#include <math.h>

enum {
    GANTT_COLUMNS = 40,
    MAX_PUBLISHED_INTERVALS_SHOWN = 20,
    MAX_INPUTS_SHOWN = 5,
};

static const struct figure {
    const char *key;
    const char *label;
    struct short_text (*format)(const struct json *object, const char *key);
} figures[] = {
    {"rowsIn", "rows in", field_count},
    {"rowsFiltered", "rows filtered", field_count},
    {"rowsUnparseable", "rows unparseable", field_count},
    {"rowsOut", "rows out", field_count},
    {"bytesIn", "bytes in", field_bytes},
    {"bytesOut", "bytes out", field_bytes},
    {"spills", "spills", field_count},
    {"fetchMs", "fetch time", field_duration},
    {"segments", "segments made", field_count},
};

static const char *task_code(const struct json *task)
{
    return json_get_string(task, "outcome", field_text(task, "state"));
}

void show_add_task_state(struct buffer *out, const struct json *task)
{
    buffer_add_text(out, text_equal(task_code(task), "intent") ? "starting" : task_code(task));
    if (json_get(task, "phase") != NULL)
        buffer_printf(out, ": %s", field_text(task, "phase"));
    if (json_get(task, "progress") != NULL)
        buffer_printf(out, ", %.0f%%", floor(100 * json_get_double(task, "progress", 0)));
}

static void add_state_cell(struct table *table, const struct json *task)
{
    struct buffer state = {0};
    show_add_task_state(&state, task);
    table_cell(table, style_of_code(task_code(task)), "%s", buffer_text(&state));
    buffer_free(&state);
}

/* So far, if it still runs. */
static struct short_text time_taken(const struct json *task)
{
    int64_t started_ms = field_instant_ms(task, "started"), finished_ms = field_instant_ms(task, "finished");
    if (started_ms == 0)
        return (struct short_text){"-"};
    return text_duration(MAX_OF((finished_ms != 0 ? finished_ms : clock_now_ms()) - started_ms, 0));
}

void show_task_table(struct screen *screen, const struct json *object, const char *key, size_t indent)
{
    struct table table =
        TABLE_OF("TASK", "DATASOURCE", "INTERVAL", "MODE", "RUNNER", ">INPUT", ">OUTPUT", ">CREATED", ">TOOK", "STATE");
    table.indent = indent;
    FOR_EACH_ITEM(task, object, key) {
        table_cell(&table, STYLE_PLAIN, "%s", field_text(task, "id"));
        table_cell(&table, STYLE_PLAIN, "%s", field_text(task, "dataSource"));
        table_cell(&table, STYLE_PLAIN, "%s", field_short_interval(task).text);
        table_cell(&table, STYLE_PLAIN, "%s", field_text(task, "mode"));
        table_cell(&table, STYLE_PLAIN, "%s", field_text(task, "runner"));
        table_cell(&table, STYLE_PLAIN, "%s", field_bytes(task, "inputBytes").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_bytes(task, "outputBytes").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_relative_time(task, "created").text);
        table_cell(&table, STYLE_PLAIN, "%s", time_taken(task).text);
        add_state_cell(&table, task);
        if (json_get(task, "error") != NULL)
            table_note(&table, STYLE_WARNING, "%s", field_text(task, "error"));
        if (json_get(task, "finding") != NULL)
            table_note(&table, STYLE_BAD, "audit: %s", field_text(task, "finding"));
    }
    table_finish(&table, screen);
}

void show_tasks(struct screen *screen, const struct json *document, int64_t offset)
{
    if (json_get_int64(document, "total", 0) == 0)
        screen_line(screen, STYLE_PLAIN, "The ledger has no tasks.");
    show_task_table(screen, document, "tasks", 0);
    show_rest(screen, document, "tasks", offset);
}

static void add_live_facts(struct table *facts, const struct json *report)
{
    if (json_get(report, "rowsPerSecond") != NULL)
        table_fact(facts, "Speed", STYLE_PLAIN, "%s rows/s", field_count(report, "rowsPerSecond").text);
    if (json_get(report, "updated") != NULL)
        table_fact(facts, "Heartbeat", STYLE_PLAIN, "%s", field_relative_time(report, "updated").text);
}

static void add_published_facts(struct table *facts, const struct json *published)
{
    int64_t segments = json_get_int64(published, "segments", 0);
    table_fact(facts, "Published", STYLE_PLAIN, "%s, %s", counted(segments, "segment").text,
               field_bytes(published, "bytes").text);
    const char *version = json_string(field_first(published, "versions"));
    if (json_count(json_get(published, "intervals")) == 1 && version != NULL)
        table_fact(facts, "Version", STYLE_PLAIN, "%s", version);
    const struct json *rows = json_get(published, "rowsPerSegment");
    if (rows == NULL)
        return;
    if (segments == 1)
        table_fact(facts, "Rows", STYLE_PLAIN, "%s", field_count(rows, "total").text);
    else
        table_fact(facts, "Rows", STYLE_PLAIN, "%s; for each segment %s to %s, mean %s",
                   field_count(rows, "total").text, field_count(rows, "min").text, field_count(rows, "max").text,
                   field_count(rows, "mean").text);
}

static void add_input_facts(struct table *facts, const struct json *report)
{
    int64_t left = json_get_int64(json_get(report, "replaced"), "segments", 0);
    int shown = 0;
    for (const struct json *id = field_first(report, "inputs"); id != NULL && shown < MAX_INPUTS_SHOWN;
         id = json_next(id), left--)
        table_fact(facts, shown++ == 0 ? "Replaced" : "", STYLE_PLAIN, "%s", json_string(id));
    if (left > 0)
        table_fact(facts, "", STYLE_FAINT, "... and %s more (see --json)", text_count(left).text);
}

static void show_facts(struct screen *screen, const struct json *task, const struct json *report)
{
    int64_t segments = json_get_int64(task, "inputSegments", 0);
    struct table facts = table_of_facts(STYLE_FAINT, FACTS_INDENT);
    table_cell(&facts, STYLE_FAINT, "State");
    add_state_cell(&facts, task);
    fact_if_given(&facts, "Error", STYLE_BAD, task, "error");
    fact_if_given(&facts, "Audit", STYLE_BAD, task, "finding");
    fact_if_given(&facts, "Note", STYLE_WARNING, report, "note");
    fact_if_given(&facts, "Datasource", STYLE_PLAIN, task, "dataSource");
    fact_if_given(&facts, "Interval", STYLE_PLAIN, task, "interval");
    fact_if_given(&facts, "Reason", STYLE_PLAIN, task, "reason");
    table_fact(&facts, "Work", STYLE_PLAIN, "%s, on the %s runner", field_text(task, "mode"),
               field_text(task, "runner"));
    if (json_get_int64(task, "slots", 0) > 0)
        table_fact(&facts, "Slots", STYLE_PLAIN, "%s", field_count(task, "slots").text);
    fact_if_given(&facts, "Created", STYLE_PLAIN, task, "created");
    int64_t queued_ms = field_instant_ms(task, "started") - field_instant_ms(task, "created");
    if (queued_ms >= SECOND_MS)
        table_fact(&facts, "Took", STYLE_PLAIN, "%s, after a wait of %s", time_taken(task).text,
                   text_duration(queued_ms).text);
    else
        table_fact(&facts, "Took", STYLE_PLAIN, "%s", time_taken(task).text);
    if (!json_get_bool(report, "complete", false))
        add_live_facts(&facts, report);
    table_fact(&facts, "Input", STYLE_PLAIN, "%s, %s", counted(segments, "segment").text,
               field_bytes(task, "inputBytes").text);
    add_input_facts(&facts, report);
    if (json_get(report, "published") != NULL)
        add_published_facts(&facts, json_get(report, "published"));
    table_finish(&facts, screen);
}

/* Starts at 0 while the phase lies ahead. One that has no duration yet lasts until the report's last heartbeat. */
static struct interval phase_span(const struct json *report, const struct json *phase)
{
    int64_t start_ms = field_instant_ms(phase, "start");
    int64_t duration_ms = json_get_int64(phase, "durationMs", field_instant_ms(report, "updated") - start_ms);
    return (struct interval){start_ms, start_ms + MIN_OF(MAX_OF(duration_ms, 0), INSTANT_MAX)};
}

static struct interval report_span(const struct json *report)
{
    struct interval whole = {0};
    FOR_EACH_ITEM(phase, report, "phases") {
        struct interval span = phase_span(report, phase);
        if (span.start_ms != 0)
            whole = whole.start_ms == 0 ? span : interval_umbrella(whole, span);
    }
    return whole;
}

/* A phase that has begun gets at least one column, however short it is. */
static void add_bar(struct buffer *out, struct interval span, struct interval whole, bool unicode)
{
    double columns_per_ms = GANTT_COLUMNS / (double)MAX_OF(whole.end_ms - whole.start_ms, 1);
    double first = fmin(round((double)(span.start_ms - whole.start_ms) * columns_per_ms), GANTT_COLUMNS - 1);
    double end = fmax(round((double)(span.end_ms - whole.start_ms) * columns_per_ms), first + 1);
    for (int column = 0; column < GANTT_COLUMNS; column++) {
        bool filled = span.start_ms != 0 && column >= first && column < end;
        buffer_add_text(out, unicode ? (filled ? "\xE2\x96\x88" : "\xC2\xB7") : (filled ? "#" : "."));
    }
}

static void add_subtasks_cell(struct table *table, const struct json *subtasks)
{
    struct buffer text = {0};
    buffer_add_text(&text, field_count(subtasks, "succeeded").text);
    if (json_get(subtasks, "expected") != NULL)
        buffer_printf(&text, "/%s", field_count(subtasks, "expected").text);
    bool failures = json_get_int64(subtasks, "failed", 0) > 0;
    if (failures)
        buffer_printf(&text, ", %s failed", field_count(subtasks, "failed").text);
    table_cell(table, failures ? STYLE_BAD : STYLE_PLAIN, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void show_gantt_chart(struct screen *screen, const struct json *report)
{
    struct interval whole = report_span(report);
    struct table table = TABLE_OF("PHASE", ">START", ">TOOK", "TIMELINE", ">CPU", ">WAITING", "DONE");
    table.indent = FACTS_INDENT;
    FOR_EACH_ITEM(phase, report, "phases") {
        struct interval span = phase_span(report, phase);
        struct buffer bar = {0};
        add_bar(&bar, span, whole, screen->unicode);
        table_cell(&table, STYLE_PLAIN, "%s", field_text(phase, "name"));
        table_cell(&table, STYLE_PLAIN, "%s",
                   span.start_ms != 0 ? text_duration(span.start_ms - whole.start_ms).text : "-");
        table_cell(&table, STYLE_PLAIN, "%s", field_duration(phase, "durationMs").text);
        table_cell(&table, STYLE_ACTIVE, "%s", buffer_text(&bar));
        table_cell(&table, STYLE_PLAIN, "%s", field_duration(phase, "cpuMs").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_duration(phase, "waitMs").text);
        add_subtasks_cell(&table, json_get(phase, "subtasks"));
        FOR_EACH_ITEM(error, phase, "errors")
            table_note(&table, STYLE_BAD, "%s", json_string(error));
        buffer_free(&bar);
    }
    table_finish(&table, screen);
}

static void add_spread(struct table *table, const char *phase, const struct figure *figure, const struct json *spread)
{
    static const char *const keys[] = {"total", "min", "mean", "max"};
    if (spread == NULL)
        return;
    table_cell(table, STYLE_PLAIN, "%s", phase);
    table_cell(table, STYLE_PLAIN, "%s", figure->label);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        table_cell(table, STYLE_PLAIN, "%s", figure->format(spread, keys[i]).text);
}

static void show_figures(struct screen *screen, const struct json *report)
{
    static const struct figure subtask_time = {"durationMs", "subtask time", field_duration};
    struct table table = TABLE_OF("PHASE", "FIGURE", ">TOTAL", ">MIN", ">MEAN", ">MAX");
    table.indent = FACTS_INDENT;
    FOR_EACH_ITEM(phase, report, "phases") {
        const char *name = field_text(phase, "name");
        add_spread(&table, name, &subtask_time, json_get(json_get(phase, "subtasks"), subtask_time.key));
        for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++)
            add_spread(&table, name, figure, json_get(json_get(phase, "figures"), figure->key));
    }
    const struct json *totals = json_get(report, "totals");
    for (const struct figure *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        if (json_get(totals, figure->key) == NULL)
            continue;
        table_cell(&table, STYLE_HEADING, "whole task");
        table_cell(&table, STYLE_PLAIN, "%s", figure->label);
        table_cell(&table, STYLE_PLAIN, "%s", figure->format(totals, figure->key).text);
        for (size_t column = 3; column < table.column_count; column++)
            table_cell(&table, STYLE_PLAIN, "%s", "");
    }
    if (table.cells.count > 0)
        screen_end_line(screen);
    table_finish(&table, screen);
}

static void show_published_intervals(struct screen *screen, const struct json *published)
{
    int count = (int)json_count(json_get(published, "intervals")), shown = 0;
    if (count < 2)
        return;
    /* The reports of earlier releases name no versions. */
    const struct json *versions = json_get(published, "versions");
    struct table table = TABLE_OF("PUBLISHED IN", ">SEGMENTS", ">SIZE", ">ROWS", versions != NULL ? "VERSION" : "");
    table.indent = FACTS_INDENT;
    FOR_EACH_ITEM(entry, published, "intervals") {
        if (shown++ == MAX_PUBLISHED_INTERVALS_SHOWN) {
            table_note(&table, STYLE_FAINT, "... and %s more (--json lists them all)",
                       text_count(count - MAX_PUBLISHED_INTERVALS_SHOWN).text);
            break;
        }
        table_cell(&table, STYLE_PLAIN, "%s", field_short_interval(entry).text);
        table_cell(&table, STYLE_PLAIN, "%s", field_count(entry, "segments").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_bytes(entry, "bytes").text);
        table_cell(&table, STYLE_PLAIN, "%s", field_count(entry, "rows").text);
        const char *version = json_string(json_at(versions, (size_t)shown - 1));
        table_cell(&table, STYLE_PLAIN, "%s", version != NULL ? version : "");
    }
    screen_end_line(screen);
    table_finish(&table, screen);
}

void show_task(struct screen *screen, const struct json *task, int64_t offset)
{
    (void)offset;
    const struct json *report = json_get(task, "report");
    screen_line(screen, STYLE_HEADING, "%s", field_text(task, "id"));
    show_facts(screen, task, report);
    if (field_first(report, "phases") != NULL) {
        screen_end_line(screen);
        show_gantt_chart(screen, report);
    }
    show_figures(screen, report);
    show_published_intervals(screen, json_get(report, "published"));
}
