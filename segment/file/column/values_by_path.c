/* Both ways are counting sorts, cut into shares of rows that different threads may take. */
#include "segment/file/column/values_by_path.h"

#include "common/pager.h"
#include "common/pool.h"
#include "common/search.h"

enum {
    MAX_SHARES = 8,    /* by path: each needs a count for every path */
    SHARE_ROWS = 8192, /* by row: the values of so many stay in the cache while one path after another is put in */
    PREFETCH_VALUES = 32,
};

void values_by_path_free(struct values_by_path *all)
{
    mem_free(all->starts);
    mem_free(all->rows);
    mem_free(all->ids);
}

struct sort_by_path {
    const struct nested_values *nested;
    size_t row_count;
    size_t share_count;
    uint32_t *places[MAX_SHARES]; /* by path: first how many values the share has, and then where its next one goes */
    struct values_by_path all;
};

static size_t first_row_of(const struct sort_by_path *sort, size_t share)
{
    return sort->row_count * share / sort->share_count;
}

static bool count_by_path(void *context, size_t share, struct error *err)
{
    (void)err;
    struct sort_by_path *sort = context;
    const struct nested_values *nested = sort->nested;
    const struct path_value *end = nested->values + nested->starts[first_row_of(sort, share + 1)];
    uint32_t *counts = sort->places[share] = mem_alloc(nested->paths.count, sizeof *counts);
    for (const struct path_value *value = nested->values + nested->starts[first_row_of(sort, share)]; value < end;
         value++)
        counts[value->path]++;
    return true;
}

static bool place_by_path(void *context, size_t share, struct error *err)
{
    (void)err;
    const struct sort_by_path *sort = context;
    const uint32_t *starts = sort->nested->starts;
    const struct path_value *values = sort->nested->values;
    uint32_t *places = sort->places[share], *rows = sort->all.rows, *ids = sort->all.ids;
    uint32_t count = starts[sort->row_count];
    for (size_t row = first_row_of(sort, share), end_row = first_row_of(sort, share + 1); row < end_row; row++) {
        for (size_t i = starts[row], end = starts[row + 1]; i < end; i++) {
            struct path_value value = values[i];
            uint32_t at = places[value.path]++;
            /* There are more paths than the processor's own prefetcher follows. */
            __builtin_prefetch(&rows[MIN_OF(at + PREFETCH_VALUES, count)], 1);
            __builtin_prefetch(&ids[MIN_OF(at + PREFETCH_VALUES, count)], 1);
            rows[at] = (uint32_t)row;
            ids[at] = value.id;
        }
    }
    mem_free(places);
    return true;
}

struct values_by_path values_by_path_of(const struct nested_values *nested, size_t row_count)
{
    size_t count = nested->starts[row_count], path_count = nested->paths.count;
    struct sort_by_path sort = {
        .nested = nested,
        .row_count = row_count,
        .share_count = MIN_OF(row_count / SHARE_ROWS + 1, MAX_SHARES),
        .all = {mem_alloc(path_count + 1, sizeof(uint32_t)), paged_resize(NULL, count, sizeof(uint32_t)),
                paged_resize(NULL, count, sizeof(uint32_t))},
    };
    struct error never;
    pool_for_each(sort.share_count, count_by_path, &sort, &never);
    for (uint32_t path = 0, at = 0; path < path_count; path++) {
        for (size_t share = 0; share < sort.share_count; share++) {
            uint32_t own = sort.places[share][path];
            sort.places[share][path] = at;
            at += own;
        }
        sort.all.starts[path + 1] = at;
    }
    pool_for_each(sort.share_count, place_by_path, &sort, &never);
    return sort.all;
}

struct sort_by_row {
    const struct values_by_path *all;
    size_t row_count;
    struct nested_values *nested;
};

static size_t count_before(struct row_ids values, size_t row)
{
    return search_lower_bound(&(uint32_t){(uint32_t)row}, values.rows, values.count, sizeof *values.rows, id_compare);
}

static bool place_by_row(void *context, size_t share, struct error *err)
{
    (void)err;
    const struct sort_by_row *sort = context;
    struct nested_values *nested = sort->nested;
    size_t first_row = share * SHARE_ROWS, row_count = MIN_OF(sort->row_count - first_row, SHARE_ROWS);
    struct row_ids *own = mem_resize(NULL, nested->paths.count, sizeof *own);
    uint32_t *places = mem_alloc(row_count, sizeof *places), at = 0;
    for (size_t path = 0; path < nested->paths.count; path++) {
        struct row_ids values = values_of_path(sort->all, path);
        size_t first = count_before(values, first_row), end = count_before(values, first_row + row_count);
        own[path] = (struct row_ids){values.rows + first, values.ids + first, end - first};
        at += (uint32_t)first;
        for (size_t i = first; i < end; i++)
            places[values.rows[i] - first_row]++;
    }
    for (size_t i = 0; i < row_count; i++) {
        uint32_t count = places[i];
        nested->starts[first_row + i] = places[i] = at;
        at += count;
    }
    struct path_value *placed = nested->values;
    for (uint32_t path = 0; path < nested->paths.count; path++) {
        struct row_ids values = own[path];
        for (size_t i = 0; i < values.count; i++)
            placed[places[values.rows[i] - first_row]++] = (struct path_value){path, values.ids[i]};
    }
    mem_free(places);
    mem_free(own);
    return true;
}

void values_by_path_to_rows(const struct values_by_path *all, size_t row_count, struct nested_values *nested)
{
    nested->starts = mem_resize(NULL, row_count + 1, sizeof *nested->starts);
    nested->starts[row_count] = all->starts[nested->paths.count];
    nested->values = paged_resize(NULL, nested->starts[row_count], sizeof *nested->values);
    struct error never;
    pool_for_each((row_count + SHARE_ROWS - 1) / SHARE_ROWS, place_by_row,
                  &(struct sort_by_row){all, row_count, nested}, &never);
}
