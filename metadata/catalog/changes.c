#include "metadata/catalog/changes.h"

static void note_hash(void *context, const struct span *columns)
{
    struct outline *outline = context;
    uint64_t range = copy_number(columns[0]);
    if (range < outline->count)
        outline->hashes[range] = copy_number(columns[1]);
}

bool outline_read(struct session *session, struct outline *outline, struct error *err)
{
    size_t count = range_count(&session->schema);
    struct copy copy = {.session = session};
    *outline = (struct outline){mem_alloc(count, sizeof *outline->hashes), count};
    return copy_start_hashes(&copy, "xmin", err) && copy_visit(&copy, note_hash, outline, err);
}

static uint64_t hash_at(const struct outline *outline, size_t range)
{
    return range < outline->count ? outline->hashes[range] : 0;
}

struct comparison {
    const struct outline *before, *now;
    bool lists_all;
    struct place_list *listed;
    bool *known; /* for each listed place: a source has it already */
};

static bool is_listed(const struct comparison *comparison, size_t range)
{
    return comparison->lists_all || hash_at(comparison->before, range) != hash_at(comparison->now, range);
}

static void note_place(void *context, const struct span *columns)
{
    struct place_list *places = context;
    *LIST_PUSH(places) = copy_place(columns[0], columns[1]);
}

static bool list_places(struct session *session, const struct comparison *comparison, const struct range_list *ranges,
                        struct error *err)
{
    struct copy copy = {.session = session};
    struct place_list *listed = comparison->listed;
    bool started = comparison->lists_all ? copy_start_all(&copy, "ctid, xmin", err)
                                         : copy_start_ranges(&copy, "ctid, xmin", ranges, err);
    if (!started || !copy_visit(&copy, note_place, listed, err))
        return false;
    mem_sort(listed->items, listed->count, sizeof *listed->items, place_compare);
    return true;
}

static void compare_source(const struct comparison *comparison, struct source *source)
{
    const struct place_list *listed = comparison->listed;
    for (size_t i = 0; i < source->places.count; i++) {
        struct place *place = &source->places.items[i];
        if (!is_listed(comparison, place->block / RANGE_BLOCKS))
            continue;
        const struct place *found =
            listed->count > 0 ? bsearch(place, listed->items, listed->count, sizeof *place, place_compare) : NULL;
        if (found != NULL) {
            comparison->known[found - listed->items] = true;
        } else {
            place->item = PLACE_GONE;
            source->has_gone_rows = true;
        }
    }
}

/* Leaves listed only the places that no source has. */
static void compare_sources(struct comparison *comparison, struct map *sources)
{
    struct place_list *listed = comparison->listed;
    comparison->known = mem_alloc(listed->count, sizeof *comparison->known);
    size_t cursor = 0;
    for (struct source *source; (source = map_next(sources, &cursor)) != NULL;)
        compare_source(comparison, source);
    size_t kept = 0;
    for (size_t i = 0; i < listed->count; i++)
        if (!comparison->known[i])
            listed->items[kept++] = listed->items[i];
    listed->count = kept;
    free(comparison->known);
}

bool changes_find(struct session *session, const struct outline *before, const struct outline *now, struct map *sources,
                  struct place_list *come, struct error *err)
{
    struct comparison comparison = {before, now, .lists_all = !session->schema.has_ranges, .listed = come};
    struct range_list ranges = {0};
    for (uint32_t range = 0; range < MAX_OF(before->count, now->count); range++)
        if (is_listed(&comparison, range))
            *LIST_PUSH(&ranges) = range;
    if (ranges.count == 0 && !comparison.lists_all)
        return true;
    bool ok = list_places(session, &comparison, &ranges, err);
    if (ok)
        compare_sources(&comparison, sources);
    free(ranges.items);
    return ok;
}
