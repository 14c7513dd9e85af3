/* document_yaml.h: the YAML half of document.h, for document.c alone. */
#pragma once

#include "coordinator/config/document.h"

#define FENCE_HINT "remove the lines of ```"

/* As document_parse(). Aliases and merge keys (`<<`) are resolved. */
bool document_parse_yaml(struct arena *arena, const char *file, const char *text, size_t size, const struct node **root,
                         struct error *err);

/* What both syntaxes ask of a node that was just added: it repeats no key, and keeps to the limits. */
bool document_check_node(const struct node *node, struct error *err);
