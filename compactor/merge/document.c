#include "compactor/merge/document.h"

#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const resource_names[] = {[MERGE_RESOURCE_MEMORY] = "memory", [MERGE_RESOURCE_SCRATCH] = "scratch"};

static const char *const format_names[] = {FORMAT_CHOICE_NAMES};
static const char *const compression_names[] = {COMPRESSION_NAMES};

/* An int64_t in a struct. */
struct count_member {
    const char *key;
    size_t offset;
};

static const struct count_member progress_counts[] = {
    {"bytesIn", offsetof(struct merge_progress, bytes_in)},
    {"bytesOut", offsetof(struct merge_progress, bytes_out)},
    {"rowsIn", offsetof(struct merge_progress, rows_in)},
    {"rowsFiltered", offsetof(struct merge_progress, rows_filtered)},
    {"rowsCombined", offsetof(struct merge_progress, rows_combined)},
    {"rowsRetimed", offsetof(struct merge_progress, rows_retimed)},
    {"rowsOut", offsetof(struct merge_progress, rows_out)},
    {"segmentsOut", offsetof(struct merge_progress, segments_out)},
    {"spills", offsetof(struct merge_progress, spills)},
    {0},
};

static const struct count_member stage_counts[] = {
    {"items", offsetof(struct stage_stats, items)},    {"bytes", offsetof(struct stage_stats, bytes)},
    {"wallNs", offsetof(struct stage_stats, wall_ns)}, {"cpuNs", offsetof(struct stage_stats, cpu_ns)},
    {"waitNs", offsetof(struct stage_stats, wait_ns)}, {0},
};

static struct json *counts_to_json(const void *counts, const struct count_member *members)
{
    struct json *json = json_new_object();
    for (; members->key != NULL; members++)
        json_set_int64(json, members->key, *(const int64_t *)((const char *)counts + members->offset));
    return json;
}

static void counts_from_json(const struct json *json, void *counts, const struct count_member *members)
{
    for (; members->key != NULL; members++)
        *(int64_t *)((char *)counts + members->offset) = json_get_int64(json, members->key, 0);
}

static struct json *new_document(void)
{
    struct json *json = json_new_object();
    json_set_int64(json, "version", MERGE_DOCUMENT_VERSION);
    return json;
}

static bool check_version(const struct json *json, const char *what, struct error *err)
{
    int64_t version = json_get_int64(json, "version", 0);
    return version == MERGE_DOCUMENT_VERSION ||
           error_set(err, ERROR_UNSUPPORTED, "the merge's %s is of version %" PRId64 ", and this program reads %d",
                     what, version, MERGE_DOCUMENT_VERSION);
}

static struct json *input_to_json(const struct merge_input *input)
{
    struct json *json = json_new_object();
    json_set_string(json, "id", input->id);
    json_set_string(json, "folder", input->folder);
    json_set(json, "loadSpec", json_parse_or_null(input->load_spec));
    json_set_int64(json, "size", input->size_bytes);
    json_set_int64(json, "scratchSize", input->scratch_bytes);
    json_set_string(json, "interval", interval_format(input->interval).text);
    struct json *visible = json_set(json, "visible", json_new_array());
    for (size_t i = 0; i < input->visible_count; i++)
        json_append(visible, json_new_string(interval_format(input->visible[i]).text));
    return json;
}

