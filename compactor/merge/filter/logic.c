/* logic.c: the filters made of other filters: and, or, not, istrue and isfalse; and true and false, made of none. */
#include "compactor/merge/filter/filter_kind.h"

struct logic_filter {
    enum filter_type type;
    const struct row_filter **fields;
    size_t field_count;
};

static const void *prepare(const struct filter *filter, struct arena *arena, struct error *err)
{
    struct logic_filter *logic = arena_alloc(arena, 1, sizeof *logic);
    *logic = (struct logic_filter){filter->type, arena_alloc(arena, filter->field_count, sizeof *logic->fields),
                                   filter->field_count};
    for (size_t i = 0; i < filter->field_count; i++) {
        logic->fields[i] = row_filter_prepare(&filter->fields[i], arena, err);
        if (logic->fields[i] == NULL)
            return NULL;
    }
    return logic;
}

static bool judge_unary(const struct logic_filter *logic, const struct column_source *source, uint8_t *truths,
                        struct error *err)
{
    const uint8_t results[] = {
        [TRUTH_FALSE] = (uint8_t)truth_of(logic->type != FILTER_IS_TRUE),
        [TRUTH_UNKNOWN] = logic->type == FILTER_NOT ? TRUTH_UNKNOWN : TRUTH_FALSE,
        [TRUTH_TRUE] = (uint8_t)truth_of(logic->type == FILTER_IS_TRUE),
    };
    if (!row_filter_apply(logic->fields[0], source, truths, err))
        return false;
    for (size_t row = 0; row < source->row_count; row++)
        truths[row] = results[truths[row]];
    return true;
}

static bool judge_rows(const void *prepared, const struct column_source *source, uint8_t *truths, struct error *err)
{
    const struct logic_filter *logic = prepared;
    if (logic->type == FILTER_NOT || logic->type == FILTER_IS_TRUE || logic->type == FILTER_IS_FALSE)
        return judge_unary(logic, source, truths, err);
    bool ok = true, is_and = logic->type == FILTER_AND || logic->type == FILTER_TRUE;
    uint8_t *field = mem_alloc(source->row_count, sizeof *field);
    memset(truths, (int)truth_of(is_and), source->row_count);
    for (size_t i = 0; ok && i < logic->field_count; i++) {
        ok = row_filter_apply(logic->fields[i], source, field, err);
        for (size_t row = 0; row < source->row_count; row++)
            truths[row] = is_and ? MIN_OF(truths[row], field[row]) : MAX_OF(truths[row], field[row]);
    }
    mem_free(field);
    return ok;
}

const struct filter_kind logic_filter_kind = {prepare, .judge_rows = judge_rows};
