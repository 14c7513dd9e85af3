#include "metadata/catalog/loader.h"

#include "common/clock.h"
#include "metadata/catalog/changes.h"
#include "metadata/catalog/fetch.h"
#include "metadata/catalog/side_tables.h"

#include <malloc.h>

enum {
    MAX_THREADS = 6, /* one thread reads, and can't keep more than a few others busy */
    MIN_MAPPED_BYTES = 128 * 1024,
    /* Naming rows one by one pays while there are fewer than this many for each block of the table. */
    MAX_NAMED_ROWS_PER_BLOCK = 2,
    ALWAYS_NAMED_ROWS = 10000,
};

/* What a catalog tells about the load behind it. */
struct load_figures {
    int64_t began_ms;
    int64_t load_ms;
    int64_t rows_fetched;
};

struct loader {
    struct db_options options;
    struct arena arena; /* the options' strings */
    struct session session;
    struct pool *pool;
    struct state_pool *states;
    struct map sources;
    bool polls; /* false if there will be no second load */

    /* As of the last load. */
    struct digest identity;
    struct block_hashes block_hashes;
    struct digest indexing_states_stamp;

    struct load *unapplied;    /* a load whose changes are not all in a catalog yet, or NULL */
    struct load_figures shown; /* of the last load that is */
};

/* What lives for one load. */
struct load {
    struct loader *loader;
    struct side_tables side;
    struct fetch fetch;
    int64_t began_ms;
    int64_t worked_ms;
};

static struct load *load_new(struct loader *loader)
{
    struct load *load = mem_alloc(1, sizeof *load);
    *load = (struct load){
        .loader = loader,
        .fetch = {&loader->session, loader->pool, state_cache_new(loader->states), &loader->sources, 0},
        .began_ms = clock_now_ms(),
    };
    return load;
}

static void load_free(struct load *load)
{
    if (load == NULL)
        return;
    state_cache_free(load->fetch.states);
    side_tables_free(&load->side);
    mem_free(load);
}

/* Left to itself, glibc soon serves snapshots from its heap, and the holes that they leave there stay resident. */
static void map_large_arrays(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, MIN_MAPPED_BYTES);
#endif
}

struct loader *loader_new(const struct db_options *options)
{
    map_large_arrays();
    struct loader *loader = mem_alloc(1, sizeof *loader);
    loader->options = db_options_copy(options, &loader->arena);
    loader->pool = pool_new(MIN_OF(pool_usable_cpus(), MAX_THREADS));
    loader->session = (struct session){.options = &loader->options, .cpus = pool_threads(loader->pool)};
    loader->states = state_pool_new();
    loader->polls = true;
    return loader;
}

void loader_free(struct loader *loader)
{
    if (loader == NULL)
        return;
    pool_free(loader->pool);
    session_close(&loader->session);
    size_t cursor = 0;
    for (struct loaded_datasource *source; (source = map_next(&loader->sources, &cursor)) != NULL;)
        source_free(source);
    map_free(&loader->sources);
    load_free(loader->unapplied);
    mem_free(loader->block_hashes.hashes);
    state_pool_release(loader->states);
    arena_free(&loader->arena);
    mem_free(loader);
}

static void forget_rows(struct loader *loader)
{
    size_t cursor = 0;
    for (struct loaded_datasource *source; (source = map_next(&loader->sources, &cursor)) != NULL;)
        source_forget_rows(source);
}

/* The row versions that the sources remember still mean what they did. */
static bool can_poll(const struct loader *loader)
{
    const struct session *session = &loader->session;
    return session->continuous && session->schema.has_row_versions &&
           digest_equal(session->schema.identity, loader->identity);
}

