/* s3_xml.h: the replies of S3 and STS, as trees of elements. Attributes and namespaces are left out. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"

struct xml_element {
    const char *name;
    const char *text; /* "" if it has children */
    struct xml_element *parent, *first, *next;
};

/* Gives `*root` the tree, in `arena`. False if the text is no whole document, or has a DOCTYPE; the tree then has what
 * came before the fault, and may be NULL. */
bool s3_xml_parse(const struct buffer *text, struct arena *arena, const struct xml_element **root);

/* These accept NULL, so calls may be nested. */
bool s3_xml_is(const struct xml_element *element, const char *name);
/* The first child of that name, or NULL. */
const struct xml_element *s3_xml_child(const struct xml_element *parent, const char *name);
/* Its text; "" if there is none. */
const char *s3_xml_text(const struct xml_element *parent, const char *name);
