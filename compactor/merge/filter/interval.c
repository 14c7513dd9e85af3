/* interval.c: the filter `interval`, which Druid runs as an `or` of numeric bounds. */
#include "compactor/merge/filter/filter_kind.h"

#include <inttypes.h>

static struct filter_bound bound_at(int64_t instant_ms, bool is_open, struct arena *arena)
{
    const char *text = arena_printf(arena, "%" PRId64, instant_ms);
    return (struct filter_bound){{text, strlen(text), true}, is_open};
}

static const void *prepare(const struct filter *filter, struct arena *arena, struct error *err)
{
    struct filter *bounds = arena_alloc(arena, filter->interval_count, sizeof *bounds);
    for (size_t i = 0; i < filter->interval_count; i++) {
        bounds[i] = *filter;
        bounds[i].type = FILTER_BOUND;
        bounds[i].orders_as_numbers = true;
        bounds[i].lower = bound_at(filter->intervals[i].start_ms, false, arena);
        bounds[i].upper = bound_at(filter->intervals[i].end_ms, true, arena);
    }
    struct filter any = {FILTER_OR, filter->type_name, .fields = bounds, .field_count = filter->interval_count};
    return row_filter_prepare(arena_copy(arena, &any, 1, sizeof any), arena, err);
}

static bool judge_rows(const void *prepared, const struct column_source *source, uint8_t *truths, struct error *err)
{
    return row_filter_apply(prepared, source, truths, err);
}

const struct filter_kind interval_filter_kind = {prepare, .judge_rows = judge_rows};
