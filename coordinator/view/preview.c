#include "coordinator/view/preview.h"

#include "common/file.h"
#include "common/map.h"
#include "compactor/runner/embedded/embedded_merge.h"
#include "coordinator/plan/sample.h"

#include <string.h>

struct preview {
    const struct preview_setting *setting;
    struct arena arena;
    struct interval_description description;
    struct loss_summary announced;
    struct task_record *task;
    struct row_list rows;
    struct embedded_merge merge;
    struct merge_result result;
};

static bool read_rows(struct preview *preview, struct error *err)
{
    struct db *db = db_open(&preview->setting->plan->input.config->database, err);
    struct row_query filter = {preview->description.datasource, .interval = preview->description.interval};
    bool ok = db != NULL && rows_read(db, &filter, &preview->rows, err);
    db_close(db);
    return ok;
}

/* Any failure is left in the result. */
static void merge_inputs(struct preview *preview, struct storage *storage)
{
    const struct preview_setting *setting = preview->setting;
    struct error *err = &preview->result.error;
    struct visible_segments visible = visible_segments_build(&preview->rows);
    struct digest basis;
    if (!visible_segments_digest(&visible, preview->task, &basis, err))
        return;

    struct json *payload = json_parse(preview->task->payload, strlen(preview->task->payload), err);
    struct embedded_merge *merge = &preview->merge;
    *merge = embedded_merge_of_task(preview->task, &visible, &preview->arena);
    merge->task = payload;
    merge->options = &setting->plan->input.config->embedded;
    merge->scratch_folder = arena_printf(&preview->arena, "%s/merge", setting->scratch_folder);
    struct merge_transfer transfer = {
        .storage = storage, .on_progress = setting->on_progress, .context = setting->context};
    struct merge_request request;
    if (payload != NULL && file_make_folders(merge->scratch_folder, err) &&
        embedded_merge_request(merge, &preview->arena, &request, err))
        embedded_merge_run(&request, &transfer, &preview->result);
    if (err->kind == ERROR_NONE)
        file_remove_tree(merge->scratch_folder, err);
    else
        file_remove_tree(merge->scratch_folder, &(struct error){0});
    json_free(payload);
}

static void add_names(struct map *names, const struct data_segment *segment)
{
    const struct segment_names *lists[] = {&segment->dimensions, &segment->metrics};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            map_put(names, lists[list]->items[i], strlen(lists[list]->items[i]), names);
}

static void add_column_counts(struct json *json, const struct preview *preview)
{
    struct map before = {0}, after = {0};
    for (size_t i = 0; i < preview->merge.input_count; i++)
        add_names(&before, preview->merge.inputs[i].segment);
    for (size_t i = 0; i < preview->result.segments.count; i++)
        add_names(&after, &preview->result.segments.items[i]);
    json_set_int64(json, "columnsIn", (int64_t)before.count);
    json_set_int64(json, "columnsOut", (int64_t)after.count);
    map_free(&before);
    map_free(&after);
}

static void add_figures(struct json *json, const struct preview *preview)
{
    const struct merge_progress *totals = &preview->result.totals;
    const struct {
        const char *key;
        int64_t value;
    } figures[] = {
        {"rowsIn", totals->rows_in},
        {"rowsOut", totals->rows_out},
        {"rowsFiltered", totals->rows_filtered},
        {"rowsCombined", totals->rows_combined},
        {"bytesIn", totals->bytes_in},
        {"bytesOut", totals->bytes_out},
        {"segmentsIn", (int64_t)preview->merge.input_count},
        {"segmentsOut", totals->segments_out},
    };
    bool has_merged = preview->result.error.kind == ERROR_NONE;
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_set(json, figures[i].key, has_merged ? json_new_int64(figures[i].value) : NULL);
    json_set(json, "columnsIn", NULL);
    json_set(json, "columnsOut", NULL);
    if (has_merged)
        add_column_counts(json, preview);
}

static void add_loss(struct json *json, const char *kind, const char *message)
{
    struct json *loss = json_new_object();
    json_set_string(loss, "kind", kind);
    json_set_string(loss, "message", message);
    json_append(json_member(json, "losses"), loss);
}

