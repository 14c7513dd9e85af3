#include "compactor/merge/filter/row_filter.h"

#include "compactor/merge/filter/filter_kind.h"

static const struct filter_kind *const kinds[FILTER_TYPE_COUNT] = {
    [FILTER_AND] = &logic_filter_kind,
    [FILTER_OR] = &logic_filter_kind,
    [FILTER_NOT] = &logic_filter_kind,
    [FILTER_IS_TRUE] = &logic_filter_kind,
    [FILTER_IS_FALSE] = &logic_filter_kind,
    [FILTER_TRUE] = &logic_filter_kind,
    [FILTER_FALSE] = &logic_filter_kind,
    [FILTER_NULL] = &comparison_filter_kind,
    [FILTER_SELECTOR] = &comparison_filter_kind,
    [FILTER_EQUALS] = &comparison_filter_kind,
    [FILTER_IN] = &comparison_filter_kind,
    [FILTER_IN_TYPE] = &comparison_filter_kind,
    [FILTER_BOUND] = &comparison_filter_kind,
    [FILTER_RANGE] = &comparison_filter_kind,
    [FILTER_ARRAY_CONTAINS_ELEMENT] = &comparison_filter_kind,
    [FILTER_LIKE] = &pattern_filter_kind,
    [FILTER_REGEX] = &pattern_filter_kind,
    [FILTER_INTERVAL] = &interval_filter_kind,
    [FILTER_EXPRESSION] = &expression_filter_kind,
};

struct row_filter {
    const struct filter *filter;
    const struct filter_kind *kind;
    const void *prepared;
};

const struct row_filter *row_filter_prepare(const struct filter *filter, struct arena *arena, struct error *err)
{
    struct row_filter result = {filter, kinds[filter->type], NULL};
    if (result.kind == NULL) {
        error_fill(err, ERROR_UNSUPPORTED, "the filter \"%s\" is not supported", filter->type_name);
        return NULL;
    }
    if (filter->problem != NULL)
        error_fill(err, ERROR_UNSUPPORTED, "%s", filter->problem);
    else
        result.prepared = result.kind->prepare(filter, arena, err);
    if (result.prepared != NULL)
        return arena_copy(arena, &result, 1, sizeof result);
    if (filter->field_count == 0)
        error_add_prefix(err, "filter \"%s\"", filter->type_name);
    return NULL;
}

bool row_filter_apply(const struct row_filter *filter, const struct column_source *source, uint8_t *truths,
                      struct error *err)
{
    if (filter->kind->judge_rows != NULL)
        return filter->kind->judge_rows(filter->prepared, source, truths, err);
    const char *name = filter->filter->columns[0];
    struct vector vector;
    bool ok = source->read(source->context, name, &vector, err);
    if (ok && !filter->kind->judge_column(filter->prepared, &vector, truths, err))
        ok = column_source_blame(source, name, err);
    column_source_done(source, name, &vector);
    return ok;
}

void filter_spread_truths(const struct vector *vector, const uint8_t *by_id, uint8_t *truths)
{
    for (size_t row = 0; row < vector->values.row_count; row++) {
        struct id_list list = vector_list(vector, row);
        truths[row] = TRUTH_FALSE;
        for (size_t i = 0; i < list.count; i++)
            truths[row] = MAX_OF(truths[row], by_id[list.ids[i]]);
    }
}
