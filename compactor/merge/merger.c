#include "compactor/merge/merger.h"

#include "common/text.h"

enum {
    PROCESS_BYTES = 12 << 20,
    OPEN_INPUT_BYTES = 24 << 10,
    OPEN_COLUMN_BYTES = 1 << 10,
    THREAD_INPUT_BYTES = 256 << 10, /* less is merged in about the time that a thread takes to start and to wake */
};

/* Without a segmentGranularity, Druid compacts each run of overlapping intervals on its own. */
static bool read_inputs(struct merger *merger, struct error *err)
{
    const struct merge_request *request = merger->request;
    merger->inputs = arena_alloc(&merger->arena, request->input_count, sizeof *merger->inputs);
    for (size_t i = 0; i < request->input_count; i++) {
        const struct merge_input *source = &request->inputs[i];
        struct interval within = {MAX_OF(source->interval.start_ms, request->interval.start_ms),
                                  MIN_OF(source->interval.end_ms, request->interval.end_ms)};
        if (i > 0 && !request->spec.has_segment_granularity && !interval_overlaps(merger->span, within))
            return error_set(err, ERROR_UNSUPPORTED, "several time chunks in one task need a segmentGranularity");
        merger->span = i == 0 ? within : interval_umbrella(merger->span, within);
        if (source->folder != NULL || source->load_spec != NULL)
            merger->inputs[merger->input_count++] = (struct input){.id = source->id,
                                                                   .interval = source->interval,
                                                                   .source = source,
                                                                   .visible = source->visible,
                                                                   .visible_count = source->visible_count};
    }
    return true;
}

static int64_t add_capped(int64_t a, int64_t b)
{
    return b > INT64_MAX - a ? INT64_MAX : a + b;
}

static int64_t fetched_bytes(const struct merger *merger)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct merge_input *source = merger->inputs[i].source;
        bytes = add_capped(bytes, MIN_OF(source->size_bytes, source->scratch_bytes));
    }
    return bytes;
}

/* What the `count` inputs that are fetched at once may take beyond their files, as a zip does until it is unpacked. */
static int64_t transit_bytes(const struct merger *merger, size_t count)
{
    int64_t most_bytes = 0, all_bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct merge_input *source = merger->inputs[i].source;
        int64_t bytes = MAX_OF(source->scratch_bytes - source->size_bytes, 0);
        most_bytes = MAX_OF(most_bytes, bytes);
        all_bytes = add_capped(all_bytes, bytes);
    }
    return most_bytes > all_bytes / (int64_t)count ? all_bytes : most_bytes * (int64_t)count;
}

static bool check_scratch(const struct merger *merger, int64_t bytes, struct error *err)
{
    int64_t limit_bytes = merger->request->limits.scratch_bytes;
    if (bytes <= limit_bytes)
        return true;
    merger->result->lacking = MERGE_RESOURCE_SCRATCH;
    return error_set(err, ERROR_LIMIT, "the task needs %s of scratch space, and the limit is %s",
                     text_bytes_like(bytes, limit_bytes).text, text_bytes_like(limit_bytes, limit_bytes).text);
}

bool merger_use_scratch(struct merger *merger, int64_t bytes, struct error *err)
{
    merger->scratch_used_bytes += bytes;
    return check_scratch(merger, merger->scratch_used_bytes, err);
}

bool merger_check_memory(const struct merger *merger, int64_t bytes, const char *what, struct error *err)
{
    int64_t limit_bytes = merger->request->limits.memory_bytes;
    if (bytes <= limit_bytes)
        return true;
    merger->result->lacking = MERGE_RESOURCE_MEMORY;
    return error_set(err, ERROR_LIMIT, "%s needs about %s of memory, and the limit is %s", what,
                     text_bytes_like(bytes, limit_bytes).text, text_bytes_like(limit_bytes, limit_bytes).text);
}

int64_t merger_fixed_bytes(const struct merger *merger, int64_t row_count)
{
    return PROCESS_BYTES + (int64_t)merger->input_count * OPEN_INPUT_BYTES +
           merger->open_column_count * OPEN_COLUMN_BYTES + row_count * (int64_t)sizeof(uint32_t);
}

static bool check_open_memory(const struct merger *merger, struct error *err)
{
    return merger_check_memory(merger, merger_fixed_bytes(merger, 0), "opening the segments", err);
}

bool merger_prepare(struct merger *merger, const struct merge_request *request, const struct merge_hooks *hooks,
                    struct merge_result *result, struct error *err)
{
    *merger = (struct merger){.request = request, .result = result, .span = request->interval};
    if (hooks != NULL)
        merger->hooks = *hooks;
    if (request->input_count > MERGE_MAX_INPUTS)
        return error_set(err, ERROR_LIMIT, "the task has %zu segments, and the limit is %d", request->input_count,
                         MERGE_MAX_INPUTS);
    return read_inputs(merger, err) && output_schema_read(&merger->schema, &request->spec, merger->span, err) &&
           check_scratch(merger, add_capped(fetched_bytes(merger), transit_bytes(merger, 1)), err) &&
           check_open_memory(merger, err);
}

