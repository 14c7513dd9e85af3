#include "compactor/merge/fetch.h"

#include "common/map.h"
#include "common/text.h"
#include "compactor/merge/auto_dimension.h"

/* Of the room, what inputs may take that are open only to spare opening them again. */
#define OPEN_SHARE 0.25

enum {
    STEPS_IN_SCRATCH = 4 /* which leaves most of it to the spilled rows */
};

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

static int64_t bytes_to_keep_all(const struct merger *merger)
{
    return add_capped(fetched_bytes(merger), transit_bytes(merger, 1));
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

size_t fetch_window(const struct merger *merger, size_t wanted)
{
    return merger->fetches_again ? (size_t)MIN_OF(step_bytes(merger) / largest_fetch_bytes(merger), (int64_t)wanted)
                                 : wanted;
}

struct input_fetch {
    struct merger *merger;
    int64_t spare_bytes;     /* by how much a segment may pass the size in its payload */
    double left_open_bytes;  /* of the share for open inputs */
    int64_t all_bytes;       /* of the inputs, by their payloads */
    int64_t kept_bytes;      /* of the inputs so far, in the columns that the config keeps */
    struct buffer *folders;  /* for each input */
    struct digest *headers;  /* likewise, once that share is spent */
    struct map seen_headers; /* of those */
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
    struct input *input = &fetch->merger->inputs[item->index];
    struct buffer *folder = &fetch->folders[item->index];
    char *scratch_folder = mem_printf("%s/in-%zu", fetch->merger->request->scratch_folder, item->index);
    bool ok = find_files(fetch, input->source, scratch_folder, folder, err) || error_wrap(err, "segment %s", input->id);
    input->folder = buffer_text(folder);
    ok = ok && merger_open_input(fetch->merger, input, err);
    if (ok) {
        item->bytes = segment_reader_info(input->reader)->size_bytes;
        input->scratch_bytes = text_equal(input->folder, scratch_folder) ? item->bytes : 0;
    }
    mem_free(scratch_folder);
    return ok;
}

static void add_json(struct buffer *text, const struct json *json)
{
    char *printed = json != NULL ? json_print(json) : NULL;
    buffer_printf(text, "%s\n", printed != NULL ? printed : "");
    mem_free(printed);
}

/* All that the output schema may take from an input. */
static struct digest digest_header(const struct input *input)
{
    const struct segment_info *info = segment_reader_info(input->reader);
    struct buffer text = {0};
    buffer_printf(&text, "%s %p\n", interval_format(input->interval).text, (const void *)info->format);
    add_json(&text, info->metadata);
    for (size_t i = 0; i < info->projection_count; i++)
        add_json(&text, info->projections[i].schema);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++) {
        const struct column_schema *schema = &column->schema;
        const char *texts[] = {schema->name, column->query_type != NULL ? column->query_type : "",
                               column->unsupported != NULL ? column->unsupported : column_type_name(schema)};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            buffer_add(&text, texts[i], strlen(texts[i]) + 1);
        const unsigned flags[] = {schema->is_dimension,
                                  schema->is_auto,
                                  schema->is_cast,
                                  schema->has_bitmaps,
                                  schema->is_spatial,
                                  schema->logical_type,
                                  schema->is_variant,
                                  schema->has_old_spelling,
                                  schema->has_format,
                                  schema->format.stated_since,
                                  schema->format.lacks_documents,
                                  column->is_null_only,
                                  column->is_multi_value,
                                  column_holds_only_nulls(column)};
        buffer_add(&text, flags, sizeof flags);
    }
    struct digest digest = text_sha256(text.data, text.size);
    buffer_free(&text);
    return digest;
}

static bool must_stay_open(struct input_fetch *fetch, size_t number)
{
    const struct input *input = &fetch->merger->inputs[number];
    fetch->left_open_bytes -= (double)input->header_bytes;
    if (fetch->left_open_bytes >= 0)
        return true;
    struct digest *header = &fetch->headers[number];
    *header = digest_header(input);
    if (map_get(&fetch->seen_headers, header->hex, sizeof header->hex) != NULL)
        return false;
    map_put(&fetch->seen_headers, header->hex, sizeof header->hex, header);
    return true;
}

