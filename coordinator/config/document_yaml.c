/* document_yaml.c: builds nodes from libyaml's events, because its own loader has no limits and accepts cycles. */
#include "coordinator/config/document_yaml.h"

#include "common/map.h"
#include "common/text.h"

#include <string.h>
#include <yaml.h>

struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    struct arena *arena;
    const char *file;
    const char *text;
    size_t size;
    struct map anchors; /* name to node; only finished nodes, so an alias cannot hold itself */
    size_t alias_bytes;
    const struct node *root;
    struct error *err;
};

bool document_check_node(const struct node *node, struct error *err)
{
    size_t depth = 0;
    for (const struct node *above = node->parent; above != NULL; above = above->parent)
        depth++;
    if (depth > DOCUMENT_MAX_DEPTH) {
        struct node place = {.file = node->file, .line = node->line};
        return node_error(&place, "", err, "nested deeper than the limit of %d levels", DOCUMENT_MAX_DEPTH);
    }
    if (node->key == NULL)
        return true;
    if (node->index >= DOCUMENT_MAX_KEYS)
        return node_error(node, "", err, "more than the limit of %d keys in one map", DOCUMENT_MAX_KEYS);

    const struct node *first = node_get(node->parent, node->key);
    if (first == node)
        return true;
    error_fill(err, ERROR_CONFIG, "duplicate key, first given on line %zu", first->line);
    error_add_hint(err, "keep one of the two");
    return node_wrap(node, "", err);
}

static bool fail_at(struct reader *in, size_t line, const char *message, const char *hint)
{
    struct node place = {.file = in->file, .line = line};
    error_fill(in->err, ERROR_CONFIG, "%s", message);
    error_add_hint(in->err, "%s", hint);
    return node_wrap(&place, "", in->err);
}

static size_t event_line(const struct reader *in)
{
    return in->event.start_mark.line + 1;
}

static size_t line_of_offset(const struct reader *in, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < MIN_OF(offset, in->size); i++)
        line += in->text[i] == '\n';
    return line;
}

static const char *copy_line(const struct reader *in, size_t line)
{
    size_t at = 0;
    for (; at < in->size && line > 1; at++)
        line -= in->text[at] == '\n';
    const char *end = memchr(in->text + at, '\n', in->size - at);
    return arena_strndup(in->arena, in->text + at, end != NULL ? (size_t)(end - in->text) - at : in->size - at);
}

/* Text that is copied from a web page has them. As indentation they would move a key to another map, unseen. */
static bool check_spaces(struct reader *in, const char *text, size_t line)
{
    return strstr(text, NO_BREAK_SPACE) == NULL ||
           fail_at(in, line, "the line holds a no-break space", "type plain spaces, or quote text that needs it");
}

static bool fail_syntax(struct reader *in)
{
    const yaml_parser_t *parser = &in->parser;
    const char *problem = parser->problem != NULL ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR)
        return fail_at(in, line_of_offset(in, parser->problem_offset), problem, "save the file as UTF-8 text");

    size_t line = parser->problem_mark.line + 1;
    const char *text = copy_line(in, line);
    /* A value without its space runs on, so libyaml notices only on the next line. */
    if (!check_spaces(in, text, line) || (line > 1 && !check_spaces(in, copy_line(in, line - 1), line - 1)))
        return false;
    if (text_starts_with(text, "```"))
        return fail_at(in, line, "the line is a Markdown fence", FENCE_HINT);
    if (text[strspn(text, " ")] == '\t')
        return fail_at(in, line, "the line is indented with a tab", "YAML allows only spaces for indentation");
    if (parser->context != NULL)
        problem =
            arena_printf(in->arena, "%s %s from line %zu", problem, parser->context, parser->context_mark.line + 1);
    return fail_at(in, line, problem, "check the indentation and the brackets, and quote text that holds \": \"");
}

static bool advance(struct reader *in)
{
    yaml_event_delete(&in->event);
    return yaml_parser_parse(&in->parser, &in->event) != 0 || fail_syntax(in);
}

