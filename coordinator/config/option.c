#include "coordinator/config/option.h"

#include "common/text.h"
#include "coordinator/config/suggest.h"
#include "coordinator/config/value.h"

#include <string.h>

const struct option *option_at(const struct option_table *table, size_t position)
{
    for (; table != NULL; table = table->more) {
        if (position < table->count)
            return &table->options[position];
        position -= table->count;
    }
    return NULL;
}

const struct option *option_find(const struct option_table *table, const char *name, const char *map_type)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(table, i)) != NULL; i++) {
        bool applies = option->only_for == NULL || (map_type != NULL && strcasecmp(option->only_for, map_type) == 0);
        if (applies && strcmp(option->name, name) == 0)
            return option;
    }
    return NULL;
}

/* In a spec, a scalar gets a type only if that keeps its spelling, since it may turn out to be a column's name. */
static struct json *scalar_by_looks(const struct node *node, enum option_type type)
{
    static const char *const booleans[] = {"false", "true"};
    if (node->quoted)
        return json_new_string(node->text);
    int truth = text_find(node->text, booleans, COUNT_OF(booleans));
    if (truth >= 0 && (type != OPTION_SPEC || strcmp(node->text, booleans[truth]) == 0))
        return json_new_bool(truth);
    struct json *number = value_as_number(node->text);
    return number != NULL ? number : json_new_string(node->text);
}

static struct json *read_any(const struct node *node, enum option_type type)
{
    if (node->kind == NODE_NULL)
        return json_new_null();
    if (node->kind == NODE_SCALAR)
        return scalar_by_looks(node, type);
    struct json *json = node->kind == NODE_MAP ? json_new_object() : json_new_array();
    NODE_EACH(child, node)
    {
        if (node->kind == NODE_MAP)
            json_set(json, child->key, read_any(child, type));
        else
            json_append(json, read_any(child, type));
    }
    return json;
}

static struct json *refuse_shape(const struct node *node, const char *expected, struct error *err)
{
    static const char *const found[] = {
        [NODE_NULL] = "null", [NODE_SCALAR] = "a single value", [NODE_LIST] = "a list", [NODE_MAP] = "a map"};
    static const char *const hints[] = {
        [NODE_NULL] = "remove it, or quote it if it is a name",
        [NODE_SCALAR] = "write each key as `key: value`, with a space after the colon",
        [NODE_LIST] = "remove the dashes or the square brackets",
        [NODE_MAP] = "check the indentation, and quote text that holds \": \" or starts with {",
    };
    error_fill(err, ERROR_CONFIG, "expected %s, but found %s", expected, found[node->kind]);
    error_add_hint(err, "%s", hints[node->kind]);
    node_locate(node, "", err);
    return NULL;
}

static struct json *read_item(const struct option_reader *reader, const struct option *option, const struct node *node,
                              void *target, struct error *err)
{
    if (option->type == OPTION_ANY || option->type == OPTION_SPEC)
        return read_any(node, option->type);
    if (option->type == OPTION_SECTION) {
        if (node->kind == NODE_SCALAR && (option->flags & OPTION_OR_NAME))
            return json_new_string(node->text);
        if (node->kind != NODE_MAP)
            return refuse_shape(node, option->flags & OPTION_OR_NAME ? "a name or a map" : "a map", err);
        struct option_reader inner = *reader;
        inner.in_defaults |= (option->flags & OPTION_DEFAULTS) != 0;
        return option_read(&inner, option->members, node, option->flags & OPTION_DEFAULTS ? NULL : target, err);
    }
    if (node->kind != NODE_SCALAR)
        return refuse_shape(node, value_type_name(option->type), err);
    struct json *json = value_read(reader, option, node->text, target, err);
    if (json == NULL)
        node_locate(node, "", err);
    return json;
}

