#include "compactor/merge/fetch.h"

#include "common/map.h"
#include "compactor/merge/prefetch.h"
#include "compactor/merge/schema_digest.h"

/* Of the room, what inputs may take that are open only to spare opening them again. */
#define OPEN_SHARE 0.25
/* Or so much with their rows, if that is all of them. They will then be open together anyway. */
#define ALL_OPEN_SHARE 0.8

enum {
    STEPS_IN_SCRATCH = 4,    /* which leaves most of it to the spilled rows */
    GUESSED_ROW_BYTES = 256, /* rows are weighed only once every header is known */
};

static int64_t add_capped(int64_t a, int64_t b)
{
    return b > INT64_MAX - a ? INT64_MAX : a + b;
}

static int64_t bytes_to_fetch(const struct merger *merger, size_t end)
{
    int64_t bytes = 0;
    for (size_t i = merger->fetched_count; i < end; i++) {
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

static int64_t bytes_to_keep_all(const struct merger *merger)
{
    return add_capped(bytes_to_fetch(merger, merger->input_count), transit_bytes(merger, 1));
}

/* Where inputs are fetched again, those that one step has at once get this much. */
static int64_t step_bytes(const struct merger *merger)
{
    return merger->request->limits.scratch_bytes / STEPS_IN_SCRATCH;
}

static int64_t largest_fetch_bytes(const struct merger *merger)
{
    int64_t bytes = 1;
    for (size_t i = 0; i < merger->input_count; i++)
        bytes = MAX_OF(bytes, merger->inputs[i].source->scratch_bytes);
    return bytes;
}

static bool must_fetch_again(const struct merger *merger)
{
    return bytes_to_keep_all(merger) > merger->request->limits.scratch_bytes &&
           compaction_spec_may_drop(&merger->request->spec) && largest_fetch_bytes(merger) <= step_bytes(merger);
}

bool fetch_check_room(const struct merger *merger, struct error *err)
{
    return must_fetch_again(merger) || merger_check_scratch(merger, bytes_to_keep_all(merger), err);
}

static bool removes_inputs(const struct merger *merger)
{
    return merger->fetches_again && !merger->spills_early;
}

size_t fetch_window(const struct merger *merger, size_t wanted)
{
    return removes_inputs(merger) ? (size_t)MIN_OF(step_bytes(merger) / largest_fetch_bytes(merger), (int64_t)wanted)
                                  : wanted;
}

struct fetcher {
    struct merger *merger;
    struct prefetch prefetch;
    size_t first;        /* of the inputs that are being fetched */
    int64_t spare_bytes; /* by how much a segment may pass the size in its payload */
    double room_bytes;   /* before any input was open; 0 if none is to stay so */
    double header_bytes; /* of the inputs so far, as is the next */
    double row_count;
    int64_t all_bytes;       /* of the inputs, by their payloads */
    int64_t kept_bytes;      /* of the inputs so far, in the columns that the config keeps */
    struct buffer *folders;  /* for each input */
    struct digest *headers;  /* likewise, once there is no room to keep them open */
    struct map seen_headers; /* of those */
};

static bool find_files(const struct fetcher *fetch, struct input *input, const char *scratch_folder,
                       struct buffer *folder, struct error *err)
{
    const struct merger *merger = fetch->merger;
    const struct merge_hooks *hooks = &merger->hooks;
    const struct merge_input *source = input->source;
    if (folder->size > 0)
        return true;
    if (source->folder != NULL) {
        buffer_add_text(folder, source->folder);
        return true;
    }
    if (hooks->fetch == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it has no folder, and nothing can fetch it");
    bool has_memory = merger->keeps_input_pages && !merger->fetches_again && !merger->spills_early;
    struct unpack_target target = {scratch_folder, add_capped(source->size_bytes, fetch->spare_bytes),
                                   has_memory ? &input->unzipped : NULL, source->size_bytes};
    return hooks->fetch(hooks->context, source->load_spec, target, folder, err);
}

static bool fetch_input(void *context, struct pool_item *item, struct error *err)
{
    const struct fetcher *fetch = context;
    size_t number = fetch->first + item->index;
    struct input *input = &fetch->merger->inputs[number];
    struct buffer *folder = &fetch->folders[number];
    char *scratch_folder = input_scratch_folder(fetch->merger, number);
    bool ok = find_files(fetch, input, scratch_folder, folder, err) || error_wrap(err, "segment %s", input->id);
    input->folder = buffer_text(folder);
    ok = ok && merger_open_input(fetch->merger, input, err);
    if (ok) {
        item->bytes = segment_reader_info(input->reader)->size_bytes;
        input->scratch_bytes =
            text_equal(input->folder, scratch_folder) && input->unzipped.count == 0 ? item->bytes : 0;
    }
    mem_free(scratch_folder);
    return ok;
}

static bool has_room_to_stay_open(const struct fetcher *fetch, size_t number)
{
    const struct merger *merger = fetch->merger;
    double seen_share = MIN_OF((double)(number + 1) / (double)merger->input_count,
                               (double)merger->progress.bytes_in / (double)MAX_OF(fetch->all_bytes, 1));
    return fetch->header_bytes <= fetch->room_bytes * OPEN_SHARE ||
           fetch->header_bytes + fetch->row_count * GUESSED_ROW_BYTES <=
               fetch->room_bytes * ALL_OPEN_SHARE * seen_share;
}

static bool must_stay_open(struct fetcher *fetch, size_t number)
{
    const struct input *input = &fetch->merger->inputs[number];
    if (!fetch->merger->spills_early) {
        fetch->header_bytes += (double)input->header_bytes;
        fetch->row_count += (double)input->row_count;
        if (has_room_to_stay_open(fetch, number))
            return true;
    }
    struct digest *header = &fetch->headers[number];
    *header = digest_of_header(input);
    if (map_get(&fetch->seen_headers, header->hex, sizeof header->hex) != NULL)
        return false;
    map_put(&fetch->seen_headers, header->hex, sizeof header->hex, header);
    return true;
}

/* The output schema may not be complete, so it goes by the config alone. */
static bool is_kept(const struct output_schema *schema, const struct column_schema *column)
{
    if (column->is_dimension ? schema->spec->dimensions_spec == NULL || schema->discovers
                             : schema->spec->metrics_spec == NULL)
        return true;
    for (size_t i = 0; i < output_schema_column_count(schema); i++) {
        const struct output_column *asked = output_schema_column(schema, i);
        if (text_equal(asked->schema.name, column->name) || text_equal(asked->aggregator.field, column->name))
            return true;
    }
    return text_equal(column->name, TIME_COLUMN);
}

/* Declines as soon as the inputs so far show that the spilled rows won't fit, which spares downloading the others. What
 * a filter leaves can't be told. */
static bool check_kept_bytes(struct fetcher *fetch, const struct segment_info *info, struct error *err)
{
    const struct merger *merger = fetch->merger;
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++)
        if (merger->schema.filter == NULL && is_kept(&merger->schema, &column->schema))
            fetch->kept_bytes += column->stored_bytes - column->unread_bytes;
    double kept_share = (double)fetch->kept_bytes / (double)MAX_OF(merger->progress.bytes_in, 1);
    double bytes = kept_share * (double)fetch->all_bytes + (double)step_bytes(merger);
    /* Early runs are a part of that, and so is the wave in the folder. */
    int64_t counted_bytes = merger->spills_early ? merger->scratch_used_bytes : 0;
    return merger_check_scratch(merger, (int64_t)MIN_OF(bytes, 0x1p62) - counted_bytes, err);
}

static bool may_route_by(const struct output_schema *schema, const char *name)
{
    const struct partition_rule *rule = &schema->partitions;
    bool may = schema->filter != NULL || rule->dimension_count == 0;
    for (size_t i = 0; i < rule->dimension_count; i++)
        may |= text_equal(rule->dimensions[i], name);
    return may;
}

/* Any other column is only sampled, a span at a time. */
static int64_t routing_bytes(const struct merger *merger, const struct column_info *column)
{
    int64_t most_bytes = may_route_by(&merger->schema, column->schema.name) ? INT64_MAX : merger_span_bytes(merger);
    return 2 * column->dictionary_bytes + MIN_OF(column->values_bytes, most_bytes);
}

static bool count_input(void *context, struct pool_item *item, struct error *err)
{
    struct fetcher *fetch = context;
    struct merger *merger = fetch->merger;
    size_t number = fetch->first + item->index;
    struct input *input = &merger->inputs[number];
    const struct segment_info *info = segment_reader_info(input->reader);
    input->folder = arena_strdup(&merger->arena, input->folder);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++)
        input->column_bytes = MAX_OF(input->column_bytes, routing_bytes(merger, column));
    merger->progress.bytes_in += info->size_bytes;
    merger_advance(merger, SHARE_OF_FETCH / (double)merger->input_count);

    input->stays_open = must_stay_open(fetch, number);
    if (input->stays_open)
        merger->headers[merger->header_count++] = *input;
    if (merger->fetches_again && !check_kept_bytes(fetch, info, err))
        return false;
    if (!merger_use_scratch(merger, input->scratch_bytes, err) || !fetch_leave_input(merger, input, err))
        return error_wrap(err, "segment %s", input->id);
    if (merger_room_bytes(merger) >= 0)
        return true;
    double rest_bytes = (double)(merger->input_count - number - 1) * (double)input->header_bytes;
    merger_lack_memory(merger, rest_bytes * (double)merger->header_count / (double)(number + 1), "opening the segments",
                       err);
    return false;
}

/* Returns how many inputs are fetched at once, and sets by how much each may pass its size. */
static size_t share_scratch(struct fetcher *fetch, size_t end)
{
    const struct merger *merger = fetch->merger;
    size_t window = fetch_window(merger, 2 * (size_t)prefetch_threads(merger));
    if (removes_inputs(merger)) {
        fetch->spare_bytes = step_bytes(merger) / (int64_t)window - largest_fetch_bytes(merger);
        return window;
    }
    int64_t spare_bytes = merger_spare_scratch(merger) - bytes_to_fetch(merger, end);
    while (window > 1 && transit_bytes(merger, window) > spare_bytes)
        window--;
    fetch->spare_bytes = MAX_OF(spare_bytes - transit_bytes(merger, window), 0) / (int64_t)window;
    return window;
}

struct fetcher *fetcher_new(struct merger *merger)
{
    size_t count = merger->input_count;
    merger->fetches_again = must_fetch_again(merger);
    merger->headers = arena_alloc(&merger->arena, count, sizeof *merger->headers);
    bool keeps_open = merger->request->limits.piece_rows == 0 && !merger->fetches_again;
    struct fetcher *fetch = mem_alloc(1, sizeof *fetch);
    fetch->merger = fetch->prefetch.merger = merger;
    fetch->room_bytes = keeps_open ? merger_room_bytes(merger) : 0;
    fetch->folders = fetch->prefetch.folders = mem_alloc(count, sizeof *fetch->folders);
    fetch->headers = mem_alloc(count, sizeof *fetch->headers);
    for (size_t i = 0; i < count; i++)
        fetch->all_bytes = add_capped(fetch->all_bytes, merger->inputs[i].source->size_bytes);
    return fetch;
}

void fetcher_free(struct fetcher *fetcher)
{
    prefetch_free(&fetcher->prefetch);
    for (size_t i = 0; i < fetcher->merger->input_count; i++)
        buffer_free(&fetcher->folders[i]);
    mem_free(fetcher->folders);
    mem_free(fetcher->headers);
    map_free(&fetcher->seen_headers);
    mem_free(fetcher);
}

bool fetch_ahead(struct fetcher *fetcher, size_t end, struct error *err)
{
    return prefetch_begin(&fetcher->prefetch, fetcher->merger->fetched_count, end, err);
}

bool fetch_inputs(struct fetcher *fetcher, size_t end, struct error *err)
{
    struct merger *merger = fetcher->merger;
    merger->progress.stage = MERGE_STAGE_FETCH;
    merger_advance(merger, 0);
    if (!prefetch_wait(&fetcher->prefetch, err))
        return false;
    fetcher->first = merger->fetched_count;
    const struct pool_stage stages[] = {{.run = fetch_input, .stats = &merger->stats[MERGE_STAGE_FETCH]},
                                        {.run = count_input, .ordered = true}};
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = fetcher,
        .item_count = end - fetcher->first,
        .window = share_scratch(fetcher, end),
    };
    bool has_more_threads = prefetch_threads(merger) > pool_threads(merger->pool);
    struct pool *pool = has_more_threads ? prefetch_pool(&fetcher->prefetch) : merger->pool;
    if (!merger_run_on(merger, pool, MERGE_STAGE_FETCH, &pipeline, err))
        return false;
    merger->fetched_count = end;
    int64_t bytes_in = MAX_OF(merger->progress.bytes_in, 1);
    merger->fetched_share =
        end < merger->input_count ? (double)bytes_in / (double)MAX_OF(fetcher->all_bytes, bytes_in) : 1;
    return true;
}