static void add_losses(struct json *json, struct preview *preview)
{
    const struct merge_result *result = &preview->result;
    const struct merge_progress *totals = &result->totals;
    struct arena *arena = &preview->arena;
    struct short_text all = text_count(totals->rows_in);
    if (totals->rows_filtered > 0)
        add_loss(
            json, "rows",
            arena_printf(arena, "the filter drops %s of %s rows", text_count(totals->rows_filtered).text, all.text));
    char *excess = task_describe_excess(preview->task, totals->rows_in, totals->rows_filtered);
    if (excess != NULL)
        add_loss(json, "rows", arena_printf(arena, "that is too many for a task: %s", excess));
    mem_free(excess);
    if (result->begins_rollup)
        add_loss(json, "rows",
                 arena_printf(arena, "rollup combines %s of %s rows into others",
                              text_count(totals->rows_combined).text, all.text));
    if (totals->rows_retimed > 0)
        add_loss(json, "time_precision",
                 arena_printf(arena, "the queryGranularity changes the time of %s of %s rows",
                              text_count(totals->rows_retimed).text, all.text));
    if (result->changes_lists)
        add_loss(json, "list_order", "multiValueHandling sorts lists that were not sorted, or drops their repeats");
    /* The merge has no old value to compare a new one with. */
    for (size_t i = 0; i < preview->announced.count; i++) {
        const struct announced_loss *loss = &preview->announced.items[i];
        if (loss->is_certain && text_equal(loss->kind, "values"))
            add_loss(json, loss->kind, loss->message);
    }
    for (size_t i = 0; i < result->changes.count; i++) {
        const struct column_change *change = &result->changes.items[i];
        bool is_dropped = change->to == NULL;
        json_append(json_member(json, is_dropped ? "columnsDropped" : "columnsRetyped"), json_new_string(change->name));
        add_loss(json, is_dropped ? "columns" : "types",
                 is_dropped ? arena_printf(arena, "column \"%s\" is dropped", change->name)
                            : arena_printf(arena, "column \"%s\" changes from %s to %s", change->name, change->from,
                                           change->to));
    }
}

static struct json *preview_to_json(struct preview *preview)
{
    const struct interval_description *description = &preview->description;
    struct json *json = json_new_object();
    json_set_string(json, "dataSource", description->datasource);
    json_set_string(json, "interval", interval_format(description->interval).text);
    json_set_string(json, "verdict", verdict_names[description->verdict]);
    json_set_string(json, "mode", task_mode_names[description->mode]);
    add_figures(json, preview);
    json_set(json, "columnsDropped", json_new_array());
    json_set(json, "columnsRetyped", json_new_array());
    json_set(json, "losses", json_new_array());

    const struct error *err = &preview->result.error;
    const char *why =
        arena_printf(&preview->arena, "%s%s%s", err->message, err->hint[0] != '\0' ? "; " : "", err->hint);
    bool is_declined = err->kind == ERROR_UNSUPPORTED || err->kind == ERROR_LIMIT || err->kind == ERROR_HELD;
    json_set_string(json, "declined", is_declined ? why : NULL);
    json_set_string(json, "error", err->kind != ERROR_NONE && !is_declined ? why : NULL);
    if (err->kind == ERROR_NONE)
        add_losses(json, preview);
    return json;
}

struct json *preview_run(const struct preview_setting *setting, struct plan_position position, struct error *err)
{
    struct preview preview = {.setting = setting};
    preview.description = plan_describe(setting->plan, position, DESCRIBE_SUMMARY, &preview.arena);
    preview.announced = plan_losses(setting->plan, position, &preview.arena);
    struct storage *storage = storage_open(&setting->plan->input.config->deep_storage, err);
    struct json *json = NULL;
    if (storage != NULL && read_rows(&preview, err)) {
        preview.task = plan_sample_task(position, &preview.result.error);
        if (preview.task != NULL)
            merge_inputs(&preview, storage);
        json = preview_to_json(&preview);
    }
    storage_close(storage);
    merge_result_free(&preview.result);
    row_list_free(&preview.rows);
    task_record_release(preview.task);
    arena_free(&preview.arena);
    return json;
}
