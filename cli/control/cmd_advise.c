/* cmd_advise.c: `tampctl advise`. It asks no daemon, and looks at no datasource's file. */
#include "cli/control/command_scratch.h"
#include "cli/control/commands.h"
#include "cli/control/fields.h"
#include "cli/terminal/progress_line.h"
#include "common/spelling.h"
#include "coordinator/advice/trial.h"
#include "coordinator/config/emit.h"
#include "metadata/catalog/loader.h"

#include <string.h>

#define DEFAULT_BUDGET_MS (2 * MINUTE_MS)
/* With less, a datasource would get no trial worth its fetching. Those that rank last then get none. */
#define LEAST_SHARE_MS (20 * SECOND_MS)

struct advice_list {
    struct advice *items;
    size_t count, capacity;
};

struct advice_progress {
    struct progress_line line;
    size_t done_count, count;
};

static void show_progress(void *context, const char *step, double fraction)
{
    struct advice_progress *progress = context;
    char text[96];
    snprintf(text, sizeof text, "datasource %zu of %zu: %s", progress->done_count + 1, progress->count, step);
    progress_line_show(&progress->line, text, fraction);
}

static bool refine(const struct config *config, int64_t budget_ms, struct advice_list *list, struct error *err)
{
    struct command_scratch scratch;
    if (!command_scratch_make(&scratch, config->embedded.scratch_directory, err))
        return false;
    struct advice_progress progress = {.count = list->count};
    int64_t deadline_at = clock_monotonic_ms() + budget_ms;
    for (; progress.done_count < list->count; progress.done_count++) {
        int64_t now = clock_monotonic_ms();
        int64_t share_ms = MAX_OF((deadline_at - now) / (int64_t)(list->count - progress.done_count), LEAST_SHARE_MS);
        struct trial_setting setting = {config, scratch.folder.path, MIN_OF(now + share_ms, deadline_at), show_progress,
                                        &progress};
        trial_refine(&setting, &list->items[progress.done_count]);
    }
    progress_line_end(&progress.line);
    command_scratch_remove(&scratch);
    return true;
}

static void set_sums(struct json *json, const char *key, int64_t segments, int64_t bytes)
{
    struct json *sums = json_set(json, key, json_new_object());
    json_set_int64(sums, "segments", segments);
    json_set_int64(sums, "bytes", bytes);
}

static struct json *advice_to_json(const struct advice_list *list)
{
    struct json *document = json_new_object();
    json_set_int64(document, "version", VIEW_FORMAT_VERSION);
    struct json *items = json_set(document, "advice", json_new_array());
    for (const struct advice *advice = list->items; advice < list->items + list->count; advice++) {
        struct json *item = json_new_object();
        json_append(items, item);
        json_set_string(item, "dataSource", advice->datasource);
        struct json *findings = json_set(item, "findings", json_new_array());
        for (size_t i = 0; i < advice->findings.count; i++) {
            struct json *finding = json_new_object();
            json_append(findings, finding);
            json_set_string(finding, "code", advice->findings.items[i].code);
            json_set_string(finding, "message", advice->findings.items[i].message);
            json_set_string(finding, "setting", advice->findings.items[i].setting);
        }
        json_set(item, "config", json_copy(advice->config));
        set_sums(item, "now", advice->now.segments, advice->now.bytes);
        set_sums(item, "predicted", advice->predicted_segments, advice->predicted_bytes);
    }
    return document;
}

/* What explains no key goes first, and the rest above the top key that it belongs to. */
static bool add_file(struct buffer *out, const struct advice *advice, struct error *err)
{
    char *summary = mem_printf("Advised by `tampctl advise`: %s (%s) should become %s (%s).",
                               counted(advice->now.segments, "segment").text, text_bytes(advice->now.bytes).text,
                               text_count(advice->predicted_segments).text, text_bytes(advice->predicted_bytes).text);
    emit_comment(out, summary);
    mem_free(summary);
    struct json *reasons = json_new_object();
    for (const struct finding *finding = advice->findings.items;
         finding < advice->findings.items + advice->findings.count; finding++) {
        if (finding->setting == NULL) {
            emit_comment(out, finding->message);
            continue;
        }
        char *key = mem_strndup(finding->setting, strcspn(finding->setting, "."));
        struct json *texts = json_member(reasons, key);
        json_append(texts != NULL ? texts : json_set(reasons, key, json_new_array()),
                    json_new_string(finding->message));
        mem_free(key);
    }
    bool ok = emit_datasource(out, advice->config, reasons, err);
    json_free(reasons);
    return ok;
}

