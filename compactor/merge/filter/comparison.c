/* comparison.c: the filters that look for a column's values in a set or a range: null, selector, equals, in, inType,
 * arrayContainsElement, bound and range. */
#include "compactor/merge/filter/filter_kind.h"

#include "common/text.h"
#include "compactor/merge/java/numeral.h"

#define TYPE_BIT(type) (1u << (type))
#define NUMERIC_BITS (TYPE_BIT(COLUMN_LONG) | TYPE_BIT(COLUMN_FLOAT) | TYPE_BIT(COLUMN_DOUBLE))

struct key_set {
    uint64_t *keys; /* by number_order_key(), ascending */
    size_t count;
};

struct bound {
    struct slice text; /* null if there is no bound on this side */
    struct numeral numeral;
    bool is_open;
};

struct predicate {
    const char *type;
    enum filter_type filter_type;
    bool wants_null_element;
    enum truth of_null;
    unsigned unsure_types; /* column types on which Druid's answer is not certain */
    bool parses_floats;    /* a literal for a float column is parsed as a float, rather than as a double */
    bool is_range;
    bool text_as_numbers;
    bool text_as_members; /* inType: text is parsed as `number_type`, and looked up among the numbers */

    /* A set: its members, as each type of column sees them. */
    struct slice *texts;
    size_t text_count;
    struct key_set numbers[COLUMN_DOUBLE + 1];
    enum column_type number_type; /* of the members, where text is compared with numbers */

    /* A range. */
    struct bound lower;
    struct bound upper;
    bool numbers_as_text;
};

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t key_of_double(double value)
{
    return number_order_key(COLUMN_DOUBLE, (union number){.as_double = value});
}

/* Druid casts each value to the filter's matchValueType, if it has one. That must leave it as it is. */
static bool check_cast(const struct filter *filter, struct filter_value value, struct error *err)
{
    const char *type = filter->value_type;
    if (type == NULL)
        return true;
    enum numeral_kind kind = numeral_parse(slice_of_filter_value(value)).kind;
    if (text_equal(type, "STRING") && !value.is_number)
        return true;
    if ((text_equal(type, "DOUBLE") || text_equal(type, "FLOAT")) && kind != NUMERAL_NONE && kind != NUMERAL_UNSURE)
        return true;
    if (text_equal(type, "LONG") && kind == NUMERAL_WHOLE)
        return true;
    return error_set(err, ERROR_UNSUPPORTED, "the value %s as a %s is not supported", value.text, type);
}

static void add_key(struct predicate *predicate, enum column_type type, union number number)
{
    struct key_set *set = &predicate->numbers[type];
    set->keys[set->count++] = number_order_key(type, number);
}

static void note_doubts(struct predicate *predicate, const struct numeral *numeral)
{
    if (numeral->kind == NUMERAL_UNSURE || (numeral->kind == NUMERAL_NONE && !predicate->parses_floats))
        predicate->unsure_types |= NUMERIC_BITS;
    if (numeral->kind == NUMERAL_ROUGH)
        predicate->unsure_types |= TYPE_BIT(COLUMN_LONG);
}

static void add_member(struct predicate *predicate, struct slice text)
{
    struct numeral numeral = numeral_parse(text);
    predicate->texts[predicate->text_count++] = text;
    note_doubts(predicate, &numeral);
    if (numeral.kind == NUMERAL_NONE)
        return;
    if (numeral.kind == NUMERAL_WHOLE)
        add_key(predicate, COLUMN_LONG, (union number){.as_long = numeral.as_long});
    float as_float = predicate->parses_floats ? numeral.as_float : (float)numeral.as_double;
    add_key(predicate, COLUMN_FLOAT, (union number){.as_double = as_float});
    add_key(predicate, COLUMN_DOUBLE, (union number){.as_double = numeral.as_double});
}

static bool prepare_members(struct predicate *predicate, const struct filter *filter, struct arena *arena,
                            struct error *err)
{
    predicate->texts = arena_alloc(arena, filter->value_count, sizeof *predicate->texts);
    for (size_t type = 0; type < COUNT_OF(predicate->numbers); type++)
        predicate->numbers[type].keys = arena_alloc(arena, filter->value_count, sizeof(uint64_t));
    for (size_t i = 0; i < filter->value_count; i++) {
        if (filter->values[i].text == NULL)
            continue;
        if (!check_cast(filter, filter->values[i], err))
            return false;
        add_member(predicate, slice_of_filter_value(filter->values[i]));
    }
    mem_sort(predicate->texts, predicate->text_count, sizeof *predicate->texts, slice_compare_items);
    for (size_t type = 0; type < COUNT_OF(predicate->numbers); type++)
        mem_sort(predicate->numbers[type].keys, predicate->numbers[type].count, sizeof(uint64_t), compare_keys);
    return true;
}

