#include "compactor/merge/merger.h"

#include "common/text.h"
#include "segment/payload.h"

enum {
    MAX_INPUTS = 20000, /* each is mapped, and Linux allows a process 65,530 mappings by default */
    PROCESS_BYTES = 12 << 20,
    OPEN_INPUT_BYTES = 24 << 10,
    OPEN_COLUMN_BYTES = 1 << 10,
    THREAD_INPUT_BYTES = 256 << 10, /* less is merged in about the time that a thread takes to start and to wake */
};

static bool is_tombstone(const struct json *payload)
{
    return text_equal(json_get_string(json_get(payload, "loadSpec"), "type", NULL), "tombstone");
}

static bool check_input(const struct merger *merger, const struct input *input, const struct json *payload,
                        struct error *err)
{
    int64_t version = json_get_int64(payload, "binaryVersion", 9);
    if (version > 9)
        return error_set(err, ERROR_UNSUPPORTED, "it is in the v%d format, and only v9 is supported", (int)version);
    if (json_count(json_get(payload, "projections")) > 0)
        return error_set(err, ERROR_UNSUPPORTED, "it has projections, which are not supported");
    return storage_can_fetch(merger->job->storage, input->load_spec, err);
}

static bool add_input(struct merger *merger, const struct merge_input *given, const struct segment *segment,
                      struct error *err)
{
    struct buffer id = {0};
    segment_add_id(&id, merger->job->datasource, segment->interval, segment->version, segment->partition);
    struct input *input = &merger->inputs[merger->input_count++];
    *input = (struct input){.id = arena_strdup(&merger->arena, buffer_text(&id)),
                            .interval = segment->interval,
                            .load_spec = json_get(given->payload, "loadSpec"),
                            .size_bytes = MAX_OF(segment->size_bytes, 0),
                            .visible = given->visible,
                            .visible_count = given->visible_count};
    buffer_free(&id);
    return check_input(merger, input, given->payload, err) || error_wrap(err, "segment %s", input->id);
}

/* Without a segmentGranularity, Druid compacts each run of overlapping intervals on its own. */
static bool read_inputs(struct merger *merger, struct error *err)
{
    const struct merge_job *job = merger->job;
    bool has_granularity = json_get(json_get(job->task, "granularitySpec"), "segmentGranularity") != NULL;
    merger->inputs = arena_alloc(&merger->arena, job->input_count, sizeof *merger->inputs);
    for (size_t i = 0; i < job->input_count; i++) {
        struct segment segment;
        if (!payload_to_segment(job->inputs[i].payload, &merger->arena, &segment, err))
            return error_wrap(err, "segment %s", json_get_string(job->inputs[i].payload, "identifier", "with no id"));
        struct interval within = {MAX_OF(segment.interval.start_ms, job->interval.start_ms),
                                  MIN_OF(segment.interval.end_ms, job->interval.end_ms)};
        if (i > 0 && !has_granularity && !interval_overlaps(merger->span, within))
            return error_set(err, ERROR_UNSUPPORTED, "several time chunks in one task need a segmentGranularity");
        merger->span = i == 0 ? within : interval_umbrella(merger->span, within);
        if (!is_tombstone(job->inputs[i].payload) && !add_input(merger, &job->inputs[i], &segment, err))
            return false;
    }
    return true;
}

static bool is_local(const struct input *input)
{
    return text_equal(json_get_string(input->load_spec, "type", NULL), "local");
}

/* A local folder is read where it lies. */
static bool needs_scratch(const struct input *input)
{
    return !is_local(input) || text_ends_with(json_get_string(input->load_spec, "path", ""), ".zip");
}

static int64_t add_capped(int64_t a, int64_t b)
{
    return b > INT64_MAX - a ? INT64_MAX : a + b;
}

static int64_t fetched_bytes(const struct merger *merger)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++)
        bytes = add_capped(bytes, needs_scratch(&merger->inputs[i]) ? merger->inputs[i].size_bytes : 0);
    return bytes;
}

