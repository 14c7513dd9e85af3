/* emit.h: writes a datasource's config as YAML, with the manual's words above each key. */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

/* Appends text that reads back as `config`. Fails if a string in it is not UTF-8. `reasons` may be NULL, or has for
 * some keys an array of texts, and the file then has those in place of the manual's words. */
bool emit_datasource(struct buffer *out, const struct json *config, const struct json *reasons, struct error *err);

/* Appends `text` as comment lines, whatever characters it holds. */
void emit_comment(struct buffer *out, const char *text);
