#include "compactor/merge/expression/evaluate.h"

#include "common/map.h"
#include "compactor/merge/expression/function.h"
#include "segment/file/column/document.h"

struct prepared_expression {
    const struct expression *syntax;
    struct prepared_node root;
};

bool expression_evaluate(const struct prepared_node *node, const struct expression_row *row,
                         struct expression_value *result)
{
    if (node->is_constant || node->function == NULL) {
        *result = node->is_constant ? node->constant : row->columns[node->syntax->column];
        return result->type != TYPE_DOCUMENT ||
               error_set(row->err, ERROR_UNSUPPORTED,
                         "a json column is supported only in json_value(), isnull() and notnull()");
    }
    *result = (struct expression_value){0};
    if (node->function->flags & FUNCTION_IS_LAZY)
        return node->function->apply(node, NULL, row, result);
    size_t count = node->syntax->argument_count;
    struct expression_value few[4],
        *arguments = count <= COUNT_OF(few) ? few : arena_alloc(row->arena, count, sizeof *arguments);
    bool has_null = false;
    for (size_t i = 0; i < count; i++) {
        const struct expression_node *syntax = node->arguments[i].syntax;
        if (syntax->kind == EXPRESSION_COLUMN && (node->function->flags & FUNCTION_TAKES_DOCUMENT))
            arguments[i] = row->columns[syntax->column];
        else if (!expression_evaluate(&node->arguments[i], row, &arguments[i]))
            return false;
        has_null |= arguments[i].type == TYPE_NULL;
    }
    return (has_null && (node->function->flags & FUNCTION_PASSES_NULL)) ||
           node->function->apply(node, arguments, row, result);
}

static const struct expression_function *find_function(const struct expression_node *call)
{
    const struct expression_function *const tables[] = {expression_operators, expression_functions};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct expression_function *function = tables[i]; function->name != NULL; function++) {
            if (strcmp(function->name, call->text) == 0 && call->argument_count >= function->min_arguments &&
                call->argument_count <= function->max_arguments)
                return function;
        }
    }
    return NULL;
}

static struct expression_value literal_value(const struct expression_node *literal)
{
    if (literal->kind == EXPRESSION_LONG)
        return value_of_long(literal->as_long);
    if (literal->kind == EXPRESSION_DOUBLE)
        return value_of_double(literal->as_double);
    return value_of_text((struct slice){(const uint8_t *)literal->text, literal->size});
}

static bool prepare_node(const struct expression_node *syntax, struct prepared_node *node, struct arena *arena,
                         struct error *err)
{
    *node = (struct prepared_node){.syntax = syntax};
    if (syntax->kind == EXPRESSION_COLUMN)
        return true;
    if (syntax->kind != EXPRESSION_CALL) {
        node->is_constant = true;
        node->constant = literal_value(syntax);
        return true;
    }
    node->function = find_function(syntax);
    if (node->function == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "the function %s() with %zu arguments is not supported", syntax->text,
                         syntax->argument_count);
    bool all_constant = true;
    node->arguments = arena_alloc(arena, syntax->argument_count, sizeof *node->arguments);
    for (size_t i = 0; i < syntax->argument_count; i++) {
        if (!prepare_node(syntax->arguments[i], &node->arguments[i], arena, err))
            return false;
        if (i > 0 && node->function->prepare != NULL && !node->arguments[i].is_constant)
            return error_set(err, ERROR_UNSUPPORTED, "%s() is supported only with constants after its first argument",
                             syntax->text);
        all_constant &= node->arguments[i].is_constant;
    }
    if (node->function->prepare != NULL && !node->function->prepare(node, arena, err))
        return false;
    if (all_constant &&
        !expression_evaluate(node, &(struct expression_row){&node->constant, arena, err}, &node->constant))
        return false;
    node->is_constant = all_constant;
    return true;
}

const struct prepared_expression *expression_prepare(const struct expression *expression, struct arena *arena,
                                                     struct error *err)
{
    struct prepared_expression *prepared = arena_alloc(arena, 1, sizeof *prepared);
    prepared->syntax = expression;
    return prepare_node(expression->root, &prepared->root, arena, err) ? prepared : NULL;
}

/* One pass over the rows. Where a column holds a list or an array, Druid evaluates the whole expression for each of its
 * values. */
struct expression_pass {
    const struct prepared_expression *expression;
    const struct column_source *source;
    struct vector *vectors;
    struct expression_value *values;
    const struct vector *lists; /* the one column that has any, or NULL */
    struct arena arena;
};

static bool is_array(const struct vector *vector)
{
    return vector->type == COLUMN_NESTED && vector->values.nested->documents == NULL;
}

static struct element_list elements_at(const struct vector *arrays, size_t row)
{
    return global_elements(&arrays->values.nested->dictionary, nested_root(arrays->values.nested, row));
}

