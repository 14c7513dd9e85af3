#include "compactor/merge/merger.h"

#include "common/file.h"
#include "common/pager.h"
#include "common/syncer.h"
#include "common/text.h"
#include "segment/file/container/container.h"
#include "segment/file/container/file_list.h"

#include <unistd.h>

enum {
    PROCESS_BYTES = 12 << 20,
    PROCESS_HEAP_BYTES = 2 << 20,           /* of those */
    LISTED_INPUT_BYTES = 3 << 10,           /* in the request */
    KEPT_HEAP_MIN_MEMORY_BYTES = 512 << 20, /* under a lower limit, its holes and the ends of huge pages would count */
    KEPT_HEAP_MIN_INPUT_BYTES = 4 << 20,
    OPEN_INPUT_BYTES = 24 << 10,
    SMALL_FILES_BYTES = 16 << 10, /* are part of that */
    OPEN_COLUMN_BYTES = 1280,
    SPANS_IN_MEMORY = 16,
    THREAD_INPUT_BYTES = 256 << 10, /* less is merged in about the time that a thread takes to start and to wake */
};

/* Of the memory beyond the process's own. What these two leave is for the pages of mapped files. */
#define ROOM_SHARE 0.86
#define BUFFER_SHARE 0.05
/* What the heap may really take, as the plan is on the safe side. One value of each of fifty files can map the rest. */
#define HEAP_SHARE 0.84
/* Less for each thread beyond two, down to a least share: all bring in mapped pages between two looks of the pager. */
#define THREAD_HEAP_SHARE 0.02
#define LEAST_HEAP_SHARE 0.6
/* Inputs of up to this share of the limit stay mapped: dropping pages interrupts every core. */
#define KEPT_INPUT_SHARE 0.2
/* Of the machine's memory. Larger inputs, once read, would push the spilled rows and the later inputs out of its cache.
 */
#define CACHED_INPUT_SHARE 0.25
/* On what a refusal asks for, as the work is cut differently at that limit. */
#define REFUSAL_MARGIN 1.1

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
                                                                   .lists_changed = &merger->lists_changed,
                                                                   .visible = source->visible,
                                                                   .visible_count = source->visible_count};
    }
    return true;
}

bool merger_prepare(struct merger *merger, const struct merge_request *request, const struct merge_hooks *hooks,
                    struct merge_result *result, struct error *err)
{
    *merger = (struct merger){.request = request,
                              .result = result,
                              .span = request->interval,
                              .scratch_mutex = PTHREAD_MUTEX_INITIALIZER,
                              .push_ended = PTHREAD_COND_INITIALIZER};
    if (hooks != NULL)
        merger->hooks = *hooks;
    if (request->input_count > MERGE_MAX_INPUTS)
        return error_set(err, ERROR_LIMIT, "the task has %zu segments, and the limit is %d", request->input_count,
                         MERGE_MAX_INPUTS);
    return read_inputs(merger, err) && output_schema_read(&merger->schema, &request->spec, merger->span, err) &&
           merger_check_memory(merger, OPEN_INPUT_BYTES, "opening the segments", err);
}

/* A download is worth a thread whatever its size. */
static unsigned choose_threads(const struct merger *merger)
{
    if (merger->request->limits.threads != 0)
        return merger->request->limits.threads;
    double bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct merge_input *source = merger->inputs[i].source;
        bytes += (double)MAX_OF(source->size_bytes, source->scratch_bytes > 0 ? THREAD_INPUT_BYTES : 0);
    }
    return (unsigned)MIN_OF(bytes / THREAD_INPUT_BYTES + 1, pool_usable_cpus());
}

static double shared_bytes(const struct merger *merger)
{
    return (double)(merger->request->limits.memory_bytes - PROCESS_BYTES);
}

