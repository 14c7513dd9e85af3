#include "compactor/merge/filter/row_filter.h"

#include "common/text.h"
#include "compactor/merge/filter/predicate.h"

enum filter_kind {
    FILTER_AND,
    FILTER_OR,
    FILTER_NOT,
    FILTER_PREDICATE,
};

struct row_filter {
    enum filter_kind kind;
    struct row_filter *terms;
    size_t term_count;
    const struct predicate *predicate;
};

static bool parse_filter(const struct json *json, struct arena *arena, struct row_filter *filter, struct error *err)
{
    const char *type = json_get_string(json, "type", "");
    if (text_equal(type, "not")) {
        *filter = (struct row_filter){FILTER_NOT, arena_alloc(arena, 1, sizeof *filter), 1, NULL};
        return parse_filter(json_get(json, "field"), arena, filter->terms, err);
    }
    /* With no terms, `and` is true and `or` is false. */
    bool is_and = text_equal(type, "and") || text_equal(type, "true");
    if (!is_and && !text_equal(type, "or") && !text_equal(type, "false")) {
        *filter = (struct row_filter){.kind = FILTER_PREDICATE, .predicate = predicate_parse(json, arena, err)};
        return filter->predicate != NULL;
    }
    const struct json *terms = json_get(json, "fields");
    filter->kind = is_and ? FILTER_AND : FILTER_OR;
    filter->terms = arena_alloc(arena, json_count(terms), sizeof *filter);
    JSON_EACH(term, terms) {
        if (!parse_filter(term, arena, &filter->terms[filter->term_count++], err))
            return false;
    }
    if (filter->term_count == 0 && (text_equal(type, "and") || text_equal(type, "or")))
        return error_set(err, ERROR_UNSUPPORTED, "a filter \"%s\" with no fields is not supported", type);
    return true;
}

const struct row_filter *row_filter_parse(const struct json *json, struct arena *arena, struct error *err)
{
    struct row_filter *filter = arena_alloc(arena, 1, sizeof *filter);
    return parse_filter(json, arena, filter, err) ? filter : NULL;
}

static bool apply_predicate(const struct predicate *predicate, const struct input *input, uint8_t *truths,
                            struct error *err)
{
    const char *name = predicate_column(predicate);
    struct vector vector;
    bool ok = input_read(input, name, input_all_rows(input), &vector, err) &&
              (predicate_apply(predicate, &vector, truths, err) || input_blame(input, name, err));
    vector_free(&vector);
    input_release(input, name);
    return ok;
}

static bool apply_junction(const struct row_filter *filter, const struct input *input, uint8_t *truths,
                           struct error *err)
{
    bool ok = true, is_and = filter->kind == FILTER_AND;
    uint8_t *term = mem_alloc(input->row_count, sizeof *term);
    memset(truths, is_and ? TRUTH_TRUE : TRUTH_FALSE, input->row_count);
    for (size_t i = 0; ok && i < filter->term_count; i++) {
        ok = row_filter_apply(&filter->terms[i], input, term, err);
        for (size_t row = 0; row < input->row_count; row++)
            truths[row] = is_and ? MIN_OF(truths[row], term[row]) : MAX_OF(truths[row], term[row]);
    }
    free(term);
    return ok;
}

bool row_filter_apply(const struct row_filter *filter, const struct input *input, uint8_t *truths, struct error *err)
{
    if (filter->kind == FILTER_PREDICATE)
        return apply_predicate(filter->predicate, input, truths, err);
    if (filter->kind != FILTER_NOT)
        return apply_junction(filter, input, truths, err);
    if (!row_filter_apply(filter->terms, input, truths, err))
        return false;
    for (size_t row = 0; row < input->row_count; row++)
        truths[row] = (uint8_t)(TRUTH_TRUE - truths[row]);
    return true;
}