static struct json *read_list(const struct option_reader *reader, const struct option *option, const struct node *node,
                              struct error *err)
{
    if (node->kind != NODE_LIST && option->type == OPTION_SECTION) {
        refuse_shape(node, "a list", err);
        error_add_hint(err, "put it in square brackets, or start each item with a dash");
        return NULL;
    }
    if (node->kind == NODE_LIST && node->count == 0 && (option->flags & OPTION_NOT_EMPTY)) {
        node_error(node, "", err, "the list is empty");
        error_add_hint(err, "add an item, or remove the key");
        return NULL;
    }

    struct json *list = json_new_array();
    const struct node *item = node->kind == NODE_LIST ? node->first : node;
    for (; item != NULL; item = item == node ? NULL : item->next) {
        struct json *value = read_item(reader, option, item, NULL, err);
        if (value == NULL) {
            json_free(list);
            return NULL;
        }
        json_append(list, value);
    }
    return list;
}

static bool store_default(const struct option_reader *reader, const struct option *option, void *target,
                          struct error *err)
{
    if (target == NULL || (option->flags & (OPTION_LIST | OPTION_DEFAULTS)))
        return true;
    struct json *json;
    if (option->type == OPTION_SECTION)
        json = option_read(reader, option->members, NULL, target, err);
    else if (option->fallback != NULL)
        json = value_read(reader, option, option->fallback, target, err);
    else
        return true;
    bool ok = json != NULL;
    json_free(json);
    return ok;
}

bool option_refuse_in_defaults(const struct node *node, struct error *err)
{
    node_error(node, "", err, "this setting drops data, so it is refused in `defaults` and under `dataSources`");
    return error_hint(err, "set it in the file of each datasource that should have it");
}

static bool read_member(const struct option_reader *reader, const struct option *option, const struct node *map,
                        void *target, struct json *out, struct error *err)
{
    const struct node *node = node_get(map, option->name);
    if (!node_is_set(node)) {
        if (!(option->flags & OPTION_REQUIRED) || map == NULL)
            return store_default(reader, option, target, err);
        node_error(map, option->name, err, "this key is required");
        return error_hint(err, "add it; see tamp.yaml(5)");
    }
    if (reader->in_defaults && (option->flags & OPTION_DROPS_DATA))
        return option_refuse_in_defaults(node, err);
    struct json *value = option->flags & OPTION_LIST ? read_list(reader, option, node, err)
                                                     : read_item(reader, option, node, target, err);
    if (value == NULL)
        return false;
    json_set(out, option->name, value);
    return true;
}

static bool read_members(const struct option_reader *reader, const struct option_table *table, const struct node *map,
                         void *target, struct json *out, struct error *err)
{
    const char *map_type = node_get_text(map, "type");
    /* The type says which keys there are. Unknown keys are next, since a misspelt one explains a missing one. */
    const struct option *option = option_find(table, "type", NULL);
    if (option != NULL && option->type == OPTION_CHOICE && !read_member(reader, option, map, NULL, out, err))
        return false;
    NODE_EACH(member, map)
    {
        if (reader->warn != NULL && option_find(table, member->key, map_type) == NULL &&
            !suggest_for_key(reader, table, member, err))
            return false;
    }
    for (size_t i = 0; (option = option_at(table, i)) != NULL; i++) {
        if (option->type != OPTION_IGNORED && option_find(table, option->name, map_type) == option &&
            !read_member(reader, option, map, target, out, err))
            return false;
    }
    NODE_EACH(member, map)
    {
        if (node_is_set(member) && option_find(table, member->key, map_type) == NULL)
            json_set(out, member->key, read_any(member, OPTION_ANY));
    }
    return true;
}

struct json *option_read(const struct option_reader *reader, const struct option_table *table, const struct node *map,
                         void *target, struct error *err)
{
    if (!node_is_set(map))
        map = NULL;
    else if (map->kind != NODE_MAP)
        return refuse_shape(map, "a map", err);
    struct json *out = json_new_object();
    if (read_members(reader, table, map, target, out, err))
        return out;
    json_free(out);
    return NULL;
}