struct json *merge_request_to_json(const struct merge_request *request)
{
    struct json *json = new_document();
    json_set_string(json, "dataSource", request->datasource);
    json_set_string(json, "interval", interval_format(request->interval).text);
    compaction_spec_write(&request->spec, json_set(json, "spec", json_new_object()));
    struct json *inputs = json_set(json, "inputs", json_new_array());
    for (size_t i = 0; i < request->input_count; i++)
        json_append(inputs, input_to_json(&request->inputs[i]));
    json_set_string(json, "segmentFormat", format_names[request->files.format]);
    json_set_string(json, "compression", compression_names[request->files.compression]);
    json_set_int64(json, "threads", request->limits.threads);
    json_set_int64(json, "memory", request->limits.memory_bytes);
    json_set_int64(json, "scratchSize", request->limits.scratch_bytes);
    json_set_int64(json, "pieceRows", request->limits.piece_rows);
    json_set_bool(json, "mustSpill", request->limits.must_spill);
    json_set_int64(json, "subtotalRows", request->subtotal_rows);
    json_set_string(json, "scratchFolder", request->scratch_folder);
    json_set_string(json, "outputFolder", request->output_folder);
    json_set_bool(json, "inspectOnly", request->inspect_only);
    return json;
}

static bool read_interval(const struct json *json, struct interval *interval, struct error *err)
{
    const char *text = json_is_string(json) ? json_text(json) : "";
    return interval_parse(text, strlen(text), interval, err);
}

static bool input_from_json(const struct json *json, struct arena *arena, struct merge_input *input, struct error *err)
{
    struct interval *visible = arena_alloc(arena, json_count(json_get(json, "visible")), sizeof *visible);
    *input = (struct merge_input){
        .id = json_get_string(json, "id", "with no id"),
        .folder = json_get_string(json, "folder", NULL),
        .load_spec = data_segment_load_spec(json_get(json, "loadSpec"), arena),
        .size_bytes = json_get_int64(json, "size", 0),
        .scratch_bytes = json_get_int64(json, "scratchSize", 0),
        .visible = visible,
    };
    if (!json_is_array(json_get(json, "visible")))
        return error_set(err, ERROR_CORRUPT, "it does not say where it is visible");
    JSON_EACH(interval, json_get(json, "visible")) {
        if (!read_interval(interval, &visible[input->visible_count++], err))
            return false;
    }
    return read_interval(json_get(json, "interval"), &input->interval, err);
}

static bool files_from_json(const struct json *json, struct file_options *files, struct error *err)
{
    int format = text_find(json_get_string(json, "segmentFormat", "auto"), format_names, COUNT_OF(format_names));
    int compression =
        text_find(json_get_string(json, "compression", "fast"), compression_names, COUNT_OF(compression_names));
    if (format < 0 || compression < 0)
        return error_set(err, ERROR_UNSUPPORTED, "the merge's request has an unknown segmentFormat or compression");
    *files = (struct file_options){(enum format_choice)format, (enum compression)compression};
    return true;
}

bool merge_request_from_json(const struct json *json, struct arena *arena, struct merge_request *request,
                             struct error *err)
{
    if (!check_version(json, "request", err))
        return false;
    struct merge_input *inputs = arena_alloc(arena, json_count(json_get(json, "inputs")), sizeof *inputs);
    *request = (struct merge_request){
        .datasource = json_get_string(json, "dataSource", NULL),
        .inputs = inputs,
        .limits.threads = (unsigned)json_get_int64(json, "threads", 0),
        .limits.memory_bytes = json_get_int64(json, "memory", 0),
        .limits.scratch_bytes = json_get_int64(json, "scratchSize", 0),
        .limits.piece_rows = json_get_int64(json, "pieceRows", 0),
        .limits.must_spill = json_get_bool(json, "mustSpill", false),
        .subtotal_rows = json_get_int64(json, "subtotalRows", 0),
        .scratch_folder = json_get_string(json, "scratchFolder", NULL),
        .output_folder = json_get_string(json, "outputFolder", NULL),
        .inspect_only = json_get_bool(json, "inspectOnly", false),
    };
    if (request->datasource == NULL || request->scratch_folder == NULL)
        return error_set(err, ERROR_CORRUPT, "the merge's request needs a dataSource and a scratchFolder");
    if (!files_from_json(json, &request->files, err))
        return false;
    JSON_EACH(entry, json_get(json, "inputs")) {
        struct merge_input *input = &inputs[request->input_count++];
        if (!input_from_json(entry, arena, input, err))
            return error_wrap(err, "segment %s", input->id);
    }
    return read_interval(json_get(json, "interval"), &request->interval, err) &&
           compaction_spec_read(json_get(json, "spec"), &request->spec, err);
}

