#include "segment/file/column/nested.h"

#include "common/memory.h"
#include "common/pager.h"
#include "common/pool.h"

#include <strings.h>

enum {
    THREAD_ROWS = 32768, /* worth waking a thread for */
    PREFETCH_ROWS = 16,
};

/* From the narrowest to the widest. */
static const struct scalar_type {
    enum value_type scalar;
    enum value_type array;
    enum column_type column;
    const char *scalar_name;
    const char *array_name;
} scalar_types[] = {
    {VALUE_LONG, VALUE_LONG_ARRAY, COLUMN_LONG, "LONG", "ARRAY<LONG>"},
    {VALUE_DOUBLE, VALUE_DOUBLE_ARRAY, COLUMN_DOUBLE, "DOUBLE", "ARRAY<DOUBLE>"},
    {VALUE_STRING, VALUE_STRING_ARRAY, COLUMN_STRING, "STRING", "ARRAY<STRING>"},
};

/* Long if there is none. */
static const struct scalar_type *widest_among(unsigned types)
{
    const struct scalar_type *type = &scalar_types[COUNT_OF(scalar_types) - 1];
    while (type > scalar_types && (types & (type->scalar | type->array)) == 0)
        type--;
    return type;
}

enum value_type value_type_array_of(enum value_type type)
{
    return widest_among(type)->array;
}

enum value_type value_type_element_of(enum value_type type)
{
    return widest_among(type)->scalar;
}

unsigned value_types_settle(unsigned types)
{
    if ((types & VALUE_TYPELESS_ARRAY) != 0 && (types & VALUE_ARRAYS) == 0)
        types |= widest_among(types)->array;
    return types & (VALUE_SCALARS | VALUE_ARRAYS);
}

enum value_type value_types_widest(unsigned types)
{
    if (types == VALUE_NULL)
        return VALUE_STRING;
    return (types & ~(unsigned)VALUE_SCALARS) != 0 ? widest_among(types)->array : widest_among(types)->scalar;
}

const char *value_type_to_name(enum value_type type)
{
    return (type & VALUE_ARRAYS) != 0 ? widest_among(type)->array_name : widest_among(type)->scalar_name;
}

enum value_type value_type_parse(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(scalar_types); i++) {
        if (strcasecmp(name, scalar_types[i].scalar_name) == 0)
            return scalar_types[i].scalar;
        if (strcasecmp(name, scalar_types[i].array_name) == 0)
            return scalar_types[i].array;
    }
    return VALUE_NULL;
}

enum column_type value_type_to_column(enum value_type type)
{
    return widest_among(type)->column;
}

enum value_type value_type_of_column(enum column_type type)
{
    return type == COLUMN_STRING ? VALUE_STRING : type == COLUMN_LONG ? VALUE_LONG : VALUE_DOUBLE;
}

enum value_type global_type(const struct global_dictionary *dictionary, uint32_t id)
{
    if (!global_is_array(dictionary, id))
        return global_scalar(dictionary, id).type;
    struct element_list elements = global_elements(dictionary, id);
    for (size_t i = 0; i < elements.count; i++) {
        if (elements.ids[i] != 0)
            return value_type_array_of(global_scalar(dictionary, elements.ids[i]).type);
    }
    return VALUE_TYPELESS_ARRAY;
}

uint8_t *global_types(const struct global_dictionary *dictionary)
{
    uint8_t *types = mem_resize(NULL, dictionary->count, sizeof *types);
    for (uint32_t id = 0; id < dictionary->count; id++)
        types[id] = (uint8_t)global_type(dictionary, id);
    return types;
}

int element_list_compare(struct element_list a, struct element_list b)
{
    for (size_t i = 0; i < a.count && i < b.count; i++) {
        if (a.ids[i] != b.ids[i])
            return a.ids[i] < b.ids[i] ? -1 : 1;
    }
    return (a.count > b.count) - (a.count < b.count);
}

void global_dictionary_free(struct global_dictionary *dictionary)
{
    dictionary_free(&dictionary->strings);
    mem_free(dictionary->numbers);
    mem_free(dictionary->array_starts);
    mem_free(dictionary->elements);
    *dictionary = (struct global_dictionary){0};
}

uint32_t nested_find_path(const struct nested_values *nested, struct slice path)
{
    const struct slice *found =
        bsearch(&path, nested->paths.values, nested->paths.count, sizeof path, slice_compare_items);
    return found != NULL ? (uint32_t)(found - nested->paths.values) : nested->paths.count;
}

uint32_t nested_value_at(const struct nested_values *nested, size_t row, uint32_t path)
{
    for (size_t i = nested->starts[row]; i < nested->starts[row + 1]; i++) {
        if (nested->values[i].path == path)
            return nested->values[i].id;
    }
    return 0;
}

struct nested_values *nested_of_documents(char *bytes, const size_t *ends, size_t row_count)
{
    struct nested_values *nested = mem_alloc(1, sizeof *nested);
    nested->storage = bytes;
    nested->documents = mem_alloc(row_count, sizeof *nested->documents);
    for (size_t row = 0, start = 0; row < row_count; start = ends[row++]) {
        if (ends[row] > start)
            nested->documents[row] = (struct slice){(const uint8_t *)bytes + start, ends[row] - start};
    }
    nested->starts = mem_alloc(row_count + 1, sizeof *nested->starts);
    nested->values = mem_alloc(1, sizeof *nested->values);
    nested->lacks_paths = true;
    return nested;
}

