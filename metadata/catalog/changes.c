#include "metadata/catalog/changes.h"

static void note_hash(void *context, const struct span *columns)
{
    struct block_hashes *block_hashes = context;
    uint64_t range = copy_number(columns[0]);
    if (range < block_hashes->count)
        block_hashes->hashes[range] = copy_number(columns[1]);
}

bool block_hashes_read(struct session *session, struct block_hashes *block_hashes, struct error *err)
{
    size_t count = range_count(&session->schema);
    struct copy copy = {.session = session};
    *block_hashes = (struct block_hashes){mem_alloc(count, sizeof *block_hashes->hashes), count};
    return copy_start_hashes(&copy, "xmin", err) && copy_visit(&copy, note_hash, block_hashes, err);
}

static uint64_t hash_at(const struct block_hashes *block_hashes, size_t range)
{
    return range < block_hashes->count ? block_hashes->hashes[range] : 0;
}

struct hash_comparison {
    const struct block_hashes *before, *now;
    bool lists_all;
    struct row_version_list *listed;
    bool *known; /* for each listed place: a source has it already */
};

static bool is_listed(const struct hash_comparison *comparison, size_t range)
{
    return comparison->lists_all || hash_at(comparison->before, range) != hash_at(comparison->now, range);
}

static void note_row_version(void *context, const struct span *columns)
{
    struct row_version_list *row_versions = context;
    *LIST_PUSH(row_versions) = copy_row_version(columns[0], columns[1]);
}

static bool list_row_versions(struct session *session, const struct hash_comparison *comparison,
                              const struct range_list *ranges, struct error *err)
{
    struct copy copy = {.session = session};
    struct row_version_list *listed = comparison->listed;
    bool started = comparison->lists_all ? copy_start_all(&copy, "ctid, xmin", err)
                                         : copy_start_ranges(&copy, "ctid, xmin", ranges, err);
    if (!started || !copy_visit(&copy, note_row_version, listed, err))
        return false;
    mem_sort(listed->items, listed->count, sizeof *listed->items, row_version_compare);
    return true;
}

static void compare_source(const struct hash_comparison *comparison, struct loaded_datasource *source)
{
    const struct row_version_list *listed = comparison->listed;
    for (size_t i = 0; i < source->row_versions.count; i++) {
        struct row_version *row_version = &source->row_versions.items[i];
        if (!is_listed(comparison, row_version->block / RANGE_BLOCKS))
            continue;
        const struct row_version *found = listed->count > 0 ? bsearch(row_version, listed->items, listed->count,
                                                                      sizeof *row_version, row_version_compare)
                                                            : NULL;
        if (found != NULL) {
            comparison->known[found - listed->items] = true;
        } else {
            row_version->item = ROW_VERSION_GONE;
            source->has_gone_rows = true;
        }
    }
}

/* Leaves listed only the row versions that no source has. */
static void compare_sources(struct hash_comparison *comparison, struct map *sources)
{
    struct row_version_list *listed = comparison->listed;
    comparison->known = mem_alloc(listed->count, sizeof *comparison->known);
    size_t cursor = 0;
    for (struct loaded_datasource *source; (source = map_next(sources, &cursor)) != NULL;)
        compare_source(comparison, source);
    size_t kept = 0;
    for (size_t i = 0; i < listed->count; i++)
        if (!comparison->known[i])
            listed->items[kept++] = listed->items[i];
    listed->count = kept;
    mem_free(comparison->known);
}

bool changes_find(struct session *session, const struct block_hashes *before, const struct block_hashes *now,
                  struct map *sources, struct row_version_list *come, struct error *err)
{
    struct hash_comparison comparison = {before, now, .lists_all = !session->schema.has_ranges, .listed = come};
    struct range_list ranges = {0};
    for (uint32_t range = 0; range < MAX_OF(before->count, now->count); range++)
        if (is_listed(&comparison, range))
            *LIST_PUSH(&ranges) = range;
    if (ranges.count == 0 && !comparison.lists_all)
        return true;
    bool ok = list_row_versions(session, &comparison, &ranges, err);
    if (ok)
        compare_sources(&comparison, sources);
    mem_free(ranges.items);
    return ok;
}
