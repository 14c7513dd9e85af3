#include "compactor/merge/fetch.h"

#include "common/map.h"
#include "common/text.h"
#include "compactor/merge/auto_dimension.h"

/* Of the room, what inputs may take that are open only to spare opening them again. */
#define OPEN_SHARE 0.25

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

bool fetch_check_room(const struct merger *merger, struct error *err)
{
    return merger_check_scratch(merger, add_capped(fetched_bytes(merger), transit_bytes(merger, 1)), err);
}

struct input_fetch {
    struct merger *merger;
    int64_t spare_bytes;     /* by how much a segment may pass the size in its payload */
    double left_open_bytes;  /* of the share for open inputs */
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
    free(scratch_folder);
    return ok;
}

static void add_json(struct buffer *text, const struct json *json)
{
    char *printed = json != NULL ? json_print(json) : NULL;
    buffer_printf(text, "%s\n", printed != NULL ? printed : "");
    free(printed);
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

static bool count_input(void *context, struct pool_item *item, struct error *err)
{
    struct input_fetch *fetch = context;
    struct merger *merger = fetch->merger;
    struct input *input = &merger->inputs[item->index];
    const struct segment_info *info = segment_reader_info(input->reader);
    input->folder = arena_strdup(&merger->arena, input->folder);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++)
        input->column_bytes = MAX_OF(input->column_bytes, 2 * column->dictionary_bytes + column->values_bytes);
    merger->progress.bytes_in += info->size_bytes;
    merger_advance(merger, SHARE_OF_FETCH / (double)merger->input_count);

    input->stays_open = must_stay_open(fetch, item->index);
    if (input->stays_open)
        merger->headers[merger->header_count++] = *input;
    merger_leave_input(merger, input);
    if (!merger_use_scratch(merger, input->scratch_bytes, err))
        return error_wrap(err, "segment %s", input->id);
    if (merger_room_bytes(merger) >= 0)
        return true;
    double rest_bytes = (double)(merger->input_count - item->index - 1) * (double)input->header_bytes;
    merger_lack_memory(merger, rest_bytes * (double)merger->header_count / (double)(item->index + 1),
                       "opening the segments", err);
    return false;
}

bool fetch_inputs(struct merger *merger, struct error *err)
{
    size_t count = merger->input_count, window = 2 * (size_t)pool_threads(merger->pool);
    int64_t spare_bytes = merger->request->limits.scratch_bytes - fetched_bytes(merger);
    while (transit_bytes(merger, window) > spare_bytes)
        window--;
    struct input_fetch fetch = {
        .merger = merger,
        .spare_bytes = (spare_bytes - transit_bytes(merger, window)) / (int64_t)window,
        .left_open_bytes = merger->request->limits.piece_rows > 0 ? 0 : merger_room_bytes(merger) * OPEN_SHARE,
        .folders = mem_alloc(count, sizeof *fetch.folders),
        .headers = mem_alloc(count, sizeof *fetch.headers),
    };
    merger->headers = arena_alloc(&merger->arena, count, sizeof *merger->headers);
    const struct pool_stage stages[] = {{.run = fetch_input, .stats = &merger->stats[MERGE_STAGE_FETCH]},
                                        {.run = count_input, .ordered = true}};
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = &fetch,
        .item_count = count,
        .window = window,
    };
    bool ok = merger_run(merger, MERGE_STAGE_FETCH, &pipeline, err);
    for (size_t i = 0; i < count; i++)
        buffer_free(&fetch.folders[i]);
    free(fetch.folders);
    free(fetch.headers);
    map_free(&fetch.seen_headers);
    return ok;
}

static bool release_input(void *context, struct pool_item *item, struct error *err)
{
    struct merger *merger = context;
    return merger_release_input(merger, &merger->inputs[item->index], err);
}

bool fetch_release_inputs(struct merger *merger, struct error *err)
{
    const struct pool_stage stage = {.run = release_input};
    return pool_run(merger->pool, &(struct pipeline){&stage, 1, merger, .item_count = merger->input_count}, err);
}
