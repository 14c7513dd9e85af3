#include "compactor/merge/prefetch.h"

#include "common/file.h"

enum {
    WAITING_THREADS = 8,            /* a server takes longer to answer than a small segment takes to unzip */
    THREAD_MEMORY_BYTES = 64 << 20, /* of the limit, for each of those */
};

unsigned prefetch_threads(const struct merger *merger)
{
    const struct merge_limits *limits = &merger->request->limits;
    int64_t wanted = merger->hooks.fetch_waits && limits->threads == 0 ? WAITING_THREADS : 0;
    wanted = MIN_OF(MIN_OF(wanted, limits->memory_bytes / THREAD_MEMORY_BYTES), (int64_t)merger->input_count);
    return MAX_OF((unsigned)wanted, pool_threads(merger->pool));
}

struct pool *prefetch_pool(struct prefetch *prefetch)
{
    if (prefetch->pool == NULL)
        prefetch->pool = pool_new(prefetch_threads(prefetch->merger));
    return prefetch->pool;
}

char *input_scratch_folder(const struct merger *merger, size_t number)
{
    return mem_printf("%s/in-%zu", merger->request->scratch_folder, number);
}

static bool download_input(void *context, struct pool_item *item, struct error *err)
{
    const struct prefetch *prefetch = context;
    const struct merge_hooks *hooks = &prefetch->merger->hooks;
    size_t number = prefetch->first + item->index;
    const struct merge_input *source = prefetch->merger->inputs[number].source;
    if (source->scratch_bytes == 0 || prefetch->is_cancelled)
        return true;
    char *scratch_folder = input_scratch_folder(prefetch->merger, number);
    struct buffer *folder = &prefetch->folders[number];
    struct unpack_target target = {scratch_folder, .max_bytes = source->size_bytes};
    bool ok = hooks->fetch(hooks->context, source->load_spec, target, folder, err);
    if (!ok && err->kind == ERROR_LIMIT) {
        buffer_free(folder);
        ok = file_remove_tree(scratch_folder, err);
    }
    mem_free(scratch_folder);
    return ok || error_wrap(err, "segment %s", source->id);
}

static void *download_inputs(void *context)
{
    struct prefetch *prefetch = context;
    const struct pool_stage stage = {.run = download_input, .stats = &prefetch->stats};
    pool_run(prefetch_pool(prefetch),
             &(struct pipeline){&stage, 1, prefetch, .item_count = prefetch->end - prefetch->first},
             &prefetch->failure);
    return NULL;
}

bool prefetch_begin(struct prefetch *prefetch, size_t first, size_t end, struct error *err)
{
    struct merger *merger = prefetch->merger;
    double bytes = 0;
    for (size_t i = first; i < end; i++)
        bytes += (double)merger->inputs[i].source->scratch_bytes;
    int64_t scratch_bytes = (int64_t)MIN_OF(bytes, 0x1p62);
    if (!merger_use_scratch(merger, scratch_bytes, err))
        return false;
    prefetch->first = first;
    prefetch->end = end;
    prefetch->scratch_bytes = scratch_bytes;
    if (first == end || prefetch_threads(merger) == 1)
        return true;
    prefetch->has_thread = pthread_create(&prefetch->thread, NULL, download_inputs, prefetch) == 0;
    return true;
}

bool prefetch_wait(struct prefetch *prefetch, struct error *err)
{
    if (prefetch->has_thread)
        pthread_join(prefetch->thread, NULL);
    prefetch->has_thread = false;
    prefetch->merger->scratch_used_bytes -= prefetch->scratch_bytes;
    prefetch->scratch_bytes = 0;

    /* The items and their bytes are counted as they are opened. */
    struct stage_stats *stats = &prefetch->merger->stats[MERGE_STAGE_FETCH];
    stats->wall_ns += prefetch->stats.wall_ns;
    stats->cpu_ns += prefetch->stats.cpu_ns;
    prefetch->stats = (struct stage_stats){0};
    if (prefetch->failure.kind != ERROR_NONE)
        *err = prefetch->failure;
    return prefetch->failure.kind == ERROR_NONE;
}

void prefetch_free(struct prefetch *prefetch)
{
    struct error ignored;
    prefetch->is_cancelled = true;
    prefetch_wait(prefetch, &ignored);
    pool_free(prefetch->pool);
}