/* Its files are known by now, so it may take no more than they did. */
static bool fetch_again(struct merger *merger, struct input *input, struct error *err)
{
    const struct merge_input *source = input->source;
    int64_t transit = MAX_OF(source->scratch_bytes - source->size_bytes, 0);
    if (!merger_use_scratch(merger, input->removed_bytes + transit, err))
        return false;
    input->scratch_bytes = input->removed_bytes;
    input->removed_bytes = 0;
    struct buffer folder = {0};
    struct unpack_target target = {input->folder, .max_bytes = input->scratch_bytes};
    bool ok = merger->hooks.fetch(merger->hooks.context, source->load_spec, target, &folder, err);
    buffer_free(&folder);
    merger->scratch_used_bytes -= transit;
    return ok || error_wrap(err, "segment %s", input->id);
}

bool fetch_open_input(struct merger *merger, struct input *input, struct error *err)
{
    return (input->removed_bytes == 0 || fetch_again(merger, input, err)) && merger_open_input(merger, input, err);
}

bool fetch_leave_input(struct merger *merger, struct input *input, struct error *err)
{
    if (input->stays_open)
        return true;
    merger_close_input(merger, input);
    return !removes_inputs(merger) || merger_release_input(merger, input, err);
}

int64_t fetch_unzipped_bytes(const struct merger *merger)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < merger->input_count; i++)
        bytes += merger->inputs[i].unzipped.size_bytes;
    return bytes;
}

static bool move_to_scratch(void *context, struct pool_item *item, struct error *err)
{
    struct merger *merger = context;
    struct input *input = &merger->inputs[item->index];
    if (input->unzipped.count == 0)
        return true;
    merger_close_input(merger, input);
    if (!merger_use_scratch(merger, input->unzipped.size_bytes, err) ||
        !unzipped_files_write(&input->unzipped, input->folder, err))
        return error_wrap(err, "segment %s", input->id);
    input->scratch_bytes = input->unzipped.size_bytes;
    unzipped_files_free(&input->unzipped);
    return !input->stays_open || merger_open_input(merger, input, err);
}

bool fetch_move_to_scratch(struct merger *merger, struct error *err)
{
    const struct pool_stage stage = {.run = move_to_scratch};
    return pool_run(merger->pool, &(struct pipeline){&stage, 1, merger, .item_count = merger->input_count}, err);
}

bool fetch_release_inputs(struct merger *merger, struct error *err)
{
    for (size_t i = 0; i < merger->input_count; i++)
        if (!merger_release_input(merger, &merger->inputs[i], err))
            return false;
    return true;
}