static bool read_document(const struct nested_values *nested, size_t row, struct arena *arena,
                          struct expression_value *value, struct error *err)
{
    *value = (struct expression_value){TYPE_DOCUMENT, .text = nested->documents[row]};
    if (value->text.size > 0)
        return true;
    struct buffer rebuilt = {0};
    bool ok = document_rebuild(nested, row, &rebuilt, err);
    if (ok)
        value->text = (struct slice){arena_copy(arena, rebuilt.data, rebuilt.size, 1), rebuilt.size};
    buffer_free(&rebuilt);
    return ok;
}

static bool read_value(const struct vector *vector, size_t row, size_t item, struct arena *arena,
                       struct expression_value *value, struct error *err)
{
    if (vector->type == COLUMN_STRING)
        *value = value_of_text(vector->dictionary.values[vector_list(vector, row).ids[item]]);
    else if (vector_is_null(vector, row))
        *value = (struct expression_value){0};
    else if (vector_is_numeric(vector))
        *value = (struct expression_value){vector->type == COLUMN_LONG ? TYPE_LONG : TYPE_DOUBLE,
                                           .number = vector->values.numbers[row]};
    else if (!is_array(vector))
        return read_document(vector->values.nested, row, arena, value, err);
    else if (elements_at(vector, row).count == 0) /* Druid's answer then depends on the types that it guesses */
        return error_set(err, ERROR_UNSUPPORTED, "an expression on an empty array is not supported");
    else
        *value = value_of_scalar(global_scalar(&vector->values.nested->dictionary, elements_at(vector, row).ids[item]));
    return true;
}

static bool pass_add_column(struct expression_pass *pass, const struct vector *vector, struct error *err)
{
    if (vector->type == COLUMN_COMPLEX)
        return error_set(err, ERROR_UNSUPPORTED, "an expression on a complex column is not supported");
    if (!is_array(vector) && vector->values.offsets == NULL)
        return true;
    if (pass->lists != NULL)
        return error_set(err, ERROR_UNSUPPORTED,
                         "an expression on more than one multi-value or array column is not supported");
    pass->lists = vector;
    return true;
}

/* Close the pass either way. */
static bool pass_open(struct expression_pass *pass, struct error *err)
{
    const struct expression *syntax = pass->expression->syntax;
    pass->vectors = mem_alloc(syntax->column_count, sizeof *pass->vectors);
    pass->values = mem_alloc(syntax->column_count, sizeof *pass->values);
    for (size_t i = 0; i < syntax->column_count; i++) {
        struct vector *vector = &pass->vectors[i];
        if (!pass->source->read(pass->source->context, syntax->columns[i], vector, err))
            return false;
        if (!pass_add_column(pass, vector, err))
            return column_source_blame(pass->source, syntax->columns[i], err);
    }
    return true;
}

static void pass_close(struct expression_pass *pass)
{
    const struct expression *syntax = pass->expression->syntax;
    for (size_t i = 0; i < syntax->column_count; i++)
        column_source_done(pass->source, syntax->columns[i], &pass->vectors[i]);
    mem_free(pass->vectors);
    mem_free(pass->values);
    arena_free(&pass->arena);
}

static size_t pass_item_count(const struct expression_pass *pass, size_t row)
{
    if (pass->lists == NULL)
        return 1;
    return is_array(pass->lists) ? MAX_OF(elements_at(pass->lists, row).count, 1) : vector_list(pass->lists, row).count;
}

/* The result's text lasts until the next call. */
static bool pass_evaluate(struct expression_pass *pass, size_t row, size_t item, struct expression_value *result,
                          struct error *err)
{
    if (row % 256 == 0)
        arena_free(&pass->arena);
    const struct expression *syntax = pass->expression->syntax;
    for (size_t i = 0; i < syntax->column_count; i++) {
        const struct vector *vector = &pass->vectors[i];
        if (!read_value(vector, row, vector == pass->lists ? item : 0, &pass->arena, &pass->values[i], err))
            return column_source_blame(pass->source, syntax->columns[i], err);
    }
    return expression_evaluate(&pass->expression->root, &(struct expression_row){pass->values, &pass->arena, err},
                               result) ||
           column_source_blame(pass->source, NULL, err);
}

bool expression_truths(const struct prepared_expression *expression, const struct column_source *source,
                       uint8_t *truths, struct error *err)
{
    struct expression_pass pass = {expression, .source = source};
    bool ok = pass_open(&pass, err);
    for (size_t row = 0; ok && row < source->row_count; row++) {
        size_t count = pass_item_count(&pass, row);
        truths[row] = TRUTH_FALSE;
        for (size_t item = 0; ok && item < count; item++) {
            struct expression_value result;
            ok = pass_evaluate(&pass, row, item, &result, err);
            if (ok && value_truth(result) > truths[row])
                truths[row] = (uint8_t)value_truth(result);
        }
    }
    pass_close(&pass);
    return ok;
}

