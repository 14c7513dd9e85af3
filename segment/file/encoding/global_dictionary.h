/* global_dictionary.h: the four stored dictionaries of an array, variant or json column, and lists of ids into them. */
#pragma once

#include "segment/file/column/nested.h"
#include "segment/file/encoding/string_dictionary.h"

enum global_section {
    GLOBAL_STRINGS,
    GLOBAL_LONGS,
    GLOBAL_DOUBLES,
    GLOBAL_ARRAYS,
    GLOBAL_SECTION_COUNT,
};

struct stored_global_dictionary {
    uint32_t count;
    int64_t heap_bytes; /* about what reading it allocates */
    struct string_dictionary strings;
    struct slice longs; /* 8 bytes each, as are the next */
    struct slice doubles;
    struct front_coded arrays;
};

/* Reads the header of a section. They come in their order, into a struct that starts zeroed. */
bool global_dictionary_parse(struct cursor *in, const struct parse_context *context, enum global_section section,
                             struct stored_global_dictionary *stored, struct error *err);
/* Checks the order too, and takes its memory from `*max_bytes`. The caller frees `dictionary`, even after a failure. */
bool global_dictionary_read(const struct stored_global_dictionary *stored, size_t *max_bytes,
                            struct global_dictionary *dictionary, struct error *err);
/* Any section but the strings, which are an ordinary dictionary. */
void global_dictionary_write(const struct global_dictionary *dictionary, enum global_section section,
                             struct buffer *out);

/* Some global ids, strictly ascending: those that a path takes, or that arrays hold. */
struct id_set {
    uint32_t *ids;
    uint32_t count;
};

/* All are below `cardinality`. The caller frees the ids, even after a failure. */
bool id_set_read(struct cursor *in, uint32_t cardinality, struct id_set *set, struct error *err);
void id_set_write(struct id_set set, struct buffer *out);

/* Finds which of the ids below `cardinality` are used, and numbers those from 0. */
struct id_numbering {
    uint64_t *marks; /* a bit for each id */
    uint32_t *places;
    uint32_t cardinality;
};

struct id_numbering id_numbering_new(uint32_t cardinality);
void id_numbering_free(struct id_numbering *numbering);
/* The marked ids, which the caller frees. Sets the `places` of those, and clears the marks for another use. */
struct id_set id_numbering_take(struct id_numbering *numbering);

static inline bool id_numbering_is_marked(const struct id_numbering *numbering, uint32_t id)
{
    return (numbering->marks[id / 64] >> id % 64 & 1) != 0;
}

static inline void id_numbering_mark(struct id_numbering *numbering, uint32_t id)
{
    numbering->marks[id / 64] |= UINT64_C(1) << id % 64;
}
