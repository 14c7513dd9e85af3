/* Reads each input as an expression, and as the pattern of `like` and `regex`, and runs what is accepted on a few rows.
 */
#include "compactor/merge/expression/evaluate.h"
#include "compactor/merge/filter/row_filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    ROW_COUNT = 4
};

/* The first letter of the name chooses the type: n is a long, x a double, t has lists, and the rest are strings. */
static bool read_column(const void *context, const char *name, struct vector *vector, struct error *err)
{
    (void)context, (void)err;
    const union number longs[ROW_COUNT] = {{0}, {-1}, {INT64_MIN}, {1709254800000}};
    const union number doubles[ROW_COUNT] = {
        {.as_double = NAN}, {.as_double = -0.0}, {.as_double = 1.5}, {.as_double = 1e300}};
    const struct slice texts[] = {
        {NULL, 0}, slice_of_text(""), slice_of_text("42"), slice_of_text("a\xF0\x9F\x98\x80\n")};
    *vector = (struct vector){.values.row_count = ROW_COUNT};
    if (*name == 'n' || *name == 'x') {
        vector->type = *name == 'n' ? COLUMN_LONG : COLUMN_DOUBLE;
        vector->values.numbers = mem_copy(*name == 'n' ? longs : doubles, ROW_COUNT, sizeof *longs);
        return true;
    }
    vector->dictionary = (struct dictionary){mem_copy(texts, COUNT_OF(texts), sizeof *texts), .count = COUNT_OF(texts)};
    vector->values.ids = mem_copy((uint32_t[]){0, 1, 2, 3, 2}, ROW_COUNT + 1, sizeof(uint32_t));
    if (*name == 't')
        vector->values.offsets = mem_copy((uint32_t[]){0, 1, 2, 3, 5}, ROW_COUNT + 1, sizeof(uint32_t));
    return true;
}

static const struct column_source source = {ROW_COUNT, .read = read_column};

static void try_virtual_column(const struct expression *expression, struct arena *arena)
{
    struct error err;
    const struct prepared_expression *prepared = expression_prepare(expression, arena, &err);
    for (enum column_type type = COLUMN_STRING; prepared != NULL && type <= COLUMN_DOUBLE; type++) {
        struct vector vector;
        expression_vector(prepared, &source, type, &vector, &err);
        vector_free(&vector);
    }
}

static void try_filter(const char *type, const char *key, const char *text)
{
    struct arena arena = {0};
    struct error err;
    uint8_t truths[ROW_COUNT];
    enum truth of_nulls;
    struct json *json = json_new_object();
    json_set_string(json, "type", type);
    json_set_string(json, "dimension", "tags");
    json_set_string(json, "escape", "!");
    json_set_string(json, key, text);
    const struct filter *filter = filter_read(json, &arena);
    filter_truth_of_nulls(filter, &of_nulls);
    const struct row_filter *prepared = row_filter_prepare(filter, &arena, &err);
    if (prepared != NULL)
        row_filter_apply(prepared, &source, truths, &err);
    if (filter->expression != NULL)
        try_virtual_column(filter->expression, &arena);
    json_free(json);
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_strndup(size > 0 ? (const char *)data : "", size);
    try_filter("expression", "expression", text);
    try_filter("like", "pattern", text);
    try_filter("regex", "pattern", text);
    mem_free(text);
    return 0;
}