static bool check_scratch(const struct merger *merger, int64_t bytes, struct error *err)
{
    if (bytes <= merger->job->limits.scratch_bytes)
        return true;
    error_fill(err, ERROR_LIMIT, "the task needs %s of scratch space, and the limit is %s", text_bytes(bytes).text,
               text_bytes(merger->job->limits.scratch_bytes).text);
    return error_hint(err, "raise embedded.scratchSize");
}

bool merger_use_scratch(struct merger *merger, int64_t bytes, struct error *err)
{
    merger->scratch_used_bytes += bytes;
    return check_scratch(merger, merger->scratch_used_bytes, err);
}

bool merger_check_memory(const struct merger *merger, int64_t bytes, const char *what, struct error *err)
{
    if (bytes <= merger->job->limits.memory_bytes)
        return true;
    error_fill(err, ERROR_LIMIT, "%s needs about %s of memory, and the limit is %s", what, text_bytes(bytes).text,
               text_bytes(merger->job->limits.memory_bytes).text);
    return error_hint(err, "raise embedded.memory");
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

bool merger_prepare(struct merger *merger, const struct merge_job *job, struct error *err)
{
    *merger = (struct merger){.job = job, .span = job->interval};
    if (job->input_count > MAX_INPUTS)
        return error_set(err, ERROR_LIMIT, "the task has %zu segments, and the limit is %d", job->input_count,
                         MAX_INPUTS);
    return read_inputs(merger, err) && output_schema_read(&merger->schema, job->task, merger->span, err) &&
           check_scratch(merger, fetched_bytes(merger), err) && check_open_memory(merger, err);
}

struct input_fetch {
    struct merger *merger;
    int64_t spare_bytes; /* by how much a segment may pass the size in its payload */
};

static bool fetch_input(void *context, struct pool_item *item, struct error *err)
{
    const struct input_fetch *fetch = context;
    const struct merge_job *job = fetch->merger->job;
    struct input *input = &fetch->merger->inputs[item->index];
    char *scratch_folder = mem_printf("%s/in-%zu", job->scratch_folder, item->index);
    struct buffer folder = {0};
    int64_t max_bytes = add_capped(input->size_bytes, fetch->spare_bytes);
    if (storage_fetch(job->storage, input->load_spec, scratch_folder, max_bytes, &folder, err))
        input->reader = segment_reader_open(buffer_text(&folder), job->limits.memory_bytes, err);
    if (input->reader != NULL) {
        input->row_count = segment_reader_info(input->reader)->row_count;
        item->bytes = segment_reader_info(input->reader)->size_bytes;
        input->is_in_scratch = text_equal(buffer_text(&folder), scratch_folder);
    }
    buffer_free(&folder);
    free(scratch_folder);
    if (input->reader != NULL)
        return true;
    if (err->kind == ERROR_DENIED && err->hint[0] == '\0')
        error_add_hint(err, "let the user that runs tampd read Druid's segments");
    return error_wrap(err, "segment %s", input->id);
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
    if (merger->job->limits.threads != 0)
        return merger->job->limits.threads;
    int64_t bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct input *input = &merger->inputs[i];
        bytes = add_capped(bytes, is_local(input) ? input->size_bytes : MAX_OF(input->size_bytes, THREAD_INPUT_BYTES));
    }
    return (unsigned)MIN_OF(bytes / THREAD_INPUT_BYTES + 1, pool_usable_cpus());
}

bool merger_fetch(struct merger *merger, struct error *err)
{
    merger->pool = pool_new(choose_threads(merger));
    size_t window = 2 * (size_t)pool_threads(merger->pool);
    struct input_fetch fetch = {merger, (merger->job->limits.scratch_bytes - fetched_bytes(merger)) / (int64_t)window};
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
    if (merger->job->on_progress != NULL)
        merger->job->on_progress(merger->job->context, &merger->progress);
}