/* Before the output schema is complete, so it goes by the config alone. */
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
static bool check_kept_bytes(struct input_fetch *fetch, const struct segment_info *info, struct error *err)
{
    const struct merger *merger = fetch->merger;
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++)
        if (merger->schema.filter == NULL && is_kept(&merger->schema, &column->schema))
            fetch->kept_bytes += column->stored_bytes - column->unread_bytes;
    double kept_share = (double)fetch->kept_bytes / (double)MAX_OF(merger->progress.bytes_in, 1);
    return merger_check_scratch(
        merger, (int64_t)MIN_OF(kept_share * (double)fetch->all_bytes + (double)step_bytes(merger), 0x1p62), err);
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
    struct input_fetch *fetch = context;
    struct merger *merger = fetch->merger;
    struct input *input = &merger->inputs[item->index];
    const struct segment_info *info = segment_reader_info(input->reader);
    input->folder = arena_strdup(&merger->arena, input->folder);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++)
        input->column_bytes = MAX_OF(input->column_bytes, routing_bytes(merger, column));
    merger->progress.bytes_in += info->size_bytes;
    merger_advance(merger, SHARE_OF_FETCH / (double)merger->input_count);

    input->stays_open = must_stay_open(fetch, item->index);
    if (input->stays_open)
        merger->headers[merger->header_count++] = *input;
    if (merger->fetches_again && !check_kept_bytes(fetch, info, err))
        return false;
    if (!merger_use_scratch(merger, input->scratch_bytes, err) || !fetch_leave_input(merger, input, err))
        return error_wrap(err, "segment %s", input->id);
    if (merger_room_bytes(merger) >= 0)
        return true;
    double rest_bytes = (double)(merger->input_count - item->index - 1) * (double)input->header_bytes;
    merger_lack_memory(merger, rest_bytes * (double)merger->header_count / (double)(item->index + 1),
                       "opening the segments", err);
    return false;
}

/* Returns how many inputs are fetched at once, and sets by how much each may pass its size. */
static size_t share_scratch(struct input_fetch *fetch)
{
    const struct merger *merger = fetch->merger;
    size_t window = fetch_window(merger, 2 * (size_t)pool_threads(merger->pool));
    if (merger->fetches_again) {
        fetch->spare_bytes = step_bytes(merger) / (int64_t)window - largest_fetch_bytes(merger);
        return window;
    }
    int64_t spare_bytes = merger->request->limits.scratch_bytes - fetched_bytes(merger);
    while (transit_bytes(merger, window) > spare_bytes)
        window--;
    fetch->spare_bytes = (spare_bytes - transit_bytes(merger, window)) / (int64_t)window;
    return window;
}

bool fetch_inputs(struct merger *merger, struct error *err)
{
    size_t count = merger->input_count;
    merger->fetches_again = must_fetch_again(merger);
    bool keeps_open = merger->request->limits.piece_rows == 0 && !merger->fetches_again;
    struct input_fetch fetch = {
        .merger = merger,
        .left_open_bytes = keeps_open ? merger_room_bytes(merger) * OPEN_SHARE : 0,
        .folders = mem_alloc(count, sizeof *fetch.folders),
        .headers = mem_alloc(count, sizeof *fetch.headers),
    };
    for (size_t i = 0; i < count; i++)
        fetch.all_bytes = add_capped(fetch.all_bytes, merger->inputs[i].source->size_bytes);
    merger->headers = arena_alloc(&merger->arena, count, sizeof *merger->headers);
    const struct pool_stage stages[] = {{.run = fetch_input, .stats = &merger->stats[MERGE_STAGE_FETCH]},
                                        {.run = count_input, .ordered = true}};
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = &fetch,
        .item_count = count,
        .window = share_scratch(&fetch),
    };
    bool ok = merger_run(merger, MERGE_STAGE_FETCH, &pipeline, err);
    for (size_t i = 0; i < count; i++)
        buffer_free(&fetch.folders[i]);
    mem_free(fetch.folders);
    mem_free(fetch.headers);
    map_free(&fetch.seen_headers);
    return ok;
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
    bool ok = merger->hooks.fetch(merger->hooks.context, source->load_spec, input->folder, input->scratch_bytes,
                                  &folder, err);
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
    if (!merger->fetches_again)
        return true;
    input->removed_bytes = input->scratch_bytes;
    return merger_release_input(merger, input, err);
}

bool fetch_release_inputs(struct merger *merger, struct error *err)
{
    for (size_t i = 0; i < merger->input_count; i++)
        if (!merger_release_input(merger, &merger->inputs[i], err))
            return false;
    return true;
}