static void prepare_equals(struct predicate *predicate, const struct filter *filter)
{
    if (filter->values->text == NULL)
        return;
    predicate->text_as_numbers = !text_equal(filter->value_type, "STRING");
    /* Druid would pass such a long through a double. */
    if (predicate->number_type != COLUMN_LONG &&
        fabs(numeral_parse(slice_of_filter_value(*filter->values)).as_double) >= 0x1p53)
        predicate->unsure_types |= TYPE_BIT(COLUMN_LONG);
}

/* Releases differ on a long among doubles, and on how numbers match text that is not plainly a long. */
static void prepare_in_type(struct predicate *predicate, const struct filter *filter)
{
    static const char *const names[] = {[COLUMN_STRING] = "STRING", [COLUMN_LONG] = "LONG", [COLUMN_DOUBLE] = "DOUBLE"};
    int type = text_find(filter->value_type, names, COUNT_OF(names));
    bool all_longs = type == COLUMN_STRING;
    for (size_t i = 0; all_longs && i < filter->value_count; i++) {
        int64_t number;
        all_longs =
            filter->values[i].text == NULL || numeral_to_long(slice_of_filter_value(filter->values[i]), &number);
    }
    predicate->text_as_members = type > COLUMN_STRING;
    predicate->unsure_types =
        type < 0 ? ~0u : ~(TYPE_BIT(type) | TYPE_BIT(COLUMN_STRING) | (all_longs ? TYPE_BIT(COLUMN_LONG) : 0));
}

static bool prepare_side(struct predicate *predicate, const struct filter *filter, const struct filter_bound *given,
                         struct bound *bound, struct error *err)
{
    *bound = (struct bound){slice_of_filter_value(given->value), .is_open = given->is_open};
    if (bound->text.data == NULL)
        return true;
    bound->numeral = numeral_parse(bound->text);
    enum numeral_kind kind = bound->numeral.kind;
    if (kind != NUMERAL_WHOLE && kind != NUMERAL_DECIMAL && !predicate->numbers_as_text)
        predicate->unsure_types |= (kind == NUMERAL_ROUGH ? TYPE_BIT(COLUMN_LONG) : NUMERIC_BITS) |
                                   (predicate->text_as_numbers ? TYPE_BIT(COLUMN_STRING) : 0);
    /* A range filter passes the bounds of a long column through doubles. */
    if (!predicate->parses_floats && fabs(bound->numeral.as_double) >= 0x1p53)
        predicate->unsure_types |= TYPE_BIT(COLUMN_LONG);
    return check_cast(filter, given->value, err);
}

static bool prepare_range(struct predicate *predicate, const struct filter *filter, struct error *err)
{
    bool is_bound = filter->type == FILTER_BOUND;
    predicate->is_range = true;
    predicate->text_as_numbers = is_bound ? filter->orders_as_numbers : !text_equal(filter->value_type, "STRING");
    predicate->numbers_as_text = is_bound && !filter->orders_as_numbers;
    return prepare_side(predicate, filter, &filter->lower, &predicate->lower, err) &&
           prepare_side(predicate, filter, &filter->upper, &predicate->upper, err);
}

static const void *prepare(const struct filter *filter, struct arena *arena, struct error *err)
{
    struct predicate *predicate = arena_alloc(arena, 1, sizeof *predicate);
    predicate->type = filter->type_name;
    predicate->filter_type = filter->type;
    predicate->wants_null_element = filter->type == FILTER_ARRAY_CONTAINS_ELEMENT && filter->values->text == NULL;
    predicate->parses_floats = filter->value_type == NULL;
    predicate->number_type = text_equal(filter->value_type, "LONG") ? COLUMN_LONG : COLUMN_DOUBLE;
    filter_truth_of_nulls(filter, &predicate->of_null);
    if (filter->type == FILTER_BOUND || filter->type == FILTER_RANGE)
        return prepare_range(predicate, filter, err) ? predicate : NULL;
    if (filter->type == FILTER_EQUALS || filter->type == FILTER_ARRAY_CONTAINS_ELEMENT)
        prepare_equals(predicate, filter);
    if (filter->type == FILTER_IN_TYPE)
        prepare_in_type(predicate, filter);
    return prepare_members(predicate, filter, arena, err) ? predicate : NULL;
}