/* Copies `source` with all below it, as a child of `parent`. */
static bool copy_tree(struct reader *in, struct node *parent, const struct node *source)
{
    in->alias_bytes += sizeof *source + (source->text != NULL ? strlen(source->text) : 0) +
                       (source->key != NULL ? strlen(source->key) : 0);
    if (in->alias_bytes > DOCUMENT_MAX_ALIAS_BYTES)
        return fail_at(in, event_line(in), "aliases expand past the limit of 16 MiB", "use fewer aliases of aliases");

    struct node *copy = node_add(in->arena, parent, source);
    if (!document_check_node(copy, in->err))
        return false;
    NODE_EACH(child, source)
    {
        if (!copy_tree(in, copy, child))
            return false;
    }
    return true;
}

static const struct node *find_anchor(struct reader *in)
{
    const char *name = (const char *)in->event.data.alias.anchor;
    const struct node *source = map_get(&in->anchors, name, strlen(name));
    if (source == NULL)
        fail_at(in, event_line(in), arena_printf(in->arena, "the alias *%.80s has no finished anchor before it", name),
                "an anchor holds only in its own file; share settings through `defaults`");
    return source;
}

static bool check_tag(struct reader *in, const yaml_char_t *tag)
{
    if (tag == NULL || text_equal((const char *)tag, "!") || text_starts_with((const char *)tag, "tag:yaml.org,2002:"))
        return true;
    return fail_at(in, event_line(in), arena_printf(in->arena, "unknown tag %.80s", (const char *)tag),
                   "write the value itself, and quote text that starts with !");
}

static bool describe_scalar(struct reader *in, struct node *like)
{
    static const char *const nulls[] = {"", "~", "null"};
    const char *text = (const char *)in->event.data.scalar.value;
    const char *tag = (const char *)in->event.data.scalar.tag;
    if (strlen(text) != in->event.data.scalar.length)
        return fail_at(in, event_line(in), "the text holds a NUL character", "remove it");

    like->text = arena_strdup(in->arena, text);
    like->quoted = tag != NULL ? text_equal(tag, YAML_STR_TAG) || text_equal(tag, "!")
                               : in->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    like->kind = !like->quoted && text_find(text, nulls, COUNT_OF(nulls)) >= 0 ? NODE_NULL : NODE_SCALAR;
    return check_tag(in, in->event.data.scalar.tag) && (like->quoted || check_spaces(in, text, event_line(in)));
}

static bool is_digits(const char *text)
{
    return text[0] != '\0' && text[strspn(text, "0123456789")] == '\0';
}

/* In braces, `{rows: 5,000}` is the number 5 followed by the key 000. */
static bool continues_number(const struct node *before, const struct node *key)
{
    return before != NULL && before->kind == NODE_SCALAR && !before->quoted && is_digits(before->text) &&
           before->line == key->line && !key->quoted && is_digits(key->text);
}

static bool read_value(struct reader *in, struct node *parent, const char *key, size_t line);

static bool read_member(struct reader *in, struct node *map)
{
    struct node key = {.line = event_line(in)};
    if (in->event.type != YAML_SCALAR_EVENT)
        return fail_at(in, key.line, "a key must be plain text", "quote text that starts with a bracket or *");
    if (!describe_scalar(in, &key))
        return false;
    if (continues_number(map->last, &key)) {
        error_fill(in->err, ERROR_CONFIG, "the comma in \"%.40s,%.40s\" ends the number", map->last->text, key.text);
        error_add_hint(in->err, SEPARATOR_HINT);
        return node_wrap(map->last, "", in->err);
    }
    return advance(in) && read_value(in, map, key.text, key.line);
}

static bool merge_from(struct reader *in, struct node *map, const struct node *source)
{
    if (source->kind != NODE_MAP)
        return node_error(source, "", in->err, "a merge key takes a map or a list of maps, such as <<: *name");
    NODE_EACH(member, source)
    {
        if (node_get(map, member->key) == NULL && !copy_tree(in, map, member))
            return false;
    }
    return true;
}

