#include "compactor/merge/filter/predicate.h"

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
    const char *column;
    const char *type;
    enum truth of_null;
    unsigned unsure_types; /* column types on which Druid's answer is not certain */
    bool parses_floats;    /* a literal for a float column is parsed as a float, rather than as a double */
    bool is_range;
    bool text_as_numbers;

    /* A set: its members, as each type of column sees them. */
    struct slice *texts;
    size_t text_count;
    struct key_set numbers[COLUMN_DOUBLE + 1];
    enum column_type number_type; /* of the one member, with `text_as_numbers` */

    /* A range. */
    struct bound lower;
    struct bound upper;
    bool numbers_as_text;
};

static int compare_slices(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t key_of_double(double value)
{
    return number_order_key(COLUMN_DOUBLE, (union number){.as_double = value});
}

/* A string or a number as text, with the tree's stand-in for U+0000 undone. Null for null and for absence. */
static bool read_literal(const struct json *json, struct arena *arena, struct slice *literal, struct error *err)
{
    *literal = (struct slice){NULL, 0};
    if (json == NULL || json_is_null(json))
        return true;
    if (!json_is_string(json) && !json_is_number(json))
        return error_set(err, ERROR_UNSUPPORTED, "only strings and numbers are supported as values");
    uint8_t *bytes = arena_alloc(arena, strlen(json_text(json)) + 1, 1);
    *literal = (struct slice){bytes, 0};
    for (const char *at = json_text(json); *at != '\0'; at++) {
        bool is_nul = text_starts_with(at, "\xC0\x80");
        bytes[literal->size++] = is_nul ? 0 : (uint8_t)*at;
        at += is_nul;
    }
    return true;
}

static bool cast_keeps_literal(const char *type, const struct json *json, struct slice literal)
{
    enum numeral_kind kind = numeral_parse(literal).kind;
    if (text_equal(type, "STRING"))
        return json_is_string(json);
    if (text_equal(type, "DOUBLE") || text_equal(type, "FLOAT"))
        return kind != NUMERAL_NONE && kind != NUMERAL_UNSURE;
    return text_equal(type, "LONG") && kind == NUMERAL_WHOLE;
}

/* As read_literal(), in a filter that may have a matchValueType, which Druid casts the literal to. */
static bool read_typed_literal(const struct json *filter, const struct json *json, struct arena *arena,
                               struct slice *literal, struct error *err)
{
    const char *type = json_get_string(filter, "matchValueType", NULL);
    if (!read_literal(json, arena, literal, err))
        return false;
    return type == NULL || literal->data == NULL || cast_keeps_literal(type, json, *literal) ||
           error_set(err, ERROR_UNSUPPORTED, "the value %s as a %s is not supported", json_text(json), type);
}

static bool matches_strings(const struct json *filter)
{
    return text_equal(json_get_string(filter, "matchValueType", NULL), "STRING");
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

/* The members are `first` and the `count` - 1 siblings after it. */
static bool parse_members(struct predicate *predicate, const struct json *filter, const struct json *first,
                          size_t count, struct arena *arena, struct error *err)
{
    predicate->of_null = TRUTH_UNKNOWN;
    predicate->texts = arena_alloc(arena, count, sizeof *predicate->texts);
    for (size_t type = 0; type < COUNT_OF(predicate->numbers); type++)
        predicate->numbers[type].keys = arena_alloc(arena, count, sizeof(uint64_t));
    const struct json *member = first;
    for (size_t i = 0; i < count; i++, member = member != NULL ? json_next(member) : NULL) {
        struct slice text;
        if (!read_typed_literal(filter, member, arena, &text, err))
            return false;
        if (text.data == NULL)
            predicate->of_null = TRUTH_TRUE;
        else
            add_member(predicate, text);
    }
    mem_sort(predicate->texts, predicate->text_count, sizeof *predicate->texts, compare_slices);
    for (size_t type = 0; type < COUNT_OF(predicate->numbers); type++)
        mem_sort(predicate->numbers[type].keys, predicate->numbers[type].count, sizeof(uint64_t), compare_keys);
    return true;
}

static bool parse_selector(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    return parse_members(predicate, json, json_get(json, "value"), 1, arena, err);
}

static bool parse_null(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    return parse_members(predicate, json, NULL, 1, arena, err);
}

static bool parse_equals(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    const struct json *value = json_get(json, "matchValue");
    if (value == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it has no matchValue");
    predicate->text_as_numbers = !matches_strings(json);
    predicate->number_type =
        text_equal(json_get_string(json, "matchValueType", NULL), "LONG") ? COLUMN_LONG : COLUMN_DOUBLE;
    /* Druid would pass such a long through a double. */
    if (predicate->number_type != COLUMN_LONG && json_text(value) != NULL &&
        fabs(numeral_parse(slice_of_text(json_text(value))).as_double) >= 0x1p53)
        predicate->unsure_types |= TYPE_BIT(COLUMN_LONG);
    return parse_members(predicate, json, value, 1, arena, err);
}

static bool parse_in(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    const struct json *values = json_get(json, json_get(json, "values") != NULL ? "values" : "sortedValues");
    if (!json_is_array(values) || json_first(values) == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it has no values");
    return parse_members(predicate, json, json_first(values), json_count(values), arena, err);
}

static bool parse_in_type(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    static const char *const names[] = {[COLUMN_STRING] = "STRING", [COLUMN_LONG] = "LONG", [COLUMN_DOUBLE] = "DOUBLE"};
    int type = text_find(json_get_string(json, "matchValueType", ""), names, COUNT_OF(names));
    predicate->unsure_types = type < 0 ? ~0u : ~TYPE_BIT(type);
    return parse_in(predicate, json, arena, err);
}

static bool parse_side(struct predicate *predicate, const struct json *filter, const char *key, struct bound *bound,
                       struct arena *arena, struct error *err)
{
    if (!read_typed_literal(filter, json_get(filter, key), arena, &bound->text, err))
        return false;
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
    return true;
}

static bool parse_sides(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    predicate->is_range = true;
    if (json_get(json, "lower") == NULL && json_get(json, "upper") == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it has neither a lower nor an upper bound");
    return parse_side(predicate, json, "lower", &predicate->lower, arena, err) &&
           parse_side(predicate, json, "upper", &predicate->upper, arena, err);
}

static bool parse_bound(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    static const char *const orderings[] = {"lexicographic", "numeric"};
    const char *name = json_get_string(json_get(json, "ordering"), "type", "lexicographic");
    int ordering = text_find(json_get_string(json, "ordering", name), orderings, COUNT_OF(orderings));
    if (ordering < 0 || json_get_bool(json, "alphaNumeric", false))
        return error_set(err, ERROR_UNSUPPORTED, "only the orderings lexicographic and numeric are supported");
    predicate->text_as_numbers = ordering == 1;
    predicate->numbers_as_text = ordering == 0;
    predicate->lower.is_open = json_get_bool(json, "lowerStrict", false);
    predicate->upper.is_open = json_get_bool(json, "upperStrict", false);
    /* This old filter has two-valued logic, in which null is the least value. */
    predicate->of_null = json_get(json, "lower") == NULL ? TRUTH_TRUE : TRUTH_FALSE;
    return parse_sides(predicate, json, arena, err);
}

static bool parse_range(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err)
{
    predicate->text_as_numbers = !matches_strings(json);
    predicate->lower.is_open = json_get_bool(json, "lowerOpen", false);
    predicate->upper.is_open = json_get_bool(json, "upperOpen", false);
    predicate->of_null = TRUTH_UNKNOWN;
    return parse_sides(predicate, json, arena, err);
}

static const struct predicate_type {
    const char *name;
    const char *column_key;
    bool is_typed; /* it has a matchValueType */
    bool (*parse)(struct predicate *predicate, const struct json *json, struct arena *arena, struct error *err);
} predicate_types[] = {
    {"selector", "dimension", false, parse_selector}, {"in", "dimension", false, parse_in},
    {"bound", "dimension", false, parse_bound},       {"null", "column", false, parse_null},
    {"equals", "column", true, parse_equals},         {"inType", "column", true, parse_in_type},
    {"range", "column", true, parse_range},
};

static bool check_keys(const struct predicate_type *type, const struct json *json, struct error *err)
{
    static const char *const flags[] = {"lowerStrict", "upperStrict", "lowerOpen", "upperOpen", "alphaNumeric"};
    if (json_get_string(json, type->column_key, NULL) == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it has no %s", type->column_key);
    if (json_get(json, "extractionFn") != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "an extractionFn is not supported");
    if ((json_get_string(json, "matchValueType", NULL) != NULL) != type->is_typed)
        return error_set(err, ERROR_UNSUPPORTED, "it %s matchValueType", type->is_typed ? "has no" : "can't have a");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (json_get(json, flags[i]) != NULL && !json_is_bool(json_get(json, flags[i])))
            return error_set(err, ERROR_UNSUPPORTED, "its %s is neither true nor false", flags[i]);
    return true;
}

const struct predicate *predicate_parse(const struct json *json, struct arena *arena, struct error *err)
{
    const char *name = json_get_string(json, "type", "");
    for (const struct predicate_type *type = predicate_types; type < predicate_types + COUNT_OF(predicate_types);
         type++) {
        if (!text_equal(type->name, name))
            continue;
        struct predicate *predicate = arena_alloc(arena, 1, sizeof *predicate);
        predicate->column = json_get_string(json, type->column_key, NULL);
        predicate->type = type->name;
        predicate->parses_floats = !type->is_typed;
        if (check_keys(type, json, err) && type->parse(predicate, json, arena, err))
            return predicate;
        error_add_prefix(err, "filter \"%s\"", name);
        return NULL;
    }
    error_fill(err, ERROR_UNSUPPORTED, "the filter \"%s\" is not supported", name);
    return NULL;
}

const char *predicate_column(const struct predicate *predicate)
{
    return predicate->column;
}

static enum truth truth_of(bool holds)
{
    return holds ? TRUTH_TRUE : TRUTH_FALSE;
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

/* False if Druid's answer is not certain. */
static bool judge_text(const struct predicate *predicate, struct slice text, uint8_t *truth)
{
    if (text.data == NULL) {
        *truth = (uint8_t)predicate->of_null;
        return true;
    }
    bool holds, is_sure = (predicate->unsure_types & TYPE_BIT(COLUMN_STRING)) == 0;
    if (!predicate->is_range && predicate->text_as_numbers) {
        is_sure &= equals_number(predicate, text, &holds);
    } else if (!predicate->is_range) {
        holds = bsearch(&text, predicate->texts, predicate->text_count, sizeof text, compare_slices) != NULL;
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
    for (size_t row = 0; row < vector->values.row_count; row++) {
        struct id_list list = vector_list(vector, row);
        truths[row] = TRUTH_FALSE;
        for (size_t i = 0; i < list.count; i++)
            truths[row] = MAX_OF(truths[row], by_id[list.ids[i]]);
    }
    free(by_id);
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

bool predicate_apply(const struct predicate *predicate, struct vector *vector, uint8_t *truths, struct error *err)
{
    if (vector->type == COLUMN_COMPLEX)
        return error_set(err, ERROR_UNSUPPORTED, "a filter on a complex column is not supported");
    if (predicate->numbers_as_text && !vector_convert(vector, COLUMN_STRING, CONVERT_AS_DIMENSION, err))
        return false;
    if (vector->type == COLUMN_STRING ? judge_strings(predicate, vector, truths)
                                      : judge_numbers(predicate, vector, truths))
        return true;
    return error_set(err, ERROR_UNSUPPORTED,
                     "the filter \"%s\" needs a conversion between text and numbers that is not supported",
                     predicate->type);
}