void merger_start(struct merger *merger)
{
    double input_bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++)
        input_bytes += (double)merger->inputs[i].source->size_bytes;
    merger->keeps_input_pages = input_bytes <= KEPT_INPUT_SHARE * (double)merger->request->limits.memory_bytes;
    merger->uncaches_inputs =
        input_bytes > CACHED_INPUT_SHARE * (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    int64_t memory_bytes = merger->request->limits.memory_bytes;
    unsigned threads = choose_threads(merger);
    double heap_share = MAX_OF(HEAP_SHARE - THREAD_HEAP_SHARE * (MAX_OF(threads, 2) - 2), LEAST_HEAP_SHARE);
    merger->syncer = merger->hooks.will_be_synced ? syncer_new() : NULL;
    merger->pager = pager_new(merger->request->scratch_folder, memory_bytes,
                              PROCESS_HEAP_BYTES + (int64_t)(shared_bytes(merger) * heap_share));
    if (memory_bytes >= KEPT_HEAP_MIN_MEMORY_BYTES && input_bytes >= KEPT_HEAP_MIN_INPUT_BYTES)
        pager_keep_heap(merger->pager);
    merger->pool = pool_new(threads);
    merger_lend_to_buffers(merger, 0);
}

void merger_free(struct merger *merger)
{
    pool_free(merger->pool);
    for (size_t i = 0; i < merger->input_count; i++) {
        merger_close_input(merger, &merger->inputs[i]);
        unzipped_files_free(&merger->inputs[i].unzipped);
    }
    syncer_free(merger->syncer);
    pager_free(merger->pager);
    output_schema_free(&merger->schema);
    arena_free(&merger->arena);
}

bool merger_complete_schema(struct merger *merger, struct error *err)
{
    struct output_schema *schema = &merger->schema;
    output_schema_free(schema);
    if (!output_schema_read(schema, &merger->request->spec, merger->span, err) ||
        !output_schema_complete(schema, merger->headers, merger->header_count, err))
        return false;
    output_schema_choose_files(schema, merger->request->files, merger->headers, merger->header_count);
    schema->index_spec.pager = merger->pager;
    return true;
}

bool merger_run_on(struct merger *merger, struct pool *pool, enum merge_stage stage, const struct pipeline *pipeline,
                   struct error *err)
{
    merger->progress.stage = stage;
    merger_advance(merger, 0);
    bool ok = pool_run(pool, pipeline, err);
    memcpy(merger->progress.stages, merger->stats, sizeof merger->stats);
    return ok && pager_check(merger->pager, err);
}

bool merger_run(struct merger *merger, enum merge_stage stage, const struct pipeline *pipeline, struct error *err)
{
    return merger_run_on(merger, merger->pool, stage, pipeline, err);
}

void merger_advance(struct merger *merger, double share)
{
    merger->progress.fraction = MIN_OF(merger->progress.fraction + share, 1.0);
    if (merger->hooks.on_progress != NULL)
        merger->hooks.on_progress(merger->hooks.context, &merger->progress);
}

double merger_share_of_rows(const struct merger *merger, size_t row_count)
{
    return (double)row_count * merger->fetched_share /
           (double)(merger->progress.rows_in - merger->progress.rows_filtered);
}

size_t merger_piece_rows(const struct merger *merger)
{
    int64_t rows = merger->request->limits.piece_rows;
    return rows > 0 ? (size_t)MIN_OF(rows, INT32_MAX) : INT32_MAX;
}

int64_t merger_span_bytes(const struct merger *merger)
{
    return merger->request->limits.memory_bytes / SPANS_IN_MEMORY;
}

int64_t merger_segment_rows(const struct merger *merger)
{
    const struct partition_rule *rule = &merger->schema.partitions;
    return rule->kind == PARTITIONING_DYNAMIC ? rule->rows_per_segment : INT64_MAX;
}

int64_t merger_header_bytes(size_t column_count)
{
    return OPEN_INPUT_BYTES + (int64_t)column_count * OPEN_COLUMN_BYTES;
}

/* A touch of a column brings in the pages around it. With thousands of inputs that is more than the pager's share. And
 * where columns are tiny it is much of the file, which would take longer to drop again for each column than all else.
 */
