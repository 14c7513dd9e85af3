#include "segment/loss/filter_loss.h"

#include <string.h>

/* The least and the greatest that a filter can make of a row. */
struct truth_range {
    enum truth least, most;
};

/* The rows over which a range is taken. */
struct null_rows {
    const struct column_names *columns; /* that are null in them */
    bool assumes_null_result;           /* of a part whose meaning for a null is not known, as with most functions */
};

static void add_columns(const struct filter *filter, struct column_names *names)
{
    for (size_t i = 0; i < filter->column_count; i++)
        *LIST_PUSH(names) = filter->columns[i];
    for (size_t i = 0; i < filter->field_count; i++)
        add_columns(&filter->fields[i], names);
}

void filter_list_columns(const struct filter *filter, struct column_names *names)
{
    add_columns(filter, names);
    column_names_sort(names);
}

static struct truth_range leaf_range(const struct filter *filter, struct null_rows nulls)
{
    size_t null_count = 0;
    for (size_t i = 0; i < filter->column_count; i++)
        null_count += column_names_has(nulls.columns, filter->columns[i]);
    enum truth truth;
    if (null_count == filter->column_count && filter_truth_of_nulls(filter, &truth))
        return (struct truth_range){truth, truth};
    if (null_count > 0 && nulls.assumes_null_result)
        return (struct truth_range){TRUTH_UNKNOWN, TRUTH_UNKNOWN};
    return (struct truth_range){TRUTH_FALSE, TRUTH_TRUE};
}

static struct truth_range negate(struct truth_range range)
{
    return (struct truth_range){TRUTH_TRUE - range.most, TRUTH_TRUE - range.least};
}

static struct truth_range without_unknown(struct truth_range range)
{
    return (struct truth_range){range.least == TRUTH_TRUE ? TRUTH_TRUE : TRUTH_FALSE,
                                range.most == TRUTH_TRUE ? TRUTH_TRUE : TRUTH_FALSE};
}

static struct truth_range range_of(const struct filter *filter, struct null_rows nulls)
{
    if (filter->field_count == 0)
        return leaf_range(filter, nulls);
    struct truth_range range = range_of(filter->fields, nulls);
    if (filter->type == FILTER_NOT)
        return negate(range);
    if (filter->type == FILTER_IS_TRUE || filter->type == FILTER_IS_FALSE)
        return without_unknown(filter->type == FILTER_IS_TRUE ? range : negate(range));
    for (size_t i = 1; i < filter->field_count; i++) {
        struct truth_range next = range_of(&filter->fields[i], nulls);
        if (filter->type == FILTER_AND)
            range = (struct truth_range){MIN_OF(range.least, next.least), MIN_OF(range.most, next.most)};
        else
            range = (struct truth_range){MAX_OF(range.least, next.least), MAX_OF(range.most, next.most)};
    }
    return range;
}

static bool may_match(const struct filter *filter, struct null_rows nulls)
{
    return range_of(filter, nulls).most == TRUTH_TRUE;
}

enum certainty filter_needs_columns(const struct filter *filter, const struct column_names *missing)
{
    if (may_match(filter, (struct null_rows){missing, true}) ||
        !may_match(filter, (struct null_rows){&(struct column_names){0}, false}))
        return CERTAINLY_NOT;
    return may_match(filter, (struct null_rows){missing, false}) ? PERHAPS : CERTAINLY;
}

static struct json *new_wrapper(const char *type, const char *key, struct json *inside)
{
    struct json *wrapper = json_new_object();
    json_set_string(wrapper, "type", type);
    json_set(wrapper, key, inside);
    return wrapper;
}

/* Turns each outermost not(x) into not(istrue(x)), which is true where x is unknown. */
static struct json *with_two_valued_nots(const struct filter *filter)
{
    if (filter->field_count > 0 && filter->type == FILTER_NOT && filter->fields->type != FILTER_IS_TRUE)
        return new_wrapper("not", "field", new_wrapper("istrue", "field", json_copy(filter->fields->json)));
    if (filter->field_count == 0 || (filter->type != FILTER_AND && filter->type != FILTER_OR))
        return json_copy(filter->json);
    struct json *fields = json_new_array();
    for (size_t i = 0; i < filter->field_count; i++)
        json_append(fields, with_two_valued_nots(&filter->fields[i]));
    return new_wrapper(filter->type_name, "fields", fields);
}

struct json *filter_keeping_nulls(const struct filter *filter, struct column_names *columns)
{
    struct arena arena = {0};
    struct json *json = with_two_valued_nots(filter);
    const struct filter *keeping = filter_read(json, &arena);
    struct column_names read = {0};
    filter_list_columns(filter, &read);
    size_t count_before = columns->count;
    for (size_t i = 0; i < read.count; i++) {
        struct null_rows one = {&(struct column_names){&read.items[i], 1, 1}, true};
        struct truth_range now = without_unknown(range_of(filter, one));
        struct truth_range then = without_unknown(range_of(keeping, one));
        if (strcmp(read.items[i], "__time") != 0 && (now.least != then.least || now.most != then.most))
            *LIST_PUSH(columns) = read.items[i];
    }
    mem_free((void *)read.items);
    arena_free(&arena);
    if (columns->count > count_before)
        return json;
    json_free(json);
    return NULL;
}
