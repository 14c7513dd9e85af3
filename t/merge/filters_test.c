/* Holds our filters against the answers that Druid's own classes gave; RecordFilters.java tells how. We may decline a
 * value, but only as many as the line's `declines` says, and must decline where Druid throws. */
#include "common/file.h"
#include "common/text.h"
#include "compactor/merge/expression/evaluate.h"
#include "compactor/merge/filter/row_filter.h"
#include "t/support/inner.h"
#include "t/support/test.h"

#include <stdio.h>

static struct slice text_of(const struct json *value, struct arena *arena)
{
    struct json *filter = test_json("{'type':'selector','dimension':'v'}");
    json_set(filter, "value", json_copy(value));
    struct filter_value text = *filter_read(filter, arena)->values;
    json_free(filter);
    return (struct slice){(const uint8_t *)text.text, text.size};
}

static struct vector vector_of_strings(const struct json *value)
{
    struct arena arena = {0};
    uint32_t count = json_is_array(value) ? (uint32_t)json_count(value) : 1;
    struct vector vector = {.dictionary = {mem_alloc(count, sizeof(struct slice)), .count = count},
                            .values = {.row_count = 1, .ids = mem_alloc(count, sizeof(uint32_t))}};
    for (uint32_t i = 0; i < count; i++) {
        vector.dictionary.values[i] = text_of(json_is_array(value) ? json_at(value, i) : value, &arena);
        vector.values.ids[i] = i;
    }
    if (count > 1)
        vector.values.offsets = mem_copy((uint32_t[]){0, count}, 2, sizeof(uint32_t));
    vector_detach(&vector);
    arena_free(&arena);
    return vector;
}

static struct vector vector_of_nested(const struct json *value)
{
    const struct json *array = json_get(value, "array");
    struct json *rows = test_json("[{}]");
    json_set(json_first(rows), "v", json_copy(array != NULL ? array : json_get(value, "json")));
    struct vector vector = {.type = COLUMN_NESTED, .values = test_json_values(rows, "v")};
    json_free(rows);
    if (array != NULL) {
        mem_free(vector.values.nested->documents);
        vector.values.nested->documents = NULL;
    }
    return vector;
}

/* The one row of the column v is the JSON value in `context`. */
static bool read_value(const void *context, const char *name, struct vector *vector, struct error *err)
{
    (void)err;
    const struct json *value = context, *as_float = json_get(value, "float");
    if (!text_equal(name, "v") || json_is_null(value)) {
        *vector = vector_of_nulls(1);
    } else if (json_get(value, "array") != NULL || json_get(value, "json") != NULL) {
        *vector = vector_of_nested(value);
    } else if (json_is_number(value) || as_float != NULL) {
        union number number;
        enum column_type type = as_float != NULL ? COLUMN_FLOAT : COLUMN_DOUBLE;
        json_to_double(as_float != NULL ? as_float : value, &number.as_double);
        if (as_float != NULL)
            number.as_double = (float)number.as_double;
        else if (strpbrk(json_text(value), ".eE") == NULL && json_to_int64(value, &number.as_long))
            type = COLUMN_LONG;
        *vector =
            (struct vector){.type = type, .values = {.row_count = 1, .numbers = mem_copy(&number, 1, sizeof number)}};
    } else {
        *vector = vector_of_strings(value);
    }
    return true;
}

/* As the recorded letters, with X for a value that we decline. */
static char judge(const struct json *json, const struct json *value)
{
    struct arena arena = {0};
    struct error err;
    uint8_t truth;
    const struct row_filter *filter = row_filter_prepare(filter_read(json, &arena), &arena, &err);
    bool ok = filter != NULL &&
              row_filter_apply(filter, &(struct column_source){1, read_value, .context = value}, &truth, &err);
    arena_free(&arena);
    ck_assert(ok || err.kind == ERROR_UNSUPPORTED);
    return "FUTX"[ok ? truth : 3];
}

