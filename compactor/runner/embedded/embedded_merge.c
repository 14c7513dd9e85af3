#include "compactor/runner/embedded/embedded_merge.h"

#include "common/map.h"
#include "common/text.h"
#include "segment/file/container/container.h"
#include "segment/file/schema_payload.h"

#include <pthread.h>
#include <string.h>

struct embedded_merge embedded_merge_of_task(const struct task_record *task, const struct visible_segments *visible,
                                             struct arena *arena)
{
    struct embedded_input *inputs = arena_alloc(arena, task->input_count, sizeof *inputs);
    struct embedded_merge merge = {
        .task_id = task->id, .datasource = task->datasource, .interval = task->interval, .inputs = inputs};
    for (size_t i = 0; i < task->input_count; i++) {
        if (!task->inputs[i].rewritten)
            continue;
        const struct visible_segment *found = visible_segments_find(visible, &task->inputs[i]);
        inputs[merge.input_count++] = (struct embedded_input){&found->row->data, found->slices, found->slice_count};
    }
    return merge;
}

/* A key that a newer Druid has added may say how the files are to be read, and the outputs would lose it. */
static bool check_other_keys(const struct data_segment *segment, struct error *err)
{
    struct json *others = json_parse_or_null(segment->other_keys);
    bool ok = true;
    for (const struct json *member = json_first(others); ok && member != NULL; member = json_next(member)) {
        bool is_empty = (json_is_array(member) || json_is_object(member)) && json_first(member) == NULL;
        if (!json_is_null(member) && !is_empty && strcmp(json_key(member), "indexingStateFingerprint") != 0)
            ok = error_set(err, ERROR_UNSUPPORTED, "its payload has the key \"%.80s\", which is not known",
                           json_key(member));
    }
    json_free(others);
    return ok;
}

