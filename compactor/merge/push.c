#include "compactor/merge/push.h"

#include "common/file.h"

enum {
    /* Under a lower limit, a zip's buffers and an upload's part would not fit beside the next batch. */
    OVERLAP_MIN_MEMORY_BYTES = 512 << 20
};

void output_list_free(struct output_list *outputs)
{
    for (size_t i = 0; i < outputs->count; i++) {
        mem_free(outputs->items[i].folder);
        json_free(outputs->items[i].load_spec);
    }
    mem_free(outputs->items);
}

static bool push_output(void *context, struct pool_item *item, struct error *err)
{
    const struct pusher *pusher = context;
    const struct merge_hooks *hooks = &pusher->merger->hooks;
    size_t number = pusher->first_number + item->index;
    struct output *output = &pusher->outputs.items[number];
    item->bytes = output->size_bytes;
    if (hooks->take == NULL) {
        output->load_spec = json_new_object();
        json_set_string(output->load_spec, "type", "local");
        json_set_string(output->load_spec, "path", output->folder);
        return true;
    }
    output->load_spec = hooks->take(hooks->context, (unsigned)number, output->folder, err);
    return output->load_spec != NULL && file_remove_tree(output->folder, err);
}

static void push_on(struct pusher *pusher, struct pool *pool)
{
    const struct pool_stage stage = {.run = push_output, .stats = &pusher->stats};
    struct pipeline pipeline = {
        .stages = &stage,
        .stage_count = 1,
        .context = pusher,
        .item_count = pusher->outputs.count - pusher->first_number,
        .window = pusher->window,
    };
    pool_run(pool, &pipeline, &pusher->failure);
    merger_end_push(pusher->merger, pusher->scratch_bytes);
}

static void *push_on_own_pool(void *context)
{
    struct pusher *pusher = context;
    push_on(pusher, pusher->pool);
    return NULL;
}

/* Chooses how many outputs are taken at once, and counts their zips. Each is about its segment's size at worst. */
static bool make_room_for_zips(struct pusher *pusher, const struct output_list *outputs, struct error *err)
{
    struct merger *merger = pusher->merger;
    int64_t zip_bytes = 0;
    for (size_t i = 0; merger->hooks.take_zips && i < outputs->count; i++)
        zip_bytes = MAX_OF(zip_bytes, outputs->items[i].size_bytes);
    size_t most = MIN_OF(outputs->count, pool_threads(merger->pool));
    pusher->window = (size_t)MAX_OF(MIN_OF(merger_spare_scratch(merger) / MAX_OF(zip_bytes, 1), (int64_t)most), 1);
    pusher->scratch_bytes = (int64_t)pusher->window * zip_bytes;
    return merger_use_scratch(merger, pusher->scratch_bytes, err);
}

static bool may_overlap(const struct merger *merger)
{
    return merger->hooks.take != NULL && pool_threads(merger->pool) > 1 &&
           merger->request->limits.memory_bytes >= OVERLAP_MIN_MEMORY_BYTES;
}

bool pusher_add(struct pusher *pusher, struct output_list *outputs, bool more_follow, struct error *err)
{
    struct merger *merger = pusher->merger;
    merger->progress.stage = MERGE_STAGE_PUSH;
    merger_advance(merger, 0);
    if (!pusher_wait(pusher, err) || !make_room_for_zips(pusher, outputs, err))
        return false;
    for (size_t i = 0; i < outputs->count; i++) {
        pusher->scratch_bytes += outputs->items[i].scratch_bytes;
        *LIST_PUSH(&pusher->outputs) = outputs->items[i];
    }
    outputs->count = 0;
    /* The zips' pages can then be those of the heap, and a slow upload holds little memory. */
    if (!more_follow)
        mem_return_pages();

    merger_begin_push(merger);
    if (more_follow && may_overlap(merger)) {
        if (pusher->pool == NULL)
            pusher->pool = pool_new(pool_threads(merger->pool));
        pusher->has_thread = pthread_create(&pusher->thread, NULL, push_on_own_pool, pusher) == 0;
    }
    if (pusher->has_thread)
        return true;
    push_on(pusher, merger->pool);
    return pusher_wait(pusher, err);
}

static void join(struct pusher *pusher)
{
    if (pusher->has_thread)
        pthread_join(pusher->thread, NULL);
    pusher->has_thread = false;
}

bool pusher_wait(struct pusher *pusher, struct error *err)
{
    struct merger *merger = pusher->merger;
    join(pusher);
    merger->progress.stages[MERGE_STAGE_PUSH] = merger->stats[MERGE_STAGE_PUSH] = pusher->stats;
    if (pusher->failure.kind != ERROR_NONE) {
        *err = pusher->failure;
        return false;
    }
    for (; pusher->first_number < pusher->outputs.count; pusher->first_number++) {
        const struct output *output = &pusher->outputs.items[pusher->first_number];
        merger->progress.bytes_out += output->size_bytes;
        merger->progress.rows_out += (int64_t)output->row_count;
        merger->progress.segments_out++;
    }
    return true;
}

void pusher_free(struct pusher *pusher)
{
    join(pusher);
    pool_free(pusher->pool);
    output_list_free(&pusher->outputs);
}
