/* Cuts documents into paths. This is the slow way, for columns whose stored paths can't be used as they are. */
#include "common/pager.h"
#include "compactor/merge/column/global_build.h"
#include "compactor/merge/column/kind.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/bytes.h"
#include "segment/file/column/document.h"

struct cut_path {
    struct slice text;
    uint32_t number; /* in the order in which the paths were met */
    size_t next_row; /* after the last that has it */
};

struct cutting {
    bool has_old_spelling;
    struct global_builder builder;
    struct map paths; /* of struct cut_path, in the builder's arena */
    struct {
        struct path_value *items; /* with a path's number, and a handle */
        size_t count, capacity;
    } values;
    size_t row;
    struct buffer path; /* to the node at hand */
};

static bool add_value(struct cutting *cutting, uint32_t handle, struct error *err)
{
    struct slice text = slice_of_buffer(&cutting->path);
    struct cut_path *path = map_get(&cutting->paths, text.data, text.size);
    if (path == NULL) {
        if (cutting->paths.count == NESTED_MAX_PATHS)
            return error_set(err, ERROR_LIMIT, "there are more than %d paths", NESTED_MAX_PATHS);
        path = arena_alloc(&cutting->builder.arena, 1, sizeof *path + text.size);
        path->text = (struct slice){memcpy(path + 1, text.data, text.size), text.size};
        path->number = (uint32_t)cutting->paths.count;
        map_put(&cutting->paths, path->text.data, text.size, path);
    }
    if (path->next_row > cutting->row)
        return error_set(err, ERROR_CORRUPT, "two of its keys spell the path %.200s", buffer_text(&cutting->path));
    path->next_row = cutting->row + 1;
    *LIST_PUSH(&cutting->values) = (struct path_value){path->number, handle};
    return true;
}

static bool is_flat_array(const struct smile_node *node)
{
    SMILE_EACH(child, node)
    {
        if (smile_is_container(child) || child->kind == SMILE_OPAQUE)
            return false;
    }
    return node->kind == SMILE_ARRAY;
}

/* All elements take the widest type among them. */
static bool cut_flat_array(struct cutting *cutting, const struct smile_node *array, struct error *err)
{
    unsigned types = 0;
    SMILE_EACH(child, array)
    types |= smile_scalar(child).type;
    enum value_type type = value_types_widest(types);
    SMILE_EACH(child, array)
    {
        struct scalar value = smile_scalar(child);
        if (type == VALUE_STRING && child->kind == SMILE_FLOAT)
            return error_set(err, ERROR_UNSUPPORTED, "an array holds floats beside strings");
        if (type == VALUE_STRING && child->kind == SMILE_BOOLEAN)
            value = (struct scalar){.type = type, .text = slice_of_text(value.number.as_long ? "true" : "false")};
        if (!scalar_cast(&value, type, &cutting->builder.arena, err))
            return false;
        global_builder_add_element(&cutting->builder, value);
    }
    return add_value(cutting, global_builder_end_array(&cutting->builder), err);
}

static bool cut_node(struct cutting *cutting, const struct smile_node *node, struct error *err)
{
    if (cutting->path.size > NESTED_MAX_PATH_BYTES)
        return error_set(err, ERROR_LIMIT, "a path is longer than %d bytes", NESTED_MAX_PATH_BYTES);
    if (node->kind == SMILE_OPAQUE)
        return error_set(err, ERROR_UNSUPPORTED, "it holds raw bytes, or a number of unlimited size");
    if (node->kind == SMILE_NULL)
        return true;
    if (!smile_is_container(node))
        return add_value(cutting, global_builder_add(&cutting->builder, smile_scalar(node)), err);
    if (is_flat_array(node))
        return cut_flat_array(cutting, node, err);
    size_t size = cutting->path.size, index = 0;
    SMILE_EACH(child, node)
    {
        if (node->kind == SMILE_OBJECT)
            path_put_key(&cutting->path, child->key, cutting->has_old_spelling);
        else
            buffer_printf(&cutting->path, "[%zu]", index++);
        if (!cut_node(cutting, child, err))
            return false;
        buffer_set_size(&cutting->path, size);
    }
    return true;
}

static int compare_cut_paths(const void *left, const void *right)
{
    return slice_compare(((const struct cut_path *)left)->text, ((const struct cut_path *)right)->text);
}

/* Returns the place of each number among the sorted paths. The caller frees it. */
static uint32_t *finish_paths(const struct cutting *cutting, struct dictionary *paths)
{
    size_t count = cutting->paths.count, at = 0;
    struct cut_path *sorted = mem_alloc(count, sizeof *sorted);
    for (const struct cut_path *path; (path = map_next(&cutting->paths, &at)) != NULL;)
        sorted[path->number] = *path;
    mem_sort(sorted, count, sizeof *sorted, compare_cut_paths);
    uint32_t *places = mem_alloc(count, sizeof *places);
    *paths = (struct dictionary){.values = mem_alloc(count, sizeof *paths->values), .count = (uint32_t)count};
    for (uint32_t i = 0; i < count; i++) {
        paths->values[i] = sorted[i].text;
        places[sorted[i].number] = i;
    }
    mem_free(sorted);
    detach_slices(paths->values, count, &paths->storage);
    return places;
}

static int compare_path_values(const void *left, const void *right)
{
    return id_compare(&((const struct path_value *)left)->path, &((const struct path_value *)right)->path);
}

static void finish_cutting(struct cutting *cutting, struct nested_values *nested, size_t row_count)
{
    global_dictionary_free(&nested->dictionary);
    dictionary_free(&nested->paths);
    nested->dictionary = global_builder_finish(&cutting->builder);
    uint32_t *places = finish_paths(cutting, &nested->paths);
    nested->values = paged_resize(nested->values, cutting->values.count, sizeof *nested->values);
    for (size_t i = 0; i < cutting->values.count; i++) {
        struct path_value value = cutting->values.items[i];
        nested->values[i] = (struct path_value){places[value.path], global_builder_id(&cutting->builder, value.id)};
    }
    for (size_t row = 0; row < row_count; row++)
        mem_sort(nested->values + nested->starts[row], nested->starts[row + 1] - nested->starts[row],
                 sizeof *nested->values, compare_path_values);
    mem_free(places);
    nested->lacks_paths = false;
    nested->has_old_spelling = cutting->has_old_spelling;
}

bool nested_cut_paths(struct column_values *values, bool has_old_spelling, struct error *err)
{
    struct nested_values *nested = values->nested;
    struct cutting cutting = {.has_old_spelling = has_old_spelling};
    struct smile_tree tree = {0};
    buffer_add_text(&cutting.path, ROOT_PATH);
    bool ok = true;
    for (; ok && cutting.row < values->row_count; cutting.row++) {
        struct slice document = nested->documents[cutting.row];
        if (document.data != NULL)
            ok = (smile_parse(document, &tree, err) &&
                  global_builder_has_room(&cutting.builder, cutting.values.count + tree.count, err) &&
                  cut_node(&cutting, tree.items, err)) ||
                 error_wrap(err, "the document of row %zu", cutting.row);
        nested->starts[cutting.row + 1] = (uint32_t)cutting.values.count;
    }
    if (ok)
        finish_cutting(&cutting, nested, values->row_count);
    mem_free(tree.items);
    mem_free(cutting.values.items);
    buffer_free(&cutting.path);
    map_free(&cutting.paths);
    global_builder_free(&cutting.builder);
    return ok;
}
