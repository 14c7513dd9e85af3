/* cmd_merge.c: runs the merge on segments that lie in folders and zips. */
#include "cli/control/fields.h"
#include "cli/segments/commands.h"
#include "cli/terminal/progress_line.h"
#include "common/file.h"
#include "common/map.h"
#include "compactor/merge/document.h"
#include "coordinator/config/config.h"
#include "segment/file/container/file_list.h"

#include <string.h>

/* Only the disk limits it. */
#define SCRATCH_LIMIT_BYTES (INT64_C(1) << 50)

/* Without a file, what an empty config gives. */
static const struct config *load_config(const char *file, struct error *err)
{
    const char *empty = "dataSource: segments";
    const struct config *config =
        file != NULL ? config_load_datasource(file, err) : config_from_text(NULL, &empty, 1, err);
    for (size_t i = 0; config != NULL && i < config->problem_count; i++) {
        if (config->problems[i].is_warning)
            stderr_say("warning: %s", config->problems[i].message);
    }
    return config;
}

/* Inputs of one interval keep the order of the command line, which stands for their order of arrival. */
static int compare_inputs(const void *left, const void *right)
{
    const struct merge_input *a = *(const struct merge_input *const *)left,
                             *b = *(const struct merge_input *const *)right;
    int order = interval_compare(a->interval, b->interval);
    return order != 0 ? order : (a > b) - (a < b);
}

/* The rows of a segment that is named twice would be doubled. */
static bool check_named_once(struct map *seen, const char *path, struct arena *arena, struct error *err)
{
    char *resolved = realpath(path, NULL);
    char *name = arena_strdup(arena, resolved != NULL ? resolved : path);
    mem_free(resolved);
    if (map_get(seen, name, strlen(name)) != NULL)
        return error_set(err, ERROR_CONFIG, "the segment %s is named twice", path);
    map_put(seen, name, strlen(name), name);
    return true;
}

static bool find_inputs(const struct segment_arguments *arguments, struct segment_files *files,
                        struct progress_line *line, struct merge_request *request, struct error *err)
{
    size_t count = arguments->segment_count;
    struct merge_input *given = arena_alloc(&files->arena, count, sizeof *given);
    const struct merge_input **order = arena_alloc(&files->arena, count, sizeof *order);
    struct map seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = check_named_once(&seen, arguments->segments[i], &files->arena, err);
    map_free(&seen);
    if (!ok)
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *path = arguments->segments[i];
        progress_line_show(line, "opening", (double)i / (double)count);
        const char *folder = segment_files_find(files, path, err);
        if (folder == NULL || !merge_input_of_folder(folder, &files->arena, &given[i], err))
            return folder != path && error_wrap(err, "segment %s", path);
        given[i].id = path;
        order[i] = &given[i];
    }
    mem_sort(order, count, sizeof *order, compare_inputs);
    struct merge_input *inputs = arena_alloc(&files->arena, count, sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        inputs[i] = *order[i];
    request->inputs = inputs;
    request->input_count = count;
    return true;
}

/* The oldest rule that all of the inputs are old enough for. */
static const struct age_rule *choose_rule(const struct policy *policy, const struct merge_request *request)
{
    int64_t end_ms = INSTANT_MIN;
    for (size_t i = 0; i < request->input_count; i++)
        end_ms = MAX_OF(end_ms, request->inputs[i].interval.end_ms);
    const struct age_rule *rule = &policy->age_rules[policy->age_rule_count - 1];
    while (rule > policy->age_rules && period_add(&rule->older_than, 1, end_ms, NULL) > clock_now_ms())
        rule--;
    return rule;
}

static bool make_output_folder(const char *folder, struct error *err)
{
    struct file_list found = {0};
    bool ok = file_make_folders(folder, err) && file_list_read(folder, &found, err);
    if (ok && found.count > 0) {
        error_fill(err, ERROR_CONFIG, "%s is not empty", folder);
        ok = error_hint(err, "name a new or empty folder with -o");
    }
    file_list_free(&found);
    return ok;
}

