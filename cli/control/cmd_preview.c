/* cmd_preview.c: `tampctl preview`. It asks no daemon: the config on disk is the one to be tried. */
#include "cli/control/command_scratch.h"
#include "cli/control/commands.h"
#include "cli/control/fields.h"
#include "cli/terminal/progress_line.h"
#include "coordinator/plan/sample.h"
#include "coordinator/view/local.h"
#include "coordinator/view/preview.h"

enum {
    DEFAULT_SAMPLE = 3
};

struct preview_progress {
    struct progress_line line;
    size_t done_count, count;
};

static void show_progress(void *context, const struct merge_progress *merge)
{
    struct preview_progress *progress = context;
    char step[64];
    snprintf(step, sizeof step, "interval %zu of %zu: %s", progress->done_count + 1, progress->count,
             merge_stage_name(merge->stage));
    progress_line_show(&progress->line, step, merge->fraction);
}

static void add_before_and_after(struct table *table, const char *label, struct short_text before,
                                 struct short_text after)
{
    table_cell(table, STYLE_PLAIN, "%s", label);
    table_cell(table, STYLE_PLAIN, "%s", before.text);
    table_cell(table, STYLE_PLAIN, "%s", after.text);
}

static void show_figures(struct screen *screen, const struct json *preview)
{
    struct table table = TABLE_OF(" ", ">BEFORE", ">AFTER");
    table.indent = FACTS_INDENT;
    add_before_and_after(&table, "rows", field_count(preview, "rowsIn"), field_count(preview, "rowsOut"));
    add_before_and_after(&table, "columns", field_count(preview, "columnsIn"), field_count(preview, "columnsOut"));
    add_before_and_after(&table, "segments", field_count(preview, "segmentsIn"), field_count(preview, "segmentsOut"));
    add_before_and_after(&table, "bytes", field_bytes(preview, "bytesIn"), field_bytes(preview, "bytesOut"));
    table_finish(&table, screen);
    FOR_EACH_ITEM(loss, preview, "losses")
        screen_line(screen, STYLE_WARNING, "%*sloss: %s", FACTS_INDENT, "", field_text(loss, "message"));
    if (field_first(preview, "losses") == NULL)
        screen_line(screen, STYLE_GOOD, "%*snothing is lost", FACTS_INDENT, "");
}

static bool show_preview(const struct json *preview, struct error *err)
{
    struct screen screen = screen_for_stdout();
    screen_line(&screen, STYLE_HEADING, "%s %s (%s, %s)", field_text(preview, "dataSource"),
                field_short_interval(preview).text, field_text(preview, "mode"), field_text(preview, "verdict"));
    if (json_get(preview, "declined") != NULL)
        screen_line(&screen, STYLE_WARNING, "%*sdeclined: %s", FACTS_INDENT, "", field_text(preview, "declined"));
    else if (json_get(preview, "error") != NULL)
        screen_line(&screen, STYLE_BAD, "%*sfailed: %s", FACTS_INDENT, "", field_text(preview, "error"));
    else
        show_figures(&screen, preview);
    screen_end_line(&screen);
    return screen_flush(&screen, err);
}

static bool show_summary(const struct plan_sample *sample, struct error *err)
{
    struct screen screen = screen_for_stdout();
    if (sample->count == 0)
        screen_line(&screen, STYLE_PLAIN, "No interval awaits compaction, so there is nothing to preview.");
    else
        screen_line(&screen, STYLE_PLAIN, "Previewed %s of %s. Nothing was published.",
                    text_count((int64_t)sample->count).text,
                    counted((int64_t)sample->candidate_count, "interval").text);
    return screen_flush(&screen, err);
}

/* Adds to `previews`, and unless it is `as_json` shows each as soon as it is done. */
static bool merge_sample(const struct plan *plan, const struct plan_sample *sample, bool as_json, struct json *previews,
                         struct error *err)
{
    struct command_scratch scratch;
    if (!command_scratch_make(&scratch, plan->input.config->embedded.scratch_directory, err))
        return false;
    struct preview_progress progress = {.count = sample->count};
    struct preview_setting setting = {plan, scratch.folder.path, show_progress, &progress};
    bool ok = true;
    for (; ok && progress.done_count < sample->count; progress.done_count++) {
        struct json *preview = preview_run(&setting, sample->items[progress.done_count], err);
        progress_line_end(&progress.line);
        if (preview != NULL)
            json_append(previews, preview);
        ok = preview != NULL && (as_json || show_preview(preview, err));
    }
    command_scratch_remove(&scratch);
    return ok;
}

