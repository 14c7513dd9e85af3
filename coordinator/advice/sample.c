#include "coordinator/advice/sample.h"

#include "common/file.h"
#include "compactor/runner/embedded/embedded_merge.h"
#include "segment/file/reader.h"

#include <string.h>

/* Enough for dictionaries to weigh as they will in a whole segment, and merged in seconds. */
#define MAX_SAMPLE_BYTES INT64_C(200000000)
/* The least that a merge is taken to get through, until one has shown better. */
#define ASSUMED_BYTES_PER_MS 10000

/* The newest, whose columns are today's, among those that are not small and are most like what awaits compaction. */
static const struct advised_chunk *choose_chunk(const struct advice *advice)
{
    bool wants_fresh = advice->now.fresh_bytes > 0;
    int64_t mean_bytes = (wants_fresh ? advice->now.fresh_bytes : advice->now.bytes) / (int64_t)advice->chunks.count;
    const struct advised_chunk *chunk = &advice->chunks.items[advice->chunks.count - 1];
    while (chunk > advice->chunks.items && (wants_fresh ? chunk->fresh_bytes : chunk->bytes) < mean_bytes)
        chunk--;
    return chunk;
}

static bool check_time(struct sample *sample, int64_t needed_ms, struct error *err)
{
    sample->is_out_of_time = clock_monotonic_ms() + needed_ms >= sample->setting->deadline_at;
    return !sample->is_out_of_time || error_set(err, ERROR_LIMIT, "the time that --budget allows is used up");
}

static bool choose_inputs(struct sample *sample, struct row_list *rows, struct error *err)
{
    const struct trial_setting *setting = sample->setting;
    int64_t left_ms = MAX_OF(setting->deadline_at - clock_monotonic_ms(), 0);
    int64_t max_bytes = MIN_OF(MAX_SAMPLE_BYTES, left_ms * ASSUMED_BYTES_PER_MS), fresh_bytes = 0;
    struct visible_segments visible = visible_segments_build(rows);
    struct embedded_input *inputs = arena_alloc(&sample->arena, visible.count, sizeof *inputs);
    struct embedded_merge merge = {.datasource = sample->request.datasource,
                                   .interval = sample->request.interval,
                                   .inputs = inputs,
                                   .options = &setting->config->embedded};
    for (size_t i = 0; i < visible.count && sample->input_bytes < max_bytes && i < MERGE_MAX_INPUTS; i++) {
        const struct data_segment *segment = &visible.items[i].row->data;
        if (data_segment_is_tombstone(segment))
            continue;
        inputs[merge.input_count++] =
            (struct embedded_input){segment, visible.items[i].slices, visible.items[i].slice_count};
        sample->input_bytes += segment->segment.size_bytes;
        fresh_bytes += segment->state == NULL ? segment->segment.size_bytes : 0;
    }
    sample->is_fresh = 2 * fresh_bytes > sample->input_bytes;
    if (!check_time(sample, 0, err))
        return false;
    if (merge.input_count == 0)
        return error_set(err, ERROR_NOT_FOUND, "its segments in %s have gone", interval_format(merge.interval).text);
    return embedded_merge_request(&merge, &sample->arena, &sample->request, err);
}

static bool fetch_inputs(struct sample *sample, struct storage *storage, struct error *err)
{
    struct merge_request *request = &sample->request;
    struct merge_input *inputs = arena_copy(&sample->arena, request->inputs, request->input_count, sizeof *inputs);
    request->inputs = inputs;
    for (size_t i = 0; i < request->input_count; i++) {
        sample->setting->on_progress(sample->setting->context, "fetching", (double)i / (double)request->input_count);
        struct merge_input *input = &inputs[i];
        struct json *load_spec = json_parse_or_null(input->load_spec);
        struct buffer folder = {0};
        struct unpack_target target = {arena_printf(&sample->arena, "%s/input-%zu", sample->folder, i),
                                       .max_bytes = request->limits.scratch_bytes};
        bool ok = check_time(sample, 0, err) && storage_can_fetch(storage, load_spec, err) &&
                  storage_fetch(storage, load_spec, target, &folder, err);
        input->folder = arena_strdup(&sample->arena, buffer_text(&folder));
        input->load_spec = NULL;
        input->scratch_bytes = 0;
        buffer_free(&folder);
        json_free(load_spec);
        if (!ok)
            return !sample->is_out_of_time && error_wrap(err, "segment %s", input->id);
    }
    return true;
}

bool sample_open(struct sample *sample, const struct trial_setting *setting, const struct advice *advice,
                 struct error *err)
{
    *sample = (struct sample){.setting = setting};
    sample->folder = arena_printf(&sample->arena, "%s/sample", setting->scratch_folder);
    sample->request = (struct merge_request){advice->datasource, .interval = choose_chunk(advice)->interval};
    if (!check_time(sample, 0, err))
        return false;

    bool ok = false;
    struct row_list rows = {0};
    struct storage *storage = NULL;
    struct db *db = db_open(&setting->config->database, err);
    if (db == NULL ||
        !rows_read(db, &(struct row_query){advice->datasource, .interval = sample->request.interval}, &rows, err))
        goto out;
    storage = storage_open(&setting->config->deep_storage, err);
    if (storage == NULL || !choose_inputs(sample, &rows, err) || !file_make_folders(sample->folder, err))
        goto out;
    ok = fetch_inputs(sample, storage, err);
    /* The rows are about to go. */
    for (size_t i = 0; i < sample->request.input_count; i++) {
        struct merge_input *input = (struct merge_input *)&sample->request.inputs[i];
        input->visible = arena_copy(&sample->arena, input->visible, input->visible_count, sizeof *input->visible);
    }
out:
    storage_close(storage);
    row_list_free(&rows);
    db_close(db);
    return ok;
}