static bool print_files(const struct advice_list *list, struct error *err)
{
    struct buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < list->count; i++) {
        buffer_add_text(&text, i > 0 ? "---\n" : "");
        ok = add_file(&text, &list->items[i], err);
    }
    ok = ok && stdout_write(NULL, buffer_text(&text), text.size, err);
    buffer_free(&text);
    return ok;
}

static bool print_table(const struct advice_list *list, bool with_findings, struct error *err)
{
    struct table table = TABLE_OF("DATASOURCE", ">SEGMENTS", ">PREDICTED", ">SIZE", ">PREDICTED");
    for (const struct advice *advice = list->items; advice < list->items + list->count; advice++) {
        table_cell(&table, STYLE_PLAIN, "%s", advice->datasource);
        table_cell(&table, STYLE_PLAIN, "%s", text_count(advice->now.segments).text);
        table_cell(&table, STYLE_PLAIN, "%s", text_count(advice->predicted_segments).text);
        table_cell(&table, STYLE_PLAIN, "%s", text_bytes(advice->now.bytes).text);
        table_cell(&table, STYLE_PLAIN, "%s", text_bytes(advice->predicted_bytes).text);
        for (size_t i = 0; i < advice->findings.count; i++) {
            const struct finding *finding = &advice->findings.items[i];
            bool is_caveat = text_equal(finding->code, "not_sampled") || text_equal(finding->code, "out_of_time");
            if (with_findings || is_caveat)
                table_note(&table, is_caveat ? STYLE_WARNING : STYLE_PLAIN, "%s%s%s",
                           finding->setting != NULL ? finding->setting : "", finding->setting != NULL ? ": " : "",
                           finding->message);
        }
    }
    struct screen screen = screen_for_stdout();
    table_finish(&table, &screen);
    if (list->count == 0) {
        screen_line(&screen, STYLE_PLAIN, "There is no datasource with a used segment.");
    } else {
        screen_end_line(&screen);
        screen_line(&screen, STYLE_FAINT, "%s`tampctl advise DS --yaml` prints a file for datasourceDir.",
                    with_findings ? "" : "`tampctl advise DS` gives the reasons. ");
    }
    return screen_flush(&screen, err);
}

static bool gather(const struct catalog *catalog, const char *name, struct advice_list *list, struct error *err)
{
    const char **names = mem_alloc(catalog->snapshot_count, sizeof *names);
    for (size_t i = 0; i < catalog->snapshot_count; i++) {
        names[i] = catalog->snapshots[i]->datasource;
        if (name == NULL || text_equal(name, names[i]))
            *LIST_PUSH(list) = advice_from_metadata(catalog->snapshots[i]);
    }
    mem_sort(list->items, list->count, sizeof *list->items, advice_compare);
    bool ok = name == NULL || list->count > 0 || error_set(err, ERROR_NOT_FOUND, "there is no datasource \"%s\"", name);
    const char *closest = ok ? NULL : spelling_closest(name, names, catalog->snapshot_count);
    if (closest != NULL)
        error_add_hint(err, "did you mean \"%s\"?", closest);
    mem_free((void *)names);
    return ok;
}

bool command_advise(struct query_client *client, struct error *err)
{
    const struct arguments *arguments = client->arguments;
    if (!query_client_knows_database(client, err))
        return false;
    const struct catalog *catalog = loader_load_once(&client->config->database, err);
    if (catalog == NULL)
        return false;
    struct advice_list list = {0};
    bool ok = gather(catalog, arguments->operands[0], &list, err);
    catalog_release(catalog);

    int64_t budget_ms = arguments_have(arguments, OPTION_BUDGET) ? arguments->budget_ms : DEFAULT_BUDGET_MS;
    ok = ok && (budget_ms == 0 || refine(client->config, budget_ms, &list, err));
    mem_sort(list.items, list.count, sizeof *list.items, advice_compare);
    if (ok && arguments_have(arguments, OPTION_JSON))
        client->result = advice_to_json(&list);
    else if (ok && arguments_have(arguments, OPTION_YAML))
        ok = print_files(&list, err);
    else if (ok)
        ok = print_table(&list, arguments->operands[0] != NULL, err);
    for (size_t i = 0; i < list.count; i++)
        advice_free(&list.items[i]);
    mem_free(list.items);
    return ok;
}
