/* json_value.c: the function that takes a scalar out of a json document by its path. */
#include "compactor/merge/expression/function.h"

#include "common/text.h"
#include "segment/file/encoding/smile.h"

#include <ctype.h>

struct path_step {
    struct slice key; /* null for an array's index */
    int64_t index;    /* from the end if it is negative */
};

struct json_value_settings {
    const struct path_step *steps;
    size_t step_count;
    enum expression_type type; /* TYPE_NULL if the result is not cast */
};

/* Takes `.name`, `['name']` or `[index]`. Druid reads more, such as keys with quotes, and not alike in all releases. */
static bool read_step(const char **text, struct path_step *step)
{
    const char *at = *text;
    if (at[0] == '.' || (at[0] == '[' && at[1] == '\'')) {
        const char *start = at + (at[0] == '.' ? 1 : 2), *closing = at[0] == '.' ? "" : "']";
        size_t size = strcspn(start, at[0] == '.' ? ".[]'\"" : "'");
        if (size == 0 || !text_starts_with(start + size, closing))
            return false;
        step->key = (struct slice){(const uint8_t *)start, size};
        *text = start + size + strlen(closing);
        return true;
    }
    if (at[0] != '[' || !isdigit((unsigned char)at[at[1] == '-' ? 2 : 1]))
        return false;
    char *end;
    step->index = strtoll(at + 1, &end, 10);
    *text = end + 1;
    return *end == ']' && step->index >= INT32_MIN && step->index <= INT32_MAX;
}

bool json_value_prepare(struct prepared_node *node, struct arena *arena, struct error *err)
{
    const char *path = prepared_text_argument(node, 1, arena);
    if (path == NULL || path[0] != '$' || strlen(path) != node->arguments[1].constant.text.size)
        return error_set(err, ERROR_UNSUPPORTED, "the path of json_value() must be text that starts with $");
    struct json_value_settings *settings = arena_alloc(arena, 1, sizeof *settings);
    struct path_step *steps = arena_alloc(arena, strlen(path), sizeof *steps);
    for (const char *at = path + 1; *at != '\0'; settings->step_count++) {
        if (!read_step(&at, &steps[settings->step_count]))
            return error_set(err, ERROR_UNSUPPORTED, "the path %.200s of json_value() is not supported", path);
    }
    settings->steps = steps;
    node->settings = settings;
    return node->syntax->argument_count < 3 || prepared_type_argument(node, 2, arena, &settings->type, err);
}

/* NULL if there is nothing at the step. Of two members with one key, the later counts. */
static const struct smile_node *take_step(const struct smile_node *parent, const struct path_step *step)
{
    if (parent->kind != (step->key.data != NULL ? SMILE_OBJECT : SMILE_ARRAY))
        return NULL;
    int64_t to_skip = step->index;
    if (to_skip < 0) {
        SMILE_EACH(child, parent)
        to_skip++;
    }
    const struct smile_node *found = NULL;
    SMILE_EACH(child, parent)
    {
        if (step->key.data != NULL ? slice_equal(child->key, step->key) : to_skip-- == 0)
            found = child;
    }
    return found;
}

static bool value_of_node(const struct smile_node *node, struct expression_value *result, struct error *err)
{
    if (node == NULL || node->kind == SMILE_OBJECT)
        return true;
    if (node->kind == SMILE_ARRAY || node->kind == SMILE_OPAQUE)
        return error_set(err, ERROR_UNSUPPORTED,
                         "json_value() is not supported where it finds an array or a big number");
    *result = value_of_scalar(smile_scalar(node));
    return true;
}

bool json_value_apply(const struct prepared_node *node, struct expression_value *arguments,
                      const struct expression_row *row, struct expression_value *result)
{
    const struct json_value_settings *settings = node->settings;
    bool ok = true;
    if (arguments->type == TYPE_DOCUMENT) {
        struct smile_tree tree = {0};
        ok = smile_parse(arguments->text, &tree, row->err);
        const struct smile_node *found = ok ? tree.items : NULL;
        for (size_t i = 0; found != NULL && i < settings->step_count; i++)
            found = take_step(found, &settings->steps[i]);
        ok = ok && value_of_node(found, result, row->err);
        mem_free(tree.items);
    } else if (settings->step_count == 0) {
        *result = *arguments;
    }
    return ok && (settings->type == TYPE_NULL || value_cast(result, settings->type, row->arena, row->err));
}