void sample_close(struct sample *sample)
{
    file_remove_tree(sample->folder, &(struct error){0});
    json_free(sample->dimensions);
    mem_free(sample->keys.items);
    arena_free(&sample->arena);
}

static bool add_key(struct sample *sample, const struct segment_reader *reader, const struct column_info *column,
                    struct error *err)
{
    size_t row_count = segment_reader_info(reader)->row_count;
    struct column_values values;
    if (!segment_read_rows(reader, column, 0, row_count, &values, err))
        return false;
    uint32_t *counts = mem_alloc(column->cardinality, sizeof *counts), top = 0;
    for (size_t row = 0; row < row_count; row++) {
        counts[values.ids[row]]++;
        top = MAX_OF(top, counts[values.ids[row]]);
    }
    *LIST_PUSH(&sample->keys) = (struct key_candidate){arena_strdup(&sample->arena, column->schema.name),
                                                       column->cardinality, (double)top / (double)row_count};
    mem_free(counts);
    column_values_free(&values);
    return true;
}

static int compare_keys(const void *left, const void *right)
{
    const struct key_candidate *a = left, *b = right;
    return a->cardinality != b->cardinality ? (a->cardinality > b->cardinality ? 1 : -1) : strcmp(a->name, b->name);
}

static void add_dimension(struct sample *sample, const struct column_schema *schema)
{
    static const char *const types[] = {
        [COLUMN_STRING] = "string", [COLUMN_LONG] = "long", [COLUMN_FLOAT] = "float", [COLUMN_DOUBLE] = "double"};
    if (schema->type == COLUMN_COMPLEX || schema->is_spatial) {
        json_free(sample->dimensions);
        sample->dimensions = NULL;
    }
    if (sample->dimensions == NULL)
        return;
    struct json *dimension = json_new_object();
    json_set_string(dimension, "type", schema->is_auto || schema->type == COLUMN_NESTED ? "auto" : types[schema->type]);
    json_set_string(dimension, "name", schema->name);
    json_append(sample->dimensions, dimension);
}

static bool look_at_columns(struct sample *sample, const char *folder, struct error *err)
{
    struct segment_reader *reader = segment_reader_open(folder, sample->request.limits.memory_bytes, err);
    if (reader == NULL)
        return false;
    const struct segment_info *info = segment_reader_info(reader);
    sample->is_rolled_up = json_get_bool(info->metadata, "rollup", false);
    sample->dimensions = json_new_array();
    bool ok = true;
    for (const struct column_info *column = info->columns; ok && column < info->columns + info->column_count;
         column++) {
        sample->has_json = sample->has_json || column_is_json(&column->schema);
        sample->has_complex = sample->has_complex || column->schema.type == COLUMN_COMPLEX;
        if (column->schema.is_dimension)
            add_dimension(sample, &column->schema);
        if (column->schema.is_dimension && column->schema.type == COLUMN_STRING && !column->is_multi_value &&
            column->cardinality > 1)
            ok = add_key(sample, reader, column, err);
    }
    mem_sort(sample->keys.items, sample->keys.count, sizeof *sample->keys.items, compare_keys);
    segment_reader_close(reader);
    return ok;
}

struct merge_run_context {
    struct sample *sample;
    const char *step;
};

/* Only the first output of the first merge is looked at, so the threads that call this share nothing. */
static struct json *discard(void *context, unsigned number, const char *folder, struct error *err)
{
    struct sample *sample = ((struct merge_run_context *)context)->sample;
    bool is_first = number == 0 && sample->longest_ms == 0;
    return !is_first || look_at_columns(sample, folder, err) ? json_new_object() : NULL;
}

static void pass_progress(void *context, const struct merge_progress *progress)
{
    const struct merge_run_context *run = context;
    run->sample->setting->on_progress(run->sample->setting->context, run->step, progress->fraction);
}

bool sample_merge(struct sample *sample, const char *step, const struct json *settings, struct merge_progress *totals,
                  struct error *err)
{
    struct merge_request request = sample->request;
    request.scratch_folder = arena_printf(&sample->arena, "%s/merge", sample->folder);
    if (!check_time(sample, sample->longest_ms, err) || !compaction_spec_read(settings, &request.spec, err) ||
        !file_make_folders(request.scratch_folder, err))
        return false;
    request.spec.has_segment_granularity = true;
    request.spec.segment_granularity = granularity_of_interval(request.interval);

    struct merge_run_context context = {sample, step};
    struct merge_result result;
    int64_t began_at = clock_monotonic_ms();
    bool ok =
        merge_run(&request, &(struct merge_hooks){&context, .take = discard, .on_progress = pass_progress}, &result);
    sample->longest_ms = MAX_OF(sample->longest_ms, clock_monotonic_ms() - began_at + 1);
    *totals = result.totals;
    if (!ok)
        *err = result.error;
    merge_result_free(&result);
    file_remove_tree(request.scratch_folder, &(struct error){0});
    return ok;
}