static void count_open_bytes(struct merger *merger, struct input *input, const struct segment_info *info)
{
    int64_t bytes = merger_header_bytes(info->column_count);
    bool is_one_of_many = input->source != NULL && (double)merger->input_count * CONTAINER_FAULT_AROUND_BYTES >
                                                       BUFFER_SHARE * (double)merger->request->limits.memory_bytes;
    input->is_resident = info->size_bytes <= (input->source != NULL ? bytes : SMALL_FILES_BYTES);
    if (input->is_resident)
        bytes += MAX_OF(info->size_bytes - SMALL_FILES_BYTES, 0);
    else if (is_one_of_many)
        bytes += MIN_OF(info->size_bytes, CONTAINER_FAULT_AROUND_BYTES);
    input->header_bytes = bytes;
    merger->header_bytes += bytes;
}

bool merger_open_input(struct merger *merger, struct input *input, struct error *err)
{
    if (input->reader != NULL)
        return true;
    /* What the merge has written may be read into paged arrays. */
    const struct merge_limits *limits = &merger->request->limits;
    int64_t max_read_bytes = MAX_OF(limits->memory_bytes, input->source != NULL ? 0 : limits->scratch_bytes);
    input->reader = segment_reader_open_unzipped(input->unzipped.count > 0 ? &input->unzipped : NULL, input->folder,
                                                 max_read_bytes, err);
    if (input->reader == NULL)
        return error_wrap(err, "segment %s", input->id);
    const struct segment_info *info = segment_reader_info(input->reader);
    count_open_bytes(merger, input, info);
    for (size_t i = 0; i < info->mapping_count; i++) {
        if (input->is_resident)
            pager_count_kept(merger->pager, (int64_t)info->mappings[i].size);
        else
            pager_watch(merger->pager, info->mappings[i].data, info->mappings[i].size);
    }
    input->keeps_pages = input->is_resident || (input->source != NULL && merger->keeps_input_pages);
    if (!input->keeps_pages)
        segment_release_all_pages(input->reader);
    if (input->row_count != 0 && input->row_count != info->row_count)
        return error_set(err, ERROR_CORRUPT, "segment %s has %zu rows, but should have %zu", input->id, info->row_count,
                         input->row_count);
    input->row_count = info->row_count;
    return true;
}

void merger_close_input(struct merger *merger, struct input *input)
{
    if (input->reader == NULL)
        return;
    const struct segment_info *info = segment_reader_info(input->reader);
    for (size_t i = 0; i < info->mapping_count; i++) {
        if (input->is_resident)
            pager_count_kept(merger->pager, -(int64_t)info->mappings[i].size);
        else
            mapping_remove(info->mappings[i].data);
    }
    segment_reader_close(input->reader);
    input->reader = NULL;
    merger->header_bytes -= input->header_bytes;
}

static void uncache_folder(const char *folder)
{
    struct error ignored;
    struct file_list files = {0};
    file_list_read(folder, &files, &ignored);
    for (size_t i = 0; i < files.count; i++)
        file_uncache(files.items[i]);
    file_list_free(&files);
}

bool merger_release_input(struct merger *merger, struct input *input, struct error *err)
{
    bool was_read = input->reader != NULL && input->source != NULL;
    merger_close_input(merger, input);
    if (was_read && merger->uncaches_inputs && input->scratch_bytes == 0)
        uncache_folder(input->folder);
    int64_t fetched_bytes = input->scratch_bytes + input->unzipped.size_bytes;
    unzipped_files_free(&input->unzipped);
    if (fetched_bytes > 0 && !file_remove_tree(input->folder, err))
        return false;
    merger->scratch_used_bytes -= input->scratch_bytes;
    input->removed_bytes += fetched_bytes;
    input->scratch_bytes = 0;
    return true;
}