static void recall_fingerprints(struct load *load)
{
    const struct loader *loader = load->loader;
    const struct digest *stamp = &load->side.indexing_states_stamp;
    bool still_valid = can_poll(loader) && stamp->hex[0] != '\0' && digest_equal(*stamp, loader->indexing_states_stamp);
    size_t cursor = 0;
    for (const struct loaded_datasource *source; (source = map_next(&loader->sources, &cursor)) != NULL;)
        for (size_t i = 1; source->snapshot != NULL && i < source->snapshot->state_count; i++)
            if (source->snapshot->states[i]->druid_fingerprint != NULL)
                state_cache_recall(load->fetch.states, source->snapshot->states[i], still_valid);
}

static bool fetch_all(struct load *load, struct error *err)
{
    forget_rows(load->loader);
    return fetch_rows(&load->fetch, NULL, err);
}

static bool fetch_changes(struct load *load, const struct block_hashes *before, struct error *err)
{
    struct loader *loader = load->loader;
    struct row_version_list come = {0};
    bool ok = changes_find(&loader->session, before, &loader->block_hashes, &loader->sources, &come, err);
    int64_t most_named = ALWAYS_NAMED_ROWS + MAX_NAMED_ROWS_PER_BLOCK * loader->session.schema.block_count;
    if (ok && come.count > 0)
        ok = (int64_t)come.count > most_named ? fetch_all(load, err) : fetch_rows(&load->fetch, &come, err);
    mem_free(come.items);
    return ok;
}

static bool read_segments(struct load *load, struct error *err)
{
    struct loader *loader = load->loader;
    struct block_hashes before = loader->block_hashes;
    loader->block_hashes = (struct block_hashes){0};
    bool ok = (!loader->polls || block_hashes_read(&loader->session, &loader->block_hashes, err)) &&
              (can_poll(loader) ? fetch_changes(load, &before, err) : fetch_all(load, err));
    mem_free(before.hashes);
    return ok;
}

static bool read_database(struct load *load, struct error *err)
{
    struct loader *loader = load->loader;
    struct session *session = &loader->session;
    if (!session_begin(session, err) || !side_tables_read(&load->side, session, err))
        return false;
    recall_fingerprints(load);
    if (!read_segments(load, err) ||
        (load->side.indexing_states_readable && !state_cache_resolve(load->fetch.states, session, err)))
        return false;
    loader->identity = session->schema.identity;
    loader->indexing_states_stamp = load->side.indexing_states_stamp;
    return session_end(session, err);
}

struct update {
    const struct state_cache *states;
    struct {
        struct loaded_datasource **items;
        size_t count, capacity;
    } sources;
};

/* Takes changed sources until their snapshots hold `max_segments`, and all that have none yet. False if some are left.
 */
static bool choose_sources(struct update *update, const struct map *sources, size_t max_segments)
{
    bool has_all = true;
    size_t segments = 0;
    size_t cursor = 0;
    for (struct loaded_datasource *source; (source = map_next(sources, &cursor)) != NULL;) {
        if (!source_has_changed(source, update->states))
            continue;
        if (source->snapshot != NULL && segments >= max_segments) {
            has_all = false;
            continue;
        }
        *LIST_PUSH(&update->sources) = source;
        segments += source->snapshot != NULL ? source->snapshot->segment_count : 0;
    }
    return has_all;
}

static bool update_source(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    const struct update *update = context;
    source_update(update->sources.items[item->index], update->states);
    return true;
}

/* Builds snapshots that changed, and drops the sources that have no row left. False if more remain to be built. */
static bool update_sources(struct load *load, size_t max_segments)
{
    static const struct pool_stage stage = {.run = update_source};
    struct map *sources = &load->loader->sources;
    struct update update = {.states = load->fetch.states};
    bool has_all = choose_sources(&update, sources, max_segments);
    struct pipeline pipeline = {
        .stages = &stage, .stage_count = 1, .context = &update, .item_count = update.sources.count};
    struct error never;
    pool_run(load->loader->pool, &pipeline, &never);
    for (size_t i = 0; i < update.sources.count; i++) {
        struct loaded_datasource *source = update.sources.items[i];
        if (source->snapshot == NULL)
            source_free(map_remove(sources, source->name, strlen(source->name)));
    }
    mem_free(update.sources.items);
    return has_all;
}

