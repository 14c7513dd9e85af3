/* node.h: a config document as a tree in which every value knows its file, line and key.
 * A scalar keeps its text, because only the key that it stands under tells whether `no` or `2024` is a name.
 * Nodes live in an arena. */
#pragma once

#include "common/arena.h"

#define NO_BREAK_SPACE "\xC2\xA0"
#define SEPARATOR_HINT "write numbers without commas or other thousands separators"

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    const char *text; /* of a scalar; for a null, how it was spelt, which is "" after a bare `key:` */
    bool quoted;      /* the scalar is text, whatever it looks like */

    /* Where it was written. This stays as it is when the node is merged into another map. */
    const char *file;
    size_t line;               /* from 1; 0 if the source has no lines */
    const struct node *parent; /* NULL at the top */
    const char *key;           /* NULL at the top and in a list */
    size_t index;              /* position in the parent */

    struct node *first, *last, *next;
    size_t count;
};

#define NODE_EACH(child, parent)                                                                                       \
    for (const struct node *(child) = node_first(parent); (child) != NULL; (child) = (child)->next)

static inline const struct node *node_first(const struct node *node)
{
    return node == NULL ? NULL : node->first;
}

static inline bool node_is_set(const struct node *node)
{
    return node != NULL && node->kind != NODE_NULL;
}

/* A copy of `like` without its children, as the last child of `parent` (which may be NULL). */
NEVER_NULL struct node *node_add(struct arena *arena, struct node *parent, const struct node *like);
/* The member `key`, even a null one. NULL if it is absent, or if `map` is NULL or no map. */
const struct node *node_get(const struct node *map, const char *key);
/* The text of the member `key` if that is a scalar, else NULL. */
const char *node_get_text(const struct node *map, const char *key);

/* Follows `*path` ("metricsSpec.2.name") from `node` as far as it exists, and leaves the rest in `*path`. */
const struct node *node_follow(const struct node *node, const char **path);

/* The map `base` (which may be NULL) with the members of `over` in the place of its own. Where `merges` is true of a
 * key and both sides have a map, those two are merged as well, but no deeper. The result borrows from both. */
NEVER_NULL const struct node *node_merge(struct arena *arena, const struct node *base, const struct node *over,
                                         bool (*merges)(const char *key));

/* Puts "file:line: key: " before the message, and makes it an ERROR_CONFIG. `path` (which may be "") leads
 * from `node` to the value at fault; the line is that of the last step that exists. */
void node_locate(const struct node *node, const char *path, struct error *err);

/* False, like the macros of error.h. */
#define node_wrap(node, path, err) (node_locate(node, path, err), error_false())
#define node_error(node, path, err, ...) (error_fill(err, ERROR_CONFIG, __VA_ARGS__), node_wrap(node, path, err))
