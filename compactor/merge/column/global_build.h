/* global_build.h: makes the global dictionary of a nested vector: section by section, from other such dictionaries, or
 * from values that come one at a time. */
#pragma once

#include "common/arena.h"
#include "common/map.h"
#include "segment/file/column/nested.h"

/* One with no numbers and no arrays yet. It takes `strings`, which start with null. */
struct global_dictionary global_dictionary_of_strings(struct dictionary strings);
/* Adds a section: longs, then doubles, then arrays. The values come in any order and may repeat; ids[i] receives the id
 * of value i. Array i holds the ids elements[starts[i] .. starts[i + 1]). */
void global_dictionary_add_numbers(struct global_dictionary *dictionary, enum column_type type,
                                   const union number *numbers, size_t count, uint32_t *ids);
void global_dictionary_add_arrays(struct global_dictionary *dictionary, const uint32_t *starts,
                                  const uint32_t *elements, size_t count, uint32_t *ids);

/* As dictionary_merge(). The parts have fewer than 2^32 values, and fewer than 2^32 elements, in all. */
struct global_dictionary global_dictionary_merge(const struct global_dictionary *parts, size_t count,
                                                 uint32_t *const *new_ids);

enum {
    BUILDER_MAX_VALUES = 1 << 30 /* with the elements of arrays */
};

/* Until the dictionary is finished, a value is known by a handle. That of null is 0. Start it zeroed. */
struct global_builder {
    struct arena arena;
    struct map by_text; /* of struct built_string */
    struct {
        union number *items;
        size_t count, capacity;
    } longs, doubles;
    struct {
        uint32_t *items;
        size_t count, capacity;
    } array_ends, elements;
    uint32_t *ids[4]; /* once finished: for each section, by the order in which its values came */
};

/* Copies the text. */
uint32_t global_builder_add(struct global_builder *builder, struct scalar value);
/* Adds an element to the array that the next call of global_builder_end_array() ends. */
void global_builder_add_element(struct global_builder *builder, struct scalar value);
uint32_t global_builder_end_array(struct global_builder *builder);
/* ERROR_LIMIT unless so many more values and elements may be added. */
bool global_builder_has_room(const struct global_builder *builder, size_t count, struct error *err);
/* The result borrows nothing. */
struct global_dictionary global_builder_finish(struct global_builder *builder);
uint32_t global_builder_id(const struct global_builder *builder, uint32_t handle);
void global_builder_free(struct global_builder *builder);
