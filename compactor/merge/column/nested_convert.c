#include "compactor/merge/column/nested_convert.h"

#include "compactor/merge/column/global_build.h"
#include "compactor/merge/column/kind.h"
#include "compactor/merge/expression/value.h"
#include "segment/file/bytes.h"
#include "segment/file/column/document.h"

/* Takes `roots` and the dictionary, and frees what the vector held. */
static void replace_with_roots(struct vector *vector, struct global_dictionary dictionary, uint32_t *roots)
{
    size_t row_count = vector->values.row_count;
    struct nested_values *nested = mem_alloc(1, sizeof *nested);
    nested->dictionary = dictionary;
    nested_set_roots(nested, roots, row_count);
    mem_free(roots);
    vector_free(vector);
    *vector = (struct vector){.type = COLUMN_NESTED, .values = {.row_count = row_count, .nested = nested}};
}

static void nest_lists(const struct vector *vector, uint32_t shift, struct global_dictionary *dictionary,
                       uint32_t *roots)
{
    const struct column_values *values = &vector->values;
    uint32_t *starts = mem_alloc(values->row_count + 1, sizeof *starts), count = 0;
    uint32_t *elements = mem_resize(NULL, column_values_id_count(values), sizeof *elements);
    for (size_t row = 0; row < values->row_count; row++) {
        struct id_list list = vector_list(vector, row);
        if (list.count == 1)
            continue;
        for (size_t i = 0; i < list.count; i++)
            elements[starts[count] + i] = list.ids[i] + shift;
        starts[count + 1] = starts[count] + (uint32_t)list.count;
        count++;
    }
    uint32_t *ids = mem_resize(NULL, count, sizeof *ids);
    global_dictionary_add_arrays(dictionary, starts, elements, count, ids);
    for (size_t row = 0, at = 0; row < values->row_count; row++)
        if (vector_list(vector, row).count != 1)
            roots[row] = ids[at++];
    mem_free(ids);
    mem_free(starts);
    mem_free(elements);
}

static struct global_dictionary nest_strings(struct vector *vector, uint32_t *roots)
{
    struct dictionary strings = vector->dictionary;
    vector->dictionary = (struct dictionary){0};
    uint32_t shift = dictionary_ensure_null(&strings);
    struct global_dictionary dictionary = global_dictionary_of_strings(strings);
    for (size_t row = 0; row < vector->values.row_count; row++)
        roots[row] = vector_list(vector, row).ids[0] + shift;
    if (vector->values.offsets != NULL)
        nest_lists(vector, shift, &dictionary, roots);
    return dictionary;
}

static struct global_dictionary nest_numbers(struct vector *vector, uint32_t *roots)
{
    struct column_values *values = &vector->values;
    struct global_dictionary dictionary =
        global_dictionary_of_strings((struct dictionary){.values = mem_alloc(1, sizeof(struct slice)), .count = 1});
    size_t count = 0;
    for (size_t row = 0; row < values->row_count; row++)
        if (!vector_is_null(vector, row))
            values->numbers[count++] = values->numbers[row];
    global_dictionary_add_numbers(&dictionary, vector->type == COLUMN_LONG ? COLUMN_LONG : COLUMN_DOUBLE,
                                  values->numbers, count, roots);
    for (size_t row = values->row_count; row-- > 0;)
        roots[row] = vector_is_null(vector, row) ? 0 : roots[--count];
    return dictionary;
}

void vector_to_nested(struct vector *vector)
{
    if (vector->type == COLUMN_NESTED)
        return;
    uint32_t *roots = mem_alloc(vector->values.row_count, sizeof *roots);
    struct global_dictionary dictionary =
        vector->type == COLUMN_STRING ? nest_strings(vector, roots) : nest_numbers(vector, roots);
    replace_with_roots(vector, dictionary, roots);
}

bool scalar_cast(struct scalar *value, enum value_type type, struct arena *arena, struct error *err)
{
    static const enum expression_type types[] = {
        [VALUE_NULL] = TYPE_NULL, [VALUE_STRING] = TYPE_STRING, [VALUE_LONG] = TYPE_LONG, [VALUE_DOUBLE] = TYPE_DOUBLE};
    struct expression_value cast = {types[value->type], .number = value->number, .text = value->text};
    if (!value_cast(&cast, types[type], arena, err))
        return error_set(err, ERROR_UNSUPPORTED,
                         type == VALUE_STRING ? "releases of Java differ on the text of one of its numbers"
                                              : "it must become numbers, but holds text that is no plain number");
    *value = (struct scalar){cast.type == TYPE_NULL ? VALUE_NULL : type, cast.text, cast.number};
    return true;
}