/* Takes how the value compares with each bound. */
static bool is_within(const struct predicate *predicate, int to_lower, int to_upper)
{
    return (predicate->lower.text.data == NULL || to_lower > 0 || (to_lower == 0 && !predicate->lower.is_open)) &&
           (predicate->upper.text.data == NULL || to_upper < 0 || (to_upper == 0 && !predicate->upper.is_open));
}

/* Both are whole or decimal, or `a` is no number, which Druid ranks below all numbers. */
static int compare_numerals(const struct numeral *a, const struct numeral *b)
{
    if (a->kind == NUMERAL_NONE)
        return -1;
    if (a->kind == NUMERAL_WHOLE && b->kind == NUMERAL_WHOLE)
        return (a->as_long > b->as_long) - (a->as_long < b->as_long);
    return (a->as_double > b->as_double) - (a->as_double < b->as_double);
}

static int compare_number(const struct predicate *predicate, enum column_type type, union number number,
                          const struct numeral *bound)
{
    if (type == COLUMN_LONG)
        return compare_numerals(&(struct numeral){NUMERAL_WHOLE, number.as_long, (double)number.as_long, 0}, bound);
    uint64_t key = key_of_double(number.as_double);
    uint64_t limit =
        key_of_double(type == COLUMN_FLOAT && predicate->parses_floats ? bound->as_float : bound->as_double);
    return compare_keys(&key, &limit);
}

static bool holds_for_number(const struct predicate *predicate, enum column_type type, union number number)
{
    if (predicate->is_range)
        return is_within(predicate, compare_number(predicate, type, number, &predicate->lower.numeral),
                         compare_number(predicate, type, number, &predicate->upper.numeral));
    uint64_t key = number_order_key(type, number);
    const struct key_set *set = &predicate->numbers[type];
    return bsearch(&key, set->keys, set->count, sizeof key, compare_keys) != NULL;
}

/* Releases of Druid compare text with a number either as numbers or as text. False where the two ways disagree. */
static bool equals_number(const struct predicate *predicate, struct slice text, bool *holds)
{
    struct numeral value = numeral_parse(text), member = numeral_parse(predicate->texts[0]);
    *holds = value.kind != NUMERAL_NONE && value.as_double == member.as_double;
    if (!*holds)
        return value.kind != NUMERAL_UNSURE;
    union number number = {.as_double = member.as_double};
    if (predicate->number_type == COLUMN_LONG)
        number.as_long = member.as_long;
    struct numeral_text printed;
    return numeral_format(predicate->number_type, number, &printed) && slice_equal(text, slice_of_text(printed.text));
}

/* False if Druid's parser might read the text differently. */
static bool is_among_numbers(const struct predicate *predicate, struct slice text, bool *holds)
{
    struct numeral numeral = numeral_parse(text);
    union number number = {.as_double = numeral.as_double};
    bool is_number =
        predicate->number_type == COLUMN_LONG ? numeral_to_long(text, &number.as_long) : numeral.kind != NUMERAL_NONE;
    *holds = is_number && holds_for_number(predicate, predicate->number_type, number);
    /* Its parser of longs takes only ASCII digits, after a sign. */
    return numeral.kind != NUMERAL_UNSURE ||
           (predicate->number_type == COLUMN_LONG && !text_is_ascii(text.data, text.size));
}

/* False if Druid's answer is not certain. */
static bool judge_text(const struct predicate *predicate, struct slice text, uint8_t *truth)
{
    if (text.data == NULL) {
        *truth = (uint8_t)predicate->of_null;
        return true;
    }
    bool holds, is_sure = (predicate->unsure_types & TYPE_BIT(COLUMN_STRING)) == 0;
    if (predicate->text_as_members) {
        is_sure &= is_among_numbers(predicate, text, &holds);
    } else if (!predicate->is_range && predicate->text_as_numbers) {
        is_sure &= equals_number(predicate, text, &holds);
    } else if (!predicate->is_range) {
        holds = bsearch(&text, predicate->texts, predicate->text_count, sizeof text, slice_compare_items) != NULL;
    } else if (!predicate->text_as_numbers) {
        holds = is_within(predicate, slice_compare(text, predicate->lower.text),
                          slice_compare(text, predicate->upper.text));
    } else {
        struct numeral numeral = numeral_parse(text);
        is_sure &= numeral.kind != NUMERAL_ROUGH && numeral.kind != NUMERAL_UNSURE;
        holds = is_within(predicate, compare_numerals(&numeral, &predicate->lower.numeral),
                          compare_numerals(&numeral, &predicate->upper.numeral));
    }
    *truth = (uint8_t)truth_of(holds);
    return is_sure;
}