/* All that may lie there at once: the inputs, their rows spilled, and the outputs beside their zips. */
static double most_scratch_bytes(const struct merger *merger)
{
    double bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct merge_input *source = merger->inputs[i].source;
        bytes += (double)source->scratch_bytes + 3 * (double)source->size_bytes;
    }
    return bytes;
}

int64_t merger_spare_scratch(const struct merger *merger)
{
    return merger->request->limits.scratch_bytes - merger->scratch_used_bytes - file_blocks_bytes();
}

bool merger_check_scratch(const struct merger *merger, int64_t bytes, struct error *err)
{
    int64_t limit_bytes = merger->request->limits.scratch_bytes, spare_bytes = merger_spare_scratch(merger);
    if (bytes <= spare_bytes)
        return true;
    double enough_bytes = MAX_OF(most_scratch_bytes(merger), 2 * ((double)(limit_bytes - spare_bytes) + (double)bytes));
    merger->result->lacking = MERGE_RESOURCE_SCRATCH;
    return error_set(err, ERROR_LIMIT, "the task needs up to %s of scratch space, and the limit is %s",
                     text_bytes_like((int64_t)MIN_OF(enough_bytes, 0x1p62), limit_bytes).text,
                     text_bytes_like(limit_bytes, limit_bytes).text);
}

bool merger_use_scratch(struct merger *merger, int64_t bytes, struct error *err)
{
    pthread_mutex_lock(&merger->scratch_mutex);
    while (merger->is_pushing && bytes > merger_spare_scratch(merger))
        pthread_cond_wait(&merger->push_ended, &merger->scratch_mutex);
    bool ok = merger_check_scratch(merger, bytes, err);
    if (ok)
        merger->scratch_used_bytes += bytes;
    pthread_mutex_unlock(&merger->scratch_mutex);
    return ok;
}

bool merger_await_scratch(struct merger *merger, int64_t bytes, struct error *err)
{
    if (!merger_use_scratch(merger, bytes, err))
        return false;
    merger->scratch_used_bytes -= bytes;
    return true;
}

void merger_begin_push(struct merger *merger)
{
    pthread_mutex_lock(&merger->scratch_mutex);
    merger->is_pushing = true;
    pthread_mutex_unlock(&merger->scratch_mutex);
}

void merger_end_push(struct merger *merger, int64_t bytes)
{
    pthread_mutex_lock(&merger->scratch_mutex);
    merger->scratch_used_bytes -= bytes;
    merger->is_pushing = false;
    pthread_cond_broadcast(&merger->push_ended);
    pthread_mutex_unlock(&merger->scratch_mutex);
}

static double held_bytes(const struct merger *merger)
{
    return (double)merger->input_count * LISTED_INPUT_BYTES + (double)(merger->header_bytes + merger->unzipped_bytes);
}

double merger_room_bytes(const struct merger *merger)
{
    return shared_bytes(merger) * ROOM_SHARE - held_bytes(merger);
}

void merger_lack_memory(const struct merger *merger, double bytes, const char *what, struct error *err)
{
    int64_t limit_bytes = merger->request->limits.memory_bytes;
    double enough_bytes = PROCESS_BYTES + (held_bytes(merger) + bytes) / ROOM_SHARE * REFUSAL_MARGIN;
    merger->result->lacking = MERGE_RESOURCE_MEMORY;
    error_fill(err, ERROR_LIMIT, "%s needs about %s of memory, and the limit is %s", what,
               text_bytes_like((int64_t)MIN_OF(enough_bytes, 0x1p62), limit_bytes).text,
               text_bytes_like(limit_bytes, limit_bytes).text);
}

bool merger_check_memory(const struct merger *merger, double bytes, const char *what, struct error *err)
{
    if (bytes <= merger_room_bytes(merger))
        return true;
    merger_lack_memory(merger, bytes, what, err);
    return false;
}

void merger_lend_to_buffers(struct merger *merger, double bytes)
{
    pager_allow(merger->pager, (int64_t)(shared_bytes(merger) * BUFFER_SHARE + bytes));
}
