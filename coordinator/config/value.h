/* value.h: one scalar, read as the type that its option expects. */
#pragma once

#include "common/buffer.h"
#include "coordinator/config/option.h"

/* Parses and checks `text`, and stores it in the option's field of `*target` unless that is NULL. Returns it as Druid
 * takes it, which the caller owns. On failure: NULL, with an error that doesn't yet tell the place. */
struct json *value_read(const struct option_reader *reader, const struct option *option, const char *text, void *target,
                        struct error *err);

/* The text as an exact JSON number, which the caller owns; NULL if it is none. */
struct json *value_as_number(const char *text);

/* "a whole number", for messages and the manual. */
const char *value_type_name(enum option_type type);
/* Adds "a, b or c". */
void value_add_choices(struct buffer *out, const char *const *choices);
