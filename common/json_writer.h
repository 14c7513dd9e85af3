/* json_writer.h: writes JSON straight into a buffer, for documents too long to build as a tree.
 * Every call takes the member's key, or NULL inside an array and at the top. Commas are the writer's business, and
 * the caller may drain `out` between calls. Bytes that are not UTF-8 become U+FFFD. */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

/* Start with `{.out = &buffer}`. */
struct json_writer {
    struct buffer *out;
    bool needs_comma;
};

void json_open_object(struct json_writer *writer, const char *key);
void json_close_object(struct json_writer *writer);
void json_open_array(struct json_writer *writer, const char *key);
void json_close_array(struct json_writer *writer);

void json_write_null(struct json_writer *writer, const char *key);
void json_write_bool(struct json_writer *writer, const char *key, bool value);
void json_write_int64(struct json_writer *writer, const char *key, int64_t value);
/* null unless finite. */
void json_write_double(struct json_writer *writer, const char *key, double value);
/* null for NULL, as are the next two. */
void json_write_string(struct json_writer *writer, const char *key, const char *text);
void json_write_tree(struct json_writer *writer, const char *key, const struct json *json);
/* `text` is already valid JSON. */
void json_write_raw(struct json_writer *writer, const char *key, const char *text);