enum cast_shape {
    SHAPE_SCALAR, /* an array of one gives its element, and any other null */
    SHAPE_ARRAY,  /* a scalar gives an array of one */
    SHAPE_KEPT,
};

struct casting {
    const struct global_dictionary *from;
    enum value_type element_type;
    enum cast_shape shape;
    struct global_builder builder;
};

static bool cast_value(struct casting *casting, uint32_t id, uint32_t *handle, struct error *err)
{
    bool is_array = global_is_array(casting->from, id);
    struct element_list elements = is_array ? global_elements(casting->from, id) : (struct element_list){&id, 1};
    bool gives_array = casting->shape == SHAPE_KEPT ? is_array : casting->shape == SHAPE_ARRAY;
    *handle = 0;
    if (id == 0 || (!gives_array && elements.count != 1))
        return true;
    if (!global_builder_has_room(&casting->builder, elements.count + 1, err))
        return false;
    for (size_t i = 0; i < elements.count; i++) {
        struct scalar value = global_scalar(casting->from, elements.ids[i]);
        if (!scalar_cast(&value, casting->element_type, &casting->builder.arena, err))
            return false;
        if (gives_array)
            global_builder_add_element(&casting->builder, value);
        else
            *handle = global_builder_add(&casting->builder, value);
    }
    if (gives_array)
        *handle = global_builder_end_array(&casting->builder);
    return true;
}

/* Each value that the rows use is cast once. */
static bool cast_roots(struct vector *vector, enum value_type element_type, enum cast_shape shape, struct error *err)
{
    const struct nested_values *nested = vector->values.nested;
    size_t row_count = vector->values.row_count;
    struct casting casting = {.from = &nested->dictionary, .element_type = element_type, .shape = shape};
    uint32_t *roots = nested_roots(nested, row_count), *handles = mem_alloc(nested->dictionary.count, sizeof *handles);
    bool ok = true;
    for (size_t row = 0; ok && row < row_count; row++) {
        if (nested_is_structured(nested, row))
            ok = error_set(err, ERROR_UNSUPPORTED, "it holds json objects, which are neither strings nor numbers");
        else if (handles[roots[row]] == 0)
            ok = cast_value(&casting, roots[row], &handles[roots[row]], err);
    }
    if (ok) {
        struct global_dictionary dictionary = global_builder_finish(&casting.builder);
        for (size_t row = 0; row < row_count; row++)
            roots[row] = global_builder_id(&casting.builder, handles[roots[row]]);
        replace_with_roots(vector, dictionary, roots);
    } else {
        mem_free(roots);
    }
    mem_free(handles);
    global_builder_free(&casting.builder);
    return ok;
}

/* The vector was just cast, and so its strings are in its own storage. */
static void unnest_scalars(struct vector *vector, enum value_type type)
{
    struct dictionary *strings = &vector->values.nested->dictionary.strings;
    struct vector plain = {.type = value_type_to_column(type), .values.row_count = vector->values.row_count};
    nested_to_scalars(vector->values.nested, type, &plain.dictionary, &plain.values);
    plain.dictionary.storage = strings->storage;
    strings->storage = NULL;
    vector_free(vector);
    *vector = plain;
}

/* Likewise, and it holds no numbers. */
static bool unnest_lists(struct vector *vector, struct error *err)
{
    struct nested_values *nested = vector->values.nested;
    size_t row_count = vector->values.row_count, count = 0;
    for (size_t row = 0; row < row_count; row++)
        count += MAX_OF(global_elements(&nested->dictionary, nested_root(nested, row)).count, 1);
    if (count > INT32_MAX)
        return error_set(err, ERROR_LIMIT, "its rows hold more values than one segment can");
    uint32_t *offsets = mem_alloc(row_count + 1, sizeof *offsets), *ids = mem_resize(NULL, count, sizeof *ids);
    for (size_t row = 0; row < row_count; row++) {
        uint32_t root = nested_root(nested, row);
        struct element_list list = global_is_array(&nested->dictionary, root)
                                       ? global_elements(&nested->dictionary, root)
                                       : (struct element_list){&root, 1};
        memcpy(ids + offsets[row], list.ids, list.count * sizeof *ids);
        offsets[row + 1] = offsets[row] + (uint32_t)list.count;
    }
    struct vector plain = {.type = COLUMN_STRING,
                           .dictionary = nested->dictionary.strings,
                           .values = {.row_count = row_count, .ids = ids, .offsets = offsets}};
    nested->dictionary.strings = (struct dictionary){0};
    vector_free(vector);
    *vector = plain;
    vector_settle_lists(vector);
    return true;
}