uint32_t *nested_roots(const struct nested_values *nested, size_t row_count)
{
    uint32_t *roots = mem_resize(NULL, row_count, sizeof *roots);
    for (size_t row = 0; row < row_count; row++)
        roots[row] = nested_root(nested, row);
    return roots;
}

unsigned nested_root_types(const struct nested_values *nested, size_t row_count)
{
    uint8_t *by_id = global_types(&nested->dictionary);
    unsigned types = 0;
    for (size_t row = 0; row < row_count; row++)
        types |= by_id[nested_root(nested, row)];
    mem_free(by_id);
    return types;
}

void nested_set_roots(struct nested_values *nested, const uint32_t *roots, size_t row_count)
{
    struct slice root = slice_of_text(ROOT_PATH);
    nested->paths = (struct dictionary){.values = mem_copy(&root, 1, sizeof root), .count = 1};
    nested->starts = mem_resize(NULL, row_count + 1, sizeof *nested->starts);
    nested->values = mem_resize(NULL, row_count, sizeof *nested->values);
    uint32_t count = 0;
    for (size_t row = 0; row < row_count; row++) {
        nested->starts[row] = count;
        if (roots[row] != 0)
            nested->values[count++] = (struct path_value){0, roots[row]};
    }
    nested->starts[row_count] = count;
}

static struct dictionary borrow_values(const struct dictionary *dictionary)
{
    return (struct dictionary){mem_copy(dictionary->values, dictionary->count, sizeof(struct slice)), dictionary->count,
                               NULL};
}

void nested_to_scalars(const struct nested_values *nested, enum value_type type, struct dictionary *dictionary,
                       struct column_values *values)
{
    *dictionary = (struct dictionary){0};
    if (type == VALUE_STRING) {
        *dictionary = borrow_values(&nested->dictionary.strings);
        values->ids = nested_roots(nested, values->row_count);
        return;
    }
    values->numbers = mem_resize(NULL, values->row_count, sizeof *values->numbers);
    values->nulls = mem_resize(NULL, values->row_count, sizeof *values->nulls);
    for (size_t row = 0; row < values->row_count; row++) {
        struct scalar value = global_scalar(&nested->dictionary, nested_root(nested, row));
        values->numbers[row] = value.number;
        values->nulls[row] = value.type == VALUE_NULL;
    }
}

struct gathering {
    const struct nested_values *nested;
    const uint32_t *rows;
    size_t count;
    struct nested_values *out;
};

static bool gather_some_rows(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct gathering *gathering = context;
    const struct nested_values *nested = gathering->nested;
    struct nested_values *out = gathering->out;
    const uint32_t *rows = gathering->rows;
    size_t first = index * THREAD_ROWS, end = MIN_OF(first + THREAD_ROWS, gathering->count);
    for (size_t i = first; i < end; i++) {
        if (i + PREFETCH_ROWS < end)
            __builtin_prefetch(nested->values + nested->starts[rows[i + PREFETCH_ROWS]]);
        memcpy(out->values + out->starts[i], nested->values + nested->starts[rows[i]],
               (out->starts[i + 1] - out->starts[i]) * sizeof *out->values);
    }
    for (size_t i = first; nested->documents != NULL && i < end; i++)
        out->documents[i] = nested->documents[rows[i]];
    return true;
}

struct nested_values *nested_gather_rows(const struct nested_values *nested, const uint32_t *rows, size_t count)
{
    struct nested_values *out = mem_alloc(1, sizeof *out);
    out->has_old_spelling = nested->has_old_spelling;
    out->starts = mem_alloc(count + 1, sizeof *out->starts);
    for (size_t i = 0; i < count; i++)
        out->starts[i + 1] = out->starts[i] + (nested->starts[rows[i] + 1] - nested->starts[rows[i]]);
    out->values = paged_resize(NULL, out->starts[count], sizeof *out->values);
    if (nested->documents != NULL)
        out->documents = paged_resize(NULL, count, sizeof *out->documents);
    struct error never;
    pool_for_each(count / THREAD_ROWS + 1, gather_some_rows, &(struct gathering){nested, rows, count, out}, &never);
    return out;
}

struct nested_values *nested_select(const struct nested_values *nested, const uint32_t *rows, size_t count)
{
    struct nested_values *out = nested_gather_rows(nested, rows, count);
    const struct global_dictionary *all = &nested->dictionary;
    out->paths = borrow_values(&nested->paths);
    out->dictionary = *all;
    out->dictionary.strings = borrow_values(&all->strings);
    out->dictionary.numbers = mem_copy(all->numbers, all->first_array - all->strings.count, sizeof *all->numbers);
    out->dictionary.array_starts = mem_copy(all->array_starts, all->count - all->first_array + 1, sizeof(uint32_t));
    out->dictionary.elements = mem_copy(all->elements, global_element_count(all), sizeof *all->elements);
    return out;
}

void nested_values_free(struct nested_values *nested)
{
    if (nested == NULL)
        return;
    global_dictionary_free(&nested->dictionary);
    dictionary_free(&nested->paths);
    mem_free(nested->starts);
    mem_free(nested->values);
    mem_free(nested->documents);
    mem_free(nested->storage);
    mem_free(nested);
}
