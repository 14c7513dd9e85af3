#include "compactor/storage/s3/s3_xml.h"

#include "common/text.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

#define NAMESPACE_END '\n'

struct xml_builder {
    XML_Parser parser;
    struct arena *arena;
    struct xml_element *open;  /* the innermost; NULL outside the root */
    struct xml_element **link; /* where the next element is hung */
    struct buffer text;
};

static void open_element(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct xml_builder *builder = context;
    const char *separator = strrchr(name, NAMESPACE_END);
    struct xml_element *element = arena_alloc(builder->arena, 1, sizeof *element);
    *element = (struct xml_element){arena_strdup(builder->arena, separator != NULL ? separator + 1 : name), "",
                                    .parent = builder->open};
    *builder->link = builder->open = element;
    builder->link = &element->first;
    buffer_set_size(&builder->text, 0);
}

static void close_element(void *context, const char *name)
{
    (void)name;
    struct xml_builder *builder = context;
    struct xml_element *element = builder->open;
    if (element->first == NULL)
        element->text = arena_strdup(builder->arena, buffer_text(&builder->text));
    builder->open = element->parent;
    builder->link = &element->next;
}

static void add_text(void *context, const char *text, int length)
{
    struct xml_builder *builder = context;
    buffer_add(&builder->text, text, (size_t)length);
}

/* No reply of AWS has one, and its entities could blow up. */
static void refuse_doctype(void *context, const char *name, const char *system_id, const char *public_id,
                           int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    const struct xml_builder *builder = context;
    XML_StopParser(builder->parser, XML_FALSE);
}

bool s3_xml_parse(const struct buffer *text, struct arena *arena, const struct xml_element **root)
{
    struct xml_element *first = NULL;
    struct xml_builder builder = {XML_ParserCreateNS(NULL, NAMESPACE_END), arena, .link = &first};
    if (builder.parser == NULL)
        abort(); /* out of memory */
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, open_element, close_element);
    XML_SetCharacterDataHandler(builder.parser, add_text);
    XML_SetStartDoctypeDeclHandler(builder.parser, refuse_doctype);

    /* A server sends blanks while it completes an upload, to keep the connection alive. */
    const char *bytes = buffer_text(text);
    size_t blanks = strspn(bytes, " \t\r\n");
    bool ok = text->size <= INT_MAX &&
              XML_Parse(builder.parser, bytes + blanks, (int)(text->size - blanks), XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(builder.parser);
    buffer_free(&builder.text);
    *root = first;
    return ok;
}

bool s3_xml_is(const struct xml_element *element, const char *name)
{
    return element != NULL && text_equal(element->name, name);
}

const struct xml_element *s3_xml_child(const struct xml_element *parent, const char *name)
{
    const struct xml_element *child = parent != NULL ? parent->first : NULL;
    while (child != NULL && !s3_xml_is(child, name))
        child = child->next;
    return child;
}

const char *s3_xml_text(const struct xml_element *parent, const char *name)
{
    const struct xml_element *child = s3_xml_child(parent, name);
    return child != NULL ? child->text : "";
}
