#include "coordinator/config/environment.h"

#include "common/text.h"

#include <string.h>

#define OPENING "${env:"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* `*at` is just after the opening, and moves past the closing brace. No message quotes a value, which may be a secret.
 */
static bool add_variable(const struct node *node, const char **at, struct buffer *out, struct error *err)
{
    size_t length = strspn(*at, NAME_CHARACTERS);
    const char *fallback = text_starts_with(*at + length, ":-") ? *at + length + strlen(":-") : NULL;
    const char *end = fallback != NULL ? strchr(fallback, '}') : *at + length;
    if (length == 0 || end == NULL || *end != '}') {
        node_error(node, "", err, "\"" OPENING "\" must be followed by a variable's name and \"}\"");
        return error_hint(err, "write ${env:NAME} or ${env:NAME:-FALLBACK}");
    }
    char *name = mem_strndup(*at, length);
    const char *value = getenv(name);
    bool ok = value != NULL || fallback != NULL;
    if (value != NULL) {
        buffer_add_text(out, value);
    } else if (fallback != NULL) {
        buffer_add(out, fallback, (size_t)(end - fallback));
    } else {
        node_error(node, "", err, "the environment variable %s is not set", name);
        error_add_hint(err, "set it for tampd and for tampctl, or write ${env:%s:-FALLBACK}", name);
    }
    mem_free(name);
    *at = end + 1;
    return ok;
}

static void warn_if_bare(const struct option_reader *reader, const struct node *node, const char *at)
{
    int length = text_starts_with(at, "${") ? (int)strspn(at + strlen("${"), NAME_CHARACTERS) : 0;
    if (length == 0 || at[strlen("${") + (size_t)length] != '}')
        return;
    struct error warning;
    node_error(node, "", &warning, "%.*s} is taken as it stands", length + (int)strlen("${"), at);
    error_add_hint(&warning, "for the environment variable, write ${env:%.*s}", length, at + strlen("${"));
    reader->warn(reader->context, &warning);
}

static bool expand_scalar(const struct option_reader *reader, struct node *node, struct error *err)
{
    struct buffer out = {0};
    bool ok = true;
    for (const char *at = node->text; ok && *at != '\0';) {
        if (text_starts_with(at, "$${")) {
            buffer_add_text(&out, "${");
            at += strlen("$${");
        } else if (text_starts_with(at, OPENING)) {
            at += strlen(OPENING);
            ok = add_variable(node, &at, &out, err);
        } else {
            warn_if_bare(reader, node, at);
            buffer_add_char(&out, *at++);
        }
    }
    node->text = arena_strdup(reader->arena, buffer_text(&out));
    buffer_free(&out);
    return ok;
}

bool environment_expand(const struct option_reader *reader, const struct node *root, struct error *err)
{
    if (root != NULL && root->kind == NODE_SCALAR)
        return strstr(root->text, "${") == NULL || expand_scalar(reader, (struct node *)root, err);
    NODE_EACH(child, root)
    {
        if (!environment_expand(reader, child, err))
            return false;
    }
    return true;
}