/* A broken file hides its datasource from the sample, so a gate would pass what it has not tried. */
static bool check_datasources(const struct plan *plan, const char *name, struct error *err)
{
    const struct config *config = plan->input.config;
    for (size_t i = 0; i < config->problem_count; i++) {
        const struct config_problem *problem = &config->problems[i];
        if (!problem->is_warning && (name == NULL || text_equal(problem->datasource, name)))
            return error_set(err, ERROR_CONFIG, "%s", problem->message);
    }
    const struct datasource_plan *datasource = name != NULL ? plan_find(plan, name) : NULL;
    if (name != NULL && datasource == NULL)
        return error_set(err, ERROR_NOT_FOUND, "there is no datasource \"%s\"", name);
    if (datasource != NULL && datasource->policy == NULL) {
        error_fill(err, ERROR_NOT_FOUND, "datasource \"%s\" has no config to preview", name);
        return error_hint(err, "give it a file in the folder of datasources");
    }
    return true;
}

static bool judge_previews(const struct json *previews, bool fails_on_loss, struct error *err)
{
    int64_t failed = 0, declined = 0, lossy = 0;
    JSON_EACH(preview, previews) {
        failed += json_get(preview, "error") != NULL;
        declined += json_get(preview, "declined") != NULL;
        lossy += field_first(preview, "losses") != NULL;
    }
    if (failed > 0)
        return error_set(err, ERROR_FAILED, "the merge failed on %s", counted(failed, "interval").text);
    if (fails_on_loss && lossy > 0)
        return error_set(err, ERROR_FAILED, "the config loses data in %s", counted(lossy, "interval").text);
    if (fails_on_loss && declined > 0)
        return error_set(err, ERROR_FAILED, "the merge declined %s, so a loss can't be ruled out",
                         counted(declined, "interval").text);
    return true;
}

static bool preview_plan(const struct plan *plan, struct query_client *client, struct sample_query query,
                         struct error *err)
{
    const struct arguments *arguments = client->arguments;
    bool as_json = arguments_have(arguments, OPTION_JSON);
    struct plan_sample sample = plan_sample(plan, query);
    struct json *document = json_new_object();
    json_set_int64(document, "version", VIEW_FORMAT_VERSION);
    struct json *previews = json_set(document, "previews", json_new_array());
    bool ok = (sample.count == 0 || merge_sample(plan, &sample, as_json, previews, err)) &&
              (as_json || show_summary(&sample, err));
    if (ok && as_json)
        client->result = json_copy(document);
    if (ok && sample.skipped_datasources > 0)
        stderr_say("warning: the sample leaves out %s with work; raise --sample, or name one",
                   counted((int64_t)sample.skipped_datasources, "datasource").text);
    ok = ok && judge_previews(previews, arguments_have(arguments, OPTION_FAIL_ON_LOSS), err);
    json_free(document);
    mem_free(sample.items);
    return ok;
}

bool command_preview(struct query_client *client, struct error *err)
{
    const struct arguments *arguments = client->arguments;
    struct interval interval;
    struct sample_query query = {
        .datasource = arguments->operands[0],
        .interval = arguments->operands[1] != NULL ? &interval : NULL,
        .size = arguments_have(arguments, OPTION_SAMPLE) ? (size_t)arguments->sample : DEFAULT_SAMPLE,
    };
    if ((query.interval != NULL && !view_parse_interval(arguments->operands[1], &interval, err)) ||
        !query_client_knows_database(client, err))
        return false;

    struct view_query candidates = view_query_of(VIEW_CANDIDATES);
    struct view_source source;
    client->local = local_new(client->config, client->stored_configs);
    if (!local_read(client->local, candidates.kind, &source, err))
        return false;
    for (size_t i = 0; i < source.warning_count; i++)
        stderr_say("warning: %s", source.warnings[i]);
    return check_datasources(source.plan, query.datasource, err) && preview_plan(source.plan, client, query, err);
}