static bool check_descriptor(const struct data_segment *segment, struct error *err)
{
    /* The merge would take it for a tombstone, and hide its rows unread. */
    if (segment->load_spec == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it has no loadSpec");
    return segment->binary_version <= container_v9.binary_version ||
           container_format_find(segment->binary_version, err) != NULL;
}

/* A local folder is read where it lies, and a local zip is unpacked from there. Any other zip is downloaded first. */
static int64_t scratch_to_fetch(const struct json *load_spec, int64_t size_bytes)
{
    if (text_equal(json_get_string(load_spec, "type", NULL), "local"))
        return text_ends_with(json_get_string(load_spec, "path", ""), ".zip") ? MAX_OF(size_bytes, 1) : 0;
    bool is_zip = text_ends_with(json_get_string(load_spec, "key", ""), ".zip");
    return MAX_OF(is_zip ? 2 * MIN_OF(size_bytes, INT64_MAX / 2) : size_bytes, 1);
}

static bool make_input(const char *datasource, const struct embedded_input *given, struct arena *arena,
                       struct merge_input *input, struct error *err)
{
    struct data_segment segment = *given->segment;
    segment.datasource = datasource;
    *input = (struct merge_input){.id = data_segment_id(&segment, arena),
                                  .interval = segment.segment.interval,
                                  .visible = given->visible,
                                  .visible_count = given->visible_count};
    struct json *load_spec = json_parse_or_null(segment.load_spec);
    bool is_tombstone = text_equal(json_get_string(load_spec, "type", NULL), "tombstone");
    if (!is_tombstone) {
        input->load_spec = segment.load_spec;
        input->size_bytes = MAX_OF(segment.segment.size_bytes, 0);
        input->scratch_bytes = scratch_to_fetch(load_spec, input->size_bytes);
    }
    json_free(load_spec);
    return is_tombstone || (check_descriptor(&segment, err) && check_other_keys(&segment, err)) ||
           error_wrap(err, "segment %s", input->id);
}

bool embedded_merge_request(const struct embedded_merge *merge, struct arena *arena, struct merge_request *request,
                            struct error *err)
{
    const struct embedded_options *options = merge->options;
    struct merge_input *inputs = arena_alloc(arena, merge->input_count, sizeof *inputs);
    *request = (struct merge_request){
        .datasource = merge->datasource,
        .interval = merge->interval,
        .inputs = inputs,
        .input_count = merge->input_count,
        .limits = {options->threads, options->memory_bytes, .scratch_bytes = options->scratch_bytes},
        .files = options->files,
        .scratch_folder = merge->scratch_folder,
        .inspect_only = merge->inspect_only,
    };
    for (size_t i = 0; i < merge->input_count; i++)
        if (!make_input(merge->datasource, &merge->inputs[i], arena, &inputs[i], err))
            return false;
    return compaction_spec_read(merge->task, &request->spec, err);
}

struct transfer_context {
    const struct merge_transfer *transfer;
    const char *datasource;
    struct archive_options zipping;

    pthread_mutex_t mutex; /* guards the rest, since outputs are pushed side by side */
    struct arena arena;
    struct map schemas; /* by the text of the loadSpec */
};

static bool fetch(void *context, const char *load_spec, struct unpack_target target, struct buffer *folder,
                  struct error *err)
{
    const struct merge_transfer *transfer = ((const struct transfer_context *)context)->transfer;
    struct json *json = json_parse_or_null(load_spec);
    bool ok = storage_fetch(transfer->storage, json, target, folder, err);
    json_free(json);
    return ok;
}

static struct json *push(void *context, unsigned number, const char *folder, struct error *err)
{
    struct transfer_context *to = context;
    if (to->transfer->task_id == NULL)
        return json_new_object();
    /* From the files, as Druid's own tasks do, and before they are moved away. */
    char *schema = schema_payload_read(folder, err);
    if (schema == NULL)
        return NULL;
    struct json *load_spec =
        storage_push(to->transfer->storage, to->datasource, to->transfer->task_id, number, folder, to->zipping, err);
    if (load_spec != NULL) {
        pthread_mutex_lock(&to->mutex);
        const char *key = data_segment_load_spec(load_spec, &to->arena);
        map_put(&to->schemas, key, strlen(key), arena_strdup(&to->arena, schema));
        pthread_mutex_unlock(&to->mutex);
    }
    mem_free(schema);
    return load_spec;
}

static void attach_schemas(const struct map *schemas, struct data_segment_list *outputs)
{
    for (struct data_segment *output = outputs->items; output < outputs->items + outputs->count; output++)
        output->schema = arena_strdup(&outputs->arena, map_get(schemas, output->load_spec, strlen(output->load_spec)));
}

static void pass_progress(void *context, const struct merge_progress *progress)
{
    const struct merge_transfer *transfer = ((const struct transfer_context *)context)->transfer;
    if (transfer->on_progress != NULL)
        transfer->on_progress(transfer->context, progress);
}

static void name_settings(struct merge_result *result)
{
    struct error *err = &result->error;
    char hint[sizeof err->hint];
    memcpy(hint, err->hint, sizeof hint);
    if (result->lacking != MERGE_RESOURCE_NONE)
        error_add_hint(err, "raise embedded.%s%s%s",
                       result->lacking == MERGE_RESOURCE_MEMORY ? "memory" : "scratchSize",
                       hint[0] != '\0' ? ", or " : "", hint);
    else if (err->kind == ERROR_DENIED && hint[0] == '\0' && result->totals.stage == MERGE_STAGE_FETCH)
        error_add_hint(err, "let the user that runs tampd read Druid's segments");
}

bool embedded_merge_run(const struct merge_request *request, const struct merge_transfer *transfer,
                        struct merge_result *result)
{
    *result = (struct merge_result){0};
    for (size_t i = 0; i < request->input_count; i++) {
        const struct merge_input *input = &request->inputs[i];
        struct json *load_spec = json_parse_or_null(input->load_spec);
        bool can_fetch = load_spec == NULL || storage_can_fetch(transfer->storage, load_spec, &result->error);
        json_free(load_spec);
        if (!can_fetch)
            return error_wrap(&result->error, "segment %s", input->id);
    }
    if (transfer->location != NULL && !storage_check_location(transfer->location, &result->error))
        return false;
    struct transfer_context context = {transfer,
                                       request->datasource,
                                       {request->files.compression, .threads = request->limits.threads},
                                       .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct merge_hooks hooks = {.context = &context,
                                .fetch = fetch,
                                .take = push,
                                .fetch_waits = storage_options_of(transfer->storage)->type == STORAGE_S3,
                                .take_zips = transfer->zips_in_scratch,
                                .will_be_synced = transfer->will_be_synced,
                                .on_progress = pass_progress};
    bool ok = merge_run(request, &hooks, result);
    if (ok)
        attach_schemas(&context.schemas, &result->segments);
    else
        name_settings(result);
    map_free(&context.schemas);
    arena_free(&context.arena);
    return ok;
}