/* Replaces the member `<<` by those keys of its maps that `map` lacks. */
static bool resolve_merge_key(struct reader *in, struct node *map)
{
    struct node **link = &map->first;
    struct node *before = NULL;
    for (; *link != NULL && !text_equal((*link)->key, "<<"); link = &before->next)
        before = *link;
    const struct node *merge = *link;
    if (merge == NULL)
        return true;
    *link = merge->next;
    map->count--;
    if (map->last == merge)
        map->last = before;

    if (merge->kind != NODE_LIST)
        return merge_from(in, map, merge);
    NODE_EACH(source, merge)
    {
        if (!merge_from(in, map, source))
            return false;
    }
    return true;
}

static bool read_children(struct reader *in, struct node *node)
{
    while (advance(in)) {
        if (in->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (in->event.type == YAML_MAPPING_END_EVENT)
            return resolve_merge_key(in, node);
        if (!(node->kind == NODE_MAP ? read_member(in, node) : read_value(in, node, NULL, event_line(in))))
            break;
    }
    return false;
}

static bool read_alias(struct reader *in, struct node *parent, const char *key, size_t line)
{
    const struct node *source = find_anchor(in);
    if (source == NULL)
        return false;
    struct node renamed = *source;
    renamed.key = key;
    renamed.line = line;
    return copy_tree(in, parent, &renamed);
}

/* Reads the value that starts at the current event, as a child of `parent`. */
static bool read_value(struct reader *in, struct node *parent, const char *key, size_t line)
{
    struct node like = {.file = in->file, .line = line, .key = key};
    const yaml_char_t *anchor;
    bool ok;
    switch (in->event.type) {
    case YAML_ALIAS_EVENT:
        return read_alias(in, parent, key, line);
    case YAML_SCALAR_EVENT:
        anchor = in->event.data.scalar.anchor;
        ok = describe_scalar(in, &like);
        break;
    case YAML_SEQUENCE_START_EVENT:
        like.kind = NODE_LIST;
        anchor = in->event.data.sequence_start.anchor;
        ok = check_tag(in, in->event.data.sequence_start.tag);
        break;
    default:
        like.kind = NODE_MAP;
        anchor = in->event.data.mapping_start.anchor;
        ok = check_tag(in, in->event.data.mapping_start.tag);
    }
    if (!ok)
        return false;

    const char *name = arena_strdup(in->arena, (const char *)anchor);
    struct node *node = node_add(in->arena, parent, &like);
    if (parent == NULL)
        in->root = node;
    if (!document_check_node(node, in->err))
        return false;
    if ((node->kind == NODE_LIST || node->kind == NODE_MAP) && !read_children(in, node))
        return false;
    if (name != NULL)
        map_put(&in->anchors, name, strlen(name), node);
    return true;
}

static bool read_stream(struct reader *in)
{
    while (advance(in)) {
        yaml_event_type_t type = in->event.type;
        if (type == YAML_STREAM_END_EVENT)
            return true;
        bool is_empty = type == YAML_SCALAR_EVENT && in->event.data.scalar.length == 0;
        if (is_empty || type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT ||
            type == YAML_DOCUMENT_END_EVENT)
            continue;
        if (in->root != NULL)
            return fail_at(in, event_line(in), "a second YAML document starts here",
                           "remove the line of ---, or give each datasource a file of its own");
        if (!read_value(in, NULL, NULL, event_line(in)))
            break;
    }
    return false;
}

bool document_parse_yaml(struct arena *arena, const char *file, const char *text, size_t size, const struct node **root,
                         struct error *err)
{
    struct reader in = {.arena = arena, .file = file, .text = text, .size = size, .err = err};
    if (yaml_parser_initialize(&in.parser) == 0)
        return fail_syntax(&in);
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)text, size);
    bool ok = read_stream(&in);
    *root = in.root;
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    map_free(&in.anchors);
    return ok;
}
