/* json_path.c: the path of a `nested-field` column. A config may give it as text, but Druid stores it as a list. */
#include "segment/spec/schema.h"

#include "common/text.h"

#include <string.h>

static void add_field(struct json *parts, const char *name, size_t length)
{
    char *text = mem_strndup(name, length);
    struct json *part = json_new_object();
    json_set_string(part, "type", "field");
    json_set_string(part, "field", text);
    json_append(parts, part);
    mem_free(text);
}

/* A step is .name, ['name'] or [index]. Returns what follows it, or NULL if it is none of these. */
static const char *read_step(const char *at, struct json *parts)
{
    if (*at == '.') {
        size_t length = strcspn(at + 1, ".[]'");
        add_field(parts, at + 1, length);
        return length > 0 ? at + 1 + length : NULL;
    }
    if (text_starts_with(at, "['")) {
        const char *end = strstr(at + 2, "']");
        if (end == NULL || end[-1] == '\\')
            return NULL;
        add_field(parts, at + 2, (size_t)(end - at - 2));
        return end + 2;
    }
    if (*at != '[')
        return NULL;
    size_t length = strspn(at + 1, "-0123456789");
    char *digits = mem_strndup(at + 1, length);
    int64_t index;
    bool is_index = at[1 + length] == ']' && text_to_int64(digits, &index) && index >= INT32_MIN && index <= INT32_MAX;
    mem_free(digits);
    if (!is_index)
        return NULL;
    struct json *part = json_new_object();
    json_set_string(part, "type", "arrayElement");
    json_set_int64(part, "index", index);
    json_append(parts, part);
    return at + length + 2;
}

struct json *spec_parse_json_path(const char *path)
{
    struct json *parts = json_new_array();
    const char *at = *path == '$' ? path + 1 : NULL;
    while (at != NULL && *at != '\0')
        at = read_step(at, parts);
    if (at != NULL)
        return parts;
    json_free(parts);
    return NULL;
}
