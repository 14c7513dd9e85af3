/* smile.h: Smile, the binary JSON in which Druid stores each document of a json column. A document has its own header
 * and refers to nothing outside itself, so one that only moves is copied and never comes here. */
#pragma once

#include "common/buffer.h"
#include "segment/file/column/nested.h"

enum smile_kind {
    SMILE_NULL,
    SMILE_BOOLEAN, /* the long 1 or 0 */
    SMILE_LONG,
    SMILE_FLOAT,
    SMILE_DOUBLE,
    SMILE_STRING,
    SMILE_OPAQUE, /* a big number or raw bytes, which JSON input never gives: `text` is all of its encoding */
    SMILE_ARRAY,
    SMILE_OBJECT,
};

struct smile_node {
    enum smile_kind kind;
    uint32_t size;    /* how many nodes it is, with all that it holds; those follow it */
    struct slice key; /* of an object's member */
    struct slice text;
    union number number;
};

/* A parsed document, whose root is the first node. It borrows the bytes. Start it zeroed, and free the items. */
struct smile_tree {
    struct smile_node *items;
    size_t count;
    size_t capacity;
};

#define SMILE_EACH(child, parent)                                                                                      \
    for (const struct smile_node *(child) = (parent) + 1; (child) < (parent) + (parent)->size; (child) += (child)->size)

static inline bool smile_is_container(const struct smile_node *node)
{
    return node->kind == SMILE_ARRAY || node->kind == SMILE_OBJECT;
}

bool smile_has_header(struct slice document);
bool smile_is_null(struct slice document);
/* Replaces what the tree held. ERROR_LIMIT past NESTED_MAX_DEPTH; ERROR_UNSUPPORTED if string values are shared. */
bool smile_parse(struct slice document, struct smile_tree *tree, struct error *err);
/* The value that a path has for a node that is neither opaque nor a container. */
struct scalar smile_scalar(const struct smile_node *node);
/* Appends the bytes of an opaque node. True if they are a number: big-endian, in two's complement, and to be divided by
 * ten to the power of `*scale`. */
bool smile_unpack_opaque(const struct smile_node *node, struct buffer *bytes, int32_t *scale);

/* Appends a value with its keys sorted and none shared: two give equal bytes if they differ only in their keys' order.
 */
void smile_put_canonical(struct buffer *out, const struct smile_node *node);
/* A hash that is equal for the same values. It is quicker than hashing those bytes. */
uint64_t smile_hash(const struct smile_node *node, uint64_t seed);

/* A document is the header and one value. */
void smile_put_header(struct buffer *out);
void smile_put_scalar(struct buffer *out, struct scalar value);
void smile_put_boolean(struct buffer *out, bool value);
/* The scalar or array with this id. */
void smile_put_global(struct buffer *out, const struct global_dictionary *dictionary, uint32_t id);
void smile_put_start(struct buffer *out, enum smile_kind container);
void smile_put_key(struct buffer *out, struct slice key);
void smile_put_end(struct buffer *out, enum smile_kind container);
