/* nested.h: the rows of an array, variant or json column. All three have one form: a row is a list of paths with a
 * value each, and perhaps a document. An array or variant column has no documents, and only the path `$`, the root.
 *
 * Values are ids into one dictionary. Rows hold only the paths that they have, so memory follows the number of values,
 * and not, as on disk, the paths times the rows. */
#pragma once

#include "segment/file/column/column.h"

#define ROOT_PATH "$"

enum {
    NESTED_MAX_PATHS = 100000,        /* in one column of one segment */
    NESTED_MAX_PATH_BYTES = 64 << 10, /* of a path that is cut from a document */
    NESTED_MAX_DEPTH = 1000,          /* of arrays and objects within each other; Druid's parser has the same limit */
};

/* Between a scalar type and that of its arrays. Each takes either. */
enum value_type value_type_array_of(enum value_type type);
enum value_type value_type_element_of(enum value_type type);
/* The mask that Druid stores for values of these types, in which typeless arrays have taken a type. */
unsigned value_types_settle(unsigned types);
/* The one type that holds them all: string over double over long, and an array if any is one. */
enum value_type value_types_widest(unsigned types);
/* Druid's name of a type, such as "ARRAY<LONG>", and back in any letter case. VALUE_NULL if the name is not known. */
const char *value_type_to_name(enum value_type type);
enum value_type value_type_parse(const char *name);
/* Between scalar types and those of columns. A float is a double. */
enum column_type value_type_to_column(enum value_type type);
enum value_type value_type_of_column(enum column_type type);

/* Druid's global dictionary: null as id 0, then strings, longs, doubles and arrays, each strictly ascending. */
struct global_dictionary {
    struct dictionary strings; /* with null; its count is the id of the first long */
    uint32_t first_double;
    uint32_t first_array;
    uint32_t count;
    union number *numbers;  /* from the first long on; a paged array (pager.h) if it was read from a file */
    uint32_t *array_starts; /* where each array starts in `elements`, and then the end */
    uint32_t *elements;     /* ids below `first_array` */
    uint32_t longest_array; /* 0 if that is not known */
};

/* A value that is no array. */
struct scalar {
    enum value_type type;
    struct slice text;
    union number number;
};

static inline bool scalar_equal(struct scalar a, struct scalar b)
{
    if (a.type != b.type || a.type == VALUE_NULL || a.type == VALUE_STRING)
        return a.type == b.type && slice_equal(a.text, b.text);
    enum column_type type = value_type_to_column(a.type);
    return number_order_key(type, a.number) == number_order_key(type, b.number);
}

struct element_list {
    const uint32_t *ids;
    size_t count;
};

/* `id` is below `first_array`. */
static inline struct scalar global_scalar(const struct global_dictionary *dictionary, uint32_t id)
{
    if (id < dictionary->strings.count)
        return (struct scalar){.type = id == 0 ? VALUE_NULL : VALUE_STRING, .text = dictionary->strings.values[id]};
    return (struct scalar){.type = id < dictionary->first_double ? VALUE_LONG : VALUE_DOUBLE,
                           .number = dictionary->numbers[id - dictionary->strings.count]};
}

static inline bool global_is_array(const struct global_dictionary *dictionary, uint32_t id)
{
    return id >= dictionary->first_array;
}

/* No elements, unless it is an array. */
static inline struct element_list global_elements(const struct global_dictionary *dictionary, uint32_t id)
{
    if (!global_is_array(dictionary, id))
        return (struct element_list){dictionary->elements, 0};
    const uint32_t *start = &dictionary->array_starts[id - dictionary->first_array];
    return (struct element_list){dictionary->elements + start[0], start[1] - start[0]};
}

/* Of all its arrays together. */
static inline size_t global_element_count(const struct global_dictionary *dictionary)
{
    return dictionary->array_starts[dictionary->count - dictionary->first_array];
}