struct input_fetch {
    struct merger *merger;
    int64_t spare_bytes; /* by how much a segment may pass the size in its payload */
};

static bool find_files(const struct input_fetch *fetch, const struct merge_input *source, const char *scratch_folder,
                       struct buffer *folder, struct error *err)
{
    const struct merge_hooks *hooks = &fetch->merger->hooks;
    if (source->folder != NULL) {
        buffer_add_text(folder, source->folder);
        return true;
    }
    if (hooks->fetch == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it has no folder, and nothing can fetch it");
    return hooks->fetch(hooks->context, source->load_spec, scratch_folder,
                        add_capped(source->size_bytes, fetch->spare_bytes), folder, err);
}

static bool fetch_input(void *context, struct pool_item *item, struct error *err)
{
    const struct input_fetch *fetch = context;
    const struct merge_request *request = fetch->merger->request;
    struct input *input = &fetch->merger->inputs[item->index];
    char *scratch_folder = mem_printf("%s/in-%zu", request->scratch_folder, item->index);
    struct buffer folder = {0};
    if (find_files(fetch, input->source, scratch_folder, &folder, err))
        input->reader = segment_reader_open(buffer_text(&folder), request->limits.memory_bytes, err);
    if (input->reader != NULL) {
        input->row_count = segment_reader_info(input->reader)->row_count;
        item->bytes = segment_reader_info(input->reader)->size_bytes;
        input->is_in_scratch = text_equal(buffer_text(&folder), scratch_folder);
    }
    buffer_free(&folder);
    free(scratch_folder);
    return input->reader != NULL || error_wrap(err, "segment %s", input->id);
}

static bool count_input(void *context, struct pool_item *item, struct error *err)
{
    struct merger *merger = ((struct input_fetch *)context)->merger;
    const struct input *input = &merger->inputs[item->index];
    const struct segment_info *info = segment_reader_info(input->reader);
    merger->progress.bytes_in += info->size_bytes;
    merger->open_column_count += (int64_t)info->column_count;
    merger_advance(merger, SHARE_OF_FETCH / (double)merger->input_count);
    if (!merger_use_scratch(merger, input->is_in_scratch ? info->size_bytes : 0, err))
        return error_wrap(err, "segment %s", input->id);
    return check_open_memory(merger, err);
}

/* A download is worth a thread whatever its size. */
static unsigned choose_threads(const struct merger *merger)
{
    if (merger->request->limits.threads != 0)
        return merger->request->limits.threads;
    int64_t bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct merge_input *source = merger->inputs[i].source;
        bytes = add_capped(bytes, MAX_OF(source->size_bytes, source->scratch_bytes > 0 ? THREAD_INPUT_BYTES : 0));
    }
    return (unsigned)MIN_OF(bytes / THREAD_INPUT_BYTES + 1, pool_usable_cpus());
}

bool merger_fetch(struct merger *merger, struct error *err)
{
    merger->pool = pool_new(choose_threads(merger));
    size_t window = 2 * (size_t)pool_threads(merger->pool);
    int64_t spare_bytes = merger->request->limits.scratch_bytes - fetched_bytes(merger);
    while (transit_bytes(merger, window) > spare_bytes)
        window--;
    struct input_fetch fetch = {merger, (spare_bytes - transit_bytes(merger, window)) / (int64_t)window};
    const struct pool_stage stages[] = {{.run = fetch_input, .stats = &merger->stats[MERGE_STAGE_FETCH]},
                                        {.run = count_input, .ordered = true}};
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = &fetch,
        .item_count = merger->input_count,
        .window = window,
    };
    return merger_run(merger, MERGE_STAGE_FETCH, &pipeline, err);
}

void merger_free(struct merger *merger)
{
    pool_free(merger->pool);
    for (size_t i = 0; i < merger->input_count; i++)
        segment_reader_close(merger->inputs[i].reader);
    output_schema_free(&merger->schema);
    arena_free(&merger->arena);
}

bool merger_run(struct merger *merger, enum merge_stage stage, const struct pipeline *pipeline, struct error *err)
{
    merger->progress.stage = stage;
    merger_advance(merger, 0);
    bool ok = pool_run(merger->pool, pipeline, err);
    memcpy(merger->progress.stages, merger->stats, sizeof merger->stats);
    return ok;
}

void merger_advance(struct merger *merger, double share)
{
    merger->progress.fraction = MIN_OF(merger->progress.fraction + share, 1.0);
    if (merger->hooks.on_progress != NULL)
        merger->hooks.on_progress(merger->hooks.context, &merger->progress);
}