bool vector_from_nested(struct vector *vector, enum column_type type, enum conversion conversion, struct error *err)
{
    const struct global_dictionary *dictionary = &vector->values.nested->dictionary;
    if (type != COLUMN_STRING && dictionary->first_array < dictionary->count)
        return error_set(err, ERROR_UNSUPPORTED, "it must become numbers, but holds arrays");
    /* Beside strings, Druid's task reads numbers as text. */
    if (type == COLUMN_STRING || dictionary->strings.count > 1) {
        if (!cast_roots(vector, VALUE_STRING, SHAPE_KEPT, err) || !unnest_lists(vector, err))
            return false;
    } else if (!vector_cast(vector, value_type_of_column(type), err)) {
        return false;
    }
    return vector_convert(vector, type, conversion, err);
}

/* Whether it holds nothing but arrays of this type, which is all that a column that was cast before can. */
static bool is_cast_already(const struct vector *vector, enum value_type type)
{
    if (vector->type != COLUMN_NESTED)
        return vector->values.offsets == NULL && (type & VALUE_SCALARS) != 0 &&
               vector->type == value_type_to_column(type);
    const struct nested_values *nested = vector->values.nested;
    if (nested->documents != NULL || (type & VALUE_ARRAYS) == 0)
        return false;
    unsigned types = type | nested_root_types(nested, vector->values.row_count);
    return (types & ~(unsigned)VALUE_TYPELESS_ARRAY) == type;
}

bool vector_cast(struct vector *vector, enum value_type type, struct error *err)
{
    if (is_cast_already(vector, type))
        return true;
    bool is_array = (type & VALUE_ARRAYS) != 0;
    vector_to_nested(vector);
    if (!cast_roots(vector, value_type_element_of(type), is_array ? SHAPE_ARRAY : SHAPE_SCALAR, err))
        return error_wrap(err, "casting it to %s", value_type_to_name(type));
    if (!is_array)
        unnest_scalars(vector, type);
    return true;
}

static bool has_stored_documents(const struct column_values *values)
{
    for (size_t row = 0; row < values->row_count; row++)
        if (values->nested->documents[row].size > 0)
            return true;
    return false;
}

/* For a column that was stored without documents. */
static bool rebuild_documents(struct column_values *values, struct error *err)
{
    struct nested_values *nested = values->nested;
    struct buffer bytes = {0};
    for (size_t row = 0; row < values->row_count; row++) {
        size_t start = bytes.size;
        if (!nested_is_null(nested, row) && !document_rebuild(nested, row, &bytes, err)) {
            buffer_free(&bytes);
            return error_wrap(err, "row %zu", row);
        }
        nested->documents[row].size = bytes.size - start;
    }
    mem_free(nested->storage);
    const uint8_t *at = nested->storage = buffer_take(&bytes);
    for (size_t row = 0; row < values->row_count; at += nested->documents[row++].size)
        nested->documents[row].data = nested->documents[row].size > 0 ? at : NULL;
    return true;
}

static void drop_documents(struct column_values *values)
{
    struct nested_values *nested = values->nested;
    for (size_t row = 0; row < values->row_count; row++)
        nested->documents[row] = nested_is_structured(nested, row) ? DOCUMENT_OF_PATHS : (struct slice){0};
    mem_free(nested->storage);
    nested->storage = NULL;
}

static bool needs_respelling(const struct nested_values *nested, bool has_old_spelling)
{
    for (size_t i = 0; nested->has_old_spelling != has_old_spelling && i < nested->paths.count; i++)
        if (path_may_have_empty_key(nested->paths.values[i]))
            return true;
    return false;
}

bool nested_fit(struct column_values *values, const struct column_schema *schema, struct error *err)
{
    struct nested_values *nested = values->nested;
    if (nested->documents == NULL)
        return true;
    bool must_cut = needs_respelling(nested, schema->has_old_spelling);
    bool keeps_documents = !schema->format.lacks_documents;
    if ((must_cut || keeps_documents) && !has_stored_documents(values) && !rebuild_documents(values, err))
        return false;
    if (must_cut && !nested_cut_paths(values, schema->has_old_spelling, err))
        return false;
    nested->has_old_spelling = schema->has_old_spelling;
    if (!keeps_documents)
        drop_documents(values);
    return true;
}
