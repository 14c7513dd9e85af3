#include "compactor/storage/s3/s3_xml.h"

#include "common/text.h"

#include <string.h>

static char *next_element(const char **xml, const char *name, struct arena *arena)
{
    const char *opening = arena_printf(arena, "<%s>", name);
    const char *start = strstr(*xml, opening);
    const char *end = start == NULL ? NULL : strstr(start, arena_printf(arena, "</%s>", name));
    if (end == NULL)
        return NULL;
    start += strlen(opening);
    *xml = end;
    return arena_strndup(arena, start, (size_t)(end - start));
}

const char *s3_xml_next(const char **xml, const char *name, struct arena *arena)
{
    return next_element(xml, name, arena);
}

/* Decodes the entity or the byte at `text`, and returns its length. Servers escape only ASCII. */
static size_t decode_one(const char *text, char *decoded)
{
    static const struct {
        const char *entity;
        char byte;
    } entities[] = {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}};
    for (size_t i = 0; *text == '&' && i < COUNT_OF(entities); i++) {
        if (text_starts_with(text, entities[i].entity)) {
            *decoded = entities[i].byte;
            return strlen(entities[i].entity);
        }
    }
    if (text_starts_with(text, "&#")) {
        char *end;
        long code = text[2] == 'x' ? strtol(text + 3, &end, 16) : strtol(text + 2, &end, 10);
        if (*end == ';' && code > 0 && code < 0x80) {
            *decoded = (char)code;
            return (size_t)(end + 1 - text);
        }
    }
    *decoded = *text;
    return 1;
}

const char *s3_xml_text(const char *xml, const char *name, struct arena *arena)
{
    char *text = next_element(&xml, name, arena);
    if (text == NULL)
        return "";
    char *out = text;
    for (const char *in = text; *in != '\0'; out++)
        in += decode_one(in, out);
    *out = '\0';
    return text;
}