static int compare_snapshots(const void *left, const void *right)
{
    const struct snapshot *const *a = left;
    const struct snapshot *const *b = right;
    return strcmp((*a)->datasource, (*b)->datasource);
}

/* The pool's own count would include the states that only older catalogs hold. */
static size_t count_states(const struct snapshot *const *snapshots, size_t snapshot_count)
{
    struct map seen = {0};
    for (size_t i = 0; i < snapshot_count; i++)
        for (size_t k = 1; k < snapshots[i]->state_count; k++)
            map_put(&seen, &snapshots[i]->states[k], sizeof snapshots[i]->states[k], &seen);
    size_t count = seen.count;
    map_free(&seen);
    return count;
}

static const struct catalog *make_catalog(const struct load *load, bool is_partial)
{
    const struct map *sources = &load->loader->sources;
    const struct schema *schema = &load->loader->session.schema;
    const struct side_tables *side = &load->side;
    const struct snapshot **snapshots = mem_alloc(sources->count, sizeof *snapshots);
    size_t cursor = 0;
    for (size_t i = 0; i < sources->count; i++)
        snapshots[i] = ((const struct loaded_datasource *)map_next(sources, &cursor))->snapshot;
    mem_sort(snapshots, sources->count, sizeof *snapshots, compare_snapshots);
    const struct catalog *catalog = catalog_new(&(struct catalog){
        .began_ms = load->loader->shown.began_ms,
        .load_ms = load->loader->shown.load_ms,
        .rows_fetched = load->loader->shown.rows_fetched,
        .is_partial = is_partial,
        .state_count = count_states(snapshots, sources->count),
        .sandbox = schema->is_sandbox,
        .from_replica = schema->is_replica,
        .has_indexing_states = schema->has_indexing_states,
        .snapshots = snapshots,
        .snapshot_count = sources->count,
        .locks = side->locks.items,
        .lock_count = side->locks.count,
        .stored_configs = side->configs.items,
        .stored_config_count = side->configs.count,
        .cluster_config = side->cluster_config,
        .rules = side->rules.items,
        .rules_count = side->rules.count,
        .warnings = side->warnings.items,
        .warning_count = side->warnings.count,
    });
    mem_free(snapshots);
    return catalog;
}

static struct load *begin_load(struct loader *loader, struct error *err)
{
    struct load *load = load_new(loader);
    if (read_database(load, err))
        return load;
    session_close(&loader->session);
    forget_rows(loader);
    load_free(load);
    return NULL;
}

const struct catalog *loader_advance(struct loader *loader, size_t max_segments, struct error *err)
{
    int64_t began_at = clock_monotonic_ms();
    struct load *load = loader->unapplied != NULL ? loader->unapplied : begin_load(loader, err);
    if (load == NULL)
        return NULL;
    bool is_whole = update_sources(load, max_segments);
    load->worked_ms += clock_monotonic_ms() - began_at;
    if (is_whole)
        loader->shown = (struct load_figures){load->began_ms, load->worked_ms, load->fetch.row_count};
    const struct catalog *catalog = make_catalog(load, !is_whole);
    loader->unapplied = is_whole ? NULL : load;
    if (is_whole)
        load_free(load);
    return catalog;
}

void loader_disconnect(struct loader *loader)
{
    session_close(&loader->session);
}

const struct catalog *loader_load(struct loader *loader, struct error *err)
{
    return loader_advance(loader, SIZE_MAX, err);
}

const struct catalog *loader_load_once(const struct db_options *options, struct error *err)
{
    struct loader *loader = loader_new(options);
    loader->polls = false;
    const struct catalog *catalog = loader_load(loader, err);
    loader_free(loader);
    return catalog;
}