static bool judge_strings(const struct predicate *predicate, const struct vector *vector, uint8_t *truths)
{
    bool is_sure = true;
    uint8_t *by_id = mem_alloc(vector->dictionary.count, sizeof *by_id);
    for (uint32_t id = 0; is_sure && id < vector->dictionary.count; id++)
        is_sure = judge_text(predicate, vector->dictionary.values[id], &by_id[id]);
    filter_spread_truths(vector, by_id, truths);
    mem_free(by_id);
    return is_sure;
}

static bool judge_numbers(const struct predicate *predicate, const struct vector *vector, uint8_t *truths)
{
    for (size_t row = 0; row < vector->values.row_count; row++)
        truths[row] = (uint8_t)(vector_is_null(vector, row)
                                    ? predicate->of_null
                                    : truth_of(holds_for_number(predicate, vector->type, vector->values.numbers[row])));
    return (predicate->unsure_types & TYPE_BIT(vector->type)) == 0;
}

/* False if Druid's answer is not certain. A null element is just unequal, and not unknown. */
static bool judge_element(const struct predicate *predicate, struct scalar element, uint8_t *truth)
{
    if (element.type == VALUE_NULL || predicate->wants_null_element) {
        *truth = (uint8_t)truth_of(element.type == VALUE_NULL && predicate->wants_null_element);
        return true;
    }
    if (element.type == VALUE_STRING)
        return judge_text(predicate, element.text, truth);
    enum column_type type = value_type_to_column(element.type);
    *truth = (uint8_t)truth_of(holds_for_number(predicate, type, element.number));
    return (predicate->unsure_types & TYPE_BIT(type)) == 0;
}

static bool judge_arrays(const struct predicate *predicate, const struct vector *vector, uint8_t *truths)
{
    const struct global_dictionary *dictionary = &vector->values.nested->dictionary;
    bool is_sure = true;
    uint8_t *by_id = mem_alloc(dictionary->count, sizeof *by_id);
    for (uint32_t id = 0; is_sure && id < dictionary->first_array; id++)
        is_sure = judge_element(predicate, global_scalar(dictionary, id), &by_id[id]);
    for (uint32_t id = dictionary->first_array; id < dictionary->count; id++) {
        struct element_list elements = global_elements(dictionary, id);
        for (size_t i = 0; i < elements.count; i++)
            by_id[id] = MAX_OF(by_id[id], by_id[elements.ids[i]]);
    }
    by_id[0] = (uint8_t)predicate->of_null;
    for (size_t row = 0; row < vector->values.row_count; row++)
        truths[row] = by_id[nested_root(vector->values.nested, row)];
    mem_free(by_id);
    return is_sure;
}

static bool judge_column(const void *prepared, struct vector *vector, uint8_t *truths, struct error *err)
{
    const struct predicate *predicate = prepared;
    if (vector->type == COLUMN_COMPLEX)
        return error_set(err, ERROR_UNSUPPORTED, "a filter on a complex column is not supported");
    if (vector->type == COLUMN_NESTED && predicate->filter_type == FILTER_NULL) {
        for (size_t row = 0; row < vector->values.row_count; row++)
            truths[row] = (uint8_t)truth_of(vector_is_null(vector, row));
        return true;
    }
    if (vector->type == COLUMN_NESTED && vector->values.nested->documents != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "on a json column only the filters null and expression are supported");
    if (vector->type == COLUMN_NESTED && predicate->filter_type != FILTER_ARRAY_CONTAINS_ELEMENT)
        return error_set(err, ERROR_UNSUPPORTED,
                         "on arrays only the filters null, arrayContainsElement and expression are supported");
    if (predicate->numbers_as_text && !vector_convert(vector, COLUMN_STRING, CONVERT_AS_DIMENSION, err))
        return false;
    if (vector->type == COLUMN_STRING   ? judge_strings(predicate, vector, truths)
        : vector->type == COLUMN_NESTED ? judge_arrays(predicate, vector, truths)
                                        : judge_numbers(predicate, vector, truths))
        return true;
    return error_set(err, ERROR_UNSUPPORTED,
                     "the filter \"%s\" needs a conversion between text and numbers that is not supported",
                     predicate->type);
}

const struct filter_kind comparison_filter_kind = {prepare, .judge_column = judge_column};
