/* s3_xml.h: picks values out of S3's replies. They are flat enough to need no XML parser: the elements that matter
 * have no attributes, and none lies inside another of its name. */
#pragma once

#include "common/arena.h"

/* What is inside the next element `name` at or after `*xml`, which moves past it. NULL if there is none. */
const char *s3_xml_next(const char **xml, const char *name, struct arena *arena);
/* The text of the first element `name`, with its entities decoded; "" if there is none. */
const char *s3_xml_text(const char *xml, const char *name, struct arena *arena);
