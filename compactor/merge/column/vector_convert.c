/* The changes of type that a dimensionsSpec or a metricsSpec can ask for. */
#include "compactor/merge/column/vector.h"

#include "common/arena.h"
#include "compactor/merge/column/nested_convert.h"
#include "compactor/merge/java/numeral.h"

/* Java's cast: NaN is 0, and what is too large stops at the end of the range. */
static int64_t long_of_double(double value)
{
    if (isnan(value))
        return 0;
    if (fabs(value) >= 0x1p63)
        return value < 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)value;
}

static void convert_numbers(struct vector *vector, enum column_type type)
{
    bool from_long = vector->type == COLUMN_LONG;
    for (size_t row = 0; row < vector->values.row_count; row++) {
        union number *number = &vector->values.numbers[row];
        if (type == COLUMN_LONG)
            number->as_long = long_of_double(number->as_double);
        else if (type == COLUMN_FLOAT)
            number->as_double = from_long ? (float)number->as_long : (float)number->as_double;
        else if (from_long)
            number->as_double = (double)number->as_long;
    }
    vector->type = type;
}

struct parsed {
    enum {
        PARSED_NUMBER,
        PARSED_NULL,
        PARSED_UNSURE
    } outcome;
    union number number;
};

static struct parsed parse_value(struct slice text, enum column_type type, enum conversion conversion)
{
    if (text.data == NULL)
        return (struct parsed){.outcome = PARSED_NULL};
    struct numeral numeral = numeral_parse(text);
    if (numeral.kind == NUMERAL_UNSURE || (type == COLUMN_LONG && numeral.kind == NUMERAL_ROUGH))
        return (struct parsed){.outcome = PARSED_UNSURE};
    if (numeral.kind == NUMERAL_NONE || (type == COLUMN_LONG && numeral.kind != NUMERAL_WHOLE))
        return (struct parsed){.outcome = conversion == CONVERT_AS_DIMENSION ? PARSED_NULL : PARSED_UNSURE};
    if (type == COLUMN_LONG)
        return (struct parsed){.number.as_long = numeral.as_long};
    return (struct parsed){.number.as_double = type == COLUMN_FLOAT ? numeral.as_float : numeral.as_double};
}

static bool parse_strings(const struct vector *vector, enum conversion conversion, struct vector *out,
                          struct error *err)
{
    out->values.numbers = mem_alloc(out->values.row_count, sizeof *out->values.numbers);
    out->values.nulls = mem_alloc(out->values.row_count, sizeof *out->values.nulls);
    if (vector_is_all_null(vector)) {
        memset(out->values.nulls, 1, out->values.row_count);
        return true;
    }
    struct parsed *parsed = mem_alloc(vector->dictionary.count, sizeof *parsed);
    for (uint32_t id = 0; id < vector->dictionary.count; id++)
        parsed[id] = parse_value(vector->dictionary.values[id], out->type, conversion);
    const struct parsed of_list = {.outcome = conversion == CONVERT_AS_DIMENSION ? PARSED_NULL : PARSED_UNSURE};

    bool ok = true;
    for (size_t row = 0; ok && row < out->values.row_count; row++) {
        struct id_list list = vector_list(vector, row);
        const struct parsed *value = list.count == 1 ? &parsed[list.ids[0]] : &of_list;
        out->values.numbers[row] = value->number;
        out->values.nulls[row] = value->outcome == PARSED_NULL;
        if (value->outcome == PARSED_UNSURE)
            ok = error_set(err, ERROR_UNSUPPORTED, "it must become numbers, but holds %s",
                           list.count == 1 ? "text that is no plain number" : "lists");
    }
    mem_free(parsed);
    return ok;
}

struct row_text {
    struct slice text;
    size_t row;
};

static int compare_row_texts(const void *left, const void *right)
{
    return slice_compare(((const struct row_text *)left)->text, ((const struct row_text *)right)->text);
}

static void index_texts(struct row_text *texts, struct vector *out)
{
    size_t row_count = out->values.row_count;
    struct dictionary *dictionary = &out->dictionary;
    mem_sort(texts, row_count, sizeof *texts, compare_row_texts);
    dictionary->values = mem_alloc(row_count, sizeof *dictionary->values);
    out->values.ids = mem_alloc(row_count, sizeof *out->values.ids);
    for (size_t i = 0; i < row_count; i++) {
        if (i == 0 || !slice_equal(texts[i].text, texts[i - 1].text))
            dictionary->values[dictionary->count++] = texts[i].text;
        out->values.ids[texts[i].row] = dictionary->count - 1;
    }
    vector_detach(out);
}

static bool format_numbers(const struct vector *vector, struct vector *out, struct error *err)
{
    bool ok = true;
    struct arena arena = {0};
    struct row_text *texts = arena_alloc(&arena, vector->values.row_count, sizeof *texts);
    for (size_t row = 0; ok && row < vector->values.row_count; row++) {
        texts[row].row = row;
        if (vector_is_null(vector, row))
            continue;
        struct numeral_text text;
        if (!numeral_format(vector->type, vector->values.numbers[row], &text))
            ok = error_set(err, ERROR_UNSUPPORTED, "releases of Java differ on the text of its value %s", text.text);
        texts[row].text = slice_of_text(arena_strndup(&arena, text.text, text.size));
    }
    if (ok)
        index_texts(texts, out);
    arena_free(&arena);
    return ok;
}

bool vector_convert(struct vector *vector, enum column_type type, enum conversion conversion, struct error *err)
{
    if (vector->type == type)
        return true;
    if (vector->type == COLUMN_COMPLEX)
        return error_set(err, ERROR_UNSUPPORTED, "it is complex, and can't become strings or numbers");
    if (vector->type == COLUMN_NESTED)
        return vector_from_nested(vector, type, conversion, err);
    if (type == COLUMN_NESTED) {
        vector_to_nested(vector);
        return true;
    }
    if (vector->type != COLUMN_STRING && type != COLUMN_STRING) {
        convert_numbers(vector, type);
        return true;
    }
    struct vector out = {.type = type, .values.row_count = vector->values.row_count};
    bool ok = type == COLUMN_STRING ? format_numbers(vector, &out, err) : parse_strings(vector, conversion, &out, err);
    vector_free(vector);
    *vector = out;
    return ok;
}
