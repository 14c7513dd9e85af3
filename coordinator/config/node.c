#include "coordinator/config/node.h"

#include "common/text.h"

#include <string.h>

static void link_child(struct node *parent, struct node *child)
{
    child->next = NULL;
    if (parent->last == NULL)
        parent->first = child;
    else
        parent->last->next = child;
    parent->last = child;
    parent->count++;
}

struct node *node_add(struct arena *arena, struct node *parent, const struct node *like)
{
    struct node *node = arena_copy(arena, like, 1, sizeof *node);
    node->first = node->last = node->next = NULL;
    node->count = 0;
    if (parent != NULL) {
        node->parent = parent;
        node->index = parent->count;
        link_child(parent, node);
    }
    return node;
}

const struct node *node_get(const struct node *map, const char *key)
{
    NODE_EACH(member, map)
    {
        if (text_equal(member->key, key))
            return member;
    }
    return NULL;
}

const char *node_get_text(const struct node *map, const char *key)
{
    const struct node *member = node_get(map, key);
    return member != NULL && member->kind == NODE_SCALAR ? member->text : NULL;
}

static bool merges_nothing(const char *key)
{
    (void)key;
    return false;
}

static const struct node *merge_sections(struct arena *arena, const struct node *base, const struct node *over)
{
    /* A heading with nothing under it is what remains when its lines are commented out. It is no explicit null. */
    if (over->kind == NODE_NULL && over->text[0] == '\0')
        return base;
    return base->kind == NODE_MAP && over->kind == NODE_MAP ? node_merge(arena, base, over, merges_nothing) : over;
}

const struct node *node_merge(struct arena *arena, const struct node *base, const struct node *over,
                              bool (*merges)(const char *key))
{
    struct node *merged = node_add(arena, NULL, over);
    NODE_EACH(member, over)
    {
        const struct node *under = node_get(base, member->key);
        const struct node *value = under != NULL && merges(member->key) ? merge_sections(arena, under, member) : member;
        link_child(merged, arena_copy(arena, value, 1, sizeof *value));
    }
    NODE_EACH(member, base)
    {
        if (node_get(over, member->key) == NULL)
            link_child(merged, arena_copy(arena, member, 1, sizeof *member));
    }
    return merged;
}

/* The child that the first `length` bytes of `step` name, by key or by position. */
static const struct node *find_step(const struct node *node, const char *step, size_t length)
{
    char *name = mem_strndup(step, length);
    const struct node *found = node_get(node, name);
    int64_t position;
    if (node->kind == NODE_LIST && text_to_int64(name, &position)) {
        for (found = node->first; found != NULL && position > 0; position--)
            found = found->next;
    }
    mem_free(name);
    return found;
}

static void add_key_path(struct buffer *out, const struct node *node)
{
    if (node->parent == NULL)
        return;
    add_key_path(out, node->parent);
    if (node->key == NULL)
        buffer_printf(out, "[%zu]", node->index);
    else
        buffer_printf(out, "%s%.80s", out->size > 0 ? "." : "", node->key);
}

const struct node *node_follow(const struct node *node, const char **path)
{
    while (**path != '\0') {
        size_t length = strcspn(*path, ".");
        const struct node *child = find_step(node, *path, length);
        if (child == NULL)
            break;
        node = child;
        *path += length + ((*path)[length] == '.');
    }
    return node;
}

void node_locate(const struct node *node, const char *path, struct error *err)
{
    node = node_follow(node, &path);
    struct buffer keys = {0};
    add_key_path(&keys, node);
    if (*path != '\0')
        buffer_printf(&keys, "%s%s", keys.size > 0 ? "." : "", path);
    if (keys.size > 0)
        error_add_prefix(err, "%.400s", buffer_text(&keys));
    buffer_free(&keys);

    if (node->line > 0)
        error_add_prefix(err, "%s:%zu", node->file, node->line);
    else
        error_add_prefix(err, "%s", node->file);
    err->kind = ERROR_CONFIG;
}