/* Half of a result must not pass for the whole. The folder was empty before. */
static void remove_outputs(const char *folder)
{
    struct error err;
    struct file_list found = {0};
    bool ok = file_list_read(folder, &found, &err);
    for (size_t i = 0; ok && i < found.count; i++)
        ok = file_remove_tree(found.items[i], &err);
    if (!ok)
        stderr_say("%s", err.message);
    file_list_free(&found);
}

static void show_progress(void *line, const struct merge_progress *progress)
{
    progress_line_show(line, merge_stage_name(progress->stage), progress->fraction);
}

static bool show_result(const struct merge_request *request, const struct merge_result *result, int64_t took_ms,
                        struct error *err)
{
    struct screen screen = screen_for_stdout();
    struct table table = TABLE_OF("SEGMENT", "INTERVAL", ">ROWS", ">SIZE");
    for (size_t i = 0; i < result->segments.count; i++) {
        const struct data_segment *output = &result->segments.items[i];
        if (data_segment_is_tombstone(output))
            continue;
        struct json *load_spec = json_parse_or_null(output->load_spec);
        table_cell(&table, STYLE_PLAIN, "%s", field_text(load_spec, "path"));
        table_cell(&table, STYLE_PLAIN, "%s", interval_format(output->segment.interval).text);
        table_cell(&table, STYLE_PLAIN, "%s", text_count(output->segment.rows).text);
        table_cell(&table, STYLE_PLAIN, "%s", text_bytes(output->segment.size_bytes).text);
        json_free(load_spec);
    }
    table_finish(&table, &screen);
    const struct merge_progress *totals = &result->totals;
    screen_line(&screen, STYLE_PLAIN, "Merged %s (%s in %s) into %s (%s) in %s.", counted(totals->rows_in, "row").text,
                text_bytes(totals->bytes_in).text, counted((int64_t)request->input_count, "segment").text,
                counted(totals->rows_out, "row").text, text_bytes(totals->bytes_out).text, text_duration(took_ms).text);
    if (totals->rows_filtered > 0)
        screen_line(&screen, STYLE_WARNING, "The filter dropped %s.", counted(totals->rows_filtered, "row").text);
    for (size_t i = 0; i < result->changes.count; i++) {
        const struct column_change *change = &result->changes.items[i];
        screen_line(&screen, STYLE_WARNING, "The column %s (%s) %s%s.", change->name, change->from,
                    change->to != NULL ? "became " : "was dropped", change->to != NULL ? change->to : "");
    }
    return screen_flush(&screen, err);
}

static bool merge(const struct segment_arguments *arguments, const struct merge_request *request,
                  struct progress_line *line, struct error *err)
{
    struct merge_result result;
    int64_t began_ms = clock_monotonic_ms();
    bool ok = merge_run(request, &(struct merge_hooks){.context = line, .on_progress = show_progress}, &result);
    progress_line_end(line);
    if (ok) {
        ok = arguments->json ? stdout_write_json(merge_result_to_json(&result), err)
                             : show_result(request, &result, clock_monotonic_ms() - began_ms, err);
    } else {
        *err = result.error;
        if (result.lacking == MERGE_RESOURCE_MEMORY)
            error_add_hint(err, "raise --memory");
        remove_outputs(request->output_folder);
    }
    merge_result_free(&result);
    return ok;
}

bool command_merge(const struct segment_arguments *arguments, struct segment_files *files, struct error *err)
{
    bool ok = false;
    struct progress_line line = {0};
    struct merge_request request = {
        .interval = INTERVAL_ETERNITY,
        .limits = {arguments->threads, arguments->memory_bytes, .scratch_bytes = SCRATCH_LIMIT_BYTES},
        .output_folder = arguments->output_folder};
    const struct config *config = load_config(arguments->config_file, err);
    if (config == NULL || !find_inputs(arguments, files, &line, &request, err))
        goto out;
    request.datasource = config->policies->datasource;
    request.spec = choose_rule(config->policies, &request)->wanted->spec;
    request.scratch_folder = segment_files_new_folder(files, err);
    if (request.scratch_folder == NULL || !make_output_folder(request.output_folder, err))
        goto out;
    ok = merge(arguments, &request, &line, err);
out:
    progress_line_end(&line);
    config_release(config);
    return ok;
}
