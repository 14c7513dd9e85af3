/* kind.h: what the merge does with a kind of column. Each kind is one file, and one row of the table in vector.c. */
#pragma once

#include "common/memory.h"
#include "compactor/merge/column/gather.h"
#include "compactor/merge/column/row_order.h"
#include "compactor/merge/column/value_hash.h"
#include "compactor/merge/column/vector.h"
#include "segment/file/reader.h"

/* Vectors that are being concatenated into `whole`, whose type and final row count are set. */
struct vector_join {
    struct vector *whole;
    struct vector *parts; /* they keep the bytes that the whole borrows */
    size_t part_count;
    size_t row_count; /* appended so far */

    /* For a kind with ids: how many are in the whole, and where those of each part end. */
    size_t id_count;
    size_t id_capacity;
    size_t *id_ends;
};

/* How a column is hashed. A value's hash depends on these and on the value: not on its id, nor on its kind. */
struct hashing {
    uint64_t seed;
    bool ignores_key_order; /* documents that rollup combines hash alike, which takes parsing them */
};

struct vector_kind {
    /* Completes a vector whose `values` were just read from `column`. May be NULL. */
    bool (*load)(const struct segment_reader *reader, const struct column_info *column, struct vector *vector,
                 struct error *err);
    /* These four are as in vector.h, and `out` has its type and row count set. The last three are NULL for a kind that
     * has no dictionary, or borrows nothing. */
    void (*gather)(const struct vector *vector, const uint32_t *rows, struct vector *out);
    void (*reorder)(struct vector *vector, const uint32_t *rows, struct vector *out);
    bool (*prune)(struct vector *vector);
    void (*detach)(struct vector *vector);

    /* Moves the rows of the part with this number to the end of the whole. */
    bool (*append)(struct vector_join *join, size_t part, struct error *err);
    /* Once all parts are in, gives them one dictionary. May be NULL. */
    bool (*unite)(struct vector_join *join, struct error *err);

    /* Sorts the tied rows by their values. NULL for a kind that is never a dimension. */
    void (*break_ties)(const struct vector *vector, struct row_order *order);

    /* The hashes of the dictionary's values, which the caller frees and passes to `hash_rows`. May be NULL. */
    uint64_t *(*hash_dictionary)(const struct vector *vector, struct hashing hashing);
    /* Adds the hash of row `first + i` to sums[i]. */
    void (*hash_rows)(const struct vector *vector, struct hashing hashing, const uint64_t *by_id, size_t first,
                      size_t count, uint64_t *restrict sums);

    size_t made_row_bytes; /* about how much memory a row takes if it is converted or made, rather than copied */
    /* A whole input uses nearly all of its dictionary, but it takes a look at most of its rows to tell. Among the rows
     * of all inputs each value turns up sooner, so this kind is pruned as the joined rows are put in order. */
    bool is_pruned_late;
    bool is_costly; /* loading it takes as long as many other columns */
};

extern const struct vector_kind string_kind, number_kind, complex_kind, nested_kind;

const struct vector_kind *vector_kind_of(enum column_type type);

/* For the kinds. */

/* Copies a part's array into its place in the whole, which the first array makes. A part without one gets zeros. */
void *join_items(const struct vector_join *join, void *whole, const void *part, size_t count, size_t size);
/* Makes room in the paged array `*ids` for `count` more after the join's `id_count`. ERROR_LIMIT past what a segment
 * can hold. */
bool join_reserve_ids(struct vector_join *join, size_t number, void **ids, size_t count, size_t size,
                      struct error *err);
/* Copies what the slices point to into new `storage`, and frees the old. */
void detach_slices(struct slice *slices, size_t count, void **storage);
/* Returns by how much the ids of the other values rose. */
uint32_t dictionary_ensure_null(struct dictionary *dictionary);