static bool agrees(const struct json *line, const struct json *values, struct buffer *ours)
{
    const char *druids = json_get_string(line, "answers", "");
    ck_assert_uint_eq(strlen(druids), json_count(values));
    bool same = true;
    int64_t declines = 0;
    JSON_EACH(value, values) {
        char answer = judge(json_get(line, "filter"), value);
        declines += answer == 'X' && *druids != 'X';
        same &= answer == 'X' || answer == *druids;
        buffer_add_char(ours, answer);
        druids++;
    }
    /* Every list of values starts with null, which is what planning reasons about. */
    struct arena arena = {0};
    enum truth of_null;
    if (*json_get_string(line, "answers", "") != 'X' &&
        filter_truth_of_nulls(filter_read(json_get(line, "filter"), &arena), &of_null))
        same &= "FUT"[of_null] == *json_get_string(line, "answers", "");
    arena_free(&arena);
    return same && declines == json_get_int64(line, "declines", 0);
}

TEST(filters_answer_as_druids_do_or_decline)
{
    struct error err;
    struct buffer file = {0};
    struct json *values = NULL;
    int count = 0, wrong = 0;
    ck_assert_ok(file_read(test_source_path("t/merge/filter-answers.jsonl"), 1 << 20, &file, &err));
    for (char *rest = file.data, *text; (text = strsep(&rest, "\n")) != NULL && *text != '\0';) {
        struct json *line = json_parse(text, strlen(text), &err);
        ck_assert_ok(line != NULL);
        struct buffer ours = {0};
        if (json_get(line, "values") != NULL) {
            json_free(values);
            values = json_take(line, "values");
        } else if (!agrees(line, values, &ours)) {
            fprintf(stderr, "%s %s\n", buffer_text(&ours), text);
            wrong++;
        }
        count++;
        buffer_free(&ours);
        json_free(line);
    }
    json_free(values);
    buffer_free(&file);
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_ge(count, 150);
}

TEST(an_expression_past_a_limit_is_refused)
{
    static const struct {
        const char *repeated;
        int times;
        const char *message;
    } cases[] = {{"(", 300, "nested more than 200"},
                 {"v+", 300, "nested more than 200"},
                 {"!", 300, "nested more than 200"},
                 {" ", 70000, "longer than 65536 bytes"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct buffer text = {0};
        struct error err;
        for (int time = 0; time < cases[i].times; time++)
            buffer_add_text(&text, cases[i].repeated);
        buffer_add_text(&text, "1");
        ck_assert_ptr_null(expression_parse(buffer_text(&text), &arena, &err));
        ck_assert_int_eq(err.kind, ERROR_LIMIT);
        ck_assert_contains(err.message, cases[i].message);
        buffer_free(&text);
        arena_free(&arena);
    }
}

TEST(a_virtual_column_has_a_sorted_dictionary_of_its_results)
{
    struct arena arena = {0};
    struct error err;
    struct vector vector;
    struct json *value = test_json("['b','bb','a']");
    const struct expression *syntax = expression_parse("concat(substring(v, 0, 1), 1.5)", &arena, &err);
    ck_assert_ok(syntax != NULL);
    ck_assert_ok(expression_vector(expression_prepare(syntax, &arena, &err),
                                   &(struct column_source){1, read_value, .context = value}, COLUMN_STRING, &vector,
                                   &err));
    arena_free(&arena);
    ck_assert_uint_eq(vector.dictionary.count, 2);
    ck_assert(slice_equal(vector.dictionary.values[0], slice_of_text("a1.5")));
    ck_assert(slice_equal(vector.dictionary.values[1], slice_of_text("b1.5")));
    ck_assert_mem_eq(vector.values.ids, ((uint32_t[]){1, 1, 0}), 3 * sizeof(uint32_t));
    vector_free(&vector);
    json_free(value);
}
