/* show_gains.c: what compaction has gained, by datasource or by day. */
#include "cli/control/fields.h"
#include "cli/control/show.h"

#include <string.h>

static void add_change(struct table *table, enum style style, const struct json *change,
                       struct short_text (*format)(const struct json *object, const char *key))
{
    double before = json_get_double(change, "before", 0), after = json_get_double(change, "after", 0);
    if (change == NULL)
        table_cell(table, style, "-");
    else if (before == 0 || before == after)
        table_cell(table, style, "%s -> %s", format(change, "before").text, format(change, "after").text);
    else
        table_cell(table, style, "%s -> %s (%+.1f%%)", format(change, "before").text, format(change, "after").text,
                   100 * (after - before) / before);
}

static void add_gain(struct table *table, enum style style, const char *label, const struct json *gain)
{
    table_cell(table, style, "%s", label);
    table_cell(table, style, "%s", field_count(gain, "tasks").text);
    add_change(table, style, json_get(gain, "segments"), field_count);
    add_change(table, style, json_get(gain, "bytes"), field_bytes);
    add_change(table, style, json_get(gain, "rows"), field_count);
    if (json_get(gain, "rewrittenPerIngested") != NULL)
        table_cell(table, style, "%.2f", json_get_double(gain, "rewrittenPerIngested", 0));
    else
        table_cell(table, style, "-");
}

void show_gains(struct screen *screen, const struct json *document, int64_t offset)
{
    const struct json *sum = json_get(document, "sum"), *first = field_first(document, "gains");
    int64_t tasks = json_get_int64(sum, "tasks", 0), with_rows = json_get_int64(sum, "tasksWithRows", 0);
    const char *since = json_get_string(document, "since", NULL);
    if (tasks == 0) {
        screen_line(screen, STYLE_PLAIN, "No task has published%s%s.", since != NULL ? " since " : "",
                    since != NULL ? since : "");
        return;
    }
    bool by_day = json_get(first, "days") != NULL;
    struct table table =
        TABLE_OF(by_day ? "ENDED ON" : "DATASOURCE", ">TASKS", "SEGMENTS", "SIZE", "ROWS", ">REWRITTEN/INGESTED");
    FOR_EACH_ITEM(day, first, "days") {
        struct phrase date = field_short_interval(day);
        date.text[strcspn(date.text, "/")] = '\0';
        add_gain(&table, STYLE_PLAIN, date.text, day);
    }
    for (const struct json *gain = by_day ? NULL : first; gain != NULL; gain = json_next(gain))
        add_gain(&table, STYLE_PLAIN, field_text(gain, "dataSource"), gain);
    add_gain(&table, STYLE_HEADING, "total", sum);
    table_finish(&table, screen);
    show_rest(screen, document, "gains", offset);
    if (since != NULL)
        screen_line(screen, STYLE_FAINT, "Of the tasks that have ended since %s.", since);
    if (with_rows > 0 && with_rows < tasks)
        screen_line(screen, STYLE_FAINT, "Rows are known for %s of the %s.", text_count(with_rows).text,
                    counted(tasks, "task").text);
}