enum value_type global_type(const struct global_dictionary *dictionary, uint32_t id);
/* That of each id, for a loop over rows, whose arrays lie scattered. The caller frees them. */
uint8_t *global_types(const struct global_dictionary *dictionary);
/* Id by id, a prefix first. */
int element_list_compare(struct element_list a, struct element_list b);
/* Frees and zeroes. */
void global_dictionary_free(struct global_dictionary *dictionary);

struct path_value {
    uint32_t path; /* its place in `paths` */
    uint32_t id;   /* never 0 */
};

/* `values`, `documents` and `storage` may be paged arrays; see pager.h. */
struct nested_values {
    struct global_dictionary dictionary;
    struct dictionary paths; /* as Druid spells them: `$`, `$.a[0]`, `$['b.c']`. None is null, and there may be none */
    uint32_t *starts;        /* row r has values[starts[r] .. starts[r + 1]), ascending by path */
    struct path_value *values;

    /* NULL unless it is json. Else for each row: its Smile; or null, if the row is null or the value of its root; or
     * empty, if it is an object or a nested array of which only the paths were stored. */
    struct slice *documents;
    void *storage; /* what the documents point into; may be NULL */

    bool has_old_spelling; /* as in the schema */
    /* An old release stored them in another way, so only the documents were read. It can't be encoded like this. */
    bool lacks_paths;
};

/* The place of a path, spelled as document.h does; `paths.count` if no row has it. */
uint32_t nested_find_path(const struct nested_values *nested, struct slice path);
/* The id that a row has at the path in that place; 0 if it has none. */
uint32_t nested_value_at(const struct nested_values *nested, size_t row, uint32_t path);

/* The id of a row that is a scalar or a flat array. 0 if it is null, an object or a nested array. */
static inline uint32_t nested_root(const struct nested_values *nested, size_t row)
{
    const struct path_value *first = &nested->values[nested->starts[row]];
    bool has_root = nested->starts[row] < nested->starts[row + 1] && nested->paths.values[first->path].size == 1;
    return has_root ? first->id : 0;
}

/* Whether the row is an object or a nested array. */
static inline bool nested_is_structured(const struct nested_values *nested, size_t row)
{
    return nested->documents != NULL && nested->documents[row].data != NULL && nested_root(nested, row) == 0;
}

static inline bool nested_is_null(const struct nested_values *nested, size_t row)
{
    return nested->starts[row] == nested->starts[row + 1] &&
           (nested->documents == NULL || nested->documents[row].data == NULL);
}

/* The empty document above. */
#define DOCUMENT_OF_PATHS ((struct slice){(const uint8_t *)"", 0})

/* Rows of json with no paths yet. It takes `bytes`, in which the documents lie back to back; a null row has none. */
struct nested_values *nested_of_documents(char *bytes, const size_t *ends, size_t row_count);
/* nested_root() of every row. The caller frees the result. */
uint32_t *nested_roots(const struct nested_values *nested, size_t row_count);
/* The types that those have, together. */
unsigned nested_root_types(const struct nested_values *nested, size_t row_count);
/* Sets `paths`, `starts` and `values` so that each row is the value with its id in `roots`. */
void nested_set_roots(struct nested_values *nested, const uint32_t *roots, size_t row_count);
/* The rows as a plain column of `type`, which all their roots have. `values` has its row count. Both results are the
 * caller's to free; strings borrow their bytes, and keep the dictionary's unused values. */
void nested_to_scalars(const struct nested_values *nested, enum value_type type, struct dictionary *dictionary,
                       struct column_values *values);
/* The given rows, in that order, with no dictionary and no paths yet. The documents are borrowed. */
struct nested_values *nested_gather_rows(const struct nested_values *nested, const uint32_t *rows, size_t count);
/* The same with all of the dictionary and the paths, whose bytes it borrows: as a projection's child has them. */
struct nested_values *nested_select(const struct nested_values *nested, const uint32_t *rows, size_t count);
/* Accepts NULL. */
void nested_values_free(struct nested_values *nested);
