/* expression.c: the filter `expression`. */
#include "compactor/merge/filter/filter_kind.h"

#include "compactor/merge/expression/evaluate.h"

static const void *prepare(const struct filter *filter, struct arena *arena, struct error *err)
{
    return expression_prepare(filter->expression, arena, err);
}

static bool judge_rows(const void *prepared, const struct column_source *source, uint8_t *truths, struct error *err)
{
    return expression_truths(prepared, source, truths, err);
}

const struct filter_kind expression_filter_kind = {prepare, .judge_rows = judge_rows};
