#include "coordinator/config/document.h"

#include "common/file.h"
#include "common/text.h"
#include "coordinator/config/document_yaml.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

/* Follows a walk of a parsed tree through its text, to tell the line of each token. The text is known to be JSON. */
struct json_position {
    const char *at, *end;
    size_t line;
};

static bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

/* Steps over the next key, scalar or opening bracket, and returns its line. */
static size_t take_token(struct json_position *in)
{
    static const char between[] = " \t\r\n,:]}\xEF\xBB\xBF";
    for (; in->at < in->end && is_one_of(*in->at, between); in->at++)
        in->line += *in->at == '\n';
    if (in->at == in->end)
        return in->line;

    char first = *in->at++;
    if (first == '"') {
        while (in->at < in->end && *in->at != '"')
            in->at += *in->at == '\\' && in->at + 1 < in->end ? 2 : 1;
        in->at += in->at < in->end;
    } else if (first != '[' && first != '{') {
        while (in->at < in->end && !is_one_of(*in->at, between))
            in->at++;
    }
    return in->line;
}

static struct node describe_json(struct arena *arena, const struct json *json)
{
    if (json_is_object(json))
        return (struct node){.kind = NODE_MAP};
    if (json_is_array(json))
        return (struct node){.kind = NODE_LIST};
    if (json_is_null(json))
        return (struct node){.kind = NODE_NULL, .text = "null"};
    if (json_is_bool(json))
        return (struct node){.kind = NODE_SCALAR, .text = json_is_true(json) ? "true" : "false"};
    return (struct node){
        .kind = NODE_SCALAR, .text = arena_strdup(arena, json_text(json)), .quoted = json_is_string(json)};
}

static bool add_json_children(struct arena *arena, struct node *parent, const struct json *json,
                              struct json_position *in, struct error *err)
{
    JSON_EACH(child, json) {
        struct node like = describe_json(arena, child);
        like.file = parent->file;
        like.line = take_token(in);
        if (parent->kind == NODE_MAP) {
            like.key = arena_strdup(arena, json_key(child));
            take_token(in);
        }
        struct node *node = node_add(arena, parent, &like);
        if (!document_check_node(node, err) || !add_json_children(arena, node, child, in, err))
            return false;
    }
    return true;
}

static bool convert_json(struct arena *arena, const char *file, const struct json *json, struct json_position in,
                         const struct node **root, struct error *err)
{
    struct node like = describe_json(arena, json);
    like.file = file;
    like.line = take_token(&in);
    struct node *top = node_add(arena, NULL, &like);
    *root = top;
    return add_json_children(arena, top, json, &in, err);
}

const struct node *document_from_json(struct arena *arena, const char *source, const struct json *json,
                                      struct error *err)
{
    const struct node *root;
    return convert_json(arena, source, json, (struct json_position){0}, &root, err) ? root : NULL;
}

/* Moves the "line N" that json_parse() reports to where editors look for it. */
static bool locate_json_error(const char *file, struct error *err)
{
    struct node place = {.file = file, .line = 1};
    if (text_starts_with(err->message, "line ")) {
        char *rest;
        place.line = strtoul(err->message + strlen("line "), &rest, 10);
        error_fill(err, ERROR_CONFIG, "%s", rest + strspn(rest, ", "));
    }
    error_add_hint(err, "a .json file is strict JSON: for comments or a comma after the last item, name it .yaml");
    return node_wrap(&place, "", err);
}

/* YAML reads JSON a token at a time, so it yields the part before the fault. It also has better words for a file that
 * is empty, or holds 5,000 or a Markdown fence. */
static bool reread_as_yaml(struct arena *arena, const char *file, const char *text, size_t size,
                           const struct node **root, struct error *err)
{
    struct error as_yaml;
    if (document_parse_yaml(arena, file, text, size, root, &as_yaml))
        return *root == NULL || locate_json_error(file, err);
    if (!text_equal(as_yaml.hint, SEPARATOR_HINT) && !text_equal(as_yaml.hint, FENCE_HINT))
        return locate_json_error(file, err);
    *err = as_yaml;
    return false;
}

static bool parse_json(struct arena *arena, const char *file, const char *text, size_t size, const struct node **root,
                       struct error *err)
{
    struct json *json = json_parse(text, size, err);
    if (json == NULL)
        return reread_as_yaml(arena, file, text, size, root, err);
    bool ok = convert_json(arena, file, json, (struct json_position){text, text + size, 1}, root, err);
    json_free(json);
    return ok;
}

static bool has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');
    return dot != NULL && strcasecmp(dot, extension) == 0;
}

static int is_config_entry(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return !is_one_of(name[0], ".#~") &&
           (has_extension(name, ".yaml") || has_extension(name, ".yml") || has_extension(name, ".json"));
}

bool document_list(struct arena *arena, const char *folder, struct document_files *files, struct error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_config_entry, alphasort);
    if (count < 0)
        return error_errno(err, "cannot read the folder %s", folder);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *path = arena_printf(arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
        /* A link that leads nowhere stays in, so that reading it reports the fault. */
        struct stat status;
        if (stat(path, &status) != 0 || S_ISREG(status.st_mode))
            *LIST_PUSH(files) =
                (struct document_file){path, arena_strndup(arena, name, (size_t)(strrchr(name, '.') - name))};
        mem_free(entries[i]);
    }
    mem_free(entries);
    return true;
}

static bool refuse_size(const char *file, struct error *err)
{
    error_fill(err, ERROR_CONFIG, "%s: larger than the limit of %d bytes for a config file", file, DOCUMENT_MAX_BYTES);
    return error_hint(err, "check that this is the right file");
}

bool document_parse(struct arena *arena, const char *file, const char *text, size_t size, const struct node **root,
                    struct error *err)
{
    *root = NULL;
    if (size > DOCUMENT_MAX_BYTES)
        return refuse_size(file, err);
    if (has_extension(file, ".json"))
        return parse_json(arena, file, text, size, root, err);
    return document_parse_yaml(arena, file, text, size, root, err);
}

bool document_load(struct arena *arena, const char *file, const struct node **root, struct error *err)
{
    *root = NULL;
    struct buffer text = {0};
    bool ok = file_read(file, DOCUMENT_MAX_BYTES, &text, err);
    if (ok)
        ok = document_parse(arena, file, buffer_text(&text), text.size, root, err);
    else if (err->kind == ERROR_LIMIT)
        refuse_size(file, err);
    else
        err->kind = ERROR_CONFIG;
    buffer_free(&text);
    return ok;
}