static bool fill_numbers(struct expression_pass *pass, struct vector *vector, struct error *err)
{
    struct column_values *values = &vector->values;
    values->numbers = mem_alloc(values->row_count, sizeof *values->numbers);
    values->nulls = mem_alloc(values->row_count, sizeof *values->nulls);
    for (size_t row = 0; row < values->row_count; row++) {
        struct expression_value result;
        if (!pass_evaluate(pass, row, 0, &result, err))
            return false;
        /* A dimension parses text by other rules than a cast does. */
        if (result.type == TYPE_STRING || pass_item_count(pass, row) > 1) {
            error_fill(err, ERROR_UNSUPPORTED,
                       "an expression that gives text or a list for a numeric column is not supported");
            return column_source_blame(pass->source, NULL, err);
        }
        if (vector->type == COLUMN_FLOAT && result.type != TYPE_NULL)
            result = value_of_double(result.type == TYPE_LONG ? (float)result.number.as_long
                                                              : (float)result.number.as_double);
        if (!value_cast(&result, vector->type == COLUMN_LONG ? TYPE_LONG : TYPE_DOUBLE, &pass->arena, err))
            return false;
        values->numbers[row] = result.number;
        values->nulls[row] = result.type == TYPE_NULL;
    }
    return true;
}

/* A distinct result, with the id that the rows have for it until the dictionary is sorted. */
struct distinct_text {
    struct slice text; /* first, for sorting */
    uint32_t id;
};

struct distinct_texts {
    struct arena arena;
    struct map by_text;
    struct distinct_text *items; /* null comes first */
    size_t count, capacity;
};

static uint32_t id_of_text(struct distinct_texts *texts, struct slice text)
{
    if (text.data == NULL)
        return 0;
    uint32_t *id = map_get(&texts->by_text, text.data, text.size);
    if (id == NULL) {
        uint8_t *copy = memcpy(arena_alloc(&texts->arena, text.size + 1, 1), text.data, text.size);
        id = arena_copy(&texts->arena, &(uint32_t){(uint32_t)texts->count}, 1, sizeof *id);
        *LIST_PUSH(texts) = (struct distinct_text){{copy, text.size}, *id};
        map_put(&texts->by_text, copy, text.size, id);
    }
    return *id;
}

static void make_dictionary(struct distinct_texts *texts, struct vector *vector)
{
    mem_sort(texts->items, texts->count, sizeof *texts->items, slice_compare_items);
    uint32_t *new_ids = mem_alloc(texts->count, sizeof *new_ids);
    vector->dictionary =
        (struct dictionary){mem_alloc(texts->count, sizeof(struct slice)), .count = (uint32_t)texts->count};
    for (uint32_t i = 0; i < texts->count; i++) {
        new_ids[texts->items[i].id] = i;
        vector->dictionary.values[i] = texts->items[i].text;
    }
    for (size_t i = 0; i < column_values_id_count(&vector->values); i++)
        vector->values.ids[i] = new_ids[vector->values.ids[i]];
    mem_free(new_ids);
    vector_prune(vector);
    vector_detach(vector);
}

static bool fill_strings(struct expression_pass *pass, struct vector *vector, struct error *err)
{
    struct column_values *values = &vector->values;
    if (pass->lists != NULL)
        values->offsets = mem_copy(pass->lists->values.offsets, values->row_count + 1, sizeof *values->offsets);
    uint32_t *id = values->ids = mem_alloc(column_values_id_count(values), sizeof *values->ids);
    struct distinct_texts texts = {0};
    *LIST_PUSH(&texts) = (struct distinct_text){0};
    bool ok = true;
    for (size_t row = 0; ok && row < values->row_count; row++) {
        for (size_t item = 0; ok && item < pass_item_count(pass, row); item++) {
            struct expression_value result;
            ok = pass_evaluate(pass, row, item, &result, err) && value_cast(&result, TYPE_STRING, &pass->arena, err);
            *id++ = ok ? id_of_text(&texts, result.text) : 0;
        }
    }
    if (ok)
        make_dictionary(&texts, vector);
    map_free(&texts.by_text);
    arena_free(&texts.arena);
    mem_free(texts.items);
    return ok;
}

bool expression_vector(const struct prepared_expression *expression, const struct column_source *source,
                       enum column_type type, struct vector *vector, struct error *err)
{
    struct expression_pass pass = {expression, .source = source};
    *vector = (struct vector){.type = type, .values.row_count = source->row_count};
    bool ok = pass_open(&pass, err);
    if (ok && pass.lists != NULL && is_array(pass.lists))
        ok = error_set(err, ERROR_UNSUPPORTED, "a virtual column on an array is not supported");
    ok = ok && (type == COLUMN_STRING ? fill_strings : fill_numbers)(&pass, vector, err);
    pass_close(&pass);
    return ok;
}