struct json *merge_progress_to_json(const struct merge_progress *progress)
{
    struct json *json = counts_to_json(progress, progress_counts);
    json_set_string(json, "stage", merge_stage_name(progress->stage));
    json_set(json, "fraction", json_new_double(progress->fraction));
    struct json *stages = json_set(json, "stages", json_new_object());
    for (enum merge_stage stage = 0; stage < MERGE_STAGE_COUNT; stage++)
        json_set(stages, merge_stage_name(stage), counts_to_json(&progress->stages[stage], stage_counts));
    return json;
}

void merge_progress_from_json(const struct json *json, struct merge_progress *progress)
{
    *progress = (struct merge_progress){.fraction = json_get_double(json, "fraction", 0)};
    counts_from_json(json, progress, progress_counts);
    for (enum merge_stage stage = 0; stage < MERGE_STAGE_COUNT; stage++) {
        const char *name = merge_stage_name(stage);
        counts_from_json(json_get(json_get(json, "stages"), name), &progress->stages[stage], stage_counts);
        if (text_equal(json_get_string(json, "stage", NULL), name))
            progress->stage = stage;
    }
}

struct json *merge_result_to_json(const struct merge_result *result)
{
    struct json *json = new_document();
    if (result->error.kind != ERROR_NONE) {
        struct json *error = json_set(json, "error", json_new_object());
        json_set_string(error, "code", error_kind_name(result->error.kind));
        json_set_string(error, "message", result->error.message);
        json_set_string(error, "hint", result->error.hint);
        json_set_string(error, "hold", result->error.code);
        json_set_string(error, "lacking", resource_names[result->lacking]);
    }
    json_set(json, "totals", merge_progress_to_json(&result->totals));
    json_set(json, "segments", data_segment_list_to_json(&result->segments));
    json_set_bool(json, "changesLists", result->changes_lists);
    json_set_bool(json, "beginsRollup", result->begins_rollup);
    struct json *changes = json_set(json, "columnChanges", json_new_array());
    for (size_t i = 0; i < result->changes.count; i++) {
        struct json *change = json_new_object();
        json_set_string(change, "name", result->changes.items[i].name);
        json_set_string(change, "from", result->changes.items[i].from);
        json_set_string(change, "to", result->changes.items[i].to);
        json_append(changes, change);
    }
    return json;
}

bool merge_result_from_json(const struct json *json, struct merge_result *result, struct error *err)
{
    *result = (struct merge_result){0};
    if (!check_version(json, "result", err))
        return false;
    merge_progress_from_json(json_get(json, "totals"), &result->totals);
    result->changes_lists = json_get_bool(json, "changesLists", false);
    result->begins_rollup = json_get_bool(json, "beginsRollup", false);
    JSON_EACH(change, json_get(json, "columnChanges")) {
        *LIST_PUSH(&result->changes) = (struct column_change){mem_strdup(json_get_string(change, "name", "")),
                                                              mem_strdup(json_get_string(change, "from", "")),
                                                              mem_strdup(json_get_string(change, "to", NULL))};
    }
    const struct json *error = json_get(json, "error");
    if (error != NULL) {
        error_fill(&result->error, error_kind_parse(json_get_string(error, "code", "")), "%s",
                   json_get_string(error, "message", ""));
        error_add_hint(&result->error, "%s", json_get_string(error, "hint", ""));
        snprintf(result->error.code, sizeof result->error.code, "%s", json_get_string(error, "hold", ""));
        int lacking = text_find(json_get_string(error, "lacking", ""), resource_names, COUNT_OF(resource_names));
        result->lacking = lacking < 0 ? MERGE_RESOURCE_NONE : (enum merge_resource)lacking;
        return true;
    }
    return data_segment_list_read(json_get(json, "segments"), &result->segments, err);
}
